"""Finding runs, and reading them without disturbing the process that drives one."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from ..errors import UsageError
from ..version import RUN_FORMAT

if TYPE_CHECKING:
    from ..board import Board

DEFAULT_OUT = Path("crew-output")
JOURNAL = "journal.sqlite"
RECEIPTS = "applied.json"
KNOWN_JOURNALS = (1, 2)
"""These formats are named here again, because listing runs must not pay for the import of the board."""


class Runs(Protocol):
    """A place that holds runs. Its `str` names it for the user."""

    def ids(self) -> list[str]:
        """Return the ids of the runs, oldest first."""

    def board(self, run: str) -> "Board":
        """Return a run's board, which is read-only and holds nothing that needs to be closed."""

    def running(self, run: str) -> bool: ...

    def summary(self, run: str) -> dict[str, Any]:
        """Return what a run's run.json would hold now."""

    def folder(self, run: str) -> Path | None:
        """Return the folder with a run's files, or None if they are not on this machine."""


class FolderRuns:
    """The runs under an output folder."""

    def __init__(self, out: Path) -> None:
        self.out = out

    def __str__(self) -> str:
        return str(self.out)

    def ids(self) -> list[str]:
        found = []
        for journal in self.out.glob(f"*/{JOURNAL}"):
            run = journal.parent
            # An id gives the start to the second; among runs of one second, the folder's last change decides.
            with suppress(FileNotFoundError):
                found.append((run.name[:15], run.stat().st_mtime_ns, run.name))
        return [name for *_, name in sorted(found)]

    def folder(self, run: str) -> Path:
        return self.out / run

    def board(self, run: str) -> "Board":
        return open_board(self.folder(run))

    def running(self, run: str) -> bool:
        import fcntl

        # filelock is not used here, because it would create, truncate or remove the driver's file.
        try:
            with (self.folder(run) / ".lock").open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def summary(self, run: str) -> dict[str, Any]:
        if written := self._saved_summary(run):
            return written
        from .record import summary

        # Asked first, so that a run that ends in between is not taken for a killed one.
        running = self.running(run)
        return summary(self.board(run), running=running)

    def _saved_summary(self, run: str) -> dict[str, Any] | None:
        """Return run.json's content, or None if it is missing, damaged, an earlier version's, or out of date."""
        folder = self.folder(run).absolute()
        try:
            record: dict[str, Any] = json.loads((folder / "run.json").read_bytes())
            with closing(sqlite3.connect(f"{(folder / JOURNAL).as_uri()}?mode=ro", uri=True)) as journal:
                posted = journal.execute("SELECT max(id) FROM entries").fetchone()[0]
                known = journal.execute("PRAGMA user_version").fetchone()[0] in KNOWN_JOURNALS
            known &= "resume_with" in record  # An earlier version wrote fewer keys.
            return record if known and record["format"] == RUN_FORMAT and record["messages"] == posted else None
        except (OSError, ValueError, LookupError, TypeError, sqlite3.Error):
            return None


def listing(runs: Runs, ids: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Yield each run's summary. One that cannot be read is listed as an error, and hides no other."""
    for run in ids:
        try:
            yield runs.summary(run) | {"id": run}
        except Exception as error:
            from ..board import JournalError

            if not isinstance(error, JournalError):
                raise
            yield {"format": RUN_FORMAT, "id": run, "status": "error", "reason": str(error)}


def open_board(folder: Path) -> "Board":
    """Open a run's board read-only. Its `refresh` follows a run that is working."""
    from ..board import Board
    from .reading import ReadOnlyJournal

    return Board(ReadOnlyJournal(folder / JOURNAL))


def choose_run(runs: Runs, wanted: str | None) -> str:
    """Return the run whose id is `wanted`, or the only one whose id contains it.

    Without `wanted`, return the latest.
    """
    ids = runs.ids()
    if not ids:
        raise UsageError(f"there are no runs in {runs}", 'start one with: crew kickoff "...", or give --out DIR')
    if not wanted:
        return ids[-1]
    matches = [wanted] if wanted in ids else [run for run in ids if wanted in run]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise UsageError(f"{wanted!r} matches {len(matches)} runs", f"say more of the id; the latest is {matches[-1]}")
    from difflib import get_close_matches

    near = get_close_matches(wanted, ids, n=1)
    hint = f"did you mean {near[0]}?" if near else "crew runs lists them"
    raise UsageError(f"there is no run {wanted!r} in {runs}", hint)


def find_run(out: Path, run: str | None) -> Path:
    """Return the folder of a run, given its id, a unique part of that, its folder's path, or None for the latest."""
    if run and (out / run / JOURNAL).is_file():
        folder = out / run
    elif run and (Path(run) / JOURNAL).is_file():
        folder = Path(run)
    else:
        return out / choose_run(FolderRuns(out), run)
    # Callers take the folder's name for the id, which `.` and `..` would not give.
    return folder.resolve() if folder.name in ("", os.pardir) else folder
