"""The worked examples in the request, as tests."""

import ast
import re

from crewboard import Context, Finding, Outcome

from .._files import original, text_of
from .._outcomes import NO_EXAMPLES
from .._plan import REQUEST_EXAMPLES, is_overridden, spec_of
from ._examples import find_examples
from ._source import Function, module_name, replace_lines, tree_of
from ._tests import tests_in


def passes_examples(context: Context) -> Outcome:
    """The examples that the user gave hold. No arbiter is needed for these."""
    if not (source := example_tests(context)):
        return Outcome(not_run=NO_EXAMPLES)
    imported = set(re.findall(r"^from ([\w.]+) import", source, re.MULTILINE))
    if not imported <= {module_name(path) for path in context.paths()}:
        return Outcome(not_run="some examples are of another work item, so the integration check runs them")
    undelivered = {} if REQUEST_EXAMPLES in context.paths() else {REQUEST_EXAMPLES: source}
    ran = context.test([REQUEST_EXAMPLES], undelivered)
    if undelivered and ran.cause == "no tests":
        return Outcome(not_run=f"the project's test command does not run {REQUEST_EXAMPLES}")
    failures = [case for case in ran.failures if not is_overridden(context, case.id)]
    findings = [f"An example from the request fails: {case.message}" for case in failures[:3]]
    passed = sum(case.outcome == "passed" for case in ran.cases)
    told = [Finding(message=text) for text in findings or filter(None, [ran.problem])]
    # The verdict counts the tests of the delivered files.
    cases = () if undelivered and not told else ran.cases
    return Outcome(told, ran.summary, cases, passed / (len(ran.cases) + 1) if told else 1.0)


def request_examples(context: Context) -> None:
    """The user's own examples as tests. No agent owns them, so no ruling can drop them.

    A repository has its own style of tests, so there the examples are run but not delivered.
    """
    wanted = not context.project.is_repository or original(context, REQUEST_EXAMPLES)
    if wanted and (source := _new_source(context)):
        context.write(REQUEST_EXAMPLES, source)


def example_tests(context: Context) -> str:
    """Return the source of the tests that the request's examples make, or nothing if there are none."""
    return text_of(context, REQUEST_EXAMPLES) or (_new_source(context) if context.project.is_repository else "")


def _new_source(context: Context) -> str:
    project = context.project
    if project.test and (project.folder or "pytest" not in project.test):
        return ""  # The project's own command would not run such a file.
    functions = {
        node.name: (module_name(module["path"]), isinstance(node, ast.AsyncFunctionDef))
        for module in spec_of(context).get("modules", ())
        for node in tree_of(module["skeleton"]).body
        if isinstance(node, Function)
    }
    examples = [example for example in find_examples(context.request) if example.function in functions]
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
        if _is_inexact(expected):
            imports.add("import pytest")
            expected = f"pytest.approx({expected})"
        tests.append(f"def test_example_{number}():\n    assert {call} == {expected}\n")
    header = "\n".join(sorted(imports, key=lambda line: (line.startswith("from"), line)))
    text = "\n\n".join([f"{replace_lines(earlier, outdated)}\n{header}\n", *tests])
    return text.rstrip("\n") + "\n"


def _is_inexact(expected: str) -> bool:
    """It holds a float, in a form that `pytest.approx` can compare."""
    value = ast.literal_eval(expected)
    parts = list(value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value])
    nested = any(isinstance(each, list | tuple | dict | set) for each in parts)
    return not nested and any(isinstance(each, float) for each in parts)
