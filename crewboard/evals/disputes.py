"""Scores an arbiter alone, on disputes whose right ruling is known."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from typing import Literal

from pydantic import BaseModel

from ..board.messages import Evidence, Usage
from ..definition import resolve
from ..definition.crew import Ref
from ..engine.disputes import CONFIDENT
from ..errors import Mistake
from ..plugin import Verdict
from ..workspace import Sandbox
from .dispute_sets import Dispute, DisputeSet
from .dispute_workspace import DisputeWorkspace
from .eval_model import EvalModel
from .intervals import Estimate, Rate, clustered_rate, mean
from .recorded_context import RecordedContext

_LABELS = {"work": "code", "objection": "test", "both": "both", "authority": "spec"}


class ScoredRuling(BaseModel):
    task: str
    at_fault: str
    ruled: str | None
    forced: str | None
    """This is what the ruling would be if the arbiter had been told that only one side is wrong."""
    confidence: float
    witnesses: int
    reason: str


class DisputeResults(BaseModel):
    format: Literal[1] = 1
    arbiter: str
    witnesses: int
    model: str | None
    two_way: Rate
    """This is the accuracy of `forced`, on the disputes in which just one side is wrong."""
    two_way_strict: Rate
    """This is the accuracy on the same disputes, with a ruling of `both` counted as wrong."""
    three_way: Rate
    abstentions: Rate
    """These disputes got no ruling, or one so weak that a run would pass it to the next arbiter.

    A weak ruling still counts in the figures above.
    """
    three_way_when_confident: Rate
    right_tests_overruled: Rate
    always_blame_code: Rate
    witnesses_called: Estimate
    usage: Usage
    rulings: list[ScoredRuling]


async def score_disputes(
    dispute_sets: Sequence[DisputeSet],
    chain: Sequence[Ref],
    sandbox: Sandbox,
    *,
    witnesses: int,
    eval_model: EvalModel | None = None,
    on_dispute_set: Callable[[DisputeSet], None] = lambda _: None,
) -> DisputeResults:
    """Have a chain of arbiters rule on each dispute, and score the rulings against the labels.

    Without an `eval_model`, the recorded witnesses are used and no model is called.
    """
    groups, loop = [], asyncio.get_running_loop()
    for workspace in [DisputeWorkspace(dispute_set, sandbox, witnesses, eval_model) for dispute_set in dispute_sets]:
        await workspace.prepare()
        group = []
        for dispute in workspace.dispute_set.disputes:
            context = RecordedContext(workspace, workspace.dispute_set.program(dispute.code), loop)
            verdict = await asyncio.to_thread(_rule, chain, context, dispute.test, witnesses)
            group.append(_score_ruling(workspace.dispute_set, dispute, verdict, context))
        groups.append(group)
        on_dispute_set(workspace.dispute_set)

    def share(holds: Callable[[ScoredRuling], bool], among: Callable[[ScoredRuling], bool] = lambda _: True) -> Rate:
        return clustered_rate([holds(one) for one in group if among(one)] for group in groups)

    def one_sided(one: ScoredRuling) -> bool:
        return one.at_fault != "both"

    def right(one: ScoredRuling) -> bool:
        return one.ruled == one.at_fault

    rulings = [one for group in groups for one in group]
    return DisputeResults(
        arbiter=",".join(ref.name for ref in chain),
        witnesses=witnesses,
        model=eval_model.model if eval_model else None,
        two_way=share(lambda one: one.forced == one.at_fault, one_sided),
        two_way_strict=share(right, one_sided),
        three_way=share(right),
        abstentions=share(lambda one: one.confidence < CONFIDENT),
        three_way_when_confident=share(right, lambda one: one.confidence >= CONFIDENT),
        right_tests_overruled=share(lambda one: one.ruled in ("test", "both"), lambda one: one.at_fault == "code"),
        always_blame_code=share(lambda one: one.at_fault == "code", one_sided),
        witnesses_called=mean([one.witnesses for one in rulings]),
        usage=eval_model.usage if eval_model else Usage(),
        rulings=rulings,
    )


def _rule(chain: Sequence[Ref], context: RecordedContext, test: str, witnesses: int) -> Verdict | None:
    """Return the first confident verdict of the chain, or else the most confident one."""
    case, verdicts = context.open_case(test), []
    for ref in chain:
        arbiter = resolve(ref)
        asked = {"witnesses": witnesses} if "witnesses" in inspect.signature(arbiter).parameters else {}
        try:
            verdict: Verdict | None = arbiter(case, context, **(ref.options | asked))
        except Mistake:
            continue
        if verdict and verdict.confidence >= CONFIDENT:
            return verdict
        verdicts += [verdict] if verdict else []
    return max(verdicts, key=lambda verdict: verdict.confidence, default=None)


def _score_ruling(
    dispute_set: DisputeSet, dispute: Dispute, verdict: Verdict | None, context: RecordedContext
) -> ScoredRuling:
    forced = ruled = _LABELS.get(verdict.at_fault) if verdict else None
    if ruled == "both":
        noted = [one.data["odds"] for one in context.board() if isinstance(one, Evidence) and "odds" in one.data]
        forced = "test" if noted and noted[-1]["objection"] > noted[-1]["work"] else "code"
    return ScoredRuling(
        task=dispute_set.id,
        at_fault=dispute.at_fault,
        ruled=ruled,
        forced=forced,
        confidence=verdict.confidence if verdict else 0.0,
        witnesses=len(context.witnesses),
        reason=verdict.reason if verdict else "",
    )
