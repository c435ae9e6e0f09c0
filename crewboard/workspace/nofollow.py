"""Reading and changing a folder that a command may have tampered with, without ever following a link in it."""

import os
import stat
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Self

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_FOLDER_MODE = 0o755


class Folder:
    """An open folder. Each step below it is taken from a descriptor, so no link can be swapped in on the way."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    @classmethod
    def open(cls, path: Path) -> Self:
        return cls(os.open(path, _FOLDER))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def enter(self, path: str) -> "Folder":
        """Open a folder below this one, and give it back its usual mode. An empty path opens this one again."""
        name, _, rest = path.partition("/")
        if name == "..":
            raise ValueError(f"{path} is outside the folder")
        try:
            inner = Folder(os.open(name or ".", _FOLDER, dir_fd=self.descriptor))
        except PermissionError:
            # Where chmod must follow links, which is on Linux, no process of the command is left to plant one.
            follows = os.chmod not in os.supports_follow_symlinks
            os.chmod(name, _FOLDER_MODE, dir_fd=self.descriptor, follow_symlinks=follows)
            inner = Folder(os.open(name, _FOLDER, dir_fd=self.descriptor))
        if name and stat.S_IMODE(os.fstat(inner.descriptor).st_mode) != _FOLDER_MODE:
            os.fchmod(inner.descriptor, _FOLDER_MODE)
        if not rest:
            return inner
        with inner:
            return inner.enter(rest)

    def make(self, name: str) -> "Folder":
        """Open the folder `name`, which is made if it is missing and replaces anything else of that name."""
        if not stat.S_ISDIR(self.mode(name)):
            self.remove(name)
            os.mkdir(name, _FOLDER_MODE, dir_fd=self.descriptor)
        return self.enter(name)

    def names(self) -> list[str]:
        return os.listdir(self.descriptor)  # noqa: PTH208 (a Path cannot stand for a descriptor)

    def status(self, name: str) -> os.stat_result:
        return os.lstat(name, dir_fd=self.descriptor)

    def mode(self, name: str) -> int:
        """Return an entry's type and permission bits, or 0 if there is no such entry."""
        try:
            return self.status(name).st_mode
        except FileNotFoundError:
            return 0

    def read(self, path: str, limit: int) -> bytes | None:
        """Return the content of a regular file of at most `limit` bytes, and None for anything else."""
        parent, _, name = path.rpartition("/")
        with suppress(OSError):
            if parent:
                with self.enter(parent) as inner:
                    return inner.read(name, limit)
            # Without O_NONBLOCK, opening a pipe would wait for ever.
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self.descriptor)
            try:
                if stat.S_ISREG((status := os.fstat(descriptor)).st_mode) and status.st_size <= limit:
                    return os.read(descriptor, status.st_size)
            finally:
                os.close(descriptor)
        return None

    def create(self, name: str) -> int:
        """Return a descriptor for writing a new file. Raises `FileExistsError` if the name is taken."""
        return os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=self.descriptor)

    def write(self, name: str, content: bytes, mode: int) -> None:
        descriptor = self.create(name)
        try:
            while content:
                content = content[os.write(descriptor, content) :]
            os.fchmod(descriptor, mode)
        finally:
            os.close(descriptor)

    def remove(self, path: str) -> None:
        """Remove an entry of any kind, with all that it holds, if it is there."""
        parent, _, name = path.rpartition("/")
        if parent:
            with self.enter(parent) as inner:
                inner.remove(name)
        elif stat.S_ISDIR(mode := self.mode(name)):
            with self.enter(name) as inner:
                inner.empty()
            os.rmdir(name, dir_fd=self.descriptor)
        elif mode:
            os.unlink(name, dir_fd=self.descriptor)

    def empty(self) -> None:
        for name in self.names():
            self.remove(name)


def remove_folder(path: Path) -> None:
    """Remove a folder of ours as far as that is possible, whatever a command has made of it."""
    try:
        with Folder.open(path.parent) as parent:
            parent.remove(path.name)
    except (OSError, RecursionError):
        # Folders can be nested deeper than Python can recurse.
        subprocess.run(["/bin/rm", "-rf", "--", path], capture_output=True, check=False)
