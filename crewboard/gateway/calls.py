"""What goes into the gateway, and what comes out."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..board.messages import ModelCall
from .replies import strip_thinking

ORIGIN = "origin"
"""This field of a reply says which model may be sent its reasoning again. It never goes on the wire itself."""

# The ways in which a reply ends unfinished that mean the same at every provider.
LENGTH, WINDOW_FULL, INTERRUPTED, REFUSAL = "length", "window_full", "interrupted", "refusal"
OVERSIZED = "oversized"


@dataclass(frozen=True)
class Call:
    key: str
    """This names the step of the run, and is the same in every process that drives it."""
    task: str
    agent: str
    messages: Sequence[Mapping[str, Any]]
    tools: Sequence[Mapping[str, Any]] = ()
    schema: Mapping[str, Any] | None = None
    """This is the JSON Schema of the answer. Not every endpoint enforces it, so the caller validates."""
    model: str | None = None
    fallback: Sequence[str] = ()
    temperature: float | None = None
    seed: int | None = None
    max_tokens: int | None = None
    header: str | None = None
    """This is sent in the header `X-Crew-Task`, in place of `task`."""
    stop: Sequence[str] = ()
    grammar: str = ""
    """The reply must fit this GBNF grammar. Only the embedded server is held to it."""
    effort: str | None = None
    cut_at: int = 0
    """An earlier reply to this call was cut off at so many tokens."""


@dataclass(frozen=True)
class Invocation:
    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Reply:
    id: int
    """This is the id of the reply's `ModelCall` on the board."""
    text: str
    calls: tuple[Invocation, ...]
    message: dict[str, Any]
    """This goes back in later prompts unchanged, because some providers require their own fields."""
    finish: str

    @property
    def truncated(self) -> bool:
        """Tell whether it ended in any way but by the model's own choice."""
        return self.finish not in ("stop", "tool_calls")

    @classmethod
    def of(cls, recorded: ModelCall) -> "Reply":
        message = json.loads(json.dumps(recorded.reply))  # The caller's own copy: the board's must not change.
        calls = tuple(
            Invocation(call["id"], call["function"]["name"], call["function"]["arguments"])
            for call in message.get("tool_calls") or ()
        )
        return cls(recorded.id, strip_thinking(message.get("content") or ""), calls, message, recorded.finish)


@dataclass(frozen=True)
class Traits:
    name: str
    tools: bool
    """The model takes tool calls, and so gets the native dialect."""
    context_window: int
    small: bool
    caches: bool = False
    """Its provider bills a repeated prefix at less, so the tools should not change within a turn."""


class ToolsRefused(Exception):
    """The endpoint takes no tools. Its traits now say so."""


class Overflow(Exception):
    """The prompt is too long, and must be shrunk before it is sent again."""

    def __init__(self, message: str = "the prompt is too long", window: int | None = None) -> None:
        super().__init__(message)
        self.window = window


def rewritten(message: Mapping[str, Any], **fields: Any) -> dict[str, Any]:
    """Return a message with these fields changed, and so without the form in which its protocol gave it."""
    origin = message.get(ORIGIN)
    kept = {ORIGIN: {name: origin[name] for name in ("model", "prefix")}} if origin else {}
    return {**message, **kept, **fields}


_as_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


def count_tokens(content: str | Sequence[Mapping[str, Any]]) -> int:
    """Estimate the tokens in text, messages or tool definitions: one for 3.5 ASCII characters, or for any other."""
    if isinstance(content, str):
        plain = len(content) if content.isascii() else len(content.encode("ascii", "ignore"))
        return (plain * 2 + 6) // 7 + len(content) - plain
    return sum(
        value.get("tokens", 0)
        if name == ORIGIN
        else 2 + count_tokens(value if isinstance(value, str) else _as_json(value))
        for message in content
        for name, value in message.items()
        if value
    )
