"""A set of files, held by content hash."""

import ctypes
import difflib
import os
import secrets
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from types import MappingProxyType

from ..board import Journal
from ..errors import Mistake
from .encoding import decode, encode
from .paths import clean_path, folded

MAX_FILE_BYTES = 2_000_000
"""The most that an agent may write to one file."""
_MOST_LINKS_FOLLOWED = 40


def new_file_mode(content: bytes) -> int:
    """Return a new file's permission bits, which make it executable only if it begins with `#!`."""
    return 0o755 if content.startswith(b"#!") else 0o644


class Tree(Mapping[str, bytes]):
    """An immutable mapping of paths to contents, which are fetched from the journal on demand."""

    def __init__(
        self,
        journal: Journal,
        hashes: Mapping[str, str],
        modes: Mapping[str, int] | None = None,
        links: Mapping[str, str] | None = None,
    ) -> None:
        self.journal = journal
        self._hashes, self._modes = {path: hashes[path] for path in sorted(hashes)}, dict(modes or {})
        self.hashes: Mapping[str, str] = MappingProxyType(self._hashes)
        self.modes: Mapping[str, int] = MappingProxyType(self._modes)
        """Permission bits. A file without any gets the usual ones, and is executable if it begins with `#!`."""
        self.links: Mapping[str, str] = MappingProxyType(dict(links or {}))
        """Each symbolic link, with its target as it is written. Links are not among the files, and never change."""

    def __getitem__(self, path: str) -> bytes:
        return self.journal.get(self.hashes[path])

    def __contains__(self, path: object) -> bool:
        return path in self.hashes

    def __iter__(self) -> Iterator[str]:
        return iter(self.hashes)

    def __len__(self) -> int:
        return len(self.hashes)

    def resolve(self, path: str) -> str:
        """Follow the links in a path. One that leads out of the tree, or in a circle, is returned as it is."""
        if not self.links:
            return path
        real: list[str] = []
        pending, followed = path.split("/")[::-1], 0
        while pending:
            name = pending.pop()
            if name == "..":
                if not real:
                    return path
                real.pop()
            elif (target := self.links.get("/".join([*real, name]))) is not None:
                if (followed := followed + 1) > _MOST_LINKS_FOLLOWED or target.startswith("/"):
                    return path
                pending += target.split("/")[::-1]
            elif name not in ("", "."):
                real.append(name)
        return "/".join(real) if followed else path

    def mode(self, path: str, content: bytes) -> int:
        """Return the permission bits that a checkout gives the file at `path`, if it has this content."""
        return self.modes.get(path, new_file_mode(content)) & 0o777

    def text(self, path: str) -> str:
        """Return a file's text, with `\\n` for line ends. Raises `Mistake` if it is missing or binary."""
        if path not in self:
            name = path.rpartition("/")[2]
            near = [other for other in self if other.rpartition("/")[2] == name][:3]
            near = near or difflib.get_close_matches(path, self.hashes, 3, 0.75)
            raise Mistake(f"There is no file {path}." + (f" Did you mean {' or '.join(near)}?" if near else ""))
        text = decode(self[path])
        if text is None:
            raise Mistake(f"{path} is a binary file, and cannot be read as text.")
        return text

    def text_or_empty(self, path: str) -> str:
        """Return a file's text, or nothing if it is missing or binary."""
        return (decode(self[path]) or "") if path in self else ""

    def store(self, path: str, text: str) -> str:
        """Journal `text` with the encoding and line ends that `path` has here, and return its hash."""
        return self.store_bytes(self.encoded(path, text))

    def store_bytes(self, content: bytes) -> str:
        """Journal a content as it is, and return its hash."""
        return self.journal.put([content])[0]

    def encoded(self, path: str, text: str) -> bytes:
        """Return the bytes that `store` would keep. Raises `Mistake` if the file cannot hold the text."""
        try:
            content = encode(text, self.get(path))
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise Mistake(f"{path} is in {error.encoding}, which cannot hold {character!a}. Use an escape.") from error
        if len(content) > MAX_FILE_BYTES:
            raise Mistake(f"{path} would have {len(content):,} bytes, and the limit is {MAX_FILE_BYTES:,}. Split it.")
        return content

    def overlay(self, changes: Mapping[str, str | None]) -> "Tree":
        """Return this tree with paths set to hashes or, for None, removed. Raises `Mistake` for an invalid new path."""
        if not changes:
            return self
        hashes = self._hashes.copy()
        for path, digest in changes.items():
            if digest is None:
                hashes.pop(path, None)
            else:
                hashes[path] = digest
        tree = Tree(self.journal, hashes, self._modes, self.links)
        if added := [path for path in changes if path in hashes and path not in self]:
            # Listing every name costs as much as the repository is large, so a tree hands its list on.
            tree._names = self._names_without([path for path in changes if path in self and path not in hashes])
            for path in added:
                tree._names.claim(path)
        return tree

    def refusals(self, added: Collection[str], removed: Collection[str] = ()) -> dict[str, str]:
        """Return the reason for each new name that `overlay` would refuse."""
        if not added:
            return {}
        names, reasons = self._names_without(removed), {}
        for path in added:
            try:
                names.claim(path)
            except Mistake as mistake:
                reasons[path] = str(mistake)
        return reasons

    def _names_without(self, removed: Collection[str]) -> "_Names":
        gone = set(removed)
        return _Names((path for path in self if path not in gone), self.links) if gone else self._names.copy()

    def require_room(self, path: str) -> None:
        """Raises `Mistake` if a file at `path` would clash with a file or folder here."""
        if path not in self:
            self._names.require_free(path)

    @cached_property
    def _names(self) -> "_Names":
        return _Names(self, self.links)

    def write(self, folder: Path) -> None:
        """Write the files, without the links, into a new folder that nobody else looks at yet."""
        for parent in {path.rpartition("/")[0] for path in self} | {""}:
            if parent.startswith("/") or ".." in parent.split("/"):
                raise ValueError(f"{parent} is outside the workspace")
            (folder / parent).mkdir(parents=True, exist_ok=True)
        for path in self:
            content = self[path]
            usual = 0o777 if content.startswith(b"#!") and path not in self.modes else 0o666
            # A file object would take most of the time in a large repository, so the descriptor is used.
            file = os.open(f"{folder}/{path}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, usual)
            try:
                while content:
                    content = content[os.write(file, content) :]
                if path in self.modes:
                    os.fchmod(file, self.modes[path] & 0o777)
            finally:
                os.close(file)

    def export(self, folder: Path) -> None:
        """Make `folder` hold exactly these files. It appears, or is replaced, all at once."""
        staged = folder.with_name(f".{folder.name}-{secrets.token_hex(4)}")
        try:
            self.write(staged)
            if folder.is_dir():
                _swap(staged, folder)
            else:
                staged.rename(folder)
        finally:
            shutil.rmtree(staged, ignore_errors=True)


class _Names:
    """Files and folders as a file system that ignores case would see them."""

    def __init__(self, paths: Iterable[str], links: Mapping[str, str]) -> None:
        self._links = links
        self._files: dict[str, str] = {}
        self._folders: dict[str, frozenset[str]] = {}
        for path in (*paths, *links):
            self.add(path)

    def copy(self) -> "_Names":
        clone = _Names((), {})
        clone._files, clone._folders, clone._links = self._files.copy(), self._folders.copy(), self._links
        return clone

    def add(self, path: str) -> None:
        self._files[folded(path)] = path
        while path := path.rpartition("/")[0]:
            spellings = self._folders.get(folded(path), frozenset())
            if path in spellings:
                break
            self._folders[folded(path)] = spellings | {path}

    def claim(self, path: str) -> None:
        if (clean := clean_path(path)) != path:
            raise Mistake(f"Write the path {path!r} as {clean}.")
        self.require_free(path)
        self.add(path)

    def require_free(self, path: str) -> None:
        if link := next((link for link in self._links if f"{path}/".startswith(f"{link}/")), None):
            raise Mistake(f"{link} is a symbolic link to {self._links[link]}, so {path} cannot be written.")
        if other := self._files.get(folded(path)):
            raise Mistake(f"{path} differs from {other} only in case. Use that file, or another name.")
        if folded(path) in self._folders:
            raise Mistake(f"{path} is a folder, and cannot also be a file. Choose another name.")
        parent = path
        while parent := parent.rpartition("/")[0]:
            if other := self._files.get(folded(parent)):
                raise Mistake(f"{other} is a file, so there cannot be a {path}. Choose another folder.")
            if parent not in (spellings := self._folders.get(folded(parent), {parent})):
                raise Mistake(f"The folder {parent} differs from {min(spellings)} only in case. Use that spelling.")


def _swap(first: Path, second: Path) -> None:
    """Exchange two folders: in one step where the file system can, else with a moment when `second` is missing."""
    name, here = ("renameatx_np", -2) if sys.platform == "darwin" else ("renameat2", -100)
    exchange = getattr(ctypes.CDLL(None), name, None)
    if exchange and exchange(here, os.fsencode(first), here, os.fsencode(second), 2) == 0:
        return
    aside = second.rename(f"{first}-old")
    try:
        first.rename(second)
    except OSError:
        aside.rename(second)
        raise
    aside.rename(first)
