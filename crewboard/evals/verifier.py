"""Measures `crew verify` on patches known to be right or wrong. All is kept on disk, so the same command resumes."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .. import api
from ..board import Board, digest
from ..board.messages import Message
from ..definition.crew import Crew
from ..errors import UsageError
from ..gateway import Pool
from ..report import open_board
from ..report.hearings import hearings
from ..settings import load_settings
from ..workspace import Sandbox, choose_sandbox
from .entrants import Entrant
from .given_patches import Patch, recorded_tests
from .results import FILE_NAME, load_kept, save
from .running import EvalConfig, run_concurrently, run_to_the_end
from .swe_bench import PACKAGES, texts_after, touched_by, unmet_tests
from .verifier_results import PatchVerdict, VerifierResults, figures

RECORDED_TESTS = "recorded-tests"


@dataclass
class VerifierEvaluation:
    """Runs a verifier on each chosen patch.

    A run is given the issue, the commit and the patch. The label is looked at only once the verdict stands.
    """

    patches: Sequence[Patch]
    """These are all the patches in the file. Precision is weighted to their mix of right and wrong."""
    chosen: Sequence[Patch]
    entrant: Entrant
    config: EvalConfig
    witnesses: int = 5
    on_verdict: Callable[[PatchVerdict, bool], None] = lambda *_: None
    on_message: Callable[[Patch, Message], None] = lambda *_: None

    def __post_init__(self) -> None:
        self._verdicts: dict[str, PatchVerdict] = {}
        self._settings = load_settings(self.config.flags)

    def results(self) -> VerifierResults:
        verdicts = [self._verdicts[patch.id] for patch in self.chosen if patch.id in self._verdicts]
        groups = {
            group: figures(
                [each for each in verdicts if each.group == group],
                {patch.id: patch.resolved for patch in self.patches if patch.group == group},
            )
            for group in dict.fromkeys(each.group for each in verdicts)
        }
        return VerifierResults(
            verifier=self.entrant.label,
            model=self._settings.model if self.entrant.crew.has_agents else None,
            complete=len(verdicts) == len(self.chosen),
            groups=groups,
            verdicts=verdicts,
        )

    async def run(self) -> None:
        sandbox = await choose_sandbox(allow_none=not self.config.sandbox)

        async def process(patch: Patch, pool: Pool) -> None:
            file = self._folder(patch) / "verdict.json"
            verdict = load_kept(PatchVerdict, file)
            if not (kept := verdict is not None and verdict.status != "error") or verdict is None:
                save(verdict := await self._judge(patch, sandbox, pool), file)
            self._verdicts[patch.id] = verdict
            self.on_verdict(verdict, kept)
            save(self.results(), self.config.folder / FILE_NAME)

        await run_concurrently(self.chosen, process, self.config)

    def _folder(self, patch: Patch) -> Path:
        conditions = [self.witnesses] * (self.entrant.crew.name == RECORDED_TESTS)
        stamp = self.config.stamp(self.entrant.crew, self._settings, conditions)
        return self.config.folder / f"{self.entrant.crew.name}-{stamp}" / f"{patch.id}-{digest(patch.diff)[:6]}"

    async def _judge(self, patch: Patch, sandbox: Sandbox, pool: Pool) -> PatchVerdict:
        projects = self.config.projects
        checkout = await asyncio.to_thread(projects.check_out, patch.instance, self.config.shared / "checkouts")
        known = {"patch": patch.id, "task": patch.instance.instance_id, "group": patch.group, "model": patch.model}
        try:
            files = texts_after(checkout, patch.diff)
        except UsageError as error:
            return PatchVerdict(**known, resolved=bool(patch.resolved), status="rejected", reason=error.message)
        if not files:
            return PatchVerdict(**known, resolved=bool(patch.resolved), status="rejected", reason="the patch is empty")
        commands = projects.commands(checkout, touched_by(patch.diff))
        work = {
            "crew": self._crew_for(patch, checkout),
            "diff": patch.diff.encode(),
            "seed": self.config.seed,
            **commands,
        }
        folder, summary = await run_to_the_end(
            self._folder(patch),
            lambda options: api.verify_async(patch.instance.problem_statement, **work, **options),
            self.config.options(pool, lambda message: self.on_message(patch, message)),
        )
        resolved = patch.resolved
        if resolved is None:
            resolved = not await unmet_tests(patch.instance, files, commands, sandbox)
        board, usage = open_board(folder), summary["usage"]
        with closing(board.journal):
            regression = _regression(board, summary)
        return PatchVerdict(
            **known,
            resolved=resolved,
            status=summary["status"],
            reason=summary["reason"],
            regression=regression,
            calls=usage["calls"],
            tokens=usage["prompt_tokens"] + usage["completion_tokens"],
            cost=usage["cost"],
            seconds=summary["seconds"],
            run=str(folder),
        )

    def _crew_for(self, patch: Patch, checkout: Path) -> Crew:
        crew = self.entrant.crew
        if crew.name != RECORDED_TESTS:
            return crew
        beside = replace(self.config.projects, test_command=PACKAGES).commands(checkout, touched_by(patch.diff))
        witnesses = []
        for other in patch.others:
            with suppress(UsageError):
                witnesses.append(texts_after(checkout, other))
        tests = recorded_tests(patch, checkout, beside["test_command"].partition(" ")[0])
        task = crew.tasks["tests"]
        assert task.compute is not None
        compute = task.compute.model_copy(
            update={"options": {"tests": tests, "witnesses": witnesses[: self.witnesses]}}
        )
        return crew.model_copy(update={"tasks": crew.tasks | {"tests": task.model_copy(update={"compute": compute})}})


def _regression(board: Board, summary: dict[str, Any]) -> str:
    if summary["status"] != "rejected":
        return ""
    for hearing in hearings(board):
        objection, ruling = hearing.objection, hearing.ruling
        stands = ruling.at_fault in ("work", "both") if ruling else not hearing.dispute and not hearing.lapsed
        passed_before = objection.regression or any(fact.data.get("regression") for fact in hearing.evidence)
        if stands and passed_before:
            return objection.claim
    return ""
