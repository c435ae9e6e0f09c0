"""How deep the experiments on a change go at each effort, and the time that they may take together."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from crewboard import Context

T = TypeVar("T")
R = TypeVar("R")

AT_ONCE = 2
_SHORTEST_SUITE = 30


@dataclass(frozen=True)
class Depth:
    suite_runs: float
    """The time for mutants and reruns together, in runs of the whole suite."""
    mutants: int
    reruns: int


_DEPTHS = {"low": Depth(1 / 3, 8, 1), "medium": Depth(1, 24, 2), "high": Depth(4, 200, 6)}


def depth_of(context: Context) -> Depth:
    return _DEPTHS[context.effort]


def seconds_allowed(context: Context) -> float:
    return depth_of(context).suite_runs * max(_SHORTEST_SUITE, context.baseline().seconds)


class Budget:
    """A time limit that starts to run when it is made."""

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self._end - time.monotonic()

    def allows(self, seconds: float) -> bool:
        return seconds <= self.seconds_left


def in_batches(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield the results in order, a few at a time, so that a caller who stops has paid for little more than it saw."""
    waiting = iter(items)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        while batch := list(islice(waiting, AT_ONCE)):
            yield from pool.map(function, batch)
