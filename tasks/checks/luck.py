"""Is it luck? Tests that pass are run again under other conditions, and a failure that was seen is not forgotten."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from crewboard import Context, Finding, Outcome, TestCase, TestRun

from .._files import text_of
from .._outcomes import RUNNER, point_key
from .._test_ids import file_of, without_parameters
from ._budget import Budget, depth_of, in_batches, seconds_allowed
from ._new_tests import run_with_change, test_targets, written_cases
from ._seen_failures import SeenFailure, seen_failures

_Variation = Literal["hash seed", "time zone", "order"]
_SURROUNDINGS: tuple[_Variation, ...] = ("hash seed", "time zone")
_EVERYTHING: tuple[_Variation, ...] = (*_SURROUNDINGS, "order")
_MOST_FINDINGS, _MOST_VERSIONS = 5, 3
# A fault that shows one time in three gets through this many runs less than twice in a thousand.
_RERUNS_AFTER_CHANCE = 16


@dataclass(frozen=True)
class _Reruns:
    context: Context
    budget: Budget
    seconds: float
    """What one run is expected to take."""

    def run(
        self,
        targets: list[str],
        repeat: int,
        vary: Collection[_Variation] = (),
        changes: Mapping[str, str | None] | None = None,
    ) -> TestRun | None:
        """Run the targets again, or return None if the budget is spent."""
        if not self.budget.allows(self.seconds):
            return None
        return run_with_change(self.context, targets, changes, repeat=repeat, vary=vary)


def not_luck(context: Context) -> Outcome:
    """The new tests pass again with another hash seed, time zone and order, and so does each that failed earlier."""
    earlier = seen_failures(context)
    if unmended := [_passes_by_luck(each) for each in earlier if each.is_of_the_same_code]:
        return Outcome(_keyed_to_test_text(context, unmended), "a test failed earlier on this same code")
    if not context.baseline().selective:
        return Outcome(not_run="the test command cannot run single tests")
    if not (targets := test_targets(context)) and not earlier:
        return Outcome(not_run="the change brings no tests" if context.given else "there are no new tests")
    budget = Budget(seconds_allowed(context) * 2 / 3)
    control = run_with_change(context, targets) if targets else TestRun(())
    reruns, wanted = _Reruns(context, budget, control.seconds), depth_of(context).reruns if targets else 0
    written = {case.id: case for case in written_cases(context, control)}
    findings = [_diagnose_alone(reruns, case) for case in written.values() if case.has_failed][:_MOST_FINDINGS]
    done = 0
    for ran in in_batches(lambda repeat: reruns.run(targets, repeat, _EVERYTHING), range(1, wanted + 1)):
        done += ran is not None
        failing = [case for case in ran.failures if case.id in written] if ran and not findings else []
        findings += [_diagnose_varied(reruns, case, done) for case in failing[:_MOST_FINDINGS]]
    for version in list(dict.fromkeys(each.version for each in earlier))[-_MOST_VERSIONS:]:
        findings = findings or list(_failing_again(reruns, [each for each in earlier if each.version == version]))
    if wanted and not (done or findings):
        return Outcome(not_run="the time budget ended before the new tests could be run again")
    attention = [("not run", f"{wanted - done} of {wanted} reruns of the new tests: the time budget ended")] * (
        done < wanted
    )
    if context.given and not _has_an_author(context):
        # That a given test leans on another is no fault in the change, and nobody is there to mend it.
        attention += [("order matters", finding.message) for finding in findings if finding.own]
        findings = [finding for finding in findings if not finding.own]
    summary = "a test passes only by luck" if findings else f"the new tests pass in {done + 1} runs" * bool(done)
    return Outcome(_keyed_to_test_text(context, findings), summary, attention=attention)


def _diagnose_alone(reruns: _Reruns, case: TestCase) -> Finding:
    """Find out why a test that passed within the whole suite has failed without it."""
    again = [reruns.run([without_parameters(case.id)], repeat) for repeat in (1, 2)]
    if all(_fails(ran, case.id) for ran in again):
        return _depends_on_others(case, "fails unless the rest of the suite runs too")
    return _objection(case.id, f"passes in some runs and fails in others: {case.message}")


def _diagnose_varied(reruns: _Reruns, case: TestCase, repeat: int) -> Finding:
    """Find out which varied condition made a test fail, because only the order is for the tests' author to mend."""
    targets = test_targets(reruns.context)
    cause = next((each for each in _EVERYTHING if _fails(reruns.run(targets, repeat, [each]), case.id)), None)
    if cause is None or _fails(reruns.run(targets, repeat), case.id):
        return _objection(case.id, f"passed, and failed when it was run again: {case.message}")
    if cause == "order":
        return _depends_on_others(case, "fails when the tests run in another order")
    setting = f"PYTHONHASHSEED={repeat}" if cause == "hash seed" else "TZ set to a zone far from UTC"
    return _objection(case.id, f"passes as the sandbox is, but failed with {setting}: {case.message}")


def _failing_again(reruns: _Reruns, seen: list[SeenFailure]) -> Iterator[Finding]:
    """Rerun the tests that failed on one earlier version, and yield a finding if one still fails now and then.

    A test that failed every time on the earlier code is mended once it passes. Any other has to pass many times.
    """
    targets = sorted({without_parameters(each.test) for each in seen})
    tests = {path: text for each in seen for path, text in each.files.items()}
    then = list(in_batches(lambda repeat: reruns.run(targets, repeat, (), seen[0].code | tests), (1, 2)))
    unsteady = [each.test for each in seen if any(ran and not _fails(ran, each.test) for ran in then)]
    repeats = range(101, 101 + _RERUNS_AFTER_CHANCE) if unsteady else ()
    for ran in in_batches(lambda repeat: reruns.run(targets, repeat, _SURROUNDINGS, tests), repeats):
        for case in ran.failures if ran else ():
            if {case.id, file_of(case.id)} & set(unsteady):
                yield _objection(case.id, f"failed earlier, and still fails in some runs: {case.message}")
                return


def _passes_by_luck(seen: SeenFailure) -> Finding:
    return _objection(
        seen.test, f"failed earlier, and the code is the same, so it passes now only by luck: {seen.message}"
    )


def _fails(ran: TestRun | None, test: str) -> bool:
    return ran is not None and any(test in (case.id, file_of(case.id)) for case in ran.failures)


def _objection(test: str, text: str) -> Finding:
    return Finding(message=f"{test} {text}", key=point_key(test, "luck"), subject=test)


def _depends_on_others(case: TestCase, when: str) -> Finding:
    return Finding(
        message=f"{case.id} {when}, so it depends on another test: {case.message}", subject=case.id, own=True
    )


def _has_an_author(context: Context) -> bool:
    output = context.output()
    return output is not None and output.author != RUNNER


def _keyed_to_test_text(context: Context, findings: list[Finding]) -> list[Finding]:
    """Tie each finding's key to the text of its test file, as a mended test makes a new claim."""
    return [
        each.model_copy(
            update={
                "key": each.key and point_key(each.key, text_of(context, file_of(each.subject)) or ""),
                "contestable": context.against is None,
            }
        )
        for each in findings[:_MOST_FINDINGS]
    ]
