"""The project that a run works on: its commands, its settings, and the sandbox that is fitted out for it."""

from ..board import Board
from ..board.messages import Notice
from ..plugin import Project
from ..settings import PROJECT_FILE
from ..workspace import ProjectSandbox, Sandbox, Tree, find_commands, read_project_settings

SUITE_SECONDS = 600
SET_UP = "setup"
"""The topic of the notice that records an approved set-up command."""


def approved_set_up(board: Board) -> str | None:
    """Return the set-up command that the user last approved, or else the one that they typed."""
    approved = [notice.data["command"] for notice in board.all(Notice) if notice.topic == SET_UP]
    repo = board.started.repo
    return next(reversed(approved), None) or (repo.setup_command if repo else None)


class OpenProject:
    """This class holds a project's commands, settings and sandboxes.

    A command comes from the user's flag, or else the project's settings, or else its toolchain.
    """

    def __init__(self, board: Board, base: Tree, sandbox: Sandbox) -> None:
        self._board, repo = board, board.started.repo
        change = board.started.change or {}
        # A change that is being judged has no say in how it is judged.
        folder = repo.path if repo and PROJECT_FILE not in change else None
        self.settings = settings = read_project_settings(folder, base)
        test = (repo and repo.test_command) or settings.test
        found = find_commands(base, test)
        if change and not found.test:
            found = find_commands(base.overlay(change))
        self.needs_packages = found.needs_packages
        self.description = Project(
            toolchain=found.toolchain,
            setup=(repo.setup_command or settings.setup or found.setup) if repo else None,
            test=(test or found.test) if repo else None,
            lint=(repo.lint_command or settings.lint or found.lint) if repo else None,
            start=(settings.start or found.start) if repo else None,
            folder=found.folder,
            timeout=settings.timeout or SUITE_SECONDS,
            is_repository=repo is not None,
        )
        described = self.description
        lines = [line for line in (described.setup, described.test, described.lint, described.start) if line]
        self.sandboxes = ProjectSandbox(sandbox, repo, base, settings, lines, found.folder)
        self.is_set_up = False
        self._bare = sandbox
        self._set_up_afresh: list[ProjectSandbox] = []

    def close(self) -> None:
        for each in (self.sandboxes, *self._set_up_afresh):
            each.close()

    async def set_up_afresh(self, tree: Tree, command: str) -> Sandbox:
        """Return a sandbox with nothing but what the command installs for these files. Raises `SetUpFailed`."""
        self._set_up_afresh.append(fresh := ProjectSandbox(self._bare, None, tree, self.settings))
        await fresh.set_up(command)
        return fresh.sandbox

    async def open(self) -> None:
        """Run the set-up if that needs no approval: the user typed or approved it, or it is in the cache."""
        declared = self.description.setup
        if command := approved_set_up(self._board):
            await self.set_up(command)
        elif declared and not self.sandboxes.has_environment and self.sandboxes.is_set_up(declared):
            await self.set_up(declared)
        known = {notice.text for notice in self._board.all(Notice)}
        self._board.post_all([Notice(topic="repo", text=text) for text in self.sandboxes.notices if text not in known])

    async def set_up(self, command: str) -> None:
        cached = self.sandboxes.is_set_up(command)
        text = (
            f"Using the cached set-up: {command}" if cached else f"Setting the project up, with the network: {command}"
        )
        self._board.post(Notice(topic=SET_UP, text=text, data={"command": command}))
        await self.sandboxes.set_up(command)
        self.is_set_up = True
