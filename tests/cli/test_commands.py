"""What holds for all commands."""

import pkgutil
import subprocess
import sys
from pathlib import Path

from typer.main import get_command
from typer.testing import CliRunner

from crewboard.cli import build, commands

EARLY_ERROR = """
import threading
from crewboard import UsageError
from crewboard.cli.driving import until_signalled

async def work():
    threading.Thread(target=threading.Event().wait).start()
    raise UsageError("no price", "give one")

until_signalled(work)
"""


def test_the_help_begins_with_kickoff_and_cuts_no_line_short():
    lines = CliRunner().invoke(build(), ["--help"], terminal_width=78).stdout.partition("Commands:\n")[2].splitlines()
    assert lines[0].split()[0] == "kickoff"
    assert [line for line in lines if line.endswith("...")] == []


def test_every_command_is_offered_and_documented():
    assert set(commands.MODULES) == {module.name for module in pkgutil.iter_modules(commands.__path__)}
    page = (Path(__file__).parents[2] / "docs" / "commands.md").read_text(encoding="utf-8")
    assert [name for name in get_command(build()).commands if f"`{name}`" not in page] == []


def test_an_error_ends_the_process_with_its_own_code_whatever_other_threads_are_doing():
    done = subprocess.run([sys.executable, "-c", EARLY_ERROR], capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (2, "error: no price\nhint: give one\n")
