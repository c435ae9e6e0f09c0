"""Results of test runs that the runs of one evaluation share, as many of them judge patches to the same commit."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter

from ..board import digest
from ..plugin import TestRun


@dataclass(frozen=True)
class SharedTestRuns:
    """This class caches test results in a folder. Ordinary runs have no folder, and share nothing."""

    folder: Path | None = None

    def result(self, experiment: tuple[object, ...], make: Callable[[], TestRun]) -> TestRun:
        if self.folder is None:
            return make()
        self.folder.mkdir(parents=True, exist_ok=True)
        file, adapter = self.folder / f"{digest(*experiment)}.json", TypeAdapter(TestRun)
        with FileLock(file.with_suffix(".lock")):
            if file.is_file():
                return adapter.validate_json(file.read_bytes())
            if not (ran := make()).timed_out:
                file.with_suffix(".new").write_bytes(adapter.dump_json(ran))
                file.with_suffix(".new").replace(file)
            return ran
