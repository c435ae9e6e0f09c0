"""Third-party packages: a typed answer may declare them, and they are installed only if allowed."""

from ..board import digest
from ..board.messages import USER, Notice
from ..workspace import Sandbox, package_environment
from .desk import Desk
from .people import put_question


def sandbox_for(desk: Desk) -> Sandbox:
    """The run's sandbox, with the `packages` that its authority names, for its `language`."""
    run = desk.engine
    authority = run.state.current(run.crew.authority)
    declared = (authority and authority.data) or {}
    names = sorted(map(str, declared.get("packages") or ()))
    if not names:
        return run.sandbox

    def install() -> Sandbox:
        if unlisted := [name for name in names if name not in run.crew.packages]:
            text = f"Download and install {', '.join(unlisted)} for the sandbox? No install script is run."
            if put_question(desk, f"packages/{digest(unlisted)}", text, USER, ("yes", "no")).choice != "yes":
                return run.sandbox
        run.board.post(Notice(topic="packages", text=f"Installing {', '.join(names)}, unless cached"))
        return run.sandbox.using(run.wait(package_environment(names, declared.get("language", "python"))))

    return run.once(("packages", *names), install)
