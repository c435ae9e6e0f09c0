"""Answers calls from a finished run's board, in place of its models."""

import re
from dataclasses import replace

from ..board import Board
from ..board.messages import ModelCall, Notice, Started
from ..errors import Pause
from ..version import VERSION
from .budget import ATTEMPT
from .calls import Call, Overflow, ToolsRefused, Traits
from .roster import ASSUMED_WINDOW, LEARNED, MODEL, SWITCH

_BY_CONTENT = re.compile(r"[-/][0-9a-f]{6,}(?=/)")


def answered_by_another_version(board: Board, call: Call) -> ModelCall | None:
    """Return the reply to this step's messages, in a run begun by a version that may have offered other tools."""
    if _is_of_this_version(board):
        return None
    asked = (call.key, tuple(call.messages), bool(call.tools))
    return next((each for each in board.all(ModelCall) if (each.key, each.prompt, bool(each.tools)) == asked), None)


def _is_of_this_version(board: Board) -> bool:
    return all(started.version == VERSION for started in board.all(Started))


class Recording:
    """Replays a run's model calls.

    Each model starts with the traits first recorded for it, and they change at the same calls as in that run.
    """

    def __init__(self, board: Board, main: str | None) -> None:
        self._board = board
        self._traits: dict[str, Traits] = {}
        self._lost_tools = False
        self._refusals: dict[tuple[str, str], Notice] = {}
        self._reused: set[int] = set()
        self.main = ""
        for notice in board.all(Notice):
            if notice.topic in (MODEL, LEARNED) and "traits" in notice.data:
                traits = Traits(**notice.data["traits"])
                self._traits.setdefault(traits.name, traits)
                self._lost_tools |= not traits.tools
                self.main = self.main or (traits.name if notice.data.get("main") else "")
            elif notice.topic == ATTEMPT and notice.data.get("overflow"):
                self._refusals[notice.data["key"], notice.data["digest"]] = notice
            elif notice.topic == SWITCH and notice.data["to"] in self._traits:
                self._traits.setdefault(notice.data["from"], self._traits[notice.data["to"]])
        self.main = self.main or main or ""

    def traits(self, name: str | None) -> Traits:
        name = name or self.main
        return self._traits.get(name) or Traits(name, True, ASSUMED_WINDOW, False)

    def answer(self, call: Call, fingerprint: str) -> ModelCall:
        wanted, traits = call.model or self.main, self.traits(call.model)
        if recorded := self._board.step(ModelCall, call.key, fingerprint) or self._match_by_step(call):
            if recorded.model != traits.name:  # A fallback, or the model of a resume, took over here.
                self._traits[wanted] = self.traits(recorded.model)
            return recorded
        if refusal := self._refusals.get((call.key, fingerprint)):
            window = refusal.data.get("window")
            self._traits[wanted] = replace(traits, context_window=window or traits.context_window)
            raise Overflow(refusal.text, window)
        if call.tools and self._lost_tools:
            self._traits[wanted] = replace(traits, tools=False)
            raise ToolsRefused(f"{traits.name} took no tools")
        raise Pause(f"the recorded run made no such call for {call.task} (step {call.key})", "the replay differs here")

    def _match_by_step(self, call: Call) -> ModelCall | None:
        """Find a call by its step alone, in the run of another version, which words its prompts differently."""
        if _is_of_this_version(self._board):
            return None
        calls, place = self._board.all(ModelCall), _BY_CONTENT.sub("", call.key)
        fitting = [each for each in calls if each.id not in self._reused and _BY_CONTENT.sub("", each.key) == place]
        self._reused.update(each.id for each in fitting[:1])
        return next(iter(fitting), None)
