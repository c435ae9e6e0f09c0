"""Checks of the tests, and of the code by the tests."""

import ast
import re
from collections.abc import Iterator

from crewboard import Context, Finding, Outcome, TestRun

from ._plan import REQUEST_EXAMPLES, criteria_of, is_overridden, modules_of, spec_of
from ._python import Definition, Function, bound_names, hollowed, module_name, original, sources, tree_of, used_names
from ._suite import (
    SUITE_SECONDS,
    criteria_named,
    outcome,
    own_tests,
    point_key,
    tally,
    test_files,
    without_parameters,
)
from ._worth import asserts_something

# More failures than this are most likely one fault, and each may become a dispute.
_MOST_OBJECTIONS = 5
_NOTHING_RAN = re.compile(r"no tests|was skipped")


def tests_mean_something(context: Context) -> Outcome:
    """Each asserts something, about the delivered code and not a copy or mock of it."""
    if not test_files(context):
        return outcome(["There is no test file. Put the tests under tests/, named as the test runner expects."])
    findings = []
    for name, test in own_tests(context).items():
        if not asserts_something(test.node, tree_of(context.read(name.partition("::")[0]))):
            findings.append(f"{name} asserts nothing that could fail.")
    for path, source in sources(context).items():
        findings += _stand_ins(path, tree_of(source), modules_of(context)) if original(context, path) is None else []
    return outcome(findings)


