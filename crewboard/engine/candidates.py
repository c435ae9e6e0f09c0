"""Choosing among drafts by running them, so that a revision never replaces a better draft."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

from ..board.messages import Objection, Submission
from ..plugin import Outcome
from .checks import evaluate, own_outcomes, passes, score
from .decisions import Cause, Work
from .graph import Job
from .run import Run
from .state import content
from .tactics import Tactics
from .turns import attempt, tokens_written

# Each choice brings in a new batch of candidates. After this many, more of the same are not worth their price.
MOST_BATCHES = 3


@dataclass(frozen=True)
class _Trial:
    name: str
    draft: Submission
    own: tuple[Outcome, ...]
    others: tuple[Outcome, ...]

    @property
    def clean(self) -> bool:
        return all(map(passes, self.own + self.others))

    @property
    def sound(self) -> bool:
        return all(map(passes, self.own))

    @property
    def passes_own_tests(self) -> bool:
        tested = [each for each in self.own if each.tests]
        return bool(tested) and all(map(passes, tested))

    def gets_further_than(self, other: "_Trial") -> bool:
        return self.sound or (self.passes_own_tests and not other.passes_own_tests)

    @property
    def behaviour(self) -> tuple[str, ...]:
        """This value is equal for drafts that fail the same tests in the same way."""
        return tuple(
            f"{case.id} {case.outcome} {case.message}" for each in self.own + self.others for case in each.tests
        )


def choose(run: Run, work: Work, repair: Submission, current: Submission, tactics: Tactics) -> Submission:
    """Return the repair, unless it fails and another draft does better."""
    job = work.job
    if all(cause.is_advice for cause in work.causes):
        if all(map(passes, own_outcomes(run, job, repair))):
            return repair
        return current.model_copy(update={"notes": ("kept the earlier draft: the revision failed its own checks",)})
    if not job.task.candidates or not any(cause.is_failed_check for cause in work.causes):
        return repair

    trials = [_try(run, job, "the same draft" if repair is current else "the repair", repair)]
    test_unconfirmed = not tactics.trusts_its_tests and not any(map(_is_confirmed, work.causes))
    if trials[0].clean or (test_unconfirmed and trials[0].sound):
        return repair.model_copy(update={"notes": ()}) if repair is current else repair
    earlier = {content(each): each for each in _earlier_drafts(run, job, current) if content(each) != content(repair)}
    short_timeout = tactics.repeats_itself
    trials += [_try(run, job, "an earlier draft", draft, short_timeout=short_timeout) for draft in earlier.values()]
    choices = max(each.batches for each in run.state.submissions[job.name])
    # Once the tests of its own checks pass, a longer search is likelier to find a fluke than a better draft.
    batches = 1 if test_unconfirmed and trials[0].passes_own_tests else min(choices + 1, MOST_BATCHES)
    for number in tactics.attempt_numbers(job.task.candidates, batches, partial(tokens_written, run, job)):
        if candidate := attempt(run, job, number):
            trials.append(_try(run, job, f"fresh candidate {number}", candidate, short_timeout=short_timeout))
            if trials[-1].clean or (test_unconfirmed and trials[-1].gets_further_than(trials[0])):
                break
    agreement = Counter(trial.behaviour for trial in {content(each.draft): each for each in trials}.values())
    best = max(
        trials,
        key=lambda trial: (sum(map(score, trial.own)), sum(map(score, trial.others)), agreement[trial.behaviour]),
    )
    notes = best.draft.notes if best.draft.id == 0 else ()
    varied = tactics.repeats_itself or len({content(trial.draft) for trial in trials}) > 1
    return best.draft.model_copy(
        update={
            "notes": (*notes, f"chose {best.name} out of {len(trials)} drafts"),
            "batches": choices + 1,
            "may_improve": varied and choices + 1 < MOST_BATCHES,
        }
    )


def _is_confirmed(cause: Cause) -> bool:
    """Tell whether an arbiter has upheld the cause, or another task's check found it without naming a test."""
    message = cause.message
    return bool(cause.ruling) or (isinstance(message, Objection) and cause.is_failed_check and not message.subject)


def _earlier_drafts(run: Run, job: Job, current: Submission) -> list[Submission]:
    """List the job's drafts, latest first, that had the same context and the same news as the current one."""
    drafts = reversed(run.state.submissions[job.name])
    return [draft for draft in drafts if (draft.basis, draft.read) == (current.basis, current.read)]


def _try(run: Run, job: Job, name: str, draft: Submission, *, short_timeout: bool = False) -> _Trial:
    own = tuple(own_outcomes(run, job, draft, short_timeout=short_timeout))
    examinations = [
        (examiner, check)
        for examiner in run.graph.values()
        for check in examiner.checks
        if check.against == job.name and not check.advisory and run.outputs([examiner.name])
    ]
    # Near misses are told apart by the examiners too, but there is no point in running what is far from sound.
    sound = all(passes(outcome) or outcome.tests for outcome in own)
    others = (
        [evaluate(run, *each, instead={job.name: draft}, short_timeout=short_timeout) for each in examinations]
        if sound
        else []
    )
    return _Trial(name, draft, own, tuple(others))
