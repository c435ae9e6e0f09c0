"""Did the change break something?"""

import re
from collections.abc import Iterator

from crewboard import Context, Finding, Outcome, TestRun

from .._files import original_paths
from .._outcomes import NEW_PROJECT, point_key
from .._plan import REQUEST_EXAMPLES, is_overridden, kind_of
from .._test_ids import family, file_of
from ._flaky import flaky_among, flaky_at_the_baseline, flaky_notices
from ._old_tests import Comparison, did_not_load, failure_reason, holds_an_override, unmended

_MOST_NAMED = 5


def keeps_passing(context: Context) -> Outcome:
    """Each test that passed before still does, unless the spec overrides it. So does each that the request names."""
    if not original_paths(context):
        return Outcome(not_run=NEW_PROJECT)
    baseline = context.baseline()
    if not baseline.cases and baseline.cause in ("", "no tests"):
        return Outcome(not_run="the project had no tests")
    ran = context.test(timeout=context.project.timeout)
    comparison = Comparison.of(baseline, ran)
    has_tester = kind_of(context) != "docs"
    # After a rename, the tests that use the old name cannot load until their author has brought them up to date.
    waiting = [case for case in ran.failures if has_tester and did_not_load(case) and holds_an_override(context, case)]

    def is_excused(test_id: str) -> bool:
        return has_tester and is_overridden(context, test_id)

    broken = [(old, new) for old, new in comparison.broken() if not is_excused(old.id) and (new or not waiting)]
    flaky = flaky_among(context, [old.id for old, new in broken if new])
    broken = [(old, new) for old, new in broken if old.id not in flaky]
    faults = [(old.id, f"{old.id} passed before, and now: {failure_reason(new, ran)}") for old, new in broken]
    faults += [each for each in unmended(context, comparison, ran) if not is_excused(each[0])]
    named = {*flaky, *(subject for subject, _ in faults)}
    # Code may bring tests of its own, such as the examples in its documentation.
    faults += [
        (case.id, f"{case.id} fails: {case.message}")
        for case in comparison.added
        if case.has_failed and case not in waiting and file_of(case.id) != REQUEST_EXAMPLES
        if not (broken and did_not_load(case)) and not is_excused(case.whole) and case.whole not in named
    ]
    if not faults and not waiting and (problem := new_problem(baseline, ran)):
        faults.append(("", problem))
    findings = [
        Finding(
            message=text,
            key=point_key(family(subject), "broken"),
            subject=subject,
            contestable=True,
            regression=any(subject == old.id for old, _ in broken),
        )
        for subject, text in faults[:_MOST_NAMED]
    ]
    wanted = [new for old, new in comparison.pairs if old.outcome == "passed" and not is_excused(old.id)]
    kept = sum(bool(new and new.outcome == "passed") for new in wanted)
    summary = f"{kept} of {len(wanted)} earlier tests still pass" + ", and others wait for the tester" * bool(waiting)
    cases = [case for case in ran.cases if case not in waiting and not (case.has_failed and is_excused(case.whole))]
    score = kept / (len(wanted) + 1) if findings else 1.0
    return Outcome(
        findings,
        ran.summary if ran.exit_code_only else summary,
        cases,
        score,
        attention=[*flaky_notices(flaky | flaky_at_the_baseline(context)), *suites_left_out(context, baseline)],
    )


def new_problem(baseline: TestRun, ran: TestRun) -> str:
    """Say why a run proves nothing, unless that is only a step beside the tests that failed before as well."""
    if not ran.problem or (ran.cases and ran.cause == baseline.cause == "other step" and _ends_alike(baseline, ran)):
        return ""
    shown = f"\n{ran.output.strip()[-1200:]}" if ran.cause == "other step" else ""
    return ran.problem + shown


def _ends_alike(baseline: TestRun, ran: TestRun) -> bool:
    """Tell whether it is the same step that fails, by the words of its last lines."""
    before, now = (
        [words for line in each.problem.partition(": ")[2].splitlines() if (words := re.findall(r"[^\W\d]{2,}", line))]
        for each in (baseline, ran)
    )
    return all(words in before for words in now[-2:])


def suites_left_out(context: Context, baseline: TestRun) -> Iterator[tuple[str, str]]:
    """Name the tests in a changed file's language, if the project's command runs none of them."""
    run, changed = {file_of(case.id) for case in baseline.cases}, context.paths(context.against or context.task)
    for toolchain in context.toolchains.values() if baseline.selective else ():
        tests = sorted(
            path for path in original_paths(context) if path.endswith(toolchain.extensions) and toolchain.is_test(path)
        )
        if tests and run.isdisjoint(tests) and any(path.endswith(toolchain.extensions) for path in changed):
            yield (
                "not run",
                f"the {toolchain.title} tests, such as {tests[0]}: `{context.project.test}` runs none of them",
            )
