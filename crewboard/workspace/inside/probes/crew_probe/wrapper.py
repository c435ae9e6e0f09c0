"""Runs in place of `cargo` or `go` when the shim sees the word `test` among the arguments."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from .for_cargo import cargo_test
from .for_go import go_test
from .records import Recorder


def main() -> None:
    program, *arguments = sys.argv[1:]
    name = Path(program).name
    # The subcommand is the first word that is no option, no toolchain (+nightly) and no option's value.
    plain = (at for at, word in enumerate(arguments) if not word.startswith(("-", "+")))
    at = next((at for at in plain if at == 0 or arguments[at - 1] not in ("-C", "-Z", "--config", "--color")), 0)
    runs_nothing = {"--no-run", "--list", "--help", "-h", "-c", "-list"}.intersection(arguments)
    if arguments[at] not in ("test", "t") or runs_nothing or not (recorder := Recorder.take()):
        os.execv(program, [program, *arguments])
    recorder.start(name)
    status = (cargo_test if name == "cargo" else go_test)(recorder, [program, *arguments[:at]], arguments[at + 1 :])
    recorder.send("finish")
    sys.exit(status)
