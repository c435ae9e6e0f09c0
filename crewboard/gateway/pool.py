"""Holds what the runs in one process and one event loop share."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import TYPE_CHECKING, Any, Self, TypeVar

from ..definition.crew import Limits
from .budget import Account
from .protocols import adapter
from .routes import Route

if TYPE_CHECKING:
    from .embedded.server import Server
    from .protocols.endpoint import Endpoint

T = TypeVar("T")


class RateLimiter:
    """Spaces the requests to one address evenly, and holds them all back when the server asks for that."""

    def __init__(self, slots: int | None) -> None:
        # A call waits here and not in the server's queue, where its deadline would be running.
        self.slot = asyncio.Semaphore(slots) if slots else contextlib.nullcontext()
        self._last = self._held_until = float("-inf")
        self._queue = asyncio.Lock()

    def hold(self, seconds: float) -> None:
        self._held_until = max(self._held_until, time.monotonic() + seconds)

    async def wait(self, per_minute: float | None) -> None:
        gap = 60 / per_minute if per_minute else 0.0
        async with self._queue:
            while (delay := max(self._last + gap, self._held_until) - time.monotonic()) > 0:
                await asyncio.sleep(delay)
            self._last = time.monotonic()


class Pool:
    """Shares HTTP clients, rate limits, probes, embedded servers and any total `limits`. Close it when done."""

    def __init__(self, limits: Limits | None = None, *, requests_per_minute: float | None = None) -> None:
        began = time.monotonic()
        self.account = Account("the batch", limits or Limits(), None, lambda: time.monotonic() - began)
        self.requests_per_minute = requests_per_minute
        self.servers: list[Server] = []
        self._endpoints: dict[tuple[str, str, str], Endpoint] = {}
        self._rate_limiters: dict[str, RateLimiter] = {}
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, asyncio.Lock] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def endpoint(self, route: Route, protocol: str) -> "Endpoint":
        if (key := (route.url, route.key, protocol)) not in self._endpoints:
            self._endpoints[key] = adapter(protocol)(route)
        return self._endpoints[key]

    def rate_limiter(self, route: Route) -> RateLimiter:
        return self._rate_limiters.setdefault(route.url, RateLimiter(route.slots))

    async def once(self, key: Hashable, make: Callable[[], Awaitable[T]]) -> T:
        """Return the result of `make`, computed once for each key.

        Other callers wait for the first. If it fails or is cancelled, the next one tries.
        """
        async with self._locks.setdefault(key, asyncio.Lock()):
            if key not in self._results:
                self._results[key] = await make()
        made: T = self._results[key]
        return made

    async def close(self) -> None:
        self._results.clear()
        while self.servers:
            self.servers.pop().stop()
        while self._endpoints:
            await self._endpoints.popitem()[1].close()
