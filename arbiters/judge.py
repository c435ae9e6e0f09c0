"""An independent agent hears both sides."""

import zlib
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

from crewboard import Case, Context, Mistake, Verdict

from . import _exhibits as exhibits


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


class Ruling(_Reasoned):
    at_fault: Literal["work", "objection", "both"]


class RulingUnderAuthority(_Reasoned):
    at_fault: Literal["work", "objection", "both", "authority"]


def judge(case: Case, context: Context, *, model: str | None = None) -> Verdict | None:
    """One model call, which sees both positions without names or a telling order."""
    return hear(case, context, model=model)


def hear(case: Case, context: Context, *, model: str | None = None, seat: int = 0, extra: str = "") -> Verdict | None:
    """One agent's opinion. Neighbouring seats get the positions in opposite orders; `extra` follows them."""
    positions = [exhibits.work(case, context), exhibits.objection(case, context)]
    # The order is arbitrary, but a resumed run must ask the same question.
    if (zlib.crc32(case.objection.key.encode()) + seat) % 2:
        positions.reverse()
    question = [
        "Who is at fault? Judge by what was asked for, not by who sounds surer.",
        '"work": the objection is right, and the work must change.',
        '"objection": the work is right, and the objection or its test is mistaken.',
        '"both": each is wrong.',
    ]
    if case.authority:
        question.append('"authority": only if the specification is silent on this, or contradicts the request.')
    parts = [exhibits.grounds(case, context), *positions, extra, "\n".join(question)]
    try:
        ruling: _Reasoned = context.ask(
            "\n\n".join(filter(None, parts)), RulingUnderAuthority if case.authority else Ruling, model=model
        )
    except Mistake:
        return None
    return Verdict(ruling.at_fault, ruling.reason, ruling.confidence, (case.objection.id, case.work.id))
