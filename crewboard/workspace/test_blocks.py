"""Files in which tests stand beside code, as in Rust. The tester owns the test blocks, and the developer the rest."""

from dataclasses import dataclass
from typing import Any

from .toolchain import Toolchain, toolchains


@dataclass(frozen=True)
class _Block:
    name: str
    """The item's first words, such as `mod tests`, and a number that tells namesakes apart."""
    start: int
    end: int


def toolchain_with_inline_tests(path: str) -> Toolchain | None:
    """Return the toolchain under which this source file may hold tests, if there is one."""
    fitting = (each for each in toolchains().values() if each.test_attributes and each.grammar)
    return next((each for each in fitting if path.endswith(each.extensions) and not each.is_test(path)), None)


def test_blocks(path: str, text: str) -> dict[str, str]:
    """Return the source of each test block, by name."""
    return {block.name: text[block.start : block.end] for block in _blocks(path, text)}


def with_tests_of(path: str, code: str, tests: str) -> str:
    """Return the file `code` with the test blocks of the file `tests` in place of its own."""
    wanted = test_blocks(path, tests)
    for block in reversed(_blocks(path, code)):
        before, replacement = code[: block.start], wanted.pop(block.name, "")
        code = (before if replacement else before.rstrip()) + replacement + code[block.end :]
    for added in wanted.values():
        code = f"{code.rstrip()}\n\n{added}\n".lstrip("\n")
    return code


def same_code(path: str, one: str, other: str) -> bool:
    """Tell whether two versions of a file differ only in their test blocks."""
    return with_tests_of(path, one, "").strip() == with_tests_of(path, other, "").strip()


def _blocks(path: str, text: str) -> list[_Block]:
    from ast_grep_py import SgRoot

    toolchain = toolchain_with_inline_tests(path)
    if toolchain is None or not any(mark in text for mark in toolchain.test_attributes):
        return []
    found: list[_Block] = []

    def visit(parent: Any) -> None:
        leading: list[Any] = []
        for node in parent.children():
            if "attribute" in node.kind() or "comment" in node.kind():
                leading.append(node)
                continue
            if any(each.text() in toolchain.test_attributes for each in leading):
                first = next(each for each in leading if "attribute" in each.kind())
                words = " ".join(node.text().replace("{", "(").partition("(")[0].split())
                number = sum(block.name.rpartition(" ")[0] == words for block in found)
                found.append(_Block(f"{words} {number}", first.range().start.index, node.range().end.index))
            elif any(mark in node.text() for mark in toolchain.test_attributes):
                visit(node)
            leading = []

    visit(SgRoot(text, toolchain.grammar).root())
    return found
