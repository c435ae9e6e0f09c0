"""The process itself. It reads one JSON request on each line of standard input, and answers each on a line."""

import json
import os
import signal
import site
import sys
import threading
import traceback
from pathlib import Path
from typing import IO, Any

from .redaction import without_secrets


class Server:
    def __init__(self, replies: IO[str]) -> None:
        self._replies, self._lock = replies, threading.Lock()
        self._functions: dict[str, Any] = {}
        self._root = Path.cwd()

    def load(self, scripts: list[str], inputs: dict[str, str], packages: str | None) -> dict[str, Any]:
        # An editable install of crewboard has a `tools` and a `tasks`, which would hide the project's own.
        sys.path[:] = [
            entry for entry in sys.path if not Path(entry, "crewboard", "plugin.py").exists() or _is_site(entry)
        ]
        from dotenv import load_dotenv

        load_dotenv(self._root / ".env")
        from .describe import Description
        from .find import find_crews

        if packages:
            sys.path.insert(0, packages)
            site.addsitedir(packages)
        sys.dont_write_bytecode = True
        description = Description(find_crews(self._root, [Path(script) for script in scripts], inputs))
        self._functions = description.functions
        return description.as_json()

    def call(self, function: str, arguments: dict[str, Any]) -> Any:
        if function not in self._functions:
            raise LookupError(f"the project no longer has {function}")
        return self._functions[function](arguments)

    def answer(self, request: dict[str, Any]) -> None:
        try:
            reply = {"result": getattr(self, request["method"])(**request["parameters"])}
        except BaseException as error:
            reply = {"error": without_secrets(f"{type(error).__name__}: {error}"), "where": self._where(error)}
        line = json.dumps({"id": request["id"], **reply}, default=str)
        with self._lock:
            print(line, file=self._replies, flush=True)

    def _where(self, error: BaseException) -> str:
        """Name the last line of the project's own that the error passed through."""
        frames = [(Path(frame.filename), frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
        own = [(path, line) for path, line in frames if path.is_relative_to(self._root) and not _is_site(str(path))]
        return f"{own[-1][0].relative_to(self._root)}:{own[-1][1]}" if own else ""


def _is_site(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path


def main() -> None:
    # The project may read standard input and print, so the requests and replies move to other descriptors.
    requests, replies = os.fdopen(os.dup(0), encoding="utf-8"), os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    server, first = Server(replies), json.loads(requests.readline())

    def listen() -> None:
        for line in requests:
            threading.Thread(target=server.answer, args=(json.loads(line),), daemon=True).start()
        # The input also closes after `kill -9`. What the project has started goes with it.
        os.killpg(os.getpid(), signal.SIGKILL)

    listener = threading.Thread(target=listen)
    listener.start()
    server.answer(first)  # The import has the main thread, because a project may set signal handlers.
    listener.join()
