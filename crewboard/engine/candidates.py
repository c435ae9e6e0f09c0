"""Choosing among drafts by running them, so that a revision never replaces a better draft."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from ..board.messages import Submission
from ..plugin import Outcome
from .agenda import Work
from .checks import evaluate, own_outcomes, passes, score
from .graph import Job
from .run import Run
from .state import content
from .turns import attempt, tokens_written

# Each choice brings in a new batch of candidates. After this many, more of the same are not worth their price.
MOST_BATCHES = 3
# A tiny model's attempts are seldom right, and often short. Its batch goes on until this many tokens are written...
SMALL_BATCH_TOKENS = 600
# ...or it is this many times its size.
SMALL_BATCH_GROWTH = 4
_CHOSE = "chose "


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
        """Equal for drafts that fail the same tests in the same way."""
        return tuple(
            f"{case.id} {case.outcome} {case.message}" for each in self.own + self.others for case in each.tests
        )


def choose(run: Run, work: Work, repair: Submission, current: Submission, *, small: bool) -> Submission:
    """The repair, unless it fails and another draft does better."""
    job = work.job
    if all(cause.is_advice for cause in work.causes):
        if all(map(passes, own_outcomes(run, job, repair))):
            return repair
        return current.model_copy(update={"notes": ("kept the earlier draft: the revision failed its own checks",)})
    if not job.task.candidates or not any(cause.is_failed_check for cause in work.causes):
        return repair

    trials = [_try(run, job, "the same draft" if repair is current else "the repair", repair)]
    # A tiny model's tests are so often wrong that sound work gives way to one only once an arbiter has upheld it.
    doubted = small and not any(cause.ruling for cause in work.causes)
    if trials[0].clean or (doubted and trials[0].sound):
        return repair.model_copy(update={"notes": ()}) if repair is current else repair
    earlier = {content(each): each for each in _earlier_drafts(run, job, current) if content(each) != content(repair)}
    trials += [_try(run, job, "an earlier draft", draft, brisk=small) for draft in earlier.values()]
    choices = sum(any(note.startswith(_CHOSE) for note in each.notes) for each in run.state.submissions[job.name])
    # Once the tests of its own checks pass, a longer search is likelier to find a fluke than a better draft.
    batches = 1 if doubted and trials[0].passes_own_tests else min(choices + 1, MOST_BATCHES)
    for number in _numbers(run, job, batches, small):
        if candidate := attempt(run, job, number):
            trials.append(_try(run, job, f"fresh candidate {number}", candidate, brisk=small))
            if trials[-1].clean or (doubted and trials[-1].gets_further_than(trials[0])):
                break
    agreement = Counter(trial.behaviour for trial in {content(each.draft): each for each in trials}.values())
    best = max(
        trials,
        key=lambda trial: (sum(map(score, trial.own)), sum(map(score, trial.others)), agreement[trial.behaviour]),
    )
    notes = best.draft.notes if best.draft.id == 0 else ()
    return best.draft.model_copy(update={"notes": (*notes, f"{_CHOSE}{best.name} out of {len(trials)} drafts")})


def _numbers(run: Run, job: Job, batches: int, small: bool) -> Iterator[int]:
    """Of the attempts in so many batches. Each is to be made before the next number is asked for."""
    least, written = batches * job.task.candidates, 0
    for number in range(1, least * (SMALL_BATCH_GROWTH if small else 1) + 1):
        # One that was made as a witness is paid for.
        if number > least and written >= batches * SMALL_BATCH_TOKENS and not tokens_written(run, job, number):
            return
        yield number
        written += tokens_written(run, job, number)


def _earlier_drafts(run: Run, job: Job, current: Submission) -> list[Submission]:
    """Latest first, and none that was made from an earlier context."""
    return [draft for draft in reversed(run.state.submissions[job.name]) if draft.basis == current.basis]


def _try(run: Run, job: Job, name: str, draft: Submission, *, brisk: bool = False) -> _Trial:
    own = tuple(own_outcomes(run, job, draft, brisk=brisk))
    examinations = [
        (examiner, check)
        for examiner in run.graph.values()
        for check in examiner.checks
        if check.against == job.name and not check.advisory and run.outputs([examiner.name])
    ]
    # Near misses are told apart by the examiners too, but there is no point in running what is far from sound.
    sound = all(passes(outcome) or outcome.tests for outcome in own)
    others = [evaluate(run, *each, instead={job.name: draft}, brisk=brisk) for each in examinations] if sound else []
    return _Trial(name, draft, own, tuple(others))
