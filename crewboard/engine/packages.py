"""This module installs the packages that a typed answer or a manifest declares, once the user allows them."""

from collections.abc import Iterable
from contextlib import suppress

from ..board import digest
from ..board.messages import USER, Notice
from ..errors import Mistake
from ..workspace import Sandbox, Tree, clean_requirement, find_commands, package_environment
from ..workspace.manifests import WITHOUT_SCRIPTS, declared_packages, only_installs
from ..workspace.set_up import SetUpFailed
from .context import TaskContext
from .new_project import PACKAGES, approved_on
from .questions import put_question

_FRESH_SET_UP = "fresh set-up"
"""The topic of the notice that a new project's own set-up command has run."""
_IN_THE_SANDBOX = "pytest"


def sandbox_for(context: TaskContext) -> Sandbox:
    """Return the run's sandbox with the packages. At the gate, a new project has only what its own set-up installs."""
    run = context.current_run
    if not (wanted := _wanted(context)):
        return run.project.sandboxes.sandbox
    if context.is_at_the_gate and any(each.topic == _FRESH_SET_UP for each in run.board.all(Notice)):
        return _set_up(context)[1]
    requirements = sorted(wanted.values())

    def install() -> Sandbox:
        _require_approval(context, wanted, "" if context.project.is_repository else context.project.setup or "")
        environment = package_environment(requirements, _language(context))
        return run.project.sandboxes.sandbox.using(run.wait(environment))

    return run.once(("packages", *requirements), install)


def set_up(context: TaskContext) -> str:
    """Run a new project's set-up on its manifests alone, and return the command. One without packages needs none."""
    if context.project.is_repository or not _spec_lists_packages(context):
        return ""
    # Unlike the sandbox, the project's user would get all that is written there.
    declared = dict(clean_requirement(each, _language(context)) for each in _declared(context, context.files.tree))
    if missing := [name for name in _wanted(context) if name not in declared]:
        raise Mistake(f"The project needs {', '.join(missing)}, which its manifest does not declare. Add that.")
    return _set_up(context)[0] if _wanted(context) else ""


def _set_up(context: TaskContext) -> tuple[str, Sandbox]:
    run, tree = context.current_run, context.files.tree
    command = context.project.setup or find_commands(tree).setup or ""
    if not command:
        raise Mistake("The project has packages, and no manifest from which a set-up could install them.")
    _require_approval(context, _wanted(context), command)

    def install() -> Sandbox:
        text = f"Setting the project up afresh, unless cached: {command}"
        if all(each.text != text for each in run.board.all(Notice)):
            run.board.post(Notice(topic=_FRESH_SET_UP, text=text))
        try:
            return run.wait(run.project.set_up_afresh(tree, WITHOUT_SCRIPTS + command))
        except SetUpFailed as failure:
            if failure.is_the_networks:
                raise
            raise Mistake(f"In a fresh folder, {failure.message.replace(WITHOUT_SCRIPTS, '')}") from None

    return command, run.once((_FRESH_SET_UP, command, digest(dict(tree.hashes))), install)


def _wanted(context: TaskContext) -> dict[str, str]:
    """Map each package's name to its requirement. A manifest's version outranks the authority's."""
    said = (context.authority and context.authority.data) or {}
    # Once an earlier run's packages are in a manifest, a revision may drop them from it.
    named = said.get("packages") if _declared(context, context.current_run.base) else context.stack.packages
    wanted = dict(clean_requirement(str(each), _language(context)) for each in named or ())
    for each in _declared(context, context.files.tree):
        with suppress(Mistake):  # `set_up` tells the manifest's author.
            wanted.update([clean_requirement(each, _language(context))])
    return {name: requirement for name, requirement in wanted.items() if name != _IN_THE_SANDBOX}


def _declared(context: TaskContext, tree: Tree) -> list[str]:
    is_new = _spec_lists_packages(context) and not context.project.is_repository
    return declared_packages(tree, context.project.toolchain.installer) if is_new else []


def _spec_lists_packages(context: TaskContext) -> bool:
    return "packages" in ((context.authority and context.authority.data) or {})


def _language(context: TaskContext) -> str:
    return context.stack.language or "python"


def _require_approval(context: TaskContext, packages: Iterable[str], setup: str) -> None:
    """Ask about all that the crew does not list and the user has not allowed yet. Raises `Mistake` if they refuse."""
    run = context.current_run
    approved = approved_on(run.board, context.stack)
    commands = [setup] if setup and not only_installs(setup) else []
    known = set()
    for each in (*run.crew.packages, *approved):
        with suppress(Mistake):
            known.add(clean_requirement(each, _language(context))[0])
    names, unasked = sorted(set(packages) - known), [each for each in commands if each not in approved]
    if names or unasked:
        lines = [f"Download and install {', '.join(names)} for the sandbox? No install script is run."] * bool(names)
        lines += [f"Let the project's set-up, `{each}`, run in the sandbox with the network on?" for each in unasked]
        key = f"packages/{digest(names, *unasked)}"
        if put_question(context, key, "\n".join(lines), USER, ("yes", "no")).choice != "yes":
            raise Mistake(f"The user does not allow {', '.join([*names, *unasked])}. Do without.")
    if new := sorted({*packages, *commands} - approved):
        text = f"Installing {', '.join(sorted(packages))}, unless cached"
        run.board.post(Notice(topic=PACKAGES, text=text, data={"approved": new}))
