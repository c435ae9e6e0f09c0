"""New inputs that resemble known ones. They come with no expected value: they only tell implementations apart."""

import ast
import random
from collections.abc import Iterable
from typing import Any

_TRIES_FOR_EACH = 8


def literal_calls(tree: ast.AST, functions: Iterable[str]) -> list[ast.Call]:
    """The calls of those functions whose arguments are all positional literals."""
    wanted = set(functions)
    return [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in wanted
        if node.args and not node.keywords and all(map(_is_literal, node.args))
    ]


def variations(calls: list[ast.Call], count: int) -> list[str]:
    """The calls themselves, then up to `count` like them, as source. The same calls always give the same ones."""
    known = sorted({ast.unparse(call): call for call in calls}.items())
    found = dict.fromkeys(source for source, _ in known)
    chance = random.Random(0)
    for turn in range(count * _TRIES_FOR_EACH if known else 0):
        call = known[turn % len(known)][1]
        arguments = [ast.literal_eval(each) for each in call.args]
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(len(arguments))
            arguments[place] = _vary(arguments[place], chance)
        found[f"{ast.unparse(call.func)}({', '.join(map(repr, arguments))})"] = None
        if len(found) == len(known) + count:
            break
    return list(found)


def _is_literal(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return False
    return True


def _vary(value: Any, chance: random.Random) -> Any:
    """Types, signs and alphabets stay and nothing is emptied, as a spec seldom covers what lies beyond them."""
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
