"""What a run changes for the user. One that revises earlier runs carries their changes too."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..board import Board
from ..errors import CrewError
from .runs import Runs


@dataclass(frozen=True)
class Lineage:
    boards: list[Board]
    """The run's own, then its parent's, and so on."""
    before: Mapping[str, str]
    """Path to hash: the repository as it was or, without one, what this run began with."""
    after: Mapping[str, str | None]
    """The paths to write, or with None to remove."""

    def versions(self, path: str) -> set[str | None]:
        """What the user may have there without having edited it: the original, or an earlier run's work."""
        return {board.started.base.get(path) for board in self.boards}

    def content(self, hashed: str) -> bytes:
        holders = (board for board in self.boards[1:] if hashed in board.started.base.values())
        return next(holders, self.boards[0]).journal.get(hashed)


def lineage(runs: Runs, run: str, record: Mapping[str, Any]) -> Lineage:
    boards, known = [runs.board(run)], set(runs.ids()) - {run}
    started = boards[0].started
    while (parent := boards[-1].started.parent) in known:
        known.remove(parent)
        boards.append(runs.board(parent))
    if parent and started.repo:
        raise CrewError(
            f"this run builds on the changes of {parent}, which is not in {runs}",
            "put that run's folder beside this one",
        )
    bases = [board.started.base for board in boards]
    inherited = {
        path: started.base.get(path)
        for base in bases[1:]
        for path in {*base, *started.base}
        if base.get(path) != started.base.get(path)
    }
    after = {**inherited, **record["files"], **dict.fromkeys(record["deleted"])}
    return Lineage(boards, bases[-1] if started.repo else started.base, after)
