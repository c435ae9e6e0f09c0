"""Differences between two versions of a file, in the form that `git apply` and `patch -p1` take."""

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from ..workspace.tree import new_file_mode
from .lineage import Lineage

# difflib is quadratic at worst. A longer file gets one hunk, from its first change to its last.
LONGEST_COMPARED = 20_000
CONTEXT = 3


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
        """The hunks. Each line has its mark and its own line end; bytes that are not UTF-8 stand as surrogates."""
        if self.binary:
            return []
        lines = []
        for line in _hunks(_split(self.before), _split(self.after)):
            lines += [line] if line.endswith("\n") else [line + "\n", "\\ No newline at end of file\n"]
        return lines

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
    modes = work.boards[0].started.modes
    found = [
        Change.between(work.content, path, work.before.get(path), after)
        for path, after in sorted(work.after.items())
        if after != work.before.get(path)
    ]
    return [replace(each, mode=modes.get(each.path, new_file_mode(each.after or b""))) for each in found]


def _split(content: bytes | None) -> list[str]:
    """At line feeds alone, as git does."""
    return re.findall(r"[^\n]*\n|[^\n]+", (content or b"").decode(errors="surrogateescape"))


def _hunks(old: list[str], new: list[str]) -> list[str]:
    if max(len(old), len(new)) <= LONGEST_COMPARED or not (old and new):
        return list(difflib.unified_diff(old, new))[2:]
    shared = min(len(old), len(new))
    head = next((n for n in range(shared) if old[n] != new[n]), shared)
    tail = next((n for n in range(shared - head) if old[-1 - n] != new[-1 - n]), shared - head)
    start, old_end, new_end = max(0, head - CONTEXT), len(old) - tail, len(new) - tail
    body = [" " + line for line in old[start:head]]
    body += ["-" + line for line in old[head:old_end]] + ["+" + line for line in new[head:new_end]]
    body += [" " + line for line in old[old_end : old_end + CONTEXT]]
    before, after = (sum(line[0] != mark for line in body) for mark in "+-")
    return [f"@@ -{start + 1},{before} +{start + 1},{after} @@\n", *body]


def _quoted(name: str) -> str:
    escaped = re.sub(r'["\\\x00-\x1f\x7f]', lambda found: f"\\{ord(found[0]):03o}", name)
    return name if escaped == name else f'"{escaped}"'
