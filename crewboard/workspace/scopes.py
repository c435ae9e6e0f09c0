"""Who may write what. Each path has one owner, and nobody controls the tests that judge them."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence

from ..errors import Mistake, Trespass
from .paths import clean_path, folded
from .runner_settings import collected_patterns, settings_in, with_settings_of
from .test_blocks import same_code, test_blocks, toolchain_with_inline_tests
from .toolchain import patterns, simple_commands, toolchains
from .tree import Tree

Rank = tuple[bool, int, int, int]

_WILD = re.compile(r"\*+|\?|\[[^\]]*\]")
_TEST_FOLDERS = {"tests", "__tests__", "testdata"}
_PYTEST_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")


class Scopes:
    """Decides which task may write which path.

    `writes` has each task's patterns, in the crew's order. `examiners` maps a task to the one that tests it. With
    `test_command`, the Makefile or script that it calls counts as the runner's configuration. `suppliers` has the
    patterns of the tasks that own nothing and fill in for the owners, and `supplied` their files.
    """

    def __init__(
        self,
        writes: Mapping[str, Sequence[str]],
        examiners: Mapping[str, str],
        base: Tree,
        test_command: str | None = None,
        suppliers: Mapping[str, Sequence[str]] | None = None,
        supplied: Collection[str] = (),
    ) -> None:
        self._suppliers = suppliers or {}
        self._supplied_json = {path for path in supplied if path.endswith(".json") and path not in base}
        self._writes = {task: tuple(line.removeprefix("./") for line in lines) for task, lines in writes.items()}
        self._examiners = dict(examiners)
        self._base = base
        known = toolchains().values()
        tests = [line for each in known for line in each.test_files]
        tests += [
            line for name in _PYTEST_SETTINGS for line in collected_patterns(name, self._base.text_or_empty(name))
        ]
        runner = [line for each in known for line in each.runner_files] + _scripts(test_command or "")
        runner.append("/crewboard.toml")
        self._tests = patterns(tuple(map(folded, tests)))
        self._runner = patterns(tuple(map(folded, runner)))
        self._settings = {folded(name): keys for each in known for name, keys in each.runner_settings.items()}

    def owner(self, path: str) -> str | None:
        """Name the task whose patterns match most specifically.

        In a tie an examiner wins, and then the earlier task.
        """
        ranks = {task: rank for task in self._writes if (rank := self._rank(task, path))}
        guarded = self._why_protected(path)
        return max(
            (task for task in ranks if not guarded or self._may_keep_tests(task, ranks)),
            key=lambda task: (ranks[task], task in self._examiners.values()),
            default=None,
        )

    def tests_owner(self, path: str) -> str | None:
        """Name the task that owns the test blocks in this file, if it may hold tests beside another task's code."""
        examiner = self._examiners.get(self.owner(path) or "") if toolchain_with_inline_tests(path) else None
        return examiner if self._writes.get(examiner or "") else None

    def is_part_of_the_tests(self, path: str, content: str) -> bool:
        """Tell whether a change to this file changes the tests, what they expect, or how they are run."""
        folders = path.split("/")[:-1]
        if self._why_protected(path) or folders[:1] in (["test"], ["spec"]) or not _TEST_FOLDERS.isdisjoint(folders):
            return True
        known = toolchains().values()
        if any(each.is_expected_data(path) for each in known) and not any(
            path.endswith(each.extensions) for each in known
        ):
            return True
        try:
            self._require_same_settings(path, content)
        except Mistake as mistake:
            return isinstance(mistake, Trespass)
        return False

    def permit(self, task: str, path: str, content: str | None, visible: Tree | None = None) -> None:
        """Raises `Mistake` unless `task` may write this, or with None remove the file.

        `visible` holds the other tasks' work that this one sees, if that is more than the base.
        """
        if path not in self._base:
            path = clean_path(path)
        if patterns(tuple(self._suppliers.get(task, ()))).match_file(path):
            return self._base.require_room(path)
        owner, tester = self.owner(path), self.tests_owner(path)
        seen = (self._base if visible is None else visible).text_or_empty(path) if tester else ""
        if task == tester:
            if content is None or not same_code(path, seen, content):
                raise Trespass(f"In {path}, only the test blocks are yours. The code belongs to the task `{owner}`.")
        elif owner != task:
            raise Trespass(self._refusal(task, path, owner))
        elif tester and content is not None and test_blocks(path, content) != test_blocks(path, seen):
            raise Trespass(f"In {path}, the test blocks belong to the task `{tester}`. Leave them as they are.")
        if content is not None:
            self._base.require_room(path)
            self._base.encoded(path, content)
        if task in self._examiners:
            self._require_same_settings(path, content or "")

    def with_supplied_settings(self, path: str, own: str, supplied: str) -> str | None:
        """Put the runner's settings from a supplied manifest into its owner's version. None if that needs no change."""
        keys = self._settings.get(folded(path.rpartition("/")[2]))
        return with_settings_of(own, supplied, keys) if keys and path in self._supplied_json else None

    def _rank(self, task: str, path: str) -> Rank | None:
        lines = self._writes[task]
        if not patterns(lines).match_file(path):
            return None
        return max(_specificity(line, path) for line in lines if patterns((line,)).match_file(path))

    def _why_protected(self, path: str) -> str:
        """Say why a task that another one tests may not write this path, or return "" if nothing forbids it."""
        if self._runner.match_file(folded(path)):
            return "configures or shadows the test runner"
        return "would be collected as a test" if self._tests.match_file(folded(path)) else ""

    def _may_keep_tests(self, task: str, ranks: Mapping[str, Rank]) -> bool:
        if task not in self._examiners:
            return True
        # A tester that is itself examined still writes tests. Of two that examine each other, the narrower does.
        return any(
            other != self._examiners[task] or ranks.get(other, ranks[task]) < ranks[task]
            for other, examiner in self._examiners.items()
            if examiner == task and self._writes.get(other)
        )

    def _refusal(self, task: str, path: str, owner: str | None) -> str:
        if not self._writes.get(task):
            return f"You may not write {path}: this task writes no files."
        if self._rank(task, path) and task in self._examiners and (reason := self._why_protected(path)):
            return f"You may not write {path}: it {reason}, and testing is up to the task `{self._examiners[task]}`."
        reason = f"it belongs to the task `{owner}`" if owner else "it is outside your files"
        return f"You may not write {path}: {reason}. Yours match {', '.join(self._writes[task])}."

    def _require_same_settings(self, path: str, content: str) -> None:
        name = folded(path.rpartition("/")[2])
        if not (keys := self._settings.get(name)):
            return
        try:
            before = settings_in(name, self._base.text_or_empty(path), keys)
        except ValueError:
            before = {}
        try:
            after = settings_in(name, content, keys)
        except ValueError as error:
            raise Mistake(f"{path} is malformed, which would stop the test runner: {error}") from error
        if path in self._supplied_json:
            return
        if changed := sorted(key for key in before | after if before.get(key) != after.get(key)):
            remedy = "as it was" if before else "out"
            raise Trespass(
                f"In {path}, `{changed[0]}` configures the test runner, which is not yours. Leave it {remedy}."
            )


