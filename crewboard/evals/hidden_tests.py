"""Running hidden tests on a change to an existing project, through that project's own command."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from ..board import Board, SqliteJournal
from ..board.messages import Repository, Started
from ..engine import OpenProject
from ..plugin import TestRun
from ..workspace import Sandbox, run_tests, snapshot

Files = Mapping[str, str | bytes | None]
"""This maps a path to its content, or to None for a file that is deleted."""


async def run_in_project(commands: Mapping[str, Any], changed: Files, hidden: Files, sandbox: Sandbox) -> TestRun:
    """Run the `hidden` tests on a copy of a project that has the `changed` files.

    `commands` has the project's folder as `repo`, with its `test_command` and `setup_command`.
    """
    with closing(SqliteJournal(":memory:", create=True)) as journal:
        base, board = snapshot(commands["repo"], journal), Board(journal)
        given = {name: commands[name] for name in ("test_command", "setup_command")}
        repo = base.describe(Repository(path=str(commands["repo"]), **given))
        board.post(Started(run="grading", version="", request="", crew={}, repo=repo))
        contents = {
            path: text.encode() if isinstance(text, str) else text for path, text in {**changed, **hidden}.items()
        }
        tree = base.overlay({path: None if each is None else base.store_bytes(each) for path, each in contents.items()})
        project = OpenProject(board, base, sandbox)
        try:
            await project.open()
            described = project.description
            targets = [path for path in hidden if path in tree and described.toolchain.is_test(path)]
            return await run_tests(
                project.sandboxes.sandbox, tree, command=described.test, targets=targets, timeout=described.timeout
            )
        finally:
            project.close()
