"""Tracks which workers are alive, by leases on the database's clock, and requeues the runs of dead ones.

DBOS by itself recovers a run only when its own worker starts again.
"""

import time
from collections.abc import Callable

from . import queue
from .database import Database

BEATS_PER_LEASE = 5


class Heartbeat:
    """Renews a worker's lease. It needs a connection that nothing else keeps busy."""

    def __init__(self, database: Database, worker: str, lease: float) -> None:
        self._database, self._worker, self._lease = database, worker, lease
        self._last = self._steady_since = float("-inf")

    def beat(self, *, draining: bool = False) -> dict[str, bool]:
        """Renew the lease. Return the holder token of each run that this worker still has, with whether to pause."""
        rows = self._database.execute(
            """WITH renewed AS (
                INSERT INTO crewboard.workers VALUES (%(worker)s, now() + %(lease)s * interval '1 second', %(draining)s)
                ON CONFLICT (id) DO UPDATE SET expires = excluded.expires, draining = excluded.draining
            ) SELECT holder, pausing FROM crewboard.runs WHERE state = 'running' AND worker = %(worker)s""",
            worker=self._worker,
            lease=self._lease,
            draining=draining,
        )
        now = time.monotonic()
        if now - self._last > self._lease / 2:
            self._steady_since = now
        self._last = now
        return dict(rows)

    def steady(self) -> bool:
        """Tell whether the database has been reachable for a whole lease. After an outage, all workers look dead."""
        now = time.monotonic()
        return now - self._last < self._lease / 2 and now - self._steady_since > self._lease


def reap(database: Database, worker: str, recover: Callable[[list[str]], object]) -> list[str]:
    """Requeue the runs of dead workers and return their ids, if this is the first live worker that is not draining.

    `recover` is `DBOS.recover_workflows`.
    """
    # One worker looks for all, or the cost would grow with the square of their number.
    if database.execute(f"{queue.ALIVE} AND NOT draining ORDER BY id LIMIT 1") != [(worker,)]:
        return []
    released = queue.release(database)
    # A worker may have died between taking a workflow and claiming its run.
    dead = database.execute(
        f"""SELECT DISTINCT executor_id FROM dbos.workflow_status
        WHERE status = 'PENDING' AND name = '{queue.WORKFLOW}' AND executor_id NOT IN ({queue.ALIVE})"""
    )
    if dead:
        recover([executor for (executor,) in dead])
    database.execute("DELETE FROM crewboard.workers WHERE expires < now() - interval '1 hour'")
    return released


def leave(database: Database, worker: str) -> list[str]:
    """Give up the lease, and return the runs that were handed back."""
    released = queue.release(database, worker)
    database.execute("DELETE FROM crewboard.workers WHERE id = %(worker)s", worker=worker)
    return released


def any_worker_up(database: Database) -> bool:
    return bool(database.execute(f"{queue.ALIVE} AND NOT draining LIMIT 1"))
