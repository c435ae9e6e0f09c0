"""An independent agent hears both sides."""

import zlib
from typing import Any, Literal

from pydantic import BaseModel, Field, create_model, field_validator

from crewboard import Case, Context, Mistake, Verdict

from . import _exhibits as exhibits

_ON_EVIDENCE = (
    "The request's plain words come first: other implementations that forget a requirement do not outvote it. "
    "A test is mistaken if it demands a choice that the request leaves open."
)
_ON_OLD_CODE = (
    " The work must meet the request in every case that its words cover, and break nothing that worked. Unless the "
    "request asks for less, a fix must remove the cause of the reported fault, and not only cover up one of its "
    "effects. It need not mend an old fault with another cause. Where you are in doubt, try it in the shell."
)


class _Reasoned(BaseModel):
    reason: str = Field(description="One or two sentences")
    at_fault: Any
    confidence: float = Field(default=1.0, description="From 0 to 1")

    @field_validator("confidence", mode="before")
    @classmethod
    def _as_fraction(cls, given: Any) -> float:
        """A ruling is not worth asking for again because its confidence came as a word or a percentage."""
        try:
            number = float(str(given).rstrip("%"))
        except ValueError:
            return {"low": 0.3, "medium": 0.6}.get(str(given).lower(), 1.0)
        return min(1.0, max(0.0, number / 100 if number > 1 else number))


def _ruling_type(faults: tuple[str, ...]) -> type[_Reasoned]:
    return create_model("Ruling", __base__=_Reasoned, at_fault=(Literal[faults], ...))


def judge(case: Case, context: Context, *, model: str | None = None) -> Verdict | None:
    """Have one agent rule. It sees both positions without their authors' names, and in an arbitrary order."""
    return hear(case, context, model=model)


def hear(case: Case, context: Context, *, model: str | None = None, seat: int = 0, extra: str = "") -> Verdict | None:
    """Ask one agent for a verdict. Neighbouring seats get the positions in opposite orders; `extra` follows them."""
    positions = [exhibits.work(case, context), exhibits.objection(case, context)]
    # The order is arbitrary, but a resumed run must ask the same question.
    if (zlib.crc32(case.objection.key.encode()) + seat) % 2:
        positions.reverse()
    meanings = {
        "work": "the objection is right, and the work must change.",
        "objection": "the work is right, and the objection or its test is mistaken.",
        "both": "each is wrong.",
    }
    if case.authority:
        meanings["authority"] = "only if the specification is silent on this, or contradicts the request."
    # A tiny model would take this way out at random, and each time the run would wait for the user.
    if not context.small:
        meanings["environment"] = (
            "only if no change to code or tests can mend it, as with a missing package or service."
        )
    question = ["Who is at fault? Judge by what was asked for, not by who sounds surer."]
    if not context.small and (case.objection.is_backed or "::" in case.objection.subject):
        question.append(_ON_EVIDENCE + _ON_OLD_CODE * context.project.is_repository)
    question += [f'"{fault}": {meaning}' for fault, meaning in meanings.items()]
    parts = [exhibits.grounds(case, context), *positions, extra, "\n".join(question)]
    try:
        ruling = context.ask("\n\n".join(filter(None, parts)), _ruling_type(tuple(meanings)), model=model, shell=True)
    except Mistake:
        return None
    return Verdict(ruling.at_fault, ruling.reason, ruling.confidence, (case.objection.id, case.work.id))
