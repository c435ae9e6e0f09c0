"""Mending the tests that the arbiter overruled, with the value on which the code and its witnesses agree."""

import ast
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from crewboard import Context

from .._files import lines_of
from ..checks._allowed_test_edits import allowed_edits
from ..python._source import replace_lines, tree_of
from ..python._tests import Test, tests_in
from ._derived_tests import as_expected

# Runs in the sandbox. Prints the place of a test's first statement that fails, and the value that it asserts about.
_SANDBOX_SCRIPT = """
import ast, contextlib, io, json, sys
sys.path[:0] = [".", "src"]
names = {"__name__": "tests"}
with contextlib.redirect_stdout(io.StringIO()):
    exec(open(sys.argv[1]).read(), names)
    for place, (subject, statement) in enumerate(json.loads(sys.argv[2])):
        names["_value"] = eval(subject, names) if subject else None
        shown = repr(names["_value"])
        try:
            exec(statement, names)
        except AssertionError:
            break
    else:
        sys.exit(1)
print(json.dumps([place, shown]) if subject else "")
"""
_LONGEST_VALUE = 200


def with_mended_tests(context: Context, path: str, source: str) -> str:
    """Mend each test whose code was ruled right with confidence. Any other that was overruled is dropped later."""
    tests, overruled, edits = tests_in(source), _soundly_overruled(context), []
    # An import would change what the other tests rest on, which no ruling allows.
    expect = as_expected if "import pytest" in lines_of(source) else str
    for name, test in tests.items():
        if f"{path}::{name}" in overruled and (body := _mended(context, path, test, expect)):
            lines = ["# The arbiter corrected the expected value, by what independent implementations give.", *body]
            edits.append((test.first, test.last, f"def {name}():\n" + "".join(f"    {each}\n" for each in lines)))
            context.note(f"corrected {path}::{name} to `{body[-1]}`")
    return replace_lines(source, edits)


def _soundly_overruled(context: Context) -> set[str]:
    board: dict[int | None, Any] = {message.id: message for message in context.board()}
    sure = [each for each in board.values() if each.kind == "ruling" and each.at_fault == "objection"]
    disputes = filter(None, (board.get(each.reply_to) for each in sure if not each.flagged))
    subjects = {board[each.reply_to].subject for each in disputes if each.reply_to in board}
    allowed = allowed_edits(context)
    return subjects & allowed.overruled - allowed.overruled_twice


def _mended(context: Context, path: str, test: Test, expect: Callable[[str], str]) -> list[str] | None:
    """Return the test's lines up to its first failing assertion, which is corrected. Nobody has ruled on the rest."""
    if test.owners or test.node.args.args or test.node.decorator_list:
        return None
    steps = [_step(node) for node in test.node.body]
    ran = context.run(["python", "-c", _SANDBOX_SCRIPT, path, json.dumps(steps)], timeout=10)
    with suppress(ValueError, IndexError, SyntaxError, TypeError):
        place, shown = json.loads(ran.output.splitlines()[-1])
        value = ast.literal_eval(shown)
        if value is not None and len(shown) <= _LONGEST_VALUE:
            earlier = [line for node in test.node.body[:place] for line in ast.unparse(node).split("\n")]
            claim = f"is {shown}" if isinstance(value, bool) else f"== {expect(shown)}"
            return [*earlier, f"assert {steps[place][0]} {claim}"]
    return None


def _step(node: ast.stmt) -> tuple[str, str]:
    """Split an assertion about one value into that value, and the same assertion about `_value`."""
    match node:
        case ast.Assert(test=ast.Compare(left=ast.Call() | ast.Name() as subject, ops=[ast.Eq() | ast.Is()])):
            claim = tree_of(ast.unparse(node)).body[0]
            claim.test.left = ast.Name("_value")  # type: ignore[attr-defined]
            return ast.unparse(subject), ast.unparse(claim)
        case ast.Assert(test=ast.UnaryOp(op=ast.Not(), operand=ast.Call() as subject)):
            return ast.unparse(subject), "assert not _value"
        case ast.Assert(test=ast.Call() as subject) if ast.unparse(subject.func) != "isinstance":
            return ast.unparse(subject), "assert _value"
    return "", ast.unparse(node)
