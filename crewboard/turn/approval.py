"""Asking the user before a risky tool call."""

import json

from ..board.messages import ToolCall
from ..errors import Mistake
from ..plugin import Context, Risk


def require_approval(call: ToolCall, risk: Risk, interruptions: int, context: Context) -> None:
    """Return if the call may run, and raise `Mistake` with the user's reason if not.

    Every question names the call and the try, so that a resumed run never takes an earlier "yes" for a new one.
    """
    # The arguments stand whole: what is approved is what runs.
    what = f"{call.tool} with {json.dumps(call.arguments, ensure_ascii=False)}"
    if interruptions:
        first = f"{call.author}'s call of {what} was interrupted, and may have taken effect. Run it again?"
        where = f"{call.key}, try {interruptions + 1}"
    else:
        first, where = f"Allow {call.author} to call {what}?", call.key
    questions = [first, f"This is a high-risk tool. Really call {what}?"] if risk == "high" else [first]
    for question in questions:
        answer = context.question(f"{question} [{where}]", choices=("yes", "no"))
        if answer.choice != "yes":
            reason = answer.text.strip().rstrip(".")
            raise Mistake(
                ("this call was interrupted and may have taken effect; " if interruptions else "")
                + f"the user refused {'to repeat it' if interruptions else 'this call'}"
                + (f": {reason}" if reason.lower() not in ("", "n", "no") else "")
                + ". Do not try it again as it is."
            )
