"""The worked examples in the request, as tests."""

import ast
import builtins
import re
import shlex
from collections import defaultdict
from collections.abc import Collection

from crewboard import Context, TestCase, TestRun

from .._files import is_test_file, original, text_of, visible_tasks
from .._plan import REQUEST_EXAMPLES, is_overridden, spec_of
from ..checks._example_runs import ExampleRun
from ..conflicts import binding_examples
from ._source import Function, module_name, replace_lines, tree_of
from ._tests import tests_in


def run_python_examples(context: Context) -> ExampleRun | None:
    """Run the request's examples, or return None if none is of a Python function that can be found."""
    if not (source := example_tests(context)):
        return None
    imported = set(re.findall(r"^from ([\w.]+) import", source, re.MULTILINE))
    if not imported <= {_module(context, path) for path in context.paths()}:
        return ExampleRun(is_for_another_part=True) if len(spec_of(context).get("parts", ())) > 1 else None
    undelivered = {} if REQUEST_EXAMPLES in context.paths() else {REQUEST_EXAMPLES: source}
    if (ran := _run(context, undelivered)).cause == "no tests" and undelivered:
        return None
    if context.project.is_repository and undelivered and not any("::" in case.id for case in ran.cases):
        return None  # A module may need its project's own set-up, such as Django's, even to be imported.

    def holding_before() -> set[str]:
        before = _run(context, {REQUEST_EXAMPLES: source}, visible_tasks(context))
        return {case.id for case in before.cases if case.outcome == "passed"} & {case.id for case in ran.failures}

    return ExampleRun(
        set(re.findall(r"^from [\w.]+ import (\w+)", source, re.MULTILINE)),
        {case.id: case.message for case in ran.failures if not is_overridden(context, case.id)},
        ran.summary,
        ran.problem,
        ran.cases,
        is_delivered=not undelivered,
        examples={
            f"{REQUEST_EXAMPLES}::{name}": example
            for name, test in tests_in(source).items()
            for example in binding_examples(context)
            if re.search(rf"(?<!\w){re.escape(example.call)}", test.text)
        },
        holding_before=holding_before,
    )


def _run(context: Context, changes: dict[str, str], without: Collection[str] = ()) -> TestRun:
    project = context.project
    if not project.test or ("pytest" in project.test and not project.folder):
        return context.test([REQUEST_EXAMPLES], changes, without=without)
    # The project's own command would not run such a file.
    imports = f"{shlex.quote(project.folder or '.')}:$PYTHONPATH"
    command = (
        f"PYTHONPATH={imports} COLUMNS=400 python -m pytest -q -rA --tb=no -c /dev/null --rootdir=. {REQUEST_EXAMPLES}"
    )
    output = context.run(f"{command} -p no:cacheprovider", changes, without=without).output
    claims = {
        name: test.text.split("\n", 1)[1].strip() for name, test in tests_in(changes.get(REQUEST_EXAMPLES, "")).items()
    }
    cases = [
        TestCase(id=f"{REQUEST_EXAMPLES}::{name}", outcome="passed")
        if outcome == "PASSED"
        else TestCase(id=f"{REQUEST_EXAMPLES}::{name}", outcome="failed", message=f"{claims.get(name, name)}\n{said}")
        for outcome, name, said in re.findall(r"^(PASSED|FAILED) \S*::(\w+)(?: - )?(.*)", output, re.MULTILINE)
    ]
    return TestRun(tuple(cases))


def request_examples(context: Context) -> None:
    """Write the user's own examples as tests. No agent owns them, so no ruling can drop them.

    A repository has its own style of tests, so there the examples are run but not delivered.
    """
    wanted = not context.project.is_repository or original(context, REQUEST_EXAMPLES)
    if wanted and (source := _new_source(context)):
        context.write(REQUEST_EXAMPLES, source)


def example_tests(context: Context) -> str:
    """Return the source of the tests that the request's examples make, or nothing if there are none."""
    return text_of(context, REQUEST_EXAMPLES) or _new_source(context)


def _functions(context: Context, names: set[str]) -> dict[str, tuple[str, bool]]:
    """Map each name to its module and whether it is `async`: by the spec, the change, or its one definition."""
    skeletons = {each["path"]: each["skeleton"] for each in spec_of(context).get("modules", ())}
    found: dict[str, tuple[str, bool]] = {}
    for paths in (skeletons, context.paths(context.task), context.paths()):
        homes = defaultdict(list)
        for path in paths if names - set(found) else ():
            source = skeletons[path] if paths is skeletons else text_of(context, path) or ""
            if path.endswith(".py") and not is_test_file(context, path) and any(name in source for name in names):
                for node in tree_of(source).body:
                    if isinstance(node, Function) and node.name in names:
                        homes[node.name].append((_module(context, path), isinstance(node, ast.AsyncFunctionDef)))
        found = {name: places[0] for name, places in homes.items() if len(places) == 1} | found
    return {name: home for name, home in found.items() if all(map(str.isidentifier, home[0].split(".")))}


def _module(context: Context, path: str) -> str:
    return module_name(path.removeprefix(f"{context.project.folder}/"))


def _new_source(context: Context) -> str:
    examples = binding_examples(context)
    functions = _functions(context, {example.function for example in examples})
    examples = [example for example in examples if example.function in functions]
    # Inside a built-in, nothing would await a coroutine.
    examples = [
        each for each in examples if each.call.partition("(")[0] == each.function or not functions[each.function][1]
    ]
    earlier = original(context, REQUEST_EXAMPLES) or '"""The examples in the request."""\n'
    outdated = [
        (test.first, test.last, "")
        for name, test in tests_in(earlier).items()
        if is_overridden(context, f"{REQUEST_EXAMPLES}::{name}")
    ]
    if not examples and not outdated:
        return ""
    first = max(map(int, re.findall(r"def test_example_(\d+)", earlier)), default=0) + 1
    imports, tests = set(), []
    for number, example in enumerate(examples, first):
        (home, is_async), call, expected = functions[example.function], example.call, example.expected
        imports.add(f"from {home} import {example.function}")
        if is_async:
            imports.add("import asyncio")
            call = f"asyncio.run({call})"
        if example.raises:
            imports.add("import pytest")
            tests.append(f"def test_example_{number}():\n{_expecting(example.raises, call)}")
            continue
        if _is_inexact(expected):
            imports.add("import pytest")
            expected = f"pytest.approx({expected})"
        tests.append(f"def test_example_{number}():\n    assert {call} == {expected}\n")
    header = "\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line)))
    text = "\n\n".join([f"{replace_lines(earlier, outdated)}\n{header}\n", *tests])
    return text.rstrip("\n") + "\n"


def _expecting(error: str, call: str) -> str:
    """Write the body of a test that expects an error. One that is not built in is matched by its name."""
    if hasattr(builtins, error):
        return f"    with pytest.raises({error}):\n        {call}\n"
    names = "[kind.__name__ for kind in raised.type.__mro__]"
    return f"    with pytest.raises(Exception) as raised:\n        {call}\n    assert {error!r} in {names}\n"


def _is_inexact(expected: str) -> bool:
    """Tell whether a literal holds a float, in a form that `pytest.approx` can compare."""
    value = ast.literal_eval(expected)
    parts = list(value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value])
    nested = any(isinstance(each, list | tuple | dict | set) for each in parts)
    return not nested and any(isinstance(each, float) for each in parts)
