"""A panel hears both sides, and the most votes win."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from crewboard import Case, Context, UsageError, Verdict

from .judge import hear

_TIE_RULES = ("work", "objection", "hand-on")
_SEATS = 3


def vote(
    case: Case, context: Context, *, models: Sequence[str] = (), tie: Literal["work", "objection", "hand-on"] = "work"
) -> Verdict | None:
    """Let a panel vote, with a seat for each of `models` or else three for the arbiter's own model.

    `tie` says who is at fault in a tie.
    """
    if tie not in _TIE_RULES:
        raise UsageError(f"the vote arbiter has no tie rule {tie!r}", f"use one of {', '.join(_TIE_RULES)}")
    if isinstance(models, str):
        raise UsageError("the vote arbiter's `models` must be a list", f"write models: [{models}]")
    panel: Sequence[str | None] = models or [None] * _SEATS
    ballots, cites = [], [case.objection.id, case.work.id]
    for seat, model in enumerate(panel, 1):
        ballot = hear(case, context, model=model, seat=seat, extra=f"You hold seat {seat} of {len(panel)} on a panel.")
        cast = f"finds fault with: {ballot.at_fault}. {ballot.reason}" if ballot else "gave no usable vote."
        cites.append(context.note(f"Seat {seat}{f' ({model})' if model else ''} {cast}"))
        ballots += [ballot] if ballot else []
    if not ballots:
        return None
    (leader, votes), *others = counts = Counter(ballot.at_fault for ballot in ballots).most_common()
    tally = ", ".join(f"{fault} {count}" for fault, count in counts)
    if others and others[0][1] == votes:
        if tie == "hand-on":
            return None
        return Verdict(tie, f"The panel was tied ({tally}), and a tie goes against the {tie}.", 0.5, cites)
    reason = next(ballot.reason for ballot in ballots if ballot.at_fault == leader)
    return Verdict(leader, f"The panel voted {tally}. {reason}", votes / len(panel), cites)
