"""Stores each prompt as what it adds to the last one of its turn, so that a journal grows in step with the turn.

From format 2 on, a call's entry may have `continues: [ID, COUNT]`. Its whole prompt is then the first COUNT messages
of the call ID, followed by those in its own `prompt`. An entry without that key holds its whole prompt, as in format 1.
"""

from itertools import takewhile
from typing import Any

from .messages import ModelCall

CONTINUES = "continues"


class Prompts:
    """This class shortens the prompts of one board for storage, and restores them in the order of their calls."""

    def __init__(self) -> None:
        self._by_id: dict[int, ModelCall] = {}
        self._last_of_turn: dict[str, ModelCall] = {}
        self._being_posted: tuple[dict[str, Any], ...] = ()
        self.continued: dict[int, tuple[int, int]] = {}
        """For each call that continues another: that call's id, and how many messages the two share."""

    def stored_fields(self, call: ModelCall) -> dict[str, Any]:
        earlier = self._last_of_turn.get(_turn_of(call))
        shared = _shared_length(earlier, call) if earlier else 0
        self._being_posted = call.prompt[shared:]
        fields = call.model_copy(update={"prompt": self._being_posted}).model_dump()
        return fields | {CONTINUES: [earlier.id, shared]} if earlier and shared else fields

    def restore(self, stored: ModelCall, fields: dict[str, Any]) -> ModelCall:
        """Return the call with its whole prompt, whose older messages it shares in memory with the earlier call."""
        earlier, shared, own = self._last_of_turn.get(_turn_of(stored)), 0, stored.prompt
        if CONTINUES in fields:
            number, shared = fields[CONTINUES]
            earlier = self._by_id[number]
        elif earlier:
            shared = _shared_length(earlier, stored)
            own = own[shared:]
        if own == self._being_posted:
            own = self._being_posted  # The turn's next prompt has these very objects, and is then compared at once.
        call = stored.model_copy(update={"prompt": earlier.prompt[:shared] + own}) if earlier else stored
        if earlier and shared:
            self.continued[call.id] = earlier.id, shared
        self._by_id[call.id] = self._last_of_turn[_turn_of(call)] = call
        return call


def _turn_of(call: ModelCall) -> str:
    return call.key.rpartition("/")[0]


def _shared_length(earlier: ModelCall, call: ModelCall) -> int:
    if call.prompt[: len(earlier.prompt)] == earlier.prompt:
        return len(earlier.prompt)
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(earlier.prompt, call.prompt, strict=False)))
