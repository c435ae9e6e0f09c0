"""The parts of the software crew's work that need no model."""

import ast
import re

from crewboard import Context, Finding, Outcome, UsageError

from ._examples import find_examples
from ._language import language_of
from ._plan import REQUEST_EXAMPLES, spec_of
from ._python import Function, module_name, original, tree_of
from ._spec_text import render_readme
from ._suite import SUITE_SECONDS, tally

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
    homes = {
        node.name: module_name(module["path"])
        for module in spec_of(context)["modules"]
        for node in tree_of(module["skeleton"]).body
        if isinstance(node, Function)
    }
    examples = [example for example in find_examples(context.request) if example.function in homes]
    if not examples:
        return
    earlier = original(context, REQUEST_EXAMPLES) or '"""The examples in the request."""\n'
    inexact = [any(isinstance(getattr(n, "value", 0), float) for n in ast.walk(tree_of(e.expected))) for e in examples]
    imports = {f"from {homes[example.function]} import {example.function}" for example in examples}
    header = "\n".join([*["import pytest"] * any(inexact), *sorted(imports)])
    tests = []
    for number, (example, approximate) in enumerate(
        zip(examples, inexact, strict=True), earlier.count("\ndef test_") + 1
    ):
        flat = len(re.findall(r"[\[({]", example.expected)) < 2
        expected = f"pytest.approx({example.expected})" if approximate and flat else example.expected
        tests.append(f"def test_example_{number}():\n    assert {example.call} == {expected}\n")
    context.write(REQUEST_EXAMPLES, "\n\n".join([f"{earlier}\n{header}\n", *tests]))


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
