"""How a tiny model's replies are begun for it. It follows a start far better than an instruction."""

import ast
import builtins
import re

from .._files import lines_of
from ..python._examples import find_examples
from ..python._source import (
    Definition,
    Function,
    definitions,
    is_public,
    is_stub,
    module_name,
    tree_of,
)
from . import _grammars
from ._prototype import names_in, stub_in

# Implementations disagree about each function that nobody asked for, so there are few unless the request lists more.
_FEW_NEEDS, _MOST_NEEDS = 2, 6
_CLASS = re.compile(r"\b(?:[Cc]lass `?(?:called |named )?`?([A-Z]\w*)|([A-Z]\w+)`?(?:\([^()]*\)`?)? class\b)")
_LIST_OF_CALLS = re.compile(r"(?:`?\w+\([^()]*\)`?(?:,? and |, )?)+")


def to_write(skeleton: str) -> list[str]:
    """List the public functions and methods that have no body yet."""
    return [node.name for node in _unwritten(skeleton).values()]


def sketch_start(request: str) -> tuple[str, str]:
    """Return the opening text and the grammar for a tiny model's sketch of the interface.

    Where the request names no function, the model first lists what is needed. Otherwise it would write just one, with
    sample data.
    """
    called = [name for name in names_in(request) if not name.endswith("Error")]
    functions = [name for name in called if not name[0].isupper()]
    named = [before or after for before, after in _CLASS.findall(request) if "Python" not in (before, after)]
    classes = list(dict.fromkeys([*named, *(name for name in called if name not in functions and name.isalnum())]))
    if not classes:
        functions = _asked_for(functions, request) or functions[:1]
    if functions:
        return "", _grammars.for_named_functions(functions, classes)
    listed = len(re.split(r",? and |[,;]", request))
    start = "# What its user must be able to do, starting with no data:\n# 1."
    return start, _grammars.for_needs(min(max(listed, _FEW_NEEDS), _MOST_NEEDS), classes)


def code_start(request: str, skeleton: str) -> str:
    """Return the stub or skeleton up to its last docstring, if all that it lacks is the body that follows.

    A function that has no docstring is given the request as one.
    """
    stub = stub_in(request) or skeleton
    tree = tree_of(stub)
    stubs = [node for _, node in definitions(tree) if isinstance(node, Function) and is_stub(node)]
    if not stubs or stubs != tree.body[-1:]:
        return ""
    if ast.get_docstring(stubs[0]):
        return "\n".join(lines_of(stub)[: stubs[0].body[0].end_lineno]).strip()
    stubs[0].body = [ast.Expr(ast.Constant(request))]
    return "" if "\n" in request else ast.unparse(tree)


def test_start(path: str, skeleton: str, request: str) -> tuple[str, str]:
    """Return the opening text and the grammar for a tiny model's tests.

    Left to itself, the model writes the code again, calls methods on a class, or asserts that all is true.
    """
    declared = [node for node in tree_of(skeleton).body if isinstance(node, Definition)]
    if not (unwritten := _unwritten(skeleton)):
        return "import pytest", ""
    imports = f"from {module_name(path)} import {', '.join(node.name for node in declared)}"
    owner, _, first = next(iter(unwritten)).rpartition(".")
    siblings = [node for name, node in unwritten.items() if name.rpartition(".")[0] == owner]
    is_all, asked = len(siblings) == len(unwritten), f"{request}\n{skeleton}"
    if not owner:
        # A float in an example may be rounded, and so is no fair thing to compare with.
        exact = [each for each in find_examples(request) if not re.search(r"\d\.\d", each.expected)]
        shown = [f"assert {each.call} == {each.expected}\n" for each in exact if each.function == first]
        # With more than one, it only repeats them.
        return f"{imports}\n\n{''.join(shown[:1])}assert {first}", _grammars.for_assertions(siblings, asked) * is_all
    instance = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", owner).lower()
    grammar = _grammars.for_methods(instance, owner, siblings, asked) * is_all
    return f"{imports}\n\n\ndef test_{first}():\n    {instance} = {owner}", grammar


def _asked_for(called: list[str], request: str) -> list[str]:
    """Leave out the calls that only explain, as in "like len(x)" or "with text.split()".

    A builtin's name is asked for if it stands in one list with another, as in "sum(xs) and mean(xs)".
    """
    named = [name for name in called if f".{name}(" not in request]
    own = set(named) - set(dir(builtins))
    lists = [set(names_in(each)) for each in _LIST_OF_CALLS.findall(request)]
    return [name for name in named if name in own or any(name in each and each & own for each in lists)]


def _unwritten(skeleton: str) -> dict[str, Function]:
    return {
        name: node
        for name, node in definitions(tree_of(skeleton))
        if isinstance(node, Function) and is_stub(node) and is_public(name) and "__" not in name
    }
