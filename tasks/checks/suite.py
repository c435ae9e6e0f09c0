"""The project's whole suite, old tests and new, on the changed code."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from crewboard import Context, Finding, Outcome, TestCase, TestRun

from .._files import original_paths, text_of
from .._outcomes import point_key, was_told
from .._plan import REQUEST_EXAMPLES, criteria_of, is_overridden, kind_of, tests_of_other_parts
from .._test_ids import file_of, without_parameters
from ..python._tests import own_tests, test_named
from ._flaky import flaky_among, flaky_notices
from ._new_tests import (
    NO_NEW_TEST,
    claimed_criteria,
    has_a_red_test,
    test_files,
    tied_cases,
    tied_targets,
    written_cases,
)
from ._old_tests import Comparison, did_not_load, failure_reason, holds_an_override, unmended
from ._protect_tests import no_longer_running
from .regressions import new_problem

# More failures than this are most likely one fault, and each may become a dispute.
_MOST_OBJECTIONS = 5


def test_suite(context: Context, *, only_new: bool = False) -> Outcome:
    """Each new test that fails is an objection of its own. What is wrong with the tests goes back to their author.

    With `only_new`, another check answers for the earlier tests, and only those run that are tied to a criterion.
    """
    targets = [] if original_paths(context) else test_files(context)
    if only_new and not (targets := tied_targets(context)):
        return Outcome(not_run="there are no new tests")
    ran = context.test(targets, timeout=context.project.timeout)
    written = written_cases(context, ran)
    cases = tied_cases(context, ran, written)

    failing = [case for case in written if case.has_failed]
    findings = list({without_parameters(case.id): _objection(context, case) for case in reversed(failing)}.values())[
        ::-1
    ]
    flaky: set[str] = set()
    if not only_new and not any(map(did_not_load, failing)):
        broken = Comparison.of(context.baseline(), ran).broken()
        suspects = [old.id for old, new in broken if new and new not in written and not is_overridden(context, old.id)]
        flaky = flaky_among(context, suspects)
        findings += _about_old_tests(context, ran, written, flaky, only_faults_of_code=bool(findings))
    if not findings and (problem := new_problem(context.baseline(), ran)) and (written or ran.cause != "no tests"):
        own = ran.cause in ("no tests", "other step")
        findings = [Finding(message=f"The tests prove nothing: {problem}", own=own)]
    elif ran.cause in ("", "no tests", "other step") and not any(map(did_not_load, ran.failures)):
        findings = list(_faults_in_tests(context, cases, written)) or findings
    if context.against is None:
        findings = [finding.model_copy(update={"contestable": True}) for finding in findings]
    if not findings and not ran.cases:
        return Outcome(not_run="there are no tests")
    passed = sum(case.outcome == "passed" for case in written)
    summary = replace(ran, cases=tuple(cases), problem=ran.problem if findings else "").summary
    score = passed / (len(written) + 1) if findings else 1.0
    return Outcome(findings[:_MOST_OBJECTIONS], summary, cases, score, attention=list(flaky_notices(flaky)))


def integrates(context: Context) -> Outcome:
    """All work items pass together, under all their tests and the user's examples."""
    ran = context.test(timeout=context.project.timeout)
    known = {case.id for case in context.baseline().failures}
    failing = [case for case in ran.failures if case.id not in known and not is_overridden(context, case.whole)]
    passed_before = {case.id for case in context.baseline().cases}
    flaky = flaky_among(context, [case.id for case in failing if case.id in passed_before])
    failing = [case for case in failing if case.whole not in flaky]
    message = "\n".join(f"{case.id}: {case.message}" for case in failing[:_MOST_OBJECTIONS])
    message = message or new_problem(context.baseline(), ran)
    return Outcome([Finding(message=f"The parts do not work together.\n{message}")] if message else [], ran.summary)


def _objection(context: Context, case: TestCase) -> Finding:
    tests = own_tests(context)
    test = tests.get(test_named(without_parameters(case.id), tests))
    if test:
        claim = test.claim
    else:
        # The code may share the file, and only the tester's version of it makes the claim.
        output = context.output()
        claim = (
            str(output.files.get(file_of(case.id), output.files))
            if output
            else text_of(context, file_of(case.id)) or ""
        )
    shown = f"\n```python\n{test.code[:900]}\n```" if test and test.code.count("\n") > 1 else ""
    return Finding(message=f"{case.id} fails: {case.message}{shown}", key=point_key(case.id, claim), subject=case.id)


