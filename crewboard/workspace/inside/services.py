"""Starts a project's services one by one, and then runs a command. The sandbox kills them when that ends.

python -I -S services.py SERVICES-AS-JSON COMMAND...
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import IO

ALL_READY = "[services are ready]\n"
_SHOWN_BYTES = 1500


def ending(log: IO[bytes]) -> str:
    log.seek(max(0, log.seek(0, os.SEEK_END) - _SHOWN_BYTES))
    return log.read().decode(errors="replace").strip()


def bring_up(name: str, start: str, ready: str, timeout: float) -> str:
    """Start a service in a new, empty `$CREW_SERVICE`, and return why it did not come up, if it did not."""
    folder = Path(tempfile.gettempdir(), f"service-{name}")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(0o700, exist_ok=True)
    variables, deadline = {**os.environ, "CREW_SERVICE": str(folder)}, time.monotonic() + timeout

    def shell(line: str, log: IO[bytes]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(line, shell=True, env=variables, stdout=log, stderr=log, start_new_session=True)

    with tempfile.TemporaryFile() as log, tempfile.TemporaryFile() as answer:
        service = shell(start, log)
        # An exit with 0 is no failure: the service may have gone into the background.
        while not service.poll() and (left := deadline - time.monotonic()) > 0:
            answer.seek(0)
            answer.truncate()
            try:
                if shell(ready, answer).wait(left) == 0:
                    return ""
            except subprocess.TimeoutExpired:
                break
            time.sleep(0.05)
        if service.returncode:
            return f"the service {name} exited with code {service.returncode}: {ending(log)}"
        return f"the service {name} was not ready in {timeout:g} s: {ending(log)}\n{ending(answer)}"


def main(services: str, *command: str) -> int:
    for service in json.loads(services):
        if fault := bring_up(**service):
            sys.stdout.buffer.write(fault.encode(errors="replace"))
            return 1
    print(ALL_READY, end="", flush=True)
    code = subprocess.call(["/bin/sh", "-c", 'exec "$@"', "sh", *command])
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
