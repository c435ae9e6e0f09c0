"""How a rejection is put to the user: what went wrong, and the command that gets further."""

import re
from collections.abc import Mapping

from ..board.messages import Answer, CheckResult, Objection
from ..definition.crew import Limits
from ..gateway.budget import as_flags, as_variable, more_steps, resume_command
from .decisions import Reject
from .graph import Job
from .state import State

_ASK_AGAIN = (
    "`crew resume` asks again; if that fails too, add a more capable --model, or start anew with a clearer request"
)


def rejection_with_hint(
    job: Job, reason: str, rounds: int | None, state: State, agent_limits: Mapping[str, Limits]
) -> Reject:
    """Return a rejection whose hint fits its cause: more steps, more `rounds`, or only another try."""
    cut = state.out_of_steps.get(job.name)
    cut = None if cut and rounds and cut.author != job.task.agent else cut
    agent = cut.author if cut else job.task.agent or ""
    own = agent_limits.get(agent, Limits())
    raised = Limits(steps=cut and more_steps(cut.data["steps"]), rounds=None if own.rounds is None else rounds)
    resume_with = as_flags(Limits(rounds=rounds))
    if raised != Limits():
        resume_with |= as_variable(agent, raised.over(own))
    hint = f"`{resume_command(resume_with)}` lets it try again" if resume_with else _ASK_AGAIN
    return Reject(reason, hint, resume_with=resume_with)


def describe(message: Objection | CheckResult | Answer) -> str:
    """Say in one line what a cause holds against the work."""
    if isinstance(message, CheckResult):
        text = f"the check {message.check} fails: " + " ".join(finding.message for finding in message.findings)
    else:
        text = message.claim if isinstance(message, Objection) else f"the user refused it: {message.text}"
    # A failure quotes the place in its test, whose file the test's id has named already.
    text = " ".join(re.sub(r"^(\S+)(::.*?: )\1:\d+: ", r"\1\2", text).split())
    return text if len(text) <= 240 else text[:239] + "…"
