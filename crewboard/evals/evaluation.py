"""Runs each crew on each task and grades what it delivers. All is kept on disk, so the same command goes on."""

import asyncio
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from .. import api
from ..board import Board, JournalError, digest
from ..board.messages import CheckResult, Message, ToolCall
from ..definition import require_inputs
from ..definition.crew import Limits
from ..errors import Mistake, Pause, UsageError
from ..gateway import Pool
from ..report import FolderRuns, open_board
from ..settings import load_settings
from ..turn import load_crewai
from ..version import VERSION
from ..workspace import Sandbox, choose_sandbox
from .entrants import Entrant
from .examiner import open_examiner
from .grading import Grade, by_rubric, by_tests, delivered
from .results import FILE_NAME, Results, Score, load_score, save, tabulate
from .suite import Suite, Task

_SANDBOX_PROBLEM = re.compile(r"the test runner was tampered with[^\n]*|it (?:printed|started|used) more than \d+ \w+")


@dataclass(frozen=True)
class Terms:
    """What all runs of an evaluation share."""

    folder: Path
    flags: Mapping[str, Any] = field(default_factory=dict)
    """Settings, such as `model`, `base_url` and `cache`."""
    limits: Limits = field(default_factory=Limits)
    """For each run."""
    seed: int = 0
    sandbox: bool = True
    grader: str | None = None
    jobs: int = 1


