"""Formats numbers and untrusted text for people to read."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..board.messages import Usage

# Control characters, those that reorder text, and what neither UTF-8 nor XML can hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

FAULTS = {
    "work": "the work is at fault",
    "objection": "the objection is overruled",
    "both": "both sides are at fault",
    "authority": "the spec is silent or wrong",
    "environment": "the environment is at fault",
    None: "no arbiter could decide",
}


def plain(text: str) -> str:
    """Spell out each control character in a text, so that it can be seen and cannot act."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int = 160) -> str:
    """Shorten a text to one printable line of at most `width` characters. A code block after the prose is left off."""
    gist = text[: width * 8].partition("\n```")[0].strip() or text[: width * 8]
    line = plain(" ".join(gist.split()))
    return line if len(line) <= width else line[: width - 1].rstrip() + "…"


def listed(paths: Sequence[str]) -> str:
    return one_line(", ".join(paths[:8]), 600) + (f" and {len(paths) - 8} more" if paths[8:] else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else noun + 's'}"


def rounded(number: int) -> str:
    if number < 1000:
        return str(number)
    size, unit = (number / 1000, "k") if number < 999_950 else (number / 1_000_000, "M")
    return f"{size:.1f}".removesuffix(".0") + unit


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h {minutes % 60:02}m"
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    if 0 < dollars < 0.0001:
        return "<$0.0001"
    places = 2 if dollars == 0 or dollars >= 0.1 else 3 if dollars >= 0.01 else 4
    return f"${dollars:,.{places}f}"


def tally(tests: Mapping[str, int]) -> str:
    """Describe counts of test outcomes, as in `7 passed, 1 failed`."""
    return ", ".join(f"{number} {outcome}" for outcome, number in tests.items() if number) or "none ran"


def tokens(usage: "Usage | Mapping[str, Any]") -> int:
    counts = dict(usage)
    return int(counts["prompt_tokens"] + counts["completion_tokens"])


def verdict(record: Mapping[str, Any]) -> str:
    """Return the status in a run.json, with the label that an accepted run without checks must carry."""
    unchecked = record["status"] == "accepted" and not record["checked"]
    return "accepted, unchecked" if unchecked else str(record["status"])


def grounds(record: Mapping[str, Any]) -> str:
    """Return the reason in a run.json, without the label `unchecked`, which the verdict beside it already has."""
    return one_line(record["reason"].removeprefix("unchecked: "), 2000)
