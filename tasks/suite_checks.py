"""Checks of the tests, and of the code by the tests."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from crewboard import Context, Finding, Outcome, TestRun

from ._plan import REQUEST_EXAMPLES, criteria_of, is_overridden, modules_of, spec_of
from ._python import new_lines, original, sources, tree_of, used_names
from ._record import silenced
from ._skeleton import bare, blank, has_behaviour
from ._suite import (
    SUITE_SECONDS,
    Test,
    criteria_named,
    is_earlier,
    is_test_file,
    outcome,
    own_tests,
    point_key,
    tally,
    test_files,
    test_named,
    tests_in,
    without_parameters,
)
from ._tables import special_case
from ._worth import asserts_something, callable_from, stand_ins

# More failures than this are most likely one fault, and each may become a dispute.
_MOST_OBJECTIONS = 5
_NOTHING_RAN = re.compile(r"no tests|was skipped")
_NOT_FOUND = re.compile(r"ImportError|ModuleNotFound|NameError")
_NOT_AWAITED = "async def functions are not natively supported"


def tests_mean_something(context: Context) -> Outcome:
    """Each asserts something, about the delivered code and not a copy or mock of it."""
    if not test_files(context):
        return outcome(["There is no test file. Put the tests under tests/, named as the test runner expects."])
    functions = {path: callable_from(context, path, tree_of(text)) for path, text in sources(context).items()}
    findings = [
        f"{name} asserts nothing that could fail."
        for name, test in own_tests(context).items()
        if not asserts_something(test.node, functions[name.partition("::")[0]])
    ]
    for path, source in sources(context).items():
        before = set(map(_without_line, stand_ins(path, tree_of(original(context, path) or ""), modules_of(context))))
        found = stand_ins(path, tree_of(source), modules_of(context))
        findings += [each for each in found if _without_line(each) not in before]
    return outcome(findings)


def covers_criteria(context: Context) -> Outcome:
    wanted, tests = {each["id"]: each["text"] for each in criteria_of(context)}, own_tests(context)
    others = " ".join(context.read(path) for path in test_files(context) if not path.endswith(".py"))
    # Which of the others are skipped shows only when they run.
    live = [
        test
        for test in tests.values()
        if not any(used_names(getattr(each, "func", each)) & {"skip", "xfail"} for each in test.node.decorator_list)
    ]
    covered = {*criteria_named(others), *(each for test in live for each in test.covers)}
    findings = [f"No test covers {name}: {text}" for name, text in wanted.items() if name not in covered]
    unnamed = [name.rpartition("::")[2] for name, test in tests.items() if wanted and not test.covers]
    if unnamed:
        findings.append(f"These name no criterion; put its id in the name or a comment: {', '.join(unnamed[:8])}")
    return outcome(findings)


def fails_on_skeleton(context: Context) -> Outcome:
    """A test that passes before the code is written tests nothing. On existing code, some may guard what is there."""
    modules, files = modules_of(context), test_files(context)
    if not modules:
        return Outcome()
    skeletons = {
        each["path"]: each["skeleton"]
        for each in spec_of(context)["modules"]
        if each["path"] in modules or each["path"] not in context.paths()
    }
    existing = {path: text for path in skeletons if (text := original(context, path)) is not None}
    hollow = {path: bare(text) if path.endswith(".py") else text for path, text in skeletons.items()} | existing
    ran, own = context.test(files, hollow, timeout=SUITE_SECONDS), own_tests(context)
    cases = [case for case in ran.cases if not is_earlier(context, case.id, own)]
    passing = [case.id for case in cases if case.outcome == "passed"]
    unawaited = [
        f"{case.id} is `async def`, which this pytest cannot run. Call `asyncio.run` in a plain test."
        for case in cases
        if _NOT_AWAITED in case.message
    ]
    if existing.keys() & modules.keys():
        idle = any(skeleton.strip() for skeleton in modules.values()) and len(passing) == len(cases)
        return outcome(["Every new test passes without the change. Test what is new."] if idle else unawaited)
    if passing and (len(passing) < len(cases) or not any(map(has_behaviour, modules.values()))):
        passing = _beyond_declarations(context, passing, modules, hollow)
    # An import of what the spec does not declare would fail against any code. A fault in the skeleton is the spec's.
    broken = [
        case
        for case in ran.failures
        if "::" not in case.id and _NOT_FOUND.search(case.message)
        if not any(f"raised at {path}:" in case.message for path in skeletons)
    ]
    return outcome([
        *(f"{name} passes even if nothing is implemented. Make it test the real code." for name in passing),
        *(f"{case.id} does not load against the interface: {case.message}" for case in broken if not existing),
        *unawaited,
        *filter(None, [ran.problem if _NOTHING_RAN.search(ran.problem) else ""]),
    ])  # fmt: skip


def test_suite(context: Context) -> Outcome:
    """Runs the task's tests on the code. Each test that fails is an objection of its own."""
    ran, tests = context.test(test_files(context), timeout=SUITE_SECONDS), own_tests(context)
    cases = []
    findings: dict[str, Finding] = {}
    # `keeps-passing` answers for those that were there before the run.
    for case in (case for case in ran.cases if not is_earlier(context, case.id, tests)):
        name = without_parameters(case.id)
        test = tests.get(test_named(name, tests))
        cases.append(case.model_copy(update={"covers": test.covers if test else criteria_named(name)}))
        if case.outcome in ("failed", "error") and name not in findings:
            findings[name] = _objection(context, case, test)
    idle = all(case.outcome == "skipped" for case in cases)
    ran = TestRun(tuple(cases), ran.problem or ("every new test was skipped" if idle else ""))
    told = list(findings.values())[:_MOST_OBJECTIONS]
    if ran.problem and not told:
        told = [Finding(message=f"The tests prove nothing: {ran.problem}", own=bool(_NOTHING_RAN.search(ran.problem)))]
    elif not ran.problem and all("::" in case.id for case in ran.failures):
        own = [Finding(message=fault, own=True) for fault in _gaps(context, cases, tests, failing=bool(told))]
        told = own[:_MOST_OBJECTIONS] or told
    passed = sum(case.outcome == "passed" for case in cases)
    return Outcome(told, tally(ran), cases, passed / (len(cases) + 1) if told else 1.0)


