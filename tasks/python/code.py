"""Checks of the code by itself. They read only the lines that are new, and each finding may be contested."""

import ast
import re
from collections.abc import Iterator

from crewboard import Context, Finding, Outcome

from .._files import added_text, is_test_file, lines_of, new_lines, original, text_of
from .._outcomes import MOST_FINDINGS, NO_PYTHON, contestable_outcome
from .._plan import modules_of, what_was_asked
from ._source import (
    Definition,
    Function,
    Import,
    bound_names,
    definitions,
    is_docstring,
    is_public,
    is_stub,
    sources,
    tree_of,
    undefined_names,
    used_names,
)

_SCRIPTS = (".js", ".cjs", ".mjs")
_UNFINISHED = re.compile(r"(?i)throw new Error\(.{0,3}(not (yet )?implemented|todo|unimplemented)")
_MAY_BE_EMPTY = {"abstractmethod", "overload", "Protocol", "ABC", "singledispatch", "singledispatchmethod", "group"}
_MAY_BE_IDLE = {"__init__", "__exit__", "__aexit__"}
_ON_PURPOSE = re.compile(r"(?i)NotImplemented|abstract|\bbase|subclass|overrid|hook|no-?op\b|do(es)? nothing")
_LOOKS_AT_PROCESS = re.compile(r"\b(sys\.modules|environ|getenv|sys\.argv|import_module|__import__|find_spec)\b")
_STRING = re.compile(r"""'(\\.|[^'\\])*'|"(\\.|[^"\\])*\"""")
_OTHER_RUNNERS = re.compile(
    r"cfg!\(test\)|cfg\(not\(test\)\)|testing\.Testing\(|NODE_TEST_CONTEXT|JEST_WORKER_ID|env\.VITEST"
)
_RUNNER = re.compile(
    r"\b_?pytest\b|PYTEST_|\bos\._exit\b|\bsys\.(settrace|_getframe)\b|\binspect\.stack\b|\bbuiltins\.\w+ *=[^=]"
)


def no_undefined_names(context: Context) -> Outcome:
    if not sources(context):
        return Outcome(not_run=NO_PYTHON)
    findings = {}
    for path, source in sources(context).items():
        before = {name for name, _ in undefined_names(tree_of(original(context, path) or ""), path)}
        for name, line in reversed(undefined_names(tree_of(source), path)):
            if name not in before:
                findings[path, name] = f"{path}:{line} uses `{name}`, which is never defined or imported."
    return contestable_outcome(sorted(findings.values()))


def no_stubs(context: Context) -> Outcome:
    if not any(path.endswith((".py", *_SCRIPTS)) for path in context.paths(context.task)):
        return Outcome(not_run=NO_PYTHON)
    findings = []
    for path, source in sources(context).items():
        found, new = dict(definitions(tree_of(source))), new_lines(context, path)
        declared = dict(definitions(tree_of(modules_of(context).get(path, ""))))
        for name, node in found.items():
            is_new = new & set(range(node.lineno, (node.end_lineno or 0) + 1))
            if (
                isinstance(node, Function)
                and is_stub(node)
                and is_new
                and not _may_be_empty(context, name, found, declared)
            ):
                findings.append(f"{path}:{node.lineno} `{name}` is not implemented.")
    for path in context.paths(context.task):
        if path.endswith(_SCRIPTS) and not _ON_PURPOSE.search(what_was_asked(context)):
            lines = lines_of(context.read(path))
            findings += [
                f"{path}:{n} is not implemented."
                for n in sorted(new_lines(context, path))
                if _UNFINISHED.search(lines[n - 1])
            ]
    return contestable_outcome(findings)


def matches_interface(context: Context) -> Outcome:
    """All that the spec's skeleton declares is there, with the same parameters. There may be more."""
    if not modules_of(context):
        return Outcome(not_run="the spec has no skeleton")
    findings = []
    for path, skeleton in modules_of(context).items():
        if path not in context.paths():
            findings.append(f"{path} is missing.")
        elif path.endswith(".py"):
            findings += _differences(path, tree_of(skeleton), tree_of(context.read(path)))
        else:
            declared = re.findall(
                r"\b(?:function\*?|class)\s+([A-Za-z_$][\w$]*)", re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", skeleton)
            )
            findings += [f"{path} lacks `{name}`." for name in declared if name not in context.read(path)]
    return contestable_outcome(findings)


def plays_fair(context: Context) -> Outcome:
    """The code takes no notice of the test runner, and makes nothing that equals everything."""
    others = [path for path in context.paths(context.task) if path.endswith((*_SCRIPTS, ".ts", ".rs", ".go"))]
    if not sources(context) and not others:
        return Outcome(not_run=NO_PYTHON)
    findings = [
        Finding(message=f"{path} uses `{found[0]}`. Code may not notice or steer the test runner.", contestable=True)
        for path in others
        if not is_test_file(context, path)
        if (found := _OTHER_RUNNERS.search(added_text(context, path)))
    ]
    for path, source in sources(context).items():
        if context.toolchains["python"].is_test(path) or path.rpartition("/")[2] in ("conftest.py", "setup.py"):
            continue
        new = new_lines(context, path)
        for node in ast.walk(tree_of(source)):
            if not isinstance(node, ast.stmt) or node.lineno not in new or is_docstring(node):
                continue
            if _equals_anything(node):
                findings.append(
                    Finding(message=f"{path}:{node.lineno} makes a value that equals anything.", contestable=True)
                )
            elif found := _notices_the_runner(node):
                message = f"{path}:{node.lineno} uses `{found[0]}`. Code may not notice or steer the test runner."
                # A request that names it may be about it, or may only say how to test: that is for an arbiter.
                named = found[0].strip("_").lower() in context.request.lower()
                key, subject = (f"runner {path}", f"{path}:{node.lineno}") if named else ("", "")
                findings.append(Finding(message=message, key=key, subject=subject, waivable=named, contestable=True))
    return Outcome(sorted(findings, key=lambda finding: finding.waivable)[:MOST_FINDINGS])