def _specificity(pattern: str, path: str) -> Rank:
    """Rank a match: the exact path first, then the deepest folder named, most literal characters, fewest `**`."""
    *folders, name = path.split("/")
    segments = pattern.strip("/").split("/")
    named = segments[:-1] if segments[-1] == name else segments
    depth = max((level for level, folder in enumerate(folders, 1) if folder in named), default=0)
    literal = len(_WILD.sub("", pattern).replace("/", ""))
    return pattern.lstrip("/") == path, depth, literal, -pattern.count("**")


def _scripts(command: str) -> list[str]:
    """List patterns for the Makefiles and scripts that a test command calls."""
    found, folder = [], "/"
    for program, *arguments in simple_commands(command):
        if program == "cd" and arguments:
            folder = posixpath.join(folder, arguments[0])
        elif program == "make":
            inner = arguments[arguments.index("-C") + 1 :][:1] if "-C" in arguments else []
            found += [posixpath.join(folder, *inner, name) for name in ("Makefile", "GNUmakefile")]
        elif re.fullmatch(r"(ba)?sh|python[\d.]*|node", program) and arguments and not arguments[0].startswith("-"):
            found.append(posixpath.join(folder, arguments[0]))
        elif "/" in program and not program.startswith("/"):
            found.append(posixpath.join(folder, program))
    return list(map(posixpath.normpath, found))
