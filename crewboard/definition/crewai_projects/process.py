"""The process in which a crewAI project is imported, and in which its tools and guardrails then run.

It has the project's own Python, folder and `.env`. What the project prints, patches or breaks stays in it.
"""

import itertools
import json
import os
import signal
import subprocess
import threading
from collections import Counter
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
_lock = threading.Lock()
_processes: dict[str, "ProjectProcess"] = {}
_users: Counter[str] = Counter()


class ProjectError(Exception):
    """The project's code raised an exception, or its process ended."""


def process_for(importing: Importing) -> "ProjectProcess":
    """Return the project's process. All runs of one version of a project share it, until the last `release`s it."""
    key = importing.model_dump_json()
    with _lock:
        _users[key] += 1
        return _processes.setdefault(key, ProjectProcess(importing))


class ProjectProcess:
    """This class manages the child process that runs a crewAI project's code.

    The child starts at its first use, and again after it has died. It ends with this process at the latest.
    """

    def __init__(self, importing: Importing) -> None:
        self._importing = importing
        self._starting = threading.Lock()
        self._child: _Child | None = None
        self._description: dict[str, Any] = {}

    def describe(self) -> dict[str, Any]:
        """Import the project, and return what it holds. Raises `ProjectError`."""
        self._running()
        return self._description

    def call(self, function: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Call one of the functions that the description names. Raises `ProjectError`."""
        return self._running().request("call", function=function, arguments=arguments).result()

    def release(self, *, keep: bool = False) -> None:
        """Give up one use. With `keep`, it goes on for the run that is about to start."""
        key = self._importing.model_dump_json()
        with _lock:
            _users[key] -= 1
            if _users[key] or keep:
                return
            del _users[key], _processes[key]
        if self._child:
            self._child.close()

    def _running(self) -> "_Child":
        with self._starting:
            if self._child is None or not self._child.is_alive:
                importing = self._importing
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
            for line in process.stdout or ():
                reply = json.loads(line)
                waiting = self._waiting.pop(reply["id"])
                if "error" in reply:
                    waiting.set_exception(ProjectError(f"{reply['where']}: {reply['error']}".removeprefix(": ")))
                else:
                    waiting.set_result(reply["result"])
            with self._lock:
                self.is_alive = False
            for waiting in self._waiting.values():
                waiting.set_exception(ProjectError(f"the project's process ended with the status {process.wait()}"))
