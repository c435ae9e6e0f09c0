"""Lists what a person should look at before they take the work."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..board import Board
from ..board.messages import CheckResult, Notice, Read, Submission, TestCase, ToolCall, UserMessage
from ..board.proof import test_cases
from ..board.views import BASELINE, ending, messages_not_taken_up, recorded_baseline
from .hearings import Hearing
from .results import authority, baseline_cases, criteria, is_advisory, spec_list
from .words import one_line

WIDTH = 400


@dataclass(frozen=True)
class Point:
    kind: str
    text: str
    message: int
    """This is the id of the message on the board that says more."""


def points(board: Board, heard: list[Hearing], checks: list[CheckResult]) -> list[Point]:
    """List the points that need attention, the gravest first, each on one line, and none twice."""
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
    told = {key for reading in board.all(Read) if board.has_taken_step(reading.key) for key in reading.news}
    told -= {message.key for message in messages_not_taken_up(board)}
    waiting = [each for each in board.all(UserMessage) if each.key not in told]
    for message in waiting:
        yield "unread", f"The work does not yet heed your message: {message.text}", message.id
    remarks = [(kind, text, result.id) for result in checks for kind, text in result.attention]
    yield from (each for each in remarks if each[0] == "insecure")
    yield from _rulings(heard)
    for output in board.all(Submission):
        for note in output.notes:
            for kind in ("changed test", "dropped test"):
                if note.startswith(kind):
                    yield kind, note.removeprefix(kind).lstrip("s").lstrip(": ") or note, output.id
    if spec and (cases or (ended and ended.status == "accepted")):
        for criterion in criteria(board, checks):
            if criterion.state == "unproven" and not criterion.fails and not criterion.is_for_review:
                why = f" ({criterion.doubt})" * any(test.outcome == "passed" for test in criterion.tests)
                yield "no test", f"{criterion.id}: {one_line(criterion.text, WIDTH // 2)}{why}", spec.id
    yield from _baseline(board, cases)
    yield from remarks
    for result in checks:
        if result.findings and is_advisory(board, result):
            yield "advisory check", f"{result.check}: {_gist(result)}", result.id
    for call in board.all(ToolCall):
        if call.refused:
            yield "refused action", f"{call.author} tried {call.tool}: {call.result or ''}", call.id
    for message in (each for each in board.all(UserMessage) if each not in waiting):
        yield "you said", f"to {message.to}: {message.text}" if message.to else message.text, message.id
    if spec:
        for assumption in spec_list(board, "assumptions"):
            yield "assumption", str(assumption), spec.id
    for hearing in heard:
        if not hearing.objection.blocking:
            yield "advice", hearing.objection.claim, hearing.objection.id
    for notice in board.all(Notice):
        if notice.warning:
            yield "warning", notice.text, notice.id
    # A check that looked at the code is not said to have been left out because the change has no tests for it.
    ran = {result.check for result in checks if not result.not_run}
    empty = {task for task, output in {each.task: each for each in board.all(Submission)}.items() if not output.files}
    unrun = [result for result in checks if result.not_run and not (result.check in ran and result.task in empty)]
    for reason, last in {result.not_run: result for result in unrun}.items():
        names = dict.fromkeys(result.check for result in unrun if result.not_run == reason)
        yield "not run", f"{', '.join(names)}: {reason}", last.id


def _baseline(board: Board, cases: list[TestCase]) -> Iterator[tuple[str, str, int]]:
    if not (recorded := recorded_baseline(board)):
        return
    place = max(notice.id for notice in board.all(Notice) if notice.topic == BASELINE)
    if recorded["exit_code_only"]:
        yield "exit code only", "The test command gives only an exit code, so no single test was seen to run.", place
    if recorded["problem"] and recorded["cause"] != "no tests":
        yield "failed before", recorded["problem"], place
    withheld = board.started.repo.withheld if board.started.repo else ()
    is_red = any(case.has_failed for case in recorded["cases"])
    if recorded["cause"] == "other step" or (is_red and not recorded["selective"] and not recorded["exit_code_only"]):
        yield "not run", "any step of the test command after the one that failed before", place
    now = {case.id: case.outcome for case in cases}
    for case in baseline_cases(board) or ():
        if case.has_failed and not case.is_part:
            fate = {"passed": " (it passes now)", "failed": " (it still fails)", "error": " (it still fails)"}
            needed = [path for path in withheld if path.rpartition("/")[2] in case.message]
            why = f"; it needs {needed[0]}, which is kept out of the checkout as a secret" if needed else ""
            yield "failed before", case.id + fate.get(now.get(case.id, ""), "") + why, place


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
