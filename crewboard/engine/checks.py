"""The runner: the only source of a check's result."""

import math
import re
import time
from collections.abc import Iterator, Mapping

from ..board import digest
from ..board.messages import CheckResult, Finding, Posted, Submission, Working
from ..definition import resolve
from ..definition.crew import Check
from ..errors import Mistake
from ..plugin import Outcome, TestRun
from ..workspace import runs_tests
from .agenda import RunCheck
from .desk import GATE, Desk
from .graph import REVIEW_TEST, Job, closure, review_tests
from .objections import from_findings
from .run import Run
from .state import content

TIMEOUT = 120
# For each second that a check has needed. One test may take a quarter of it.
_BRISK_SECONDS = 8
_OUTPUT_SHOWN = 1500
_VOLATILE = re.compile(r"0x[0-9a-f]+|\d+\.\d+ ?m?s\b")


def perform(run: Run, action: RunCheck) -> list[Posted]:
    job, check = action.job, action.check
    began = time.monotonic()
    run.board.post(Working(task=job.name, doing=f"{'final ' * action.final}check {check.name}"))
    basis = run.outputs(closure(run.graph, [job.name, check.against or job.name]))
    outcome = evaluate(run, job, check, final=action.final)
    result = CheckResult(
        task=job.name,
        to=check.against or "",
        check=check.name,
        passed=check.advisory or passes(outcome),
        summary=outcome.summary,
        findings=tuple(outcome.findings),
        tests=tuple(outcome.tests),
        score=score(outcome),
        basis={name: output.id for name, output in basis.items()},
        final=action.final,
        seconds=round(time.monotonic() - began, 3),
    )
    return [result, *([] if check.advisory else from_findings(run, job, result))]


def passes(outcome: Outcome) -> bool:
    return all(finding.waivable for finding in outcome.findings)


def score(outcome: Outcome) -> float:
    if outcome.score is not None:
        return outcome.score
    return 1 - min(len(outcome.findings), 10) / 100 if passes(outcome) else 0.0


def evaluate(
    run: Run,
    job: Job,
    check: Check,
    *,
    instead: Mapping[str, Submission] | None = None,
    final: bool = False,
    brisk: bool = False,
) -> Outcome:
    """Run a check on its task's files and all that they build on or, if `final`, on all that is to be delivered.

    If `brisk`, its tests get a few times as long as they have needed so far: among many drafts, some loop for ever.
    """
    sees = run.graph if final else closure(run.graph, [job.name, check.against or job.name])
    key = f"{GATE * final}{job.name}/{check.name}"
    most_seconds = _ample_seconds(run, job, check) if brisk else math.inf
    desk = Desk(run, job, sees, key=key, against=check.against, instead=instead, most_seconds=most_seconds)
    tested = run.graph if final else [job.name] if check.name.startswith(REVIEW_TEST) else []
    for objection in (each for name in tested for each in review_tests(run.state, name)):
        desk.also_shows(objection.subject, objection.test)
    timeout = check.timeout or TIMEOUT
    try:
        if check.use:
            outcome: Outcome = resolve(check.use)(desk, **check.use.options)
            if not isinstance(outcome, Outcome):
                raise TypeError(f"the check {check.use.name} returned {outcome!r}, not an Outcome")
            return outcome
        if check.run:
            return _command(desk, check.run, timeout)
        return _review_test(desk, check.name.removeprefix(REVIEW_TEST), timeout)
    except Mistake as mistake:
        return Outcome([Finding(message=str(mistake), own=True)])


def own_outcomes(run: Run, job: Job, draft: Submission, *, brisk: bool = False) -> Iterator[Outcome]:
    """A draft's own checks, in order, up to the first that fails."""
    for check in job.checks:
        if not check.against and not check.advisory:
            yield (outcome := evaluate(run, job, check, instead={job.name: draft}, brisk=brisk))
            if not passes(outcome):
                return


def try_own_checks(desk: Desk) -> Outcome:
    outcomes = list(own_outcomes(desk.engine, desk.job, Submission(task=desk.task, files=dict(desk.changes))))
    findings = [finding for outcome in outcomes for finding in outcome.findings]
    return Outcome(findings, summary=f"{sum(map(passes, outcomes))} of the task's own checks pass")


def _ample_seconds(run: Run, job: Job, check: Check) -> float:
    """Unlimited, until the check has shown how long its tests take."""
    results = [each for each in run.board.all(CheckResult) if (each.task, each.check) == (job.name, check.name)]
    needed = [
        each.seconds - sum(case.seconds for case in each.tests if case.outcome != "passed")
        for each in results
        if any(case.outcome in ("passed", "failed") for case in each.tests)
    ]
    # In whole steps, so that one test run can stand for another.
    return _BRISK_SECONDS * max(1, math.ceil(max(needed))) if needed else math.inf


def _command(desk: Desk, command: str, timeout: float) -> Outcome:
    # The point in question changes with the objector's own work: a mended test makes a new claim.
    objector = content(desk.output()) if desk.against else ""
    if runs_tests(command):
        ran = desk.run_tests(command, desk.tree, (), timeout)
        if ran.passed:
            return Outcome(summary=_tally(ran), tests=ran.cases)
        details = "\n".join([ran.problem, *(f"{case.id}: {case.message}" for case in ran.failures)]).strip()
        point = [case.id for case in ran.failures] or [ran.problem]
        idle = not ran.failures and all(case.outcome == "skipped" for case in ran.cases) and _ran_nothing(ran)
        finding = Finding(
            message=f"`{command}` failed:\n{_cut(details)}", key=digest(command, objector, point), own=idle
        )
        passed = sum(case.outcome == "passed" for case in ran.cases)
        return Outcome([finding], _tally(ran), ran.cases, passed / (len(ran.cases) + 1))
    done = desk.run(command, timeout=timeout)
    if done.exit_code == 0 and not done.timed_out:
        return Outcome(summary="exit 0")
    ending = f"timed out after {timeout:g} s" if done.timed_out else f"exited with {done.exit_code}"
    last = _VOLATILE.sub("", done.output.strip().rpartition("\n")[2])
    message = f"`{command}` {ending}:\n{_cut(done.output.strip())}"
    return Outcome([Finding(message=message, key=digest(command, objector, last))], ending)


def _ran_nothing(ran: TestRun) -> bool:
    """Missing or skipped tests are their author's to mend. A run that was cut short may be anyone's doing."""
    return bool(re.search(r"no tests?\b|collected|skipped", ran.problem, re.IGNORECASE))


def _review_test(desk: Desk, key: str, timeout: float) -> Outcome:
    objection = next(each for each in review_tests(desk.engine.state, desk.task) if each.key == key)
    ran = desk.test([objection.subject], timeout=timeout)
    findings = [] if ran.passed else [Finding(message=objection.claim, key=key, subject=objection.subject)]
    return Outcome(findings, _tally(ran), ran.cases)


def _tally(ran: TestRun) -> str:
    return ran.problem or f"{sum(case.outcome == 'passed' for case in ran.cases)} of {len(ran.cases)} tests pass"


def _cut(text: str) -> str:
    half = _OUTPUT_SHOWN // 2
    return text if len(text) <= _OUTPUT_SHOWN else f"{text[:half]}\n[...]\n{text[-half:]}"
