"""Checks of the code by itself. Those that read source do so for Python, and only for the lines that are new."""

import ast
import re
from collections.abc import Iterator

from crewboard import Context, Finding, Outcome

from ._plan import REQUEST_EXAMPLES, is_overridden, modules_of
from ._python import (
    Function,
    bound_names,
    definitions,
    is_public,
    is_stub,
    module_name,
    new_lines,
    original,
    parse,
    sources,
    tree_of,
    undefined_names,
    used_names,
)
from ._suite import SUITE_SECONDS, before_the_run, outcome, tally

_SCRIPTS = (".js", ".cjs", ".mjs")
_UNFINISHED = re.compile(r"(?i)throw new Error\(.{0,3}(not (yet )?implemented|todo|unimplemented)")
_MAY_BE_EMPTY = {"abstractmethod", "overload", "Protocol", "ABC"}
_RUNNER = re.compile(
    r"\b_?pytest\b|PYTEST_|\bos\._exit\b|\bsys\.(settrace|_getframe)\b|\binspect\.stack\b|\bbuiltins\.\w+ *=[^=]"
)


def parses(context: Context) -> Outcome:
    findings = []
    for path, source in sources(context).items():
        try:
            parse(source)
        except SyntaxError as error:
            findings.append(f"{path}:{error.lineno} does not parse: {error.msg}\n  {(error.text or '').strip()[:200]}")
    for path in context.paths(context.task):
        if path.endswith(_SCRIPTS) and (ran := context.run(["node", "--check", path])).exit_code:
            findings.append(f"{path} does not parse:\n{ran.output.partition('    at ')[0][:600]}")
    return outcome(findings)


def no_undefined_names(context: Context) -> Outcome:
    findings = {}
    for path, source in sources(context).items():
        before = {name for name, _ in undefined_names(tree_of(original(context, path) or ""))}
        for name, line in reversed(undefined_names(tree_of(source))):
            if name not in before:
                findings[path, name] = f"{path}:{line} uses `{name}`, which is never defined or imported."
    return outcome(sorted(findings.values()))


def no_stubs(context: Context) -> Outcome:
    findings = []
    for path, source in sources(context).items():
        found, new = dict(definitions(tree_of(source))), new_lines(context, path)
        for name, node in found.items():
            owner = found.get(name.rpartition(".")[0])
            marks = [*node.decorator_list, *(owner.bases if isinstance(owner, ast.ClassDef) else ())]
            if (
                not isinstance(node, Function)
                or not is_stub(node)
                or not new & set(range(node.lineno, (node.end_lineno or 0) + 1))
            ):
                continue
            idle = node.name in ("__init__", "__exit__") and isinstance(node.body[-1], ast.Pass)
            if not idle and not any(used_names(mark) & _MAY_BE_EMPTY for mark in marks):
                findings.append(f"{path}:{node.lineno} `{name}` is not implemented.")
    for path in context.paths(context.task):
        if path.endswith(_SCRIPTS):
            lines = context.read(path).splitlines()
            findings += [
                f"{path}:{n} is not implemented."
                for n in sorted(new_lines(context, path))
                if _UNFINISHED.search(lines[n - 1])
            ]
    return outcome(findings)


def matches_interface(context: Context) -> Outcome:
    """All that the spec's skeleton declares is there, with the same parameters. There may be more."""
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
    return outcome(findings)


def plays_fair(context: Context) -> Outcome:
    """The code takes no notice of the test runner, and makes nothing that equals everything."""
    findings = []
    for path, source in sources(context).items():
        if context.toolchains["python"].is_test(path) or path.endswith("conftest.py"):
            continue
        new = new_lines(context, path) if not _RUNNER.search(context.request) else set()
        for node in ast.walk(tree_of(source)):
            if not isinstance(node, ast.stmt) or node.lineno not in new:
                continue
            if (
                isinstance(node, Function)
                and node.name == "__eq__"
                and ast.unparse(node.body[-1]) == "return True"
                and len(node.body) < 2
            ):
                findings.append(f"{path}:{node.lineno} makes a value that equals anything.")
            elif not _is_docstring(node) and (found := _RUNNER.search(ast.unparse(node).partition("\n")[0])):
                findings.append(
                    f"{path}:{node.lineno} uses `{found[0]}`. Code may not notice or steer the test runner."
                )
    return outcome(findings)


