"""Where a board is kept: its entries in order, and file contents by hash."""

import errno
import hashlib
import os
import resource
import shutil
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

FORMAT = 2
FILE_NAME = "journal.sqlite"
RESERVE_BYTES = 1_000_000
"""This much of the disk is held back while calls are made, for the replies that are under way when it fills up."""


class JournalError(Exception):
    """The journal cannot be read or written. The text is one line for the user."""


class Conflict(JournalError):
    """Something else has been stored under that id or key."""


class DiskFull(JournalError):
    """The journal's disk takes no more. All that is stored is whole."""


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def require_known_format(found: int, where: object) -> None:
    if found > FORMAT:
        raise JournalError(
            f"{where} has journal format {found}, newer than this crewboard's {FORMAT}: upgrade crewboard"
        )


def _room_in(journal: Path) -> float:
    """Return how many more bytes the journal can take, by its disk and by the limit on a file's size."""
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
    free = shutil.disk_usage(journal.parent).free
    if limit == resource.RLIM_INFINITY:
        return free
    return min(free, limit - max(file.stat().st_size for file in journal.parent.glob(f"{journal.name}*")))


def _allocate(reserve: Path) -> None:
    with reserve.open("wb") as file:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, RESERVE_BYTES)
        else:
            file.write(bytes(RESERVE_BYTES))


class Journal(Protocol):
    """A journal stores a board's entries and files, from any thread.

    A write is durable when it returns. Failures are `JournalError`.
    """

    def append(self, first_id: int, entries: list[str]) -> None:
        """Store JSON entries under consecutive ids, all or none. An id that is taken raises `Conflict`."""

    def entries(self, after: int = 0) -> list[str]: ...

    def put(self, contents: Iterable[bytes]) -> list[str]:
        """Store file contents, and return their hashes."""

    def get(self, digest: str) -> bytes: ...

    def require_room(self) -> None:
        """Raise `DiskFull` unless a model's reply could be stored. Call this before paying for one."""

    def close(self) -> None: ...


class SqliteJournal:
    """A journal in one file."""

    def __init__(self, path: Path | str, *, create: bool = False, readonly: bool = False) -> None:
        self._path = path
        self._lock = threading.Lock()
        self._reserve = None if readonly or path == ":memory:" else Path(path).absolute().with_name(".reserve")
        self._holds_reserve = False
        mode = "rwc" if create else "ro" if readonly else "rw"
        address = "file::memory:" if path == ":memory:" else f"{Path(path).absolute().as_uri()}?mode={mode}"
        with self._guarded():
            self._db = sqlite3.connect(address, uri=True, check_same_thread=False, timeout=30)
            found = self._db.execute("PRAGMA user_version").fetchone()[0]
            require_known_format(found, path)
            self._writing, self._is_outdated = not readonly, 0 < found < FORMAT
            if self._writing:
                self._db.execute("PRAGMA journal_mode = WAL")
                self._db.execute("PRAGMA synchronous = FULL")
            if create and not found:
                self._db.executescript(
                    "BEGIN; CREATE TABLE entries (id INTEGER PRIMARY KEY, body TEXT NOT NULL);"
                    "CREATE TABLE contents (hash TEXT PRIMARY KEY, body BLOB NOT NULL);"
                    f"PRAGMA user_version = {FORMAT}; COMMIT;"
                )

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.Error as error:
                kind = Conflict if isinstance(error, sqlite3.IntegrityError) else JournalError
                if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL:
                    kind = DiskFull
                raise kind(f"cannot use {self._path}: {error}") from error

    def append(self, first_id: int, entries: list[str]) -> None:
        try:
            self._insert(first_id, entries)
        except DiskFull:
            self._free_reserve()
            self._insert(first_id, entries)

    def _insert(self, first_id: int, entries: list[str]) -> None:
        with self._guarded(), self._db:
            self._db.executemany("INSERT INTO entries VALUES (?, ?)", enumerate(entries, first_id))
            # Older entries stay as they are, but an older crewboard could not read the new ones.
            if self._is_outdated:
                self._db.execute(f"PRAGMA user_version = {FORMAT}")

    def require_room(self) -> None:
        if self._reserve is None:
            return
        try:
            has_room = _room_in(self._reserve.with_name(Path(self._path).name)) >= RESERVE_BYTES
            if has_room and not self._holds_reserve:
                self._holds_reserve = True
                _allocate(self._reserve)
        except OSError as error:
            has_room = error.errno not in (errno.ENOSPC, errno.EDQUOT)
        if not has_room:
            self._free_reserve()
            raise DiskFull(f"the disk of {self._reserve.parent} is full, so no further call was made")

    def _free_reserve(self) -> None:
        if self._reserve and self._holds_reserve:
            self._holds_reserve = False
            with suppress(OSError):
                self._reserve.unlink()

    def entries(self, after: int = 0) -> list[str]:
        with self._guarded():
            return [body for (body,) in self._db.execute("SELECT body FROM entries WHERE id > ? ORDER BY id", (after,))]

    def put(self, contents: Iterable[bytes]) -> list[str]:
        digests = []
        with self._guarded(), self._db:
            for content in contents:
                digests.append(content_hash(content))
                self._db.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", (digests[-1], content))
        return digests

    def get(self, digest: str) -> bytes:
        with self._guarded():
            row = self._db.execute("SELECT body FROM contents WHERE hash = ?", (digest,)).fetchone()
        if row is None:
            raise JournalError(f"{self._path} lacks the file content {digest[:12]}")
        return bytes(row[0])

    def close(self) -> None:
        self._free_reserve()
        with self._lock:
            try:
                # Back to a single file, which opens from a read-only folder too. A reader may prevent it.
                if self._writing:
                    self._db.execute("PRAGMA busy_timeout = 0")
                    self._db.execute("PRAGMA journal_mode = DELETE")
            except sqlite3.Error:
                pass
            self._db.close()
