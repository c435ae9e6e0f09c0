"""The tests in a file, the criteria that they name, and how a run of them is told."""

import ast
import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from crewboard import Context, Finding, Outcome, TestRun

from ._python import Function, definitions, first_line, original, sources, tree_of

SUITE_SECONDS = 600
_MOST_FINDINGS = 8
_CRITERION = re.compile(r"(?<![A-Za-z0-9])(?:C|(?<=_)c)(\d+)(?![a-z0-9])")


@dataclass(frozen=True)
class Test:
    node: Function
    first: int
    """Its first line, with any decorators and the comments right above."""
    text: str

    @property
    def last(self) -> int:
        return self.node.end_lineno or self.first

    @property
    def code(self) -> str:
        """The same for two tests that differ only in layout and comments."""
        return ast.unparse(self.node)

    @property
    def covers(self) -> tuple[str, ...]:
        comments = re.findall(r"#.*", self.text)
        return criteria_named(" ".join([self.node.name, ast.get_docstring(self.node) or "", *comments]))


def criteria_named(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(f"C{number}" for number in _CRITERION.findall(text)))


def tests_in(source: str) -> dict[str, Test]:
    """By name as pytest gives it, such as `TestLogin::test_lockout`."""
    lines, found = source.split("\n"), {}
    for name, node in definitions(tree_of(source)):
        if isinstance(node, Function) and node.name.startswith("test"):
            first = first_line(node)
            while first > 1 and lines[first - 2].lstrip().startswith("#"):
                first -= 1
            found[name.replace(".", "::")] = Test(node, first, "\n".join(lines[first - 1 : node.end_lineno]) + "\n")
    return found


def own_tests(context: Context) -> dict[str, Test]:
    """By id, the Python tests that the task at hand wrote or changed."""
    found: dict[str, Test] = {}
    for path in filter(context.toolchains["python"].is_test, sources(context)):
        before = {test.code for test in tests_in(original(context, path) or "").values()}
        found |= {
            f"{path}::{name}": test for name, test in tests_in(context.read(path)).items() if test.code not in before
        }
    return found


def test_files(context: Context) -> list[str]:
    toolchains = context.toolchains.values()
    return [path for path in context.paths(context.task) if any(each.is_test(path) for each in toolchains)]


def without_parameters(test_id: str) -> str:
    return test_id.partition("[")[0] if ".py::" in test_id else test_id


def point_key(test_id: str, code: str) -> str:
    """A test that is mended makes a new claim."""
    return hashlib.sha256(f"{without_parameters(test_id)}\n{code}".encode()).hexdigest()[:12]


def outcome(faults: Iterable[str]) -> Outcome:
    return Outcome([Finding(message=fault) for fault in list(faults)[:_MOST_FINDINGS]])


def tally(ran: TestRun) -> str:
    return ran.problem or f"{sum(case.outcome == 'passed' for case in ran.cases)} of {len(ran.cases)} tests pass"


def before_the_run(context: Context) -> Mapping[str, str | None]:
    """The changes that take the visible files back to what they were."""
    touched = {path for message in context.board() if message.kind == "submission" for path in message.files}
    return {path: original(context, path) for path in touched | set(context.paths(context.task))}
