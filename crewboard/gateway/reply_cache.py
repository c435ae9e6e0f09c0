"""Replies to identical requests, kept in a folder that runs share."""

from collections import Counter
from pathlib import Path
from typing import Any

from ..board import Board
from ..board.messages import ModelCall
from .calls import Call
from .routes import Route, is_loopback
from .store import JsonStore


class ReplyCache:
    def __init__(self, folder: Path, board: Board) -> None:
        self._store = JsonStore(folder)
        self._asked = Counter(call.digest for call in board.all(ModelCall))
        self._keys: dict[tuple[str, str], list[Any]] = {}

    def look_up(self, route: Route, call: Call, fingerprint: str) -> dict[str, Any]:
        """Return the kept fields of an earlier run's `ModelCall` for this request, or nothing."""
        # A run that asks the same thing twice wants two samples, so each repeat has its own entry.
        self._asked[fingerprint] += 1
        where = "" if is_loopback(route.url) else route.url
        key = [where, route.name, fingerprint, call.schema, call.max_tokens, self._asked[fingerprint]]
        key += filter(None, [call.effort])
        self._keys[call.key, fingerprint] = key
        return self._store.get(key)

    def keep(self, finished: ModelCall) -> None:
        """Cache the reply to a request that `look_up` missed. An empty reply is cached only if it was cut off."""
        key = self._keys.pop((finished.key, finished.digest), None)
        if key and (finished.reply["content"] or "tool_calls" in finished.reply or finished.cut_at):
            self._store.put(key, finished.model_dump(include={"reply", "finish", "cut_at", "usage", "seconds"}))
