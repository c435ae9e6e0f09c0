"""What tools, named checks and arbiters are written against. They are plain functions, each run on its own thread."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeVar, overload

from pydantic import BaseModel

from .board.messages import Answer, Fault, Finding, Message, Objection, Submission, TestCase

if TYPE_CHECKING:
    from .workspace.toolchain import Toolchain

T = TypeVar("T", bound=BaseModel)
F = TypeVar("F", bound=Callable[..., Any])
Risk = Literal["low", "medium", "high"]
Changes = Mapping[str, str | None]
"""Path to new text, or None to remove the file."""
Variation = Literal["hash seed", "time zone", "order"]


@dataclass(frozen=True)
class Ran:
    """What a command did in the sandbox."""

    exit_code: int
    output: str
    """Standard output and error together; the middle of a long one is cut."""
    timed_out: bool = False
    seconds: float = 0.0
    reports: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """The files that it left in the folder `../report`, by name."""


@dataclass(frozen=True)
class Reach:
    """Which tests ran the changed lines."""

    lines: Mapping[str, Mapping[int, Sequence[str]]]
    """For each changed file that was imported, and each changed line in a function: the ids of the tests that ran it.

    An empty id stands for a run outside any test, as on import.
    """
    elsewhere: Sequence[str] = ()
    """These tests started other processes, which may have run any line."""


@dataclass(frozen=True)
class TestRun:
    """What a test command did in the sandbox."""

    __test__ = False

    cases: tuple[TestCase, ...]
    problem: str = ""
    """Why the run proves nothing: none collected, all skipped, it stopped early, the runner was tampered with."""
    output: str = ""
    cause: Literal["", "no tests", "cut short", "tampered", "other step"] = ""
    """The kind of `problem`. With `other step`, a part of the command failed that is no test, such as a linter."""
    timed_out: bool = False
    exit_code_only: bool = False
    """Nothing but the exit code could be read, so the whole command stands as one case."""
    selective: bool = True
    """The runner can be told to run only some tests. If it cannot, each run costs as much as the whole suite."""
    seconds: float = field(default=0.0, compare=False)
    reach: Reach | None = None
    """It is measured for Python, on the files as they are, and not on `changes`."""

    @property
    def failures(self) -> list[TestCase]:
        return [case for case in self.cases if case.has_failed]

    @property
    def passed(self) -> bool:
        return not self.problem and not self.failures

    @property
    def summary(self) -> str:
        """Say in a line what kept the tests from running, or else how many pass."""
        if self.exit_code_only and not self.problem:
            return f"the test command {'passes' if self.passed else 'fails'}, and names no single test"
        outcomes = [case.outcome for case in self.cases if not case.is_part]
        passed, skipped = outcomes.count("passed"), outcomes.count("skipped")
        counted = f"{passed} of {len(outcomes) - skipped} tests pass"
        return self.problem or (f"{counted}, and {skipped} skipped" if skipped else counted)


@dataclass(frozen=True)
class Outcome:
    """What a named check returns. It passes if it has no findings, or only waivable ones."""

    findings: Sequence[Finding] = ()
    summary: str = ""
    tests: Sequence[TestCase] = ()
    score: float | None = None
    """From 0 to 1, to rank drafts that fail. The default is 1 for a pass and 0 otherwise."""
    not_run: str = ""
    """Why the check could not look. The verdict then names it as not run."""
    attention: Sequence[tuple[str, str]] = ()
    """What the verdict should name even if the check passes, each as a kind and a text."""
    proof: Mapping[str, str] = field(default_factory=dict)
    """For the id of each criterion that it looked into: why its tests do not prove it, or nothing if they do."""
    pictures: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """PNG images for the report, by what they show."""


@dataclass(frozen=True)
class Project:
    """The commands of the project at hand. Each is None if it has none. Those of a new one are from the spec."""

    toolchain: "Toolchain"
    setup: str | None = None
    test: str | None = None
    lint: str | None = None
    start: str | None = None
    folder: str = ""
    """Where its tests run, relative to its root."""
    timeout: float = 600
    """The seconds that its whole suite may take."""
    is_repository: bool = False
    """It is the user's, given with `--repo`."""
    packages: Sequence[str] = ()
    """These are the packages that a new project's spec names, or the spec of a run that it revises."""


@dataclass(frozen=True)
class Case:
    """A dispute as an arbiter gets it."""

    objection: Objection
    defence: str
    """The owner's reason for contesting; empty if the objection simply came back."""
    work: Submission
    """The output objected to."""
    authority: Submission | None
    """What disputes are judged by, under the request itself."""
    ranks: Mapping[str, int] = field(default_factory=dict)
    """The rank of each side's agent, under `work` and `objection`."""


@dataclass(frozen=True)
class Verdict:
    """An arbiter's answer. One with a confidence under 0.6 is handed on, and flagged if nobody does better."""

    at_fault: Fault
    reason: str
    confidence: float = 1.0
    cites: Sequence[int] = ()
    """Ids of the board messages that it rests on."""


