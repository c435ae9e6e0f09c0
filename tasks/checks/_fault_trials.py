"""Trying faults on the tests that reach them, within a budget, and noting which test noticed which."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from crewboard import Context, TestCase, TestRun

from .._files import original_paths, tasks_beside
from .._test_ids import file_of, without_parameters
from ._assertions import TIMED_OUT, crashed_in_the_code, failed_an_assertion
from ._budget import Budget, in_batches
from ._faults import Fault
from ._new_tests import run_with_change
from ._old_tests import did_not_load

_MOST_TARGETS = 200
# The share of the budget that the earlier tests may take for one fault.
_FOR_EARLIER_TESTS = 1 / 8


@dataclass
class Trial:
    """The result of trying one fault. One that does not compile, or times out, is neither caught nor a survivor."""

    fault: Fault
    was_run: bool = True
    is_caught: bool = False
    survives: bool = False
    by_assertion: set[str] = field(default_factory=set)
    by_crash: set[str] = field(default_factory=set)
    """The tests that expected the error which is no longer raised, and met another one."""
    left_out: int = 0
    """How many earlier tests reach the fault, but did not fit into the budget."""


class Trials:
    """Tries faults on the tests.

    `control` is the run of the new tests on the unmutated code, and `passing` are those of them that count.
    """

    def __init__(
        self, context: Context, control: TestRun, passing: Sequence[str], budget: Budget, seconds: float
    ) -> None:
        self._context, self._control, self.passing = context, control, list(passing)
        self._budget, self._seconds = budget, seconds
        self._start_up = max(0.0, control.seconds - sum(case.seconds for case in control.cases))
        self.earlier = earlier_tests(context)
        self.done: list[Trial] = []

    def run(self, faults: Iterable[Fault], among: Collection[str] | None = None) -> None:
        """Try each fault on all that reaches it or, with `among`, only on those of the new tests."""
        for trial in in_batches(lambda fault: self._try(fault, among), faults):
            self.done.append(trial)  # At once, as what is still wanted may depend on it.

    def new_tests_reaching(self, fault: Fault) -> list[str]:
        """List the new tests that may run the fault's line.

        A test that was not seen to run any changed line may have done so out of sight, and so counts too.
        """
        reach = self._control.reach
        lines = reach.lines.get(fault.path, {}) if reach else {}
        if not reach or fault.kind == "hunk" or fault.lines[0] not in lines or "" in lines[fault.lines[0]]:
            return self.passing
        seen = {test for known in reach.lines.values() for tests in known.values() for test in tests}
        return [test for test in self.passing if test in {*lines[fault.lines[0]], *reach.elsewhere} or test not in seen]

    def _try(self, fault: Fault, among: Collection[str] | None) -> Trial:
        trial = Trial(fault, survives=True)
        new = [test for test in self.new_tests_reaching(fault) if among is None or test in among]
        self._run(trial, [case for case in self._control.cases if case.id in new])
        if trial.survives and among is None:
            self._run(trial, self._earlier_tests_reaching(trial))
        return trial

    def _earlier_tests_reaching(self, trial: Trial) -> list[TestCase]:
        """Choose the quickest earlier tests that reach the fault.

        Outside Python, a test reaches the files that it names.
        """
        fault, reach, context = trial.fault, self.earlier.reach, self._context
        cases = [case for case in self.earlier.cases if case.outcome == "passed" and case.id not in self.passing]
        if fault.path.endswith(".py"):
            lines = reach.lines.get(fault.path, {}) if reach else {}
            reaching = {test for line in set(fault.lines) & set(lines) or lines for test in lines[line]}
            cases = [case for case in cases if case.id in {*reaching, *(reach.elsewhere if reach else ())}]
        else:
            near = {path for path in {file_of(case.id) for case in cases} if _is_about(context, path, fault.path)}
            cases = [case for case in cases if file_of(case.id) in near]
        chosen, seconds = list[TestCase](), 0.0
        for case in sorted(cases, key=lambda case: case.seconds)[:_MOST_TARGETS]:
            if (seconds := seconds + case.seconds) <= self._seconds * _FOR_EARLIER_TESTS:
                chosen.append(case)
        trial.left_out = len(cases) - len(chosen)
        return chosen

    def _run(self, trial: Trial, cases: Sequence[TestCase]) -> None:
        if not cases:
            return
        fault, needed = trial.fault, self._start_up + sum(case.seconds for case in cases)
        if not self._budget.allows(needed):
            trial.was_run = trial.survives = False
            return
        ids = {case.id for case in cases}
        targets = sorted(set(map(without_parameters, ids)))
        # A fault that hangs must not outlast the budget, and stopping it takes a moment too.
        patience = 10 + 8 * needed
        timeout = min(patience, max(needed, self._budget.seconds_left - 1))
        ran = run_with_change(self._context, targets, {fault.path: fault.source}, timeout=timeout)
        trial.was_run = not (ran.timed_out and timeout < patience)
        failing = [case for case in ran.failures if case.id in ids]
        trial.is_caught = any(not TIMED_OUT.search(case.message) for case in failing)
        trial.survives = bool(ran.cases) and not (failing or ran.timed_out or any(map(did_not_load, ran.cases)))
        trial.by_assertion |= {case.id for case in failing if failed_an_assertion(case)}
        if fault.kind == "raise":
            trial.by_crash |= {case.id for case in failing if crashed_in_the_code(self._context, case)}


def earlier_tests(context: Context) -> TestRun:
    """Return the run of all but this task's tests on the changed code, which the check for regressions has made."""
    if not (context.against and original_paths(context)) or not (context.baseline().cases or context.given):
        return TestRun(())
    return context.test(without={context.task, *tasks_beside(context)}, timeout=context.project.timeout)


def _is_about(context: Context, test_file: str, path: str) -> bool:
    folder, _, name = path.rpartition("/")
    if test_file == path or (path.endswith(".go") and test_file.rpartition("/")[0] == folder):
        return True
    stem = name.partition(".")[0]
    return test_file in context.paths() and bool(re.search(rf"\b{re.escape(stem)}\b", context.read(test_file)))
