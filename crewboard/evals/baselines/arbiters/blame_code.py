"""This baseline arbiter always blames the code, as most crews do."""

from crewboard import Case, Context, Verdict


def blame_code(case: Case, context: Context) -> Verdict:
    return Verdict("work", "The code is always wrong.", cites=(case.objection.id,))
