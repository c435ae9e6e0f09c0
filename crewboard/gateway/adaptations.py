"""Works out from an endpoint's refusal of a request how the next request must differ."""

import re
from collections.abc import Mapping
from typing import Any

from .abilities import Lesson
from .calls import count_tokens
from .failures import Cause, Failure
from .request import STANDARD_FIELDS, Request

_CHAT_LIMITS = ("max_tokens", "max_completion_tokens")
_OPTIONAL = ("stream_options", "temperature", "seed", "stop", "stop_sequences", "prompt_cache_key", "stream")
# These are also plain words, so naming one is not enough to show that it is refused.
_WORDLIKE = ("include", "store", "thinking")
_REFUSES = re.compile(
    r"support|requires|not (allowed|permitted|enabled|implemented|available)|unknown|unrecognized|does not match"
)
# Complaints about one call, from endpoints that do take tools.
_ABOUT_A_CALL = re.compile(
    r"tool_call_id|tool_use|call_id|tool (output|call validation)|(messages|input)[\[.]|role\W+tool|failed to|signature"
)
_ABOUT_A_DEFINITION = re.compile(
    r"schema|\.parameters|parameters\.|function.?declarations|tools(\[|\.|\", ?)\d"
    r"|too (many|long)|maximum|duplicate|unique"
)
_TOOL_NUMBERS = (re.compile(r"function_?declarations\[(\d+)"), re.compile(r"tools(?:\[|\.|\", ?)(\d+)"))
_STALE_REASONING = re.compile(
    r"bound to a different conversation|invalid.{1,3}signature|(corrupted|invalid) thought.signature"
    r"|thinking.{0,40}cannot be modified|invalid_encrypted_content|item with id.{0,120}not found|without its required"
)
_MISSING_FIELD = re.compile(
    r"missing.{0,12}(reasoning_content|thought_signature)|(reasoning_content).{0,40}passed back"
)
_WINDOW = re.compile(
    r"(?:context (?:length|window|size|limit)(?: is| of)?(?: only)?"
    r"|n_ctx|tokens allowed|tokens >|\(tpm\): limit|length should be \[1,)"
    r"[\s:\"(]*(\d[\d,]{2,})(?![\d,]* \+)"
)
_PROMPT_SHARE = re.compile(r"(\d+) (?:in the messages|input tokens|of text input)")


def lesson_from(failure: Failure, request: Request, body: Mapping[str, Any]) -> Lesson:
    """Return what to do differently after this refusal. It is empty if the refusal names nothing that we sent."""
    said = re.sub(r"https?://\S+", "", failure.body.lower())
    if failure.cause is Cause.OVERFLOW:
        found = _WINDOW.search(said)
        window = int(found[1].replace(",", "")) if found else 0
        return {"window": window} if window >= 256 else {}
    if lacks_route(failure, request):
        return {"protocol": "chat"}
    # A server's own crash may mention anything, so it must be plain that this is a refusal.
    if failure.cause is not Cause.REQUEST and not (
        failure.cause in (Cause.BROKEN, Cause.ROUTE, Cause.MODEL) and _REFUSES.search(said)
    ):
        return {}
    if missing := _MISSING_FIELD.search(said):
        return {} if request.abilities.required_field else {"required_field": missing[1] or missing[2]}
    if request.tools and _wants_responses(said):
        return {"tools": False}
    if tool := _refused_tool(said, request):
        return {"refused_tools": [tool]}
    if _names(said, *_CHAT_LIMITS) or re.search("max.?output.?tokens", said):
        return _about_the_limit(failure, request)
    if request.json and re.search(r"(response|text).?format|json.?(schema|object|mode)|grammar|structured", said):
        return {"json": "object" if request.json == "schema" else "prompt"}
    if refused := _refused_parameter(said, request, body):
        return {"dropped": [refused]}
    if request.effort and re.search(r"effort|output_config|support thinking|reasoning value|['\"]reasoning\W", said):
        return {"efforts": _efforts_left(said, request)}
    if request.tools and re.search(r"tool|function.?call", said):
        return {} if _ABOUT_A_CALL.search(said) or _ABOUT_A_DEFINITION.search(said) else {"tools": False}
    return {}


def lacks_route(failure: Failure, request: Request) -> bool:
    """Tell whether the address does not serve the newer protocol. At the maker's own, that is only a passing fault."""
    route = request.route
    missing = failure.cause is Cause.ROUTE or failure.status == 501
    return missing and request.abilities.protocol != "chat" and not route.profile.serves(route.url)


