"""Would the tests notice a fault? Hunks are undone and lines are mutated, one at a time, in code that passed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from crewboard import Context, Finding, Outcome, TestCase

from .._outcomes import MOST_FINDINGS
from .._plan import criteria_of, kind_of
from .._test_ids import without_parameters
from ._assertions import crashed_in_the_code, failed_an_assertion, never_asserting
from ._budget import Budget, depth_of, seconds_allowed
from ._choosing_faults import faults_to_try
from ._fault_trials import Trial, Trials, earlier_tests
from ._faults import Fault
from ._new_tests import (
    run_before,
    run_with_change,
    skeletons_before,
    test_targets,
    tied_targets,
    with_criteria,
    written_cases,
)
from ._unreached import unreached_lines

_MOST_NAMED = 3
_ONLY_EXISTS = re.compile(r"hasattr|getattr|callable|typeof|toBeDefined|\bdir\(")
# These are the words in which languages, compilers and shells say that a name does not exist.
_MISSING_NAME = re.compile(
    r"\b(Import|ModuleNotFound|Name|Attribute|Reference|NoMethod|Load|UndefVar|UndefinedFunction)Error\b"
    r"|(?i:\b(undefined|undeclared|unresolved|uninitialized|unknown) "
    r"(subroutine|function|method|reference|symbol|identifier|import|constant|(local )?variable)"
    r"|\b(cannot|could not|can't) (find|locate)\b|\bis not (a function|defined)|: (command )?not found"
    r"|\bundefined: |attempt to call a nil|was not declared|does not (exist in|contain a definition)|not in scope)"
)


@dataclass(frozen=True)
class _MutationResult:
    """What the faults showed. `not_run` says why none was tried."""

    caught: int = 0
    survivors: list[Fault] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    idle: list[str] = field(default_factory=list)
    """The tests that reach no assertion."""
    proof: dict[str, str] = field(default_factory=dict)
    attention: list[tuple[str, str]] = field(default_factory=list)
    not_run: str = ""

    @property
    def summary(self) -> str:
        return f"the tests catch {self.caught} of {self.caught + len(self.survivors)} mutants"


def mutants(context: Context, *, most: int | None = None, seconds: float | None = None) -> Outcome:
    """A criterion is proven only by a test that notices a fault. `most` and `seconds` default by the effort."""
    found = try_mutants(context, most, seconds)
    template = "No test notices if {0.path} has {0.change}. If the spec forbids that, add a test."
    findings = [
        Finding(message=f"{test} passes without reaching an assertion, so it proves nothing.", subject=test, own=True)
        for test in found.idle
    ]
    findings += [Finding(message=template.format(fault), subject=fault.place) for fault in found.survivors]
    unnoticed = [("unnoticed fault", f"{fault.place} with {fault.change}") for fault in found.survivors[:_MOST_NAMED]]
    return Outcome(
        findings[:MOST_FINDINGS],
        found.summary,
        not_run=found.not_run,
        attention=[*unnoticed, *found.attention],
        proof=found.proof,
    )


def try_mutants(context: Context, most: int | None = None, seconds: float | None = None) -> _MutationResult:
    if not context.baseline().selective:
        return _MutationResult(
            not_run="the test command cannot run single tests", proof=_by_the_old_code_alone(context)
        )
    if not (targets := tied_targets(context)):
        unreached = unreached_lines(context, [earlier_tests(context)], ())
        return _MutationResult(not_run="no test is tied to the change", attention=list(unreached))
    earlier_tests(context)  # After a resume this is a run of the whole suite, which is not the budget's to pay for.
    allowed = float(seconds or seconds_allowed(context))
    budget = Budget(allowed - (0 if seconds else _spent_on_reruns(context)))
    control = run_with_change(context, targets)
    written = written_cases(context, control)
    cases = [
        case
        for case in with_criteria(context, control, written)
        if case.outcome == "passed" and (kind_of(context) != "tests" or case.id in {each.id for each in written})
    ]
    if not cases:
        proof = _for_every_criterion(context, "its tests do not pass by themselves")
        return _MutationResult(not_run="no test passes on the code as it is", proof=proof)
    faults, most = faults_to_try(context), int(most or depth_of(context).mutants)
    plain = [fault for fault in faults if fault.kind != "subtle"]
    trials = Trials(context, control, [case.id for case in cases], budget, allowed)
    search = _ProofSearch(
        context, cases, trials
    )  # It runs the tests on the old code, which must fit into the budget too.
    trials.run(plain[:most])
    judged = list(trials.done)
    search.look_further([fault for fault in faults if fault not in plain[:most]], most)
    weaknesses, idle = search.settle(targets, has_faults=bool(faults))

    caught, survivors = sum(trial.is_caught for trial in judged), [each.fault for each in judged if each.survives]
    untried = len(plain) - sum(trial.was_run for trial in judged)
    attention = [*_left_untried(judged, untried, len(plain), allowed)]
    if kind_of(context) != "tests":
        noticed = {trial.fault.place for trial in trials.done if trial.is_caught}
        attention += unreached_lines(context, [control, trials.earlier], noticed)
    why_not = "no mutant compiled and ended in time" if untried < len(plain) else "the budget left no time for it"
    why_not = why_not if plain else "it found nothing to mutate"
    tests = sorted({without_parameters(case.id) for case in cases})
    return _MutationResult(
        caught, survivors, tests, idle, weaknesses, attention, "" if caught or survivors else why_not
    )


class _ProofSearch:
    """Finds which criteria have a test that notices a fault. A mere crash shows only that the test runs the code."""

    def __init__(self, context: Context, cases: Sequence[TestCase], trials: Trials) -> None:
        self._context, self._trials = context, trials
        self._texts = {each["id"]: each["text"] for each in criteria_of(context)}
        self._tests = {name: {case.id for case in cases if name in case.covers} for name in self._texts}
        self._before = _failures_on_the_old_code(context)

    def _asserting(self) -> set[str]:
        before = {case.id for case in self._before if failed_an_assertion(case)}
        return before.union(*(trial.by_assertion for trial in self._trials.done))

    def _crashing(self) -> set[str]:
        before = {case.id for case in self._before if crashed_in_the_code(self._context, case)}
        return before.union(*(trial.by_crash for trial in self._trials.done))

    def _waiting(self) -> set[str]:
        """Return the tests of the criteria for which no test has noticed a fault yet."""
        noticing = self._asserting() | self._crashing()
        return {test for tests in self._tests.values() if not tests & noticing for test in tests}

    def look_further(self, faults: Sequence[Fault], most: int) -> None:
        """Try up to `most` further faults on the tests of the unproven criteria, until each criterion is proven."""
        waiting, trials = self._waiting, self._trials
        wanted = (fault for fault in faults if waiting().intersection(trials.new_tests_reaching(fault)))
        trials.run(islice(wanted, most), among=waiting())

    def settle(self, targets: list[str], *, has_faults: bool) -> tuple[dict[str, str], list[str]]:
        """Return each criterion's weakness, and the tests that reach no assertion."""
        asserting = self._asserting()
        unconfirmed = {test for tests in self._tests.values() if not tests & asserting for test in tests}
        idle = never_asserting(self._context, unconfirmed, targets) if unconfirmed else set()
        noticing = asserting | (self._crashing() - idle)
        weaknesses = {}
        for name, tests in self._tests.items():
            if tests and tests <= idle:
                weaknesses[name] = "its tests reach no assertion"
            elif tests and not has_faults and not tests & noticing:
                weaknesses[name] = "no fault could be put into the code to try its tests"
            elif tests and not tests & noticing:
                cut_short = any(not trial.was_run for trial in self._trials.done)
                weaknesses[name] = "its tests noticed no fault" + " in the time allowed" * cut_short
            elif tests:
                weaknesses[name] = self._unguarded_code(self._texts[name])
        return weaknesses, sorted(set(map(without_parameters, idle)))

    def _unguarded_code(self, criterion: str) -> str:
        """Report a function or error that the criterion names and in which no fault was caught, or return ""."""
        judged = [
            each for each in self._trials.done if each.is_caught or (each.survives and each.fault.kind != "subtle")
        ]
        for word in dict.fromkeys(re.findall(r"\w+", criterion)):
            named = [trial for trial in judged if word in (trial.fault.function, trial.fault.exception)]
            if named and not any(trial.is_caught for trial in named):
                return f"no test notices a fault in the code for {word}"
        return ""


