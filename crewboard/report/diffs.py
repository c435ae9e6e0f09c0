"""Differences between two versions of a file, in the form that `git apply` and `patch -p1` take."""

import base64
import difflib
import hashlib
import re
import shutil
import string
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile
from pathlib import Path

from ..workspace.git import git
from ..workspace.temporary import temporary_folder
from ..workspace.tree import new_file_mode
from .lineage import Lineage

# difflib is quadratic at worst, so git compares a file with more lines than this.
LONGEST_COMPARED = 5_000


@dataclass(frozen=True)
class Change:
    path: str
    before: bytes | None
    after: bytes | None
    mode: int = 0o644

    @classmethod
    def between(cls, content: Callable[[str], bytes], path: str, before: str | None, after: str | None) -> "Change":
        return cls(path, content(before) if before else None, content(after) if after else None)

    @property
    def kind(self) -> str:
        return "added" if self.before is None else "deleted" if self.after is None else "changed"

    @property
    def binary(self) -> bool:
        return any(b"\0" in content for content in (self.before, self.after) if content)

    @cached_property
    def lines(self) -> list[str]:
        """Return the lines of the hunks, each with its mark and line end.

        Bytes that are not UTF-8 become surrogates.
        """
        return [] if self.binary else _hunks(self.before, self.after)

    @property
    def patch(self) -> bytes:
        """Return the whole change for `git apply`. For a binary file, that holds its content."""
        lines = self.header + self.lines
        if self.binary:
            index = f"index {_blob(self.before)}..{_blob(self.after)}\n"
            lines[-1:] = [index, "GIT binary patch\n", *_literal(self.after or b""), *_literal(self.before or b"")]
        return "".join(lines).encode(errors="surrogateescape")

    @property
    def added(self) -> int:
        return sum(line[0] == "+" for line in self.lines)

    @property
    def removed(self) -> int:
        return sum(line[0] == "-" for line in self.lines)

    @property
    def header(self) -> list[str]:
        old, new = _quoted(f"a/{self.path}"), _quoted(f"b/{self.path}")
        header = [f"diff --git {old} {new}\n"]
        mode = "100755" if self.mode & 0o100 else "100644"
        if self.before is None:
            old = "/dev/null"
            header.append(f"new file mode {mode}\n")
        if self.after is None:
            new = "/dev/null"
            header.append(f"deleted file mode {mode}\n")
        if self.binary:
            header.append(f"Binary files {old} and {new} differ\n")
        elif self.lines:
            header += [f"{mark} {name}" + "\t" * (" " in name) + "\n" for mark, name in (("---", old), ("+++", new))]
        return header


def changes(work: Lineage) -> list[Change]:
    """List what `crew apply` changes in the files as the run found them. The report and `crew diff` show these."""
    modes = work.boards[0].started.modes
    found = [
        Change.between(work.content, path, work.before.get(path), after)
        for path, after in sorted(work.after.items())
        if after != work.before.get(path)
    ]
    return [replace(each, mode=modes.get(each.path, new_file_mode(each.after or b""))) for each in found]


def _split(content: bytes | None) -> list[str]:
    """Split content into lines at line feeds alone, as git does."""
    return re.findall(r"[^\n]*\n|[^\n]+", (content or b"").decode(errors="surrogateescape"))


def _hunks(before: bytes | None, after: bytes | None) -> list[str]:
    old, new = _split(before), _split(after)
    if before and after and max(len(old), len(new)) > LONGEST_COMPARED and shutil.which("git"):
        with temporary_folder() as name:
            Path(name, "old").write_bytes(before)
            Path(name, "new").write_bytes(after)
            patch = git(Path(name), "diff", "--no-index", "--text", "old", "new", fails_with=2)
        return list(dropwhile(lambda line: not line.startswith("@@"), _split(patch)))
    lines = []
    for line in list(difflib.unified_diff(old, new))[2:]:
        lines += [line] if line.endswith("\n") else [line + "\n", "\\ No newline at end of file\n"]
    return lines


def _literal(content: bytes) -> list[str]:
    """Return a whole file in git's form for binary patches: deflated, in base 85, each line led by its length."""
    packed = zlib.compress(content)
    chunks = [packed[start : start + 52] for start in range(0, len(packed), 52)]
    letters = string.ascii_uppercase + string.ascii_lowercase
    lines = [f"{letters[len(chunk) - 1]}{base64.b85encode(chunk, pad=True).decode()}\n" for chunk in chunks]
    return [f"literal {len(content)}\n", *lines, "\n"]


def _blob(content: bytes | None) -> str:
    return "0" * 40 if content is None else hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()


def _quoted(name: str) -> str:
    escaped = re.sub(r'["\\\x00-\x1f\x7f]', lambda found: f"\\{ord(found[0]):03o}", name)
    return name if escaped == name else f'"{escaped}"'
