"""Stand-ins for a project's tokens: agents and readers get the mask, and files get the token back."""

import hmac
import json
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

from .token_search import find_tokens, telling_ends, unmistakable_tokens

# The mask of a token's head or tail says how long that is, so it stands for exactly the text that it replaced.
_MASK = re.compile(r"MASKED_TOKEN_(?:(?P<end>HEAD|TAIL)(?P<length>[1-9][0-9]{0,5})_)?(?P<code>[0-9a-f]{8})")
# Up to this many ends of tokens, a search for each is quicker than the index.
_FEW = 96
# Wherever an end stands, one of the pieces that begin at every _STRIDE-th place lies within its last _TAIL characters.
_PIECE, _STRIDE = 6, 7
_TAIL = _PIECE + _STRIDE - 1


class _Occurrence(NamedTuple):
    """A place in a text that holds a token, or its head or tail."""

    start: int
    length: int
    token: str


class Masks:
    """The tokens known in one run, each with its mask. Safe to use from any thread.

    `is_public` tells whether a text already stands unmasked on the run's record.
    """

    def __init__(self, is_public: Callable[[str], bool] = lambda _: False) -> None:
        self._is_public = is_public
        self._public: set[str] = set()
        self._salt = b""
        self._masks: dict[str, str] = {}
        self._tokens: dict[str, str] = {}
        self._by_end: dict[str, list[str]] = {}
        """The tokens that begin or end with each text that is searched for."""
        self._short: list[str] = []
        self._by_piece: dict[str, list[str]] = defaultdict(list)
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self._masks)

    def salt_with(self, base: Mapping[str, str]) -> None:
        """Make the masks depend on the files that the run began with, so that a guess cannot be tried against one."""
        self._use_salt(hmac.digest(b"masks", json.dumps(base, sort_keys=True).encode(), "sha256"))

    def learn(self, text: str, *, path: str = "") -> None:
        """Find the tokens in a file's text, and mask them from now on. Its path tells what kind of file it is."""
        self.add(find_tokens(text, path))

    def learn_from_output(self, text: str) -> None:
        """Find the tokens of well-known formats in what a command printed, and mask them from now on.

        One that is already on the record is a model's own string, and masking it would change prompts that a replay
        must match.
        """
        fresh = {token for token in unmistakable_tokens(text) if token not in self._masks} - self._public
        self._public.update(list(filter(self._is_public, fresh)))
        self.add(fresh - self._public)

    def add(self, tokens: Iterable[str]) -> None:
        """Mask these texts from now on, also where JSON, Python or a URL has escaped them."""
        self._register(spelling for token in tokens for spelling in _spellings(token))

    def include(self, other: "Masks") -> None:
        """Take over the salt and the tokens of another set."""
        with other._lock:
            salt, tokens = other._salt, list(other._masks)
        self._use_salt(salt)
        self._register(tokens)

    def found_in(self, text: str) -> list[str]:
        """Return the known tokens that a text holds, and the long heads and tails of those that are cut short."""
        return list(dict.fromkeys(text[start : start + length] for start, length, _ in self._occurrences(text)))

    def hide(self, text: str) -> str:
        """Replace each known token with its mask, and likewise each long head or tail of one."""
        # What is left of a token that overlapped another is found in the next round.
        while occurrences := self._unmasked(text):
            parts, position = [], 0
            for start, length, token in _longest_non_overlapping(occurrences, len(text)):
                parts += [text[position:start], self._mask_of(text[start : start + length], token)]
                position = start + length
            text = "".join([*parts, text[position:]])
        return text

    def reveal(self, text: str) -> str:
        """Replace each known mask with the text that it stands for."""
        with self._lock:
            return _MASK.sub(self._revealed, text) if self._tokens else text

    def hide_within(self, value: Any) -> Any:
        """Return a JSON-like value with the tokens in all its texts hidden."""
        return map_texts(value, self.hide) if self else value

    def _occurrences(self, text: str) -> Iterator[_Occurrence]:
        with self._lock:
            likely: Iterable[str] = self._by_end
            if len(self._by_end) > _FEW:
                pieces = {text[start : start + _PIECE] for start in range(0, len(text), _STRIDE)}
                likely = set(self._short).union(*(self._by_piece[piece] for piece in self._by_piece.keys() & pieces))
            present = sorted((end, token) for end in likely if end in text for token in self._by_end[end])
        for end, token in present:
            start = -1
            while (start := text.find(end, start + 1)) >= 0:
                if token.startswith(end):
                    yield _Occurrence(start, _shared_length(token, text[start : start + len(token)]), token)
                if token.endswith(end):
                    stop = start + len(end)
                    length = _shared_length(token[::-1], text[max(0, stop - len(token)) : stop][::-1])
                    yield _Occurrence(stop - length, length, token)

    def _unmasked(self, text: str) -> list[_Occurrence]:
        """List the occurrences between the masks that a text has already, so that hiding twice changes nothing."""
        edges = [0, *(edge for mask in _MASK.finditer(text) for edge in mask.span()), len(text)]
        gaps = zip(edges[::2], edges[1::2], strict=True)
        return [each._replace(start=at + each.start) for at, stop in gaps for each in self._occurrences(text[at:stop])]

    def _mask_of(self, part: str, token: str) -> str:
        if part == token:
            return self._masks[token]
        name, _, code = self._masks[token].rpartition("_")
        return f"{name}_{'HEAD' if token.startswith(part) else 'TAIL'}{len(part)}_{code}"

    def _revealed(self, mask: re.Match[str]) -> str:
        if (token := self._tokens.get(f"MASKED_TOKEN_{mask['code']}")) is None:
            return mask[0]
        length = int(mask["length"] or len(token))
        return token[-length:] if mask["end"] == "TAIL" else token[:length]

    def _register(self, tokens: Iterable[str]) -> None:
        with self._lock:
            for token in sorted({token for token in tokens if token and token not in self._masks}):
                self._masks[token] = self._new_mask(token)
                for end in set(telling_ends(token)):
                    if end not in self._by_end:
                        self._index(end)
                    self._by_end.setdefault(end, []).append(token)

    def _index(self, end: str) -> None:
        if len(end) < _TAIL:
            self._short.append(end)
            return
        for start in range(len(end) - _TAIL, len(end) - _PIECE + 1):
            self._by_piece[end[start : start + _PIECE]].append(end)

    def _use_salt(self, salt: bytes) -> None:
        with self._lock:
            if salt != self._salt:
                self._salt, self._tokens = salt, {}
                self._masks = {token: self._new_mask(token) for token in self._masks}

    def _new_mask(self, token: str) -> str:
        code = token.encode(errors="replace")
        while True:
            code = hmac.digest(self._salt, code, "sha256")
            if self._tokens.setdefault(mask := f"MASKED_TOKEN_{code[:4].hex()}", token) == token:
                return mask


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Return a JSON-like value with `change` applied to each text in it, keys included."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, Mapping):
        return {map_texts(key, change): map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(item, change) for item in value]
    return value


