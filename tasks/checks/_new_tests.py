"""The tests that the task at hand wrote, what they do without the change, and the criteria that they are tied to."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from crewboard import Context, TestCase, TestRun

from .._files import added_text, is_test_file, original, original_paths, tasks_beside, text_of, unseen_tasks
from .._outcomes import RUNNER
from .._plan import REQUEST_EXAMPLES, criteria_of, is_overridden, kind_of, modules_of, spec_of
from .._test_ids import criteria_named, family, file_of, is_meant_by, without_parameters
from ..python._skeleton import importable_skeleton
from ..python._tests import changed_tests, own_tests, test_named
from ._flaky import flaky_at_the_baseline
from ._old_tests import Comparison, did_not_load, must_be_mended
from ._syntax import grammar_of, is_title_of, tests_by_name

NO_NEW_TEST = "There is no new test. Add one that shows what the request asks for."
_MOST_TARGETS = 200


def test_files(context: Context) -> list[str]:
    """List the task's files that hold tests. In a language without a toolchain, any of them may."""
    written, toolchains = context.paths(context.task), context.toolchains.values()
    found = [
        path
        for path in written
        for each in toolchains
        if each.is_test(path)
        or (
            path.endswith(each.extensions)
            and any(mark in (text_of(context, path) or "") for mark in each.test_attributes)
        )
    ]
    if found or not context.project.is_repository:
        return list(dict.fromkeys(found))
    return [path for path in written if grammar_of(context, path) or not context.baseline().selective]


def supports_earlier_tests(context: Context) -> bool:
    """Tell whether the task changed a file that is no test but that earlier tests may read, such as expected data."""
    return bool(original_paths(context) and set(context.paths(context.task)) - set(test_files(context)))


def test_targets(context: Context) -> list[str]:
    """Name the task's tests as narrowly as can be done before they have run."""
    targets = []
    for path in test_files(context):
        existing = path.endswith(".py") and original(context, path) is not None
        targets += (existing and changed_tests(context, path)) or [path]
    if supports_earlier_tests(context):
        targets += map(without_parameters, _tied(context, context.baseline().cases))
    return list(dict.fromkeys(targets))


def tied_targets(context: Context) -> list[str]:
    """Name the task's tests, and the earlier ones that it has tied to a criterion."""
    claimed = map(without_parameters, claimed_among(context, context.baseline().cases))
    return list(dict.fromkeys([*test_targets(context), *claimed]))[:_MOST_TARGETS]


def written_cases(context: Context, ran: TestRun) -> list[TestCase]:
    """Pick the cases that the task wrote or changed out of a run that may hold others."""
    if not context.paths(context.task):
        return []
    if ran.exit_code_only:
        return list(ran.cases)
    own, visible, changed = set(context.paths(context.task)), set(context.paths()), own_tests(context)
    added = {case.id for case in Comparison.of(context.baseline(), ran).added}
    titles = {path: _changed_titles(context, path) for path in own}
    # A task that changed only data or helpers is credited with the earlier tests that use them.
    supported = original_paths(context) - {REQUEST_EXAMPLES} if supports_earlier_tests(context) else set()
    tied = set(_tied(context, ran.cases)) if supported else set()

    def counts_as_own(test_id: str) -> bool:
        path = file_of(test_id)
        # Some runners name no file in an id, and such a test may be in any of the task's own.
        if path in own or path not in visible:
            edited = without_parameters(test_id) in changed or any(
                is_title_of(each, test_id) for each in titles.get(path, ())
            )
            if edited or test_id in added or is_overridden(context, test_id):
                return True
        return path in supported and is_test_file(context, path) and (test_id in added or test_id in tied)

    return [
        case for case in ran.cases if not (case.is_part or case.id.endswith("(doc test)")) and counts_as_own(case.id)
    ]


def _changed_titles(context: Context, path: str) -> list[str]:
    """Name the earlier tests of a file that is not Python whose text has changed."""
    grammar = "" if path.endswith(".py") else grammar_of(context, path)
    old, new = (tests_by_name(grammar, text or "") for text in (original(context, path), text_of(context, path)))
    return [name for name, text in new.items() if old.get(name, text) != text]


def _tied(context: Context, cases: Sequence[TestCase]) -> list[str]:
    """List the ids of those cases that the spec overrides, or that the tester says cover a criterion."""
    claimed = set(claimed_among(context, cases))
    return [case.id for case in cases if case.id in claimed or is_overridden(context, case.id)]


def skeletons_before(context: Context) -> dict[str, str]:
    """Map each new module to its skeleton. One that the task's own context has built already is left as it is."""
    built = _paths_built_on(context)
    modules = {each["path"]: each["skeleton"] for each in spec_of(context).get("modules", ())}
    return {
        path: skeleton
        for path, skeleton in modules.items()
        if original(context, path) is None and (path in modules_of(context) or path not in built)
    }


def run_before(context: Context, instead: dict[str, str] | None = None) -> TestRun:
    """Run the task's tests without the change: on the old code, with skeletons in place of the new modules."""
    hollow = {
        path: importable_skeleton(text) if path.endswith(".py") else text
        for path, text in skeletons_before(context).items()
    }
    built = _paths_built_on(context)
    restored = {path: text for path in modules_of(context).keys() & built if (text := original(context, path))}
    changes = hollow | restored | (instead or {})
    return context.test(test_targets(context), changes, without=unseen_tasks(context), timeout=context.project.timeout)