def covers_criteria(context: Context) -> Outcome:
    wanted, tests = {each["id"]: each["text"] for each in criteria_of(context)}, own_tests(context)
    others = " ".join(context.read(path) for path in test_files(context) if not path.endswith(".py"))
    live = [
        test
        for test in tests.values()
        if not any("skip" in ast.unparse(each) or "xfail" in ast.unparse(each) for each in test.node.decorator_list)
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
    bare = {
        each["path"]: hollowed(each["skeleton"]) if each["path"].endswith(".py") else each["skeleton"]
        for each in spec_of(context)["modules"]
        if each["path"] in modules or each["path"] not in context.paths()
    }
    existing = {path: text for path in bare if (text := original(context, path)) is not None}
    ran = context.test(files, bare | existing, timeout=SUITE_SECONDS)
    own = own_tests(context)
    cases = [case for case in ran.cases if without_parameters(case.id) in own or ".py::" not in case.id]
    passing = [case.id for case in cases if case.outcome == "passed"]
    if existing.keys() & modules.keys():
        changes = any(skeleton.strip() for skeleton in modules.values())
        return outcome(
            ["Every new test passes without the change. Test what is new."] * (changes and len(passing) == len(cases))
        )
    # An import of what the spec does not declare would fail against any code.
    broken = [
        case
        for case in ran.failures
        if "::" not in case.id and re.search(r"ImportError|ModuleNotFound|NameError", case.message)
    ]
    return outcome([
        *(f"{name} passes even if nothing is implemented. Make it test the real code." for name in passing),
        *(f"{case.id} does not load against the interface: {case.message}" for case in broken if not existing),
        *filter(None, [ran.problem if _NOTHING_RAN.search(ran.problem) else ""]),
    ])  # fmt: skip


def test_suite(context: Context) -> Outcome:
    """Runs the task's tests on the code. Each test that fails is an objection of its own."""
    ran, tests = context.test(test_files(context), timeout=SUITE_SECONDS), own_tests(context)
    cases = []
    findings: dict[str, Finding] = {}
    for case in ran.cases:
        name, path = without_parameters(case.id), case.id.partition("::")[0]
        if name not in tests and ".py::" in name:
            continue  # It was there before the run, and `keeps-passing` answers for it.
        cases.append(case.model_copy(update={"covers": tests[name].covers if name in tests else criteria_named(name)}))
        if case in ran.failures:
            code = tests[name].code if name in tests else context.read(path) if path in context.paths() else ""
            shown = f"\n```python\n{code[:900]}\n```" if name in tests and code.count("\n") > 1 else ""
            finding = Finding(
                message=f"{case.id} fails: {case.message}{shown}", key=point_key(name, code), subject=case.id
            )
            findings.setdefault(name, finding)
    ran = TestRun(
        tuple(cases), ran.problem or "every new test was skipped" * all(case.outcome == "skipped" for case in cases)
    )
    told = list(findings.values())[:_MOST_OBJECTIONS]
    if ran.problem and not told:
        told = [Finding(message=f"The tests prove nothing: {ran.problem}", own=bool(_NOTHING_RAN.search(ran.problem)))]
    passed = sum(case.outcome == "passed" for case in cases)
    return Outcome(told, tally(ran), cases, passed / (len(cases) + 1) if told else 1.0)


def integrates(context: Context) -> Outcome:
    """All work items together, under all their tests and the user's examples."""
    outputs = {message.task for message in context.board() if message.kind == "submission"}
    toolchains = context.toolchains.values()
    files = {path for task in outputs for path in context.paths(task) if any(each.is_test(path) for each in toolchains)}
    ran = context.test(sorted(files | ({REQUEST_EXAMPLES} & set(context.paths()))), timeout=SUITE_SECONDS)
    failures = [f"{case.id}: {case.message}" for case in ran.failures if not is_overridden(context, case.id)]
    told = "\n".join(failures[:_MOST_OBJECTIONS]) or ran.problem
    return Outcome([Finding(message=f"The parts do not work together.\n{told}")] if told else [], tally(ran))


def no_special_cases(context: Context) -> Outcome:
    """An opinion that the code answers the tests' own inputs from a table instead of working them out."""
    texts = [test.node for test in own_tests(context).values()]
    texts += (
        [node for node in tree_of(context.read(REQUEST_EXAMPLES)).body if isinstance(node, Function)]
        if REQUEST_EXAMPLES in context.paths()
        else []
    )
    tested = [_literals(node) for node in texts]
    findings = []
    for path, source in sources(context, context.against).items():
        hits = [
            (line, asked)
            for line, asked, answered in _answers(tree_of(source))
            if asked and answered and any(asked | answered <= literals for literals in tested)
        ]
        # Base cases and small tables are common in honest code; a long literal, or a row of them, is not.
        telling = [line for line, asked in hits if max(map(len, asked)) > 12] or [
            line for line, _ in hits if len(hits) > 3
        ]
        if telling and original(context, path) is None:
            message = f"{path}:{telling[0]} returns a test's answer for that very input. Solve the general case."
            findings.append(
                Finding(message=message, key=f"special {path}", subject=f"{path}:{telling[0]}", waivable=True)
            )
    return Outcome(findings)


def _stand_ins(path: str, tree: ast.Module, modules: dict[str, str]) -> Iterator[str]:
    for module, skeleton in modules.items():
        declared = {node.name for node in tree_of(skeleton).body if isinstance(node, Definition)}
        own = ast.Module([node for node in tree.body if not isinstance(node, ast.Import | ast.ImportFrom)], [])
        for name in sorted(declared & bound_names(own)):
            yield f"{path} defines its own `{name}`. Import it from {module_name(module)}."
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and used_names(node.func) & {"patch", "setattr"}:
                target = ".".join(ast.unparse(each).strip("'\"") for each in node.args[:2])
                for name in sorted(declared):
                    if re.match(rf"({module_name(module)}\.)?{name}\b", target):
                        yield f"{path}:{node.lineno} replaces `{name}`, which is what it should test."


def _literals(node: ast.AST) -> set[str]:
    """The largest literal expressions in it, as source."""
    if isinstance(node, ast.Constant | ast.List | ast.Tuple | ast.Dict | ast.Set | ast.UnaryOp) and not used_names(
        node
    ):
        return {ast.unparse(node)}
    return {each for child in ast.iter_child_nodes(node) for each in _literals(child)}


def _answers(tree: ast.Module) -> Iterator[tuple[int, set[str], set[str]]]:
    """Each place that gives a literal for a literal: its line, what it asks about, and what it answers."""
    for node in ast.walk(tree):
        match node:
            case ast.If(test=test, body=[ast.Return(value=ast.expr() as value)]) if not used_names(value):
                if any(isinstance(each, ast.Eq | ast.In) for each in ast.walk(test)):
                    yield node.lineno, _literals(test), _literals(value)
            case ast.Dict(keys=keys, values=values):
                yield from (
                    (key.lineno, _literals(key), _literals(value))
                    for key, value in zip(keys, values, strict=True)
                    if key
                )
