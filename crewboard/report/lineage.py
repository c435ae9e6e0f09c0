"""Works out what a run changes for the user, together with the changes of the runs that it revises."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..board import Board
from ..errors import CrewError
from .runs import FolderRuns, open_board


@dataclass(frozen=True)
class Lineage:
    boards: list[Board]
    """These are the run's own board, then its parent's, and so on."""
    before: Mapping[str, str]
    """This maps paths to hashes in the repository as it was or, without one, in the files that this run began with."""
    after: Mapping[str, str | None]
    """This maps each path to the hash to write there, or to None if it is to be removed."""

    def versions(self, path: str) -> set[str | None]:
        """Return the hashes that a path may have if the user has not edited it: the original, or an earlier run's."""
        return {board.started.base.get(path) for board in self.boards}

    def content(self, hashed: str) -> bytes:
        holders = (board for board in self.boards[1:] if hashed in board.started.base.values())
        return next(holders, self.boards[0]).journal.get(hashed)


def lineage_in(folder: Path | None, board: Board, record: Mapping[str, Any]) -> Lineage:
    """Follow a run back through those that it revises, whose folders lie beside its own."""
    boards, started = [board], board.started
    known = set(FolderRuns(folder.parent).ids()) - {folder.name} if folder and started.parent else set()
    while folder and (parent := boards[-1].started.parent) in known:
        known.remove(parent)
        boards.append(open_board(folder.with_name(parent)))
    if (missing := boards[-1].started.parent) and started.repo:
        raise CrewError(
            f"this run builds on the changes of {missing}, which is not beside it",
            "put that run's folder beside this one",
        )
    return lineage_of(boards, record)


def lineage_of(boards: list[Board], record: Mapping[str, Any]) -> Lineage:
    started = boards[0].started
    bases = [board.started.base for board in boards]
    inherited = {
        path: started.base.get(path)
        for base in bases[1:]
        for path in {*base, *started.base}
        if base.get(path) != started.base.get(path)
    }
    after = {**inherited, **record["files"], **dict.fromkeys(record["deleted"])}
    return Lineage(boards, bases[-1] if started.repo else started.base, after)