def run_with_change(
    context: Context, targets: Sequence[str], changes: Mapping[str, str | None] | None = None, **options: Any
) -> TestRun:
    """Run some tests on the change and what it builds on. Other work is left out, so the gate can reuse the result."""
    options = {"timeout": context.project.timeout, **options}
    return context.test(targets, changes, without=tasks_beside(context), **options)


def tied_cases(context: Context, ran: TestRun, written: Sequence[TestCase]) -> list[TestCase]:
    """Return the run's cases with their criteria, and mark those as guards that pass without the change too."""
    # `passes-examples` answers for the request's examples, and some may be of another work item.
    cases = [each for each in with_criteria(context, ran, written) if file_of(each.id) != REQUEST_EXAMPLES]
    if kind_of(context) not in ("feature", "fix") or not (covering := [case for case in cases if case.covers]):
        return cases
    idle = _guards(context, covering, written)
    return [case.model_copy(update={"guard": True}) if case.id in idle else case for case in cases]


def _guards(context: Context, cases: Sequence[TestCase], written: Iterable[TestCase]) -> set[str]:
    """Pick the ids of those cases that were not seen to fail without the change."""
    own = {case.id for case in written}
    failing = {case.id for case in context.baseline().failures} - own
    if failing & {case.id for case in cases}:
        failing -= flaky_at_the_baseline(context)
    before = run_before(context) if own else TestRun(())
    failing |= {case.id for case in before.failures if case.id in own or did_not_load(case)}
    passing = {without_parameters(case.id) for case in before.cases if case.outcome == "passed"}
    failed_families = {without_parameters(case.id) for case in before.failures} - passing
    # A file that does not compile keeps other tests from running, and a test in a new module is not there at all.
    seen = {family(case.id) for case in before.cases}
    unrun = {each for each in own if family(each) not in seen}
    return {
        case.id
        for case in cases
        if not {case.id, file_of(case.id)} & (failing | unrun)
        if not (case.id in own and without_parameters(case.id) in failed_families)
    }


def claimed_names(context: Context) -> dict[str, list[str]]:
    """Gather what the tester said with its submissions: the names of each criterion's tests."""
    earlier = [each for each in context.board() if each.kind == "submission" and each.task == context.task]
    names: dict[str, list[str]] = defaultdict(list)
    for submission in filter(None, [*earlier, context.output()]):
        for criterion, tests in (submission.data or {}).get("covers", {}).items():
            names[criterion] += [name for name in tests if name not in names[criterion]]
    return {criterion: tests for criterion, tests in names.items() if tests}


def claimed_among(context: Context, cases: Iterable[TestCase]) -> list[str]:
    """List the ids of those cases that the tester says cover a criterion."""
    names = [name for listed in claimed_names(context).values() for name in listed]
    return [case.id for case in cases if any(is_meant_by(case.id, name) for name in names)]


def has_a_red_test(context: Context) -> bool:
    """Tell whether a test that failed before stands as the proof, by the request's word or the tester's."""
    return bool(claimed_among(context, context.baseline().failures) or must_be_mended(context))


def claimed_criteria(context: Context) -> set[str]:
    """Name the criteria that some test is said to cover, before any has run."""
    others = " ".join(added_text(context, path) for path in test_files(context) if not path.endswith(".py"))
    in_python = [each for test in own_tests(context).values() for each in test.covers]
    sole = _sole_criterion(context) if test_files(context) or supports_earlier_tests(context) else ()
    return {*claimed_names(context), *criteria_named(others), *in_python, *sole}


def with_criteria(context: Context, ran: TestRun, written: Iterable[TestCase]) -> list[TestCase]:
    """Return the run's cases, each tied to the criteria that it covers."""
    output, spec = context.output(), context.authority
    if context.given and output and spec and output.author == RUNNER != spec.author:
        return list(ran.cases)  # The author of a given change never saw the criteria that product has written.
    names, own, tests = claimed_names(context), {case.id for case in written}, own_tests(context)
    wanted, sole = [each["id"] for each in criteria_of(context)], _sole_criterion(context)

    def covers(case: TestCase) -> tuple[str, ...]:
        if ran.exit_code_only:
            return tuple(each for each in wanted if each in claimed_criteria(context))
        said = [criterion for criterion, listed in names.items() if any(is_meant_by(case.id, name) for name in listed)]
        if case.id in own:
            name = without_parameters(case.id)
            test = tests.get(test_named(name, tests))
            said += [*(test.covers if test else criteria_named(name.partition("::")[2] or name)), *sole]
        return tuple(dict.fromkeys(said))

    return [case.model_copy(update={"covers": found}) if (found := covers(case)) else case for case in ran.cases]


def _sole_criterion(context: Context) -> tuple[str, ...]:
    """Return the id of the only criterion, which every new test then covers, or nothing if there is not just one."""
    criteria = criteria_of(context)
    return (criteria[0]["id"],) if len(criteria) == 1 else ()


def _paths_built_on(context: Context) -> set[str]:
    output = context.output()
    return {path for task in output.basis for path in context.paths(task)} if output else set()
