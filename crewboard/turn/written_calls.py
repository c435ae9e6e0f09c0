"""Tool calls that a model writes in its text as its chat template taught it, where the server has not read them."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

_START = re.compile(r'\{\s*"(?:name|arguments|type)"\s*:|<function=')
_WRAPPING = re.compile(r"</?(?:tool_calls?|tools|function_call)>|```(?:json|xml|tool_call)?|\[TOOL_CALLS\]")
_OTHER_BLOCK = re.compile(r"```(?!json|xml|tool_call)\w")
_FUNCTION = re.compile(r"<function=([\w-]+)>(.*?)</function>", re.DOTALL)
_PARAMETER = re.compile(r"<parameter=([^>]+)>\n?(.*?)\n?</parameter>", re.DOTALL)
_CAPTION = re.compile(r"\W{0,9}(File:\W{0,9})?[\w./-]{1,250}\.\w{1,20}\W{0,9}")
_DECODER = json.JSONDecoder(strict=False)

MOST_PROSE = 400
"""With more characters of other text than this, a reply only quotes its calls."""

Schemas = Mapping[str, Mapping[str, Any]]


def written_calls(text: str, tools: Schemas) -> list[tuple[str, str]]:
    """Return the name and the JSON arguments of each call in the text. `tools` has each one's schema.

    A few words may stand around the calls. Beside a long text, a block of code or a file's name, they are only quoted.
    """
    calls: list[tuple[str, str]] = []
    prose, place = "", 0
    try:
        while start := _START.search(text, place):
            prose += text[place : start.start()]
            if function := _FUNCTION.match(text, start.start()):
                calls.append((function[1], json.dumps(_arguments(function[2], tools.get(function[1], {})))))
                place = function.end()
            else:
                value, place = _DECODER.raw_decode(text, start.start())
                calls.append(_call(value))
    except (ValueError, RecursionError):
        return []
    prose += text[place:]
    words = _WRAPPING.sub("", prose).strip()
    # A call that is a value in other JSON is data.
    quoted = (
        len(words) > MOST_PROSE
        or "{" in words
        or _OTHER_BLOCK.search(prose)
        or any(map(_CAPTION.fullmatch, words.splitlines()))
    )
    return calls if not quoted and any(name in tools for name, _ in calls) else []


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
