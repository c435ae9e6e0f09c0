"""Groups each objection with its response, dispute, evidence, ruling and revisions."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from ..board import Board
from ..board.messages import VERDICTS, Dispute, Evidence, Message, Objection, Posted, Response, Ruling, Submission
from ..board.views import ending
from .words import FAULTS

M = TypeVar("M", bound=Posted)

CAUSES = {
    "contested": "The owner of the work contested the objection.",
    "repeated": "The same objection stood after a revision.",
    "undone": "A revision undid an earlier one.",
}
CONSEQUENCES = {
    "work": "The work must be revised, and this point cannot be contested again.",
    "objection": "The objection is closed, and a test behind it must be mended or dropped.",
    "both": "The work must be revised, and a test behind the objection must be mended or dropped.",
    "authority": "The spec must be amended.",
    "environment": "Nobody in the crew can mend this, so the run pauses for you.",
    None: "An undecided dispute is never an approval.",
}


@dataclass(frozen=True)
class Hearing:
    objection: Objection
    response: Response | None
    dispute: Dispute | None
    evidence: Sequence[Evidence]
    ruling: Ruling | None
    revisions: Sequence[Submission]
    """These answered the objection or its ruling, or are the two sides' first work after an amended spec."""
    lapsed: bool
    """The run has reached a verdict, and the objection was no longer open then."""

    @property
    def fell(self) -> bool:
        return any(fact.data.get("falls") for fact in self.evidence)

    @property
    def reasoning(self) -> str:
        """Return the ruling's reason, without any evidence that it repeats at its end, as that is shown beside it."""
        reason = self.ruling.reason.strip() if self.ruling else ""
        for fact in reversed(self.evidence):
            if (rest := reason.removesuffix(fact.text).rstrip()).endswith("."):
                reason = rest
        return reason

    @property
    def outcome(self) -> str:
        if self.ruling:
            return FAULTS[self.ruling.at_fault]
        if self.dispute:
            return "ended without a ruling" if self.lapsed else "awaiting a ruling"
        if self.fell:
            return f"fell, as its own {'command' if self.objection.command else 'test'} passed"
        if not self.objection.blocking:
            return "advice"
        if self.response:
            return "conceded" if self.response.stance == "concede" else "contested"
        return "revised" if self.revisions else "no longer stands" if self.lapsed else "not answered"


def hearings(board: Board) -> list[Hearing]:
    """List a hearing for each dispute and for each objection that led to none, in the order of the objections."""
    replies: dict[int | None, list[Message]] = defaultdict(list)
    for message in board.messages:
        for cause in (message.reply_to, *(message.answers if isinstance(message, Submission) else ())):
            replies[cause].append(message)

    def after(kind: type[M], *causes: Posted | None) -> list[M]:
        found = {reply.id: reply for cause in causes if cause for reply in replies[cause.id] if isinstance(reply, kind)}
        return [found[number] for number in sorted(found)]

    def last(kind: type[M], cause: Posted | None) -> M | None:
        return next(reversed(after(kind, cause)), None)

    ended, heard = ending(board), []
    for objection in board.all(Objection):
        lapsed = bool(ended and ended.status in VERDICTS and objection.id not in ended.open)
        disputes: Sequence[Dispute | None] = after(Dispute, objection)
        for dispute in disputes or [None]:
            ruling = last(Ruling, dispute)
            responses = [said for said in after(Response, objection) if not dispute or said.id < dispute.id]
            revisions = [done for done in after(Submission, objection, ruling) if not dispute or done.id > dispute.id]
            if ruling and ruling.at_fault == "authority" and revisions:
                revisions += _following(board, revisions[-1], {objection.to, objection.task})
            evidence = after(Evidence, objection, dispute)
            heard.append(
                Hearing(objection, responses[-1] if responses else None, dispute, evidence, ruling, revisions, lapsed)
            )
    return heard


def _following(board: Board, amendment: Submission, tasks: set[str]) -> list[Submission]:
    """List the first version of each of these tasks' files that was made from the amendment."""
    made = [each for each in board.all(Submission) if amendment.id in each.basis.values() and each.files]
    return sorted({each.task: each for each in reversed(made) if each.task in tasks}.values(), key=lambda each: each.id)
