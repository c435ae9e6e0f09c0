"""How often an accepted easy change runs a project's whole suite.

The project has a test that has nothing to do with the change, and that starts a process with a name of its own.
Those processes are counted from outside, so the count does not rest on what crewboard says of itself.
"""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from . import login, ways
from .endpoint import Endpoint
from .figures import Figure, require
from .processes import run

_MARK = ["sleep", "0.7531"]
_PROJECT = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "Makefile": "test:\n\tpython -m pytest -q\n",
    "tests/test_unrelated.py": f"import subprocess\n\n\ndef test_unrelated():\n    subprocess.check_call({_MARK})\n",
}
_COMMANDS = {"pytest": [], "make test": ["--test-command", "make test"]}


def measure(scratch: Path) -> Iterator[Figure]:
    project = scratch / "project"
    for path, text in _PROJECT.items():
        (project / path).parent.mkdir(parents=True, exist_ok=True)
        (project / path).write_text(text, "utf-8")
    for name, flags in _COMMANDS.items():
        done = threading.Event()
        with Endpoint(login.software) as endpoint, ThreadPoolExecutor(1) as pool:
            counted = pool.submit(_count_marked_processes, done)
            try:
                run([*ways.command("ours", login.REQUEST, endpoint.url), "--repo", project, *flags], scratch)
            finally:
                done.set()
        require(counted.result(), "the unrelated test was never seen to run")
        yield Figure(f"runs of the whole suite, by {name}", counted.result(), "{:.0f}", ("<=", 4))
        yield Figure(f"model calls, by {name}", len(endpoint.exchanges), "{:.0f}", ("<=", 4))


def _count_marked_processes(done: threading.Event) -> int:
    seen = set()
    while not done.wait(0.05):
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if process.cmdline() == _MARK:
                    seen.add(process.pid)
    return len(seen)
