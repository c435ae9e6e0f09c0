"""What deserves a person's eye before they take the work."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..board import Board
from ..board.messages import CheckResult, Notice, Submission, ToolCall
from ..board.views import ending
from .hearings import Hearing
from .results import authority, criteria, is_advisory, spec_list, test_cases
from .words import one_line

WIDTH = 400


@dataclass(frozen=True)
class Point:
    kind: str
    text: str
    message: int
    """Where on the board to read more."""


def points(board: Board, heard: list[Hearing], checks: list[CheckResult]) -> list[Point]:
    """The gravest first, each on one line, and none twice."""
    found = {(kind, one_line(text, WIDTH)): message for kind, text, message in _all(board, heard, checks)}
    return [Point(kind, text, message) for (kind, text), message in found.items()]


def _all(board: Board, heard: list[Hearing], checks: list[CheckResult]) -> Iterator[tuple[str, str, int]]:
    ended, spec, cases = ending(board), authority(board), test_cases(checks)
    if ended and ended.status == "accepted" and not ended.checked:
        yield "unchecked", "This crew has no checks, so nothing was run to test the work.", ended.id
    for result in checks:
        if not result.passed and not is_advisory(board, result):
            yield "failing check", f"{result.check}: {_gist(result)}", result.id
    for hearing in heard:
        if ended and hearing.objection.id in ended.open:
            yield "open objection", hearing.objection.claim, hearing.objection.id
    yield from _rulings(heard)
    for output in board.all(Submission):
        for note in output.notes:
            for kind in ("changed test", "dropped test"):
                if note.startswith(kind):
                    yield kind, note.removeprefix(kind).lstrip("s").lstrip(": ") or note, output.id
    if spec and cases:
        for criterion in criteria(board, cases):
            if criterion.state == "untested":
                yield "no test", f"{criterion.id}: {criterion.text}", spec.id
    for result in checks:
        if result.findings and is_advisory(board, result):
            yield "advisory check", f"{result.check}: {_gist(result)}", result.id
    for call in board.all(ToolCall):
        if call.refused:
            yield "refused action", f"{call.author} tried {call.tool}: {call.result or ''}", call.id
    if spec:
        for assumption in spec_list(board, "assumptions"):
            yield "assumption", str(assumption), spec.id
    for hearing in heard:
        if not hearing.objection.blocking:
            yield "advice", hearing.objection.claim, hearing.objection.id
    for notice in board.all(Notice):
        if notice.warning:
            yield "warning", notice.text, notice.id


def _rulings(heard: list[Hearing]) -> Iterator[tuple[str, str, int]]:
    for hearing in heard:
        if not (ruling := hearing.ruling):
            continue
        claim = one_line(hearing.objection.claim, WIDTH // 2)
        if ruling.at_fault is None:
            yield "undecided", claim, ruling.id
        elif ruling.flagged:
            yield "weak ruling", f"{claim} ({hearing.outcome}, {ruling.confidence:.0%} sure)", ruling.id
        elif ruling.at_fault == "objection":
            yield "overruled", claim, ruling.id
        elif ruling.at_fault == "authority":
            yield "gap in spec", ruling.reason, ruling.id


def _gist(result: CheckResult) -> str:
    return result.summary or (result.findings[0].message if result.findings else "failed")
