"""How the reviewer is told to go about breaking a change."""

from crewboard import Context

_NEW_CODE = "Try to break the code in your shell, with edge inputs that the tests leave out."
_A_CHANGE = """

Your job is to break this change. That its tests pass shows little, as most wrong changes pass theirs. Do not judge by \
reading: run the same input on the changed code and, with `before`, on the old, and compare.
1. Run each example in the request as it is written, and check the whole result.
2. Find the cause of what the request describes. If the change only covers up one of its effects, reach that cause \
by another input or another public call.
3. Search for the other callers of what changed, and for sibling code paths that need the same change.
4. Try edge inputs, and look for behaviour that differs from before although nobody asked for that.
Object if something that was asked for still fails in a case that the request's words cover, if the very cause \
of the reported fault still gives a wrong result, or if something that worked is now wrong. An old fault with another \
cause is at most advice, and takes no test: any test of yours that fails is an objection. Your test is a whole file \
that needs nothing else of yours. Run it before you submit.
"""
_DEPTHS = {
    "low": "Keep it short: make the two or three experiments that are likeliest to show a fault.",
    "medium": "Make experiments for each of the four points before you approve.",
    "high": "Be exhaustive: try every caller and sibling, and compare old and new on many generated inputs.",
}


def attack_brief(context: Context, *, has_old_code: bool) -> str:
    if has_old_code:
        return _A_CHANGE + _DEPTHS[context.effort]
    return {"low": "", "medium": _NEW_CODE, "high": f"{_NEW_CODE} Be exhaustive: use many generated inputs."}[
        context.effort
    ]
