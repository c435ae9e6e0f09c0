"""One checkout on disk: a workspace and the folders beside it, brought into the state that the next command needs."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ..board import digest
from .effects import Effects, loose_files, read_effects
from .extras import Extras, relocated
from .ignoring import Untracked
from .mirror import Link, Mirror
from .nofollow import Folder, remove_folder
from .temporary import make_locked, sweep
from .tiers import FOLDERS
from .tree import Tree

_VISIBLE = "scratch"
_PROJECT_FILES = ("pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py", "package.json")
_MAX_REPORT_BYTES = 64 * 1024**2
_MOST_CACHES = 8
_LARGEST_COPIED_SEED = 4096


class Scratch:
    """One checkout's folder on disk. Only one thread may use it at a time."""

    def __init__(self) -> None:
        home, self._home = make_locked("checkout", _temporary_root())
        """`_home` holds the scratch folder and, out of any command's sight, the caches that are not in use."""
        self.remove = weakref.finalize(self, _remove, home, self._home, os.getpid())
        self.path = home / _VISIBLE
        self.warm: list[str] = []
        """The names of the build caches that this checkout has, the latest last."""
        self._user: str | None = None
        self._mirror = Mirror()

    def reset(self, tree: Tree, extras: Extras, links: Mapping[str, Path], warm: str | None, *, verify: bool) -> None:
        """Leave nothing of any earlier command, but the cache of one with the same `warm`."""
        with self._home.make(_VISIBLE) as scratch:
            for name in set(scratch.names()) - set(FOLDERS):
                scratch.remove(name)
            for name in ("tmp", "report"):
                with scratch.make(name) as folder:
                    folder.empty()
            inner = {}
            for name, target in links.items():
                if name.startswith("workspace/"):
                    inner[name.removeprefix("workspace/")] = Link(str(target))
                else:
                    (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                    (self.path / name).symlink_to(target)
            with scratch.make("workspace") as workspace:
                for path in self._mirror.changed_entries(workspace):
                    workspace.remove(path)
                entries = {**inner, **extras.entries} if inner else extras.entries
                self._mirror.sync(workspace, _relinked(tree, extras), entries, restore=True, verify=verify)
            if self._mirror.backdated:  # A compiler would take that file for the one that it last built from.
                self._drop_caches(scratch)
            self._swap_cache(scratch, warm)
        self._mirror.wait_for_clock_tick(self._home)

    def update(self, tree: Tree, extras: Extras, *, verify: bool) -> None:
        """Bring the journalled files in line with `tree`, and leave the ignored ones, `.git` and `tmp` as they are."""
        with self._home.make(_VISIBLE) as scratch:
            scratch.remove("report")
            for name in FOLDERS:
                with scratch.make(name):
                    pass
            with scratch.enter("workspace") as workspace:
                changed = self._mirror.changed_entries(workspace)
                for path, _ in loose_files(workspace, changed, Untracked(tree, extras.tops)):
                    workspace.remove(path)
                self._mirror.sync(workspace, _relinked(tree, extras), extras.entries, restore=False, verify=verify)
        self._mirror.wait_for_clock_tick(self._home)

    def seed_cache(self, folders: Sequence[Path]) -> None:
        """Fill the cache from these read-only folders, unless a command has left something in it."""
        if folders and not any((self.path / "cache").iterdir()):
            for folder in folders:
                shutil.copytree(folder, self.path / "cache", copy_function=_link_or_copy, dirs_exist_ok=True)

    def _drop_caches(self, scratch: Folder) -> None:
        scratch.remove("cache")
        while self.warm:
            self._home.remove(digest(self.warm.pop()))

    def _swap_cache(self, scratch: Folder, warm: str | None) -> None:
        # A cache stays with its checkout, because compilers go by the times that the files have in this one.
        here, there = scratch.descriptor, self._home.descriptor
        if warm is None or warm != self._user:
            if self._user is not None and scratch.mode("cache"):
                os.rename("cache", digest(self._user), src_dir_fd=here, dst_dir_fd=there)
            scratch.remove("cache")
            if warm is not None and self._home.mode(digest(warm)):
                os.rename(digest(warm), "cache", src_dir_fd=there, dst_dir_fd=here)
        self._user = warm
        if warm is not None:
            self.warm = [*(each for each in self.warm if each != warm), warm]
        if len(self.warm) > _MOST_CACHES:
            self._home.remove(digest(self.warm.pop(0)))
        with scratch.make("cache"):
            pass

    def effects(self, tree: Tree, extras: Extras) -> Effects:
        with self._workspace() as workspace:
            loose = loose_files(workspace, self._mirror.changed_entries(workspace), Untracked(tree, extras.tops))
            return read_effects(workspace, loose, _relinked(tree, extras), self._mirror.intact)

    def changed_entries(self) -> list[str]:
        """List the top-most entries of the workspace that a command made or changed."""
        with self._workspace() as workspace:
            return self._mirror.changed_entries(workspace)

    def _workspace(self) -> Folder:
        with self._home.make(_VISIBLE) as scratch:
            return scratch.make("workspace")

    def reports(self) -> dict[str, bytes]:
        """Read the regular files that the command left in `report`."""
        with suppress(OSError), self._home.enter(f"{_VISIBLE}/report") as folder:
            found = {name: folder.read(name, _MAX_REPORT_BYTES) for name in sorted(folder.names())[:64]}
            return {name: content for name, content in found.items() if content is not None}
        return {}


def _link_or_copy(source: str, target: str) -> None:
    """Link a large file. A small one is copied, because it may be an index that the compiler writes again."""
    if Path(source).stat().st_size > _LARGEST_COPIED_SEED:
        Path(target).symlink_to(source)
    else:
        shutil.copyfile(source, target)


def _relinked(tree: Tree, extras: Extras) -> Tree:
    """Return the tree with each link into the user's folder pointed at the same place in the checkout."""
    links = {path: relocated(path, target, extras.origin) for path, target in tree.links.items()}
    return tree if links == tree.links else Tree(tree.journal, tree.hashes, tree.modes, links)


def _remove(path: Path, home: Folder, owner: int) -> None:
    with home:
        if os.getpid() == owner:  # A forked process must not remove its parent's.
            remove_folder(path)


def sweep_scratch() -> None:
    """Remove the checkouts and other temporary folders of processes that were killed."""
    for parent in {_temporary_root(), Path(tempfile.gettempdir()).resolve()}:
        sweep(parent)


def _temporary_root() -> Path:
    """Choose a temporary folder outside any project, as test runners look for settings in the folders above."""
    candidates = [Path(folder).resolve() for folder in (tempfile.gettempdir(), "/tmp", "/var/tmp")]
    for folder in candidates:
        stray = (above / name for above in (folder, *folder.parents) for name in _PROJECT_FILES)
        if os.access(folder, os.W_OK) and not any(os.access(file, os.F_OK) for file in stray):
            return folder
    return candidates[0]