def _failures_on_the_old_code(context: Context) -> list[TestCase]:
    """List the tests that fail on the old code, unless a skeleton stands in for it or they only look for a name."""
    if kind_of(context) not in ("feature", "fix") or skeletons_before(context):
        return []
    failures = [*context.baseline().failures, *(run_before(context).failures if test_targets(context) else ())]
    return [case for case in failures if not _ONLY_EXISTS.search(case.message.partition("\n")[0])]


def _by_the_old_code_alone(context: Context) -> dict[str, str]:
    """Mark every criterion as unproven if the tests fail on the old code only because a name is missing."""
    if kind_of(context) not in ("feature", "fix") or skeletons_before(context) or not test_targets(context):
        return {}
    ran = run_before(context)
    # A missing name often ends the whole program before it has reported any test.
    errors = [case.message for case in ran.failures] or ([ran.output] if ran.problem else [])
    if errors and all(map(_MISSING_NAME.search, errors)):
        return _for_every_criterion(context, "without the change its tests only miss a name, and no fault was tried")
    return {}


def _for_every_criterion(context: Context, weakness: str) -> dict[str, str]:
    return {each["id"]: weakness for each in criteria_of(context)}


def _spent_on_reruns(context: Context) -> float:
    results = [each for each in context.board() if each.kind == "check" and each.task == context.task]
    return next((each.seconds for each in reversed(results) if each.check == "not-luck" and not each.final), 0.0)


def _left_untried(judged: Sequence[Trial], untried: int, total: int, seconds: float) -> Iterator[tuple[str, str]]:
    if untried:
        yield "not run", f"{untried} of {total} mutants were left untried by the budget of {seconds:.0f} s and --effort"
    if left_out := max((trial.left_out for trial in judged if trial.survives), default=0):
        yield "not run", f"the budget kept up to {left_out} earlier tests from being tried on a surviving mutant"
