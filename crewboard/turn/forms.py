"""How a turn is told to answer, in either dialect."""

import json
from collections.abc import Sequence
from typing import Any

from ..plugin import ToolTraits
from .assignment import Expected
from .signature import Tool

SUBMIT, CONTEST = "submit", "contest"

NATIVE = {
    "text": "Reply with the result itself, and nothing else.",
    "files": "Write the files with the tools, then call submit; one message can hold all these calls.",
    "typed": "Finish by calling submit.",
}
FILES = "Reply with each file whole: its path on one line, then its content in a fenced block."
CONTEST_FORM = {
    True: "If an objection is mistaken, do not bend the work to it: call contest.",
    False: 'If an objection is mistaken, reply only {"stance": "contest", "reason": "why"}.',
}
_TOOL_CALL = '{"thought": "...", "tool": "NAME", "arguments": {...}}'
_ASIDES = {
    "ask_agent": '{"to": "...", "question": "..."}',
    "ask_user": '{"question": "..."}',
    "blocked": '{"reason": "..."}',
}


def tool_use(tools: Sequence[Tool]) -> str:
    return f"To use a tool, reply only {_TOOL_CALL}, and wait for its result.\n{catalogue(tools)}"


def asides(tools: Sequence[Tool]) -> str:
    """Describe the tools that are worth a mention even when the brief holds all that the work needs."""
    return "\n".join(
        f'{tool.description} Reply only {{"tool": "{tool.name}", "arguments": {_ASIDES[tool.name]}}} to do so.'
        for tool in tools
        if tool.name in _ASIDES
    )


def catalogue(tools: Sequence[Tool]) -> str:
    return "\n".join(f"- {tool.name} {sketch(tool.schema)}: {' '.join(tool.description.split())}" for tool in tools)


def closing_tools(expected: Expected) -> list[Tool]:
    """Return the tools that end a turn in the native dialect. The turn reads them itself; they are never run."""

    def closing(name: str, description: str, schema: dict[str, Any]) -> Tool:
        return Tool(name, description, schema, ToolTraits(), lambda *_: None)

    tools = []
    if expected.kind != "text":
        tools.append(closing(SUBMIT, "Hand in your work.", expected.schema or {"type": "object", "properties": {}}))
    if expected.may_contest:
        numbers = {"type": "array", "items": {"type": "integer"}, "description": "Their numbers, if not all"}
        properties = {"reason": {"type": "string"}, "objections": numbers}
        schema = {"type": "object", "properties": properties, "required": ["reason"]}
        tools.append(closing(CONTEST, "Send mistaken objections to the arbiter. Mend the others first.", schema))
    return tools


def call_or_answer(tools: Sequence[Tool], answer: dict[str, Any] | None) -> dict[str, Any]:
    """Return the schema of a text-dialect reply that may be a tool call."""

    def exactly(**properties: Any) -> dict[str, Any]:
        return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}

    final = dict(answer or exactly(answer={"type": "string"}))
    calls = [exactly(tool={"const": tool.name}, arguments=_without_refs(tool.schema)) for tool in tools]
    shared = {"$defs": final.pop("$defs")} if "$defs" in final else {}
    return {"anyOf": [*calls, final], **shared}


def sketch(schema: Any, root: dict[str, Any] | None = None, *, brief: bool = False, depth: int = 0) -> str:
    """Write a JSON Schema as the outline of a value, in a fraction of the tokens. `brief` leaves out optional keys."""
    if not isinstance(schema, dict) or depth > 8:
        return "any"
    root = root or schema

    def inner(part: Any) -> str:
        return sketch(part, root, brief=brief, depth=depth + 1)

    if "$ref" in schema:
        return inner(root.get("$defs", {}).get(schema["$ref"].rpartition("/")[2]))
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(inner(option) for option in options if option != {"type": "null"})
    if "enum" in schema or "const" in schema:
        return " | ".join(json.dumps(value, ensure_ascii=False) for value in schema.get("enum") or [schema["const"]])
    if "items" in schema:
        return f"[{inner(schema['items'])}]"
    if "properties" not in schema:
        return str(schema.get("type", "any"))
    fields = []
    for name, part in schema["properties"].items():
        required = name in schema.get("required", ())
        about = f" ({part['description']})" if isinstance(part, dict) and part.get("description") else ""
        if required or not brief:
            fields.append(f'"{name}"{"" if required else "?"}: {inner(part)}{about}')
    return "{" + ", ".join(fields) + "}"


def required_only(schema: Any) -> Any:
    """Remove a schema's optional keys, because a tiny model fills every key that it is offered, mostly with noise."""
    if isinstance(schema, list):
        return [required_only(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    pruned = {key: required_only(part) for key, part in schema.items()}
    if isinstance(schema.get("required"), list) and isinstance(schema.get("properties"), dict):
        pruned["properties"] = {name: part for name, part in pruned["properties"].items() if name in schema["required"]}
        pruned["additionalProperties"] = False
    return pruned


def _without_refs(schema: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object"} if "$defs" in schema else schema
