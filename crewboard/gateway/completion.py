"""A chat completion put together from a stream's chunks or from one body, whatever is missing or extra in them."""

import json
from dataclasses import dataclass
from typing import Any

from ..board import digest

_CUT_SHORT = ("length", "max_tokens", "model_length", "content_filter", "insufficient_system_resource")
_STREAMED_TEXT = ("content", "reasoning", "reasoning_content", "refusal")


@dataclass(frozen=True)
class Completion:
    message: dict[str, Any]
    finish: str
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int = 0


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _count(value: Any) -> int | None:
    if isinstance(value, str) and value.isdecimal() and len(value) < 16:
        return int(value)
    return int(value) if isinstance(value, int | float) and 0 <= value < 1e15 else None


def _text(content: Any) -> str:
    if isinstance(content, list):
        parts = [part if isinstance(part, str) else _table(part).get("text") for part in content]
        return "".join(part for part in parts if isinstance(part, str))
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


class Assembly:
    """Feed it each chunk, or the whole body as one."""

    def __init__(self) -> None:
        self.begun = False
        self.finish = ""
        self.size = 0
        """Characters of text and arguments so far."""
        self._texts: dict[str, list[str]] = {}
        self._extras: dict[str, Any] = {}
        self._calls: list[dict[str, Any]] = []
        self._by_index: dict[int, dict[str, Any]] = {}
        self._usage: dict[str, Any] = {}

    def add(self, chunk: dict[str, Any]) -> None:
        self._usage = _table(chunk.get("usage")) or self._usage
        choices = chunk.get("choices")
        if not isinstance(choices, list) or not choices:
            return
        choice = _table(choices[0])
        self.begun = True
        self.finish = str(choice.get("finish_reason") or self.finish).lower()
        delta = _table(choice.get("delta"))
        whole = not delta and not self.size and not self._calls
        for name, value in (_table(choice.get("message")) if whole else delta).items():
            if value is None or name == "role":
                continue
            if name in _STREAMED_TEXT and (name == "content" or isinstance(value, str)):
                self._texts.setdefault(name, []).append(text := _text(value))
                self.size += len(text)
            elif name == "tool_calls":
                for part in value if isinstance(value, list) else [value]:
                    self._add_call(_table(part), whole)
            elif isinstance(value, list) and isinstance(self._extras.get(name), list):
                self._extras[name] += value
            elif value != []:
                self._extras[name] = value

    def _add_call(self, part: dict[str, Any], whole: bool) -> None:
        function, index = _table(part.get("function")), part.get("index")
        call = self._by_index.get(index) if isinstance(index, int) else self._calls[-1] if self._calls else None
        # Gemini numbers none of its calls, or all alike, so a name begins a new one unless it is a plain repeat.
        repeat = call is not None and (part.get("id") or None) == call.get("id") and not _is_json(call["pieces"])
        if whole or call is None or (function.get("name") and call["name"] and not repeat):
            call = {"name": "", "pieces": []}
            self._calls.append(call)
        if isinstance(index, int):
            self._by_index[index] = call
        call |= {k: v for k, v in part.items() if v and k not in ("index", "function", "name", "pieces")}
        call["name"] = call["name"] or str(function.get("name") or "")
        if (arguments := function.get("arguments")) is not None:
            call["pieces"].append(arguments if isinstance(arguments, str) else json.dumps(arguments))
            self.size += len(call["pieces"][-1])

    def result(self, salt: str) -> Completion:
        """`salt` makes the ids of tool calls that have none, or share one, unique within a conversation."""
        message: dict[str, Any] = {"role": "assistant", "content": None if self._calls else ""}
        message |= {name: "".join(pieces) for name, pieces in self._texts.items()} | self._extras
        ids: set[str] = set()
        for number, call in enumerate(self._calls):
            given = call.get("id")
            ids.add(made := given if isinstance(given, str) and given not in ids else f"call_{digest(salt, number)}")
            function = {"name": call["name"], "arguments": "".join(call["pieces"]) or "{}"}
            others = {name: value for name, value in call.items() if name not in ("name", "pieces")}
            message.setdefault("tool_calls", []).append(others | {"id": made, "type": "function", "function": function})
        usage = self._usage
        prompt = _count(usage.get("prompt_tokens", usage.get("input_tokens"))) or None
        written = _count(usage.get("completion_tokens", usage.get("output_tokens")))
        if prompt and written is not None:
            # Gemini bills its thinking, but shows it only in the total.
            written = max(written, (_count(usage.get("total_tokens")) or 0) - prompt)
        cached = _table(usage.get("prompt_tokens_details")).get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
        finish = self.finish if self.finish in _CUT_SHORT else "tool_calls" if self._calls else "stop"
        written = None if not written and self.size else written
        return Completion(message, finish, prompt, written, min(_count(cached) or 0, prompt or 0))


def _is_json(pieces: list[str]) -> bool:
    if not pieces or not pieces[-1].rstrip().endswith("}"):
        return False
    try:
        json.loads("".join(pieces))
    except (ValueError, RecursionError):
        return False
    return True
