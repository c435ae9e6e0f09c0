"""Reads a run's journal without disturbing the process that writes it."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from ..board import JournalError, SqliteJournal


class ReadOnlyJournal:
    """Opens the journal anew for each read.

    A connection left open would keep the driver from merging SQLite's write-ahead log into the one file.
    """

    def __init__(self, path: Path) -> None:
        self._path = path.absolute()

    def entries(self, after: int = 0) -> list[str]:
        with closing(SqliteJournal(self._path, readonly=True)) as journal:
            return journal.entries(after)

    def get(self, digest: str) -> bytes:
        with closing(SqliteJournal(self._path, readonly=True)) as journal:
            return journal.get(digest)

    def append(self, first_id: int, entries: list[str]) -> None:
        raise JournalError(f"{self._path} was opened for reading only")

    def put(self, contents: Iterable[bytes]) -> list[str]:
        raise JournalError(f"{self._path} was opened for reading only")

    def require_room(self) -> None:
        raise JournalError(f"{self._path} was opened for reading only")

    def close(self) -> None:
        """Close nothing, because no connection stays open."""
