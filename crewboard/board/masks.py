"""Stand-ins for a project's tokens: agents and readers get the mask, and files get the token back."""

import hmac
import json
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from urllib.parse import quote

from .token_search import find_tokens, unmistakable_tokens

_MASK = re.compile(r"MASKED_TOKEN_[0-9a-f]{8}")
# Up to this many tokens, a search for each is quicker than the index.
_FEW = 48
# Wherever a token stands, one of the pieces that begin at every _STRIDE-th place lies within its last _TAIL characters.
_PIECE, _STRIDE = 8, 9
_TAIL = _PIECE + _STRIDE - 1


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
        self._short: list[str] = []
        self._by_piece: dict[str, list[str]] = defaultdict(list)
        self._lock = threading.RLock()

    def __bool__(self) -> bool:
        return bool(self._masks)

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
        """Return the known tokens that a text holds."""
        with self._lock:
            likely: Iterable[str] = self._masks
            if len(self._masks) > _FEW:
                pieces = {text[start : start + _PIECE] for start in range(0, len(text), _STRIDE)}
                likely = set(self._short).union(*(self._by_piece[piece] for piece in self._by_piece.keys() & pieces))
            return [token for token in likely if token in text]

    def hide(self, text: str) -> str:
        """Replace each known token with its mask."""
        if not (tokens := self.found_in(text)):
            return text
        # Masks that are there already match as themselves, so that hiding twice changes nothing.
        pattern = "|".join([_MASK.pattern, *map(re.escape, sorted(tokens, key=len, reverse=True))])
        return re.sub(pattern, lambda found: self._masks.get(found[0], found[0]), text)

    def reveal(self, text: str) -> str:
        """Replace each known mask with its token."""
        with self._lock:
            return _MASK.sub(lambda found: self._tokens.get(found[0], found[0]), text) if self._tokens else text

    def hide_within(self, value: Any) -> Any:
        """Return a JSON-like value with the tokens in all its texts hidden."""
        return map_texts(value, self.hide) if self else value

    def _register(self, tokens: Iterable[str]) -> None:
        with self._lock:
            for token in sorted({token for token in tokens if token not in self._masks}):
                self._masks[token] = self._new_mask(token)
                if len(token) < _TAIL:
                    self._short.append(token)
                    continue
                for start in range(len(token) - _TAIL, len(token) - _PIECE + 1):
                    self._by_piece[token[start : start + _PIECE]].append(token)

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


def _spellings(token: str) -> set[str]:
    once = {token, repr(token)[1:-1], json.dumps(token)[1:-1], json.dumps(token, ensure_ascii=False)[1:-1]}
    twice = {json.dumps(spelling, ensure_ascii=False)[1:-1] for spelling in once}
    return {*once, *twice, quote(token, safe="", errors="replace")}
