"""Third-party packages: a typed answer may declare them, and they are installed only if allowed."""

from ..board import digest
from ..board.messages import USER, Notice
from ..errors import Mistake
from ..workspace import Sandbox, clean_requirement, package_environment
from .context import TaskContext
from .people import put_question


def sandbox_for(context: TaskContext) -> Sandbox:
    """The run's sandbox, with the `packages` that its authority names, for its `language`."""
    run = context.current_run
    declared = (context.authority and context.authority.data) or {}
    names = sorted(map(str, declared.get("packages") or ()))
    language = declared.get("language", "python")
    if not names:
        return run.project.sandboxes.sandbox

    def install() -> Sandbox:
        allowed = {clean_requirement(name, language)[0] for name in run.crew.packages}
        if unlisted := [name for name in names if clean_requirement(name, language)[0] not in allowed]:
            text = f"Download and install {', '.join(unlisted)} for the sandbox? No install script is run."
            if put_question(context, f"packages/{digest(unlisted)}", text, USER, ("yes", "no")).choice != "yes":
                raise Mistake(f"The user does not allow {', '.join(unlisted)}. Do without.")
        run.board.post(Notice(topic="packages", text=f"Installing {', '.join(names)}, unless cached"))
        return run.project.sandboxes.sandbox.using(run.wait(package_environment(names, language)))

    return run.once(("packages", *names), install)
