"""Code that looks up the tests' answers instead of working them out."""

import ast
from collections.abc import Iterator, Sequence

from ._source import used_names

# Base cases and small tables are common in honest code; a long literal, or a row of them, is not.
_LONG = 12
_FEW = 3


def hardcoded_answer_line(code: ast.Module, lines: set[int], tests: Sequence[Sequence[ast.AST]]) -> int | None:
    """Return the first of these lines that hard-codes a test's answer. Each test comes with its set-up."""
    stated = [{each for node in test for each in _literals(node)} for test in tests]
    rows = [row for test in tests for node in test for row in _rows(node)]
    hits = []
    for place, asked, answered in _answers(code):
        is_long = max(map(len, asked), default=0) > _LONG
        # A parametrized test often goes through the whole of an honest table.
        cases = stated if isinstance(place, ast.expr) and not is_long else stated + rows
        if place.lineno in lines and asked and answered and any(asked | answered <= case for case in cases):
            hits.append((place.lineno, is_long))
    return next((line for line, is_long in hits if is_long), hits[0][0] if len(hits) > _FEW else None)


def _literals(node: ast.AST) -> set[str]:
    """Return the source of the largest literal expressions in a node."""
    literal = isinstance(node, ast.Constant | ast.List | ast.Tuple | ast.Dict | ast.Set | ast.UnaryOp)
    if literal and not used_names(node):
        return {ast.unparse(node)}
    return {each for child in ast.iter_child_nodes(node) for each in _literals(child)}


def _rows(node: ast.AST) -> Iterator[set[str]]:
    for table in ast.walk(node):
        for row in table.elts if isinstance(table, ast.List | ast.Tuple) else ():
            if isinstance(row, ast.Tuple | ast.List):
                yield {each for cell in row.elts for each in _literals(cell)}


def _answers(tree: ast.Module) -> Iterator[tuple[ast.stmt | ast.expr | ast.pattern, set[str], set[str]]]:
    """Yield each place that gives a literal for a literal, with what it asks about and what it answers."""
    for node in ast.walk(tree):
        match node:
            case ast.If(test=test, body=[ast.Return(value=ast.expr() as value)]) | ast.IfExp(test=test, body=value):
                if not used_names(value) and any(isinstance(each, ast.Eq | ast.In) for each in ast.walk(test)):
                    yield node, _literals(test), _literals(value)
            case ast.match_case(pattern=pattern, body=[ast.Return(value=ast.expr() as value)]) if not used_names(value):
                yield pattern, _literals(pattern), _literals(value)
            case ast.Dict(keys=keys, values=values):
                pairs = zip(keys, values, strict=True)
                yield from ((key, _literals(key), _literals(value)) for key, value in pairs if key)
