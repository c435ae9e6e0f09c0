"""Everything that can stand on a board. These models are also the journal's stored format."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, InstanceOf

RUNNER = "runner"
USER = "user"
ARBITER = "arbiter"

Status = Literal["accepted", "rejected", "unproven", "paused", "error"]
VERDICTS = ("accepted", "rejected", "unproven")
"""The statuses of a run that has finished. Only one that judges a given change can end `unproven`."""
Fault = Literal["work", "objection", "both", "authority", "environment"]
RULED: dict[Fault, str] = {
    "work": "was upheld",
    "objection": "was overruled",
    "both": "was partly upheld: both sides were at fault",
    "authority": "showed that the spec was silent or wrong, and neither side was at fault",
    "environment": "was due to the environment",
}
"""What became of an objection, in the words that agents are told."""


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Posted(Frozen):
    """What all messages share. The board sets `id` (1, 2, 3...) and `time` (Unix seconds)."""

    id: int = 0
    time: float = 0.0
    author: str = RUNNER
    """An agent's name, or RUNNER, USER or ARBITER."""
    task: str = ""
    """The task that the author was working on."""
    to: str = ""
    """The task addressed, or USER."""
    reply_to: int | None = None


class Repository(Frozen):
    """The user's code as it was when the run began."""

    path: str
    test_command: str | None = None
    setup_command: str | None = None
    lint_command: str | None = None
    """The three commands as the user gave them. Where one is None, the project's files decide."""
    links: dict[str, str] = {}
    """Each symbolic link, with its target as it is written."""
    ignored: tuple[str, ...] = ()
    """Files and folders that checkouts take from `path` and that the journal does not hold, such as `node_modules`."""
    withheld: tuple[str, ...] = ()
    """The secrets files that stay out of every checkout."""
    with_tokens: tuple[str, ...] = ()
    """The journalled files in which a token was found."""
    commit: str | None = None
    """Where a checkout's history ends, if that is not where the user's does."""
    head: str | None = None
    """The commit that was checked out when the run began."""


class Stack(Frozen):
    """What a new project is made with."""

    language: str = ""
    commands: dict[str, str] = {}
    packages: tuple[str, ...] = ()
    approved: tuple[str, ...] = ()
    """The packages and the set-up commands that the user has allowed."""


class EarlierResult(Frozen):
    """What a tool told a task in a run that this one follows."""

    task: str
    tool: str
    arguments: dict[str, Any]
    result: str


class Started(Posted):
    """This message is always first. It holds all that a resume needs, and never a key."""

    kind: Literal["started"] = "started"
    run: str
    version: str
    request: str
    inputs: dict[str, str] = {}
    crew: dict[str, Any]
    seed: int = 0
    base: dict[str, str] = {}
    """Path to content hash of the files that the work starts from: a repository's, or an earlier run's."""
    modes: dict[str, int] = {}
    repo: Repository | None = None
    parent: str | None = None
    """The run that this one revises."""
    history: str = ""
    """What the agents are told of that run."""
    earlier_results: tuple[EarlierResult, ...] = ()
    stack: Stack | None = None
    """What that run was made with."""
    change: dict[str, str | None] | None = None
    """The change to `base` that the run is to judge, if it was given one: path to content hash, None for a deletion."""

    @property
    def contents(self) -> set[str]:
        """The hashes of all the files that the journal holds from the start."""
        return {*self.base.values(), *filter(None, (self.change or {}).values())}


class Opened(Posted):
    """A process began to drive the run. The latest one holds the settings and limits in force."""

    kind: Literal["opened"] = "opened"
    version: str
    settings: dict[str, Any]
    limits: dict[str, Any]
    sandbox: str
    interactive: bool = False
    """The process can put a question to the user and wait for the answer."""


class Working(Posted):
    """Someone began a piece of work. It is for people who watch; nothing is decided by it."""

    kind: Literal["working"] = "working"
    doing: str


