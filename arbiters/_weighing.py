"""Estimates from several implementations' test results how likely each side of a dispute is to be at fault.

Each implementation, the disputed one among them, votes for the answer that it gave on the disputed test, and counts by
its record on the other tests. Three answers compete: the test's, the disputed code's, and the best-backed other one, in
which case both are wrong.
"""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

Side = Literal["work", "objection", "both"]
Odds = Mapping[Side, float]
"""Maps each side to the probability that it is at fault."""

# In an implementation's record, one of the user's examples counts as this many model-written tests.
EXAMPLE_WEIGHT = 10
# An implementation that fails one of the user's examples is known to be wrong, and keeps this share of its vote.
KNOWN_WRONG = 0.2
# Log-odds for each unit of the root of an answer's votes. The root, because samples of one model err alike.
SHARPNESS = 4.0
# This replaces SHARPNESS where the test asks for yes or no, on which wrong implementations often agree by chance.
YES_OR_NO_SHARPNESS = 3.0
# Further log-odds for a test that a flawless witness passes, since a wrong expected value is seldom hit by chance.
CORROBORATION = 1.5
# Log-odds of the code's answer and of a third one, against the test's, which its author never ran.
HEAD_START = 0.4
# Log-odds against an answer that can hardly be right: a crash, a wrong type, neither true nor false.
IMPLAUSIBLE = 4.0
# The cost of each ruling (outer) by the truth (inner). Dropping a right test lets wrong code through unseen, so it
# costs most. `both` gains little over `work`, as the code is revised either way, so it must be the surest.
LOSS: Mapping[Side, Odds] = {
    "work": {"work": 0, "objection": 2, "both": 1},
    "objection": {"work": 4, "objection": 0, "both": 1},
    "both": {"work": 8, "objection": 1, "both": 0},
}

_PLACE = re.compile(r"(\S+:\d+): .*\n")
_ASSERTION = re.compile(r"(?m)^assert (.*)$")
_UNMET = re.compile(r"(?s)(?:AssertionError|Failed)\b[^:\n]*:?\s*(.*)")
_RAISED = re.compile(r"[\w.]+(?=:|$)", re.MULTILINE)
_ADDRESS = re.compile(r"0x[0-9a-f]+")
_WHOLE = re.compile(r"(?<=\d)\.0\b(?![.'\"])")
_YES_OR_NO = {"True", "False", "not True", "no exception"}


@dataclass(frozen=True)
class Trial:
    """One test, run on the disputed code and then on each witness."""

    failures: Sequence[str]
    """The runner's message for each implementation, which is empty for a pass."""
    given: bool = False
    """Whether the test is one of the user's examples, and so is known to be right."""


class Answer(NamedTuple):
    """What an implementation did on a test. Two that did the same have equal answers."""

    got: str
    wanted: str = ""
    raised: bool = False
    place: str = ""
    """The line of the test at which it stopped."""


PASS = Answer("")


@dataclass(frozen=True)
class Weighing:
    odds: Odds
    answers: Sequence[Answer]
    """What the disputed code, and then each witness, did on the disputed test."""
    standings: Sequence[float]
    """The weighted share of the other tests that each implementation passes, in the same order."""


@lru_cache(maxsize=4096)
def answer(failure: str) -> Answer:
    """Read a runner's message, leaving out what differs between implementations that behave alike."""
    if not failure:
        return PASS
    quoted = _PLACE.match(failure)
    place, said = (quoted[1], failure[quoted.end() :]) if quoted else ("", failure)
    said = _WHOLE.sub("", _ADDRESS.sub("0x", said))
    if asserted := _ASSERTION.search(said):
        got, *wanted = re.split(r" == | is ", asserted[1], maxsplit=1)
        return Answer(got, "".join(wanted), place=place)
    if "DID NOT RAISE" in said:
        return Answer("no exception", place=place)
    if (unmet := _UNMET.match(said)) and "\nraised at " not in said:
        return Answer(" ".join(unmet[1].split()) or "a wrong result", place=place)
    raised = _RAISED.match(said)
    return Answer(raised[0].rpartition(".")[2] if raised else "an error", raised=True, place=place)


