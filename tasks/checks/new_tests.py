"""Checks of the new tests by themselves, before they meet the change."""

import re
from collections.abc import Iterator

from crewboard import Context, Finding, Outcome, TestCase, TestRun

from .._files import original_paths
from .._outcomes import MOST_FINDINGS, was_told
from .._plan import criteria_of, kind_of, modules_of, spec_of
from .._test_ids import without_parameters
from ..python._skeleton import has_behaviour, without_declarations
from ..python._tests import own_tests, test_named
from ._new_tests import (
    NO_NEW_TEST,
    claimed_criteria,
    has_a_red_test,
    run_before,
    skeletons_before,
    supports_earlier_tests,
    test_files,
    written_cases,
)
from ._old_tests import did_not_load
from .mutants import try_mutants

_NOT_FOUND = re.compile(r"ImportError|ModuleNotFound|NameError")
_RENAMED = re.compile(rf"{_NOT_FOUND.pattern}|AttributeError|TypeError|ReferenceError")
_NOT_AWAITED = "async def functions are not natively supported"


def covers_criteria(context: Context) -> Outcome:
    """Each criterion has a test. The tester is asked once, and after that the criterion is left unproven."""
    if not (wanted := criteria_of(context)):
        return Outcome(not_run="no criterion is for a test to prove")
    claimed = claimed_criteria(context)
    missing = [each for each in wanted if each["id"] not in claimed]
    findings = [
        Finding(
            message=f"No test covers {each['id']}: {each['text']}\n"
            f"""Add one if there is none, and name it as you submit: {{"covers": {{"{each["id"]}": ["its name"]}}}}""",
            key=f"uncovered {each['id']}",
        )
        for each in missing
        if not (context.small or was_told(context, f"uncovered {each['id']}"))
    ]
    unproven = f"no test covers {', '.join(each['id'] for each in missing)}" if missing else ""
    return Outcome(findings, unproven)


def fails_on_skeleton(context: Context) -> Outcome:
    """The new tests do without the change what its kind demands.

    Those of a feature or a fix must fail, and those of a refactor must pass. Tests that are themselves the change
    must notice a fault in the code that they are for.
    """
    if not spec_of(context):
        return Outcome(not_run="this crew has no spec")
    kind = kind_of(context)
    if not (test_files(context) or supports_earlier_tests(context)):
        if kind == "tests" or (kind != "refactor" and criteria_of(context) and not has_a_red_test(context)):
            return Outcome([Finding(message=NO_NEW_TEST)])
        return Outcome(not_run="there are no new tests")
    if kind == "tests":
        return _notices_faults(context)
    ran = run_before(context)
    cases = written_cases(context, ran)
    faults = [*(_pin_old_behaviour if kind == "refactor" else _need_the_change)(context, ran, cases)]
    faults += [
        (case.id, f"{case.id} is `async def`, which this pytest cannot run. Call `asyncio.run` in a plain test.")
        for case in cases
        if _NOT_AWAITED in case.message
    ]
    if not faults and ran.cause == "no tests" and not context.project.is_repository:
        faults.append(("", ran.problem))
    findings = [Finding(message=text, subject=subject, contestable=True) for subject, text in faults[:MOST_FINDINGS]]
    failing = sum(case.has_failed for case in cases)
    counted = f"{failing} of {len(cases)} new tests fail" if failing else "no new test fails"
    unloaded = any(map(did_not_load, ran.cases)) or not cases
    summary = "no new test loads" if unloaded else counted
    return Outcome(findings, f"without the change, {ran.summary if ran.exit_code_only else summary}")


def _need_the_change(context: Context, ran: TestRun, cases: list[TestCase]) -> Iterator[tuple[str, str]]:
    passing, skeletons = [case.id for case in cases if case.outcome == "passed"], skeletons_before(context)
    modules = modules_of(context)
    if not modules or modules.keys() - skeletons.keys() or context.project.is_repository:
        # On existing code, some tests may guard what is there.
        idle = len(passing) == len(cases) and not any(map(did_not_load, ran.cases))
        if idle and criteria_of(context) and not has_a_red_test(context):
            complaint = "passes without the change, as every new test does. Test what is new."
            yield from ((name, f"{name} {complaint}") for name in passing)
        return
    if passing and (len(passing) < len(cases) or not any(map(has_behaviour, modules.values()))):
        passing = _beyond_declarations(context, passing)
    yield from (
        (name, f"{name} passes even if nothing is implemented. Make it test the real code.") for name in passing
    )
    # An import of what the spec does not declare would fail against any code. A fault in the skeleton is the spec's.
    for case in ran.failures if not original_paths(context) and not spec_of(context).get("files") else ():
        in_skeleton = any(f"raised at {path}:" in case.message for path in skeletons)
        if did_not_load(case) and _NOT_FOUND.search(case.message) and not in_skeleton:
            yield case.id, f"{case.id} does not load against the interface: {case.message}"


def _pin_old_behaviour(context: Context, ran: TestRun, cases: list[TestCase]) -> Iterator[tuple[str, str]]:
    spec = spec_of(context)
    has_new_names = bool(spec.get("overrides") or any(each["skeleton"].strip() for each in spec.get("modules", ())))
    for case in (each for each in cases if each.has_failed):
        uses_a_new_name = did_not_load(case) or _RENAMED.search(case.message) or "not implemented" in case.message
        if not (has_new_names and uses_a_new_name):
            yield case.id, f"{case.id} fails on the old code, and a refactor changes no behaviour: {case.message}"


def _notices_faults(context: Context) -> Outcome:
    trial = try_mutants(context)
    if trial.not_run:
        return Outcome(not_run=trial.not_run)
    if trial.caught:
        return Outcome(summary=trial.summary)
    unnoticed = "; ".join(f"{mutant.path} with {mutant.change}" for mutant in trial.survivors[:3])
    complaint = f"passes whatever fault is put into the code, as every new test does. These went unnoticed: {unnoticed}"
    tests = trial.tests[:3]
    return Outcome(
        [Finding(message=f"{each} {complaint}", subject=each, contestable=True) for each in tests], trial.summary
    )


def _beyond_declarations(context: Context, passing: list[str]) -> list[str]:
    """Keep the tests that pass without the skeleton's fields, members and constants too. The others do test those."""
    blanks = {
        path: without_declarations(skeleton) for path, skeleton in modules_of(context).items() if path.endswith(".py")
    }
    emptied = {name for _, names in blanks.values() for name in names}
    if not emptied:
        return passing
    ran, tests = run_before(context, {path: text for path, (text, _) in blanks.items()}), own_tests(context)
    outcomes = {case.id: case.outcome for case in ran.cases}

    def is_idle(test_id: str) -> bool:
        if test_id in outcomes:
            return outcomes[test_id] == "passed"
        # Its file needs those declarations even to load.
        test = tests.get(test_named(without_parameters(test_id), tests))
        return not (test and emptied & set(re.findall(r"\w+", test.claim)))

    return list(filter(is_idle, passing))
