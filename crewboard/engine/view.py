"""One task's view of the board, fixed when its work began."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..board.messages import Evidence, Message, ModelCall, Started, Submission, ToolCall
from .run import Run


class BoardView:
    """This class shows one task its part of the board.

    `sees` names the visible jobs, and `instead` stands in for some of their outputs.

    Evidence is posted in reply to the message `about`, or not at all if the work is `off_record`.
    """

    def __init__(
        self,
        run: Run,
        task: str,
        sees: Iterable[str],
        instead: Mapping[str, Submission] | None,
        about: int | None,
        off_record: bool,
    ) -> None:
        self._board, self._task, self._about, self._off_record = run.board, task, about, off_record
        self.outputs = run.outputs(sees) | dict(instead or {})
        self._said = list(run.state.said)
        self.notes: list[str] = []

    def messages(self) -> Sequence[Message]:
        return [message for message in list(self._board.messages) if self._is_visible(message)]

    def note(self, text: str, data: dict[str, Any]) -> int:
        self.notes.append(text)
        if self._off_record:
            return 0
        # Work that is resumed gathers its evidence again.
        for earlier in self._board.all(Evidence):
            if (earlier.task, earlier.reply_to, earlier.text) == (self._task, self._about, text):
                return earlier.id
        return self._board.post(Evidence(task=self._task, reply_to=self._about, text=text, data=data)).id

    def _is_visible(self, message: Message) -> bool:
        if isinstance(message, ModelCall | ToolCall):
            return False
        return (
            isinstance(message, Started)
            or message in self._said
            or self._task in (message.task, message.to)
            or message.task in self.outputs
        )