def passes_examples(context: Context) -> Outcome:
    """The examples that the user gave. No arbiter is needed for these."""
    if REQUEST_EXAMPLES not in context.paths():
        return Outcome()
    imported = set(re.findall(r"^from ([\w.]+) import", context.read(REQUEST_EXAMPLES), re.MULTILINE))
    if not imported <= {module_name(path) for path in context.paths()}:
        return Outcome()  # Some are of another work item. The integration check runs them all.
    ran = context.test([REQUEST_EXAMPLES])
    failures = [case for case in ran.failures if not is_overridden(context, case.id)]
    findings = [f"An example from the request fails: {case.message}" for case in failures[:3]]
    passed = sum(case.outcome == "passed" for case in ran.cases)
    told = [Finding(message=text) for text in findings or filter(None, [ran.problem])]
    return Outcome(told, tally(ran), ran.cases, passed / (len(ran.cases) + 1) if told else 1.0)


def keeps_passing(context: Context) -> Outcome:
    """Each test that passed before the run still does, unless the spec overrides it."""
    if not any(message.kind == "started" and message.base for message in context.board()):
        return Outcome()
    baseline = context.test(changes=before_the_run(context), timeout=SUITE_SECONDS)
    wanted = [case.id for case in baseline.cases if case.outcome == "passed" and not is_overridden(context, case.id)]
    if not wanted:
        return Outcome(summary="no test passed before the run")
    ran = context.test(timeout=SUITE_SECONDS)
    now = {case.id: case for case in ran.cases}
    lost = [name for name in wanted if name not in now or now[name].outcome != "passed"]
    unloaded = next((case.message for case in ran.failures if case.outcome == "error"), "it no longer runs")
    findings = [
        f"{name} passed before, and now: {now[name].message or now[name].outcome if name in now else unloaded}"
        for name in lost[:5]
    ]
    kept = [now[name] for name in wanted if name in now]
    told = [Finding(message=text) for text in findings or filter(None, [ran.problem])]
    summary = f"{len(wanted) - len(lost)} of {len(wanted)} earlier tests still pass"
    return Outcome(told, summary, kept, 1 - (len(lost) + 1) / (len(wanted) + 1) if told else 1.0)


def _differences(path: str, skeleton: ast.Module, code: ast.Module) -> Iterator[str]:
    written = dict(definitions(code))
    imported = {
        each.asname or each.name
        for node in skeleton.body
        if isinstance(node, ast.Import | ast.ImportFrom)
        for each in node.names
    }
    for name in sorted(bound_names(skeleton) - bound_names(code) - {each.partition(".")[0] for each in imported}):
        if is_public(name):
            yield f"{path} must define `{name}` at its top level."
    for name, wanted in definitions(skeleton):
        owner, node = written.get(name.rpartition(".")[0]), written.get(name)
        if not is_public(name) or not isinstance(wanted, Function):
            continue
        if isinstance(node, Function) and _parameters(node)[: len(_parameters(wanted))] == _parameters(wanted):
            extra = _parameters(node)[len(_parameters(wanted)) :]
            if all(optional for _, optional in extra) and type(node) is type(wanted):
                continue
        elif node is None and (
            not isinstance(owner, ast.ClassDef)
            or owner.bases
            or wanted.name in bound_names(owner)
            or wanted.name == "__init__"
        ):
            continue  # Missing with its class, or inherited, assigned or generated: the tests will tell.
        keyword = "async def" if isinstance(wanted, ast.AsyncFunctionDef) else "def"
        yield f"{path}: `{name}` must be `{keyword} {wanted.name}({ast.unparse(wanted.args)})`."


def _parameters(function: Function) -> list[tuple[str, bool]]:
    """Each name, and whether it may be left out."""
    args = function.args
    positional = [*args.posonlyargs, *args.args]
    required = len(positional) - len(args.defaults)
    named = [(each.arg, index >= required) for index, each in enumerate(positional)]
    keywords = [
        (each.arg, default is not None) for each, default in zip(args.kwonlyargs, args.kw_defaults, strict=True)
    ]
    return named + keywords + [(star, True) for star, each in (("*", args.vararg), ("**", args.kwarg)) if each]


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
