"""One adapter for each wire protocol. Each imports its maker's SDK, so it is imported only when it is used."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from ..routes import Route

if TYPE_CHECKING:
    from .endpoint import Endpoint


def adapter(protocol: str) -> Callable[[Route], "Endpoint"]:
    """Return the class of a protocol's adapter. The first call for each SDK takes a second or more."""
    found: Callable[[Route], Endpoint] = import_module(f".{protocol}", __name__).Adapter
    return found
