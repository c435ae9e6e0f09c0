"""The user decides."""

import re
from typing import Literal

from crewboard import Case, Context, Verdict

from . import _exhibits as exhibits

_MEANINGS: dict[Literal["work", "objection", "both", "authority", "environment"], str] = {
    "work": "the work must change",
    "objection": "the objection or its test is mistaken",
    "both": "each is wrong",
    "authority": "the specification must be amended",
    "environment": "something outside the code must be mended first",
}
_TRIES = 3


def human(case: Case, context: Context) -> Verdict | None:
    """Ask the user to rule. Without a terminal, the run pauses until `crew answer`."""
    choices = [fault for fault in _MEANINGS if fault != "authority" or case.authority]
    question = "\n\n".join(
        [
            f"`{case.objection.task}` objects to the work of `{context.task}`.",
            exhibits.objection(case, context),
            exhibits.work(case, context),
            "Who is at fault?\n" + "\n".join(f"  {fault}: {_MEANINGS[fault]}" for fault in choices),
        ]
    )
    for tried in range(1, _TRIES + 1):
        answer = context.question(question, choices=choices)
        for fault in choices:
            named = re.match(rf"(?is)\s*{fault}\s*(?:$|[:,.;-]\s*(.*))", answer.text)
            if answer.choice == fault or (named and not answer.choice):
                reason = (named[1] or "" if named else answer.text).strip()
                cites = (case.objection.id, answer.id)
                return Verdict(fault, reason or f"The user ruled that {_MEANINGS[fault]}.", cites=cites)
        question = f"Who is at fault? Answer with one of: {', '.join(choices)} (try {tried + 1} of {_TRIES})."
    return None
