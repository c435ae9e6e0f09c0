"""The server that every imitation is."""

import contextlib
import json
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, ClassVar, Self

import httpx
from jsonschema import Draft202012Validator, SchemaError

from crewboard.testing import ScriptedEndpoint

from .cache import Cache

Json = dict[str, Any]
THOUGHT_TOKENS = 50


class Refusal(Exception):
    def __init__(self, message: str, status: int = 400, **fields: Any) -> None:
        super().__init__(message)
        self.status, self.body = status, {"error": {"type": "invalid_request_error", "message": message, **fields}}


@dataclass(frozen=True)
class Said:
    """What the script makes the model say."""

    text: str
    calls: list[Json]
    """Each has an `id`, a `name` and `arguments`."""
    finish: str
    tokens: int


class Provider:
    name: ClassVar[str]
    path: ClassVar[str]
    listed: ClassVar[Sequence[str]]

    def __init__(self, script: Mapping[str, Any], *, models: Sequence[Json] | None = None, caches: bool = True) -> None:
        self.models = [{"id": name} for name in self.listed] if models is None else models
        self.script = ScriptedEndpoint(script, strict=False)
        self.bodies: list[Json] = []
        """These are the requests that were answered."""
        self.refusals: list[str] = []
        self.url = ""
        self.cache, self.caches = Cache(), caches
        self._stack = contextlib.ExitStack()

    def answer(self, body: Json, ask: Callable[[list[Json]], Said]) -> Iterable[Json]:
        """Return the reply's events. `ask` takes the messages in the shape of chat completions. Raises `Refusal`."""
        raise NotImplementedError

    def __enter__(self) -> Self:
        self._stack.enter_context(self.script)
        self._client = self._stack.enter_context(httpx.Client(trust_env=False, verify=False))
        server = self._stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _handler(self)))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self._stack.callback(server.shutdown)
        self.url = f"http://127.0.0.1:{server.server_port}/v1"
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def respond(self, path: str, headers: Mapping[str, str], body: Json | None) -> tuple[int, Json | list[Json]]:
        def ask(messages: list[Json]) -> Said:
            asked = {"messages": messages, "tools": (body or {}).get("tools")}
            task = {"X-Crew-Task": headers.get("x-crew-task", "doctor" if asked["tools"] else "")}
            response = self._client.post(f"{self.script.url}/chat/completions", json=asked, headers=task)
            if not response.is_success:
                raise Refusal(**{"status": response.status_code} | response.json()["error"])
            (choice,), usage = response.json()["choices"], response.json()["usage"]
            calls = [{"id": call["id"], **call["function"]} for call in choice["message"].get("tool_calls", ())]
            return Said(choice["message"]["content"] or "", calls, choice["finish_reason"], usage["completion_tokens"])

        try:
            if not headers.get("authorization"):
                raise Refusal("Missing API key", 401)
            if body is None and path == "/v1/models":
                return 200, {"data": self.models}
            if body is None or path != self.path:
                raise Refusal("Not Found", 404)
            if body.get("model") not in [model["id"] for model in self.models]:
                raise Refusal(f"The model `{body.get('model')}` does not exist", 404, code="model_not_found")
            events = list(self.answer(body, ask))
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            return refusal.status, refusal.body
        self.bodies.append(body)
        return 200, events


def require(holds: object, otherwise: str, **fields: Any) -> None:
    if not holds:
        raise Refusal(otherwise, **fields)


def is_schema(schema: Json) -> bool:
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError:
        return False
    return schema.get("type") == "object" and not schema.keys() & {"oneOf", "anyOf", "allOf"}


def pieces(text: str, size: int = 200) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text), size)]


def _handler(provider: Provider) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            status, reply = provider.respond(self.path, headers, json.loads(content) if content else None)
            self.send_response(status)
            self.send_header("Content-Type", "text/event-stream" if isinstance(reply, list) else "application/json")
            self.end_headers()
            with contextlib.suppress(OSError):
                self.wfile.write(
                    ("".join(map(_event, reply)) if isinstance(reply, list) else json.dumps(reply)).encode()
                )

        def do_POST(self) -> None:
            self.do_GET()

        def log_message(self, format: str, *args: Any) -> None:
            """Stay out of the output."""

    return Handler


def _event(event: Json) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