class Submission(Posted):
    """One version of a task's output."""

    kind: Literal["submission"] = "submission"
    round: int = 0
    """How many revisions the task has used, this one included."""
    text: str = ""
    """A text task's answer, or a typed answer rendered as Markdown."""
    data: dict[str, Any] | None = None
    files: dict[str, str | None] = {}
    """Path to content hash of every file that the task differs from the base in. None deletes."""
    basis: dict[str, int] = {}
    """The submission of each context task that it was made from."""
    answers: tuple[int, ...] = ()
    """The objections, rulings, check results or answers that called for it."""
    notes: tuple[str, ...] = ()
    """What the runner did to it or chose it from, such as a test that was changed or dropped."""
    batches: int = 0
    """How many batches of fresh candidates the task has had so far."""
    may_improve: bool = False
    """A further batch of candidates is worth trying, even if this version is the same as the last."""
    cut_short: str = ""
    """This names the limit that ended its turn, if one did."""
    read: tuple[str, ...] = ()
    """The keys of the user's messages and of the answered questions that its author had been told."""


class Failure(Posted):
    """A turn ended without anything usable."""

    kind: Literal["failure"] = "failure"
    reason: str
    round: int = 0
    answers: tuple[int, ...] = ()


TEST_PART = re.compile(r"\[(?:run \d+\]|subtest ).*\Z", re.DOTALL)


class TestCase(Frozen):
    """One test as the runner saw it."""

    __test__ = False

    id: str
    """As its runner names it, such as `tests/test_login.py::test_lockout`."""
    outcome: Literal["passed", "failed", "error", "skipped"]
    message: str = ""
    seconds: float = 0.0
    covers: tuple[str, ...] = ()
    """Ids of the criteria that it is tied to."""
    guard: bool = False
    """It passes without the change too, so it guards old behaviour and proves nothing new."""

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("failed", "error")

    @property
    def whole(self) -> str:
        """The id of the test whose failing run or subtest this case is, or else its own."""
        return TEST_PART.sub("", self.id)

    @property
    def is_part(self) -> bool:
        """Tell whether this is one run or subtest of a test.

        Such a case is there only while it fails, beside the case of its whole test.
        """
        return self.whole != self.id


class Finding(Frozen):
    """One thing that a check found wrong."""

    message: str
    key: str = ""
    """The same key means the same point, however it is worded. The default is the message."""
    own: bool = False
    """In a check `against` another task: the fault lies with the checking task itself."""
    subject: str = ""
    """What it is about, such as a test's id."""
    waivable: bool = False
    """An opinion, such as a linter's: it is raised as an objection, and does not fail the check."""
    contestable: bool = False
    """It fails one of the task's own checks, and the task may take it to the arbiter. No ruling waives a test."""
    regression: bool = False
    """Its subject is a test that passed before the change, and that the spec does not override."""


class CheckResult(Posted):
    """Only the runner posts these. `to` is the task that the check is against, if any."""

    kind: Literal["check"] = "check"
    check: str
    passed: bool
    summary: str = ""
    findings: tuple[Finding, ...] = ()
    tests: tuple[TestCase, ...] = ()
    score: float = 0.0
    basis: dict[str, int] = {}
    """The submissions whose files were checked."""
    final: bool = False
    """Run at the gate, on exactly the files delivered."""
    not_run: str = ""
    """Why the check could not look, if it could not. It then holds nothing back, and vouches for nothing."""
    attention: tuple[tuple[str, str], ...] = ()
    """What the verdict should name, each as a kind and a text."""
    proof: dict[str, str] = {}
    """For the id of each criterion that it looked into: why its tests do not prove it, or nothing if they do."""
    pictures: dict[str, str] = {}
    """The hash of each PNG image that it took, by what that shows."""
    seconds: float = 0.0


class Objection(Posted):
    """`task` holds that the work of `to` is wrong. It replies to the review or check result that raised it."""

    kind: Literal["objection"] = "objection"
    claim: str
    key: str
    submission: int
    """The version objected to."""
    source: Literal["review", "check", "opinion"]
    """A failed `check` can be ended only by a change; a `review` or a check's `opinion` also by a ruling."""
    subject: str = ""
    """The test, criterion or `path:line` in question."""
    test: str = ""
    """Source of a test file that the reviewer says will fail."""
    command: str = ""
    """A command that the reviewer says will fail."""
    regression: bool = False
    """The test or command in question passes on the code before the change."""
    blocking: bool = True

    @property
    def is_backed(self) -> bool:
        return bool(self.test or self.command)


class Response(Posted):
    """The owner's answer to the objection in `reply_to`."""

    kind: Literal["response"] = "response"
    stance: Literal["concede", "contest"]
    reason: str = ""


class Dispute(Posted):
    """The objection in `reply_to` goes to the arbiter."""

    kind: Literal["dispute"] = "dispute"
    cause: Literal["contested", "repeated", "undone"]


