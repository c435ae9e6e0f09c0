"""Drives a run that a worker has claimed, until it stops or passes to another worker."""

import asyncio
from pathlib import Path
from typing import Any

from ..api.driver import Interrupted
from ..board import Board, JournalError
from ..board.messages import Ended, Notice, Status
from ..board.views import ending
from ..errors import CrewError, Pause
from ..report import summary
from .admission import Admission
from .database import Database
from .journal import PostgresJournal
from .queue import Claim

MOST_TAKEOVERS = 5
"""A run whose worker dies more often than this may be the cause, and must not bring down the rest."""


async def work_on(claim: Claim, worker: str, database: Database, admission: Admission, folder: Path) -> dict[str, Any]:
    """Drive the run until it stops, and return run.json's content. Cancelling pauses it. Raises `JournalError`."""
    board = Board(PostgresJournal(database, claim.run, claim.holder))
    board.hide([*database.address.secrets, *admission.settings.secrets()])

    def stopped(status: Status, reason: str, hint: str = "", *, interrupted: bool = False) -> dict[str, Any]:
        """Post an ending, and return the summary.

        An ending that the run got since it was queued stays: its worker may have died just after posting that.
        """
        if not (ended := ending(board)) or ended.id <= claim.queued_after:
            draft = summary(board)
            kept = {name: draft[name] for name in ("files", "deleted", "result", "checked")}
            board.post(Ended(status=status, reason=reason, hint=hint, interrupted=interrupted, **kept))
        return summary(board)

    if (ended := ending(board)) and ended.id > claim.queued_after:
        return summary(board)
    if claim.takeovers > MOST_TAKEOVERS:
        return stopped("error", f"{claim.takeovers} workers died while they had it", "`crew resume` tries again")
    try:
        if claim.pausing:
            raise asyncio.CancelledError
        taken = "took over from a worker that had died" if claim.takeovers else "took the run"
        board.post(Notice(topic="worker", text=f"{worker} {taken}", data={"worker": worker}))
        driver = await admission.driver(board, claim.asked)
        folder.mkdir(parents=True)
        return (await driver.drive(board, folder)).summary
    except Interrupted as interrupted:
        return interrupted.result.summary
    except asyncio.CancelledError:
        return stopped("paused", "interrupted", "`crew resume` goes on", interrupted=True)
    except CrewError as error:
        return stopped("paused" if isinstance(error, Pause) else "error", error.message, error.hint)
    except JournalError:
        raise
    except Exception as error:
        return stopped("error", f"{worker} could not run it: {error!r}")