def encodable(text: str) -> str:
    """Return the text with a question mark for each half of a surrogate pair, which no file or request would take."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _shared_length(first: str, second: str) -> int:
    """Count the characters with which both texts begin."""
    shorter = min(len(first), len(second))
    return next((at for at in range(shorter) if first[at] != second[at]), shorter)


def _longest_non_overlapping(occurrences: Iterable[_Occurrence], size: int) -> list[_Occurrence]:
    """Keep the longest of any that overlap, and return them in the order of the text, which has this size.

    Of equals, the longest token wins, so a mask does not depend on whether a token's part is known by itself too.
    """
    taken, kept = bytearray(size), []
    for each in sorted(occurrences, key=lambda each: (-each.length, each.start, -len(each.token), each.token)):
        if taken.find(1, each.start, each.start + each.length) < 0:
            taken[each.start : each.start + each.length] = b"\1" * each.length
            kept.append(each)
    return sorted(kept)


def _spellings(token: str) -> set[str]:
    once = {token, repr(token)[1:-1], json.dumps(token)[1:-1], json.dumps(token, ensure_ascii=False)[1:-1]}
    twice = {json.dumps(spelling, ensure_ascii=False)[1:-1] for spelling in once}
    return {*once, *twice, quote(token, safe="", errors="replace")}
