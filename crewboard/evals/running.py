"""All evaluations share this code, which makes many runs, keeps each on disk, and resumes after a stop."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from .. import api
from ..board import JournalError, digest
from ..board.messages import VERDICTS, Message
from ..definition.crew import Crew, Limits
from ..errors import Pause, UsageError
from ..gateway import Pool
from ..report import FolderRuns
from ..settings import Settings
from ..version import VERSION
from .swe_bench import Projects

T = TypeVar("T")


@dataclass(frozen=True)
class EvalConfig:
    """Holds the configuration that all runs of an evaluation share."""

    folder: Path
    flags: Mapping[str, Any] = field(default_factory=dict)
    """These are settings, such as `model`, `base_url` and `cache`."""
    limits: Limits = field(default_factory=Limits)
    """These limits apply to each run separately."""
    seed: int = 0
    sandbox: bool = True
    grader: str | None = None
    jobs: int = 1
    projects: Projects = field(default_factory=Projects)

    @property
    def shared(self) -> Path:
        """Return the folder for checkouts and test runs, which other evaluations may use too."""
        return Path(self.flags.get("cache") or self.folder)

    def stamp(self, crew: Crew, settings: Settings, further: Sequence[object] = ()) -> str:
        """Hash all that an outcome depends on, so that no score is ever taken for another crew's or model's."""
        conditions: list[object] = [settings.model or settings.base_url, self.limits.model_dump(), self.seed, VERSION]
        conditions += [*filter(None, [settings.effort, *astuple(self.projects)[1:]]), *further]
        return digest(crew.model_dump(mode="json"), conditions)[:8]

    def options(self, pool: Pool, on_message: Callable[[Message], None]) -> api.Options:
        shares_test_runs = self.projects.clones and self.flags.get("cache")
        return {
            "settings": self.flags,
            "limits": self.limits,
            "sandbox": self.sandbox,
            "trust": True,  # It was asked for when the crew was entered.
            "memory": False,
            "pool": pool,
            "test_runs": self.shared / f"test-runs-{digest(self.projects.setup_command)}" if shares_test_runs else None,
            "on_message": on_message,
        }


async def run_concurrently(
    items: Iterable[T], process: Callable[[T, Pool], Awaitable[None]], config: EvalConfig
) -> None:
    waiting = iter(items)

    async def work() -> None:
        for item in waiting:
            await process(item, pool)

    with _locked(config.folder):
        async with Pool() as pool:
            workers = [asyncio.create_task(work()) for _ in range(config.jobs)]
            try:
                await asyncio.gather(*workers)
            finally:
                for worker in workers:
                    worker.cancel()
                await asyncio.gather(*workers, return_exceptions=True)


async def run_to_the_end(
    folder: Path, start: Callable[[api.Options], Awaitable[api.Result]], options: api.Options
) -> tuple[Path, dict[str, Any]]:
    """Start the run in `folder`, or go on with it. Raises `Pause` if the provider fails: that is not scored."""
    runs, options = FolderRuns(folder), options | {"out": folder}
    if begun := _resumable_run(runs):
        if _is_final(summary := runs.summary(begun)):
            return runs.folder(begun), summary
        result = await api.resume_async(begun, **options)
    else:
        result = await start(options)
    summary = result.summary
    if not _is_final(summary) and (summary["status"] == "paused" or not summary["usage"]["calls"]):
        raise Pause(summary["reason"], summary["hint"])
    return result.folder, summary


def _resumable_run(runs: FolderRuns) -> str | None:
    """Return the id of the latest run that can be read. One that was killed before its first message cannot."""
    for run in reversed(runs.ids()):
        try:
            runs.summary(run)
        except JournalError:
            continue
        return run
    return None


def _is_final(summary: Mapping[str, Any]) -> bool:
    """Tell whether a run can be scored: it has a verdict, has used up its limits, or waits for a person."""
    spent = summary["status"] == "paused" and (summary["resume_with"] or summary["questions"])
    return summary["status"] in VERDICTS or bool(spent)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise UsageError(f"another evaluation is running in {folder}", "wait for it, or give another --out") from error
    with lock:
        yield
