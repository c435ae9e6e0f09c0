"""Connections to MCP servers, over stdio or HTTP, for callers that are not asynchronous."""

from __future__ import annotations

import asyncio
import logging
import os
import re
import sys
import tempfile
import threading
from collections.abc import Awaitable, Callable, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AsyncExitStack
from datetime import timedelta
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar

from ..definition.crew import McpServer
from ..errors import Mistake, Pause, UsageError
from ..plugin import ToolTraits
from ..proxies import explained_proxy_errors
from ..threads import in_background
from .mcp_offers import list_offers, offered_tools
from .signature import Tool
from .tool_groups import ALWAYS_OFFERED

if TYPE_CHECKING:
    from mcp import ClientSession

T = TypeVar("T")
START_TIMEOUT = 60
CALL_TIMEOUT = 120
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASS|AUTH|CREDENTIAL|(^|_)PAT$", re.IGNORECASE)


def expand(name: str, server: McpServer, hide: Callable[[Iterable[str]], None]) -> McpServer:
    """Fill in `${VAR}` and `${VAR:-default}`, and `hide` the values that are keys. Raises `UsageError`."""

    def fill(text: str, secret: bool = False) -> str:
        def value(match: re.Match[str]) -> str:
            variable, default = match.groups()
            found = os.environ.get(variable)
            if found is None and default is None:
                raise UsageError(f"the MCP server {name} needs ${{{variable}}}, which is not set", f"export {variable}")
            # Hiding every value would blank a folder's or a project's name throughout the run.
            if found and (secret or _SECRET_NAME.search(variable) or re.search("://[^/]*@", found)):
                hide([found])
            return found or default or ""

        return _VARIABLE.sub(value, text)

    return McpServer(
        command=server.command and fill(server.command),
        args=tuple(map(fill, server.args)),
        env={key: fill(text, bool(_SECRET_NAME.search(key))) for key, text in server.env.items()},
        url=server.url and fill(server.url),
        headers={key: fill(text, True) for key, text in server.headers.items()},
        risk=server.risk,
    )


class Server:
    """Connects on first use, and again after the server has gone. One that cannot be reached pauses the run."""

    def __init__(self, name: str, settings: McpServer, folder: Path | None = None) -> None:
        self._name, self._settings, self._folder = name, settings, folder
        self._lock = threading.Lock()
        self._connection: _Connection | None = None
        self._closed = False

    def listing(self) -> dict[str, list[dict[str, Any]]]:
        """Return its `tools`, `resources` and `prompts` as JSON, for `tools`."""
        try:
            return self._connected().request(list_offers)
        except (Mistake, ConnectionError) as error:
            raise Pause(f"the MCP server {self._name} did not list its tools: {error}") from error

    def tools(self, listing: Mapping[str, Any]) -> list[Tool]:
        group = f"{self._name}-server" if self._name in ALWAYS_OFFERED else self._name
        traits = ToolTraits(risk=self._settings.risk, timeout=CALL_TIMEOUT, retries=0, group=group)
        return offered_tools(self._name, listing, traits, lambda send: self._connected().request(send))

    def close(self) -> None:
        self._closed = True
        if self._connection:
            self._connection.close()

    def _connected(self) -> _Connection:
        with self._lock:
            if self._closed:
                raise Pause(f"the MCP server {self._name} was stopped with the run")
            if self._connection is None or not self._connection.alive:
                self._connection = _Connection(self._settings, self._folder)
                if problem := self._connection.wait_until_ready():
                    raise Pause(
                        f"cannot connect to the MCP server {self._name}: {problem}",
                        "check that it starts or answers, then `crew resume`",
                    )
            return self._connection


