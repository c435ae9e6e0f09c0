"""Replacing an exact piece of text in a file."""

import difflib
import heapq

from ..errors import Mistake

_MOST_LINES_SHOWN = 20


def apply_edit(text: str, old: str, new: str, *, everywhere: bool = False) -> str:
    """Replace the one occurrence of `old`, or each. Otherwise raise a `Mistake` that shows the nearest lines."""
    if "\r\n" not in text:
        old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if not old:
        if text:
            raise Mistake("The text to replace is empty. Copy a few lines from the file, or write the whole file.")
        return new
    starts = _occurrences(text, old)
    if len(starts) == 1 or (starts and everywhere):
        return text.replace(old, new)
    if starts:
        lines = ", ".join(str(text.count("\n", 0, start) + 1) for start in starts)
        raise Mistake(f"The text to replace occurs more than once (lines {lines}). Add nearby lines to make it unique.")
    raise Mistake(f"The text to replace is not in the file. {_nearest(text, old)}")


def _occurrences(text: str, old: str) -> list[int]:
    """List where the first few occurrences of `old` begin. Unlike `str.count`, this sees those that overlap."""
    starts: list[int] = []
    while len(starts) < 8 and (start := text.find(old, starts[-1] + 1 if starts else 0)) >= 0:
        starts.append(start)
    return starts


def _nearest(text: str, old: str) -> str:
    if not text.strip():
        return "The file is empty."
    lines = text.removesuffix("\n").split("\n")
    size = min(len(old.strip("\n").split("\n")), _MOST_LINES_SHOWN)
    wanted = _squeezed(old.strip("\n").split("\n")[:size])
    windows = [_squeezed(lines[start : start + size]) for start in range(max(1, len(lines) - size + 1))]
    grams = _trigrams(wanted)

    def overlap(start: int) -> float:
        found = _trigrams(windows[start])
        return len(grams & found) / (len(grams | found) or 1)

    # The exact measure is quadratic, so a cheap one makes the short list.
    likely = heapq.nlargest(5, range(len(windows)), key=overlap)
    best = max(likely, key=lambda start: difflib.SequenceMatcher(None, wanted, windows[start], False).ratio())
    shown = "\n".join(line[:300] for line in lines[best : best + size])
    spaces = ", which differ only in white space" if windows[best] == wanted and size < _MOST_LINES_SHOWN else ""
    return f"Copy it exactly. The nearest lines are {best + 1} to {min(best + size, len(lines))}{spaces}:\n{shown}"


def _squeezed(lines: list[str]) -> str:
    return " ".join(" ".join(lines).split())[:600]


def _trigrams(text: str) -> set[str]:
    return {text[index : index + 3] for index in range(len(text) - 2)}
