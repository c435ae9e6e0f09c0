"""Doing or revising a job, and what is posted as a result."""

from dataclasses import replace

from ..board.messages import RUNNER, Failure, Objection, Posted, Response, Submission, Working
from ..definition import resolve
from ..errors import Mistake
from ..turn import Outcome
from .agenda import Cause, Work
from .candidates import choose
from .desk import Desk
from .objections import dispute, reopened_by
from .review import Review, objections_of
from .run import Run
from .state import content
from .turns import do_job, submission_of


def perform(run: Run, work: Work) -> list[Posted]:
    job, state = work.job, run.state
    author, current = job.task.agent or RUNNER, state.current(job.name)
    key = f"{job.name}/{state.turns[job.name] + 1}"
    desk = Desk(run, job, [*job.context, job.name], key=key, author=author)
    doing = f"revises (round {work.round})" if work.causes else "reviews" if job.reviews else "works"
    run.board.post(Working(author=author, task=job.name, doing=doing))

    try:
        if current and _is_better_left_alone(run, work):
            outcome, draft = Outcome(), current
        else:
            outcome = _compute(desk) if job.task.compute else do_job(desk, work.causes)
            draft = submission_of(desk, outcome) if outcome.delivered else None
    except Mistake as mistake:
        if not (current and work.causes):
            return [Failure(author=author, task=job.name, reason=str(mistake), round=work.round)]
        # The earlier draft stands, and so will the objections to it.
        outcome = Outcome()
        draft = current.model_copy(update={"notes": (f"no usable revision: {mistake}",)})

    responses, contested = _respond(desk, work.causes, outcome)
    if draft is None:
        return responses
    answered = [cause for cause in work.causes if cause.message.id not in contested]
    if current and answered and not contested:
        draft = choose(run, replace(work, causes=tuple(answered)), draft, current)
    if content(draft) == content(current):
        # The round is used up, but only a change can satisfy a ruling.
        answered = [cause for cause in answered if not cause.ruling]
    draft = draft.model_copy(
        update={
            "basis": {name: output.id for name, output in desk.outputs.items() if name != job.name},
            "round": work.round,
            "answers": tuple(each.id for cause in answered for each in (cause.message, cause.ruling) if each),
        }
    )
    return [*responses, draft, *_consequences(desk, draft)]


def _is_better_left_alone(run: Run, work: Work) -> bool:
    """A tiny model never contests: shown a wrong test, it bends right code to fit. So until an arbiter has upheld
    a failing test, it is not asked for a repair, and only fresh candidates may replace its draft.
    """
    task = work.job.task
    unproven = all(cause.contestable and getattr(cause.message, "source", "") == "check" for cause in work.causes)
    small = bool(task.agent) and run.gateway.traits(run.crew.agents[task.agent or ""].model).small
    return bool(small and task.candidates and work.causes and unproven)


def _compute(desk: Desk) -> Outcome:
    function = desk.job.task.compute
    assert function is not None
    desk.changes.clear()
    return Outcome(delivered=True, text=resolve(function)(desk, **function.options) or "")


def _respond(desk: Desk, causes: tuple[Cause, ...], outcome: Outcome) -> tuple[list[Posted], set[int]]:
    """A response to each objection that was open to one, and the ids of those contested. New work concedes."""
    messages: list[Posted] = []
    contested = set()
    points = {number for number, cause in enumerate(causes, 1) if cause.contestable} & set(outcome.points)
    for number, cause in enumerate(causes, 1):
        objection = cause.message
        if not (cause.contestable and isinstance(objection, Objection) and (outcome.delivered or outcome.stance)):
            continue
        contests = outcome.stance == "contest" and (not points or number in points)
        reason = outcome.reason if contests or outcome.stance == "concede" else ""
        stance = "contest" if contests else "concede"
        messages.append(
            Response(
                author=desk.author,
                task=desk.task,
                to=objection.task,
                reply_to=objection.id,
                stance=stance,
                reason=reason,
            )
        )
        if contests:
            messages.append(dispute(objection, "contested"))
            contested.add(objection.id)
    return messages, contested


def _consequences(desk: Desk, draft: Submission) -> list[Posted]:
    raised = objections_of(desk, Review.model_validate(draft.data)) if desk.job.reviews else []
    return [*raised, *reopened_by(desk.engine.state, draft)]
