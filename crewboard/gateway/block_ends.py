"""Finding the fence that ends a block. Models nest fences of one length, which Markdown itself cannot."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from ..errors import Mistake

FENCE = re.compile(r"([ \t]*)(`{3,}(?=[^`]*$)|~{3,})[ \t]*(.*)")

# The strings and comments of common languages. Those of one line are here so that what they hold opens nothing.
# A fence matches too, so that the search for the next literal never runs through the rest of the reply.
_LITERAL = re.compile(
    r"""\"{3}(?:\\.|[^\\])*?(?:\"{3}|\Z) | '{3}(?:\\.|[^\\])*?(?:'{3}|\Z) | \br(\#+)".*?(?:"\1|\Z)
    | (?<!\S)/\*.*?(?:\*/|\Z) | <!--.*?(?:-->|\Z) | <(pre|textarea)\b.*?(?:</\2>|\Z)
    | <<[-~<]?['"]?([A-Z]{2,})\b.*?(?:\n[ \t]*\3\b|\Z) | "\\\n(?:\\.|[^"\\])*+"?
    | "(?:\\.|[^"\\\n])*+" | '(?:\\.|[^'\\\n])*+' | \#[^\n]* | //[^\n]* | ^[ \t]*[`~]{3}""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)


@dataclass(frozen=True)
class Fence:
    line: int
    offset: int
    """The fence's line begins at this offset in the reply."""
    indent: int
    marks: str
    info: str
    named: bool
    """A file's name stands on it or beside it, as if it opened that file's block."""

    @property
    def language(self) -> str:
        return re.split(r"[\s:{,]", self.info.lower(), maxsplit=1)[0]


class BlockEnds:
    """Finds the closing fence of each block, among the fences of one reply."""

    def __init__(self, lines: list[str], fences: Sequence[Fence]) -> None:
        self._lines, self._fences, self._text = lines, fences, "\n".join(lines)
        self._places = {fence.line: place for place, fence in enumerate(fences)}

    def at(self, line: int) -> Fence | None:
        return self._fences[self._places[line]] if line in self._places else None

    def closing(self, opening: Fence, *, prose: bool) -> Fence | None:
        """Return the fence that ends a block, if any does. Raises `Mistake` if more than one could."""
        candidates = self._candidates(opening, opening)
        depth = 0
        for fence in candidates if prose else self._outside_literals(opening, candidates):
            if fence.info or (not depth and self._opens_example(opening, fence, prose)):
                depth += 1
            elif depth:
                depth -= 1
            else:
                return fence
        return None

    def _after(self, fence: Fence) -> Iterator[Fence]:
        return (self._fences[place] for place in range(self._places[fence.line] + 1, len(self._fences)))

    def _candidates(self, opening: Fence, after: Fence) -> Iterator[Fence]:
        """Yield the later fences that are long enough to end the block."""
        for fence in self._after(after):
            if fence.marks.startswith(opening.marks) and fence.indent < opening.indent + 4:
                yield fence

    def _outside_literals(self, opening: Fence, fences: Iterator[Fence]) -> Iterator[Fence]:
        """Leave out the fences in a string or a comment, unless it was left open and runs on into another file."""
        literals = _LITERAL.finditer(self._text, opening.offset + len(self._lines[opening.line]))
        start, end, runs_on = 0, 0, None
        for fence in fences:
            while end <= fence.offset:
                literal = next(literals, None)
                start, end = literal.span() if literal else (len(self._text), len(self._text))
                runs_on = None
            if start < fence.offset and runs_on is None:
                runs_on = end == len(self._text) or self._names_a_file(fence, end)
            if start >= fence.offset or runs_on:
                yield fence

    def _names_a_file(self, after: Fence, end: int) -> bool:
        """Tell whether another file's block seems to begin between a fence and an offset."""
        return any(fence.named for fence in takewhile(lambda fence: fence.offset < end, self._after(after)))

    def _opens_example(self, opening: Fence, fence: Fence, prose: bool) -> bool:
        """Tell a bare fence that opens an example inside the file from the one that ends the file.

        The text up to the next bare fence is either that example, or the reply's own words before another block.
        """
        lines, ahead = self._lines, list(islice(self._candidates(opening, fence), 2))
        if not ahead or ahead[0].info:
            return False
        following = ahead[0]
        between = [line.strip() for line in lines[fence.line + 1 : following.line]]
        before = next(lines[number].strip() for number in range(fence.line - 1, -1, -1) if lines[number].strip())
        spaced = not lines[fence.line - 1].strip()
        announced = (prose and before.endswith(":")) or fence.indent == following.indent > opening.indent
        if not announced:
            if not any(between):
                return False
            if following.named or not between[-1] or between[-1].endswith((":", "：")):
                if prose and spaced and between[0]:
                    raise _unclear(opening)
                return False
            if not between[0] and not (prose and spaced):
                return False
        if len(ahead) < 2:
            raise _unclear(opening)
        if announced:
            return True
        set_apart = not lines[following.line + 1].strip() or ahead[1].line == following.line + 1
        if prose and between[0] and (spaced or set_apart or before.startswith("#")):
            return True
        if prose or set_apart:
            raise _unclear(opening)
        return False


def _unclear(opening: Fence) -> Mistake:
    return Mistake(
        f"It is not clear which fence ends it. If the file holds fences, put {opening.marks + opening.marks[:2]} "
        "around it."
    )
