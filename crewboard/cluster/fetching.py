"""Copies a run from the database into an ordinary run folder, on any machine."""

from contextlib import closing
from pathlib import Path

from ..api.driver import deliver, hold
from ..api.options import EXIT_CODES, Result
from ..board import Board, SqliteJournal
from ..board.journal import FILE_NAME
from ..errors import CrewError, UsageError
from .journal import PostgresJournal
from .runs import DatabaseRuns


def fetch(runs: DatabaseRuns, run: str, out: Path) -> Result:
    """Create or update a run's folder under `out`. What the user has changed there is never overwritten."""
    folder, source = out / run, PostgresJournal(runs.database, run)
    if folder.name != run or run.startswith("."):
        raise CrewError(f"{run!r} is not a run's id")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write in {out}: {error.strerror}", "choose another folder with --out") from None
    # Entries are read before hashes: a content is stored before any entry names it, so none can be missed.
    record, entries, hashes = runs.summary(run), source.entries(), source.hashes()
    with hold(folder), closing(SqliteJournal(folder / FILE_NAME, create=True)) as copy:
        had = copy.entries()
        if had != entries[: len(had)]:
            raise CrewError(
                f"{folder} was resumed on this machine, and now differs from the run in {runs}",
                "fetch it to another folder with --out",
            )
        copy.put(map(source.get, hashes))
        copy.append(len(had) + 1, entries[len(had) :])
        (folder / "run.log").write_bytes(runs.log(run))
        result = deliver(Board(copy), folder)
    # The database may know more than the journal: that a worker has the run, or could not write its ending.
    if record["status"] != result.status and record["messages"] == len(entries):
        return Result(folder, record, EXIT_CODES.get(record["status"], 0))
    return result
