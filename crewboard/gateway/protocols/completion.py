"""A reply as every adapter returns it, and how far one has come while it streams."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..failures import Oversized

MAX_REPLY_CHARACTERS = 2_000_000


@dataclass(frozen=True)
class Completion:
    message: dict[str, Any]
    """The reply has the shape of chat completions, whichever protocol brought it."""
    finish: str
    """This is `stop`, `tool_calls`, one of the finishes that `calls` names, or else the provider's own word."""
    items: Sequence[Mapping[str, Any]] = ()
    """These are the reply as its protocol wants it back, where `message` cannot hold all of it."""
    prompt_tokens: int | None = None
    """This counts the tokens that were read from the cache or written to it too."""
    completion_tokens: int | None = None
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0


@dataclass
class Progress:
    begun: bool = False
    characters: int = 0
    billed: tuple[int, int] | None = None
    """The server counted these prompt and completion tokens for a reply that then failed."""
    on_advance: Callable[[], None] = field(default=lambda: None, repr=False)

    def advance(self, characters: int = 0) -> None:
        """Note that the model is at work. Raises `Oversized`."""
        self.begun = True
        self.characters += characters
        if self.characters > MAX_REPLY_CHARACTERS:
            raise Oversized
        self.on_advance()


def assistant_message(text: str, calls: Sequence[tuple[str, str, str]]) -> dict[str, Any]:
    """Make a reply of its text, and of each tool call's id, name and arguments."""
    if not calls:
        return {"role": "assistant", "content": text}
    made = [{"id": i, "type": "function", "function": {"name": n, "arguments": a or "{}"}} for i, n, a in calls]
    return {"role": "assistant", "content": text or None, "tool_calls": made}


def within(value: Any, *path: str) -> Any:
    """Follow keys into a server's JSON, and return None where it has some other shape."""
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def count(value: Any, *path: str) -> int | None:
    """Return the number of tokens at these keys, or None if it is missing or senseless."""
    value = within(value, *path)
    if isinstance(value, str) and value.isdecimal() and len(value) < 16:
        return int(value)
    return int(value) if isinstance(value, int | float) and 0 <= value < 1e15 else None
