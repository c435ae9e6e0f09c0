"""The user's project as a run finds it: files for the journal, links, and the names of what is ignored or secret."""

import os
import stat
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from ..board import Journal
from ..board.journal import FILE_NAME
from ..board.messages import Repository
from ..errors import UsageError
from .extras import ENVIRONMENT_MARKS, Lister
from .history import tracked_files
from .ignoring import CACHES, MODULES, Rules, is_ignored, outer_rules, rules_in
from .secret_files import has_secret_name, holds_secret
from .tree import Tree

MAX_COPIED_BYTES = 20_000_000
MAX_COPIED_FILES = 100_000

LeftOut = Callable[[str, str], object]
_SECRET = "it may hold secrets"


class Snapshot(Tree):
    """The tree of a folder, with the names of what the folder has besides."""

    ignored: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()

    def describe(self, repo: Repository) -> Repository:
        return repo.model_copy(update={"links": dict(self.links), "ignored": self.ignored, "withheld": self.withheld})


def snapshot(
    folder: Path | str,
    journal: Journal,
    left_out: LeftOut | None = None,
    keys: Iterable[str] = (),
    without: str = "",
) -> Snapshot:
    """Journal the files that git tracks or does not ignore, except secrets and whatever is in the folder `without`.

    `left_out` hears the path and the reason for any that git would have kept. A file with one of `keys` is a secret.
    """
    root, keys = Path(folder).resolve(), list(keys)
    if not root.is_dir():
        raise UsageError(f"{folder} is not a folder", "give the folder of the repository")
    walk = _Walk(root, tracked_files(root), left_out or (lambda *_: None), without)
    modes: dict[str, int] = {}
    digests = journal.put(walk.contents(modes, keys))
    tree = Snapshot(journal, dict(zip(modes, digests, strict=True)), modes, walk.links)
    lister = Lister(root, str(root), keys)
    hidden = {path for top in walk.ignored if Path(top).name != MODULES for path in lister.listing(top).withheld}
    tree.ignored = tuple(sorted(set(walk.ignored) - hidden))
    tree.withheld = tuple(sorted({*walk.withheld, *filter(_is_utf8, hidden)}))
    return tree


def unjournalled(root: Path, base: Tree) -> tuple[list[str], list[str]]:
    """List the top-most ignored entries, and the empty folders that are not ignored, as a folder has them now.

    Its owner may have built or installed more since the run began.
    """
    walk = _Walk(root, [*base, *base.links], lambda *_: None)
    for _ in walk.files():
        pass
    return walk.ignored, walk.empty


def _is_utf8(path: str) -> bool:
    return path.encode(errors="replace").decode() == path


class _Walk:
    def __init__(self, root: Path, tracked: Collection[str], left_out: LeftOut, without: str = "") -> None:
        self.links: dict[str, str] = {}
        self.ignored: list[str] = []
        self.withheld: list[str] = []
        self.empty: list[str] = []
        """The folders that hold nothing, or only caches and secrets."""
        self._root, self._left_out, self._without = f"{root}/", left_out, without
        self._tracked = set(tracked)
        """The tracked files, and the folders on the way to them."""
        for path in tracked:
            while (path := path.rpartition("/")[0]) and path not in self._tracked:
                self._tracked.add(path)

    def files(self) -> Iterator[tuple[str, os.DirEntry[str]]]:
        return self._files(self._root, outer_rules(Path(self._root)), ignored=False)

    def _files(self, folder: str, rules: Rules, *, ignored: bool) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Yield each file for the journal. In an `ignored` folder, those are only the tracked ones."""
        here = folder.removeprefix(self._root).removesuffix("/")
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError as error:
            if not here:
                raise UsageError(f"cannot read {folder}: {error.strerror}", "check its permissions") from error
            self._left_out(f"{here}/", "it cannot be read")
            return
        names = {entry.name for entry in entries}
        if here and FILE_NAME in names:
            return
        if here and not names.isdisjoint(ENVIRONMENT_MARKS):
            self.ignored.append(here)
            return
        if here and "CACHEDIR.TAG" in names and here not in self._tracked:
            return
        if here and all(name in CACHES or has_secret_name(name, False) for name in names):
            self.empty.append(here)
        if ".gitignore" in names:
            rules = rules + rules_in(Path(folder, ".gitignore"), folder)
        for entry in entries:
            path, is_folder = entry.path.removeprefix(self._root), entry.is_dir(follow_symlinks=False)
            if entry.name in CACHES or path == self._without:
                continue
            tracked = path in self._tracked
            matches = (is_folder or not tracked) and (
                ignored or entry.name == MODULES or is_ignored(entry.path + "/" * is_folder, rules)
            )
            if not _is_utf8(path):
                if not matches:
                    self._left_out(ascii(path), "its name is not UTF-8")
            elif matches and not tracked:
                self.ignored.append(path)
            elif f"/{MODULES}/" not in f"/{path}" and has_secret_name(entry.name, is_folder):
                self._withhold(path)
            elif is_folder:
                yield from self._files(entry.path + "/", rules, ignored=matches)
            elif entry.is_symlink():
                if _is_utf8(target := os.readlink(entry.path)):  # noqa: PTH115 (a Path would tidy the target)
                    self.links[path] = target
            elif entry.is_file():
                yield path, entry

    def contents(self, modes: dict[str, int], keys: list[str]) -> Iterator[bytes]:
        """Yield each file's content, while `modes` gathers the paths in the same order."""
        for path, entry in self.files():
            if len(modes) >= MAX_COPIED_FILES:
                raise UsageError(
                    f"{self._root} has more than {MAX_COPIED_FILES:,} files",
                    "give a smaller folder, or add to its .gitignore",
                )
            try:
                if (status := entry.stat()).st_size > MAX_COPIED_BYTES:
                    self.ignored.append(path)
                    continue
                with os.fdopen(os.open(entry.path, os.O_RDONLY | os.O_NOFOLLOW), "rb", buffering=0) as file:
                    content = file.read()
            except OSError:
                self._left_out(path, "it cannot be read")
                continue
            if holds_secret(path, content, keys):
                self._withhold(path)
            else:
                modes[path] = stat.S_IMODE(status.st_mode)
                yield content

    def _withhold(self, path: str) -> None:
        self.withheld.append(path)
        self._left_out(path, _SECRET)
