"""What the user can put on a run's board from outside: a message, or the answer to a question."""

import secrets
from contextlib import closing
from pathlib import Path

from ..board import Board, SqliteJournal
from ..board.journal import FILE_NAME
from ..board.messages import VERDICTS, UserMessage
from ..board.views import ending, waiting_questions
from ..engine.questions import read_answer
from ..errors import CrewError, UsageError
from ..report import FolderRuns, write_report
from ..report.next_steps import Commands
from .driver import hold
from .starting import known_secrets

LONGEST_MESSAGE = 20_000


def post_message(board: Board, text: str, to: str | None, commands: Commands) -> UserMessage:
    """Add a message to a run that has not finished, whether or not a process is driving it."""
    text, tasks = text.strip(), board.started.crew["tasks"]
    if not text:
        raise UsageError("the message is empty", 'say what the crew should know: crew say "..."')
    if len(text) > LONGEST_MESSAGE:
        raise UsageError(f"a message may have {LONGEST_MESSAGE:,} characters, and this has {len(text):,}")
    staffed = {name: task["agent"] for name, task in tasks.items() if task.get("agent")}
    if not staffed:
        raise UsageError("this run has no agent to read a message")
    names = {name.casefold(): name for name in (*staffed, *staffed.values())}
    if to is not None and to.strip().casefold() not in names:
        agents = ", ".join(dict.fromkeys(staffed.values()))
        raise UsageError(f"the run has no agent {to!r}", f"choose from {agents}, or leave --to out to tell them all")

    def has_finished() -> bool:
        return getattr(ending(board), "status", None) in VERDICTS

    board.hide(known_secrets(board))
    message = UserMessage(key=secrets.token_hex(6), text=text, to=names[to.strip().casefold()] if to else "")
    for posted in board.post_all([message], unless=has_finished):
        assert isinstance(posted, UserMessage)
        return posted
    hint = f"start a run that builds on it: {commands.revise(text)}"
    if not getattr(ending(board), "files", None):
        hint = "it left nothing for crew revise to build on, so start a new run, with this in its request"
    raise UsageError(f"the run {board.started.run} has finished, so nobody would read that", board.redact(hint))


def say(folder: Path, text: str, to: str | None = None) -> UserMessage:
    with closing(SqliteJournal(folder / FILE_NAME)) as journal:
        board = Board(journal)
        message = post_message(board, text, to, Commands(folder.name, folder))
        if not FolderRuns(folder.parent).running(folder.name):
            write_report(board, folder)
    return message


def answer_question(board: Board, said: str, *, approval: bool = False, question: int | None = None) -> None:
    """Answer the oldest question that waits for the user, or only the one whose id is `question`."""
    waiting = waiting_questions(board)
    if question is not None and not (waiting := [each for each in waiting if each.id == question]):
        raise CrewError("that question no longer waits for an answer")
    fitting = [each for each in waiting if not approval or each.choices == ("yes", "no")]
    if not fitting:
        hint = 'it waits for an answer: crew answer "..."' if waiting else "crew show says why it stopped"
        raise UsageError(f"{board.started.run} waits for no {'approval' if approval else 'answer'}", hint)
    board.hide(known_secrets(board))
    board.post(read_answer(fitting[0], said))


def answer(folder: Path, said: str, *, approval: bool = False, question: int | None = None) -> None:
    with hold(folder), closing(SqliteJournal(folder / FILE_NAME)) as journal:
        answer_question(Board(journal), said, approval=approval, question=question)
