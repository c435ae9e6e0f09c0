"""Watching one confined process tree: its time, memory, size and output."""

import os
import select
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from ..plugin import Ran

EXPORTS = "CREW_EXPORTS"
"""The variable with the shell lines that set a command's variables, once it is inside the sandbox."""

_POLL_SECONDS = 0.05
_USAGE_CHECK_SECONDS = 0.25
_KILLED = 137


@dataclass(frozen=True)
class Quota:
    """What one command may use, in bytes where it is a size."""

    memory: int = 2 * 1024**3
    processes: int = 256
    file_size: int = 256 * 1024**2
    output: int = 64 * 1024**2
    """The most that a command may print before it is stopped."""
    kept_output: int = 20_000

    def prelude(self) -> list[str]:
        """Return the command prefix that exports the variables and sets the kernel's limits for each process."""
        # The data limit, unlike the one on address space, leaves room for what Node.js reserves and never uses.
        limits = f"ulimit -c 0; ulimit -f {self.file_size // 512}; ulimit -d {self.memory // 1024}"
        exports = f'eval "${EXPORTS}"; unset {EXPORTS}'
        return ["/bin/sh", "-c", f'{{ {limits}; }} 2>/dev/null; {exports}; exec "$@" </dev/null', "sh"]


class _Output:
    """Keeps the start and the end of a stream."""

    def __init__(self, keep: int) -> None:
        self.size = 0
        self._half = keep // 2
        self._head, self._tail = bytearray(), bytearray()

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = self._half - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: -self._half]

    def text(self) -> str:
        gap = b"\n[... output cut ...]\n" if self.size > 2 * self._half else b""
        return (self._head + gap + self._tail).decode(errors="replace")


def watch(
    words: Sequence[str],
    folder: Path,
    variables: Mapping[str, str],
    stdin: int,
    quota: Quota,
    timeout: float,
    cancelled: threading.Event,
    warm_up: float = 0,
) -> Ran:
    """Run a wrapper that kills its tree when it is killed or, if `stdin` is a pipe, when that closes.

    With `warm_up`, so many seconds may pass before the first output, and the time-out counts from then.
    """
    began = time.monotonic()
    output, stopped, late = _Output(quota.kept_output), "", False
    with subprocess.Popen(
        words, cwd=folder, env=variables, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, process_group=0
    ) as process:
        assert process.stdout
        stream, counted = process.stdout.fileno(), began
        try:
            while not stopped and _pump(process, stream, output):
                now = time.monotonic()
                if warm_up and output.size:
                    began, warm_up = now, 0
                if cancelled.is_set():
                    stopped = "it was cancelled"
                elif late := now - began > (warm_up or timeout):
                    stopped = f"it did not finish in {warm_up or timeout:g} s"
                elif output.size > quota.output:
                    stopped = f"it printed more than {quota.output >> 20} MB"
                elif now - counted > _USAGE_CHECK_SECONDS:
                    stopped, counted = _exceeded_limit(process.pid, quota), now
        finally:
            _end(process)
        # The pipe closes when the last process that holds it has died.
        deadline = time.monotonic() + 2
        while (left := deadline - time.monotonic()) > 0 and (chunk := _read(stream, left)):
            output.add(chunk)
    text = f"{output.text().rstrip()}\n[stopped: {stopped}]".lstrip() if stopped else output.text()
    code = _KILLED if stopped else process.returncode if process.returncode >= 0 else 128 - process.returncode
    return Ran(code, text, late, time.monotonic() - began)


def _read(stream: int, timeout: float) -> bytes | None:
    poller = select.poll()
    poller.register(stream, select.POLLIN)
    return os.read(stream, 1 << 16) if poller.poll(timeout * 1000) else None


def _pump(process: subprocess.Popen[bytes], stream: int, output: _Output) -> bool:
    """Read output for a moment, and tell whether the process still runs."""
    if chunk := _read(stream, _POLL_SECONDS):
        output.add(chunk)
    elif chunk is not None:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
    return process.poll() is None


def _exceeded_limit(pid: int, quota: Quota) -> str:
    """Say which limit the process tree as a whole exceeds, or return "". The kernel's limit would not bind root."""
    try:
        descendants = psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return ""
    if len(descendants) > quota.processes:
        return f"it started more than {quota.processes} processes"
    used = 0
    for member in descendants:
        with suppress(psutil.Error):
            used += member.memory_info().rss
    return f"it used more than {quota.memory >> 20} MB of memory" if used > quota.memory else ""


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.stdin:
        process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
    if process.poll() is None:
        # Bubblewrap's child asks to die with it only once it is set up; one killed sooner would live on.
        with suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            parent.suspend()
            for child in parent.children():
                child.kill()
        process.kill()
    process.wait()
