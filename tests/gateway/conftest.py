import json
import threading
from contextlib import AsyncExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from benchmarks.providers import PROVIDERS
from crewboard.board import Board, SqliteJournal
from crewboard.definition.crew import Crew, Limits
from crewboard.gateway import Call, Gateway
from crewboard.settings import load_settings
from crewboard.testing import ScriptedEndpoint


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Rig:
    """Endpoints, and gateways to them, that end with the test."""

    TOOLS = ({"type": "function", "function": {"name": "read_file", "parameters": {"type": "object"}}},)

    def __init__(self, stack):
        self._stack = stack
        self._calls = 0

    def board(self):
        journal = SqliteJournal(":memory:", create=True)
        self._stack.callback(journal.close)
        return Board(journal)

    def serve(self, steps, **options):
        return self._stack.enter_context(ScriptedEndpoint({"*": steps}, **options))

    def host(self, kind, steps, **options):
        """Start an imitation of a hosted provider."""
        return self._stack.enter_context(kind({"*": steps}, **options))

    async def open_hosted(self, *providers, **flags):
        """Open a gateway to the first provider's first model, with the others' as fallbacks."""
        model, *fallback = (f"{provider.name}/{provider.listed[0]}" for provider in providers)
        addresses = {provider.name: provider.url for provider in providers}
        return await self.open(**{"model": model, "fallback": fallback, "addresses": addresses} | flags)

    def imitate(self, routes):
        """A server from a table of "METHOD path" to (status, body[, headers]), or to a function of the handler."""
        seen = []

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                seen.append(SimpleNamespace(path=self.path, headers=self.headers, body=body and json.loads(body)))
                route = routes.get(f"{self.command} {self.path}", (404, "404 no such route"))
                with suppress(OSError):
                    if callable(route):
                        return route(self)
                    status, content, *headers = route
                    self.send_response(status)
                    for name, value in dict(*headers).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write((content if isinstance(content, str) else json.dumps(content)).encode())

            do_GET = do_POST = answer

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self._stack.callback(server.server_close)
        self._stack.callback(server.shutdown)
        return SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/v1", model="scripted", seen=seen)

    async def open(self, endpoint=None, *, board=None, limits=None, agents=(), pool=None, recorded=None, **flags):
        where = {"model": endpoint.model, "base_url": endpoint.url} if endpoint else {}
        crew = Crew(name="test", agents={agent.name: agent for agent in agents}, tasks={}, arbiter=())
        board = board or self.board()
        settings = load_settings({"backoff": 0} | where | flags)
        gateway = Gateway(board, settings, crew, Limits(**limits or {}), pool=pool, recorded=recorded)
        self._stack.push_async_callback(gateway.close)
        await gateway.open()
        return gateway, board

    def call(self, text="hello", **fields):
        self._calls += 1
        usual = {"key": f"step-{self._calls}", "task": "code", "agent": "dev"}
        return Call(**usual | {"messages": [{"role": "user", "content": text}]} | fields)


@pytest.fixture
def hosted_keys(monkeypatch):
    for name in PROVIDERS:
        monkeypatch.setenv(f"{name.upper()}_API_KEY", f"the-key-of-{name}")


@pytest.fixture
async def rig(anyio_backend):
    async with AsyncExitStack() as stack:
        yield Rig(stack)