def is_lasting(failure: Failure, request: Request) -> bool:
    """Tell whether to keep a refusal's lesson for later runs, which is wrong if they may meet other conditions."""
    fell_back = request.abilities.protocol != request.route.protocol or lacks_route(failure, request)
    return not (fell_back or failure.status == 429 or _wants_responses(failure.body))


def refuses_reasoning(failure: Failure) -> bool:
    """Tell whether the endpoint will not take back the reasoning that came with earlier replies."""
    return bool(_STALE_REASONING.search(failure.body.lower()))


def room_for_reply(failure: Failure, window: int | None, request: Request) -> int | None:
    """Return the tokens left beside the prompt, if an overflow shows that only the reply did not fit."""
    if share := _PROMPT_SHARE.search(failure.body):
        prompt = int(share[1])
    elif failure.status == 429:  # The whole allowance for the reply counts against a limit on tokens for each minute.
        prompt = (count_tokens(request.messages) + count_tokens(request.tools)) * 3 // 2
    else:
        return None
    return window - prompt if window and 256 <= window - prompt < request.max_tokens else None


def describe(lesson: Lesson, refusal: str = "") -> str:
    """Put a lesson in words that follow a model's name."""
    phrases = {
        "protocol": "has no newer route at this address, so it gets {} completions",
        "tools": "takes no tools, so it gets the text dialect",
        "refused_tools": "refuses the definition of the tool {}, so it works without that tool",
        "window": "has a context of {} tokens",
        "output": "is asked for at most {} tokens in a reply",
        "json": "is asked for JSON in the {} mode",
        "limit_parameter": "takes its output limit as {}",
        "dropped": "refuses {}",
        "efforts": "takes these levels of effort: {}",
        "required_field": "needs {} with each earlier reply",
    }
    shown = {name: (", ".join(value) or "none") if isinstance(value, list) else value for name, value in lesson.items()}
    text = " and ".join(phrase.format(shown[name]) for name, phrase in phrases.items() if name in lesson)
    if "refused_tools" in lesson:
        return f"{text}: {refusal}"
    if "tools" in lesson and "/responses" in refusal:
        return f"{text}. It would take them with CREW_PROTOCOL=responses"
    return text


def _wants_responses(said: str) -> bool:
    return "use /v1/responses" in said


def _names(said: str, *words: str) -> bool:
    return any(re.search(rf"(?<![a-z_]){re.escape(word)}(?![a-z_])", said) for word in words)


def _refused_tool(said: str, request: Request) -> str | None:
    """Return the name of the one tool whose definition is at fault, which a refusal gives by number or by name."""
    if not _ABOUT_A_DEFINITION.search(said) or "tool call" in said:
        return None
    names: list[str] = [tool["name"] for tool in request.tools]
    quoted = (name for name in names if re.search(rf"(function|tool)\W{{1,4}}{re.escape(name.lower())}[\\'\"`:]", said))
    numbers = (int(found[1]) for pattern in _TOOL_NUMBERS if (found := pattern.search(said)))
    return next(quoted, None) or next((names[number] for number in numbers if number < len(names)), None)


def _about_the_limit(failure: Failure, request: Request) -> Lesson:
    said, asked = failure.body.lower(), request.max_tokens
    numbers = [int(number) for number in re.findall(r"(?<![\w.-])\d{3,7}(?![\w-])", failure.detail)]
    if allowed := [number for number in numbers if 512 <= number < asked]:
        return {"output": max(allowed)}
    if request.abilities.protocol == "chat" and (_REFUSES.search(said) or "extra" in said or "instead" in said):
        return {"limit_parameter": next(name for name in _CHAT_LIMITS if name != request.abilities.limit_parameter)}
    return {"output": asked // 4} if asked >= 4096 else {}


def _efforts_left(said: str, request: Request) -> list[str]:
    """Return the levels that a refusal offers, or the others if it faults only the one that was sent."""
    others = [level for level in request.abilities.efforts if level != request.effort]
    if offered := re.search(r"(?:supported values|one of|must be)(.*)", said):
        return [level for level in others if _names(offered[1], level)]
    return others if _names(said, request.effort or "") else []


def _refused_parameter(said: str, request: Request, body: Mapping[str, Any]) -> str | None:
    suspects = [name for name in _OPTIONAL if name in body]
    if _REFUSES.search(said):
        suspects += [name for name in _WORDLIKE if name in body]
        suspects += sorted({name for message in request.messages for name in message if name not in STANDARD_FIELDS})
        suspects += [] if "cache_control" in request.abilities.dropped else ["cache_control"]
    return next((name for name in suspects if _names(said, name, *(["streaming"] if name == "stream" else []))), None)
