"""One address on the wire, through the `openai` client.

Requests go by its plain `post` and `get`, and replies are read as dicts. Its typed methods walk every parameter and
build a model for every chunk, which costs several times the CPU for types that many servers stray from.
"""

import asyncio
import json
import os
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import httpx
import openai

from .completion import Assembly
from .failures import Cause, Failure, Oversized, classify
from .routes import Route, is_loopback

MAX_REPLY_CHARACTERS = 2_000_000
MAX_BODY_BYTES = 16_000_000
"""Of a body that is not streamed, or of one event."""
MAX_STREAM_BYTES = 128_000_000
CONNECT_SECONDS = 8.0
_DRAIN_SECONDS = 0.2


class Endpoint:
    def __init__(self, route: Route) -> None:
        plain_loopback = is_loopback(route.url) and route.url.startswith("http:")
        http = httpx.AsyncClient(
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=16),
            follow_redirects=False,  # They lead to an address that the user did not choose.
            trust_env=not is_loopback(route.url),
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain_loopback else True,  # Certificates load slowly.
            event_hooks={"response": [_limit_error_body]},
        )
        self._client = openai.AsyncOpenAI(
            base_url=route.url,
            api_key=route.key or "none",
            max_retries=0,
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
            http_client=http,
        )
        self._headers: dict[str, Any] = {} if route.key else {"Authorization": openai.omit}
        if route.profile.name != "openai":
            # The client takes these from the environment, where they are meant for OpenAI alone.
            custom = [
                line.partition(":")[0].strip() for line in os.environ.get("OPENAI_CUSTOM_HEADERS", "").split("\n")
            ]
            self._headers |= dict.fromkeys(
                ["OpenAI-Organization", "OpenAI-Project", *filter(None, custom)], openai.omit
            )
            self._headers |= {"Authorization": f"Bearer {route.key}"} if route.key else {}

    async def close(self) -> None:
        await self._client.close()

    async def get(self, url: str, route: Route, seconds: float) -> Any:
        """The JSON at this URL. Raises `Failure`."""
        with _failures(route, seconds):
            async with asyncio.timeout(seconds):
                response = await self._client.get(url, cast_to=httpx.Response, options={"headers": self._headers})
        try:
            return response.json()
        except (ValueError, RecursionError):
            raise Failure(Cause.BROKEN, "the answer is not JSON", status=response.status_code) from None

    async def chat(self, body: bytes, route: Route, task: str | None, seconds: float, reply: Assembly) -> None:
        """Read the whole reply into `reply`, or raise `Failure` or `Oversized` and leave in it what had come."""
        headers = self._headers | {"Content-Type": "application/json"}
        if task is not None:
            headers["X-Crew-Task"] = task if task.isascii() and task.isprintable() else quote(task)
        with _failures(route, seconds):
            async with asyncio.timeout(seconds):
                response: Any = await self._client.post(
                    "/chat/completions", cast_to=httpx.Response, content=body, options={"headers": headers}, stream=True
                )
                try:
                    await _read(response, route, reply)
                finally:
                    await response.aclose()


async def _limit_error_body(response: httpx.Response) -> None:
    """The client would read an error's body to its end, however far that is."""
    if not response.is_success:
        body = b""
        async for piece in response.aiter_bytes():
            if len(body := body + piece) > 100_000:
                break
        await response.aclose()
        raise _Refused(response.status_code, body.decode(errors="replace"), response.headers)


class _Refused(openai.OpenAIError):
    """The client lets its own kind of error through unchanged."""


@contextmanager
def _failures(route: Route, seconds: float) -> Iterator[None]:
    try:
        yield
    except _Refused as refused:
        status, body, headers = refused.args
        raise classify(status, body, headers, route) from None
    except TimeoutError:
        raise Failure(Cause.TIMEOUT, f"no whole answer in {seconds:.3g} s") from None
    except (openai.APIConnectionError, httpx.HTTPError) as error:
        cause = error.__cause__ if isinstance(error, openai.APIConnectionError) else error
        unsent = isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
        detail = str(cause) or type(cause).__name__
        detail = "the connection was refused" if detail == "All connection attempts failed" else detail
        raise Failure(Cause.UNREACHABLE if unsent else Cause.BROKEN, detail) from None


async def _read(response: httpx.Response, route: Route, reply: Assembly) -> None:
    """Events or one JSON body: which it is shows in the bytes, as content types are often wrong."""

    def take(source: bytes | bytearray) -> None:
        text = source.decode("utf-8-sig", errors="replace")
        try:
            chunk = json.loads(text, strict=False)
        except (ValueError, RecursionError):
            page = text.lstrip()[:15].lower().startswith(("<!doctype html", "<html"))
            detail = "the answer is a web page" if page else f"the answer is not JSON: {text.strip()!r}"
            raise Failure(Cause.BROKEN, detail, status=200, body="page" if page else "") from None
        first = chunk[0] if isinstance(chunk, list) and chunk else chunk
        if not isinstance(first, dict) or first.get("error"):
            raise classify(200, text, response.headers, route)
        reply.add(first)
        if reply.finish == "error":
            raise classify(200, text, response.headers, route)
        if reply.size > MAX_REPLY_CHARACTERS:
            raise Oversized

    plain, streamed, done = bytearray(), False, False
    lines = _lines(response)
    async for line in lines:
        if line.startswith((b"data:", b"error:")) and not plain:
            name, _, data = line.partition(b":")
            streamed, done = True, data.strip() == b"[DONE]"
            if done:
                await _drain(lines)
                break
            if name == b"error":
                raise classify(200, data.decode(errors="replace"), response.headers, route)
            if data.strip():
                take(data)
        elif not streamed and (plain or (line.strip() and not line.startswith((b":", b"event:", b"id:", b"retry:")))):
            plain += line + b"\n"
            if len(plain) > MAX_BODY_BYTES:
                raise Oversized
    if plain:
        take(plain)
    if not reply.begun:
        raise Failure(Cause.BROKEN, "the answer holds no completion", status=200)
    if streamed and not (done or reply.finish):
        raise Failure(Cause.BROKEN, "the stream ended before the reply did", status=200)


async def _drain(lines: AsyncIterator[bytes]) -> None:
    """A response read to its end leaves a connection that can be used again, but the end may never come."""
    try:
        async with asyncio.timeout(_DRAIN_SECONDS):
            async for _ in lines:
                pass
    except (TimeoutError, httpx.HTTPError):
        pass


async def _lines(response: httpx.Response) -> AsyncIterator[bytes]:
    """Split at newlines only: httpx also splits at Unicode separators, which may stand inside JSON strings."""
    pending, total = bytearray(), 0
    async for piece in response.aiter_bytes():
        total += len(piece)
        *whole, rest = piece.split(b"\n")
        for line in whole:
            yield bytes(pending) + line
            pending.clear()
        pending += rest
        if len(pending) > MAX_BODY_BYTES or total > MAX_STREAM_BYTES:
            raise Oversized
    if pending:
        yield bytes(pending)
