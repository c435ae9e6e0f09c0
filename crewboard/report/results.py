"""What the checks said of the files that a run delivered, and how that bears on the spec."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal

from ..board import Board
from ..board.messages import CheckResult, Submission, TestCase
from ..board.views import ending, recorded_baseline


@dataclass(frozen=True)
class Criterion:
    id: str
    text: str
    tests: list[TestCase]
    is_for_review: bool
    approved: bool
    """A review has approved the delivered files."""

    @property
    def fails(self) -> bool:
        return any(test.has_failed for test in self.tests)

    @property
    def state(self) -> Literal["proven", "reviewed", "unproven"]:
        if not self.fails and any(test.outcome == "passed" and not test.guard for test in self.tests):
            return "proven"
        return "reviewed" if self.is_for_review and self.approved and not self.fails else "unproven"


def authority(board: Board) -> Submission | None:
    """The current version of what disputes are judged by."""
    task = board.started.crew.get("authority")
    return next((output for output in reversed(board.all(Submission)) if output.task == task), None)


def spec_list(board: Board, key: str) -> list[Any]:
    """A list in the authority's typed answer. A user's crew may have no such key, or another thing under it."""
    spec = authority(board)
    value = (spec.data or {}).get(key) if spec else None
    return value if isinstance(value, list) else []


def standing_checks(board: Board) -> list[CheckResult]:
    """The last word of each check on the files delivered, which as a best draft need not be the last ones."""
    ended = ending(board)
    delivered = {**board.started.base, **ended.files, **dict.fromkeys(ended.deleted)} if ended else None
    outputs = board.all(Submission)
    current = {output.task: output for output in outputs}
    # Where tests share a file with code, what is delivered is made of both tasks' versions.
    authors = Counter(path for output in current.values() for path in output.files)
    kept = {
        output.id
        for output in outputs
        if delivered is None
        or all(
            delivered.get(path) == content or (authors[path] > 1 and content == current[output.task].files.get(path))
            for path, content in output.files.items()
        )
    }
    ranked = sorted(board.all(CheckResult), key=lambda result: (kept.issuperset(result.basis.values()), result.id))

    def stands(result: CheckResult) -> bool:
        # An advisory check runs only once. A failure before an acceptance was of something since given up.
        given_up = ended and ended.status == "accepted" and not result.passed and not result.final
        return is_advisory(board, result) or (kept.issuperset(result.basis.values()) and not given_up)

    latest = {(result.task, result.check): result for result in ranked}
    return sorted(filter(stands, latest.values()), key=lambda result: result.id)


def is_advisory(board: Board, result: CheckResult) -> bool:
    task = board.started.crew.get("tasks", {}).get(result.task.partition("[")[0], {})
    return any(check.get("advisory") for check in task.get("checks", ()) if check.get("name") == result.check)


def test_cases(checks: list[CheckResult]) -> list[TestCase]:
    """Each test once: the gate's result if it has one, and else the latest."""
    with_tests = [result for result in checks if result.tests]
    cases: dict[str, TestCase] = {}
    for result in [result for result in with_tests if result.final] or with_tests:
        for case in result.tests:
            earlier = cases.get(case.id)
            ties = {"covers": earlier.covers, "guard": earlier.guard} if earlier and not case.covers else None
            cases[case.id] = case.model_copy(update=ties) if ties else case
    return list(cases.values())


def count_outcomes(cases: list[TestCase]) -> dict[str, int]:
    counts = Counter(case.outcome for case in cases if not case.is_part)
    return {"passed": counts["passed"], "failed": counts["failed"] + counts["error"], "skipped": counts["skipped"]}


def baseline_cases(board: Board) -> list[TestCase] | None:
    """List the project's tests as they ran before the change, or None for a new project."""
    recorded = recorded_baseline(board)
    return list(recorded["cases"]) if recorded else None


def criteria(board: Board, cases: list[TestCase]) -> list[Criterion]:
    ended, tasks = ending(board), board.started.crew.get("tasks", {})
    reviews = [each for each in board.all(Submission) if tasks.get(each.task.partition("[")[0], {}).get("reviews")]
    approved = bool(reviews and ended and ended.status == "accepted")
    return [
        Criterion(
            str(item["id"]),
            str(item.get("text", "")),
            [case for case in cases if str(item["id"]) in case.covers],
            item.get("proof") == "review",
            approved,
        )
        for item in spec_list(board, "criteria")
        if isinstance(item, dict) and "id" in item
    ]
