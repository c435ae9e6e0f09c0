"""Saying in one line that the environment's proxy settings cannot be used."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.request import getproxies

from .errors import UsageError


@contextmanager
def explained_proxy_errors() -> Iterator[None]:
    """Turn a failure to make an HTTP client into a `UsageError`.

    A client reads the proxy variables when it is made, and fails on them in many ways.
    """
    try:
        yield
    except OSError as error:
        raise UsageError(f"the certificates cannot be read: {error}", "check SSL_CERT_FILE and SSL_CERT_DIR") from None
    except Exception as error:
        if not (names := [f"{scheme.upper()}_PROXY" for scheme in getproxies()]):
            raise
        raise UsageError(
            f"the proxy settings in {', '.join(names)} cannot be used: {error}",
            "a proxy begins with http://, https://, socks5:// or socks5h://; in NO_PROXY, write ::1 without brackets",
        ) from None