def integrates(context: Context) -> Outcome:
    """All work items together, under all their tests and the user's examples."""
    outputs = {message.task for message in context.board() if message.kind == "submission"}
    files = {path for task in outputs for path in context.paths(task) if is_test_file(context, path)}
    ran = context.test(sorted(files | ({REQUEST_EXAMPLES} & set(context.paths()))), timeout=SUITE_SECONDS)
    failures = [f"{case.id}: {case.message}" for case in ran.failures if not is_overridden(context, case.id)]
    told = "\n".join(failures[:_MOST_OBJECTIONS]) or ran.problem
    return Outcome([Finding(message=f"The parts do not work together.\n{told}")] if told else [], tally(ran))


def no_special_cases(context: Context) -> Outcome:
    """An opinion that the code answers the tests' own inputs from a table instead of working them out."""
    examples = tests_in(context.read(REQUEST_EXAMPLES)) if REQUEST_EXAMPLES in context.paths() else {}
    tests = [
        [test.node, *(piece.node for piece in test.support if piece.rows)]
        for test in (*own_tests(context).values(), *examples.values())
    ]
    findings = []
    for path, source in sources(context, context.against).items():
        if line := special_case(tree_of(source), new_lines(context, path), tests):
            message = f"{path}:{line} returns a test's answer for that very input. Solve the general case."
            findings.append(Finding(message=message, key=f"special {path}", subject=f"{path}:{line}", waivable=True))
    return Outcome(findings)


def _without_line(finding: str) -> str:
    return re.sub(r":\d+ ", " ", finding)


def _beyond_declarations(
    context: Context, passing: list[str], modules: Mapping[str, str], hollow: Mapping[str, str]
) -> list[str]:
    """Those that pass without the skeleton's fields, members and constants too. The others do test those."""
    blanks = {path: blank(skeleton) for path, skeleton in modules.items() if path.endswith(".py")}
    emptied = {name for _, names in blanks.values() for name in names}
    if not emptied:
        return passing
    changes = {**hollow, **{path: text for path, (text, _) in blanks.items()}}
    ran, tests = context.test(test_files(context), changes, timeout=SUITE_SECONDS), own_tests(context)
    outcomes = {case.id: case.outcome for case in ran.cases}

    def is_idle(test_id: str) -> bool:
        if test_id in outcomes:
            return outcomes[test_id] == "passed"
        # Its file needs those declarations even to load.
        test = tests.get(test_named(without_parameters(test_id), tests))
        return not (test and emptied & set(re.findall(r"\w+", test.claim)))

    return list(filter(is_idle, passing))


def _objection(context: Context, case: Any, test: Test | None) -> Finding:
    path = case.id.partition("::")[0]
    claim = test.claim if test else context.read(path) if path in context.paths() else ""
    shown = f"\n```python\n{test.code[:900]}\n```" if test and test.code.count("\n") > 1 else ""
    return Finding(message=f"{case.id} fails: {case.message}{shown}", key=point_key(case.id, claim), subject=case.id)


def _gaps(context: Context, cases: Sequence[Any], tests: Mapping[str, Test], *, failing: bool) -> Iterator[str]:
    """What is wrong with the tests themselves, as their run shows."""
    for test_id in silenced(context, cases):
        yield f"{test_id} ran before, and is now skipped or has lost cases. No ruling allows that: make it run again."
    named = {each for source in (*cases, *tests.values()) for each in source.covers}
    proven = {each for case in cases if case.outcome != "skipped" for each in case.covers}
    for each in criteria_of(context):
        if each["id"] in named - proven:
            yield f"No test of {each['id']} ran: each is skipped, expected to fail or not collected."
    if not failing:
        for test_id in _outdated(context):
            yield f"The spec overrides {test_id}, which now fails. Bring it up to date, or remove it."


def _outdated(context: Context) -> list[str]:
    """Earlier tests that would be delivered failing. One work item of several may not write their files."""
    alone = not isinstance(context.item, dict) or "tests/**" in context.item.get("tests", ())
    if not (alone and spec_of(context).get("overrides")):
        return []
    failures = [case.id for case in context.test(timeout=SUITE_SECONDS).failures if is_overridden(context, case.id)]
    return [each for each in failures if not each.startswith(REQUEST_EXAMPLES)]
