"""Stores lessons about endpoints, and replies to identical requests, across runs. Losing either costs only a call."""

import contextlib
import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..board import content_hash
from ..folders import data_folder
from ..logs import log
from .abilities import Lesson
from .routes import Route, is_loopback

LESSON_DAYS = 14


class JsonStore:
    """Stores JSON objects in a folder, one to a file. Many processes may share it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _path(self, key: Any) -> Path:
        return self._folder / f"{content_hash(json.dumps(key, default=str).encode())}.json"

    def get(self, key: Any) -> dict[str, Any]:
        """Return the object under a key, or an empty one if it is missing or damaged."""
        try:
            value = json.loads(self._path(key).read_bytes())
        except (OSError, ValueError):
            return {}
        return value if isinstance(value, dict) else {}

    def put(self, key: Any, value: dict[str, Any]) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            handle, name = tempfile.mkstemp(dir=self._folder, suffix=".part")
            try:
                with os.fdopen(handle, "w") as file:
                    json.dump(value, file)
                Path(name).replace(self._path(key))
            finally:
                Path(name).unlink(missing_ok=True)
        except OSError as error:
            log("WARNING", f"cannot write to {self._folder}: {error}")


def recall(route: Route) -> Lesson:
    """Return what earlier runs learned about this model at this address."""
    kept = JsonStore(data_folder() / "endpoints").get(_key(route))
    fresh = isinstance(kept.get("time"), float) and time.time() - kept["time"] < LESSON_DAYS * 86400
    return dict(kept.get("lesson", {})) if fresh and kept.get("server") == _server_identity(route.url) else {}


def remember(route: Route, lesson: Lesson) -> None:
    """Keep a lesson for later runs, but for the tools that were refused: their authors may mend them at any time."""
    lesson = {name: value for name, value in lesson.items() if name != "refused_tools"}
    if not route.embedded and (server := _server_identity(route.url)):
        kept = {"url": route.url, "model": route.model, "server": server, "time": time.time(), "lesson": lesson}
        JsonStore(data_folder() / "endpoints").put(_key(route), kept)


def _key(route: Route) -> list[str]:
    return [route.url, route.model, *([] if route.protocol == "chat" else [route.protocol])]


def _server_identity(url: str) -> str:
    """Return what tells this server from a later one at its address, or "" if nothing does.

    On loopback, that is the inode of the listening socket.
    """
    if not is_loopback(url):
        return "remote"
    port, sockets = f":{urlsplit(url).port or 80:04X}", []
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError, IndexError):
            rows = map(str.split, Path("/proc/net", table).read_text().splitlines())
            sockets += [row[9] for row in rows if row[1].endswith(port) and row[3] == "0A"]
    return " ".join(sockets)
