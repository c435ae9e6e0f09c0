"""A script that takes `PARENT_PID COMMAND...`, runs the command, and kills its process group when the parent is gone.

An MCP server should end when its input closes, but not every one does, and after `kill -9` nobody else is left.
"""

import os
import signal
import subprocess
import sys
from contextlib import suppress


def main(parent: int, command: list[str]) -> None:
    # On SIGTERM too, the group must go: the server may ignore that signal.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        server = subprocess.Popen(command)
        while os.getppid() == parent and server.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                server.wait(0.5)
    except OSError as error:
        print(error, file=sys.stderr, flush=True)
    finally:
        if os.getpgrp() == os.getpid():
            os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
