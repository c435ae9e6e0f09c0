"""A chat reply, which the SDK assembles from chunks that are first mended where servers stray from the protocol."""

import json
from dataclasses import dataclass, field
from typing import Any

from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk

from ...board import digest
from ..calls import INTERRUPTED, LENGTH, REFUSAL
from ..failures import Cause, Failure, classify
from ..request import Request
from .completion import Completion, Progress, assistant_message, count, within

_STREAMED_TEXT = ("content", "reasoning", "reasoning_content", "refusal")
_NORMAL_FINISHES = (
    "",
    "stop",
    "tool_calls",
    "function_call",
    "tool_use",
    "end_turn",
    "stop_sequence",
    "eos",
    "eos_token",
)
_FINISH_ALIASES = {
    "max_tokens": LENGTH,
    "model_length": LENGTH,
    "insufficient_system_resource": INTERRUPTED,
    "aborted": INTERRUPTED,
}
_FRAME = {"id": "", "object": "chat.completion.chunk", "created": 0, "model": ""}
_JOINED_DETAILS = {"reasoning.text": "text", "reasoning.summary": "summary"}


@dataclass
class _Call:
    """Holds the parts of one tool call that are kept from the SDK, which would concatenate their repeats."""

    place: int
    name: str = ""
    fields: dict[str, Any] = field(default_factory=dict)


