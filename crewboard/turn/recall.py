"""A run's use of long-term memory: what agents are reminded of, what they search for, and what is kept."""

from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from typing import Any

from ..board import Board
from ..board.messages import Notice
from ..board.views import recorded_notice
from ..errors import CrewError, Mistake
from ..memory import LongTerm
from ..memory.lessons import lessons
from ..plugin import tool

RECALLED = "Remembered from earlier runs. It may be out of date, and the request and the task come first:"
_MOST_FOUND = 5


class Recall:
    """With `memory` None, long-term memory is off. With `recorded`, reminders come from that board."""

    def __init__(self, memory: LongTerm | None, board: Board, recorded: Board | None) -> None:
        self._memory, self._board, self._recorded = memory, board, recorded

    def reminder(self, agent: str, task: str, query: str, key: str) -> str:
        """Return what is remembered that bears on `query`. A resume or a replay gets the same text."""
        notice = recorded_notice("recall", key, self._board, self._recorded)
        if notice is None and self._memory:
            post = partial(Notice, author=agent, task=task, topic="recall")
            try:
                # Only what is older than the run: a recall that found nothing then finds nothing on resume.
                found = self._memory.recall(query, before=self._board.started.time)
            except CrewError as error:
                self._board.post(post(text=f"nothing was recalled: {error.message}", warning=True, data={"key": key}))
                return ""
            if found:
                text = f"recalled {'; '.join(each.text for each in found)}"
                notice = self._board.post(post(text=text, data={"key": key, "entries": list(map(asdict, found))}))
        return _listed(notice.data.get("entries", [])) if notice else ""

    @tool(group="recall", timeout=600)
    def search_memory(self, query: str) -> str:
        """Search the rulings, corrections and notes of earlier runs. Not for this run's own files or messages."""
        if self._memory is None:
            raise Mistake("long-term memory is off in this run.")
        try:
            found = self._memory.recall(query, _MOST_FOUND)
        except CrewError as error:
            raise Mistake(error.message) from error
        return _listed(list(map(asdict, found))) or "Nothing that is remembered is close to that."

    def learn(self, *, only_notes: bool) -> None:
        """Keep the run's notes, rulings and corrections. It is safe to call this again."""
        if self._memory is None:
            return
        try:
            found = [lesson for lesson in lessons(self._board) if lesson.kind == "note" or not only_notes]
            self._memory.add_all(found, self._board.started.run)
        except CrewError as error:
            self._board.post(Notice(topic="memory", text=f"nothing was remembered: {error.message}", warning=True))


def _listed(entries: list[dict[str, Any]]) -> str:
    lines = [
        f"- ({entry['kind']}, {datetime.fromtimestamp(entry['created'], UTC):%Y-%m-%d}) {entry['text']}"
        for entry in entries
    ]
    return "\n".join([RECALLED, *lines]) if lines else ""
