import json
import os
import re
import subprocess
import sys
import threading
import time

import pytest

from .postgres import postgres  # noqa: F401

CREW = [sys.executable, "-m", "crewboard"]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.05)
    return found


class WorkerProcess:
    """`crew worker`, with a folder, a home and a key of its own."""

    def __init__(self, folder, url, *arguments):
        folder.mkdir()
        self.folder, self.key, self.events = folder, f"key-of-{folder.name}", []
        own = {name: value for name, value in os.environ.items() if not re.match(r"CREW_|OPENAI_|.*_API_KEY", name)}
        environment = own | {"CREW_HOME": str(folder / "home"), "CREW_API_KEY": self.key, "CREW_DB": url}
        with (folder / "stderr").open("w") as errors:
            self.process = subprocess.Popen(
                [*CREW, "worker", "--json", *arguments],
                cwd=folder,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self):
        with self.process.stdout as lines:
            for line in lines:
                self.events.append(json.loads(line))

    def told(self, event):
        return [each for each in self.events if each.get("event") == event]

    def ready(self):
        until(lambda: self.told("ready") or self.process.poll() is not None)
        assert self.told("ready"), (self.folder / "stderr").read_text()
        return self

    def sent(self, request):
        return request.headers.get("authorization") == f"Bearer {self.key}"

    def end(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    """Starts a worker, which lasts until the module's end."""
    started, root = [], tmp_path_factory.mktemp("workers")

    def start(url, *arguments):
        started.append(WorkerProcess(root / f"worker{len(started)}", url, *arguments))
        return started[-1]

    yield start
    for worker in started:
        worker.end()


def crew(*arguments, code=0):
    ran = subprocess.run([*CREW, *map(str, arguments)], capture_output=True, text=True, timeout=120)
    assert ran.returncode == code, ran.stdout + ran.stderr
    return ran


def lines(ran):
    return [json.loads(line) for line in ran.stdout.splitlines()]
