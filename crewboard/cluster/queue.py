"""A run's way through the cluster: queued, running, stopped, and perhaps queued again. Each move is one statement.

Whatever makes a run `queued` also enqueues a DBOS workflow, which only tries to claim it. So a queued run always has
a workflow to come, and a workflow that DBOS runs twice, or late, does no harm.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .database import Database

APPLICATION = "crewboard"
QUEUE = "runs"
WORKFLOW = "take_run"
PROTOCOL = "1"
"""This is given to DBOS as the application version.

The default is a hash of the source, with which any upgrade would strand what is queued.
"""

_ENQUEUE = f"""
SELECT id, dbos.enqueue_workflow(
    '{WORKFLOW}', '{QUEUE}', ARRAY[to_json(id)], app_version => '{PROTOCOL}', application_name => '{APPLICATION}',
    priority => priority
) FROM queued"""
_ADD_ENTRIES = """added AS (
    INSERT INTO crewboard.entries SELECT queued.id, %(after)s + place, body
    FROM queued, unnest(%(entries)s::text[]) WITH ORDINALITY AS given (body, place)
)"""
ALIVE = "SELECT id FROM crewboard.workers WHERE expires > now()"


@dataclass(frozen=True)
class Claim:
    run: str
    holder: str
    asked: dict[str, Any]
    queued_after: int
    pausing: bool
    takeovers: int


def submit(
    database: Database,
    run: str,
    entries: Sequence[str],
    hashes: Collection[str],
    asked: Mapping[str, Any],
    key: str | None = None,
) -> None:
    """Add a run with its first entries and its stored contents, unless its id or `key` is there already."""
    database.execute(
        f"""WITH queued AS (
            INSERT INTO crewboard.runs (id, key, state, asked, queued_after)
            VALUES (%(run)s, %(key)s, 'queued', %(asked)s, %(count)s) ON CONFLICT DO NOTHING
            RETURNING id, 2 AS priority
        ), {_ADD_ENTRIES}, kept AS (
            INSERT INTO crewboard.holdings SELECT id, unnest(%(hashes)s::text[]) FROM queued
        ) {_ENQUEUE}""",
        run=run,
        key=key,
        asked=json.dumps(asked),
        count=len(entries),
        after=0,
        entries=list(entries),
        hashes=list(hashes),
    )


def resume(database: Database, run: str, asked: Mapping[str, Any], after: int, entries: Sequence[str] = ()) -> bool:
    """Queue a run again, with further entries. Return False unless it was stopped with exactly `after` entries."""
    rows = database.execute(
        f"""WITH queued AS (
            UPDATE crewboard.runs SET state = 'queued', asked = asked || %(asked)s::jsonb, queued_after = %(count)s,
                pausing = false, takeovers = 0, summary = NULL
            WHERE id = %(run)s AND state = 'stopped'
                AND %(after)s = (SELECT max(id) FROM crewboard.entries WHERE run = %(run)s)
            RETURNING id, 2 AS priority
        ), {_ADD_ENTRIES} {_ENQUEUE}""",
        run=run,
        asked=json.dumps(asked),
        count=after + len(entries),
        after=after,
        entries=list(entries),
    )
    return bool(rows)


def pause(database: Database, runs: Collection[str]) -> None:
    """Ask these runs to pause. A queued one stops at once, and a running one at its worker's next heartbeat."""
    database.execute(
        """UPDATE crewboard.runs SET pausing = true, state = CASE state WHEN 'queued' THEN 'stopped' ELSE state END
        WHERE id = ANY(%(runs)s) AND state <> 'stopped'""",
        runs=list(runs),
    )


def claim(database: Database, run: str, worker: str, holder: str) -> Claim | None:
    rows = database.execute(
        """UPDATE crewboard.runs SET state = 'running', worker = %(worker)s, holder = %(holder)s
        WHERE id = %(run)s AND (state = 'queued' OR holder = %(holder)s)
        RETURNING asked, queued_after, pausing, takeovers""",
        run=run,
        worker=worker,
        holder=holder,
    )
    return Claim(run, holder, *rows[0]) if rows else None


def settle(database: Database, claimed: Claim, summary: Mapping[str, Any] | None, log: bytes) -> bool:
    """Mark a claimed run as stopped. Return False if the claim has been lost meanwhile."""
    rows = database.execute(
        """UPDATE crewboard.runs SET state = 'stopped', holder = NULL, summary = %(summary)s, log = log || %(log)b
        WHERE id = %(run)s AND holder = %(holder)s RETURNING id""",
        run=claimed.run,
        holder=claimed.holder,
        summary=summary and json.dumps(summary),
        log=log,
    )
    return bool(rows)


def release(database: Database, worker: str | None = None) -> list[str]:
    """Move the runs of `worker`, or else of all dead workers, to the front of the queue, and return their ids."""
    rows = database.execute(
        f"""WITH queued AS (
            UPDATE crewboard.runs SET state = 'queued', worker = NULL, holder = NULL,
                takeovers = takeovers + (%(worker)s::text IS NULL)::integer
            WHERE state = 'running' AND coalesce(worker = %(worker)s, worker NOT IN ({ALIVE}))
            RETURNING id, 1 AS priority
        ) {_ENQUEUE}""",
        worker=worker,
    )
    return [run for run, _ in rows]
