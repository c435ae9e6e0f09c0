"""HTTP for the network tools: bounded downloads, and a guard against private addresses."""

import ipaddress
import json
import socket
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import httpx2
from charset_normalizer.utils import any_specified_encoding

from crewboard import Mistake, __version__

LARGEST_BODY = 5_000_000
MOST_REDIRECTS = 5
SECONDS = 18
_CARRY_IPV4 = [ipaddress.ip_network(prefix) for prefix in ("::ffff:0:0/96", "64:ff9b::/96")]
_GLOBAL_UNICAST = ipaddress.ip_network("2000::/3")

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class Forbidden(Mistake):
    refused = True


@dataclass(frozen=True)
class Page:
    url: str
    """The address of the page after any redirects."""
    kind: str
    text: str
    cut: bool


def is_public(address: Address) -> bool:
    if isinstance(address, ipaddress.IPv6Address):
        # These lead on to an IPv4 address, and that one decides.
        if any(address in network for network in _CARRY_IPV4):
            return is_public(ipaddress.IPv4Address(address.packed[-4:]))
        if address.sixtofour or address.teredo or address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast


def _resolve(host: str) -> list[str]:
    try:
        return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == socket.EAI_AGAIN:
            raise ConnectionError(f"cannot look up {host} just now") from error
        raise Mistake(f"there is no host {host}.") from error


class Guard(httpx2.BaseTransport):
    """Refuses hosts with a private address, unless `allow` has their name or a network that holds them.

    Every request passes here, a redirect's too. It is sent to the very address that was checked, so a name that
    resolves to another the second time gains nothing.
    """

    def __init__(
        self,
        allow: Sequence[str] = (),
        inner: httpx2.BaseTransport | None = None,
        resolve: Callable[[str], list[str]] = _resolve,
    ) -> None:
        self._names = {entry.lower() for entry in allow}
        self._networks = []
        for entry in allow:
            with suppress(ValueError):
                self._networks.append(ipaddress.ip_network(entry, strict=False))
        # Connections are pooled by address, and one kept alive would serve a host that it was not verified for.
        self._inner = inner or httpx2.HTTPTransport(limits=httpx2.Limits(max_keepalive_connections=0))
        self._resolve = resolve

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        addresses = list(dict.fromkeys(self._resolve(host)))
        if host not in self._names and not all(self._permits(ipaddress.ip_address(each)) for each in addresses):
            raise Forbidden(f"{host} is a private address, which this crew does not allow.")
        for address in addresses[:-1]:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return self._send(request, host, address)
        return self._send(request, host, addresses[-1])

    def close(self) -> None:
        self._inner.close()

    def _permits(self, address: Address) -> bool:
        return is_public(address) or any(address in network for network in self._networks)

    def _send(self, request: httpx2.Request, host: str, address: str) -> httpx2.Response:
        url, extensions = request.url.copy_with(host=address), {**request.extensions, "sni_hostname": host}
        return self._inner.handle_request(
            httpx2.Request(request.method, url, headers=request.headers, extensions=extensions)
        )


def download(
    url: str,
    parameters: Mapping[str, Any] | None = None,
    transport: httpx2.BaseTransport | None = None,
    contact: str = "",
) -> Page:
    """GET a URL. A temporary fault raises `ConnectionError` or `TimeoutError`, and any other raises `Mistake`.

    With a `transport`, no proxy is used: a proxy would look the host up again.
    """
    deadline = time.monotonic() + SECONDS
    # Wikipedia's policy asks for this form, and answers far fewer requests that name nobody to write to.
    contact = quote(contact, safe=":/@+;=?& ")
    agent = f"crewboard/{__version__} {f'({contact}) ' if contact else ''}httpx2/{httpx2.__version__}"
    headers = {"User-Agent": agent, "Accept-Encoding": "gzip"}
    try:
        with httpx2.Client(transport=transport, headers=headers, timeout=httpx2.Timeout(SECONDS, connect=5)) as client:
            target = httpx2.URL(url).copy_merge_params(parameters) if parameters else httpx2.URL(url)
            request = client.build_request("GET", target)
            # httpx would follow redirects itself, but reads each one's body without a bound.
            for _ in range(MOST_REDIRECTS + 1):
                if request.url.scheme not in ("http", "https") or not request.url.host:
                    raise Mistake("only full http:// and https:// addresses can be fetched.")
                with closing(client.send(request, stream=True)) as response:
                    if response.next_request is None:
                        return _read(response, deadline)
                    request = response.next_request
    except httpx2.TimeoutException as error:
        raise TimeoutError("the server did not answer in time") from error
    except httpx2.TransportError as error:
        raise ConnectionError(f"cannot reach the server: {error}") from error
    except (httpx2.InvalidURL, httpx2.DecodingError, UnicodeError) as error:
        raise Mistake(f"cannot fetch that: {error}") from error
    raise Mistake(f"it redirects more than {MOST_REDIRECTS} times.")


def download_json(url: str, parameters: Mapping[str, Any], contact: str = "") -> dict[str, Any]:
    """GET a JSON object from an endpoint that the crew's author chose, and that may therefore be private."""
    with suppress(ValueError):
        if isinstance(answer := json.loads(download(url, parameters, contact=contact).text), dict):
            return answer
    raise Mistake("the service did not answer with a JSON object. Do without it.")


def _read(response: httpx2.Response, deadline: float) -> Page:
    status = f"{response.url.host} answered {response.status_code} {response.reason_phrase}"
    if response.status_code in (408, 429) or response.is_server_error:
        raise ConnectionError(status)
    if not response.is_success:
        raise Mistake(f"{status}.")
    if "," in response.headers.get("content-encoding", ""):
        raise Mistake("the page is compressed several times over.")  # Each layer can grow a thousandfold.
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > LARGEST_BODY:
            break
        if time.monotonic() > deadline:
            raise TimeoutError("the download takes too long")
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    # The header's charset comes first, and then the one that the page itself declares.
    whole = httpx2.Response(
        200,
        headers={b"content-type": response.headers.get("content-type", "").encode()},
        content=bytes(body[:LARGEST_BODY]),
        default_encoding=lambda content: any_specified_encoding(content, 2048) or "utf-8",
    )
    return Page(str(response.url), kind, whole.text.removeprefix("\ufeff"), len(body) > LARGEST_BODY)
