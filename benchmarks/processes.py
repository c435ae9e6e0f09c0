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
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import psutil

from .figures import Figure, require

T = TypeVar("T")

CREW = (sys.executable, "-m", "crewboard")
_ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Finished:
    began: float
    ended: float
    """Both in Unix seconds."""
    cpu: float
    """Seconds, with those of the children that it waited for. Those in a sandbox are not among them."""
    machine_cpu: float
    """The seconds of all other processes than this one meanwhile. On an idle machine, these are its sandboxes' too."""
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
        began, busy = time.time(), _cpu_of_other_processes()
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
    cpu, machine_cpu = usage.ru_utime + usage.ru_stime, _cpu_of_other_processes() - busy
    return Finished(began, ended, cpu, machine_cpu, usage.ru_maxrss * unit, printed)


def _cpu_of_other_processes() -> float:
    machine = psutil.cpu_times()
    return float(machine.user + machine.nice + machine.system) - time.process_time()


def figures_of(benchmark: str, scratch: Path) -> list[Figure]:
    """Run a benchmark. Give each a `Child` of its own, as a command's peak memory starts at that of its parent."""
    return list(import_module(f"{__package__}.{benchmark}").measure(scratch))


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
