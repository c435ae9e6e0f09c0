"""What an endpoint can do: how that shapes a request, and what a refusal teaches about it."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from .calls import Call
from .failures import Cause, Failure
from .routes import Route

Lesson = dict[str, Any]
"""Fields of `Abilities` with their new values."""

SMALL_BILLIONS = 4
"""A model with fewer parameters is small."""

_LIMITS = ("max_tokens", "max_completion_tokens")
_OPTIONAL = ("stream_options", "temperature", "seed", "stop", "stream")
_STANDARD_FIELDS = ("role", "content", "name", "tool_calls", "tool_call_id")
_REFUSES = re.compile(r"support|requires|not (allowed|permitted|enabled|implemented|available)|unknown|unrecognized")
# Complaints about one call or one definition, from endpoints that do take tools.
_ABOUT_A_CALL = re.compile(r"tool_call_id|tool_use|messages[\[.]|role\W+tool|failed to|invalid schema|signature")
_WINDOW = re.compile(
    r"(?:context (?:length|window|size|limit)(?: is| of)?(?: only)?"
    r"|n_ctx|tokens allowed|tokens >|length should be \[1,)"
    r"[\s:\"(]*(\d[\d,]{2,})"
)
_PROMPT_SHARE = re.compile(r"(\d+) (?:in the messages|input tokens|of text input)")


@dataclass(frozen=True)
class Abilities:
    tools: bool = True
    small: bool = False
    window: int | None = None
    output: int = 16384
    json: str = "schema"
    limit_parameter: str = "max_tokens"
    dropped: Sequence[str] = ()
    """Parameters, and fields of messages, that it refuses."""

    @classmethod
    def expected(cls, route: Route) -> "Abilities":
        """Before the endpoint has said anything."""
        profile = route.profile
        fixed = profile.fixed_sampling and re.match(profile.fixed_sampling, route.model)
        size = re.search(r"(?<![a-z\d.])(?:(\d+(?:\.\d+)?)b|\d{3}m)(?![a-z\d])", route.model.lower())
        return cls(
            small=float(size[1] or 0) < SMALL_BILLIONS
            if size
            else bool(re.search("smollm2|tinyllama", route.model.lower())),
            window=profile.window,
            output=profile.output,
            json=profile.json,
            limit_parameter=profile.limit_parameter,
            dropped=(*profile.dropped, *(["temperature", "stop"] if fixed else [])),
        )

    def taught(self, lesson: Mapping[str, Any]) -> "Abilities":
        known = {field.name: lesson[field.name] for field in fields(self) if field.name in lesson}
        known["dropped"] = tuple(sorted({*self.dropped, *lesson.get("dropped", ())}))
        return replace(self, **known)


def request_body(call: Call, route: Route, abilities: Abilities) -> dict[str, Any]:
    """All of the request but its output limit, which the budget decides."""
    messages = [{k: v for k, v in message.items() if k not in abilities.dropped} for message in call.messages]
    body: dict[str, Any] = {"model": route.model, "messages": messages}
    if call.tools:
        body["tools"] = list(call.tools)  # No `tool_choice`: `auto` is the default, and all else is refused somewhere.
    if call.schema is not None:
        if abilities.json == "schema":
            body["response_format"] = {"type": "json_schema", "json_schema": {"name": "answer", "schema": call.schema}}
        elif abilities.json == "object":
            body["response_format"] = {"type": "json_object"}
        if abilities.json != "schema" or route.profile.schema_in_prompt:
            wish = f"Answer with one json object that fits this schema: {json.dumps(call.schema, ensure_ascii=False)}"
            if messages and messages[-1].get("role") == "user" and isinstance(messages[-1].get("content"), str):
                messages[-1]["content"] += f"\n\n{wish}"
            else:
                messages.append({"role": "user", "content": wish})
    optional = {
        "temperature": route.profile.temperature if call.temperature is None else call.temperature,
        "seed": call.seed,
        "stop": list(call.stop) or None,
        "stream": True,
        "stream_options": None if "stream" in abilities.dropped else {"include_usage": True},
    }
    return body | {k: v for k, v in optional.items() if v is not None and k not in abilities.dropped}


def lesson_from(failure: Failure, body: Mapping[str, Any]) -> Lesson:
    """What to do differently after this refusal of this request. Empty if it names nothing that we sent."""
    said = failure.body.lower()
    limit = next((name for name in _LIMITS if name in body), "")
    if failure.cause is Cause.OVERFLOW:
        found = _WINDOW.search(said)
        window = int(found[1].replace(",", "")) if found else 0
        return {"window": window} if window >= 256 else {}
    # A server's own crash may mention anything, so it must be plain that this is a refusal.
    if failure.cause is not Cause.REQUEST and not (
        failure.cause in (Cause.BROKEN, Cause.ROUTE, Cause.MODEL) and _REFUSES.search(said)
    ):
        return {}

    def names(word: str) -> bool:
        return bool(re.search(rf"(?<![a-z_]){re.escape(word)}(?![a-z_])", said))

    if limit and (any(map(names, _LIMITS)) or re.search("max.?output.?tokens", said)):
        numbers = [int(number) for number in re.findall(r"(?<![\w.-])\d{3,7}(?![\w-])", failure.detail)]
        if allowed := [number for number in numbers if 512 <= number < body[limit]]:
            return {"output": max(allowed)}
        if _REFUSES.search(said) or "extra" in said or "instead" in said:
            return {"limit_parameter": _LIMITS[limit == _LIMITS[0]]}
        return {"output": body[limit] // 4} if body[limit] >= 4096 else {}
    if "response_format" in body and re.search(r"response.?format|json.?(schema|object|mode)|grammar|structured", said):
        return {"json": "object" if body["response_format"]["type"] == "json_schema" else "prompt"}
    extras = sorted({name for message in body["messages"] for name in message if name not in _STANDARD_FIELDS})
    removable = [name for name in _OPTIONAL if name in body] + (extras if _REFUSES.search(said) else [])
    if refused := next((name for name in removable if names(name) or (name == "stream" and names("streaming"))), None):
        return {"dropped": [refused]}
    if "tools" in body and re.search(r"tool|function.?call", said) and not _ABOUT_A_CALL.search(said):
        return {"tools": False}
    return {}


def room_for_reply(failure: Failure, window: int | None, asked: int) -> int | None:
    """Tokens left beside the prompt, if an overflow shows that only the reply that we asked for did not fit."""
    share = _PROMPT_SHARE.search(failure.body)
    return window - int(share[1]) if share and window and 256 <= window - int(share[1]) < asked else None


def describe(lesson: Lesson) -> str:
    """The lesson, to follow a model's name."""
    phrases = {
        "tools": "takes no tools, so it gets the text dialect",
        "window": "has a context of {} tokens",
        "output": "is asked for at most {} tokens in a reply",
        "json": "is asked for JSON in the {} mode",
        "limit_parameter": "takes its output limit as {}",
        "dropped": "refuses {}",
    }
    shown = lesson | {"dropped": ", ".join(lesson.get("dropped", ()))}
    return " and ".join(phrase.format(shown[name]) for name, phrase in phrases.items() if name in lesson)
