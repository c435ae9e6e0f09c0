"""Is it fit to merge? The project's own linter must find nothing new."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import PurePosixPath

from crewboard import Context, Finding, Outcome, Ran

from .._files import unseen_tasks
from .._outcomes import NEW_PROJECT, point_key

_NOT_FOUND = 127
_MOST_LINES = 20
_FINDING = re.compile(r"(?i)\d+:\d+|\.\w+[:(]\d+|\bwarn|\berror\b")
# Lines move, and counts and times vary.
_VOLATILE = re.compile(r"\d+(\.\d+)?( ?m?s\b)?|\s+|(?<=error)s|(?<=warning)s|(?<=problem)s")


def lint(context: Context) -> Outcome:
    """Compares what the project's `lint` command says with and without the task's files."""
    if not (command := context.project.lint):
        return Outcome(not_run="the project has no lint command" if context.project.is_repository else NEW_PROJECT)

    def run(without: Collection[str]) -> Ran:
        return context.run(command, without=without, timeout=context.project.timeout, whole_output=True)

    others = unseen_tasks(context) - {context.against}
    now = run(others)
    if now.exit_code == 0 and not _FINDING.search(now.output):
        return Outcome(summary="no finding")
    before = run({*others, context.task})
    if before.timed_out or before.exit_code == _NOT_FOUND:
        return Outcome(not_run=f"`{command}` cannot run: {before.output.strip()[-200:] or 'it timed out'}")
    newly_red, paths = now.exit_code != 0 and before.exit_code == 0, context.paths(context.task)
    added = _added_lines(before.output, now.output)
    if not newly_red and not any(_FINDING.search(line) or any(path in line for path in paths) for line in added):
        if (
            now.exit_code
            and not _FINDING.search(now.output)
            and not any(path in now.output for path in context.paths())
        ):
            return Outcome(not_run=f"`{command}` fails without naming a finding: {now.output.strip()[-200:]}")
        return Outcome(summary="no new finding")
    shown = "\n".join(added[:_MOST_LINES]) or now.output[-1200:]
    key = "\n".join(sorted(_VOLATILE.sub("", line) for line in added))
    # Each file is the subject of a finding, because that is what frees the tests in it to be mended.
    first, *further = [path for path in paths if any(PurePosixPath(path).name in line for line in added)] or [""]
    messages = {first: f"`{command}` has new findings:\n{shown}"} | {path: f"Some are in {path}." for path in further}
    findings = [
        Finding(message=text, key=point_key(path, key), subject=path, waivable=True, own=True)
        for path, text in messages.items()
    ]
    return Outcome(findings, "there are new findings")


def _added_lines(before: str, now: str) -> list[str]:
    known = Counter(_VOLATILE.sub("", line) for line in before.splitlines())
    added = []
    for line in filter(str.strip, now.splitlines()):
        known[shape := _VOLATILE.sub("", line)] -= 1
        if known[shape] < 0:
            added.append(line[:300])
    return added
