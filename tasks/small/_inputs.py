"""New inputs that resemble known ones. They come with no expected value: they only tell implementations apart."""

import ast
import random
from collections.abc import Iterable, Iterator
from typing import Any

from ..python._source import Definition, Function, definitions, tree_of
from ..python._tests import tests_in

Script = tuple[str, ...]
"""Statements, of which the last is an expression."""

_CALLS, _SEQUENCES, _TRIES_FOR_EACH = 60, 16, 8


def new_inputs(tests: Iterable[str], modules: Iterable[str]) -> list[Script]:
    """Vary the arguments of the tests' plain calls, and the steps of the others, always in the same way."""
    trees, sources = list(map(tree_of, modules)), list(tests)
    declared = [node for tree in trees for node in tree.body if isinstance(node, Definition)]
    functions = {node.name for node in declared if isinstance(node, Function)}
    calls = [call for source in sources for call in _literal_calls(tree_of(source), functions)]
    methods = {node.name for tree in trees for name, node in definitions(tree) if "." in name}
    sequences = [
        sequence
        for source in sources
        for test in tests_in(source).values()
        for sequence in _sequences(test.node.body, methods)
    ]
    distinct = sorted(set(sequences))
    return [*_variations(calls), *random.Random(0).sample(distinct, min(len(distinct), _SEQUENCES))]


def _literal_calls(tree: ast.AST, functions: set[str]) -> list[ast.Call]:
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in functions
        if node.args and not node.keywords and all(map(_is_literal, node.args))
    ]


def _variations(calls: list[ast.Call]) -> list[Script]:
    known = sorted({ast.unparse(call): call for call in calls}.items())
    found = dict.fromkeys(source for source, _ in known)
    chance = random.Random(0)
    for turn in range(_CALLS * _TRIES_FOR_EACH if known else 0):
        call = known[turn % len(known)][1]
        arguments = [ast.literal_eval(each) for each in call.args]
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(len(arguments))
            arguments[place] = _vary(arguments[place], chance)
        found[f"{ast.unparse(call.func)}({', '.join(map(repr, arguments))})"] = None
        if len(found) == len(known) + _CALLS:
            break
    return [(call,) for call in found]


def _sequences(body: list[ast.stmt], methods: set[str]) -> Iterator[Script]:
    """Yield the steps up to each asserted call of a method, each time with one earlier call left out or repeated."""
    steps: list[str] = []
    calls: list[int] = []
    for node in body:
        found = (each for each in ast.walk(node) if isinstance(each, ast.Call))
        call = next(
            (each for each in found if isinstance(each.func, ast.Attribute) and each.func.attr in methods), None
        )
        if isinstance(node, ast.Assert) and call:
            for place in calls:
                yield (*steps[:place], *steps[place + 1 :], ast.unparse(call))
                yield (*steps[: place + 1], *steps[place:], ast.unparse(call))
        if isinstance(node, ast.Assign | ast.Expr) or (isinstance(node, ast.Assert) and call):
            calls += [len(steps)] * bool(call)
            steps.append(ast.unparse(call if call and isinstance(node, ast.Assert) else node))


def _is_literal(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return False
    return True


def _vary(value: Any, chance: random.Random) -> Any:
    """Change a value slightly. Its type, sign and alphabet stay and nothing is emptied, as specs seldom cover that."""
    match value:
        case bool():
            return not value
        case int() | float() if value:
            moved = abs(value) + chance.choice([-2, -1, 1, 2, abs(value)])
            return (moved if moved > 0 else abs(value)) * (1 if value > 0 else -1)
        case str() if value:
            return "".join(_rearranged(list(value), chance))
        case list() if value:
            items = _rearranged(value, chance)
            if chance.random() < 0.3:
                place = chance.randrange(len(items))
                items[place] = _vary(items[place], chance)
            return items
        case tuple() if value:
            place = chance.randrange(len(value))
            return (*value[:place], _vary(value[place], chance), *value[place + 1 :])
        case dict() if value:
            key = chance.choice(list(value))
            return {**value, key: _vary(value[key], chance)}
    return value


def _rearranged(items: list[Any], chance: random.Random) -> list[Any]:
    place = chance.randrange(len(items))
    return chance.choice([
        chance.sample(items, len(items)),
        [*items[:place], *items[place + 1 :]] or [*items],
        [*items[:place], chance.choice(items), *items[place:]],
    ])  # fmt: skip
