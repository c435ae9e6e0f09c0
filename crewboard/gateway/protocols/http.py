"""The HTTP client that the SDKs are given: it follows no redirect, and reads no body without a bound."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator

import httpx2

from ...proxies import explained_proxy_errors
from ..failures import Oversized
from ..routes import is_loopback

CONNECT_SECONDS = 8.0
MAX_ERROR_BYTES = 100_000
MAX_BODY_BYTES = 16_000_000
"""This bounds a body that is not streamed, and each line of one that is."""
MAX_STREAM_BYTES = 128_000_000
_DRAIN_SECONDS = 0.2


def client_for(url: str) -> httpx2.AsyncClient:
    plain_loopback = is_loopback(url) and url.startswith("http:")
    with explained_proxy_errors():
        return httpx2.AsyncClient(
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=16),
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            headers={"Accept-Encoding": "identity"},  # The bounds count bytes as they arrive.
            follow_redirects=False,  # They lead to an address that the user did not choose.
            trust_env=not is_loopback(url),
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain_loopback else True,  # Certificates load slowly.
            event_hooks={"response": [_bound]},
        )


def is_streamed(response: httpx2.Response) -> bool:
    return "event-stream" in response.headers.get("content-type", "")


def said_done(response: httpx2.Response) -> bool:
    """Tell whether a chat stream was ended on purpose, which the SDK does not let on."""
    body: _BoundedBody = response.extensions["body"]
    return body.done


async def _bound(response: httpx2.Response) -> None:
    response.stream = response.extensions["body"] = _BoundedBody(response)


class _BoundedBody(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response) -> None:
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        self._source, self._pieces = response.stream, aiter(response.stream)
        self._is_error = not response.is_success
        self._most = MAX_STREAM_BYTES if is_streamed(response) else MAX_BODY_BYTES
        self._tail = b""

    @property
    def done(self) -> bool:
        return self._tail.rstrip().endswith(b"[DONE]")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        total = line = 0
        async for piece in self._pieces:
            total += len(piece)
            line = len(piece) - piece.rfind(b"\n") if b"\n" in piece else line + len(piece)
            if total > self._most or line > MAX_BODY_BYTES:
                raise Oversized
            self._tail = (self._tail + piece[-16:])[-16:]
            yield piece
            if self._is_error and total > MAX_ERROR_BYTES:
                return

    async def aclose(self) -> None:
        try:
            if self.done:
                # Only a response that was read to its end leaves its connection for the next call.
                with contextlib.suppress(TimeoutError, httpx2.HTTPError):
                    await asyncio.wait_for(anext(self._pieces, None), _DRAIN_SECONDS)
        finally:
            await self._source.aclose()
