"""SUMMARY.md: the verdict on a given change, short enough for a comment on a pull request."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..board import Board
from ..board.proof import Criterion
from ..board.views import ending
from .hearings import hearings
from .markdown import fenced, literal
from .results import criteria, standing_checks
from .words import counted, duration, grounds, money, one_line, tally

_MOST_ROWS = 10
_MOST_FINDINGS = 3
_LONGEST_FINDING = 1500
# The first four stand elsewhere in the summary, and the others are of the crew's own work and not of the change.
_LEFT_OUT = ("failing check", "open objection", "no test", "overruled", "dropped test", "refused action", "assumption")


def summary_document(board: Board, record: Mapping[str, Any]) -> str:
    # A pull request's page would notify whoever a text names with an @.
    parts = [part if part.startswith("```") else part.replace("@", "@&#8203;") for part in _parts(board, record)]
    return board.masks.hide("\n\n".join(parts)) + "\n"


def _parts(board: Board, record: Mapping[str, Any]) -> Iterator[str]:
    yield f"### crew verify: {record['status']}"
    yield literal(grounds(record))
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
    points = [each for each in record["attention"] if each["kind"] not in _LEFT_OUT]
    if lines := [f"- **{each['kind']}:** {literal(each['text'])}" for each in points]:
        yield "\n".join(lines[:_MOST_ROWS]) + _more(lines)
    usage = record["usage"]
    spent = f"{counted(usage['calls'], 'model call')}, cost {money(usage['cost'])}" if usage["calls"] else "no model"
    files = counted(len(record["change"]), "changed file")
    yield f"{files}, {duration(record['seconds'])}, {spent}. Run {record['id']}."


def _proving_tests(criterion: Criterion) -> str:
    passing = [test.id for test in criterion.tests if test.outcome == "passed" and not test.guard]
    if criterion.state != "proven" or not passing:
        return ""
    return f" by {literal(passing[0].rpartition('::')[2])}" + (f" and {len(passing) - 1} more" if passing[1:] else "")


def _findings(board: Board) -> Iterator[str]:
    ended = ending(board)
    standing = [each for each in hearings(board) if ended and each.objection.id in ended.open]
    for hearing in sorted(standing, key=lambda each: not each.ruling)[:_MOST_FINDINGS]:
        objection = hearing.objection
        yield f"**Finding**, {'upheld by the arbiter' if hearing.ruling else f'from {literal(objection.task)}'}:"
        yield fenced(objection.claim[:_LONGEST_FINDING])
        if objection.test:
            yield fenced(objection.test[:_LONGEST_FINDING])


def _more(rows: list[str]) -> str:
    return f"\n\nThe report has {len(rows) - _MOST_ROWS} more." * (len(rows) > _MOST_ROWS)
