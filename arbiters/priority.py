"""The higher rank wins."""

from crewboard import Case, Context, Verdict


def priority(case: Case, context: Context) -> Verdict:
    """Rule for the side with the higher rank, without calling a model.

    Between equals the objection stands, but so weakly that the next arbiter is asked.
    """
    owner, objector = case.ranks.get("work", 0), case.ranks.get("objection", 0)
    cites = (case.objection.id, case.work.id)
    if owner > objector:
        return Verdict("objection", f"The work's author outranks the objector, {owner} to {objector}.", cites=cites)
    if owner < objector:
        return Verdict("work", f"The objector outranks the work's author, {objector} to {owner}.", cites=cites)
    return Verdict("work", f"Both sides have rank {owner}, so the objection stands.", 0.5, cites)
