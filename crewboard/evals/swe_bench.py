"""SWE-bench's task format: a repository at a commit, an issue, and the hidden tests of its fix."""

import json
import posixpath
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from filelock import FileLock
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from ..board import SqliteJournal
from ..errors import UsageError
from ..workspace import Sandbox, Tree
from ..workspace.git import GitError, git
from ..workspace.given_changes import change_from_diff
from .hidden_tests import run_in_project

PACKAGES = "{packages}"
_TEST_FOLDERS = ("tests", "test")

# The published files hold each list as JSON within a string.
Names = Annotated[list[str], BeforeValidator(lambda given: json.loads(given) if isinstance(given, str) else given)]


class Instance(BaseModel):
    """Describes one SWE-bench task. A crew gets only the `problem_statement`, and the files at `base_commit`."""

    model_config = ConfigDict(frozen=True)

    instance_id: str = Field(pattern=r"^\w[\w.-]*$")
    repo: str
    base_commit: str = Field(pattern=r"^[0-9a-f]{7,64}$")
    problem_statement: str
    test_patch: str = ""
    FAIL_TO_PASS: Names = []
    PASS_TO_PASS: Names = []


@dataclass(frozen=True)
class Projects:
    """Says where the tasks' repositories are, and which commands set them up and test them."""

    clones: Path | None = None
    """This is a clone that has the tasks' commits, or a folder of clones, each named `owner__name`."""
    test_command: str | None = None
    setup_command: str | None = None

    def check_out(self, instance: Instance, folder: Path) -> Path:
        """Make a repository that holds the task's commit and no other, so that no later fix can be read from it."""
        if self.clones is None:
            raise UsageError("SWE-bench's tasks need their repository", "give a clone of it with --repo DIR")
        named = self.clones / instance.repo.replace("/", "__")
        clone, target = (named if named.is_dir() else self.clones).resolve(), folder.resolve() / instance.instance_id
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            if not target.is_dir():
                _fetch(clone, instance.base_commit, target)
        return target

    def commands(self, checkout: Path, touched: Iterable[str] = ()) -> dict[str, Any]:
        """Return the commands as `kickoff` takes them, with the tests nearest to the `touched` files filled in."""
        command = self.test_command
        if command and PACKAGES in command:
            folders = sorted({_nearest_tests(checkout, path) for path in touched} - {""})
            command = command.replace(PACKAGES, " ".join(map(shlex.quote, folders)))
        return {"repo": checkout, "test_command": command, "setup_command": self.setup_command}


def _fetch(clone: Path, commit: str, target: Path) -> None:
    staged = target.with_name(f".{target.name}")
    shutil.rmtree(staged, ignore_errors=True)
    staged.mkdir()
    try:
        whole = git(clone, "rev-parse", "--verify", f"{commit}^{{commit}}").decode().strip()
        git(staged, "init", "--quiet", "--template=")
        git(staged, "fetch", "--quiet", "--depth=1", "--no-tags", clone.as_uri(), whole)
        git(staged, "checkout", "--quiet", "--detach", whole)
    except (GitError, OSError) as error:
        shutil.rmtree(staged)
        raise UsageError(f"cannot take the commit {commit} from {clone}: {error}", "--repo is a full clone") from None
    (staged / ".git/FETCH_HEAD").unlink(missing_ok=True)
    staged.rename(target)


def _nearest_tests(checkout: Path, path: str) -> str:
    while path := posixpath.dirname(path):
        if found := next((name for name in _TEST_FOLDERS if (checkout / path / name).is_dir()), None):
            return f"{path}/{found}"
    return ""


def touched_by(diff: str) -> list[str]:
    return sorted(set(re.findall(r"(?m)^(?:\+\+\+ b|--- a)/([^\t\n]+)", diff)) - {"dev/null"})


def texts_after(checkout: Path, diff: str) -> dict[str, str | None]:
    """Return each file that a diff changes as it then is, with None for one that it deletes."""
    # Some published patches name `a/dev/null` in git's header, which git refuses.
    diff = re.sub(r"(?m)^diff --git a/dev/null b/(.*)$", r"diff --git a/\1 b/\1", diff)
    with closing(SqliteJournal(":memory:", create=True)) as journal:
        there = [path for path in touched_by(diff) if ".." not in path and (checkout / path).is_file()]
        before = Tree(
            journal, dict(zip(there, journal.put((checkout / path).read_bytes() for path in there), strict=True))
        )
        files = change_from_diff(before, diff.encode(), "the patch").files
        return {path: hashed and Tree(journal, {path: hashed}).text_or_empty(path) for path, hashed in files.items()}


async def unmet_tests(
    instance: Instance, files: Mapping[str, str | bytes | None], commands: Mapping[str, Any], sandbox: Sandbox
) -> list[str]:
    """Name the hidden tests that do not pass with these changed files. With none, the task is resolved."""
    checkout = commands["repo"]
    if not (instance.test_patch and instance.FAIL_TO_PASS):
        raise UsageError(f"{instance.instance_id} has no `test_patch` and `FAIL_TO_PASS` to grade by")
    hidden = texts_after(checkout, instance.test_patch)
    ran = await run_in_project(commands, files, hidden, sandbox)
    passing = {name for case in ran.cases if case.outcome == "passed" for name in _names_of(case.id)}
    failing = {name for case in ran.failures for name in _names_of(case.id)}
    # As in SWE-bench's own grading, an earlier test that is now skipped or expected to fail is no failure.
    seen = {name for case in ran.cases for name in _names_of(case.id)}
    unmet = [name for name in instance.FAIL_TO_PASS if name not in passing - failing]
    return unmet + [name for name in instance.PASS_TO_PASS if name not in seen - failing]


def _names_of(test_id: str) -> set[str]:
    """Return the names that SWE-bench may use for a test: pytest's id, `function`, or `function (module.Class)`."""
    path, *groups, name = test_id.split("::") if "::" in test_id else ("", test_id)
    module = path.removesuffix(".py").split("/")
    return {test_id, name, *(f"{name} ({'.'.join([*module[start:], *groups])})" for start in range(len(module)))}
