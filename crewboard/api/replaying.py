"""Running a finished run again from its journal, and telling what differs."""

from collections import Counter
from contextlib import closing
from pathlib import Path

from ..board import Board, SqliteJournal
from ..board.messages import RUNNER, VERDICTS, CheckResult, Ended, Ruling, Submission
from ..board.views import ending
from ..errors import UsageError
from ..report import open_board
from ..version import VERSION
from ..workspace.temporary import temporary_folder
from .driver import Driver
from .options import Options


async def replay(folder: Path, options: Options) -> tuple[Ended, list[str]]:
    """Run it again with every reply from its journal, and every check for real. Returns the ending and what differs."""
    recorded = open_board(folder)
    before = ending(recorded)
    if before is None or before.status not in VERDICTS:
        raise UsageError(f"{folder.name} has not finished, so there is no outcome to compare", "crew resume")
    driver = await Driver.for_resume(recorded, options)
    driver.recorded = recorded
    with closing(SqliteJournal(":memory:", create=True)) as journal, temporary_folder() as scratch:
        journal.put(map(recorded.journal.get, recorded.started.contents))
        board = Board(journal)
        board.masks.include(recorded.masks)  # The user's folder may no longer hold what the run masked.
        await driver.drive(board, Path(scratch), [recorded.started])
        # A rejection that was resumed is part of the way that the run went, and so is a ruling on the environment.
        stops: Counter[str] = Counter(ended.status for ended in recorded.all(Ended)[:-1] if ended.status in VERDICTS)
        stops["paused"] = sum(ruling.at_fault == "environment" for ruling in recorded.all(Ruling))
        while stops[status := board.all(Ended)[-1].status]:
            stops[status] -= 1
            await driver.drive(board, Path(scratch))
    after = ending(board)
    assert after is not None
    return after, _differences(recorded, before, board, after)


def _differences(recorded: Board, before: Ended, board: Board, after: Ended) -> list[str]:
    found = []
    if before.status != after.status:
        found.append(f"it was {before.status}, and is now {after.status}: {after.reason}")
    then, now = _verdicts(recorded), _verdicts(board)
    for check in now:
        if now[check] != then.get(check, now[check])[: len(now[check])] and now[check][-1] != then[check][-1]:
            found.append(f"the check {check} now {'passes' if now[check][-1] else 'fails'}")
    paths = sorted((before.files.keys() | after.files.keys()) - _version_dependent_files(recorded, board))
    return found + [f"{path} differs" for path in paths if before.files.get(path) != after.files.get(path)]


def _version_dependent_files(recorded: Board, board: Board) -> set[str]:
    """List the files that the runner itself wrote, if the run was another version's, which words them differently."""
    if recorded.started.version == VERSION:
        return set()
    submissions = [*recorded.all(Submission), *board.all(Submission)]
    return {path for each in submissions if each.author == RUNNER for path in each.files}


def _verdicts(board: Board) -> dict[str, list[bool]]:
    verdicts: dict[str, list[bool]] = {}
    for result in board.all(CheckResult):
        verdicts.setdefault(f"{result.check} of {result.task}", []).append(result.passed)
    return verdicts