class _Connection:
    """A connection runs one MCP session on an event loop of its own.

    The SDK's contexts must be entered and left by one task.
    """

    def __init__(self, settings: McpServer, folder: Path | None) -> None:
        self._settings, self._folder = settings, folder
        self._ready: Future[tuple[ClientSession, asyncio.AbstractEventLoop]] = Future()
        self._stop: Future[None] = Future()
        self._last_stderr_line = ""
        self._ended = in_background(self._run_session)

    @property
    def alive(self) -> bool:
        return not (self._stop.done() or self._ended.done())

    def wait_until_ready(self) -> str:
        """Wait for the session to start. Return what went wrong, or an empty string."""
        either: list[Future[Any]] = [self._ready, self._ended]
        in_time = wait(either, START_TIMEOUT, FIRST_COMPLETED).done
        if self._ready.done():
            return ""
        self.close()
        return self._problem() if in_time else f"no answer in {START_TIMEOUT} s"

    def request(self, send: Callable[[ClientSession], Awaitable[T]]) -> T:
        from mcp import McpError
        from mcp.types import CONNECTION_CLOSED

        session, loop = self._ready.result()

        async def exchange() -> T:
            return await send(session)

        reply = asyncio.run_coroutine_threadsafe(exchange(), loop)
        either: list[Future[Any]] = [reply, self._ended]
        wait(either, return_when=FIRST_COMPLETED)
        error = reply.exception() if reply.done() and not reply.cancelled() else ConnectionError()
        if error is None:
            return reply.result()
        # An HTTP server that was restarted has forgotten the session, which the SDK reports in these words.
        if isinstance(error, McpError) and error.error.code != CONNECTION_CLOSED and str(error) != "Session terminated":
            raise Mistake(str(error)) from error
        if isinstance(error, RuntimeError | ValueError):
            raise Mistake(f"the server's reply is not valid: {error}") from error
        self.close()
        raise ConnectionError(f"the server went away during the call: {self._problem()}") from error

    def close(self) -> None:
        self._stop.cancel()
        wait([self._ended], 10)

    def _problem(self) -> str:
        error = self._ended.exception() if self._ended.done() else None
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        said = str(error or "").partition("\n")[0]
        return self._last_stderr_line or said or "it closed the connection"

    def _run_session(self) -> None:
        # The SDK logs a traceback for each stray line from a server, and with no handler that lands on the terminal.
        if not logging.getLogger("mcp").handlers:
            logging.getLogger("mcp").addHandler(logging.NullHandler())
        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as errors:
            try:
                asyncio.run(self._serve(errors))
            finally:
                errors.seek(max(0, os.fstat(errors.fileno()).st_size - 2000))
                self._last_stderr_line = errors.read().strip().rpartition("\n")[2]

    async def _serve(self, errors: IO[str]) -> None:
        from mcp import ClientSession

        stopped: asyncio.Future[Any] = asyncio.wrap_future(self._stop)
        read_timeout = timedelta(seconds=CALL_TIMEOUT + 1)
        async with AsyncExitStack() as stack:
            reading, writing, *_ = await self._streams(stack, errors)
            session = await stack.enter_async_context(ClientSession(reading, writing, read_timeout))
            greeting = asyncio.ensure_future(session.initialize())
            stack.callback(greeting.cancel)
            await asyncio.wait([greeting, stopped], return_when=asyncio.FIRST_COMPLETED)
            if greeting.done():
                greeting.result()
                self._ready.set_result((session, asyncio.get_running_loop()))
                await asyncio.wait([stopped])

    async def _streams(self, stack: AsyncExitStack, errors: Any) -> Any:
        settings = self._settings
        if settings.url:
            import httpx
            from mcp.client.streamable_http import streamable_http_client

            with explained_proxy_errors():
                client = httpx.AsyncClient(headers=settings.headers, timeout=httpx.Timeout(30, read=CALL_TIMEOUT + 1))
            await stack.enter_async_context(client)
            return await stack.enter_async_context(streamable_http_client(settings.url, http_client=client))
        from mcp.client.stdio import StdioServerParameters, stdio_client

        command = [settings.command or "", *settings.args]
        if os.name == "posix":
            guard = str(Path(__file__).with_name("kill_with_parent.py"))
            command = [sys.executable, "-I", "-S", guard, str(os.getpid()), *command]
        # The SDK passes on `env` and a few harmless variables, so the server never sees the model's key.
        parameters = StdioServerParameters(
            command=command[0], args=command[1:], env=settings.env, cwd=self._folder, encoding_error_handler="replace"
        )
        return await stack.enter_async_context(stdio_client(parameters, errors))
