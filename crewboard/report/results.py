"""What the checks said of the files that a run delivered, and how that bears on the spec."""

from collections import Counter
from typing import Any

from ..board import Board
from ..board.messages import CheckResult, Submission, TestCase
from ..board.proof import Criterion, criteria_of
from ..board.views import ending, recorded_baseline


def authority(board: Board) -> Submission | None:
    """Return the latest output of the crew's authority, the task whose work disputes are judged by."""
    task = board.started.crew.get("authority")
    return next((output for output in reversed(board.all(Submission)) if output.task == task), None)


def goal_of(board: Board) -> str:
    spec = authority(board)
    goal = (spec.data or {}).get("goal") if spec else None
    return goal if isinstance(goal, str) else ""


def spec_list(board: Board, key: str) -> list[Any]:
    """Return the list under `key` in the authority's typed answer, or an empty one: a user's crew may have none."""
    spec = authority(board)
    value = (spec.data or {}).get(key) if spec else None
    return value if isinstance(value, list) else []


def standing_checks(board: Board) -> list[CheckResult]:
    """Return each check's latest result on the files delivered, which may be a best draft and not the last one."""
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
        # In an accepted run, a failure before the gate was about work that has since been given up.
        given_up = ended and ended.status == "accepted" and not result.passed and not result.final
        return is_advisory(board, result) or (kept.issuperset(result.basis.values()) and not given_up)

    def marked_if_outdated(result: CheckResult) -> CheckResult:
        """Mark a result as not run if it is about an earlier draft, as an advisory check skips revisions."""
        why = "it was run on an earlier draft, and not on these files"
        outdated = {"not_run": why, "summary": f"not run: {why}", "findings": (), "attention": ()}
        return result if kept.issuperset(result.basis.values()) else result.model_copy(update=outdated)

    latest = {(result.task, result.check): result for result in ranked}
    return sorted(map(marked_if_outdated, filter(stands, latest.values())), key=lambda result: result.id)


def is_advisory(board: Board, result: CheckResult) -> bool:
    task = board.started.crew.get("tasks", {}).get(result.task.partition("[")[0], {})
    return any(check.get("advisory") for check in task.get("checks", ()) if check.get("name") == result.check)


def count_outcomes(cases: list[TestCase]) -> dict[str, int]:
    counts = Counter(case.outcome for case in cases if not case.is_part)
    return {"passed": counts["passed"], "failed": counts["failed"] + counts["error"], "skipped": counts["skipped"]}


def baseline_cases(board: Board) -> list[TestCase] | None:
    """List the project's tests as they ran before the change, or None for a new project."""
    recorded = recorded_baseline(board)
    return list(recorded["cases"]) if recorded else None


def criteria(board: Board, checks: list[CheckResult]) -> list[Criterion]:
    ended, tasks = ending(board), board.started.crew.get("tasks", {})
    reviews = [each for each in board.all(Submission) if tasks.get(each.task.partition("[")[0], {}).get("reviews")]
    approved = bool(reviews and ended and ended.status == "accepted")
    return criteria_of(spec_list(board, "criteria"), checks, approved=approved)
