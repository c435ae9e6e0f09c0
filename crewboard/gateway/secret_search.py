"""Searches each call of a run for keys and tokens, without going through a task's old messages again."""

from collections.abc import Mapping
from typing import Any

from ..board import Board
from .calls import Call


class SecretSearch:
    """As for `RunningTotals`, a message that has been sent must not be changed in place."""

    def __init__(self, board: Board) -> None:
        self.board = board
        self._last_clean: dict[str, tuple[int, list[Mapping[str, Any]]]] = {}
        """For each task: how many secrets were known, and the last messages that held none of them."""

    def finds_none_in(self, call: Call) -> bool:
        """Tell whether the call may be sent as it is. Once a new secret is known, all of it is searched again."""
        known, messages = self.board.hidden_count, list(call.messages)
        known_then, clean = self._last_clean.get(call.task, (known, []))
        skipped = len(clean) if known_then == known and messages[: len(clean)] == clean else 0
        if not self.board.has_nothing_to_hide([call.tools, messages[skipped:], call.schema]):
            return False
        self._last_clean[call.task] = known, messages
        return True
