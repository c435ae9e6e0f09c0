"""What a reply without native tool calls means."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..errors import Mistake
from ..gateway.replies import parse_files, parse_json
from ..plugin import Context
from .assignment import Expected, Outcome
from .dialect import Dialect

Calls = list[tuple[str, str]]
_RESPONSE = re.compile(r'\{.*"stance"\s*:\s*"(concede|contest)".*\}', re.DOTALL)


@dataclass(frozen=True)
class Blocks:
    """A reply's fenced blocks, as the tool calls that write them."""

    calls: Calls
    faults: list[str]
    """What to tell the model about the blocks that could not be used."""
    data: dict[str, Any] | None
    """The object in an unnamed JSON block beside the files, such as `{"covers": ...}`."""


def control(text: str, expected: Expected) -> dict[str, Any]:
    """Return the reply as a JSON object, if it is a tool call, a response or a wrapped answer rather than work."""
    if not any(key in text for key in ("tool", "stance", "answer")):
        return {}
    files = parse_files(text if expected.kind == "files" else "")
    named = [*files.named.values(), *(old + new for _, old, new in files.edits)]
    # A response stays one when its block is captioned like a file.
    if named and not (expected.may_contest and len(named) == 1 and _RESPONSE.fullmatch(named[0].strip())):
        return {}
    with suppress(Mistake):
        found = parse_json(text)
        # An essay may quote such an object without meaning it.
        responds = expected.may_contest and "stance" in found
        if expected.kind != "text" or responds or len(json.dumps(found, ensure_ascii=False)) * 3 > len(text):
            return found
    return {}


def tool_call(found: dict[str, Any], expected: Expected) -> Calls:
    own_keys = (expected.schema or {}).get("properties", {})
    if not isinstance(found.get("tool"), str) or "tool" in own_keys or set(found) - {"thought", "tool", "arguments"}:
        return []
    return [(found["tool"], json.dumps(found.get("arguments") or {}))]


def response(found: dict[str, Any], expected: Expected, *, delivered: bool) -> Outcome | None:
    """Read a reply's response to objections, if it has one.

    New work concedes them, unless the ones contested are listed.
    """
    stance = str(found.get("stance", "")).strip().lower()
    if not stance or "stance" in (expected.schema or {}).get("properties", {}):
        return None
    if stance not in ("concede", "contest"):
        if expected.may_contest and not delivered:
            raise Mistake('"stance" must be "concede" or "contest".')
        return None
    listed = found.get("objections")
    points = tuple(number for number in listed if isinstance(number, int)) if isinstance(listed, list) else ()
    reason = str(found.get("reason") or "")
    if delivered and (stance == "concede" or not points or not expected.may_contest):
        return Outcome(delivered=True, stance="concede", reason=reason * (stance == "concede"))
    if not expected.may_contest:
        raise Mistake("There is nothing left to concede or contest. Send the work itself.")
    return Outcome(delivered, stance="contest" if stance == "contest" else "concede", reason=reason, points=points)


def blocks(text: str, expected: Expected, context: Context, dialect: Dialect) -> Blocks:
    default = expected.default_path
    files = parse_files(text, default, frozenset(context.paths()), partial(_text_of, context))
    named, unnamed = dialect.sort_blocks(dict(files.named), list(files.unnamed), default)
    writes = [("write_file", {"path": path, "content": content}) for path, content in named.items()]
    edits = [("edit_file", {"path": path or default or "", "old": old, "new": new}) for path, old, new in files.edits]
    nameless = f"{len(unnamed)} fenced block(s) had no file name on the line before, and went unwritten."
    faults = [*files.faults, f"{nameless} Name a file as in: File: `docs/a b.md`."] if unnamed else files.faults
    return Blocks([(name, json.dumps(arguments)) for name, arguments in writes + edits], faults, files.data)


def _text_of(context: Context, path: str) -> str:
    try:
        return context.read(path)
    except Mistake:
        return ""  # The edit itself will say why the file cannot be read.
