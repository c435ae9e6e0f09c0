"""The runs in a database, as `crew runs`, `show`, `log` and `view` read them."""

import json
from collections.abc import Collection
from typing import Any, Self

from ..board import Board, JournalError
from .database import Address, Database
from .journal import PostgresJournal
from .schema import require_schema


class DatabaseRuns:
    def __init__(self, database: Database) -> None:
        self.database = database

    @classmethod
    def at(cls, url: str, *, create: bool = False) -> Self:
        """Connect to the database at `url`. With `create`, make the tables if there are none."""
        database = Database(Address(url))
        require_schema(database, create=create)
        return cls(database)

    def __str__(self) -> str:
        return str(self.database.address)

    def ids(self) -> list[str]:
        return [run for (run,) in self.database.execute("SELECT id FROM crewboard.runs ORDER BY number")]

    def board(self, run: str) -> Board:
        return Board(PostgresJournal(self.database, run))

    def running(self, run: str) -> bool:
        """Tell whether a run is under way. One that waits for a worker counts as running."""
        return bool(self.unstopped([run]))

    def unstopped(self, runs: Collection[str]) -> set[str]:
        query = "SELECT id FROM crewboard.runs WHERE id = ANY(%(runs)s) AND state <> 'stopped'"
        return {run for (run,) in self.database.execute(query, runs=list(runs))}

    def with_key(self, key: str) -> str | None:
        """Return the id of the run that was submitted for the batch's line with this key, if any."""
        rows = self.database.execute("SELECT id FROM crewboard.runs WHERE key = %(key)s", key=key)
        return rows[0][0] if rows else None

    def summary(self, run: str) -> dict[str, Any]:
        rows = self.database.execute("SELECT state, worker, summary FROM crewboard.runs WHERE id = %(run)s", run=run)
        if not rows:
            raise JournalError(f"the run {run} is no longer in {self}")
        state, worker, written = rows[0]
        if written:
            return dict(json.loads(written))
        from ..report import summary

        record = summary(self.board(run), running=state == "running")
        if state == "stopped":
            return record
        reason = "waiting for a worker" if state == "queued" else f"the crew is at work on {worker}"
        return record | {"status": "running", "reason": reason, "hint": ""}

    def log(self, run: str) -> bytes:
        """Return a run's run.log, joined from the logs of the workers that brought it to a stop."""
        rows = self.database.execute("SELECT log FROM crewboard.runs WHERE id = %(run)s", run=run)
        return b"".join(log for (log,) in rows)

    def folder(self, run: str) -> None:
        """Return None, because a run has no folder until it is fetched."""