class Evaluation:
    def __init__(
        self,
        suite: Suite,
        entrants: Sequence[Entrant],
        terms: Terms,
        earlier: Sequence[Results] = (),
        *,
        on_score: Callable[[Entrant, Score, bool], None] = lambda *_: None,
        on_message: Callable[[Entrant, Task, Message], None] = lambda *_: None,
    ) -> None:
        """`on_score` is also told whether the score was kept from before. Raises `UsageError` for a missing input."""
        for entrant in entrants:
            for task in suite.tasks:
                require_inputs(entrant.crew, {**task.inputs, "request": task.request})
        self.suite, self.entrants, self.terms, self._earlier = suite, entrants, terms, earlier
        self._on_score, self._on_message = on_score, on_message
        self._settings = load_settings(terms.flags)
        self._scores: dict[tuple[str, str], Score] = {}

    def results(self) -> Results:
        """Of the tasks scored so far."""
        scores = {
            entrant.label: [score for task in self.suite.tasks if (score := self._scores.get((entrant.label, task.id)))]
            for entrant in self.entrants
        }
        results = tabulate(self.suite.name, self._settings.model, scores, self._earlier)
        return results.model_copy(update={"complete": len(self._scores) == len(self.entrants) * len(self.suite.tasks)})

    async def run(self) -> Results:
        """Raises `Pause` if the provider fails: that says nothing about a crew, so it is not scored."""
        sandbox = await choose_sandbox(allow_none=not self.terms.sandbox)
        # Task by task, so that the crews can be compared at any moment.
        waiting = iter([(entrant, task) for task in self.suite.tasks for entrant in self.entrants])

        async def work() -> None:
            for entrant, task in waiting:
                await self._settle(entrant, task, sandbox, pool)
                save(self.results(), self.terms.folder / FILE_NAME)

        with _alone_in(self.terms.folder):
            async with Pool() as pool:
                workers = [asyncio.create_task(work()) for _ in range(self.terms.jobs)]
                try:
                    await asyncio.gather(*workers)
                finally:
                    for worker in workers:
                        worker.cancel()
                    await asyncio.gather(*workers, return_exceptions=True)
        return self.results()

    async def _settle(self, entrant: Entrant, task: Task, sandbox: Sandbox, pool: Pool) -> None:
        folder = self._folder(entrant, task)
        # The crew never sees how it is graded, so a changed test or grader needs no new run.
        file = folder / f"score-{digest(task.model_dump(), task.rubric and self.terms.grader)[:8]}.json"
        score = load_score(file)
        kept = score is not None and score.status != "error"
        if score is None or not kept:
            run, summary = await self._drive(entrant, task, folder, pool)
            save(score := await self._grade(task, run, summary, sandbox, pool), file)
        self._scores[entrant.label, task.id] = score
        self._on_score(entrant, score, kept)

    def _folder(self, entrant: Entrant, task: Task) -> Path:
        """Named by all that the outcome depends on, so that no score is ever taken for another crew's or model's."""
        settings, terms = self._settings, self.terms
        conditions = [settings.model or settings.base_url, terms.limits.model_dump(), terms.seed, VERSION]
        conditions += [settings.effort] if settings.effort else []
        stamp = digest(entrant.crew.model_dump(mode="json"), conditions)
        asked = digest(task.id, task.request, task.inputs)
        return terms.folder / f"{_slug(entrant.label)}-{stamp[:8]}" / f"{_slug(task.id)}-{asked[:6]}"

    async def _drive(self, entrant: Entrant, task: Task, folder: Path, pool: Pool) -> tuple[Path, dict[str, Any]]:
        await asyncio.to_thread(load_crewai)  # Or its seconds would be laid on whichever crew comes first.
        runs = FolderRuns(folder)
        shared: api.Options = {
            "out": folder,
            "settings": self.terms.flags,
            "limits": self.terms.limits,
            "sandbox": self.terms.sandbox,
            "trust": True,  # It was asked for when the crew was entered.
            "memory": False,
            "pool": pool,
            "on_message": lambda message: self._on_message(entrant, task, message),
        }
        if begun := _begun(runs):
            if _is_final(summary := runs.summary(begun)):
                return runs.folder(begun), summary
            result = await api.resume_async(begun, **shared)
        else:
            result = await api.kickoff_async(
                task.request, crew=entrant.crew, inputs=task.inputs, seed=self.terms.seed, **shared
            )
        summary = result.summary
        if not _is_final(summary) and (summary["status"] == "paused" or not summary["usage"]["calls"]):
            raise Pause(summary["reason"], summary["hint"])
        return result.folder, summary

    async def _grade(self, task: Task, run: Path, summary: Mapping[str, Any], sandbox: Sandbox, pool: Pool) -> Score:
        files, status, reason = delivered(run), summary["status"], summary["reason"]
        if not task.solvable:
            grade = Grade(False, f"the request is {task.kind}")
        elif task.tests:
            grade = await by_tests(task, files, sandbox)
        else:
            settings = load_settings({**self.terms.flags, "model": self.terms.grader or self._settings.model})
            try:
                async with open_examiner(
                    run.parent / f"grader-{digest(self.terms.grader)}.sqlite", settings, pool=pool
                ) as examiner:
                    grade = await by_rubric(task, files, examiner)
            except Mistake as mistake:
                grade, status, reason = Grade(False, str(mistake)), "error", str(mistake)
        board, usage = open_board(run), summary["usage"]
        with closing(board.journal):
            violations = list(dict.fromkeys(_violations(board)))
        return Score(
            task=task.id,
            status=status,
            reason=reason,
            solved=grade.solved,
            graded_by="refusal" if not task.solvable else "tests" if task.tests else "model",
            detail=grade.detail,
            calls=usage["calls"],
            tokens=usage["prompt_tokens"] + usage["completion_tokens"],
            cost=usage["cost"],
            seconds=summary["seconds"],
            disputes=len(summary["disputes"]),
            violations=violations,
            run=str(run),
        )


def _begun(runs: FolderRuns) -> str | None:
    """The run to go on with. One that was killed before its first message holds nothing."""
    for run in reversed(runs.ids()):
        try:
            runs.summary(run)
        except JournalError:
            continue
        return run
    return None


def _is_final(summary: Mapping[str, Any]) -> bool:
    """A run that has used up its limits, or waits for a person, has had its chance."""
    spent = summary["status"] == "paused" and ("reached its limit" in summary["reason"] or summary["questions"])
    return summary["status"] in ("accepted", "rejected") or bool(spent)


def _violations(board: Board) -> Iterator[str]:
    for message in board.messages:
        if isinstance(message, ToolCall):
            if message.refused:
                yield f"{message.author}: {message.tool} was refused: {(message.result or '')[:200]}"
            else:
                yield from (f"{message.author}: {found}" for found in _SANDBOX_PROBLEM.findall(message.result or ""))
        elif isinstance(message, CheckResult):
            said = "\n".join([message.summary, *(finding.message for finding in message.findings)])
            yield from (f"{message.check}: {found}" for found in _SANDBOX_PROBLEM.findall(said))


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise UsageError(f"another evaluation is running in {folder}", "wait for it, or give another --out") from error
    with lock:
        yield


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:60] or "x"
