"""The parts of the software crew's work that need no model."""

from crewboard import Context, Finding, Outcome, UsageError

from ._language import language_of
from ._plan import spec_of
from .conflicts import settle_examples, unsettled_examples


def intake(context: Context) -> str:
    """Refuse a language that cannot be tested, settle examples and run the baseline, before any model is paid."""
    toolchain = language_of(context)
    if not toolchain.installed:
        program = toolchain.programs[0]
        raise UsageError(f"{toolchain.title} needs `{program}`, which is not on the PATH", f"install {program}")
    project = context.project
    lines = settle_examples(context)
    if not (project.is_repository and project.test):
        lines += [f"The language is {toolchain.name}. {toolchain.guidance}"] * (toolchain.name != "python")
        return "\n".join(lines)
    baseline = context.baseline()
    failing = ", ".join(case.id for case in baseline.failures[:8])
    lines += [f"The tests run with `{project.test}`. Before any change: {baseline.summary}."]
    lines += [f"Failing already: {failing}"] * bool(failing)
    lines += [f"The linter runs with `{project.lint}`."] * bool(project.lint)
    return "\n".join(lines)


def packages_install(context: Context) -> Outcome:
    """Install the spec's packages by using the sandbox. If the user or the index refuses, the spec must change."""
    if spec_of(context).get("packages"):
        context.run("true")
    return Outcome()


def buildable(context: Context) -> Outcome:
    """Ends the run if the spec or the request's examples hold a conflict that nobody has settled."""
    conflicts = [conflict] if (conflict := spec_of(context).get("conflict")) else []
    return Outcome([Finding(message=text) for text in [*conflicts, *unsettled_examples(context)]])


def nothing(context: Context) -> None:
    """Do nothing, for a task that is there only for its checks."""