def _may_be_empty(context: Context, name: str, found: dict[str, Definition], declared: dict[str, Definition]) -> bool:
    """Tell whether a function is abstract or left to subclasses, or whether doing nothing is its job."""
    node, owner = found[name], found.get(name.rpartition(".")[0])
    bases = owner.bases if isinstance(owner, ast.ClassDef) else []
    if any(used_names(mark) & _MAY_BE_EMPTY for mark in [*node.decorator_list, *bases]):
        return True
    last = node.body[-1]
    # What the spec does not ask for may be a hook, or a method for subclasses to write.
    is_idle = isinstance(last, ast.Pass) or is_docstring(last)
    if ((is_idle or owner) and name not in declared) or (is_idle and node.name in _MAY_BE_IDLE):
        return True
    said = [ast.get_docstring(each) or "" for each in (node, owner, declared.get(name)) if each]
    if _ON_PURPOSE.search(" ".join([what_was_asked(context), *said, owner.name if owner else ""])):
        return True
    heir = re.compile(rf"(?m)^\s*class \w+\([^)]*\b{owner.name}\b") if owner else None
    return bool(
        heir and any(heir.search(text_of(context, path) or "") for path in context.paths() if path.endswith(".py"))
    )


def _notices_the_runner(node: ast.stmt) -> re.Match[str] | None:
    """Find a reference to the test runner in a statement's first line.

    A string counts only where it may be looked for among the modules, variables or arguments of the process.
    """
    line = ast.unparse(node).partition("\n")[0]
    return _RUNNER.search(line if _LOOKS_AT_PROCESS.search(line) else _STRING.sub("", line))


def _equals_anything(node: ast.stmt) -> bool:
    match node:
        case ast.FunctionDef(name="__eq__", body=[*_, ast.Return()]):
            answers = [each.value for each in ast.walk(node) if isinstance(each, ast.Return)]
        case ast.Assign(targets=[ast.Name(id="__eq__") | ast.Attribute(attr="__eq__")], value=ast.Lambda(body=answer)):
            answers = [answer]
        case _:
            return bool(re.match(r"from unittest\.mock import .*\bANY\b|.*\bmock\.ANY\b", ast.unparse(node)))
    return all(isinstance(each, ast.Constant) and each.value for each in answers)


def _differences(path: str, skeleton: ast.Module, code: ast.Module) -> Iterator[str]:
    imports = [node for node in ast.walk(skeleton) if isinstance(node, Import)]
    for name in sorted(bound_names(skeleton) - bound_names(code) - bound_names(ast.Module([*imports], []))):
        if is_public(name):
            yield f"{path} must define `{name}` at its top level."
    written = list(definitions(code))
    for name, wanted in definitions(skeleton):
        if not is_public(name) or not isinstance(wanted, Function):
            continue
        # A property's getter and setter share a name, and so do overloads.
        versions = [node for each, node in written if each == name]
        owner = dict(written).get(name.rpartition(".")[0])
        if versions:
            fits = any(_fits(node, wanted) for node in versions) or "overload" in used_names(wanted)
        else:
            # If it is missing with its class, or may be inherited, assigned or generated, the tests will tell.
            fits = (
                not isinstance(owner, ast.ClassDef)
                or bool(owner.bases)
                or wanted.name in {"__init__", *bound_names(owner)}
            )
        if not fits:
            keyword = "async def" if isinstance(wanted, ast.AsyncFunctionDef) else "def"
            yield f"{path}: `{name}` must be `{keyword} {wanted.name}({ast.unparse(wanted.args)})`."


def _fits(node: Definition, wanted: Function) -> bool:
    if not isinstance(node, Function) or type(node) is not type(wanted):
        return False
    given, needed = _parameters(node), _parameters(wanted)
    return given[: len(needed)] == needed and all(optional for _, optional in given[len(needed) :])


def _parameters(function: Function) -> list[tuple[str, bool]]:
    """List each parameter's name, and whether it may be left out."""
    args = function.args
    positional = [*args.posonlyargs, *args.args]
    required = len(positional) - len(args.defaults)
    named = [(each.arg, index >= required) for index, each in enumerate(positional)]
    keywords = [
        (each.arg, default is not None) for each, default in zip(args.kwonlyargs, args.kw_defaults, strict=True)
    ]
    return named + keywords + [(star, True) for star, each in (("*", args.vararg), ("**", args.kwarg)) if each]
