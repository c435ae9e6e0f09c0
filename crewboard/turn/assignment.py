"""What a turn is given, and what it ends in."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..board import Board
from ..definition.crew import Agent
from ..gateway import Call, Gateway, Reply
from ..plugin import Context
from ..workspace import ChangedFiles
from .signature import Tool


class Halt(BaseException):
    """Ends a turn from within. It is no `Exception`, because crewAI swallows or retries those."""


@dataclass(frozen=True)
class Expected:
    """What completes the turn."""

    kind: Literal["text", "files", "typed"]
    schema: dict[str, Any] | None = None
    validate: Callable[[dict[str, Any]], Any] = lambda data: data
    """Turns a typed answer's JSON, or what is said of submitted files, into its value. It may raise `Mistake`."""
    from_plain: Callable[[str], Any] | None = None
    """The brief asks for a typed answer in some other form than JSON, and this reads it."""
    grammar: str = ""
    """In GBNF, what may follow `opening`."""
    default_path: str | None = None
    """Where a lone fenced block without a name belongs."""
    may_stand: bool = False
    """To submit without changing a file is an answer too."""
    opening: str = ""
    """A tiny model's reply is prefilled with this start of a fenced block."""
    may_contest: bool = False


@dataclass(frozen=True)
class Assignment:
    board: Board
    gateway: Gateway
    wait: Callable[[Coroutine[Any, Any, Reply]], Reply]
    """Runs a call on the gateway's event loop."""
    key: str
    """Sets this turn's calls apart in the journal."""
    task: str
    header: str
    agent: Agent
    context: Context
    brief: str
    expected: Expected
    changes: ChangedFiles
    own_files: Callable[[], Mapping[str, str | None]]
    """Returns those of the changes that would be submitted."""
    shared: str = ""
    """Text that other turns start with too. It goes first, so that a prefix cache can serve it."""
    tools: Sequence[Tool] = ()
    required_tools: Sequence[str] = ()
    """The work is not taken before each of these has been called with success."""
    explores: bool = False
    """The brief does not hold all that is needed, so the text dialect offers tools too."""
    shows_every_file: bool = False
    """The text dialect then does not describe the tools that read and write files, though they still work."""
    recorded: Board | None = None
    judges: bool = False
    """The turn reviews or rules, so it is not hurried near the run's limits: the run pauses at them instead."""
    is_attempt: bool = False
    """The turn makes one of several fresh attempts, so what goes wrong in it is no warning to the user."""
    news: Callable[[], Mapping[str, str]] = dict
    """Returns, by key, all that has been said on the board so far that bears on this turn."""

    def call(self, **fields: Any) -> Call:
        agent = self.agent
        fields |= {"model": agent.model, "fallback": agent.fallback, "effort": agent.effort}
        return Call(task=self.task, header=self.header, agent=agent.name, **fields)


@dataclass(frozen=True)
class Outcome:
    delivered: bool = False
    """There is new work: `text`, `value`, or the files in the assignment's `changes`."""
    text: str = ""
    value: Any = None
    stance: Literal["concede", "contest"] | None = None
    reason: str = ""
    points: tuple[int, ...] = ()
    """The numbers of the objections contested; empty for all."""
    cut_short: str = ""
    """This names the limit that ended the turn before the agent chose to end it."""
    read: tuple[str, ...] = ()
    """The keys of the news that the agent was told."""