class ChatReply:
    """Assembles a reply. Add each chunk of a stream to it, or the whole body as one chunk."""

    def __init__(self, request: Request, progress: Progress) -> None:
        self.finish = ""
        self._request, self._progress = request, progress
        self._state = ChatCompletionStreamState[None]()
        self._calls: list[_Call] = []
        self._by_index: dict[int, _Call] = {}
        self._extras: dict[str, Any] = {}
        self._usage: dict[str, Any] = {}
        self._assemble({"role": "assistant"})

    def add(self, chunk: dict[str, Any]) -> None:
        """Merge one chunk into the reply. Raises `Failure` or `Oversized`."""
        if isinstance(usage := chunk.get("usage"), dict) and usage:
            self._usage = usage
        choices = chunk.get("choices")
        if not isinstance(choices, list) or not choices or not isinstance(choice := choices[0], dict):
            return
        self._progress.begun = True
        self.finish = str(choice.get("finish_reason") or self.finish).lower()
        if self.finish == "error":
            raise classify(200, json.dumps(choice), {}, self._request.route)
        whole = not choice.get("delta") and not self._progress.characters and not self._calls
        news = choice.get("message" if whole else "delta")
        for name, value in news.items() if isinstance(news, dict) else ():
            if name != "role" and value not in (None, [], ""):
                self._take(name, value, whole)

    def completion(self) -> Completion:
        """Return the assembled reply. Raises `Failure` if none came."""
        if not self._progress.begun:
            raise Failure(Cause.BROKEN, "the answer holds no completion", status=200)
        made = self._assembled()
        ids = self._unique_ids()
        calls = [(ids[call.place], call.name, self._arguments(made, call)) for call in self._calls]
        message = assistant_message(made.get("content") or "", calls)
        message |= {name: made[name] for name in _STREAMED_TEXT if made.get(name)} | self._extras
        if calls:
            message["tool_calls"] = [
                own.fields | call for own, call in zip(self._calls, message["tool_calls"], strict=True)
            ]
        finish = _FINISH_ALIASES.get(self.finish, self.finish)
        if finish in _NORMAL_FINISHES:  # Gemini says `stop` after a tool call.
            finish = REFUSAL if message.get("refusal") else "tool_calls" if calls else "stop"

        usage = self._usage
        prompt = count(usage, "prompt_tokens") or count(usage, "input_tokens")
        written = count(usage, "completion_tokens" if "completion_tokens" in usage else "output_tokens")
        # Gemini bills its thinking, but shows it only in the total.
        unshown = (
            max(0, (count(usage, "total_tokens") or 0) - prompt - written) if prompt and written is not None else 0
        )
        return Completion(
            message,
            finish,
            prompt_tokens=prompt,
            completion_tokens=None if written is None else written + unshown,
            cached_tokens=count(usage, "prompt_tokens_details", "cached_tokens")
            or count(usage, "prompt_cache_hit_tokens")
            or 0,
            cache_write_tokens=count(usage, "prompt_tokens_details", "cache_write_tokens") or 0,
            reasoning_tokens=count(usage, "completion_tokens_details", "reasoning_tokens") or unshown,
        )

    def _take(self, name: str, value: Any, whole: bool) -> None:
        if name == "content" or (name in _STREAMED_TEXT and isinstance(value, str)):
            self._progress.advance(len(text := _text(value)))
            self._assemble({name: text})
        elif name == "tool_calls":
            for part in value if isinstance(value, list) else [value]:
                self._take_call(part if isinstance(part, dict) else {}, whole)
        elif name == "reasoning_details" and isinstance(value, list):
            self._progress.advance()
            for fragment in value:
                _add_detail(self._extras.setdefault(name, []), fragment)
        elif isinstance(value, list) and isinstance(self._extras.get(name), list):
            self._extras[name] += value
        else:
            self._extras[name] = value

    def _take_call(self, part: dict[str, Any], whole: bool) -> None:
        name, arguments, index = (
            within(part, "function", "name"),
            within(part, "function", "arguments"),
            part.get("index"),
        )
        call = self._by_index.get(index) if isinstance(index, int) else self._calls[-1] if self._calls else None
        # Gemini numbers none of its calls, or all alike, so a name begins a new one unless it is a plain repeat.
        if whole or call is None or (name and call.name and not self._continues(call, part)):
            self._calls.append(call := _Call(len(self._calls)))
        if isinstance(index, int):
            self._by_index[index] = call
        call.name = call.name or str(name or "")
        call.fields |= {key: value for key, value in part.items() if value and key not in ("index", "function")}
        text = arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)
        self._progress.advance(len(text))
        function = {"name": "", "arguments": text}
        self._assemble({"tool_calls": [{"index": call.place, "type": "function", "function": function}]})

    def _continues(self, call: _Call, part: dict[str, Any]) -> bool:
        if (part.get("id") or None) != call.fields.get("id"):
            return False
        try:
            json.loads(self._arguments(self._assembled(), call))
        except (ValueError, RecursionError):
            return True
        return False

    def _unique_ids(self) -> list[str]:
        """Return the calls' ids, with one made up for each that has none or shares its own."""
        ids: list[str] = []
        for call in self._calls:
            given = call.fields.get("id")
            usable = isinstance(given, str) and given not in ids
            ids.append(str(given) if usable else f"call_{digest(self._request.messages, call.place)}")
        return ids

    def _assemble(self, delta: dict[str, Any]) -> None:
        self._state.handle_chunk(
            ChatCompletionChunk.model_validate(_FRAME | {"choices": [{"index": 0, "delta": delta}]})
        )

    def _assembled(self) -> dict[str, Any]:
        return self._state.current_completion_snapshot.choices[0].message.to_dict(warnings=False)

    @staticmethod
    def _arguments(message: dict[str, Any], call: _Call) -> str:
        return str(message["tool_calls"][call.place]["function"]["arguments"])


def _text(content: Any) -> str:
    if isinstance(content, list):
        parts = [part if isinstance(part, str) else within(part, "text") for part in content]
        return "".join(part for part in parts if isinstance(part, str))
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)


def _add_detail(details: list[Any], fragment: Any) -> None:
    """Merge a fragment of OpenRouter's reasoning by the rules of its own SDK, which go by order and not by `index`.

    Text or a summary continues the last entry of its type, until a signature has closed that. All else stays whole.
    """
    last = details[-1] if details else {}
    key = _JOINED_DETAILS.get(within(fragment, "type"))
    if not key or within(last, "type") != fragment["type"] or within(last, "signature"):
        details.append(fragment)
    else:
        late = {name: value for name, value in fragment.items() if last.get(name) in (None, "")}
        details[-1] = last | late | {key: (last.get(key) or "") + (fragment.get(key) or "")}
