"""Runs each crew on each task and grades what it delivers. All is kept on disk, so the same command resumes."""

import asyncio
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from .. import api
from ..board import Board, digest
from ..board.messages import CheckResult, Message, ToolCall
from ..definition import require_inputs
from ..errors import Mistake, UsageError
from ..gateway import Pool
from ..report import open_board
from ..settings import load_settings
from ..turn import load_crewai
from ..workspace import Sandbox, choose_sandbox
from .entrants import Entrant
from .eval_model import open_eval_model
from .grading import Grade, by_rubric, by_tests, delivered, graded
from .hidden_tests import run_in_project
from .results import FILE_NAME, Results, Score, load_kept, save, tabulate
from .running import EvalConfig, run_concurrently, run_to_the_end
from .suite import Suite, Task
from .swe_bench import PACKAGES, unmet_tests

_SANDBOX_PROBLEM = re.compile(r"the test runner was tampered with[^\n]*|it (?:printed|started|used) more than \d+ \w+")


class Evaluation:
    def __init__(
        self,
        suite: Suite,
        entrants: Sequence[Entrant],
        config: EvalConfig,
        earlier: Sequence[Results] = (),
        *,
        on_score: Callable[[Entrant, Score, bool], None] = lambda *_: None,
        on_message: Callable[[Entrant, Task, Message], None] = lambda *_: None,
    ) -> None:
        """`on_score` is also told whether the score was kept from before. Raises `UsageError` for a missing input."""
        for entrant in entrants:
            for task in suite.tasks:
                require_inputs(entrant.crew, {**task.inputs, "request": task.request})
        self.suite, self.entrants, self.config, self._earlier = suite, entrants, config, earlier
        self._on_score, self._on_message = on_score, on_message
        self._settings = load_settings(config.flags)
        self._scores: dict[tuple[str, str], Score] = {}

    def results(self) -> Results:
        """Return the results of the tasks that have been scored so far."""
        scores = {
            entrant.label: [score for task in self.suite.tasks if (score := self._scores.get((entrant.label, task.id)))]
            for entrant in self.entrants
        }
        results = tabulate(self.suite.name, self._settings.model, scores, self._earlier)
        return results.model_copy(update={"complete": len(self._scores) == len(self.entrants) * len(self.suite.tasks)})

    async def run(self) -> Results:
        """Score each crew on each task.

        Raises `Pause` if the provider fails: that says nothing about a crew, so it is not scored.
        """
        sandbox = await choose_sandbox(allow_none=not self.config.sandbox)

        async def process(pair: tuple[Entrant, Task], pool: Pool) -> None:
            await self._score(*pair, sandbox, pool)
            save(self.results(), self.config.folder / FILE_NAME)

        # Task by task, so that the crews can be compared at any moment.
        await run_concurrently(
            [(each, task) for task in self.suite.tasks for each in self.entrants], process, self.config
        )
        return self.results()

    async def _score(self, entrant: Entrant, task: Task, sandbox: Sandbox, pool: Pool) -> None:
        folder = self._folder(entrant, task)
        # The crew never sees how it is graded, so a changed test or grader needs no new run.
        file = (
            folder / f"score-{digest(task.model_dump(exclude_none=True), task.rubric and self.config.grader)[:8]}.json"
        )
        score = load_kept(Score, file)
        kept = score is not None and score.status != "error"
        if score is None or not kept:
            run, summary = await self._drive(entrant, task, folder, pool)
            save(score := await self._grade(task, run, summary, sandbox, pool), file)
        self._scores[entrant.label, task.id] = score
        self._on_score(entrant, score, kept)

    def _folder(self, entrant: Entrant, task: Task) -> Path:
        stamp, asked = self.config.stamp(entrant.crew, self._settings), digest(task.id, task.request, task.inputs)
        return self.config.folder / f"{_slug(entrant.label)}-{stamp}" / f"{_slug(task.id)}-{asked[:6]}"

    async def _drive(self, entrant: Entrant, task: Task, folder: Path, pool: Pool) -> tuple[Path, dict[str, Any]]:
        await asyncio.to_thread(load_crewai)  # Or its seconds would be laid on whichever crew comes first.
        work = {"crew": entrant.crew, "inputs": task.inputs, "seed": self.config.seed, **await self._project(task)}
        return await run_to_the_end(
            folder,
            lambda options: api.kickoff_async(task.request, **work, **options),
            self.config.options(pool, lambda message: self._on_message(entrant, task, message)),
        )

    async def _project(self, task: Task) -> dict[str, Any]:
        """Return the repository and its commands, for a task that has one."""
        if task.project:
            return {"repo": task.project.folder, **task.project.model_dump(exclude={"folder"})}
        if task.instance is None:
            return {}
        projects = self.config.projects
        if PACKAGES in (projects.test_command or ""):
            raise UsageError(f"{PACKAGES} is known only for a given patch", "name the tests in --test-command yourself")
        return projects.commands(
            await asyncio.to_thread(projects.check_out, task.instance, self.config.shared / "checkouts")
        )

    async def _grade(self, task: Task, run: Path, summary: Mapping[str, Any], sandbox: Sandbox, pool: Pool) -> Score:
        files, status, reason = delivered(run), summary["status"], summary["reason"]
        changed = {**files, **dict.fromkeys(summary["deleted"])}
        if not task.solvable:
            grade = Grade(False, f"the request is {task.kind}")
        elif task.expect:
            grade = Grade(status == task.expect, f"it was {status}")
        elif task.project and task.tests:
            hidden = {**task.support, **task.tests}
            grade = graded(await run_in_project(await self._project(task), changed, hidden, sandbox))
        elif task.instance:
            unmet = await unmet_tests(task.instance, changed, await self._project(task), sandbox)
            grade = Grade(
                not unmet, f"{len(unmet)} hidden tests fail; {unmet[0]}" if unmet else "the hidden tests pass"
            )
        elif task.tests:
            grade = await by_tests(task, files, sandbox)
        else:
            settings = load_settings({**self.config.flags, "model": self.config.grader or self._settings.model})
            try:
                async with open_eval_model(
                    run.parent / f"grader-{digest(self.config.grader)}.sqlite", settings, pool=pool
                ) as eval_model:
                    grade = await by_rubric(task, files, eval_model)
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
            graded_by=task.graded_by,
            detail=grade.detail,
            calls=usage["calls"],
            tokens=usage["prompt_tokens"] + usage["completion_tokens"],
            cost=usage["cost"],
            seconds=summary["seconds"],
            disputes=len(summary["disputes"]),
            violations=violations,
            run=str(run),
        )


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


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:60] or "x"
