"""Tests that follow from the spec's examples, and from properties that any such code should have."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any

from crewboard import Context

from .._plan import criteria_of
from ..python._repairs import declared_names, name_of_test
from ..python._source import is_python, tree_of
from ..python._tests import tests_in


def with_derived_tests(context: Context, path: str, source: str) -> str:
    """Add a test for each example that the file does not have, and one for each property that an example can show."""
    examples = [each for criterion in criteria_of(context) for each in criterion.get("examples", ())]
    examples = [each for each in examples if is_python("\n".join(_lines(each)))]
    written = ast.unparse(tree_of(source))
    tests = {
        name_of_test(each["call"], ()) + f"_{number}" * bool(each.get("given")): _lines(each)
        for number, each in enumerate(examples, 1)
        if not (each["call"] in written and not each.get("given"))
    }
    for example in reversed(examples):
        tests.update(_properties(example, declared_names(context)))
    if not (new := {name: lines for name, lines in tests.items() if name not in tests_in(source)}):
        return source
    context.note(f"added to {path} the tests that follow from the spec's examples: {', '.join(new)}")
    functions = [f"def {name}():\n" + "".join(f"    {line}\n" for line in lines) for name, lines in new.items()]
    return "\n\n".join([source.rstrip("\n") + "\n", *functions]).lstrip("\n")


def _lines(example: Mapping[str, Any]) -> list[str]:
    given = [ast.unparse(node) for node in tree_of(example.get("given", "")).body]
    return [*given, f"assert {example['call']} == {as_expected(example['returns'])}"]


def as_expected(value: str) -> str:
    """Write a value as a test should expect it. Floats may differ in their last digits."""
    parsed = tree_of(value).body
    node = parsed[0].value if parsed and isinstance(parsed[0], ast.Expr) else None
    parts = node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
    numbers = [getattr(getattr(each, "operand", each), "value", None) for each in parts]
    is_inexact = all(isinstance(each, int | float) for each in numbers) and float in map(type, numbers)
    return f"pytest.approx({value})" if is_inexact else value


def _properties(example: Mapping[str, Any], declared: Mapping[str, str]) -> Iterator[tuple[str, list[str]]]:
    """Yield tests of general properties. Each also asserts the example's value, so none rests on a property alone."""
    lines = _lines(example)
    match tree_of("\n".join(lines)).body:
        case [ast.Assign(value=ast.Call(func=ast.Name(id=made))), _, _, *_] if made in declared:
            yield name_of_test(f"a second {made} shares nothing with the first", ()), [*lines, "", *lines]
        case [ast.Assert(test=ast.Compare(left=ast.Call(func=ast.Name(id=name), args=[first, *rest], keywords=[])))]:
            if isinstance(first, ast.List | ast.Dict | ast.Set) and name in declared:
                call = f"{name}({', '.join(['given', *map(ast.unparse, rest)])})"
                claims = [f"{call} == {as_expected(example['returns'])}", f"given == {ast.unparse(first)}"]
                body = [f"given = {ast.unparse(first)}", *(f"assert {claim}" for claim in claims)]
                yield name_of_test(f"{name} leaves its argument unchanged", ()), body
