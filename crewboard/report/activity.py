"""Who is doing what, and what each has spent: a fold over messages, so it can follow a run as it works."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ..board import messages as m
from ..board.views import total


@dataclass
class Lane:
    """Holds what one agent, the runner or the user is doing, and what it has spent."""

    name: str
    jobs: dict[str, m.Working] = field(default_factory=dict)
    """This maps each task that it is working on to the message that began that work."""
    latest: m.Message | None = None
    """This message reports the last thing that it finished."""
    usage: m.Usage = field(default_factory=m.Usage)
    seconds: float = 0.0
    """It has spent this long in model calls, tools and checks."""


class Activity:
    def __init__(self, messages: Iterable[m.Message] = ()) -> None:
        self.lanes: dict[str, Lane] = {}
        self.usage = m.Usage()
        self.limits: dict[str, Any] = {}
        self.elapsed = 0.0
        """The run was driven for this many seconds up to the last message. Time spent paused does not count."""
        self.last_time: float | None = None
        for message in messages:
            self.take(message)

    def take(self, message: m.Message) -> None:
        if isinstance(message, m.UserMessage):
            self._lane(message.author)
            return  # It may come while the run is paused, and so says nothing of the time.
        waited = isinstance(message, m.Opened) or (isinstance(message, m.Answer) and message.author == m.USER)
        if self.last_time is not None and not waited:
            self.elapsed += max(0.0, message.time - self.last_time)
        self.last_time = None if isinstance(message, m.Ended) else message.time

        if isinstance(message, m.Started):
            for task in message.crew.get("tasks", {}).values():
                if task.get("agent"):
                    self._lane(task["agent"])
        lane = self._lane(message.author)
        match message:
            case m.Opened() | m.Ended():
                for each in self.lanes.values():
                    each.jobs.clear()
                if isinstance(message, m.Opened):
                    self.limits = message.limits
            case m.Working():
                lane.jobs[message.task] = message
            case m.ModelCall():
                lane.usage, self.usage = _plus(lane.usage, message.usage), _plus(self.usage, message.usage)
                lane.seconds += message.seconds
            case m.ToolCall():
                lane.seconds += message.seconds
            case m.CheckResult():
                lane.seconds += message.seconds
                self._finish(lane, message)
            case m.Submission() | m.Failure() | m.Response() | m.Ruling() | m.Answer():
                self._finish(lane, message)

    def _lane(self, name: str) -> Lane:
        if name not in self.lanes:
            self.lanes[name] = Lane(name)
        return self.lanes[name]

    @staticmethod
    def _finish(lane: Lane, message: m.Message) -> None:
        lane.latest = message
        lane.jobs.pop(message.task, None)
        lane.jobs.pop("", None)


def _plus(spent: m.Usage, more: m.Usage) -> m.Usage:
    return total([spent, more]) if spent.calls else more
