"""SEARCH/REPLACE blocks, whose own text may hold lines that look like their markers."""

import re
from collections.abc import Callable

from ..errors import Mistake

_SEARCH = re.compile(r"(\s*)(<{5,}) ?SEARCH\s*")
_REPLACE = re.compile(r"\s*(>{5,}) ?REPLACE\s*")
_DIVIDER = re.compile(r"\s*={5,9}\s*")
_LONGER_MARKERS = "Make all three markers twelve signs long, or send the whole file."


def starts_edit(line: str) -> bool:
    return bool(_SEARCH.fullmatch(line))


def edit_end(lines: list[str], start: int) -> int:
    """Return the number of the last line of the edit that begins at `start`. Raises `Mistake` if it is unclear."""
    width = _marker(lines[start])[1]
    ends = {}
    for number in range(start + 1, len(lines)):
        if starts_edit(lines[number]) and _marker(lines[number])[1] >= width:
            break
        if found := _REPLACE.fullmatch(lines[number]):
            ends[number] = len(found[1])
    likely = [number for number in ends if ends[number] == width] or list(ends)
    if len(likely) != 1:
        raise Mistake(f"An edit has no REPLACE marker, or its text holds markers too. If it does: {_LONGER_MARKERS}")
    return likely[0]


def split_edit(lines: list[str], file_text: Callable[[], str]) -> tuple[str, str]:
    """Return the old and the new text of an edit, given with its markers. Raises `Mistake` if they are unclear.

    Of several dividers, the real one is as long as the SEARCH marker, or stands where the quotation leaves the file.
    """
    indent, width = _marker(lines[0])
    body, exact = [f"{line}\n" for line in lines[1:-1]], indent + "=" * width
    dividers = [number for number, line in enumerate(body) if _DIVIDER.fullmatch(line) or line.rstrip() == exact]
    if not dividers:
        raise Mistake("It has no ======= line between the old text and the new.")
    if len(dividers) > 1:
        as_long = [number for number in dividers if body[number].rstrip() == exact]
        text = file_text()
        likely = {number for number in dividers if _is_whole_quotation("".join(body[:number]), text)}
        dividers = list(likely.union(as_long) if len(as_long) == 1 else likely)
    if len(dividers) != 1:
        raise Mistake(
            f"It has several ======= lines, and the file does not show which ends the old text. {_LONGER_MARKERS}"
        )
    return "".join(body[: dividers[0]]), "".join(body[dividers[0] + 1 :])


def _marker(line: str) -> tuple[str, int]:
    """Return the indent of a SEARCH marker, and how many signs it has."""
    signs = line.lstrip()
    return line[: -len(signs)], len(signs) - len(signs.lstrip("<"))


def _is_whole_quotation(old: str, text: str) -> bool:
    """Tell whether a file has these lines, and no line of equals signs after them that the quotation could go on to."""
    if not old:
        return not text
    after = f"\n{text}".split(f"\n{old}")[1:]
    return bool(after) and not any(rest.lstrip(" \t").startswith("==") for rest in after)
