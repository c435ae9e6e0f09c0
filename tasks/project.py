"""The parts of the software crew's work that need no model."""

import ast
import re

from crewboard import Context, Finding, Outcome, UsageError

from ._examples import find_examples
from ._language import language_of
from ._plan import REQUEST_EXAMPLES, is_overridden, spec_of
from ._python import Function, module_name, original, replace_lines, tree_of
from ._spec_text import render_readme
from ._suite import SUITE_SECONDS, tally, tests_in

_PYTEST_INI = "[pytest]\npythonpath = .\n"


def intake(context: Context) -> str:
    """Refuses a language that cannot be tested before anything is paid for, and runs any existing tests."""
    toolchain = language_of(context)
    if not toolchain.installed:
        program = toolchain.programs[0]
        raise UsageError(f"{toolchain.title} needs `{program}`, which is not on the PATH", f"install {program}")
    told = [] if toolchain.name == "python" else [f"The language is {toolchain.name}. {toolchain.guidance}"]
    if context.paths():
        baseline = context.test(timeout=SUITE_SECONDS)
        failing = ", ".join(case.id for case in baseline.failures[:5])
        told.append(f"Before any change: {tally(baseline)}." + (f" Failing already: {failing}" if failing else ""))
    return "\n".join(told)


def request_examples(context: Context) -> None:
    """The user's own examples as tests. No agent owns them, so no ruling can drop them."""
    functions = {
        node.name: (module_name(module["path"]), isinstance(node, ast.AsyncFunctionDef))
        for module in spec_of(context)["modules"]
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
        return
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
    context.write(REQUEST_EXAMPLES, text.rstrip("\n") + "\n")


def _is_inexact(expected: str) -> bool:
    """It holds a float, in a form that `pytest.approx` can compare."""
    value = ast.literal_eval(expected)
    parts = list(value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else [value])
    nested = any(isinstance(each, list | tuple | dict | set) for each in parts)
    return not nested and any(isinstance(each, float) for each in parts)


def packages_install(context: Context) -> Outcome:
    """The first use of the sandbox installs them. If the user or the index refuses, it is the spec that must change."""
    if spec_of(context).get("packages"):
        context.run("true")
    return Outcome()


def buildable(context: Context) -> Outcome:
    """Ends the run if product, or the request's own examples, show that it contradicts itself."""
    conflicts = [conflict] if (conflict := spec_of(context).get("conflict")) else []
    said: dict[str, str] = {}
    for example in find_examples(context.request):
        first = said.setdefault(example.call, example.expected)
        if ast.literal_eval(first) != ast.literal_eval(example.expected):
            conflicts.append(f"The request wants {example.call} to give both {first} and {example.expected}.")
    return Outcome([Finding(message=conflict) for conflict in conflicts])


def project_files(context: Context) -> None:
    """A README from the spec, if there is one, and what plain `pytest` needs to find the code."""
    toolchain, spec = language_of(context), spec_of(context)
    if toolchain.name == "python" and original(context, "pytest.ini") is None:
        nested = any(module["path"].startswith("src/") for module in spec.get("modules", ()))
        context.write("pytest.ini", _PYTEST_INI.replace(".", ". src") if nested else _PYTEST_INI)
    if spec.get("modules"):
        earlier = original(context, "README.md")
        name = re.split(r"[/.]", spec["modules"][0]["path"].removeprefix("src/"))[0]
        readme = render_readme(
            spec,
            "---\n" if earlier else f"# {name}\n",
            "pytest" if toolchain.name == "python" else toolchain.test_command,
        )
        context.write("README.md", f"{earlier}\n{readme}" if earlier else readme)


def nothing(context: Context) -> None:
    """For a task that is there only for its checks."""
