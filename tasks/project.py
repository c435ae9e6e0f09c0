"""The parts of the software crew's work that need no model."""

import re

from crewboard import Context, Finding, Outcome, UsageError

from ._files import original
from ._language import language_of
from ._plan import files_of, spec_of
from ._spec_text import render_readme
from .conflicts import settle_examples, unsettled_examples

_PYTEST_INI = "[pytest]\npythonpath = .\n"


def intake(context: Context) -> str:
    """Before anything is paid for: refuses a language that cannot be tested, settles examples, runs the baseline."""
    toolchain = language_of(context)
    if not toolchain.installed:
        program = toolchain.programs[0]
        raise UsageError(f"{toolchain.title} needs `{program}`, which is not on the PATH", f"install {program}")
    project = context.project
    told = settle_examples(context)
    if not project.test:
        told += [f"The language is {toolchain.name}. {toolchain.guidance}"] * (toolchain.name != "python")
        return "\n".join(told)
    baseline = context.baseline()
    failing = ", ".join(case.id for case in baseline.failures[:8])
    told += [f"The tests run with `{project.test}`. Before any change: {baseline.summary}."]
    told += [f"Failing already: {failing}"] * bool(failing)
    told += [f"The linter runs with `{project.lint}`."] * bool(project.lint)
    return "\n".join(told)


def packages_install(context: Context) -> Outcome:
    """The first use of the sandbox installs them. If the user or the index refuses, it is the spec that must change."""
    if spec_of(context).get("packages"):
        context.run("true")
    return Outcome()


def buildable(context: Context) -> Outcome:
    """Ends the run if the spec or the request's examples hold a conflict that nobody has settled."""
    conflicts = [conflict] if (conflict := spec_of(context).get("conflict")) else []
    return Outcome([Finding(message=text) for text in [*conflicts, *unsettled_examples(context)]])


def project_files(context: Context) -> None:
    """A README from the spec, if there is one, and what plain `pytest` needs to find the code."""
    toolchain, spec = language_of(context), spec_of(context)
    if toolchain.name == "python" and original(context, "pytest.ini") is None:
        nested = any(path.startswith("src/") for path in files_of(context))
        context.write("pytest.ini", _PYTEST_INI.replace(".", ". src") if nested else _PYTEST_INI)
    is_the_developers = any("/README.md" in part["code"] for part in spec.get("parts", ()))
    if files_of(context) and not is_the_developers:
        earlier = original(context, "README.md")
        name = re.split(r"[/.]", files_of(context)[0].removeprefix("src/"))[0]
        readme = render_readme(
            spec,
            "---\n" if earlier else f"# {name}\n",
            "pytest" if toolchain.name == "python" else toolchain.test_command,
        )
        context.write("README.md", f"{earlier}\n{readme}" if earlier else readme)


def nothing(context: Context) -> None:
    """For a task that is there only for its checks."""
