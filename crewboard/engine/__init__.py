"""This package holds the main loop of a run. It knows no role or task by name.

The board is folded into a state; the agenda says, from that alone, what can happen next; each action runs on a
thread of its own and returns messages; those are committed together, and the agenda is asked again.
"""

import asyncio

from ..board.messages import Ended, Posted
from ..errors import CrewError, Pause
from . import checks, disputes, packages, questions, turns, work
from .baseline import baseline
from .decisions import Accept, Action, Approve, Blocked, Hear, Reject, Replan, RunCheck, Work
from .delivery import conclude, rejection
from .project import OpenProject
from .run import Run, Services
from .shared_test_runs import SharedTestRuns
from .user_messages import decide

__all__ = ["SERVICES", "OpenProject", "Run", "SharedTestRuns", "conclude", "drive"]

SERVICES = Services(
    packages.sandbox_for,
    packages.set_up,
    baseline,
    checks.try_own_checks,
    turns.consult,
    turns.attempted_files,
    questions.put_question,
)


async def drive(run: Run) -> Ended:
    """Work until there is a verdict, which is returned and not posted. Raises `Pause` and other `CrewError`s."""
    busy: dict[asyncio.Future[list[Posted]], Action] = {}
    stop: CrewError | None = None
    try:
        while True:
            for decision in [] if stop else decide(run, busy.values()):
                if isinstance(decision, Accept):
                    return conclude(run, "accepted")
                if isinstance(decision, Reject):
                    return rejection(run, decision)
                if isinstance(decision, Blocked):
                    raise Pause(decision.reason, "mend that, then `crew resume`")
                busy[run.on_thread(_retry_ast_race, run, decision)] = decision
            if stop and not busy:
                raise stop

            finished, _ = await asyncio.wait(busy, return_when=asyncio.FIRST_COMPLETED)
            for future in [future for future in busy if future in finished]:
                del busy[future]
                try:
                    run.board.post_all(work.admissible(run, future.result()))
                except CrewError as error:
                    # What is under way is being paid for, so it may finish.
                    stop = stop or error
    finally:
        for future in busy:
            future.cancel()
        await run.halt()


def _retry_ast_race(run: Run, action: Action) -> list[Posted]:
    """Perform an action, and retry it if Python's parser fails on a race between threads.

    Some releases of Python 3.11 and 3.12 now and then fail when two threads parse source at once (CPython gh-106905).
    An action can always be done again: all that it paid for is in the journal.
    """
    for _ in range(3):
        try:
            return _perform(run, action)
        except SystemError as error:
            if "AST constructor" not in str(error):
                raise
    return _perform(run, action)


def _perform(run: Run, action: Action) -> list[Posted]:
    match action:
        case Work():
            return work.perform(run, action)
        case RunCheck():
            return checks.perform(run, action)
        case Hear():
            return disputes.hear(run, action)
        case Approve():
            return questions.seek_approval(run, action.job)
        case Replan():
            return disputes.send_plan_back(run, action)