def _about_old_tests(
    context: Context, ran: TestRun, written: Sequence[TestCase], flaky: set[str], *, only_faults_of_code: bool
) -> list[Finding]:
    """Report the earlier tests that are outdated, broken or still not mended.

    While a new test fails the code may yet change, so `only_faults_of_code` leaves out what the tester would mend.
    """
    comparison, own = Comparison.of(context.baseline(), ran), {case.id for case in written}
    unloaded = [case for case in comparison.added if did_not_load(case) and file_of(case.id) != REQUEST_EXAMPLES]
    outdated = [case for case in unloaded if holds_an_override(context, case)]
    outdated += [new for old, new in comparison.pairs if new and new.has_failed and is_overridden(context, old.id)]
    others = {REQUEST_EXAMPLES, *tests_of_other_parts(context)}
    outdated = [case for case in outdated if case.whole not in own and file_of(case.id) not in others]
    if outdated:
        template = "The spec overrides {}, which now fails. Bring it up to date, or remove it: {}"
        findings = [
            Finding(message=template.format(each.id, each.message), subject=each.id, own=True) for each in outdated
        ]
        return [] if only_faults_of_code else findings

    broken = [(old.id, new) for old, new in comparison.broken() if not is_overridden(context, old.id)]
    faults = {
        name: f"{name} passed before, and now: {failure_reason(new, ran)}"
        for name, new in broken
        if name not in own | flaky
    }
    faults = dict(list(faults.items())[:_MOST_OBJECTIONS])
    spoiled = _passing_without_the_tests(context, list(faults)) if not ran.timed_out else set()
    findings = [
        Finding(message=f"{text}\nIt passes without your files.", subject=name, own=True)
        if name in spoiled
        else Finding(message=text, key=point_key(name, "broken"), subject=name, regression=True)
        for name, text in faults.items()
    ]
    findings += [
        Finding(message=text, key=point_key(name, "unmended"), subject=name, own=is_overridden(context, name))
        for name, text in unmended(context, comparison, ran)
        if name not in own or all(case.outcome == "skipped" for case in written if case.id == name)
    ]
    return [each for each in findings if not (each.own and only_faults_of_code)]


def _passing_without_the_tests(context: Context, ids: list[str]) -> set[str]:
    if not ids or context.against is None:
        return set()
    ran = context.test(ids, without=[context.task], timeout=context.project.timeout)
    return {case.id for case in ran.cases if case.outcome == "passed"}


def _faults_in_tests(context: Context, cases: Sequence[TestCase], written: Sequence[TestCase]) -> Iterator[Finding]:
    """Yield what is wrong with the tests themselves, as their run shows."""
    for test_id in no_longer_running(context, cases):
        message = (
            f"{test_id} ran before, and is now skipped or has lost cases. No ruling allows that: make it run again."
        )
        yield Finding(message=message, own=True)
    if files := _not_collected(context, cases, written):
        command = f"`{context.project.test}`" if context.project.test else "The test runner"
        message = (
            f"{command} runs no new test in {', '.join(files)}. Write them where it looks, in the form that it runs."
        )
        yield from (Finding(message=message, subject=path, own=True) for path in files[:1])
    elif written and all(case.outcome == "skipped" for case in written):
        yield Finding(message="The tests prove nothing: every new test was skipped.", subject=written[0].id, own=True)
    elif not written and _needs_a_new_test(context):
        yield Finding(message=NO_NEW_TEST, own=True)
    unproven = claimed_criteria(context) - {each for case in cases if case.outcome != "skipped" for each in case.covers}
    for name in (each["id"] for each in criteria_of(context) if each["id"] in unproven and not files):
        if not was_told(context, f"unrun {name}"):
            ran = ", ".join(dict.fromkeys(without_parameters(case.id) for case in written[:20]))
            message = (
                f"No test of {name} ran: each is skipped, not collected, or misnamed in `covers`. Yours are: {ran}"
            )
            yield Finding(message=message, key=f"unrun {name}", own=True)


def _needs_a_new_test(context: Context) -> bool:
    """Tell whether the task owes a new test. One that wrote no file has been told so by `fails-on-skeleton`."""
    wanted = kind_of(context) in ("feature", "fix") and criteria_of(context) and context.paths(context.task)
    return bool(wanted and context.against and not has_a_red_test(context))


def _not_collected(context: Context, cases: Sequence[TestCase], written: Sequence[TestCase]) -> list[str]:
    """List the task's test files that the project's own command passes over."""
    with_cases = {file_of(case.id) for case in cases}
    if not with_cases <= set(context.paths()):
        return [] if written else test_files(context)  # This runner does not tell which file a test is in.
    passed_over = [path for path in test_files(context) if path not in with_cases]
    # In other languages, a file among the tests may be only a helper.
    return sorted({*map(file_of, own_tests(context))} & {*passed_over}) if written else passed_over
