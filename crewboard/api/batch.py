"""Many runs in one process, with one rate limit and one total budget. The same call goes on after a stop."""

import asyncio
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

import filelock

from ..board import Board, JournalError, SqliteJournal, digest
from ..board.journal import FILE_NAME
from ..board.messages import ModelCall, Working
from ..definition.crew import Crew, Limits
from ..errors import CrewError, UsageError
from ..folders import data_folder
from ..gateway import Pool
from ..gateway.budget import Amount, Budget
from ..report import FolderRuns, open_board
from .batch_entries import Entry, key_of, prepare_all
from .batch_input import BatchLine
from .driver import Driver, Interrupted, hold
from .options import EXIT_CODES, INTERRUPTED, Options, Result, checked, read_limits
from .starting import begin

DEFAULT_CONCURRENCY = 4
FINISHED = ("accepted", "rejected")
FALSE_STARTS = 3
"""After this many runs in a row that could not begin to work, as when the endpoint is down, no more are started."""
_FILES_PER_RUN = 16


@dataclass(frozen=True)
class Outcome:
    """What came of one line."""

    line: int
    summary: dict[str, Any]
    """The content of run.json. For a run that never began: `id` None, `status`, `reason`, `hint` and `request`."""
    folder: Path | None = None
    skipped: bool = False
    """The run had finished before this batch."""

    @property
    def status(self) -> str:
        return str(self.summary["status"])

    @classmethod
    def unstarted(cls, entry: Entry, status: str, reason: str, hint: str = "") -> "Outcome":
        facts = {"status": status, "reason": reason, "hint": hint, "request": entry.run_request.request}
        return cls(entry.line, {"format": 1, "id": None, **facts})


@dataclass(frozen=True)
class BatchResult:
    outcomes: list[Outcome]
    """The outcomes are in the order of the lines."""
    interrupted: bool = False

    @property
    def status(self) -> str:
        """Return the status that most needs attention among the outcomes."""
        found = {outcome.status for outcome in self.outcomes}
        return next((status for status in ("error", "paused", "rejected") if status in found), "accepted")

    @property
    def exit_code(self) -> int:
        return INTERRUPTED if self.interrupted else EXIT_CODES[self.status]


class BatchInterrupted(asyncio.CancelledError):
    """This cancellation is raised once each run under way has been paused."""

    def __init__(self, result: BatchResult) -> None:
        super().__init__()
        self.result = result


async def batch_async(
    batch_lines: Iterable[str | BatchLine],
    *,
    concurrency: int = DEFAULT_CONCURRENCY,
    total: Mapping[str, Any] | Limits | None = None,
    crew: str | Path | Crew | None = None,
    inputs: Mapping[str, str] | None = None,
    arbiter: str | None = None,
    seed: int = 0,
    repo: str | Path | None = None,
    test_command: str | None = None,
    setup_command: str | None = None,
    lint_command: str | None = None,
    on_outcome: Callable[[Outcome], None] | None = None,
    **options: Unpack[Options],
) -> BatchResult:
    """Run a crew on each line. `limits` bound each run and `total` all of them, what they spent earlier included.

    A line whose run under `out` has finished is skipped, and one whose run has stopped is resumed.
    `UsageError` is raised before any model is called. After that, a run's failure is its own.
    """
    if concurrency < 1:
        raise UsageError("the concurrency must be at least 1")
    commands = (test_command, setup_command, lint_command)
    entries = prepare_all(batch_lines, crew, inputs, arbiter, seed, repo, *commands, trust=options.get("trust", False))
    async with Pool(read_limits(total)) as pool:
        driver = await Driver.for_start(entries[0].run_request, checked(options) | {"pool": pool})
        with _batch_lock(driver.settings.out, entries):
            return await _Batch(entries, driver, pool, on_outcome).run(min(concurrency, len(entries)))


