"""Following a rename that was asked for is no change to what a test claims."""

import re
from difflib import SequenceMatcher

from crewboard import Context

from .._plan import spec_of, what_was_asked

_NAME = re.compile(r"([^\W\d]\w*)")


def with_renames(context: Context, before: str, now: str) -> str:
    """Return `before`, with each line taken from `now` that differs only in names which the request or spec uses."""
    if before == now or not spec_of(context).get("overrides"):
        return before
    asked = set(_NAME.findall(what_was_asked(context))) - {"True", "False", "true", "false", "None", "null"}
    old, new = before.splitlines(keepends=True), now.splitlines(keepends=True)
    for kind, start, end, first, last in SequenceMatcher(None, old, new).get_opcodes():
        for index in range(start, end) if kind == "replace" else ():
            old[index] = next((line for line in new[first:last] if _is_renamed(old[index], line, asked)), old[index])
    return "".join(old)


def _is_renamed(old: str, new: str, asked: set[str]) -> bool:
    """Tell whether two lines differ only in `asked` names.

    A quoted one may be a value, so it counts only in imports.
    """
    if not re.search(r"\b(import|require|from)\b", old) and _quoted(old) != _quoted(new):
        return False
    parts, others = _NAME.split(old), _NAME.split(new)
    return len(parts) == len(others) and all(a == b or {a, b} <= asked for a, b in zip(parts, others, strict=True))


def _quoted(line: str) -> list[str]:
    return re.findall(r"'[^']*'|\"[^\"]*\"|`[^`]*`", line)
