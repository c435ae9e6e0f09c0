"""Whether a test failed by an assertion, and whether it ever gets as far as one."""

import re
from collections.abc import Collection
from typing import Any

from crewboard import Context, TestCase

from .._files import is_test_file
from .._test_ids import file_of
from ._new_tests import run_with_change
from ._syntax import grammar_of, walk

# The words of the runners themselves. A test may well be about something that is called a timeout.
TIMED_OUT = re.compile(
    r"an endless loop or wait\?|Exceeded timeout of|[Tt]est timed out|Timeout of \d+ms exceeded"
    r"|Failed: Timeout [>(]|\bTimeoutExpired: "
)
_QUOTED_LINE = re.compile(r"\A\S+:\d+: .*\n")
_ASSERTION = re.compile(r"(?i)assert|\bexpect(ed)?\b|did not (raise|panic|warn)|^Failed\b|\bUnexpected success")
_EXCEPTION = re.compile(r"(?!\w*Assertion|Error: expect)[\w.]*(Error|Exception)\b")
_ASSERTING_CALL = re.compile(
    r"(await )?(\w+\.)*_?(assert\w*|expect|raises|warns|require\.[A-Z]\w*)\b"
    r"|.*\.should\.|t\.(is|deepEqual|equal|throws)\("
)
_FAILS = {
    "python": "(_ for _ in ()).throw(AssertionError())",
    "javascript": "((() => { throw new Error('reached'); })())",
    "typescript": "((() => { throw new Error('reached'); })() as any)",
    "tsx": "((() => { throw new Error('reached'); })() as any)",
}


def failed_an_assertion(case: TestCase) -> bool:
    """Tell a test that compared a result and found it wrong from one that merely crashed."""
    said = _QUOTED_LINE.sub("", case.message)
    if case.outcome != "failed" or TIMED_OUT.search(said):
        return False
    if file_of(case.id).endswith(".go"):
        return "panic:" not in said
    return bool(_ASSERTION.search(said)) and not _EXCEPTION.match(said)


def crashed_in_the_code(context: Context, case: TestCase) -> bool:
    """Tell whether an error came out of the project's code, rather than from a name that the test could not find."""
    if case.outcome != "failed" or TIMED_OUT.search(case.message):
        return False
    raised = re.search(r"^raised at (.+?):\d+", case.message, re.MULTILINE)
    return not is_test_file(context, raised[1]) if raised else "panic" in case.message


def never_asserting(context: Context, tests: Collection[str], targets: list[str]) -> set[str]:
    """Pick the tests that still pass when every assertion in their files is made to fail."""
    paths = {path for path in map(file_of, tests) if path in context.paths() and grammar_of(context, path)}
    changes = {path: _with_failing_assertions(grammar_of(context, path), context.read(path)) for path in paths}
    ran = run_with_change(context, targets, changes) if changes else None
    passing = [case.id for case in ran.cases if case.outcome == "passed"] if ran else []
    return {test for test in passing if test in tests and file_of(test) in paths}


def _with_failing_assertions(grammar: str, source: str) -> str:
    parts, position = [], 0
    for node, function in walk(grammar, source):
        if function is not None and node.range().start.index >= position and (found := _failing(node, grammar)):
            target, text = found
            parts += [source[position : target.range().start.index], text]
            position = target.range().end.index
    return "".join([*parts, source[position:]])


def _failing(node: Any, grammar: str) -> tuple[Any, str] | None:
    """If the node is an assertion, return the part of it that is to be replaced, and what makes it fail."""
    kind = node.kind()
    if kind == "assert_statement":
        return node, "assert False"
    if kind == "macro_invocation" and re.match(r"(debug_)?assert", node.text()):
        return node, f'{{ {node.text()}; if true {{ panic!("reached") }} }}'
    if grammar == "go":
        if kind == "if_statement" and re.search(r"\.(Error|Fatal|Fail)\w*\(", node.field("consequence").text()):
            return node.field("condition"), f"({node.field('condition').text()}) || true"
        is_assertion = kind == "expression_statement" and _ASSERTING_CALL.match(node.text())
        return (node, f"{node.text()}; t.Fail()") if is_assertion else None
    if kind in ("call", "call_expression") and grammar in _FAILS and _ASSERTING_CALL.match(node.text()):
        # A line that begins with a bracket would continue the one before it.
        return node, "void " * (grammar != "python") + _FAILS[grammar]
    return None
