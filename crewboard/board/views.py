"""Facts that several parts read off a board."""

from collections.abc import Iterable
from typing import Any

from .board import Board
from .messages import USER, Answer, Ended, Notice, Opened, Question, Read, TestCase, Usage, UserMessage

BASELINE = "baseline"
"""The topic of the notice that holds the run of the project's tests on its untouched code."""


def total(usages: Iterable[Usage]) -> Usage:
    """Add up usages. The total's cost is known only if every part's is."""
    parts = list(usages)
    costs = [part.cost for part in parts if part.cost is not None]
    return Usage(
        calls=sum(part.calls for part in parts),
        prompt_tokens=sum(part.prompt_tokens for part in parts),
        completion_tokens=sum(part.completion_tokens for part in parts),
        cached_tokens=sum(part.cached_tokens for part in parts),
        cache_write_tokens=sum(part.cache_write_tokens for part in parts),
        reasoning_tokens=sum(part.reasoning_tokens for part in parts),
        cost=sum(costs) if parts and len(costs) == len(parts) else None,
        estimated=any(part.estimated for part in parts),
    )


def seconds_driven(board: Board) -> float:
    """Add up the time from each opening to the last message that followed it. Time spent paused does not count."""
    spent, previous = 0.0, None
    for message in (each for each in board.messages if not isinstance(each, UserMessage)):
        waited = isinstance(message, Opened) or (isinstance(message, Answer) and message.author == USER)
        if previous is not None and not waited:
            spent += max(0.0, message.time - previous)
        previous = None if isinstance(message, Ended) else message.time
    return spent


def ending(board: Board) -> Ended | None:
    """Return how the run stopped, or None if it is working or was killed."""
    ends, openings = board.all(Ended), board.all(Opened)
    return ends[-1] if ends and (not openings or openings[-1].id < ends[-1].id) else None


def last_settings(board: Board) -> dict[str, Any]:
    return board.all(Opened)[-1].settings if board.all(Opened) else {}


def recorded_baseline(board: Board) -> dict[str, Any] | None:
    """Return the fields of the `TestRun` on the untouched code, if one was made."""
    for notice in reversed(board.all(Notice)):
        if notice.topic == BASELINE:
            return notice.data | {"cases": tuple(TestCase(**case) for case in notice.data["cases"])}
    return None


def waiting_questions(board: Board) -> list[Question]:
    """List the questions to the user that have no answer yet, oldest first.

    One lapses when the runner takes up a message of the user's, and is asked again if it is still needed.
    """
    answered = {answer.reply_to for answer in board.all(Answer)}
    taken_up = max((reading.id for reading in take_ups(board)), default=0)
    unanswered = [each for each in board.all(Question) if each.to == USER and each.id not in answered]
    return [question for question in unanswered if question.id > taken_up]


def take_ups(board: Board) -> list[Read]:
    """List the moments at which the runner took up messages of the user's."""
    return [reading for reading in board.all(Read) if not reading.key]


def messages_not_taken_up(board: Board) -> list[UserMessage]:
    """List the user's messages that the runner has yet to take up. A run with one has no verdict."""
    taken = {key for reading in take_ups(board) for key in reading.news}
    return [message for message in board.all(UserMessage) if message.key not in taken]


def recorded_notice(topic: str, key: str, board: Board, recorded: Board | None) -> Notice | None:
    """Find what an earlier process noted under this key. In a replay it is copied from the `recorded` board."""
    for source in (board, recorded):
        for notice in source.all(Notice) if source else ():
            if notice.topic == topic and notice.data.get("key") == key:
                return notice if source is board else board.post(notice)
    return None
