"""How a tiny model's replies are begun for it. It follows a start far better than an instruction."""

import ast
import re

from .._files import lines_of
from ..python._examples import find_examples
from ..python._source import (
    Definition,
    Function,
    bound_names,
    definitions,
    is_public,
    is_stub,
    module_name,
    tree_of,
)
from ._prototype import names_in, stub_in


def to_write(skeleton: str) -> list[str]:
    """The public functions and methods that have no body yet."""
    found = definitions(tree_of(skeleton))
    return [
        node.name
        for name, node in found
        if isinstance(node, Function) and is_stub(node) and is_public(name) and "__" not in name
    ]


def sketch_start(request: str) -> str:
    """Where the request names no function, it first lists what is needed. Otherwise it writes one, with sample data."""
    return "" if names_in(request) else "# What its user must be able to do, starting with no data:\n# 1."


def code_start(request: str, skeleton: str) -> str:
    """Return the stub or skeleton up to its last docstring, if all that it lacks is the body that follows."""
    stub = stub_in(request) or skeleton
    tree = tree_of(stub)
    stubs = [node for _, node in definitions(tree) if isinstance(node, Function) and is_stub(node)]
    if not stubs or stubs != tree.body[-1:] or not ast.get_docstring(stubs[0]):
        return ""
    return "\n".join(lines_of(stub)[: stubs[0].body[0].end_lineno]).strip()


def test_start(path: str, skeleton: str, request: str) -> str:
    """Left to itself, it writes the code again, calls methods on a class, or asserts that all is true."""
    declared = [node for node in tree_of(skeleton).body if isinstance(node, Definition)]
    if not declared or not to_write(skeleton):
        return "import pytest"
    imports = f"from {module_name(path)} import {', '.join(node.name for node in declared)}"
    first = to_write(skeleton)[0]
    owner = next(
        (node.name for node in declared if isinstance(node, ast.ClassDef) and first in bound_names(node)), None
    )
    if owner is None:
        # A float in an example may be rounded, and so is no fair thing to compare with.
        exact = [each for each in find_examples(request) if not re.search(r"\d\.\d", each.expected)]
        shown = [f"assert {each.call} == {each.expected}\n" for each in exact if each.function == first]
        # With more than one, it only repeats them.
        return f"{imports}\n\n{''.join(shown[:1])}assert {first}"
    instance = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", owner).lower()
    return f"{imports}\n\n\ndef test_{first}():\n    {instance} = {owner}"
