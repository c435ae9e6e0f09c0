"""The channel from a probe to crewboard. Each record is signed with a key that the probe takes from the environment."""

from __future__ import annotations

import hashlib
import json
import os
import random
from pathlib import Path
from typing import Any


class Recorder:
    def __init__(
        self, key: str, root: str, report: str, patience: float, targets: list[str], order: int, **_: object
    ) -> None:
        self.root, self.patience, self.targets, self.order = root, patience, targets, order
        self._wanted = set(map(_as_path, targets))
        file = os.open(f"{report}/records", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        # Held here because tests may rightly replace any of these.
        write, dumps, sha256 = os.write, json.JSONEncoder().encode, hashlib.sha256
        outside, process = f"{Path(root).parent}/", os.getpid()

        def send(event: str, **facts: Any) -> None:
            line = dumps({"event": event, "process": process, **facts}).replace(outside, "/")
            write(file, f"{sha256((key + line).encode()).hexdigest()} {line}\n".encode())

        self.send = send

    @classmethod
    def take(cls) -> Recorder | None:
        """Remove the settings from the environment, so that a runner which the tests start does not report."""
        if not (settings := os.environ.pop("CREW_PROBE", "")):
            return None
        os.environ.pop("PYTEST_PLUGINS", None)
        return cls(**json.loads(settings))

    def start(self, runner: str) -> None:
        self.send("start", runner=runner, folder=self.relative(Path.cwd()))

    def case(self, name: str, outcome: str, message: str = "", seconds: float = 0.0, subtest: str = "") -> None:
        self.send("case", id=name, outcome=outcome, message=message, seconds=seconds, subtest=subtest)

    def reorder(self, tests: list[Any]) -> None:
        """Reverse or shuffle the tests in place, if another order was asked for."""
        if self.order == 1:
            tests.reverse()
        elif self.order:
            random.Random(self.order).shuffle(tests)

    def relative(self, path: str | Path) -> str:
        """Return a path as it is written from the checkout's root."""
        return os.path.relpath(path, self.root)

    def wants(self, name: str) -> bool:
        """Tell whether a folder, file or test is a target, holds one or lies in one.

        A test's parameters are ignored.
        """
        own = _as_path(name)
        return not self._wanted or any(own.startswith(each) or each.startswith(own) for each in self._wanted)


def _as_path(name: str) -> str:
    file, _, test = name.partition("::")
    return f"{file}/{test.partition('[')[0].replace('::', '/')}".rstrip("/") + "/"
