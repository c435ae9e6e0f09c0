"""From what several implementations did on several tests, how likely each side of a dispute is to be right.

Each implementation, the disputed one among them, backs the answer that it gave on the disputed test, and the test
backs its own. Each counts by its record on the other tests. Three answers compete: the test's, the disputed code's,
and the best-backed other one, in which case both are wrong.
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
"""The probability that each is at fault."""

# In an implementation's record, one of the user's examples counts as this many model-written tests.
EXAMPLE_WEIGHT = 10
# The test's author never ran what it claims, so counts for this share of an implementation with the same record.
TESTER_SHARE = 0.2
# Log-odds for each unit of the root of an answer's backing. The root, because samples of one model err alike.
SHARPNESS = 3.0
# Log-odds of the code's answer and of a third one with no backing at all, against the test's.
HEAD_START = 0.4
# Log-odds against an answer that can hardly be right: a crash, a wrong type, neither true nor false.
IMPLAUSIBLE = 2.3
# The cost of each ruling (outer) by the truth (inner). Dropping a right test of wrong code is the worst.
LOSS: Mapping[Side, Odds] = {
    "work": {"work": 0, "objection": 2, "both": 1},
    "both": {"work": 2.5, "objection": 1.5, "both": 0},
    "objection": {"work": 3, "objection": 0, "both": 1.5},
}

_PLACE = re.compile(r"(\S+:\d+): .*\n")
_ASSERTION = re.compile(r"(?m)^assert (.*)$")
_UNMET = re.compile(r"(?s)(?:AssertionError|Failed)\b[^:\n]*:?\s*(.*)")
_RAISED = re.compile(r"[\w.]+(?=:|$)", re.MULTILINE)
_ADDRESS = re.compile(r"0x[0-9a-f]+")
_WHOLE = re.compile(r"(?<=\d)\.0\b(?![.'\"])")


@dataclass(frozen=True)
class Trial:
    """One test, run on the disputed code and then on each witness."""

    failures: Sequence[str]
    """The runner's message for each; empty for a pass."""
    given: bool = False
    """It is one of the user's examples, and so is right."""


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
    """On the disputed test: the disputed code's, then each witness's."""
    standings: Sequence[float]
    """From 0 to 1, in the same order."""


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
    answers = [answer(failure) for failure in disputed.failures]
    elsewhere = [[answer(failure) for failure in trial.failures] for trial in others]
    standings = [_standing(number, others) for number in range(len(answers))]
    odd = _odd_answers(answers, standings, elsewhere)

    backing = {PASS: TESTER_SHARE * _tester_standing(standings, others) ** 2, answers[0]: 0.0}
    for number, one in enumerate(answers):
        if one not in odd:
            # An answer that it also gives, wrongly, to other questions says little about this one.
            habit = sum(row[number].got == one.got for row in elsewhere) / (len(others) + 1) if one != PASS else 0
            backing[one] = backing.get(one, 0) + standings[number] ** 2 * (1 - habit)
    own = answers[0]
    third = max((weight for one, weight in backing.items() if one not in (PASS, own)), default=0.0)
    yes_or_no = _kind(own.got) == _kind(own.wanted or "True") == "truth"
    scores: Odds = {
        "work": SHARPNESS * math.sqrt(backing[PASS]),
        "objection": SHARPNESS * math.sqrt(backing[own]) + HEAD_START - IMPLAUSIBLE * (own in odd),
        "both": SHARPNESS * math.sqrt(third) + HEAD_START - IMPLAUSIBLE * yes_or_no,
    }
    return Weighing(_normal({side: math.exp(score) for side, score in scores.items()}), answers, standings)


def _odd_answers(
    answers: Sequence[Answer], standings: Sequence[float], elsewhere: Sequence[Sequence[Answer]]
) -> set[Answer]:
    """Exceptions, and values of a type that no test expects, unless most sound implementations agree on one."""
    kinds = {_kind(one.wanted) for row in (answers, *elsewhere) for one in row if one.wanted}
    sound = Counter(one for one, standing in zip(answers, standings, strict=True) if standing > 0.5)
    agreed = {one for one, count in sound.items() if count > max(1, sound.total() / 2)}
    return {one for one in answers if one.raised or (one.wanted and _kind(one.got) not in kinds)} - agreed


def shift(odds: Odds, sides: Sequence[Side], factor: float) -> Odds:
    """The odds after a further piece of evidence that makes `sides` `factor` times as likely."""
    return _normal({side: chance * (factor if side in sides else 1) for side, chance in odds.items()})


def decide(odds: Odds) -> Side:
    """The ruling that is expected to do the least harm."""
    return min(LOSS, key=lambda ruling: sum(LOSS[ruling][truth] * chance for truth, chance in odds.items()))


def _normal(weights: Odds) -> Odds:
    total = sum(weights.values())
    return {side: weight / total for side, weight in weights.items()}


def _standing(number: int, trials: Sequence[Trial]) -> float:
    """The share of tests that it passes, starting from a half. Tests that nobody passes are probably wrong."""
    tally: Counter[bool] = Counter({True: 1, False: 1})
    for trial in trials:
        if trial.given or not all(trial.failures):
            tally[not trial.failures[number]] += EXAMPLE_WEIGHT if trial.given else 1
    return tally[True] / tally.total()


def _tester_standing(standings: Sequence[float], trials: Sequence[Trial]) -> float:
    """The share of the other model-written tests that the most reliable implementation passes."""
    best = standings.index(max(standings))
    written = [trial for trial in trials if not trial.given]
    return (1 + sum(not trial.failures[best] for trial in written)) / (2 + len(written))


def _kind(shown: str) -> str:
    """A value's type, as far as its repr tells."""
    if shown in ("True", "False"):
        return "truth"
    first = shown[:1]
    return "number" if first.isdigit() or first == "-" else first.replace('"', "'")
