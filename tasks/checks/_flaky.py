"""Earlier tests that pass or fail by chance, whatever the change."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from crewboard import Context, TestRun

from .._files import visible_tasks
from .._test_ids import without_parameters
from ._budget import Budget, in_batches, seconds_allowed

# More than this many failures are not chance.
_MOST_TESTS = 10
_RERUNS, _RERUNS_IF_UNSTEADY = 3, 12


def flaky_among(context: Context, broken: Iterable[str], without: Collection[str] = ()) -> set[str]:
    """Of the tests that passed at the baseline and fail now, pick those that fail now and then on the old code too.

    To pass when it is run again is not enough, as the change may be what made the test unsteady. But it is needed, as
    the change may have broken an unsteady test for good.
    """
    ids = {test for test in broken if "::" in test}
    if not ids or len(ids) > _MOST_TESTS or not context.baseline().selective:
        return set()
    budget = Budget(seconds_allowed(context))
    now = _outcomes(context, ids, without, range(1, 3), budget)
    reruns = _RERUNS_IF_UNSTEADY if any(True in each for each in now.values()) else _RERUNS
    before = _outcomes(context, ids, visible_tasks(context), range(1, reruns + 1), budget)
    # One that always fails when it is run alone depends on other tests, which says nothing of chance.
    unsteady = {test for test in ids if before[test] == {True, False}}
    if never_passed := {test for test in unsteady if True not in now[test]}:
        now |= _outcomes(context, never_passed, without, range(3, _RERUNS_IF_UNSTEADY + 1), budget, until={True})
    return {test for test in unsteady if True in now[test]}


def flaky_at_the_baseline(context: Context) -> set[str]:
    """Pick the tests that failed at the baseline, and that pass when they are run again on the same code."""
    ids = {case.id for case in context.baseline().failures if "::" in case.id and not case.is_part}
    if not ids or len(ids) > _MOST_TESTS or not context.baseline().selective:
        return set()
    budget = Budget(seconds_allowed(context) / 3)
    before = _outcomes(context, ids, visible_tasks(context), range(1, _RERUNS + 2), budget, until={True})
    return {test for test in ids if True in before[test]}


def flaky_notices(tests: Iterable[str]) -> Iterator[tuple[str, str]]:
    return (
        ("flaky", f"{test} both passes and fails on the untouched code, so it judges nothing") for test in sorted(tests)
    )


def _outcomes(
    context: Context,
    ids: set[str],
    without: Collection[str],
    repeats: range,
    budget: Budget,
    until: Collection[bool] = (True, False),
) -> dict[str, set[bool]]:
    """For each test, gather whether it passed in each run. The runs end once every test has shown those of `until`."""
    targets, seen = sorted(set(map(without_parameters, ids))), defaultdict[str, set[bool]](set)
    needed = sum(case.seconds for case in context.baseline().cases if case.id in ids)

    def run(repeat: int) -> TestRun:
        if not budget.allows(needed):
            return TestRun(())
        return context.test(targets, without=without, timeout=context.project.timeout, repeat=repeat)

    for ran in in_batches(run, repeats):
        for case in (each for each in ran.cases if each.outcome != "skipped"):
            seen[case.id].add(case.outcome == "passed")
        if all(seen[test].issuperset(until) for test in ids):
            break
    return seen
