"""A scripted OpenAI-compatible endpoint on loopback, for testing a crew without a model.

with ScriptedEndpoint({"code": ["slug.py\\n```python\\n...\\n```"], "review": [{"objections": []}]}) as endpoint:
    kickoff("a slug function", crew="slugs.yaml", model=endpoint.model, base_url=endpoint.url)
"""

import contextlib
import json
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import unquote

__all__ = ["Completion", "Fault", "Hangup", "Request", "ScriptedEndpoint", "tool_call"]


@dataclass(frozen=True)
class Request:
    """A chat request as the endpoint saw it. Header names are in lower case."""

    task: str
    body: dict[str, Any]
    headers: dict[str, str]

    @property
    def text(self) -> str:
        """The content of all its messages."""
        return "\n".join(str(message.get("content") or "") for message in self.body["messages"])


@dataclass(frozen=True)
class _ToolCall:
    name: str
    arguments: str


def tool_call(name: str, raw: str | None = None, /, **arguments: Any) -> _ToolCall:
    """Make a reply that calls a tool. `raw` is sent in place of the arguments, to try malformed ones."""
    return _ToolCall(name, json.dumps(arguments) if raw is None else raw)


@dataclass(frozen=True)
class Completion:
    """A reply with more said about it. `usage` is (prompt, completion) tokens; `delay` is in seconds."""

    reply: Any = ""
    finish: str | None = None
    usage: tuple[int, int] | None = None
    delay: float = 0.0


@dataclass(frozen=True)
class Fault:
    """An HTTP response exactly as given. A body that is not text or bytes is sent as JSON."""

    status: int = 500
    body: Any = ""
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Hangup:
    """The connection is closed without an answer, after `delay` seconds."""

    delay: float = 0.0


class ScriptedEndpoint:
    """Answers each task, named by the `X-Crew-Task` header, from its own script; `"*"` serves all others.

    A script is a list of replies, used in order, or a function from a `Request` to a reply. A reply is text, a dict
    (sent as JSON text), a `tool_call` or a list of them, a `Completion`, a `Fault`, a `Hangup` or such a function.
    With `tools=False`, a request that offers tools is refused, uses no step and is kept in `refused`.
    Leaving the block fails after a call that the script did not foresee or, if `strict`, with a step unused.
    """

    def __init__(
        self,
        script: Mapping[str, Sequence[Any] | Callable[[Request], Any]],
        *,
        tools: bool = True,
        strict: bool = True,
        model: str = "scripted",
    ) -> None:
        if any(isinstance(steps, str | Mapping) for steps in script.values()):
            raise TypeError("a task's script is a list of replies or a function")
        self.model = model
        self.url = ""
        self.requests: list[Request] = []
        self.refused: list[Request] = []
        self._script = {task: steps if callable(steps) else deque(steps) for task, steps in script.items()}
        self._tools, self._strict = tools, strict
        self._failures: list[BaseException] = []
        self._lock = threading.Lock()
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._closing.set()
        self._server.stop()
        if self._failures and (kind is None or issubclass(kind, Exception)):
            raise self._failures[0]
        unused = {task: len(steps) for task, steps in self._script.items() if isinstance(steps, deque) and steps}
        if unused and self._strict and kind is None:
            raise AssertionError(f"steps of the script were never used: {unused}")

    def _answer(self, request: Request) -> Any:
        if not request.task:
            return "ok"
        try:
            reply = self._next(request)
            return reply(request) if callable(reply) else reply
        except BaseException as error:  # pytest's own failures are no `Exception`
            self._failures.append(error)
            return Fault(400, {"error": {"message": "the script has no answer to this request"}})

    def _next(self, request: Request) -> Any:
        with self._lock:
            if request.body.get("tools") and not self._tools:
                self.refused.append(request)
                return Fault(400, {"error": {"message": f"{self.model} does not support tools"}})
            self.requests.append(request)
            steps = self._script.get(request.task, self._script.get("*"))
            if not steps:
                raise AssertionError(f"an extra call for {request.task!r}, ending: {request.text[-1000:]}")
            return steps.popleft() if isinstance(steps, deque) else steps


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, endpoint: ScriptedEndpoint) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.endpoint = endpoint
        self.connections: set[socket.socket] = set()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        """Stay out of the test's output."""

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with contextlib.suppress(OSError):  # A client may abort at any time.
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self) -> None:
        if self.path == "/v1/models":
            self._send(200, {"object": "list", "data": [{"id": self.server.endpoint.model, "object": "model"}]})
        else:
            self._send(404, "no such route")

    def do_POST(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        content = self.rfile.read(length)
        if self.path != "/v1/chat/completions" or len(content) < length:
            return self._send(404, "no such route")
        headers = {name.lower(): value for name, value in self.headers.items()}
        task = unquote(headers.get("x-crew-task", ""))
        request = Request(task, json.loads(content), headers)
        reply = self.server.endpoint._answer(request)
        if isinstance(reply, Completion | Hangup):
            self.server.endpoint._closing.wait(reply.delay)
        if isinstance(reply, Hangup):
            self.close_connection = True
        elif isinstance(reply, Fault):
            self._send(reply.status, reply.body, reply.headers)
        else:
            whole = _completion(reply if isinstance(reply, Completion) else Completion(reply), request)
            if request.body.get("stream"):
                self._send(200, "".join(_events(whole)), {"Content-Type": "text/event-stream"})
            else:
                self._send(200, whole)

    def _send(self, status: int, body: Any, headers: Mapping[str, str] | None = None) -> None:
        kind = "text/plain" if isinstance(body, str | bytes) else "application/json"
        content = body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        given = {name.title(): value for name, value in (headers or {}).items()}
        for name, value in {"Content-Type": kind, "Content-Length": str(len(content)), **given}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)


def _completion(scripted: Completion, request: Request) -> dict[str, Any]:
    reply = [scripted.reply] if isinstance(scripted.reply, _ToolCall) else scripted.reply
    message: dict[str, Any] = {"role": "assistant", "content": None}
    if isinstance(reply, list | tuple) and reply and all(isinstance(call, _ToolCall) for call in reply):
        step = len(request.body["messages"])
        message["tool_calls"] = [
            {"id": f"call_{step}_{n}", "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for n, call in enumerate(reply)
        ]
    else:
        message["content"] = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
    read = len(request.text) + len(json.dumps(request.body.get("tools", "")))
    written = len(message["content"] or json.dumps(message.get("tool_calls")))
    most = request.body.get("max_tokens") or request.body.get("max_completion_tokens") or written
    prompt, completion = scripted.usage or (read // 4 + 1, min(written // 4 + 1, most))
    finish = scripted.finish or ("tool_calls" if "tool_calls" in message else "stop")
    return {
        "id": "chatcmpl-scripted",
        "object": "chat.completion",
        "created": 0,
        "model": request.body.get("model"),
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion},
    }


def _events(whole: dict[str, Any]) -> Iterator[str]:
    (choice,) = whole["choices"]
    text, calls = choice["message"]["content"] or "", choice["message"].get("tool_calls", ())
    deltas: list[dict[str, Any]] = [{"role": "assistant"}]
    deltas += [{"content": text[start : start + 256]} for start in range(0, len(text), 256)]
    deltas += [{"tool_calls": [{"index": index, **call}]} for index, call in enumerate(calls)]
    frame = whole | {"object": "chat.completion.chunk", "usage": None}
    chunks = [frame | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append(frame | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]})
    chunks.append(frame | {"choices": [], "usage": whole["usage"]})
    yield from (f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    yield "data: [DONE]\n\n"