def weigh(disputed: Trial, others: Sequence[Trial]) -> Weighing:
    """Find how likely each side is to be at fault, given how the same implementations did on the other tests."""
    answers = [answer(failure) for failure in disputed.failures]
    elsewhere = [[answer(failure) for failure in trial.failures] for trial in others]
    # Tests and implementations vouch for each other, so a first round with equal votes finds whom to trust.
    votes = [1.0] * len(answers)
    for _ in range(2):
        weights = [_test_weight(trial, votes) for trial in others]
        standings = [_standing(number, others, weights) for number in range(len(answers))]
        votes = [_vote(number, standing, others) for number, standing in enumerate(standings)]

    own, odd = answers[0], _implausible_answers(answers, standings, elsewhere)
    backing = dict.fromkeys([PASS, *answers], 0.0)
    for one, vote in zip(answers, votes, strict=True):
        backing[one] += 0 if one in odd else vote
    third = max((total for one, total in backing.items() if one not in (PASS, own)), default=0.0)
    best_passing = max((standing for one, standing in zip(answers, standings, strict=True) if one == PASS), default=0)
    # An answer that the code also gives, wrongly, to other questions is probably the same fault again.
    repeats = sum(weight for row, weight in zip(elsewhere, weights, strict=True) if row[0].got == own.got)
    suspicion = 1 if own in odd else repeats / (sum(weights) + 1)

    yes_or_no = any((one.wanted or one.got) in _YES_OR_NO for one in answers)
    no_third_answer = yes_or_no and _type_of(own.got) == "truth"
    sharpness, corroboration = (YES_OR_NO_SHARPNESS, 0) if yes_or_no else (SHARPNESS, CORROBORATION)
    scores: Odds = {
        "work": sharpness * math.sqrt(backing[PASS]) + corroboration * best_passing,
        "objection": sharpness * math.sqrt(backing[own]) + HEAD_START - IMPLAUSIBLE * suspicion,
        "both": sharpness * math.sqrt(third) + HEAD_START - IMPLAUSIBLE * no_third_answer,
    }
    return Weighing(_normalized({side: math.exp(score) for side, score in scores.items()}), answers, standings)


def _implausible_answers(
    answers: Sequence[Answer], standings: Sequence[float], elsewhere: Sequence[Sequence[Answer]]
) -> set[Answer]:
    """Pick the exceptions and the values of a type that no test expects, unless most sound implementations agree."""
    kinds = {_type_of(one.wanted) for row in (answers, *elsewhere) for one in row if one.wanted}
    sound = Counter(one for one, standing in zip(answers, standings, strict=True) if standing > 0.5)
    agreed = {one for one, count in sound.items() if count > max(1, sound.total() / 2)}
    return {one for one in answers if one.raised or (one.wanted and _type_of(one.got) not in kinds)} - agreed


def shift(odds: Odds, sides: Sequence[Side], factor: float) -> Odds:
    """Return the odds after a further piece of evidence that makes `sides` `factor` times as likely."""
    return _normalized({side: chance * (factor if side in sides else 1) for side, chance in odds.items()})


def decide(odds: Odds) -> Side:
    """Choose the ruling that is expected to do the least harm."""
    return min(LOSS, key=lambda ruling: sum(LOSS[ruling][truth] * chance for truth, chance in odds.items()))


def _normalized(weights: Odds) -> Odds:
    total = sum(weights.values())
    return {side: weight / total for side, weight in weights.items()}


def _test_weight(trial: Trial, votes: Sequence[float]) -> float:
    """Weigh a test. One that a model wrote counts as far as the best implementation that passes it is trusted."""
    if trial.given:
        return EXAMPLE_WEIGHT
    passing = (vote for vote, failure in zip(votes, trial.failures, strict=True) if not failure)
    return max(passing, default=0) / max(votes)


def _standing(number: int, trials: Sequence[Trial], weights: Sequence[float]) -> float:
    """Return the weighted share of the tests that an implementation passes, starting from a half."""
    passed = sum(weight for trial, weight in zip(trials, weights, strict=True) if not trial.failures[number])
    return (1 + passed) / (2 + sum(weights))


def _vote(number: int, standing: float, trials: Sequence[Trial]) -> float:
    """An implementation's vote is the square of its standing, so that a sound one outweighs several poor ones."""
    known_wrong = any(trial.given and trial.failures[number] for trial in trials)
    return standing**2 * (KNOWN_WRONG if known_wrong else 1)


def _type_of(shown: str) -> str:
    """Guess a value's type from its repr."""
    if shown in ("True", "False"):
        return "truth"
    first = shown[:1]
    return "number" if first.isdigit() or first == "-" else first.replace('"', "'")
