"""Counts and hashes a history that mostly grows at its end, without going through its old messages again."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from .calls import Call, count_tokens

Messages = Sequence[Mapping[str, Any]]


class RunningTotals:
    """A message that has been counted must not be changed in place. Put a new one in its place instead."""

    def __init__(self) -> None:
        self._restart()

    def tokens(self, messages: Messages) -> int:
        """Return what `count_tokens` would."""
        self._catch_up(messages)
        return self._tokens

    def fingerprint(self, call: Call) -> str:
        """Hash what a call asks. All that depends on the model is left out, so a resume on another repeats nothing.

        Stored runs depend on its value, which is the board's `digest` of the messages and the other parts below.
        """
        self._catch_up(call.messages)
        others = [call.tools, call.schema, call.temperature, call.seed, call.stop, *[call.grammar] * bool(call.grammar)]
        whole = self._hash.copy()
        whole.update(b"], " + _as_json(others)[1:])
        return whole.hexdigest()[:16]

    def _restart(self) -> None:
        self._seen: list[Mapping[str, Any]] = []
        self._tokens, self._hash = 0, hashlib.sha256(b"[[")

    def _catch_up(self, messages: Messages) -> None:
        if list(messages[: len(self._seen)]) != self._seen:
            self._restart()
        if added := messages[len(self._seen) :]:
            self._tokens += count_tokens(added)
            self._hash.update((b", " if self._seen else b"") + _as_json(added)[1:-1])
            self._seen += added


def _as_json(values: Sequence[Any]) -> bytes:
    return json.dumps(values, sort_keys=True, default=str).encode()
