"""What a run ends with: the accepted files, or else the best draft."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from ..board.messages import CheckResult, Ended, Objection, Status, Submission, ToolCall
from ..board.proof import criteria_of
from ..board.views import recorded_baseline
from .decisions import Reject
from .graph import review_tests
from .rejections import describe
from .run import Run
from .state import content

RESULT_FILE = "RESULT.md"
_MOST_NAMED = 3
# What a check asks attention for under this kind stands in the verdict itself.
_EXAMPLE_NOT_RUN = "example not run"


def conclude(run: Run, status: Status, reason: str = "", hint: str = "") -> Ended:
    """Return the ending of a run that is accepted, or that has stopped for now."""
    run.agenda()
    drafts = {} if status == "accepted" else {name: _best_version(run, name) for name in run.outputs(run.graph)}
    return _ending(run, drafts, status, reason, hint)


def rejection(run: Run, decision: Reject) -> Ended:
    """Return the ending of a run that has failed. Its reason and its open objections are about the draft delivered."""
    status: Status = "unproven" if decision.is_the_crews_failure else "rejected"
    told: dict[str, Any] = {"resume_with": decision.resume_with}
    drafts: dict[str, Submission] = {}
    if decision.unmended:
        name, lead = decision.unmended
        best, versions = _best_version(run, name), run.state.submissions[name]
        if content(best) != content(versions[-1]) and (faults := _standing_faults(run, best)):
            drafts[name] = best
            which = f"draft {versions.index(best) + 1} of {len(versions)}, which got furthest"
            others = [each for each in run.agenda().open_objections() if run.board[each].to != name]
            told["reason"] = f"{lead}. In {which}: {describe(faults[0])}"
            told["open"] = tuple(sorted({*others, *(each.id for each in faults if isinstance(each, Objection))}))
    return _ending(run, drafts, status, decision.reason, decision.hint).model_copy(update=told)


def _ending(run: Run, drafts: Mapping[str, Submission], status: Status, reason: str, hint: str) -> Ended:
    """Build the message that ends a run. `drafts` take the place of their jobs' current work."""
    agenda = run.agenda()
    outputs = {**run.outputs(run.graph), **drafts}
    changes = run.changes(outputs) | _unsubmitted(run) | (run.board.started.change or {})
    for objection in (each for name in outputs for each in review_tests(run.state, name)):
        changes[objection.subject] = run.base.store(objection.subject, objection.test)

    result = None
    writes = any(job.owns for job in run.graph.values() if not job.skipped)
    if not changes and not writes and (authored := [name for name in outputs if not run.graph[name].reviews]):
        order = list(run.crew.tasks)
        last = max((run.graph[name].task.name for name in authored), key=order.index)
        result = "\n\n".join(outputs[name].text for name in authored if run.graph[name].task.name == last)
        changes[RESULT_FILE] = run.base.store(RESULT_FILE, result.rstrip("\n") + "\n")
    # The deliverable of a run on a repository is its changes; one that revises an earlier run delivers it all.
    whole = changes if run.board.started.repo or result is not None else {**run.base.hashes, **changes}

    checked = any(not check.advisory for job in run.graph.values() if not job.skipped for check in job.checks)
    verdict = "unchecked: this crew has no checks"
    if checked and status == "accepted":
        status, verdict = _verdict(run)
    return Ended(
        status=status,
        reason=reason or verdict,
        hint=hint,
        files={path: hashed for path, hashed in sorted(whole.items()) if hashed},
        deleted=tuple(sorted(path for path, hashed in changes.items() if not hashed)),
        result=result,
        open=tuple(agenda.open_objections()),
        checked=checked,
    )


def _verdict(run: Run) -> tuple[Status, str]:
    """Say what the passing checks amount to. A given change needs more than that nothing fails."""
    results = [result for result in run.state.results.values() if result.final or result.proof]
    spec = run.state.current(run.crew.authority)
    listed = (spec.data or {}).get("criteria") if spec else None
    reviewed = any(job.reviews and not job.skipped for job in run.graph.values())
    criteria = criteria_of(listed if isinstance(listed, list) else (), results, approved=reviewed)
    unproven = [each for each in criteria if each.state == "unproven"]
    gaps = [
        f"unproven: {', '.join(each.id for each in unproven if each.doubt == doubt)} ({doubt})"
        for doubt in dict.fromkeys(each.doubt for each in unproven)
    ]
    gaps += dict.fromkeys(text for each in results for kind, text in each.attention if kind == _EXAMPLE_NOT_RUN)
    baseline = recorded_baseline(run.board)
    red = {case.id for case in (baseline["cases"] if baseline else ()) if case.has_failed}
    if still := {case.whole for each in results for case in each.tests if case.id in red and case.outcome != "passed"}:
        gaps.append(f"what failed before still fails: {_some(sorted(still))}")
    is_proven = any(each.state == "proven" for each in criteria) or (criteria and not unproven)
    if run.changed is not None and not is_proven:
        return "unproven", "; ".join(["nothing fails, but nothing shows that the change works", *gaps])
    return "accepted", "; ".join(["every check passes on the delivered files", *gaps])


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:_MOST_NAMED]) + f" and {len(listed) - _MOST_NAMED} more" * (len(listed) > _MOST_NAMED)


def _unsubmitted(run: Run) -> dict[str, str | None]:
    """Return the files that were written in a first turn which the run's stop cut short."""
    turns = tuple(f"{name}/{run.state.turns[name] + 1}/" for name in run.graph if not run.state.current(name))
    calls = [call for call in run.board.all(ToolCall) if turns and call.key.startswith(turns)]
    owner = run.scopes().owner
    written = {path: hashed for call in calls for path, hashed in call.writes.items() if owner(path) == call.task}
    return {path: hashed for path, hashed in written.items() if hashed != run.base.hashes.get(path)}


def _best_version(run: Run, job: str) -> Submission:
    """Return the version that got furthest through its own checks and those against it; the latest of equals.

    A check against another job is no measure of its maker: the weakest tests would win. A version that was made for
    an earlier spec, or without a message of the user's, is out of the running.
    """
    scores: dict[int, dict[tuple[str, str], float]] = defaultdict(dict)
    for result in run.board.all(CheckResult):
        if version := result.basis.get(result.to or result.task):
            scores[version][result.task, result.check] = result.score

    def terms(version: Submission) -> tuple[list[str], list[bool]]:
        made_from = [content(run.state.get(Submission, number)) for number in version.basis.values()]
        return made_from, [message.key in version.read for message in run.state.said]

    versions = run.state.submissions[job]
    comparable = [each for each in versions if terms(each) == terms(versions[-1])]
    return max(comparable, key=lambda version: (sum(scores[version.id].values()), version.id))


def _standing_faults(run: Run, version: Submission) -> list[Objection | CheckResult]:
    """List what was found wrong with an earlier version, and still holds beside the other jobs' current work."""
    state, job = run.state, version.task
    objections = [
        each
        for each in state.objections[job]
        if each.submission == version.id and each.blocking and not state.fell(each)
        if getattr(state.ruling_on(each), "at_fault", None) in (None, "work", "both")
        if not isinstance(found := state.by_id.get(each.reply_to or 0), CheckResult)
        or state.is_of_current_work(found, but=job)
    ]
    own = [each for each in run.board.all(CheckResult) if each.task == job and each.basis.get(job) == version.id]
    failed = [each for each in {result.check: result for result in own}.values() if not each.passed]
    return [*objections, *(each for each in failed if not each.to or any(one.own for one in each.findings))]
