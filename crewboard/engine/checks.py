"""The runner runs checks. It is the only source of a check's result."""

import math
import re
import time
from collections.abc import Iterator, Mapping

from ..board import digest
from ..board.messages import CheckResult, Finding, Posted, Submission, Working
from ..definition import resolve
from ..definition.crew import Check
from ..errors import Mistake
from ..plugin import Outcome
from ..workspace import runs_tests
from . import guardrails
from .context import TaskContext
from .decisions import RunCheck
from .graph import REVIEW_TEST, Job, backed_objections, closure, review_tests
from .objections import from_findings
from .review_experiments import has_failed
from .run import Run
from .state import content, failure_key

TIMEOUT = 120
# A short timeout allows this many seconds for each that a check has needed. One test may take a quarter of it.
_SHORT_SECONDS = 8
_OUTPUT_SHOWN = 1500
_VOLATILE = re.compile(r"0x[0-9a-f]+|\d+\.\d+ ?m?s\b")


def perform(run: Run, action: RunCheck) -> list[Posted]:
    job, check = action.job, action.check
    began = time.monotonic()
    run.board.post(
        Working(task=job.name, doing=f"running the {'final ' * action.final}check {check.name} on {job.name}")
    )
    basis = run.outputs(closure(run.graph, [job.name, check.against or job.name]))
    outcome = _recorded_advice(run, job, check) or evaluate(run, job, check, final=action.final)
    result = CheckResult(
        task=job.name,
        to=check.against or "",
        check=check.name,
        passed=check.advisory or passes(outcome),
        summary=f"not run: {outcome.not_run}" if outcome.not_run else outcome.summary,
        not_run=outcome.not_run,
        attention=tuple(outcome.attention),
        proof=dict(outcome.proof),
        pictures=dict(zip(outcome.pictures, run.board.journal.put(outcome.pictures.values()), strict=True))
        if outcome.pictures
        else {},
        findings=tuple(outcome.findings),
        tests=tuple(outcome.tests),
        score=score(outcome),
        basis={name: output.id for name, output in basis.items()},
        final=action.final,
        seconds=round(time.monotonic() - began, 3),
    )
    return [result, *([] if check.advisory else from_findings(run, job, result))]


def _recorded_advice(run: Run, job: Job, check: Check) -> Outcome | None:
    """In a replay, return an advisory check's recorded outcome.

    Advice goes into prompts and may depend on the clock, so running the check again could change those prompts.
    """
    results = run.recorded.all(CheckResult) if run.recorded and check.advisory else ()
    same = [each for each in results if (each.task, each.check) == (job.name, check.name)]
    for each in same[len(run.state.all_results.get((job.name, check.name), ())) :]:
        return Outcome(each.findings, each.summary, each.tests, each.score, each.not_run, each.attention, each.proof)
    return None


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
    short_timeout: bool = False,
) -> Outcome:
    """Run a check on its task's files and all that they build on or, if `final`, on all that is to be delivered.

    With `short_timeout`, tests get a few times as long as they have needed: among many drafts, some loop for ever.
    """
    sees = run.graph if final else closure(run.graph, [job.name, check.against or job.name])
    name = f"{job.name}/{check.name}"
    key, gate = (f"gate/{name}", run.state.newest_submission()) if final else (name, None)
    most_seconds = _short_timeout_seconds(run, job, check) if short_timeout else math.inf
    context = TaskContext(
        run, job, sees, key=key, against=check.against, instead=instead, gate=gate, most_seconds=most_seconds
    )
    tested = run.graph if final else [job.name] if check.name.startswith(REVIEW_TEST) else []
    for objection in (each for name in tested for each in review_tests(run.state, name)):
        context.files.show(objection.subject, objection.test)
    timeout = check.timeout or TIMEOUT
    try:
        if check.use:
            outcome: Outcome = resolve(check.use)(context, **check.use.options)
            if not isinstance(outcome, Outcome):
                raise TypeError(f"the check {check.use.name} returned {outcome!r}, not an Outcome")
            return _unless_overruled(run, job, check, outcome)
        if check.of_guardrails:
            return guardrails.verdict(context)
        if check.run:
            return _command(context, check.run, timeout)
        return _review_test(context, check.name.removeprefix(REVIEW_TEST), timeout)
    except Mistake as mistake:
        return Outcome([Finding(message=str(mistake), own=True)])


