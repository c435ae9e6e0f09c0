"""Long-term memory: what one user keeps for one project, recalled by meaning."""

import getpass
import os
import re
import sqlite3
import time
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..board import digest
from ..board.masks import encodable
from ..errors import CrewError, UsageError
from ..folders import data_folder
from .embedding import Embedder, LocalEmbedder
from .index import Hit, VectorIndex

FORMAT = 2
LONGEST_ENTRY = 2000
THRESHOLD = 0.35
SAME_MEANING = 0.95


@dataclass(frozen=True)
class Entry:
    id: str
    text: str
    kind: str
    """This is `ruling`, `correction` or `note`."""
    source: str
    """This is the id of the run that the entry came from, or `user`."""
    created: float
    expires: float | None = field(default=None, kw_only=True)
    """The entry is erased at this time, in Unix seconds like `created`. None keeps it until it is forgotten."""


@dataclass(frozen=True)
class Lesson:
    """A text that is to be kept."""

    text: str
    kind: str = "note"
    seconds: float | None = None
    """The text is kept for this long, or with None for good."""


@dataclass(frozen=True)
class Recalled(Entry):
    score: float
    """This is the cosine similarity to the query."""


def project_of(folder: Path | str) -> str:
    """Return the project key for a folder, which is the repository that a run is given or else the working folder."""
    return str(Path(folder).expanduser().resolve())


def _user() -> str:
    try:
        return os.environ.get("CREW_USER") or getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return ""


class LongTerm:
    """Entries live in SQLite, and are embedded by the first recall that needs them. Failures are `CrewError`."""

    def __init__(self, project: str, *, embedder: Embedder | None = None) -> None:
        # Each user and project has its own folder, so that no query can forget a filter and leak another's entries.
        self.folder = data_folder() / "memory" / digest(_user(), project)
        self._file = self.folder / "entries.sqlite"
        self._index = VectorIndex(self.folder, embedder or LocalEmbedder())

    def add(self, text: str, kind: str = "note", source: str = "user", seconds: float | None = None) -> Entry:
        """Keep a text. If it is there already but for case and spacing, that entry stays, with this lifetime."""
        return self.add_all([Lesson(text, kind, seconds)], source)[0]

    def add_all(self, lessons: Iterable[Lesson], source: str) -> list[Entry]:
        """Store all the lessons in one transaction, and return their entries."""
        now = time.time()
        rows = [
            (_identify(text), text, lesson.kind, source, now, lesson.seconds and now + lesson.seconds)
            for lesson in lessons
            for text in [_checked(lesson.text)]
        ]
        if not rows:
            return []
        with self._open() as db:
            db.executemany(
                "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET expires = excluded.expires",
                rows,
            )
            return [_entry(db.execute("SELECT * FROM entries WHERE id = ?", row[:1]).fetchone()) for row in rows]

    def entries(self) -> list[Entry]:
        """Return the entries, oldest first."""
        if not self._file.exists():
            return []
        with self._open() as db:
            return [_entry(row) for row in db.execute("SELECT * FROM entries ORDER BY rowid")]

    def forget(self, *ids: str) -> int:
        """Erase entries, and return how many there were."""
        if not self._file.exists():
            return 0
        with self._open() as db:
            return db.executemany("DELETE FROM entries WHERE id = ?", [(each,) for each in ids]).rowcount

    def recall(self, query: str, limit: int = 3, *, before: float = float("inf")) -> list[Recalled]:
        """Return the entries nearest in meaning to a query, best first, among those made `before` a time."""
        entries = {entry.id: entry for entry in self.entries()}
        later = sum(entry.created >= before for entry in entries.values())
        if later == len(entries) or not query.strip():
            return []
        texts = {entry.id: entry.text for entry in entries.values()}
        chosen: list[Hit] = []
        for hit in self._index.search(texts, encodable(query), 5 * limit + later):
            wanted = len(chosen) < limit and hit.score >= THRESHOLD and entries[hit.id].created < before
            if wanted and not any(_restates(hit, other, texts) for other in chosen):
                chosen.append(hit)
        return [Recalled(**vars(entries[hit.id]), score=round(hit.score, 3)) for hit in chosen]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._file, timeout=30)) as db, db:
                found = db.execute("PRAGMA user_version").fetchone()[0]
                if found > FORMAT:
                    raise CrewError(
                        f"{self._file} has memory format {found}, newer than this crewboard's {FORMAT}",
                        "upgrade crewboard",
                    )
                if found < FORMAT:
                    _upgrade(db)
                db.execute("PRAGMA secure_delete = ON")
                if db.execute("SELECT 1 FROM entries WHERE expires <= ?", (now := time.time(),)).fetchone():
                    db.execute("DELETE FROM entries WHERE expires <= ?", (now,))
                yield db
        except (sqlite3.Error, OSError) as error:
            raise CrewError(f"cannot use the memory in {self._file}: {error}") from error


def _upgrade(db: sqlite3.Connection) -> None:
    """Make a new store, or give one of format 1 the column `expires`. Another process may be doing the same."""
    db.execute("BEGIN IMMEDIATE")
    if db.execute("PRAGMA user_version").fetchone()[0] < FORMAT:
        db.execute(
            "CREATE TABLE IF NOT EXISTS entries (id TEXT PRIMARY KEY, text TEXT, kind TEXT, source TEXT, created REAL)"
        )
        db.execute("ALTER TABLE entries ADD COLUMN expires REAL")
        db.execute(f"PRAGMA user_version = {FORMAT}")
    db.commit()


def _entry(row: Sequence[Any]) -> Entry:
    return Entry(*row[:5], expires=row[5])


def _checked(text: str) -> str:
    text = encodable(text).strip()
    if not text:
        raise UsageError("there is nothing to remember", "give the text to keep")
    if len(text) > LONGEST_ENTRY:
        raise UsageError(
            f"a memory has at most {LONGEST_ENTRY} characters, and this has {len(text)}",
            "split it, or give documents to an agent with `knowledge:`",
        )
    return text


def _identify(text: str) -> str:
    return digest(unicodedata.normalize("NFKC", text).casefold().rstrip(".。").split())[:12]


def _restates(one: Hit, other: Hit, texts: dict[str, str]) -> bool:
    """Tell whether two entries say the same.

    A vector hardly tells "after 3 tries" from "after 5", or "do" from "do not", so numbers and negations must agree
    too.
    """
    facts = [re.findall(r"\d+|\b(?:not?|never)\b|n't", texts[hit.id].lower()) for hit in (one, other)]
    return facts[0] == facts[1] and sum(a * b for a, b in zip(one.vector, other.vector, strict=True)) >= SAME_MEANING
