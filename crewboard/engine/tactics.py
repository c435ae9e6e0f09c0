"""Tactics hold all that the engine does differently for a tiny model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from ..board.messages import CheckResult, Submission
from ..definition.crew import Task
from ..turn import Dialect, SmallDialect
from .context import TaskContext
from .decisions import Cause, Work
from .state import content

# A tiny model's attempts are seldom right, and often short. Its batch goes on until this many tokens are written...
SMALL_BATCH_TOKENS = 600
# ...or it is this many times its size.
SMALL_BATCH_GROWTH = 4


@dataclass(frozen=True)
class Tactics:
    """These are the tactics for a capable model."""

    dialect: Dialect = field(default_factory=Dialect)
    full_brief: bool = True
    """The brief has line numbers, the checks that passed, and the reasons of the other side and the arbiter."""
    optional_tools: tuple[str, ...] = ("files",)
    """The groups of tools that the text dialect leaves unmentioned when the brief shows every file."""
    uses_a_shell: bool = True
    """The model is offered the shell of a task that has one, and may say that it is blocked."""
    trusts_its_tests: bool = True
    """A failing test is reason enough to replace sound work, even before an arbiter has upheld it."""
    repeats_itself: bool = False
    """The same draft twice says nothing about the next one, and a retry needs a higher temperature."""

    def own_brief(self, task: Task) -> str:
        """Return the brief that takes the place of the task's description, if there is one."""
        return ""

    def revision_without_model(
        self, context: TaskContext, work: Work, tidied: Callable[[], Submission]
    ) -> Submission | None:
        return None

    def attempt_numbers(self, count: int, batches: int, tokens_written: Callable[[int], int]) -> Iterator[int]:
        """Yield the attempt numbers of the first `batches` batches. Each attempt is made before the next is yielded."""
        yield from range(1, count * batches + 1)


class SmallTactics(Tactics):
    def own_brief(self, task: Task) -> str:
        return task.small_brief

    def revision_without_model(
        self, context: TaskContext, work: Work, tidied: Callable[[], Submission]
    ) -> Submission | None:
        """Revise without asking the model, where asking does harm.

        It never contests: shown a wrong test, it bends right code to fit. So until an arbiter has upheld a failing
        test, only fresh candidates may replace its draft. Shown that its own tests fail, it sends the same code back.
        Asked to mend or add tests, it writes more wrong ones. So advice is passed over, and what was overruled or
        faulted is left to the task's `tidy` first.
        """
        task, causes, current = work.job.task, work.causes, context.output()
        if not (current and causes):
            return None
        if task.candidates and all(_is_for_candidates(cause, current) for cause in causes):
            return current
        if all(cause.is_advice for cause in causes):
            return current.model_copy(
                update={"notes": ("passed over the advice: the model is too small to act on it",)}
            )
        if task.tidy and not task.candidates and all(cause.message.task == context.task for cause in causes):
            return draft if content(draft := tidied()) != content(current) else None
        return None

    def attempt_numbers(self, count: int, batches: int, tokens_written: Callable[[int], int]) -> Iterator[int]:
        least, written = count * batches, 0
        for number in range(1, least * SMALL_BATCH_GROWTH + 1):
            # An attempt that was already made, as a witness, costs nothing more.
            if number > least and written >= batches * SMALL_BATCH_TOKENS and not tokens_written(number):
                return
            yield number
            written += tokens_written(number)


_CAPABLE = Tactics()
_SMALL = SmallTactics(
    SmallDialect(),
    full_brief=False,
    optional_tools=("files", "board", "slots", "recall"),
    uses_a_shell=False,
    trusts_its_tests=False,
    repeats_itself=True,
)


def tactics_for(context: TaskContext, model: str | None = None) -> Tactics:
    return _SMALL if context.current_run.is_small(model or context.model) else _CAPABLE


def _is_for_candidates(cause: Cause, current: Submission) -> bool:
    message, ruling = cause.message, cause.ruling
    if isinstance(message, CheckResult):
        return cause.is_failed_check and bool(message.tests or message.score)
    # A repair is nearly always a slow copy, so there is only one, after the first batch of candidates.
    is_time_to_repair = ruling is None or current.batches == 1
    return cause.is_failed_check and (cause.contestable or not is_time_to_repair)
