"""Doing or revising a job, and what is posted as a result."""

from dataclasses import replace

from pydantic import BaseModel

from ..board.messages import RUNNER, CheckResult, Dispute, Failure, Objection, Posted, Response, Submission, Working
from ..definition import resolve
from ..errors import Mistake
from ..turn import Outcome
from .audience import unread_messages
from .candidates import choose
from .context import TaskContext
from .decisions import Cause, Work
from .given import part_of_change
from .graph import Job
from .objections import contest_of, dispute, reopened_by
from .review import Review, objections_of
from .run import Run
from .state import content
from .tactics import tactics_for
from .turns import do_job, submission_of


def perform(run: Run, work: Work) -> list[Posted]:
    job, state = work.job, run.state
    author, current = job.task.agent or RUNNER, state.current(job.name)
    key = f"{job.name}/{state.turns[job.name] + 1}"
    context = TaskContext(run, job, [*job.context, job.name, *_examined(run, job)], key=key, author=author)
    if job.task.given:
        return _stand_for_given(context, work)
    run.board.post(Working(author=author, task=job.name, doing=_doing(work, current)))
    # Only the model can heed the user, so no draft that was made without it may stand in for its answer.
    must_read = bool(unread_messages(job, run.graph, state))

    try:
        outcome, draft = Outcome(), None
        if job.task.agent and not must_read:
            draft = tactics_for(context).revision_without_model(
                context, work, lambda: submission_of(context, Outcome(True))
            )
        if draft is None:
            outcome = _compute(context) if job.task.compute else do_job(context, work.causes)
            draft = submission_of(context, outcome) if outcome.delivered else None
    except Mistake as mistake:
        if must_read or not (current and work.causes):
            return [Failure(author=author, task=job.name, reason=str(mistake), round=work.round)]
        # The earlier draft stands, and so will the objections to it.
        outcome = Outcome()
        draft = current.model_copy(update={"notes": (f"no usable revision: {mistake}",), "may_improve": False})

    responses, contested = _respond(context, work.causes, outcome)
    if draft is None:
        return responses
    answered = [cause for cause in work.causes if cause.message.id not in contested]
    read = [message.key for message in state.said] if job.task.compute else outcome.read
    if current and answered and not contested and set(read) <= set(current.read):
        draft = choose(run, replace(work, causes=tuple(answered)), draft, current, tactics_for(context))
    if content(draft) == content(current):
        # The round is used up, but only a change can satisfy a ruling.
        answered = [cause for cause in answered if not cause.ruling]
    draft = draft.model_copy(
        update={
            "basis": {name: output.id for name, output in context.outputs.items() if name in job.context},
            "round": work.round,
            "read": tuple(dict.fromkeys([*(current.read if current else ()), *read])),
            "answers": tuple(each.id for cause in answered for each in (cause.message, cause.ruling) if each),
        }
    )
    return [*responses, draft, *_consequences(context, draft)]


def _doing(work: Work, current: Submission | None) -> str:
    job = work.job
    if job.reviews:
        return f"reviewing {', '.join(job.reviews)}"
    if not job.task.agent:
        return f"preparing {job.name}"
    if current:
        return f"revising {job.name}" + f" (round {work.round})" * bool(work.causes)
    return f"writing {job.name}" if job.writes or job.task.output else f"working on {job.name}"


def _stand_for_given(context: TaskContext, work: Work) -> list[Posted]:
    """Submit a part of the given change, or contest the objections to it.

    The change's author is not there to concede, so the runner takes each objection to the arbiter.
    """
    if work.causes:
        return _respond(context, work.causes, Outcome(stance="contest"))[0]
    basis = {name: output.id for name, output in context.outputs.items() if name in work.job.context}
    return [part_of_change(context.current_run, work.job).model_copy(update={"basis": basis})]


def _examined(run: Run, job: Job) -> list[str]:
    """List the jobs that this job's checks have run against.

    A tester writes blind at first. Once its tests have been run on the work, its checkout holds that work.
    """
    results = run.state.results
    return [check.against for check in job.checks if check.against and (job.name, check.name) in results]


def admissible(run: Run, messages: list[Posted]) -> list[Posted]:
    """Return the messages, or a failure if their files clash with those that parallel work has just submitted."""
    for draft in (each for each in messages if isinstance(each, Submission) and each.files):
        run.agenda()
        try:
            run.tree(run.outputs(name for name in run.graph if name != draft.task)).overlay(draft.files)
        except Mistake as clash:
            return [Failure(author=draft.author, task=draft.task, reason=str(clash), round=draft.round)]
    return messages


def _compute(context: TaskContext) -> Outcome:
    function = context.job.task.compute
    assert function is not None
    context.files.changes.reset({})
    made = resolve(function)(context, **function.options)
    return Outcome(delivered=True, value=made) if isinstance(made, BaseModel) else Outcome(True, text=made or "")


def _respond(context: TaskContext, causes: tuple[Cause, ...], outcome: Outcome) -> tuple[list[Posted], set[int]]:
    """Return a response to each open objection, and the ids of those contested. New work counts as a concession."""
    messages: list[Posted] = []
    contested = set()
    points = {number for number, cause in enumerate(causes, 1) if cause.contestable} & set(outcome.points)
    for number, cause in enumerate(causes, 1):
        objection = cause.message
        contests = outcome.stance == "contest" and (not points or number in points)
        if cause.contestable and contests and isinstance(objection, CheckResult):
            contested.add(objection.id)
            response = Response(
                author=context.author, task=context.task, reply_to=-1, stance="contest", reason=outcome.reason
            )
            heard = Dispute(task=context.task, to=context.task, reply_to=-2, cause="contested")
            messages += [contest_of(objection), response, heard]
        if not (cause.contestable and isinstance(objection, Objection) and (outcome.delivered or outcome.stance)):
            continue
        reason = outcome.reason if contests or outcome.stance == "concede" else ""
        stance = "contest" if contests else "concede"
        messages.append(
            Response(
                author=context.author,
                task=context.task,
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


def _consequences(context: TaskContext, draft: Submission) -> list[Posted]:
    raised = objections_of(context, Review.model_validate(draft.data)) if context.job.reviews else []
    return [*raised, *reopened_by(context.current_run.state, draft)]
