"""A run's journal in PostgreSQL. Only the holder of the run can write it, but for the user's own messages."""

from collections.abc import Iterable, Iterator

from ..board import JournalError, content_hash
from ..board.journal import Conflict
from .database import Database

_BYTES_AT_ONCE = 8_000_000

# The lock makes a takeover wait for a write under way, and a later write find that the holder has changed.
_HELD = "WITH held AS (SELECT id FROM crewboard.runs WHERE id = %(run)s AND holder = %(holder)s FOR SHARE)"


class Fenced(JournalError):
    """The run has passed to another worker, or was never held."""


class PostgresJournal:
    """Keeps one run's journal in the database. Without the token `holder`, it can only be read."""

    def __init__(self, database: Database, run: str, holder: str | None = None) -> None:
        self._database, self._run, self._holder = database, run, holder

    def append(self, first_id: int, entries: list[str]) -> None:
        try:
            held = self._database.execute(
                f"""{_HELD}, added AS (
                    INSERT INTO crewboard.entries SELECT held.id, %(first)s + place - 1, body
                    FROM held, unnest(%(entries)s::text[]) WITH ORDINALITY AS given (body, place)
                ) SELECT id FROM held""",
                run=self._run,
                holder=self._holder,
                first=first_id,
                entries=entries,
            )
        except Conflict:
            self._require_committed(first_id, entries)
        else:
            self._require(held)

    def entries(self, after: int = 0) -> list[str]:
        query = "SELECT body FROM crewboard.entries WHERE run = %(run)s AND id > %(after)s ORDER BY id"
        return [body for (body,) in self._database.execute(query, run=self._run, after=after)]

    def put(self, contents: Iterable[bytes]) -> list[str]:
        hashes = store(self._database, contents)
        held = self._database.execute(
            f"""{_HELD}, added AS (
                INSERT INTO crewboard.holdings SELECT held.id, unnest(%(hashes)s::text[]) FROM held
                ON CONFLICT DO NOTHING
            ) SELECT id FROM held""",
            run=self._run,
            holder=self._holder,
            hashes=hashes,
        )
        self._require(held)
        return hashes

    def get(self, digest: str) -> bytes:
        rows = self._database.execute(
            "SELECT body FROM crewboard.holdings JOIN crewboard.contents USING (hash) "
            "WHERE run = %(run)s AND hash = %(hash)s",
            run=self._run,
            hash=digest,
        )
        if not rows:
            raise JournalError(f"the run {self._run} lacks the file content {digest[:12]}")
        return bytes(rows[0][0])

    def hashes(self) -> list[str]:
        """Return the hashes of all the file contents that are stored for this run."""
        rows = self._database.execute("SELECT hash FROM crewboard.holdings WHERE run = %(run)s", run=self._run)
        return [hashed for (hashed,) in rows]

    def require_room(self) -> None:
        """Check nothing, because the server's disk cannot be seen from here."""

    def close(self) -> None:
        """Close nothing, because the connection is shared, and its owner closes it."""

    def _require_committed(self, first_id: int, entries: list[str]) -> None:
        """Raise `Conflict`, unless these very entries were committed and only the server's answer was lost."""
        if self.entries(first_id - 1)[: len(entries)] != entries:
            raise Conflict(f"the run {self._run} has another entry {first_id}")

    def _require(self, held: object) -> None:
        if not held:
            raise Fenced(f"this process does not hold the run {self._run}, so it cannot write to it")


class UserJournal(PostgresJournal):
    """Appends the user's messages to a run's journal, whichever worker holds the run."""

    def append(self, first_id: int, entries: list[str]) -> None:
        try:
            self._database.execute(
                """WITH outdated AS (UPDATE crewboard.runs SET summary = NULL WHERE id = %(run)s RETURNING id)
                INSERT INTO crewboard.entries SELECT outdated.id, %(first)s + place - 1, body
                FROM outdated, unnest(%(entries)s::text[]) WITH ORDINALITY AS given (body, place)""",
                run=self._run,
                first=first_id,
                entries=entries,
            )
        except Conflict:
            self._require_committed(first_id, entries)


def store(database: Database, contents: Iterable[bytes]) -> list[str]:
    """Store file contents, and return all their hashes.

    Only those that the database lacks are uploaded, as runs on one repository share nearly all.
    """
    hashes: list[str] = []
    for chunk in _chunks(contents):
        hashes += (named := [content_hash(content) for content in chunk])
        known = database.execute("SELECT hash FROM crewboard.contents WHERE hash = ANY(%(hashes)s)", hashes=named)
        by_hash = dict(zip(named, chunk, strict=True))
        # Sorted, so that two uploads of the same files cannot deadlock.
        if missing := sorted(by_hash.keys() - {hashed for (hashed,) in known}):
            database.execute(
                "INSERT INTO crewboard.contents SELECT * FROM unnest(%(hashes)s::text[], %(bodies)b::bytea[]) "
                "ON CONFLICT DO NOTHING",
                hashes=missing,
                bodies=[by_hash[hashed] for hashed in missing],
            )
    return hashes


def _chunks(contents: Iterable[bytes]) -> Iterator[list[bytes]]:
    chunk: list[bytes] = []
    size = 0
    for content in contents:
        chunk.append(content)
        if (size := size + len(content)) >= _BYTES_AT_ONCE:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
