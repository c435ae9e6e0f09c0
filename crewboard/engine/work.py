"""Doing or revising a job, and what is posted as a result."""

from dataclasses import replace

from ..board.messages import RUNNER, CheckResult, Failure, Objection, Posted, Response, Submission, Working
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
    # The plan may have changed since, and with it the paths that are this job's.
    for path in [path for path in desk.changes if run.scopes().owner(path) != job.name]:
        del desk.changes[path]
    doing = f"revises (round {work.round})" if work.causes else "reviews" if job.reviews else "works"
    run.board.post(Working(author=author, task=job.name, doing=doing))

    try:
        outcome, draft = Outcome(), _without_asking(desk, work)
        if draft is None:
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
        draft = choose(run, replace(work, causes=tuple(answered)), draft, current, small=desk.small)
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


def admissible(run: Run, messages: list[Posted]) -> list[Posted]:
    """The messages, unless they submit files that cannot stand beside those that parallel work has just submitted."""
    for draft in (each for each in messages if isinstance(each, Submission) and each.files):
        run.agenda()
        try:
            run.tree(run.outputs(name for name in run.graph if name != draft.task)).overlay(draft.files)
        except Mistake as clash:
            return [Failure(author=draft.author, task=draft.task, reason=str(clash), round=draft.round)]
    return messages


def _without_asking(desk: Desk, work: Work) -> Submission | None:
    """The revision of a tiny model's work, where asking the model does harm.

    It never contests: shown a wrong test, it bends right code to fit. So until an arbiter has upheld a failing test,
    only fresh candidates may replace its draft. Shown that its own tests fail, it sends the same code back.
    Asked to mend or add tests, it writes more wrong ones. So advice is passed over, and what was overruled is left to
    the task's `tidy`.
    """
    task, current = work.job.task, desk.output()
    if not (current and work.causes and desk.small):
        return None
    if task.candidates and all(_is_for_candidates(cause, current) for cause in work.causes):
        return current
    if all(cause.is_advice for cause in work.causes):
        return current.model_copy(update={"notes": ("passed over the advice: the model is too small to act on it",)})
    if task.tidy and all(cause.ruling and cause.message.task == desk.task != cause.message.to for cause in work.causes):
        tidied = submission_of(desk, Outcome(delivered=True))
        return tidied if content(tidied) != content(current) else None
    return None


def _is_for_candidates(cause: Cause, current: Submission) -> bool:
    message, ruling = cause.message, cause.ruling
    misbehaves = isinstance(message, CheckResult) and bool(message.tests or message.score)
    repaired_in_vain = ruling is not None and ruling.id < current.id
    return cause.is_failed_check and (cause.contestable or misbehaves or repaired_in_vain)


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