def _unless_overruled(run: Run, job: Job, check: Check, outcome: Outcome) -> Outcome:
    """Return the outcome, or a pass if an arbiter has overruled its findings.

    A finding that rests on a test never gives way to a ruling.
    """
    if passes(outcome) or outcome.tests or not all(finding.contestable for finding in outcome.findings):
        return outcome
    key = failure_key(check.name, outcome.findings)
    rulings = (run.state.ruling_on(each) for each in run.state.objections.get(job.name, ()) if each.key == key)
    if any(ruling and ruling.at_fault == "objection" for ruling in rulings):
        return Outcome(summary="what it found was overruled")
    return outcome


def own_outcomes(run: Run, job: Job, draft: Submission, *, short_timeout: bool = False) -> Iterator[Outcome]:
    """Yield the outcomes of a draft's own checks, in order, up to the first that fails."""
    for check in job.checks:
        if not check.against and not check.advisory:
            yield (outcome := evaluate(run, job, check, instead={job.name: draft}, short_timeout=short_timeout))
            if not passes(outcome):
                return


def try_own_checks(context: TaskContext) -> Outcome:
    earlier = context.output()
    draft = Submission(task=context.task, files=context.files.own(), data=earlier.data if earlier else None)
    outcomes = list(own_outcomes(context.current_run, context.job, draft))
    findings = [finding for outcome in outcomes for finding in outcome.findings]
    return Outcome(findings, summary=f"{sum(map(passes, outcomes))} of the task's own checks pass")


def _short_timeout_seconds(run: Run, job: Job, check: Check) -> float:
    """Return a time limit for a check's tests from its earlier runs, or infinity if there were none."""
    results = [each for each in run.board.all(CheckResult) if (each.task, each.check) == (job.name, check.name)]
    needed = [
        each.seconds - sum(case.seconds for case in each.tests if case.outcome != "passed")
        for each in results
        if any(case.outcome in ("passed", "failed") for case in each.tests)
    ]
    # The limit is rounded up, because it is part of the key under which a test run is cached.
    return _SHORT_SECONDS * max(1, math.ceil(max(needed))) if needed else math.inf


def _command(context: TaskContext, command: str, timeout: float) -> Outcome:
    # The point in question changes with the objector's own work: a mended test makes a new claim.
    objector = content(context.output()) if context.against else ""
    if runs_tests(command):
        ran = context.commands.test(command, context.files.tree, (), timeout)
        if ran.passed:
            return Outcome(summary=ran.summary, tests=ran.cases)
        details = "\n".join([ran.problem, *(f"{case.id}: {case.message}" for case in ran.failures)]).strip()
        point = [case.id for case in ran.failures] or [ran.problem]
        # Missing or skipped tests are their author's to mend. A run that was cut short may be anyone's doing.
        idle = ran.cause == "no tests"
        finding = Finding(
            message=f"`{command}` failed:\n{_cut(details)}", key=digest(command, objector, point), own=idle
        )
        passed = sum(case.outcome == "passed" for case in ran.cases)
        return Outcome([finding], ran.summary, ran.cases, passed / (len(ran.cases) + 1))
    done = context.run(command, timeout=timeout)
    if done.exit_code == 0 and not done.timed_out:
        return Outcome(summary="exit 0")
    ending = f"timed out after {timeout:g} s" if done.timed_out else f"exited with {done.exit_code}"
    last = _VOLATILE.sub("", done.output.strip().rpartition("\n")[2])
    message = f"`{command}` {ending}:\n{_cut(done.output.strip())}"
    return Outcome([Finding(message=message, key=digest(command, objector, last))], ending)


def _review_test(context: TaskContext, key: str, timeout: float) -> Outcome:
    objection = next(each for each in backed_objections(context.current_run.state, context.task) if each.key == key)
    finding = Finding(message=objection.claim, key=key, subject=objection.subject)
    if objection.command:
        fails = has_failed(context.run(objection.command, timeout=timeout))
        return Outcome([finding] * fails, f"the reviewer's command {'fails' if fails else 'passes'}")
    ran = context.test([objection.subject], timeout=timeout)
    failed_before = set() if ran.selective else {case.id for case in context.baseline().failures}
    passed = not ran.problem and all(case.id in failed_before for case in ran.failures)
    return Outcome([] if passed else [finding], ran.summary, ran.cases)


def _cut(text: str) -> str:
    half = _OUTPUT_SHOWN // 2
    return text if len(text) <= _OUTPUT_SHOWN else f"{text[:half]}\n[...]\n{text[-half:]}"