class Evidence(Posted):
    """A fact gathered about the dispute or objection in `reply_to`."""

    kind: Literal["evidence"] = "evidence"
    text: str
    data: dict[str, Any] = {}


class Ruling(Posted):
    """Ends the dispute in `reply_to`, and binds for the rest of the run."""

    kind: Literal["ruling"] = "ruling"
    arbiter: str
    at_fault: Fault | None
    """None means that no arbiter in the chain could decide, which is never an approval."""
    reason: str
    confidence: float = 1.0
    cites: tuple[int, ...] = ()
    flagged: bool = False
    """It was weak, and no later arbiter did better: a person should look."""


class Question(Posted):
    """To another task's agent, or to USER. An approval is a question whose choices are `yes` and `no`."""

    kind: Literal["question"] = "question"
    key: str
    text: str
    choices: tuple[str, ...] = ()
    optional: bool = False
    """The run does not pause for it, and the user may leave it open."""


class Answer(Posted):
    kind: Literal["answer"] = "answer"
    text: str
    choice: str | None = None


class UserMessage(Posted):
    """What the user says to a run that is under way. `to` names an agent or a task, or is empty for all.

    It is the one kind that another process may post while the run is being driven.
    """

    kind: Literal["say"] = "say"
    author: str = USER
    key: str
    text: str


class Read(Posted):
    """An agent was told `text` before the step `key`. `news` are the keys of the messages and questions in it.

    One with no `key` is the runner's: from there on, work that was done without those messages is out of date.
    """

    kind: Literal["read"] = "read"
    key: str = ""
    news: tuple[str, ...]
    text: str = ""


class Notice(Posted):
    """Something that a reader should know: a model chosen or switched, a compaction, a recall, a thought."""

    kind: Literal["notice"] = "notice"
    topic: str
    text: str
    warning: bool = False
    data: dict[str, Any] = {}


class Usage(Frozen):
    calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    """These prompt tokens were read from the provider's cache."""
    cache_write_tokens: int = 0
    """These prompt tokens were written to that cache."""
    reasoning_tokens: int = 0
    """These completion tokens were reasoning, as far as the provider tells."""
    cost: float | None = None
    """US dollars. None where a price is unknown."""
    estimated: bool = False


class ModelCall(Posted):
    """A finished call. `key` and `digest` find it again, so that it is never paid for twice."""

    kind: Literal["call"] = "call"
    key: str
    digest: str
    model: str
    prompt: tuple[InstanceOf[dict[str, Any]], ...]
    """The messages are not copied, because each step of a long turn would copy all of them again."""
    tools: tuple[str, ...] = ()
    reply: dict[str, Any]
    """The assistant message as the endpoint sent it."""
    finish: str = "stop"
    cut_at: int | None = None
    """The reply was cut off at this many tokens, and the model can be allowed more."""
    usage: Usage
    seconds: float = 0.0


class ToolCall(Posted):
    """A tool call and its result. One with `result` None was begun; a later one with its key finishes it."""

    kind: Literal["tool"] = "tool"
    key: str
    digest: str
    tool: str
    arguments: dict[str, Any] = {}
    result: str | None = None
    ok: bool = True
    refused: bool = False
    """It tried something that its agent may not do."""
    writes: dict[str, str | None] = {}
    """What it changed in the turn's files: path to content hash, None for a deletion."""
    seconds: float = 0.0


class Ended(Posted):
    """The run stopped. After a pause or an error, an `Opened` may follow."""

    kind: Literal["ended"] = "ended"
    status: Status
    reason: str
    hint: str = ""
    files: dict[str, str] = {}
    """Path to content hash of the deliverable or, if not accepted, the best draft."""
    deleted: tuple[str, ...] = ()
    result: str | None = None
    """The last task's text, if no task writes a file."""
    open: tuple[int, ...] = ()
    """Objections that were never settled."""
    checked: bool = True
    interrupted: bool = False
    resume_with: dict[str, str] | None = None
    """The flags and variables with which a resume gets further. For a rejection, None says that none would."""


Message = Annotated[
    Started
    | Opened
    | Working
    | Submission
    | Failure
    | CheckResult
    | Objection
    | Response
    | Dispute
    | Evidence
    | Ruling
    | Question
    | Answer
    | UserMessage
    | Read
    | Notice
    | ModelCall
    | ToolCall
    | Ended,
    Field(discriminator="kind"),
]
