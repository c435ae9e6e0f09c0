"""Figures with 95% confidence intervals."""

import math
import random
from collections.abc import Iterable, Sequence
from statistics import fmean

from pydantic import BaseModel

_Z = 1.96
_RESAMPLES = 2000


class Estimate(BaseModel):
    """Holds a value with its 95% confidence interval. Without any data, `value` is None."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


class Rate(Estimate):
    count: int = 0
    of: int = 0


def rate(outcomes: Iterable[bool]) -> Rate:
    """Return the share of true outcomes, with Wilson's interval, which suits few trials and rates near 0 or 1."""
    seen = list(outcomes)
    if not (trials := len(seen)):
        return Rate()
    share = sum(seen) / trials
    centre = share + _Z**2 / (2 * trials)
    spread = _Z * math.sqrt(share * (1 - share) / trials + _Z**2 / (4 * trials**2))
    low, high = (min(1.0, max(0.0, (centre + side) / (1 + _Z**2 / trials))) for side in (-spread, spread))
    return Rate(value=round(share, 4), low=round(low, 4), high=round(high, 4), count=sum(seen), of=trials)


def clustered_rate(groups: Iterable[Sequence[bool]]) -> Rate:
    """Return the share of true outcomes, where those of one group are correlated.

    Whole groups are resampled, if that gives a wider interval than Wilson's.
    """
    kept = [group for group in groups if group]
    plain = rate(outcome for group in kept for outcome in group)
    if plain.low is None or plain.high is None:
        return plain
    low, high = _bootstrap([(sum(group), len(group)) for group in kept])
    return plain.model_copy(update={"low": round(min(low, plain.low), 4), "high": round(max(high, plain.high), 4)})


def mean(values: Sequence[float]) -> Estimate:
    """Return the mean with a bootstrap interval, as tokens and times are far from normally distributed."""
    if len(values) < 2:
        return Estimate(value=values[0] if values else None)
    low, high = _bootstrap([(value, 1) for value in values])
    return Estimate(value=round(fmean(values), 6), low=round(low, 6), high=round(high, 6))


def sign_test(wins: int, losses: int) -> float:
    """Return the chance of a split at least this uneven between two sides that are equally good."""
    trials = wins + losses
    tail = sum(math.comb(trials, count) for count in range(min(wins, losses) + 1))
    return min(1.0, 2 * tail / (1 << trials))


def _bootstrap(parts: Sequence[tuple[float, int]]) -> tuple[float, float]:
    rng = random.Random(0)
    samples = (rng.choices(parts, k=len(parts)) for _ in range(_RESAMPLES))
    ratios = sorted(sum(top for top, _ in sample) / sum(bottom for _, bottom in sample) for sample in samples)
    return ratios[_RESAMPLES // 40], ratios[-1 - _RESAMPLES // 40]
