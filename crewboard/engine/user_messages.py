"""When a run takes up what the user has said to it.

Turns that have begun are told at their next step, and finish. Nothing else starts until the runner has taken the
message up. That moment can be told from the board alone, so a replay finds it again.
"""

from collections.abc import Collection

from ..board.messages import Read, Ruling, UserMessage
from ..board.views import messages_not_taken_up, take_ups
from .decisions import Accept, Action, Approve, Decision, Hear, Replan, RunCheck, Work, approval_key
from .run import Run
from .state import State


def decide(run: Run, busy: Collection[Action]) -> list[Decision]:
    """Return all that can start beside what is `busy`, as the agenda does, with the user's messages in their place."""
    run.board.refresh()
    decisions = run.agenda().next(busy)
    if run.recorded:
        if not (later := take_ups(run.recorded)[len(take_ups(run.board)) :]):
            return decisions
        then = State(run.crew.authority, run.recorded.messages[: later[0].id])
        if (earlier := [each for each in decisions if _came_before(each, run.state, then)]) or busy:
            return earlier
        run.board.post_all([each for each in run.recorded.all(UserMessage) if each.key in later[0].news])
    elif not messages_not_taken_up(run.board):
        return decisions
    elif (begun := [each for each in decisions if _has_begun(each, run)]) or busy:
        return begun
    run.board.post(Read(news=tuple(message.key for message in messages_not_taken_up(run.board))))
    return decide(run, busy)


def _has_begun(decision: Decision, run: Run) -> bool:
    """Tell whether a decision resumes a turn that a stop cut short.

    To start it anew on other terms would lose what it paid for.
    """
    if not isinstance(decision, Work):
        return False
    first_step = f"{decision.job.name}/{run.state.turns[decision.job.name] + 1}/1"
    return run.board.has_taken_step(first_step)


def _came_before(decision: Decision, now: State, then: State) -> bool:
    """Tell whether the recorded run had carried out this decision by the time of the state `then`."""

    def progress(state: State) -> int:
        match decision:
            case Work(job=job):
                return state.turns[job.name]
            case Replan(job=job):
                return state.turns[job.planner or ""]
            case RunCheck(job=job, check=check):
                return len(state.all_results[job.name, check.name])
            case Hear(job=job):
                return sum(isinstance(each, Ruling) and each.task == job.name for each in state.by_id.values())
            case Approve(job=job):
                return bool((work := now.current(job.name)) and state.answer_to(approval_key(work)))
            case Accept():
                return 0
        return state.restarts

    return progress(now) < progress(then)
