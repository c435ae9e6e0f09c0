"""What the board says so far: a fold over its messages, indexed for the questions that the engine asks."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

from ..board import digest
from ..board.messages import (
    Answer,
    CheckResult,
    Dispute,
    Ended,
    Evidence,
    Failure,
    Finding,
    Message,
    Notice,
    Objection,
    Posted,
    Question,
    Read,
    Response,
    Ruling,
    Submission,
    UserMessage,
)

M = TypeVar("M", bound=Posted)


def content(submission: Submission | None) -> str:
    """Return a hash that is equal for two submissions of the same work, whatever the agent says about its files."""
    if submission is None:
        return ""
    return digest(submission.files, submission.data, "" if submission.files else submission.text)


def is_news(question: Question, answer: Answer) -> bool:
    """Tell whether other agents are shown this answer.

    An approval or a choice settles one action, and says nothing of the work.
    """
    return bool(answer.text) and not question.choices


def failure_key(check: str, findings: Iterable[Finding]) -> str:
    """Return a key that is equal for two failures of a check on the same points."""
    return digest(check, sorted(finding.key or finding.message for finding in findings if not finding.waivable))


class State:
    def __init__(self, authority: str | None, messages: Iterable[Message] = ()) -> None:
        self.authority = authority
        self.by_id: dict[int, Message] = {}
        self.submissions: dict[str, list[Submission]] = defaultdict(list)
        self.failures: dict[str, list[Failure]] = defaultdict(list)
        self.results: dict[tuple[str, str], CheckResult] = {}
        self.all_results: dict[tuple[str, str], list[CheckResult]] = defaultdict(list)
        self.objections: dict[str, list[Objection]] = defaultdict(list)
        """The objections are grouped by the task that they are against."""
        self.questions: dict[str, Question] = {}
        self.turns: dict[str, int] = defaultdict(int)
        self.restarts = 0
        """This counts the stops after which models are asked afresh: rejections, and faults of the environment."""
        self.restarted_at = 0
        self.said: list[UserMessage] = []
        """The user's messages that the runner has taken up."""
        self.clarifications: list[tuple[Question, Answer]] = []
        """What the authority's author has answered to other agents."""
        self.out_of_steps: dict[str, Notice] = {}
        """By task, the notice of the limit on steps that ended its last turn or hearing."""
        self._cut: dict[str, Notice] = {}
        self._user_messages: dict[str, UserMessage] = {}
        self._withdrawn: set[int] = set()
        self._replies: dict[int, list[Message]] = defaultdict(list)
        self._answered: set[tuple[str, int]] = set()
        self._authority_at: dict[int, str] = {}
        self._rulings: dict[tuple[str, str, str], Ruling] = {}
        for message in messages:
            self.apply(message)

    def apply(self, message: Message) -> None:
        self.by_id[message.id] = message
        if message.reply_to is not None:
            self._replies[message.reply_to].append(message)
        if isinstance(message, Submission | Failure | Response):
            self.turns[message.task] += 1
        if isinstance(message, Submission | Failure | Ruling):
            self.out_of_steps.pop(message.task, None)
            if cut := self._cut.pop(message.task, None):
                self.out_of_steps[message.task] = cut
        match message:
            case Notice(warning=True, data={"steps": _}):
                self._cut[message.task] = message
            case UserMessage():
                self._user_messages[message.key] = message
            case Read(key=""):
                self.said += [self._user_messages[key] for key in message.news]
                self.failures.clear()
            case Answer() if message.task == self.authority and is_news(
                question := self.get(Question, message.reply_to), message
            ):
                self.clarifications.append((question, message))
            case Submission():
                self.submissions[message.task].append(message)
                self._answered.update((message.task, cause) for cause in message.answers)
            case Failure():
                self.failures[message.task].append(message)
            case CheckResult():
                self.results[message.task, message.check] = message
                self.all_results[message.task, message.check].append(message)
            case Objection():
                self.objections[message.to].append(message)
                self._authority_at[message.id] = self._authority_now()
            case Ruling():
                self._rulings[self._point(self.disputed(message))] = message
            case Question():
                self.questions[message.key] = message
            case Ended(status="rejected" | "unproven"):
                self.restarts, self.restarted_at = self.restarts + 1, message.id
                self.failures.clear()
                self._rulings = {point: ruling for point, ruling in self._rulings.items() if ruling.at_fault}
            case Ended(status="paused"):
                for ruling in [each for each in self._rulings.values() if each.at_fault == "environment"]:
                    self.restarts, self.restarted_at = self.restarts + 1, message.id
                    self._forget(self.disputed(ruling))

    def _forget(self, objection: Objection) -> None:
        """Drop a ruling against the environment, which the user may have mended.

        The check then runs again, and any other dispute is heard again.
        """
        del self._rulings[self._point(objection)]
        result = self.by_id.get(objection.reply_to or 0)
        if isinstance(result, CheckResult) and objection.source == "check":
            self.results.pop((result.task, result.check), None)
            self._withdrawn.update(each.id for each in self._replies[result.id])

    def current(self, task: str | None) -> Submission | None:
        versions = self.submissions.get(task or "")
        return versions[-1] if versions else None

    def is_of_current_work(self, result: CheckResult, *, but: str = "") -> bool:
        """Tell whether a check saw the current work of each task, apart from the task `but`."""
        checked = {task: self.get(Submission, number) for task, number in result.basis.items() if task != but}
        return all(content(output) == content(self.current(task)) for task, output in checked.items())

    def newest_submission(self) -> int:
        return max((versions[-1].id for versions in list(self.submissions.values()) if versions), default=0)

    def get(self, kind: type[M], message_id: int | None) -> M:
        message = self.by_id[message_id or 0]
        assert isinstance(message, kind)
        return message

    def reply(self, kind: type[M], to: Posted) -> M | None:
        """Return the latest reply of this kind to a message."""
        return next((reply for reply in reversed(self._replies.get(to.id, ())) if isinstance(reply, kind)), None)

    def answered(self, task: str, cause: Posted) -> bool:
        """Tell whether the task has submitted a revision in answer to this message."""
        return (task, cause.id) in self._answered

    def answer_to(self, key: str) -> Answer | None:
        return self.reply(Answer, self.questions[key]) if key in self.questions else None

    def disputed(self, ruling: Ruling) -> Objection:
        return self.get(Objection, self.get(Dispute, ruling.reply_to).reply_to)

    def ruling_on(self, objection: Objection) -> Ruling | None:
        """Return the ruling that binds this point, whichever objection first raised it."""
        return self._rulings.get(self._point(objection))

    def fell(self, objection: Objection) -> bool:
        """Tell whether an objection is void, because its own test passed or its check result was set aside."""
        replies = self._replies.get(objection.id, ())
        falls = any(isinstance(reply, Evidence) and reply.data.get("falls") for reply in replies)
        return falls or objection.id in self._withdrawn

    def contested(self, result: CheckResult) -> Objection | None:
        """Return the objection that a failed check of a task's own became when the task contested it."""
        objection = self.reply(Objection, result)
        return objection if objection and not result.passed and not result.to else None

    def ruling_on_failure(self, result: CheckResult) -> Ruling | None:
        """Return the ruling on this very failure of a task's own check, whenever it was first contested."""
        return self._rulings.get((result.task, failure_key(result.check, result.findings), self._authority_now()))

    def _point(self, objection: Objection) -> tuple[str, str, str]:
        """Return the key of the point that an objection raises.

        Under an amended authority, the same words raise a new point.
        """
        authority = self._authority_at.get(objection.id, self._authority_now())
        return objection.to, objection.key, authority

    def _authority_now(self) -> str:
        return content(self.current(self.authority))
