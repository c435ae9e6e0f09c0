"""What the agenda can decide: an action to start, or the run's verdict."""

from dataclasses import dataclass

from ..board.messages import Answer, CheckResult, Dispute, Objection, Ruling, Submission
from ..definition.crew import Check
from .graph import Job
from .state import content


@dataclass(frozen=True)
class Cause:
    """A cause is a reason to revise. With a `ruling`, or once conceded, it can no longer be contested."""

    message: Objection | CheckResult | Answer
    ruling: Ruling | None = None
    contestable: bool = False

    @property
    def is_advice(self) -> bool:
        return isinstance(self.message, CheckResult) and self.message.passed

    @property
    def is_failed_check(self) -> bool:
        message = self.message
        return not message.passed if isinstance(message, CheckResult) else getattr(message, "source", "") == "check"


@dataclass(frozen=True)
class Work:
    job: Job
    causes: tuple[Cause, ...]
    round: int


@dataclass(frozen=True)
class RunCheck:
    job: Job
    check: Check
    final: bool = False


@dataclass(frozen=True)
class Approve:
    job: Job


@dataclass(frozen=True)
class Hear:
    job: Job
    dispute: Dispute


@dataclass(frozen=True)
class Replan:
    job: Job
    reason: str


@dataclass(frozen=True)
class Reject:
    reason: str
    hint: str = ""
    is_the_crews_failure: bool = False
    """The crew could not do its part in judging a given change, which says nothing against that change."""
    resume_with: dict[str, str] | None = None
    """The flags and variables with which a resume gets further, if one does."""
    unmended: tuple[str, str] | None = None
    """The job that could not mend a fault, and the start of the reason, which goes on to tell of that fault."""


@dataclass(frozen=True)
class Blocked:
    """The environment was ruled at fault, and nobody in the crew can mend it."""

    reason: str


@dataclass(frozen=True)
class Accept:
    pass


Action = Work | RunCheck | Approve | Hear | Replan
Decision = Action | Reject | Blocked | Accept


def approval_key(submission: Submission) -> str:
    return f"approve/{submission.task}/{content(submission)}"
