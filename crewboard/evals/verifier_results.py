"""How well a verifier's verdicts agree with the hidden tests."""

import random
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import BaseModel

from .intervals import Estimate, Rate, clustered_rate, mean

_DRAWS = 4000


class PatchVerdict(BaseModel):
    """Records the verifier's verdict on one patch, beside that patch's label."""

    patch: str
    task: str
    group: str
    model: str
    resolved: bool
    status: str
    reason: str = ""
    regression: str = ""
    """If the patch was rejected for breaking a test that passed before it, this is the objection's claim."""
    calls: int = 0
    tokens: int = 0
    cost: float | None = None
    seconds: float = 0.0
    run: str | None = None


class VerifierFigures(BaseModel):
    patches: int
    precision: Estimate
    """This is the share of accepted patches that are right, weighted to the file's mix of right and wrong ones."""
    always_accepting: float | None
    recall: Rate
    wrong_accepted: Rate
    right_rejected: Rate
    wrong_rejected: Rate
    unproven: Rate
    undecided: int
    """These runs paused or failed, and count as not accepted."""
    calls: Estimate
    tokens: Estimate
    cost: Estimate
    seconds: Estimate


class VerifierResults(BaseModel):
    format: Literal[1] = 1
    verifier: str
    model: str | None = None
    complete: bool = True
    groups: dict[str, VerifierFigures]
    verdicts: list[PatchVerdict]

    @property
    def regressions(self) -> list[PatchVerdict]:
        return [each for each in self.verdicts if each.resolved and each.regression]


def figures(verdicts: Sequence[PatchVerdict], labels: Mapping[str, bool | None]) -> VerifierFigures:
    """Sum up one group's verdicts. `labels` covers all of the group's patches in the file, judged or not."""
    known = {**labels, **{each.patch: each.resolved for each in verdicts}}
    right, wrong = (sum(label is wanted for label in known.values()) for wanted in (True, False))

    def share(status: str, resolved: bool | None = None) -> Rate:
        among = [each for each in verdicts if resolved in (None, each.resolved)]
        tasks = dict.fromkeys(each.task for each in among)
        return clustered_rate([each.status == status for each in among if each.task == task] for task in tasks)

    recall, wrong_accepted = share("accepted", True), share("accepted", False)
    costs = [each.cost for each in verdicts if each.cost is not None]
    return VerifierFigures(
        patches=len(verdicts),
        precision=_precision(recall, wrong_accepted, right, wrong),
        always_accepting=round(right / (right + wrong), 4) if right + wrong else None,
        recall=recall,
        wrong_accepted=wrong_accepted,
        right_rejected=share("rejected", True),
        wrong_rejected=share("rejected", False),
        unproven=share("unproven"),
        undecided=sum(each.status in ("paused", "error") for each in verdicts),
        calls=mean([each.calls for each in verdicts]),
        tokens=mean([each.tokens for each in verdicts]),
        cost=mean(costs if len(costs) == len(verdicts) else []),
        seconds=mean([each.seconds for each in verdicts]),
    )


def _precision(recall: Rate, wrong_accepted: Rate, right: int, wrong: int) -> Estimate:
    """Estimate the precision on a mix of so many `right` and `wrong` patches.

    The interval comes from drawing both rates from their Jeffreys posteriors, which holds up at a count of 0.
    """
    if not (recall.count or wrong_accepted.count) or (right and not recall.of) or (wrong and not wrong_accepted.of):
        return Estimate()

    def weighted(of_right: float, of_wrong: float) -> float:
        return round(right * of_right / (right * of_right + wrong * of_wrong), 4)

    rng = random.Random(0)
    draws = sorted(
        weighted(*(rng.betavariate(each.count + 0.5, each.of - each.count + 0.5) for each in (recall, wrong_accepted)))
        for _ in range(_DRAWS)
    )
    value = weighted(*(each.count / (each.of or 1) for each in (recall, wrong_accepted)))
    return Estimate(value=value, low=min(value, draws[_DRAWS // 40]), high=max(value, draws[-1 - _DRAWS // 40]))
