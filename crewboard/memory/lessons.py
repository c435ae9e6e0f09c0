"""Picks out the parts of a run that are worth remembering for later runs."""

from collections.abc import Iterator
from dataclasses import replace

from ..board import Board
from ..board.messages import RULED, USER, Answer, Evidence, Message, Objection, Question, Ruling, UserMessage
from .longterm import LONGEST_ENTRY, Lesson


def lessons(board: Board) -> Iterator[Lesson]:
    """Yield each firm ruling, each thing that the user said in words, and each note to remember."""
    for message in board.messages:
        if found := _lesson(board, message):
            yield replace(found, text=found.text[:LONGEST_ENTRY])


def _lesson(board: Board, message: Message) -> Lesson | None:
    if isinstance(message, Evidence) and message.data.get("remember") and message.text.strip():
        return Lesson(message.text, "note", message.data.get("seconds"))
    if isinstance(message, UserMessage):
        return Lesson(f'In "{_brief(board.started.request)}", the user added: {message.text}', "correction")
    # A weak ruling binds its own run, but is no precedent.
    if isinstance(message, Ruling) and message.at_fault and not message.flagged:
        objection = _parent(board, _parent(board, message))
        if isinstance(objection, Objection):
            request, claim, outcome = (
                _brief(board.started.request),
                _brief(objection.claim),
                RULED[message.at_fault],
            )
            return Lesson(f'In "{request}", the objection "{claim}" {outcome}: {message.reason}', "ruling")
    if isinstance(message, Answer) and message.author == USER:
        question, said = _parent(board, message), message.text.strip()
        if isinstance(question, Question) and said.lower() not in ("", "y", "n", "yes", "no"):
            # An approval is given once. It must not come back as standing permission.
            if message.choice == "yes":
                return None
            refused = "no: " if message.choice == "no" else ""
            return Lesson(f'Asked "{_brief(question.text)}", the user said {refused}{said}', "correction")
    return None


def _parent(board: Board, message: Message | None) -> Message | None:
    return board[message.reply_to] if message and message.reply_to else None


def _brief(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= 200 else f"{text[:197]}..."
