"""A prompt cache, as OpenAI and Anthropic describe theirs: entries are whole prefixes that end at a breakpoint."""

import hashlib
import itertools
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

SHORTEST = 1024
LOOKBACK = 20


@dataclass(frozen=True)
class Tokens:
    prompt: int
    read: int = 0
    written: int = 0


def unmarked(value: Any) -> Any:
    """Return JSON without its breakpoints, which are no part of the prompt."""
    if isinstance(value, dict):
        return {key: unmarked(item) for key, item in value.items() if key != "cache_control"}
    return [unmarked(item) for item in value] if isinstance(value, list) else value


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(unmarked(list(parts)), sort_keys=True).encode()).hexdigest()[:32]


class Cache:
    """Nothing expires in it: the runs that use it last for seconds, and real entries for five minutes or more."""

    def __init__(self) -> None:
        self._entries: set[str] = set()

    def use(self, scope: Any, blocks: Sequence[Any], breakpoints: Iterable[int]) -> Tokens:
        """Read the longest entry within twenty blocks before a breakpoint, and write one at each breakpoint.

        `scope` is all else that must be equal for a hit. A token is taken to be four characters of JSON.
        """
        sizes = list(itertools.accumulate(len(json.dumps(unmarked(block))) // 4 for block in blocks))
        prefixes = list(itertools.accumulate(blocks, fingerprint, initial=fingerprint(scope)))[1:]
        ends = [place for place in breakpoints if sizes[place] >= SHORTEST]
        searched = {place for end in ends for place in range(max(0, end - LOOKBACK + 1), end + 1)}
        read = max((sizes[place] for place in searched if prefixes[place] in self._entries), default=0)
        self._entries.update(prefixes[end] for end in ends)
        return Tokens(sizes[-1], read, max((sizes[end] for end in ends), default=0) - read)
