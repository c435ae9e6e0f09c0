"""How often an accepted easy change runs a project's whole suite.

The project has a test that has nothing to do with the change, and that starts a process with a name of its own.
Those processes are counted from outside, so the count does not rest on what crewboard says of itself.
"""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from . import login, ways
from .endpoint import Endpoint
from .figures import Figure, require
from .processes import Finished, run

_MARK = ["sleep", "0.7531"]
UNRELATED_TEST = f"import subprocess\n\n\ndef test_unrelated():\n    subprocess.check_call({_MARK})\n"
_PROJECT = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    "Makefile": "test:\n\tpython -m pytest -q\n",
    "tests/test_unrelated.py": UNRELATED_TEST,
}
_COMMANDS = {"pytest": [], "make test": ["--test-command", "make test"]}


def measure(scratch: Path) -> Iterator[Figure]:
    project = scratch / "project"
    for path, text in _PROJECT.items():
        (project / path).parent.mkdir(parents=True, exist_ok=True)
        (project / path).write_text(text, "utf-8")
    for name, flags in _COMMANDS.items():
        with Endpoint(login.software) as endpoint:
            words = [*ways.command("ours", login.REQUEST, endpoint.url), "--repo", project, *flags]
            _, suite_runs = counting_suite_runs(words, scratch)
        yield Figure(f"runs of the whole suite, by {name}", suite_runs, "{:.0f}", ("<=", 4))
        yield Figure(f"model calls, by {name}", len(endpoint.exchanges), "{:.0f}", ("<=", 4))


def counting_suite_runs(words: Sequence[object], folder: Path) -> tuple[Finished, int]:
    """Run a command, and count how often it has the unrelated test run."""
    done = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        counted = pool.submit(_count_marked_processes, done)
        try:
            finished = run(words, folder)
        finally:
            done.set()
    require(counted.result(), "the unrelated test was never seen to run")
    return finished, counted.result()


def _count_marked_processes(done: threading.Event) -> int:
    seen = set()
    while not done.wait(0.05):
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if process.cmdline() == _MARK:
                    seen.add(process.pid)
    return len(seen)
