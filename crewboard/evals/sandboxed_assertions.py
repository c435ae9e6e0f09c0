"""Runs in the sandbox, never in our process: tries many implementations on many one-line assertions at once.

It reads `job.json`: {"programs": [source], "assertions": [source]}. It writes `rows.json`: for each program and
assertion, "" for a pass, or else the failure's first line as pytest words it. A pytest process for each program would
cost fifty times as much.
"""

import ast
import json
import os
import random
import resource
import signal
import sys
import zlib
from pathlib import Path
from typing import Any

CPU_SECONDS = 0.2
# After this many timeouts or memory errors, a program gets a twentieth of the time for each assertion.
MOST_TIMEOUTS = 3
MEMORY = 1 << 29
LOST = "Timeout: the program did not finish"


class Timeout(BaseException):
    """Interrupts a slow program. It is no `Exception`, so that the program cannot swallow it by accident."""


def _expire(*_: object) -> None:
    raise Timeout


def _shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:30]}...{zlib.crc32(text.encode(errors='replace')):x}...{text[-15:]}"


def _failure_of(program: str, assertion: str) -> str:
    """Say how the assertion fails on the program, or return "" if it holds. Exceptions are left to the caller."""
    names: dict[str, Any] = {"__name__": "solution"}
    random.seed(0)
    exec(program, names)
    match ast.parse(assertion).body:
        case [ast.Assert(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]))]:
            got, wanted = (eval(ast.unparse(side), names) for side in (left, right))
            return "" if got == wanted else f"assert {_shown(got)} == {_shown(wanted)}"
        case [ast.Assert(test=test)]:
            got = eval(ast.unparse(test), names)
            return "" if got else f"assert {_shown(got)}"
    exec(assertion, names)
    return ""


def _report(program: str, assertions: list[str], pipe: int) -> None:
    silence = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(silence, stream)
    resource.setrlimit(resource.RLIMIT_CPU, (3, 3))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    signal.signal(signal.SIGPROF, _expire)
    signal.alarm(30)
    loops = 0
    for assertion in assertions:
        try:
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS if loops < MOST_TIMEOUTS else CPU_SECONDS / 20, 0.05)
            try:
                message = _failure_of(program, assertion)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        except BaseException as error:
            loops += isinstance(error, Timeout | MemoryError)
            message = f"{type(error).__name__}: raised by the program"
        os.write(pipe, json.dumps(message).encode() + b"\n")


def _row(program: str, assertions: list[str]) -> list[str]:
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            _report(program, assertions, writing)
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as lines:
        row = [json.loads(line) for line in lines]
    os.waitpid(child, 0)
    return (row + [LOST] * len(assertions))[: len(assertions)]


if __name__ == "__main__":
    job = json.loads(Path("job.json").read_text(encoding="utf-8"))
    rows = [_row(program, job["assertions"]) for program in job["programs"]]
    Path("../report/rows.json").write_text(json.dumps(rows), encoding="utf-8")
