"""Tool calls that a model writes in its text as its chat template taught it, where the server has not read them."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

_OPENING = re.compile(r"\s*(?:<(?:tool_calls?|tools|function_call)>|```(?:json|xml|tool_call)?|\[TOOL_CALLS\])?\s*")
_CLOSING = re.compile(r"[\s,]*(?:</(?:tool_calls?|tools|function_call)>|```)?\s*")
_START = re.compile(r"^[ \t]*(?:```|[{\[])|<(?:tool_calls?|tools|function_call)>|<function=", re.MULTILINE)
_FUNCTION = re.compile(r"<function=([\w-]+)>(.*?)</function>", re.DOTALL)
_PARAMETER = re.compile(r"<parameter=([^>]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
_CAPTION = re.compile(r"\W{0,9}(File:\W{0,9})?[\w./-]{1,250}\.\w{1,20}\W{0,9}")
_DECODER = json.JSONDecoder(strict=False)

Schemas = Mapping[str, Mapping[str, Any]]


def written_calls(text: str, tools: Schemas) -> list[tuple[str, str]]:
    """Return the name and the JSON arguments of each call that the text ends in. `tools` has each one's schema.

    A few words may come before the calls. If anything follows them, or a block or a file's name precedes
    them, they are only quoted.
    """
    if not tools or not (start := _START.search(text)):
        return []
    if _CAPTION.fullmatch(text[: start.start()].strip().rpartition("\n")[2]):
        return []
    try:
        calls = list(_calls(text, start.start(), tools))
    except (ValueError, RecursionError):
        return []
    return calls if any(name in tools for name, _ in calls) else []


def _calls(text: str, place: int, tools: Schemas) -> Iterator[tuple[str, str]]:
    """Yield the calls from this place to the end of the text. Raises `ValueError` at anything else."""
    while place < len(text):
        place = _after(_OPENING, text, _after(_OPENING, text, place))
        if function := _FUNCTION.match(text, place):
            yield function[1], json.dumps(_arguments(function[2], tools.get(function[1], {})))
            place = function.end()
        else:
            value, place = _DECODER.raw_decode(text, place)
            yield from map(_call, value if isinstance(value, list) else [value])
        # A fence that opens the next block must not be taken for the end of this one.
        for _ in range(2):
            if not text.startswith(("```json", "```xml"), place):
                place = _after(_CLOSING, text, place)


def _after(pattern: re.Pattern[str], text: str, place: int) -> int:
    found = pattern.match(text, place)
    return found.end() if found else place


def _call(value: Any) -> tuple[str, str]:
    if not isinstance(value, dict) or set(value) - {"type", "id"} not in (
        {"name", "arguments"},
        {"name", "parameters"},
    ):
        raise ValueError("it is no tool call")
    arguments = value.get("arguments", value.get("parameters"))
    return str(value["name"]), arguments if isinstance(arguments, str) else json.dumps(arguments)


def _arguments(text: str, schema: Mapping[str, Any]) -> dict[str, Any]:
    """Read Qwen3-Coder's parameters, which are bare text where the schema wants a string, and else JSON."""
    arguments: dict[str, Any] = dict(_PARAMETER.findall(text))
    for name, value in arguments.items():
        if not _takes_text(schema.get("properties", {}).get(name)):
            with suppress(ValueError):
                arguments[name] = json.loads(value)
    return arguments


def _takes_text(schema: Any) -> bool:
    return isinstance(schema, dict) and (
        "string" in schema.get("type", ()) or any(map(_takes_text, schema.get("anyOf", ())))
    )
