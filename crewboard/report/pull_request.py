"""SUMMARY.md: a change and its verdict, short enough for a pull request."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..board import Board
from ..board.messages import RULED
from ..board.proof import Criterion
from ..board.views import ending
from .hearings import hearings
from .markdown import fenced, literal
from .results import criteria, goal_of, standing_checks
from .words import counted, duration, grounds, money, one_line, tally, verdict

_MOST_ROWS = 10
_MOST_FINDINGS = 3
_LONGEST_FINDING = 1500
_TOLD_ELSEWHERE = ("failing check", "open objection", "no test", "overruled")
_OF_THE_CREWS_OWN_WORK = ("dropped test", "refused action", "assumption")

SUMMARY = "SUMMARY.md"


def summary_document(board: Board, record: Mapping[str, Any], earlier: Sequence[Board] = ()) -> str:
    """Return the text of SUMMARY.md. `earlier` are the runs that this one revises, oldest first."""
    # A pull request's page would notify whoever a text names with an @.
    parts = [
        part if part.startswith("```") else part.replace("@", "@&#8203;") for part in _parts(board, record, earlier)
    ]
    return board.masks.hide("\n\n".join(parts)) + "\n"


def _parts(board: Board, record: Mapping[str, Any], earlier: Sequence[Board]) -> Iterator[str]:
    if "change" in record:
        yield f"### crew verify: {record['status']}"
        yield literal(grounds(record))
    else:
        yield from (
            f"- {literal(one_line(goal, 600))}" if earlier else literal(one_line(goal, 600))
            for goal in _goals([*earlier, board])
        )
        yield f"**crewboard: {verdict(record)}**, as {literal(grounds(record))}."
    before = f" Before the change: {tally(record['baseline'])}." if record["baseline"] else ""
    yield f"**Tests:** {tally(record['tests'])}.{before}"
    checks = standing_checks(board)
    if said := [each.summary for each in checks if each.proof and each.summary and not each.not_run]:
        yield f"**Proof:** {literal('; '.join(said))}."
    if listed := criteria(board, checks):
        rows = [
            f"| {literal(each.id)} | {literal(one_line(each.text))} | {each.state}{_proving_tests(each)}"
            + f": {literal(each.doubt)}" * (each.state == "unproven" and (each.fails or record["status"] != "rejected"))
            + " |"
            for each in listed
        ]
        yield "\n".join(["| | criterion | state |", "|---|---|---|", *rows[:_MOST_ROWS]]) + _more(rows)
    yield from _findings(board)
    left_out = _TOLD_ELSEWHERE + _OF_THE_CREWS_OWN_WORK * ("change" in record)
    points = [each for each in record["attention"] if each["kind"] not in left_out]
    points.sort(key=lambda each: each["kind"] == "not run")
    if lines := [f"- **{each['kind']}:** {literal(each['text'])}" for each in points]:
        yield "\n".join(lines[:_MOST_ROWS]) + _more(lines)
    usage = record["usage"]
    spent = f"{counted(usage['calls'], 'model call')}, cost {money(usage['cost'])}" if usage["calls"] else "no model"
    files = f"{counted(len(record['change']), 'changed file')}, " if "change" in record else ""
    yield f"{files}{duration(record['seconds'])}, {spent}. Run {record['id']}."


def _goals(boards: Sequence[Board]) -> list[str]:
    return [goal for board in boards if (goal := goal_of(board) or board.started.request)]


def _proving_tests(criterion: Criterion) -> str:
    passing = [test.id for test in criterion.proving]
    if criterion.state != "proven" or not passing:
        return ""
    return f" by {literal(passing[0].rpartition('::')[2])}" + (f" and {len(passing) - 1} more" if passing[1:] else "")


def _findings(board: Board) -> Iterator[str]:
    ended = ending(board)
    standing = [each for each in hearings(board) if ended and each.objection.id in ended.open]
    for hearing in sorted(standing, key=lambda each: not each.ruling)[:_MOST_FINDINGS]:
        objection, fault = hearing.objection, hearing.ruling and hearing.ruling.at_fault
        ruled = f", which before the arbiter {RULED[fault]}" if fault else ""
        yield f"**Finding**, from {literal(objection.task)}{ruled}:"
        yield fenced(objection.claim[:_LONGEST_FINDING])
        if objection.test:
            yield fenced(objection.test[:_LONGEST_FINDING])


def _more(rows: list[str]) -> str:
    return f"\n\nThe report has {len(rows) - _MOST_ROWS} more." * (len(rows) > _MOST_ROWS)
