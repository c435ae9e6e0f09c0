"""Driving one board until it stops: wires the parts together, and leaves the run's folder whatever happens."""

import asyncio
import errno
import shutil
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, cast

import filelock

from .. import engine
from ..board import Board, JournalError
from ..board.journal import DiskFull
from ..board.messages import USER, VERDICTS, Ended, Message, ModelCall, Opened, Posted, Question, Started, Status
from ..board.views import ending, last_settings, messages_not_taken_up
from ..definition import require_trust
from ..definition.crew import Crew, Limits
from ..errors import CrewError, Pause, UsageError
from ..gateway import Gateway
from ..memory import project_of
from ..report import summary, write_report
from ..settings import Settings, load_settings
from ..turn import load_crewai, switch_off_telemetry
from ..turn.agent_resources import AgentResources
from ..version import VERSION
from ..workspace import Sandbox, Tree, choose_sandbox
from ..workspace.scratch import sweep_scratch
from .options import EXIT_CODES, INTERRUPTED, Options, Result, flags, read_limits
from .run_log import log_fault, log_message, logging_to
from .starting import RunRequest
from .tokens import learn_tokens

_RESUME = "`crew resume` goes on"
_FULL_DISK = "if the disk is full, free some space, then `crew resume`"


class Interrupted(asyncio.CancelledError):
    """This cancellation is raised once the run has been paused and its folder written."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.result = result


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    """Lock a run's folder, so that only one process drives the run."""
    lock = filelock.FileLock(folder / ".lock", thread_local=False)
    try:
        lock.acquire(timeout=0.5)  # Those who only look hold it for a moment.
    except filelock.Timeout:
        raise CrewError(
            f"another process is driving {folder.name}",
            "if it waits for an answer, give that in its terminal; crew log --follow watches it",
        ) from None
    except OSError as error:
        raise CrewError(f"cannot write in {folder}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


@dataclass
class Driver:
    crew: Crew
    settings: Settings
    limits: Limits
    """These are only the limits that were asked for, without defaults."""
    sandbox: Sandbox
    project: str | None
    """This names the project whose long-term memory is used."""
    options: Options
    recorded: Board | None = None

    @classmethod
    async def for_start(cls, run_request: RunRequest, options: Options) -> Self:
        """Make the driver for a new run. One that revises another has that one's model, unless told otherwise."""
        earlier = last_settings(run_request.parent) if run_request.parent else {}
        project = project_of(Path(run_request.repo.path) if run_request.repo else Path.cwd())
        return await cls._of(run_request.crew, {"project": project, **earlier, "limits": {}}, options)

    @classmethod
    async def for_resume(cls, board: Board, options: Options, *, is_local: bool = True) -> Self:
        """Make the driver for a stopped run.

        A run that `is_local` also reads the settings files of the folder in which it began.
        """
        earlier = last_settings(board) | ({} if is_local else {"folder": None})
        return await cls._of(Crew.model_validate(board.started.crew), earlier, options)

    @classmethod
    async def _of(cls, crew: Crew, earlier: Mapping[str, Any], options: Options) -> Self:
        switch_off_telemetry()
        sweep_scratch()
        settings = load_settings(flags(options), earlier)
        if not _needs_a_model(crew):
            settings = settings.model_copy(update={"model": None, "base_url": None})
        limits = read_limits(options.get("limits")).over(Limits(**earlier.get("limits", {}))).over(crew.limits)
        require_trust(crew, trust=options.get("trust", False), confirm=_confirm(options))
        sandbox = await choose_sandbox(allow_none=not options.get("sandbox", True) or earlier.get("unsandboxed", False))
        project = earlier.get("project") if options.get("memory", True) else None
        return cls(crew, settings, limits, sandbox, project, options)

    async def drive(self, board: Board, folder: Path, first: Sequence[Posted] = ()) -> Result:
        """Drive the run until it stops, and write its folder. `first` are the first messages of a new run."""
        board.hide(self.settings.secrets())
        if not first and (done := ending(board)) and done.status == "accepted":
            return deliver(board, folder)
        started = cast(Started, first[0]) if first else board.started
        learn_tokens(board, started)
        run_id = started.run
        board.watch(lambda message: log_message(run_id, message))
        if watcher := self.options.get("on_message"):
            board.watch(lambda message: _notify(watcher, message))
        with logging_to(folder / "run.log", board, run_id):
            board.post_all([*first, self._opening(self.settings, self.limits)])
            ended = await self._work(board, folder)
            try:
                while not _post_ending(board, ended):
                    ended = await self._work(board, folder)
                result = deliver(board, folder)
            except (JournalError, OSError) as error:
                result = _unrecorded(board, folder, ended, error)
        if ended.interrupted:
            raise Interrupted(result)
        return result

    async def _work(self, board: Board, folder: Path) -> Ended:
        """Run the engine and return the ending, also after an error or an interruption."""
        confirm, pool = _confirm(self.options), self.options.get("pool")
        gateway = Gateway(
            board, self.settings, self.crew, self.limits, confirm=confirm, pool=pool, recorded=self.recorded
        )
        resources = AgentResources(self.crew, board, project=self.project, recorded=self.recorded)
        ask, shared = self.options.get("ask"), engine.SharedTestRuns(self.options.get("test_runs"))
        run = engine.Run(board, self.crew, gateway, resources, engine.SERVICES, ask, self.recorded, shared)

        def stopped(status: Status, reason: str, hint: str = "") -> Ended:
            try:
                return engine.conclude(run, status, reason, hint)
            except Exception as error:
                log_fault(error)
                return Ended(status=status, reason=reason, hint=hint)

        try:
            if _needs_a_model(self.crew):
                # Both imports take seconds, and the loop must stay free to hear a Ctrl-C.
                await run.on_thread(gateway.load_sdk)
                threading.Thread(target=load_crewai).start()  # No daemon: an exit in mid-import aborts the process.
                await gateway.open()
                opening = self._opening(gateway.settings, gateway.limits)
                if opening != self._opening(self.settings, self.limits):
                    board.post(opening)
            run.project = await run.on_thread(engine.OpenProject, board, run.base, self.sandbox)
            await run.project.open()
            ended = await engine.drive(run)
            resources.learn()
            return ended
        except asyncio.CancelledError:
            return stopped("paused", "interrupted", _RESUME).model_copy(update={"interrupted": True})
        except CrewError as error:
            ended = stopped("paused" if isinstance(error, Pause) else "error", error.message, error.hint)
            ended = ended.model_copy(update={"resume_with": error.resume_with})
            if isinstance(error, UsageError) and not board.all(ModelCall):
                board.post(ended)
                raise
            return ended
        except (JournalError, OSError) as error:
            log_fault(error)
            return stopped(_status_after(error), str(error), _FULL_DISK)
        except Exception as error:
            log_fault(error)
            return stopped("error", f"internal fault: {error!r}", f"the traceback is in {folder / 'run.log'}")
        finally:
            await asyncio.to_thread(resources.close) if self.crew.mcp_servers else resources.close()
            await gateway.close()
            if run.is_open:
                run.project.close()

    def _opening(self, settings: Settings, limits: Limits) -> Opened:
        own = {
            "limits": self.limits.model_dump(exclude_none=True),
            "project": self.project,
            "folder": str(self.settings.folder),
            "unsandboxed": self.sandbox.name == "none",
        }
        return Opened(
            version=VERSION,
            settings=settings.recorded() | own,
            limits=limits.model_dump(),
            sandbox=self.sandbox.name,
            interactive=self.options.get("ask") is not None,
        )


def _post_ending(board: Board, ended: Ended) -> bool:
    """Post the ending and return true, unless it is a verdict and the user said something at the last moment."""
    return bool(board.post_all([ended], unless=lambda: ended.status in VERDICTS and bool(messages_not_taken_up(board))))


def _needs_a_model(crew: Crew) -> bool:
    """Tell whether a run needs a model.

    A task that is computed may still ask a model, unless the crew is there to judge a change without one.
    """
    return crew.has_agents or not crew.judges_a_change


def deliver(board: Board, folder: Path) -> Result:
    """Write the run's folder from its board: the files first, so that run.json never promises what is not there."""
    ended = ending(board)
    if ended:
        accepted = ended.status == "accepted"
        target = folder / ("artifacts" if accepted else "draft")
        # What was accepted is the user's from then on, and may have been edited.
        if (ended.files or accepted) and not (accepted and target.is_dir()):
            Tree(board.journal, ended.files, board.started.modes).export(target)
        if accepted:
            shutil.rmtree(folder / "draft", ignore_errors=True)
    return Result(folder, write_report(board, folder), _exit_code(ended))


def _unrecorded(board: Board, folder: Path, ended: Ended, error: Exception) -> Result:
    """Return the result of a run whose ending or folder could not be written.

    The journal is whole up to its last entry, so the run resumes.
    """
    told = {"status": _status_after(error), "reason": str(error), "hint": _FULL_DISK}
    record = {"format": 1, "id": board.started.run, "request": board.started.request, "files": {}}
    with suppress(JournalError):
        record = summary(board)
    return Result(folder, record | told, INTERRUPTED if ended.interrupted else EXIT_CODES[_status_after(error)])


def _status_after(error: Exception) -> Status:
    is_full = isinstance(error, DiskFull) or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
    return "paused" if is_full else "error"


def _notify(watcher: Callable[[Message], None], message: Message) -> None:
    """Call the caller's watcher. Its exception is only logged, as it is no reason to stop a paid run."""
    try:
        watcher(message)
    except Exception as error:
        log_fault(error)


def _exit_code(ended: Ended | None) -> int:
    return INTERRUPTED if ended and ended.interrupted else EXIT_CODES[ended.status if ended else "paused"]


def _confirm(options: Options) -> Callable[[str], bool] | None:
    """Return a function that asks the user yes or no off the record, as for trust and downloads."""
    ask = options.get("ask")
    if ask is None:
        return None
    return lambda text: ask(Question(to=USER, key="confirm", text=text, choices=("yes", "no"))).lower().startswith("y")
