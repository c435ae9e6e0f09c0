"""The process in which a crewAI project is imported, and in which its tools and guardrails then run.

It has the project's own Python, folder and `.env`. What the project prints, patches or breaks stays in it.
"""

import itertools
import json
import os
import signal
import subprocess
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..crew import Importing
from .layout import interpreter_for

IMPORT_SECONDS = 180
_START = "import sys; sys.path[0] = sys.argv[1]; from crew_host.serve import main; del sys.path[0]; main()"
_QUIET = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "ANONYMIZED_TELEMETRY": "false",
    "EC_TELEMETRY": "false",
}
_SECONDS_KEPT = 60
_lock = threading.Lock()
_in_use: list["ProjectProcess"] = []
"""A process stands here once for each run that uses it."""
_kept: list["ProjectProcess"] = []


class ProjectError(Exception):
    """The project's code raised an exception, or its process ended."""


def keep_for_next_run(process: "ProjectProcess") -> None:
    """Let the run that is about to start have the process that its crew came from. If none does, it is closed."""
    with _lock:
        older, _kept[:] = list(_kept), [process]
    for each in older:
        _close_unless_used(each)
    timer = threading.Timer(_SECONDS_KEPT, _close_unless_used, [process])
    timer.daemon = True
    timer.start()


def acquire(importing: Importing) -> "ProjectProcess":
    """Return a process for a run, which must `release` it. Runs of one version of a project share one."""
    with _lock:
        same = (each for each in (*_kept, *_in_use) if each.importing == importing)
        _in_use.append(process := next(same, None) or ProjectProcess(importing))
        return process


def release(process: "ProjectProcess") -> None:
    with _lock:
        _in_use.remove(process)
    _close_unless_used(process)


def _close_unless_used(process: "ProjectProcess") -> None:
    with _lock:
        if process not in _in_use:
            _kept[:] = [each for each in _kept if each is not process]
            process.close()


class ProjectProcess:
    """This class manages the child process that runs a crewAI project's code.

    The child starts at its first use, and again after it has died. It ends with this process at the latest.
    """

    def __init__(self, importing: Importing) -> None:
        self.importing = importing
        self._starting = threading.Lock()
        self._child: _Child | None = None
        self._description: dict[str, Any] = {}

    def describe(self) -> dict[str, Any]:
        """Import the project, and return what it holds. Raises `ProjectError`."""
        self._running()
        return self._description

    def call(self, function: str, arguments: dict[str, Any], timeout: float | None = None) -> dict[str, Any]:
        """Call one of the functions that the description names. Raises `ProjectError`."""
        try:
            return self._running().request("call", function=function, arguments=arguments).result(timeout)
        except TimeoutError:
            raise ProjectError(f"it gave no result in {timeout} s") from None

    def close(self) -> None:
        if self._child:
            self._child.close()

    def _running(self) -> "_Child":
        with self._starting:
            if self._child is None or not self._child.is_alive:
                importing = self.importing
                python, packages = interpreter_for(Path(importing.root))
                child = self._child = _Child(python, importing.root)
                parameters = {"scripts": importing.scripts, "inputs": importing.inputs}
                loading = child.request("load", **parameters, packages=packages and str(packages))
                try:
                    self._description = loading.result(IMPORT_SECONDS)
                except TimeoutError:
                    child.close()
                    raise ProjectError(f"its import did not end in {IMPORT_SECONDS} s") from None
                except BaseException:
                    child.close()
                    raise
            return self._child


class _Child:
    def __init__(self, python: Path, folder: str) -> None:
        try:
            self._process = subprocess.Popen(
                [python, "-c", _START, Path(__file__).with_name("host")],
                cwd=folder,
                env=os.environ | _QUIET,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                encoding="utf-8",
            )
        except OSError as error:
            raise ProjectError(f"cannot start {python} in {folder}: {error.strerror}") from error
        self.is_alive = True
        self._lock, self._numbers = threading.Lock(), itertools.count()
        self._waiting: dict[int, Future[dict[str, Any]]] = {}
        threading.Thread(target=self._read, name="project", daemon=True).start()

    def request(self, method: str, **parameters: Any) -> Future[dict[str, Any]]:
        reply: Future[dict[str, Any]] = Future()
        with self._lock:
            if not self.is_alive:
                raise ProjectError("the project's process has ended")
            self._waiting[number := next(self._numbers)] = reply
            line = json.dumps({"id": number, "method": method, "parameters": parameters})
            with suppress(OSError):  # If it has just died, the reader fails every waiting request.
                print(line, file=self._process.stdin, flush=True)
        return reply

    def close(self) -> None:
        self.is_alive = False
        if self._process.returncode is None:
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _read(self) -> None:
        with suppress(OSError), self._process as process:
            try:
                for line in process.stdout or ():
                    self._deliver(json.loads(line))
            finally:
                with self._lock:
                    self.close()
                for waiting in self._waiting.values():
                    waiting.set_exception(ProjectError(f"the project's process ended with the status {process.wait()}"))

    def _deliver(self, reply: dict[str, Any]) -> None:
        waiting = self._waiting.pop(reply["id"])
        if "error" in reply:
            waiting.set_exception(ProjectError(f"{reply['where']}: {reply['error']}".removeprefix(": ")))
        else:
            waiting.set_result(reply["result"])
