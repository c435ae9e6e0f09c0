"""Imports that work only because the sandbox has pytest, and so would fail for the code's user."""

import ast
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from crewboard import Context, Finding, Outcome

from .._files import is_test_file, original, original_paths, text_of
from .._outcomes import NO_PYTHON
from .._plan import spec_of
from .._request import demands
from ._source import sources, tree_of, used_names

_COME_WITH_PYTEST = {"pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments"}
_MANIFEST = re.compile(
    r"(.*/)?(pyproject\.toml|setup\.(py|cfg)|Pipfile|environment\.ya?ml"
    r"|requirements(?!.*(dev|test|lint|doc))[\w./-]*\.(txt|in))"
)


def declares_imports(context: Context) -> Outcome:
    """New code imports none of the packages that come with pytest, unless the project or the spec depends on it."""
    code = {path: source for path, source in sources(context).items() if _is_code(context, path)}
    if not code:
        return Outcome(not_run=NO_PYTHON)
    template = (
        "{}:{} imports `{}`, which is here only because pytest needs it, and would be missing for a user. "
        "Do without it, or declare it as a dependency if the request allows one."
    )
    findings = [
        Finding(
            message=template.format(path, line, name), key=f"undeclared {path} {name}", subject=path, contestable=True
        )
        for path, source in code.items()
        for name, line in dict(_needed(tree_of(source))).items()
        if name in _COME_WITH_PYTEST and not _is_provided(context, name)
    ]
    return Outcome(findings)


def _is_code(context: Context, path: str) -> bool:
    parts = PurePosixPath(path).parts
    return not is_test_file(context, path) and {"conftest.py", "tests", "test", "testing"}.isdisjoint(parts)


def _needed(node: ast.AST) -> Iterator[tuple[str, int]]:
    """Yield the top-level name and the line of each import that the code cannot do without."""
    if isinstance(node, ast.Import):
        yield from ((each.name.partition(".")[0], node.lineno) for each in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        yield node.module.partition(".")[0], node.lineno
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Try):
        is_optional = any(
            not each.type or used_names(each.type) & {"ImportError", "ModuleNotFoundError"} for each in node.handlers
        )
        children = [each for each in children if not (is_optional and each in node.body)]
    elif isinstance(node, ast.If) and "TYPE_CHECKING" in used_names(node.test):
        children = list(node.orelse)
    for child in children:
        yield from _needed(child)


def _is_provided(context: Context, name: str) -> bool:
    paths, word = context.paths(), re.compile(rf"(?im)(^|[\"'\s]){name.lstrip('_')}\s*($|[\"'\[<>=!~;])")
    if any(
        name in (*PurePosixPath(path).parts[:2], PurePosixPath(path).stem) for path in paths if path.endswith(".py")
    ):
        return True
    declared = [text_of(context, path) or "" for path in paths if _MANIFEST.fullmatch(path)]
    if any(map(word.search, [*declared, *spec_of(context).get("packages", ())])):
        return True
    if any(re.search(rf"(?i)\b(use|using|with) (the )?`?{name}\b", clause) for clause in demands(context.request)):
        return True
    earlier = (
        original(context, path) or ""
        for path in original_paths(context)
        if path.endswith(".py") and _is_code(context, path)
    )
    return any(name in dict(_needed(tree_of(source))) for source in earlier if name in source)
