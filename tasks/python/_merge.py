"""An earlier test file with as much of a later one as is allowed."""

import ast
from collections.abc import Iterator, Set
from dataclasses import dataclass

from .._files import lines_of
from ._source import Definition, Import, first_line, replace_lines, tree_of
from ._test_set_up import holds_tests, is_test, pieces, tables_in
from ._tests import tests_in

Edit = tuple[int, int, str]


@dataclass(frozen=True)
class Allowed:
    changed: Set[str]
    """The tests to take from the later file, by name."""
    dropped: Set[str]
    frozen: Set[str]
    """The pieces and rows of set-up that may neither come nor go."""


def merged(before: str, now: str, allowed: Allowed) -> str:
    merge = _Merge(before, now, allowed)
    edits = [*merge.imports(), *merge.bodies(tree_of(before), tree_of(now), "")]
    text = replace_lines(before, edits).rstrip("\n") + "\n"
    while "\n\n\n\n" in text and "\n\n\n\n" not in before:
        text = text.replace("\n\n\n\n", "\n\n\n")
    return text


class _Merge:
    def __init__(self, before: str, now: str, allowed: Allowed) -> None:
        self._old, self._new, self._allowed = tree_of(before), tree_of(now), allowed
        self._old_tests, self._new_tests = tests_in(before), tests_in(now)
        self._lines, self._tables = lines_of(now), tables_in(self._old) | tables_in(self._new)

    def imports(self) -> Iterator[Edit]:
        old = [node for node in self._old.body if isinstance(node, Import)]
        known = {piece.text for node in old for piece in pieces(node)} | self._allowed.frozen
        new = [piece.text for node in self._new.body if isinstance(node, Import) for piece in pieces(node)]
        added = [f"{text}\n" for text in new if text not in known and "__future__" not in text]
        last = (old[-1].end_lineno or 0) if old else 0
        yield last + 1, last, "".join(added)

    def bodies(self, old: ast.Module | ast.ClassDef, new: ast.Module | ast.ClassDef, prefix: str) -> Iterator[Edit]:
        """Yield the edits for a module or class. A new statement keeps its place before the one that may need it."""
        indent, gap = " " * old.body[0].col_offset, "\n" if prefix else "\n\n"
        known = {_identity(node): node for node in old.body}
        later = {_identity(node): node for node in new.body}
        added: list[str] = []
        for node in new.body:
            earlier, name = known.get(_identity(node)), prefix + _identity(node)
            if earlier is None:
                if (prefix or not isinstance(node, Import)) and self._may_add(node):
                    added.append(self._text(node, name, indent))
                continue
            first = self._old_tests[name].first if name in self._old_tests else first_line(earlier)
            yield first, first - 1, "".join(text + gap for text in added)
            added = []
            if isinstance(earlier, ast.ClassDef) and isinstance(node, ast.ClassDef) and holds_tests(earlier):
                yield from self.bodies(earlier, node, f"{name}::")
            elif node is later[_identity(node)] and (name in self._allowed.changed or self._may_replace(earlier, node)):
                yield first, earlier.end_lineno or first, self._text(node, name, indent)
        for identity, node in known.items():
            if prefix + identity in self._allowed.dropped:
                test = self._old_tests[prefix + identity]
                yield test.first, test.last, ""
            elif isinstance(node, ast.ClassDef) and identity not in later:
                yield from self.bodies(node, ast.Module([], []), f"{prefix}{identity}::")
        emptied = prefix and not added and all(prefix + each in self._allowed.dropped for each in known)
        end = old.body[-1].end_lineno or 0
        yield end + 1, end, f"{indent}pass\n" if emptied else "".join(gap + text for text in added)

    def _content(self, node: ast.stmt) -> set[str]:
        return {each for piece in pieces(node, self._tables) for each in (piece.text, *piece.rows)}

    def _may_add(self, node: ast.stmt) -> bool:
        content = self._content(node)
        return bool(content) and not content & self._allowed.frozen

    def _may_replace(self, earlier: ast.stmt, node: ast.stmt) -> bool:
        difference = self._content(earlier) ^ self._content(node)
        return not is_test(earlier) and bool(difference) and not difference & self._allowed.frozen

    def _text(self, node: ast.stmt, name: str, indent: str) -> str:
        if node.col_offset != len(indent):
            return "".join(f"{indent}{line}\n" for line in ast.unparse(node).split("\n"))
        if name in self._new_tests:
            return self._new_tests[name].text
        return "\n".join(self._lines[first_line(node) - 1 : node.end_lineno]) + "\n"


def _identity(node: ast.stmt) -> str:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        return ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target) + " ="
    return node.name if isinstance(node, Definition) else ast.unparse(node)
