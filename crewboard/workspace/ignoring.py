"""Which paths git ignores, by the ignore files of a folder or of a tree."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from .toolchain import toolchains
from .tree import Tree

CACHES = frozenset(
    {".git", ".hg", ".svn", "__pycache__", ".tox", ".nox", ".DS_Store", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
)
"""Names that are never taken from the user's folder, and never part of a submission."""
MODULES = "node_modules"
"""This folder counts as ignored even where no ignore file says so."""

Rules = list[tuple[str, GitIgnoreSpec]]
"""Each ignore file's patterns with the folder that they are relative to, outermost first."""


@lru_cache(maxsize=256)
def _compiled(content: bytes) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(list(filter(_is_pattern, content.decode("utf-8-sig", "replace").splitlines())))


def _is_pattern(line: str) -> bool:
    """Tell whether a line of an ignore file is a valid pattern. Like git, we skip any other."""
    try:
        GitIgnoreSpec.from_lines([line], backend="simple")
    except (ValueError, re.error):
        return False
    return True


def rules_in(file: Path, folder: str) -> Rules:
    try:
        return [] if file.is_symlink() else [(folder, _compiled(file.read_bytes()))]
    except OSError:
        return []


def outer_rules(root: Path) -> Rules:
    """Return the rules of the git repository around or at this folder, unless they ignore the folder itself."""
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)
    if top is None:
        return []
    rules = rules_in(top / ".git/info/exclude", f"{top}/")
    for folder in reversed(root.parents):
        if folder.is_relative_to(top):
            rules += rules_in(folder / ".gitignore", f"{folder}/")
    return [] if root != top and is_ignored(f"{root}/", rules) else rules


def is_ignored(path: str, rules: Rules) -> bool:
    """Match one path, which ends in a slash if it is a folder's."""
    path = path.encode(errors="replace").decode()
    for folder, spec in reversed(rules):
        if (verdict := spec.check_file(path.removeprefix(folder)).include) is not None:
            return verdict
    return False


class Untracked:
    """Tells which paths of a checkout are no part of the work: the ignored, the generated, and those in `entries`."""

    def __init__(self, tree: Tree, entries: Iterable[str]) -> None:
        self._tree, self._entries = tree, {*entries}
        generated = "\n".join(line for toolchain in toolchains().values() for line in toolchain.generated)
        self._generated: Rules = [("", _compiled(generated.encode()))]
        self._folders: dict[str, Rules | None] = {}

    def covers(self, path: str, *, is_folder: bool = False) -> bool:
        if not is_folder and (path in self._tree or path in self._tree.links):
            return False
        parent, _, name = path.rpartition("/")
        rules, shown = self._rules(parent), path + "/" * is_folder
        if rules is None or name in CACHES or name == MODULES or path in self._entries:
            return True
        return is_ignored(shown, rules) or is_ignored(shown, self._generated)

    def _rules(self, folder: str) -> Rules | None:
        """Return the rules that hold in a folder, or None if the folder itself is covered."""
        if folder not in self._folders:
            prefix = f"{folder}/" if folder else ""
            own = [(prefix, _compiled(self._tree[file]))] if (file := f"{prefix}.gitignore") in self._tree else []
            if not folder:
                self._folders[folder] = own
            elif self.covers(folder, is_folder=True):
                self._folders[folder] = None
            else:
                self._folders[folder] = (self._rules(folder.rpartition("/")[0]) or []) + own
        return self._folders[folder]