class _Batch:
    def __init__(
        self, entries: Sequence[Entry], driver: Driver, pool: Pool, on_outcome: Callable[[Outcome], None] | None
    ) -> None:
        self._entries, self._driver, self._pool, self._on_outcome = entries, driver, pool, on_outcome
        self._out = driver.settings.out
        self._earlier = {key_of(run): self._out / run for run in FolderRuns(self._out).ids()}
        self._outcomes: dict[str, Outcome] = {}
        self._false_starts = 0
        self._refusal: UsageError | None = None
        self._stop: tuple[str, str] | None = None
        """Why no more runs are started, and the hint."""

    async def run(self, concurrency: int) -> BatchResult:
        allow_open_files(concurrency)
        waiting = iter([entry for entry in self._entries if not self._finished_earlier(entry)])
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(concurrency):
                    workers.create_task(self._worker(waiting))
        except asyncio.CancelledError:
            self._stop = "interrupted", ""
            raise BatchInterrupted(replace(self._result(), interrupted=True)) from None
        if self._refusal and all(outcome.skipped for outcome in self._outcomes.values()):
            raise self._refusal
        return self._result()

    def _finished_earlier(self, entry: Entry) -> bool:
        if (folder := self._earlier.get(entry.key)) is None:
            return False
        # A journal that cannot be read is reported when its turn comes.
        with suppress(JournalError):
            if self._pool.account.limits != Limits():
                self._pool.account.spent += spent_by(open_board(folder))
            record = FolderRuns(self._out).summary(folder.name)
            if record["status"] in FINISHED and _delivered(record, folder):
                self._record(entry, Outcome(entry.line, record, folder, skipped=True))
        return entry.key in self._outcomes

    async def _worker(self, waiting: Iterator[Entry]) -> None:
        while not self._stop and (entry := next(waiting, None)):
            try:
                result = await self._drive(entry)
                outcome = Outcome(entry.line, result.summary, result.folder)
            except Interrupted as stopped:
                self._record(entry, Outcome(entry.line, stopped.result.summary, stopped.result.folder))
                raise
            except UsageError as error:
                # Each line was checked at the start, so the fault is in what they share, such as the model's name.
                self._refusal, self._stop = error, (error.message, error.hint)
                return
            except CrewError as error:
                outcome = Outcome.unstarted(entry, "error", error.message, error.hint)
            except (JournalError, OSError) as error:
                outcome = Outcome.unstarted(entry, "error", str(error))
            except Exception as error:
                outcome = Outcome.unstarted(entry, "error", f"internal fault: {error!r}")
            self._record(entry, outcome)

    async def _drive(self, entry: Entry) -> Result:
        folder = self._earlier.get(entry.key) or self._out / entry.new_id()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot write in {self._out}: {error.strerror}", "choose another --out") from None
        with hold(folder), closing(SqliteJournal(folder / FILE_NAME, create=True)) as journal:
            board = Board(journal)
            if before := len(board.messages):
                result = await (await Driver.for_resume(board, self._driver.options)).drive(board, folder)
            else:
                try:
                    first = begin(entry.run_request, folder.name, journal, self._out)
                    result = await replace(self._driver, crew=entry.run_request.crew).drive(board, folder, first)
                except UsageError:
                    if not board.all(ModelCall):
                        shutil.rmtree(folder, ignore_errors=True)
                    raise
        worked = result.status in FINISHED or any(each.id > before for each in board.all(Working))
        self._false_starts = 0 if worked else self._false_starts + 1
        if total_reached := self._pool.account.refusal:
            self._stop = self._stop or (total_reached.message, total_reached.hint)
        elif self._false_starts >= FALSE_STARTS:
            self._stop = self._stop or (result.reason, result.summary.get("hint", ""))
        return result

    def _record(self, entry: Entry, outcome: Outcome) -> None:
        self._outcomes[entry.key] = outcome
        if self._on_outcome:
            self._on_outcome(outcome)

    def _result(self) -> BatchResult:
        reason, hint = self._stop or ("", "")
        status = "error" if self._refusal else "paused"
        return BatchResult(
            [
                self._outcomes.get(entry.key) or Outcome.unstarted(entry, status, f"not started: {reason}", hint)
                for entry in self._entries
            ]
        )


def spent_by(board: Board) -> Amount:
    """Return what a run has used of any budget, failed requests included."""
    return Budget(board, Limits(), {}, None).run.spent


def _delivered(record: Mapping[str, Any], folder: Path) -> bool:
    """Tell whether a finished run's folder is complete.

    A process may have been killed between a run's ending and the writing of its folder.
    """
    return (folder / "report.html").is_file() and (record["status"] != "accepted" or (folder / "artifacts").is_dir())


@contextmanager
def _batch_lock(out: Path, entries: Sequence[Entry]) -> Iterator[None]:
    """Hold a lock for this batch, because starting it twice at once would pay for each run twice."""
    name = digest(out.resolve(), sorted(entry.key for entry in entries))
    lock = filelock.FileLock(data_folder() / "batches" / f"{name}.lock", thread_local=False)
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise CrewError(f"another process is running this batch in {out}", "crew runs shows how far it is") from None
    except OSError:
        pass  # A home that cannot be written is no reason to refuse the work.
    try:
        yield
    finally:
        lock.release()


def allow_open_files(runs: int) -> None:
    """Raise the limit on open files to suit this many runs at once.

    Each run holds its journal, lock, log and connections open, and the usual soft limit is 256 or 1,024.
    """
    import resource

    wanted = 256 + _FILES_PER_RUN * runs
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return
    if hard != resource.RLIM_INFINITY and hard < wanted // 2:
        raise UsageError(
            f"{runs} runs at once need more than the {hard} open files that this system allows",
            "lower --concurrency, or raise `ulimit -n`",
        )
    with suppress(ValueError, OSError):
        resource.setrlimit(
            resource.RLIMIT_NOFILE, (wanted if hard == resource.RLIM_INFINITY else min(wanted, hard), hard)
        )