class Context(Protocol):
    """A plug-in's window on the run. It shows only what its task may see, and all that it does is journaled."""

    @property
    def request(self) -> str: ...

    @property
    def task(self) -> str:
        """The task at hand; for an arbiter, the one objected to."""

    @property
    def against(self) -> str | None:
        """In a check against another task, that task."""

    @property
    def item(self) -> Any:
        """The task's item of a `for_each` list, or None."""

    @property
    def small(self) -> bool:
        """Whether the agent at work or, for a check, the task's agent is on a tiny model."""

    @property
    def effort(self) -> Literal["low", "medium", "high"]:
        """How deep the run's experiments and review are to go."""

    @property
    def given(self) -> Submission | None:
        """The change that `crew verify` was given to judge."""

    @property
    def authority(self) -> Submission | None:
        """The current output of the crew's `authority` task."""

    @property
    def toolchains(self) -> Mapping[str, "Toolchain"]:
        """The languages whose tests can be run, by name."""

    @property
    def project(self) -> Project: ...

    def board(self) -> Sequence[Message]:
        """Return the messages that this task may see."""

    def output(self, task: str | None = None) -> Submission | None:
        """Return a visible task's current output. The default is the task at hand."""

    def paths(self, task: str | None = None) -> list[str]:
        """List all visible files, or only those that one task wrote."""

    def read(self, path: str, *, original: bool = False, version: Submission | None = None) -> str:
        """Read a visible file: now, before the run, or in a submission. Raises `Mistake` if there is none."""

    def edit(self, path: str, old: str, new: str, *, everywhere: bool = False) -> None:
        """Replace the one place where `old` stands, or each. Raises `Mistake` with the nearest lines if it cannot."""

    def move(self, path: str, to: str) -> None:
        """Rename a file of any kind or, if `to` is empty, remove it."""

    def write(self, path: str, content: str | None) -> None:
        """Change or, with None, remove a file of the task at hand. Raises `Mistake` if it is not the task's."""

    def run(
        self,
        command: str | Sequence[str],
        changes: Changes | None = None,
        *,
        without: Collection[str] = (),
        timeout: float = 60,
        whole_output: bool = False,
    ) -> Ran:
        """Run a command in the sandbox, on a scratch copy of the visible files.

        The work of the tasks in `without` is left out of the copy, and `changes` are laid over it.
        """

    def test(
        self,
        targets: Sequence[str] = (),
        changes: Changes | None = None,
        *,
        without: Collection[str] = (),
        timeout: float = 60,
        repeat: int = 0,
        vary: Collection[Variation] = (),
    ) -> TestRun:
        """Run all tests, or the named files and test ids, likewise, through the project's own command.

        An experiment is made once for each number in `repeat`, which also seeds the conditions in `vary`.
        """

    def shell(self, command: str, *, timeout: float = 60, before: bool = False) -> Ran:
        """Run a command in the turn's own checkout. What it changes among the task's files is kept.

        With `before`, the checkout holds the files that the run began with, and those that the turn has made.
        """

    def baseline(self) -> TestRun:
        """Run the project's tests on its untouched code. The run pauses if the environment keeps them from loading."""

    def set_up(self) -> str:
        """Set a new project up in a fresh folder, as the gate then has it. Raises `Mistake` if that fails.

        Returns the command, or nothing if there are no packages to install.
        """

    def check(self) -> Outcome:
        """Run the task's own checks on its files as they stand."""

    def ask(
        self,
        prompt: str,
        answer: type[T],
        *,
        model: str | None = None,
        temperature: float | None = None,
        shell: bool = False,
    ) -> T:
        """Ask a model for a typed answer, perhaps with a shell to try things in. Raises `Mistake` if none is usable."""

    def attempt(self, task: str, number: int) -> dict[str, str] | None:
        """Do a task afresh, off the record of the work, and return its files. Each `number` is paid for only once."""

    def question(self, text: str, *, to: str = "user", choices: Sequence[str] = (), optional: bool = False) -> Answer:
        """Ask another agent or task, or the user. With no terminal to ask on, the run pauses.

        It never pauses for an `optional` question, whose answer is empty if none is given.
        """

    def note(self, text: str, **data: Any) -> int:
        """Put a fact on the board as evidence, and return its id."""


class Arbiter(Protocol):
    """Rules on a dispute, or returns None to hand it on. A crew's `with:` options arrive as keyword arguments."""

    def __call__(self, case: Case, context: Context, /) -> Verdict | None: ...


@dataclass(frozen=True)
class ToolTraits:
    risk: Risk = "low"
    pure: bool = False
    timeout: float = 60
    retries: int = 2
    group: str = ""
    aliases: Sequence[str] = ()
    untrusted: bool = False


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *,
    risk: Risk = ...,
    pure: bool = ...,
    timeout: float = ...,
    retries: int = ...,
    group: str = ...,
    aliases: Sequence[str] = ...,
    untrusted: bool = ...,
) -> Callable[[F], F]: ...
def tool(function: Callable[..., Any] | None = None, /, **traits: Any) -> Any:
    """Make a typed function a tool. Its docstring tells the model when to use it, and when not.

    A parameter annotated `Context` gets the context, and keyword-only parameters get the crew's `with:` options;
    the model sees neither. Raise `Mistake` to correct the model. `ConnectionError` and `TimeoutError` are retried.
    A `medium` risk asks the user before each call, and `high` asks twice. A `pure` tool's results are cached.
    The model may call it by one of its `aliases` too. An `untrusted` tool's results are marked as text from outside.
    """
    if isinstance(traits.get("aliases"), str):
        traits["aliases"] = (traits["aliases"],)

    def mark(marked: F) -> F:
        marked.__dict__["tool_traits"] = ToolTraits(**traits)
        return marked

    return mark if function is None else mark(function)
