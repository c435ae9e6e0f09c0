"""A project that no repository describes: the crew's authority gives its language, commands and packages."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..board import Board
from ..board.messages import Notice, Stack, Submission
from ..plugin import Project
from ..workspace import toolchains

PACKAGES = "packages"
"""The topic of the notices that record which packages, and which set-up command, may be used."""


def stack_of(authority: Submission | None, inherited: Stack | None) -> Stack:
    """Read an authority's `language`, `commands` and `packages`. What it leaves out is as in the revised run."""
    said: Mapping[str, Any] = (authority and authority.data) or {}
    earlier, commands, language = inherited or Stack(), said.get("commands"), str(said.get("language") or "")
    if language and earlier.language and language != earlier.language:
        earlier = Stack()
    given = commands if isinstance(commands, Mapping) else {}
    return Stack(
        language=language or earlier.language,
        commands=earlier.commands | {name: line for name, line in given.items() if line and isinstance(line, str)},
        packages=tuple(dict.fromkeys([*earlier.packages, *map(str, said.get("packages") or ())])),
        approved=earlier.approved,
    )


def described(project: Project, stack: Stack) -> Project:
    return replace(
        project,
        toolchain=toolchains().get(stack.language, project.toolchain),
        setup=stack.commands.get("setup"),
        test=stack.commands.get("test"),
        lint=stack.commands.get("lint"),
        start=stack.commands.get("start"),
        packages=stack.packages,
    )


def approved_on(board: Board, stack: Stack) -> set[str]:
    """Collect what the user has allowed, in this run or one that it revises."""
    notices = [each for each in board.all(Notice) if each.topic == PACKAGES]
    # In release 0.1, such a notice has no data, and is about the authority's packages.
    return {*stack.approved, *(name for each in notices for name in each.data.get("approved", stack.packages))}


def stack_left_by(parent: Board) -> Stack:
    """Return what a run hands on to one that revises it."""
    started = parent.started
    agreed = [each for each in parent.all(Submission) if each.task == started.crew.get("authority")]
    stack = stack_of(agreed[-1] if agreed else None, started.stack)
    return stack.model_copy(update={"approved": tuple(sorted(approved_on(parent, stack)))})
