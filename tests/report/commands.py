"""The `crew` command, in this process or in one of its own."""

import contextlib
import io
import json
import subprocess
import sys
from dataclasses import dataclass
from unittest import mock

from crewboard.cli import main


@dataclass
class Output:
    code: int
    raw: bytes
    err: str

    @property
    def out(self):
        return self.raw.decode()

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def crew(*arguments):
    out, err, code = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["crew", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    return Output(code, out.buffer.getvalue(), err.getvalue())


@contextlib.contextmanager
def crew_process(*arguments):
    command = [sys.executable, "-m", "crewboard", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()
