"""Repairs to a tiny model's code. Given a function up to its docstring, it can no longer write imports above it."""

import ast
import importlib

from crewboard import Context

from .._files import original
from ..python._repairs import with_imports, write_if_sound
from ..python._source import called_names, sources, tree_of, undefined_names

# The first that has a name is taken to be its home.
_USUAL_MODULES = ("collections", "dataclasses", "datetime", "math", "itertools", "functools", "fractions", "decimal")


def repair_small_code(context: Context) -> None:
    """Import the classes and functions that new modules use from the usual standard modules."""
    for path, source in sources(context).items():
        tree = tree_of(source)
        missing = {name for name, _ in undefined_names(tree, path)}
        homes = {name: home for name in missing if (home := _module_defining(name, tree))}
        if homes and original(context, path) is None:
            write_if_sound(context, path, with_imports(context, path, source, homes))


def _module_defining(name: str, tree: ast.Module) -> str:
    attributes = [
        node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute) and ast.unparse(node.value) == name
    ]
    decorates = any(name in map(ast.unparse, getattr(node, "decorator_list", ())) for node in ast.walk(tree))
    for module in map(importlib.import_module, _USUAL_MODULES):
        if callable(found := getattr(module, name, None)) and all(hasattr(found, each) for each in attributes):
            is_the_module = name == module.__name__ and attributes and all(hasattr(module, a) for a in attributes)
            if not is_the_module and (attributes or decorates or name in called_names(tree)):
                return module.__name__
    return ""
