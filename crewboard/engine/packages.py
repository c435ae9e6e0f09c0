"""Third-party packages: a typed answer may declare them, and they are installed only if allowed."""

from ..board import digest
from ..board.messages import USER, Notice
from ..errors import Mistake
from ..workspace import Sandbox, clean_requirement, package_environment
from .desk import Desk
from .people import put_question


def sandbox_for(desk: Desk) -> Sandbox:
    """The run's sandbox, with the `packages` that its authority names, for its `language`."""
    run = desk.engine
    declared = (desk.authority and desk.authority.data) or {}
    names = sorted(map(str, declared.get("packages") or ()))
    language = declared.get("language", "python")
    if not names:
        return run.sandbox

    def install() -> Sandbox:
        allowed = {clean_requirement(name, language)[0] for name in run.crew.packages}
        if unlisted := [name for name in names if clean_requirement(name, language)[0] not in allowed]:
            text = f"Download and install {', '.join(unlisted)} for the sandbox? No install script is run."
            if put_question(desk, f"packages/{digest(unlisted)}", text, USER, ("yes", "no")).choice != "yes":
                raise Mistake(f"The user does not allow {', '.join(unlisted)}. Do without.")
        run.board.post(Notice(topic="packages", text=f"Installing {', '.join(names)}, unless cached"))
        return run.sandbox.using(run.wait(package_environment(names, language)))

    return run.once(("packages", *names), install)
