"""Hearing a dispute: each arbiter in the chain rules, or hands it on."""

from ..board.messages import ARBITER, Notice, Objection, Posted, Response, Ruling, Working
from ..definition import resolve
from ..errors import Mistake
from ..plugin import Case, Verdict
from .context import TaskContext
from .decisions import Hear, Replan
from .graph import closure
from .run import Run

CONFIDENT = 0.6


def hear(run: Run, action: Hear) -> list[Posted]:
    job, dispute = action.job, action.dispute
    objection = run.state.get(Objection, dispute.reply_to)
    run.board.post(
        Working(author=ARBITER, task=job.name, doing=f"hearing a dispute about {job.name} ({dispute.cause})")
    )
    objector = objection.task if objection.task in run.graph else job.name
    sees = closure(run.graph, {job.name, objector, run.crew.authority or job.name})
    key = f"{ARBITER}/{job.name}/{objection.key}"
    context = TaskContext(run, job, sees, key=key, author=ARBITER, about=dispute.id)
    response = run.state.reply(Response, objection)
    agents = {"work": job.task.agent, "objection": run.graph[objector].task.agent if objector != job.name else None}
    case = Case(
        objection=objection,
        defence=response.reason if response and response.stance == "contest" else "",
        work=context.outputs[job.name],
        authority=context.authority,
        ranks={side: run.crew.agents[agent].rank if agent else 0 for side, agent in agents.items()},
    )

    chain = job.task.arbiter or run.crew.arbiter
    best: tuple[str, Verdict] | None = None
    for arbiter in chain:
        try:
            verdict: Verdict | None = resolve(arbiter)(case, context, **arbiter.options)
        except Mistake:
            verdict = None
        if verdict and _can_be_carried_out(verdict, case) and (not best or verdict.confidence > best[1].confidence):
            best = arbiter.name, verdict
        if best and best[1].confidence >= CONFIDENT:
            break
        if arbiter is not chain[-1]:
            text = f"{arbiter.name} could not decide, and hands the dispute on"
            run.board.post(Notice(author=ARBITER, task=job.name, reply_to=dispute.id, topic="arbiter", text=text))

    ruling = Ruling(
        author=ARBITER,
        task=job.name,
        to=objection.task,
        reply_to=dispute.id,
        arbiter=chain[-1].name,
        at_fault=None,
        reason=f"no usable ruling came from {' or '.join(arbiter.name for arbiter in chain)}",
        confidence=0.0,
    )
    if best is None:
        return [ruling]
    name, verdict = best
    exhibits = {objection.id, case.work.id, *([response.id] if response else [])}
    exhibits.update(cited for cited in verdict.cites if 0 < cited <= len(run.board.messages))
    decided = {
        "arbiter": name,
        "at_fault": verdict.at_fault,
        "reason": verdict.reason,
        "confidence": verdict.confidence,
        "cites": tuple(sorted(exhibits)),
        "flagged": verdict.confidence < CONFIDENT,
    }
    return [ruling.model_copy(update=decided)]


def send_plan_back(run: Run, action: Replan) -> list[Posted]:
    """Object to the task that split the work, because one of its parts cannot be finished."""
    planner = action.job.planner or ""
    plan = run.outputs([planner])[planner]
    claim = f"This part of the plan could not be built; make it simpler or clearer. {action.reason}"
    objection = Objection(
        task=action.job.name, to=planner, claim=claim, key=f"replan-{plan.id}", submission=plan.id, source="check"
    )
    return [
        objection,
        Response(task=planner, reply_to=-1, stance="concede", reason="A failed part cannot be contested."),
    ]


def _can_be_carried_out(verdict: Verdict, case: Case) -> bool:
    if verdict.at_fault == "authority":
        return case.authority is not None
    return verdict.at_fault in ("work", "objection", "both", "environment")
