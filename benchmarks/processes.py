"""What is measured runs in a child process, so the endpoint's CPU and memory are never counted with it."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from .figures import require

T = TypeVar("T")

CREW = (sys.executable, "-m", "crewboard")
_ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Finished:
    began: float
    ended: float
    """Both in Unix seconds."""
    cpu: float
    """Seconds, with those of the children that it waited for."""
    memory: int
    """The peak resident bytes of its largest process."""
    output: str

    @property
    def wall(self) -> float:
        return self.ended - self.began


def run(words: Sequence[object], folder: Path, started: Callable[[int], object] | None = None) -> Finished:
    """Run a command that must succeed. `started` is told its process id."""
    variables = os.environ | {"PYTHONPATH": str(_ROOT)}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.time()
        with subprocess.Popen(
            list(map(str, words)), cwd=folder, env=variables, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
        ) as process:
            if started:
                started(process.pid)
            _, status, usage = os.wait4(process.pid, 0)
            ended, process.returncode = time.time(), os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        printed = output.read()
        require(not status, f"exit {process.returncode}: {errors.read()[-1500:]}{printed[-1500:]}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Finished(began, ended, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit, printed)


class Child:
    """One fresh interpreter that stays warm between calls."""

    def __enter__(self) -> "Child":
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def __call__(self, function: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
        return self._pool.submit(function, *arguments, **keywords).result()


def cpu_of(function: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
    """The CPU seconds of all this process's threads during a call, without those of sandboxes."""
    began = time.process_time()
    function(*arguments, **keywords)
    return time.process_time() - began
