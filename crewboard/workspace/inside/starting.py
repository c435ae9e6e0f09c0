"""Runs a project's `start` command, and prints as JSON how far it came.

crew-start COMMAND [--server]
"""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

SECONDS = 40
# A server's command may end at once, having put the server in the background.
_SECONDS_FOR_A_DAEMON = 3
_SHOWN_BYTES = 1500


@dataclass
class Start:
    port: int | None
    """The port in `$PORT`, or None if the sandbox allows no local server."""
    answers: bool = False
    status: int | None = None
    """The status code of the answer to `GET /`, if that was HTTP."""
    is_a_page: bool = False
    exit_code: int | None = None
    output: str = ""
    new_pages: list[str] = field(default_factory=list)
    """The HTML files that the command made."""
    seconds: int = SECONDS


def free_port() -> int | None:
    with suppress(OSError), socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
    return None


@contextmanager
def started(command: str, *, is_a_server: bool) -> Iterator[Start]:
    """Wait until the command answers on `$PORT`, ends, or runs out of time. It is stopped when the block ends."""
    start, deadline = Start(free_port()), time.monotonic() + SECONDS
    variables = {**os.environ, "PORT": str(start.port or 8000)}
    variables["PYTHONPATH"] = variables.pop("CREW_PYTHONPATH", "")  # The project's own, in place of this program's.
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, shell=True, env=variables, stdout=log, stderr=log, start_new_session=True)
        try:
            while not _try_request(start) and time.monotonic() < deadline:
                if start.exit_code is None and process.poll() is not None:
                    start.exit_code = process.returncode
                    deadline = time.monotonic() + _SECONDS_FOR_A_DAEMON * (is_a_server and not start.exit_code)
                time.sleep(0.05)
            size = os.fstat(log.fileno()).st_size
            start.output = os.pread(log.fileno(), _SHOWN_BYTES, max(0, size - _SHOWN_BYTES)).decode(errors="replace")
            # What goes into a prompt must be the same each time.
            start.output = start.output.replace(variables["PORT"], "$PORT").strip()
            yield start
        finally:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)


def _try_request(start: Start) -> bool:
    connection = http.client.HTTPConnection("localhost", start.port, timeout=10)
    with suppress(OSError, http.client.HTTPException):
        if start.port:
            connection.connect()
            start.answers = True
            connection.request("GET", "/", headers={"Accept": "text/html,*/*"})
            answer = connection.getresponse()
            start.status = answer.status
            is_html = answer.status < 300 and "html" in answer.getheader("Content-Type", "")
            start.is_a_page = is_html or answer.getheader("Location", "").startswith("/")
    connection.close()
    return start.answers


if __name__ == "__main__":
    earlier = set(Path().rglob("*.html"))
    with started(sys.argv[1], is_a_server="--server" in sys.argv[2:]) as result:
        result.new_pages = sorted(map(str, set(Path().rglob("*.html")) - earlier))[:20]
        print(json.dumps(asdict(result)))
