"""Checks of a change that somebody else made. They belong to the task that stands for its tests."""

import re
from collections import defaultdict
from collections.abc import Iterator

from crewboard import Context, Finding, Outcome, TestRun

from .._files import deleted, is_test_file, original, tasks_beside, text_of
from .._outcomes import point_key
from .._plan import is_overridden
from .._test_ids import family, file_of
from ._flaky import flaky_among, flaky_at_the_baseline, flaky_notices
from ._new_tests import test_files, tied_cases, written_cases
from ._old_tests import Comparison, did_not_load, failure_reason, unmended
from ._protect_tests import lost_lines, only_grew
from ._syntax import grammar_of
from .regressions import new_problem, suites_left_out

_MOST_NAMED = 5
_BROKEN = "{} passed before, and now: {}"
_OUTDATED = "{} still expects what the request does away with, so the change must update it. It fails: {}"
_DOCTEST = re.compile(r"""(?m)^\s*>>> (.+)\n[ \t]*(?!>>>|\.\.\.|\"\"\"|```)(\S.*)$""")
_RUST_DOCTEST = re.compile(r"(?m)^\s*//[/!]\s*assert_eq!\((.+?\)), (.+)\);")

_NO_TESTS = "the project has no tests that a toolchain recognises; if it has some, give --test-command"


def suite_passes(context: Context) -> Outcome:
    """With the whole change, the project's tests pass, but for those that failed before or that fail by chance."""
    baseline, beside = context.baseline(), tasks_beside(context)
    ran = context.test(without=beside, timeout=context.project.timeout)
    comparison, written = Comparison.of(baseline, ran), written_cases(context, ran)
    own = {case.id for case in written}
    flaky = flaky_among(context, [old.id for old, new in comparison.broken() if new and old.id not in own], beside)
    # A test that the change took away is judged as it was, by the next check.
    touches_tests = bool(context.paths(context.task) or deleted(context))
    gone = [old.id for old, new in comparison.broken() if touches_tests and not (new and new.has_failed)]
    faults = {
        old.id: (_OUTDATED if is_overridden(context, old.id) else _BROKEN).format(old.id, failure_reason(new, ran))
        for old, new in comparison.broken()
        if old.id not in {*flaky, *gone}
    }
    regressions = {test for test in faults if not is_overridden(context, test)}
    was_skipped = [new for old, new in comparison.pairs if new and old.outcome == "skipped"]
    for case in (*comparison.added, *was_skipped, *written):
        if case.has_failed and case.whole not in {*flaky, *faults}:
            faults[case.id] = f"{case.id} fails: {case.message}"
    faults = dict(unmended(context, comparison, ran)) | faults
    has_no_tests = ran.cause == baseline.cause == "no tests"
    if not faults and not has_no_tests and (problem := new_problem(baseline, ran)):
        faults[""] = f"The tests prove nothing: {problem}"
    findings = [
        Finding(message=text, key=point_key(family(test), "broken"), subject=test, regression=test in regressions)
        for test, text in faults.items()
    ]
    attention = [*flaky_notices(flaky | flaky_at_the_baseline(context)), *suites_left_out(context, baseline)]
    attention += [("changed test", f"{test} no longer runs") for test in gone[:_MOST_NAMED] if not findings]
    attention += _uncollected_files(context, ran) if not findings else ()
    if has_no_tests and not findings:
        return Outcome(not_run=_NO_TESTS, attention=attention)
    cases = ran.cases if findings else tied_cases(context, ran, written)
    return Outcome(findings[:_MOST_NAMED], ran.summary, cases, attention=attention)


def old_tests_hold(context: Context) -> Outcome:
    """The earlier tests pass as they were, with their earlier data and settings. Each change to them is named."""
    baseline = context.baseline()
    if not any(case.outcome == "passed" for case in baseline.cases):
        return Outcome(not_run="no test passed before the change", attention=list(_edits(context)))
    documented = _altered_doctests(context)
    if not (context.paths(context.task) or deleted(context) or documented):
        return Outcome(summary="the change touches no test")
    without = {context.task, *tasks_beside(context)}
    ran = context.test(without=without, timeout=context.project.timeout)
    broken = Comparison.of(baseline, ran).broken()
    flaky = flaky_among(context, [old.id for old, new in broken if new], without)
    # A file that no longer loads is one point, however many tests it held.
    unloaded = {case.id for case in ran.failures if did_not_load(case)}
    altered = {
        file_of(old.id) if file_of(old.id) in unloaded else old.id: (
            failure_reason(new, ran),
            is_overridden(context, old.id),
        )
        for old, new in broken
        if old.id not in flaky
    }
    altered |= {test: (message, is_overridden(context, test)) for test, message in documented.items()}
    template = (
        "{} was changed to fit: as it was, it fails on the new code. "
        "If that is meant, say in the request that this test is to be updated.\n{}"
    )
    findings = [
        Finding(message=template.format(test, message), key=point_key(test, "bent"), subject=test, waivable=True)
        for test, (message, is_meant) in altered.items()
        if not is_meant
    ]
    attention = [("changed test", f"{test} fails as it was, and was changed to fit") for test in altered]
    attention += [point for point in _edits(context) if not point[1].startswith(tuple(f"{test} " for test in altered))]
    summary = f"{len(altered)} earlier tests fail as they were" if altered else "the earlier tests pass as they were"
    return Outcome(findings, summary, attention=[*attention, *flaky_notices(flaky)])


def _altered_doctests(context: Context) -> dict[str, str]:
    """Find the doctests that passed before, in which the same call is now to give another result.

    They stand among the code, so they cannot be run as they were.
    """
    passed = [case.id for case in context.baseline().cases if case.outcome == "passed"]
    altered = {}
    for path in sorted(set(map(file_of, passed)) & set(context.paths(context.against))) if context.against else ():
        before, now = (_documented_results(text or "") for text in (original(context, path), text_of(context, path)))
        if call := next((call for call, results in before.items() if call in now and not results <= now[call]), None):
            tests = [test for test in passed if file_of(test) == path]
            named = (test for test in tests if re.search(rf"[.:]{re.escape(call.partition('(')[0])}\b", test))
            altered[next(named, path)] = f"`{call}` was to give {min(before[call] - now[call])}"
    return altered


def _documented_results(source: str) -> dict[str, set[str]]:
    results = defaultdict(set)
    for call, result in (*_DOCTEST.findall(source), *_RUST_DOCTEST.findall(source)):
        results[call].add(result)
    return results


def _edits(context: Context) -> Iterator[tuple[str, str]]:
    """Name what the change does to the earlier tests, other than to add to them."""
    for path in deleted(context):
        yield "changed test", f"{path} was deleted"
    for path in context.paths(context.task):
        before, now, grammar = original(context, path), text_of(context, path), grammar_of(context, path)
        holds_tests = is_test_file(context, path) or path in test_files(context)
        if before is not None and now is not None and grammar and (lost := lost_lines(grammar, before, now)):
            yield from (("changed test", f"{path}::{name} was changed or removed") for name in lost[:_MOST_NAMED])
        elif before is not None and not (holds_tests and only_grew(context, path, before, now or "")):
            yield "changed test", f"{path} was changed, which the earlier tests rest on"


def _uncollected_files(context: Context, ran: TestRun) -> Iterator[tuple[str, str]]:
    with_cases = {file_of(case.id) for case in ran.cases}
    for path in context.paths(context.task) if ran.selective else ():
        if is_test_file(context, path) and grammar_of(context, path) and path not in with_cases:
            yield "not run", f"{path}: `{context.project.test}` runs no test in it"
