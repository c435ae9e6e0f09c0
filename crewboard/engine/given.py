"""The change that a run was given to judge, as the work of two tasks: its code, and its tests."""

from ..board.messages import Submission
from ..workspace.test_blocks import test_blocks, with_tests_of
from .graph import Job
from .run import Run


def part_of_change(run: Run, job: Job) -> Submission:
    """Return the part that this job stands for. A file with tests beside its code is in both, each with its blocks."""
    base, change = run.base, run.board.started.change or {}
    after, scopes = base.overlay(change), run.scopes()
    parts: dict[str, dict[str, str | None]] = {"code": {}, "tests": {}}
    for path, hashed in change.items():
        old, new = base.text_or_empty(path), after.text_or_empty(path)
        if scopes.is_part_of_the_tests(path, new):
            parts["tests"][path] = hashed
        elif hashed and test_blocks(path, old) != test_blocks(path, new):
            parts["tests"][path] = base.store(path, with_tests_of(path, old, new))
            if (code := with_tests_of(path, new, old)).strip() != old.strip():
                parts["code"][path] = base.store(path, code)
            else:
                parts["tests"][path] = hashed
        else:
            parts["code"][path] = hashed
    return Submission(task=job.name, files=parts[job.task.given or ""])
