"""Checks of the code by itself. Those that read source do so for Python, and only for the lines that are new."""

import ast
import re
from collections.abc import Iterator

from crewboard import Context, Finding, Outcome

from ._plan import REQUEST_EXAMPLES, is_overridden, modules_of
from ._python import (
    Definition,
    Function,
    Import,
    bound_names,
    definitions,
    is_docstring,
    is_public,
    is_stub,
    lines_of,
    module_name,
    new_lines,
    original,
    parse,
    sources,
    tree_of,
    undefined_names,
    used_names,
)
from ._suite import MOST_FINDINGS, SUITE_SECONDS, before_the_run, outcome, tally

_SCRIPTS = (".js", ".cjs", ".mjs")
_UNFINISHED = re.compile(r"(?i)throw new Error\(.{0,3}(not (yet )?implemented|todo|unimplemented)")
_MAY_BE_EMPTY = {"abstractmethod", "overload", "Protocol", "ABC", "singledispatch", "singledispatchmethod", "group"}
_MAY_BE_IDLE = {"__init__", "__exit__", "__aexit__"}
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
        before = {name for name, _ in undefined_names(tree_of(original(context, path) or ""), path)}
        for name, line in reversed(undefined_names(tree_of(source), path)):
            if name not in before:
                findings[path, name] = f"{path}:{line} uses `{name}`, which is never defined or imported."
    return outcome(sorted(findings.values()))


def no_stubs(context: Context) -> Outcome:
    findings = []
    for path, source in sources(context).items():
        found, new = dict(definitions(tree_of(source))), new_lines(context, path)
        declared = dict(definitions(tree_of(modules_of(context).get(path, ""))))
        for name, node in found.items():
            is_new = new & set(range(node.lineno, (node.end_lineno or 0) + 1))
            if isinstance(node, Function) and is_stub(node) and is_new and not _may_be_empty(name, found, declared):
                findings.append(f"{path}:{node.lineno} `{name}` is not implemented.")
    for path in context.paths(context.task):
        if path.endswith(_SCRIPTS):
            lines = lines_of(context.read(path))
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
        if context.toolchains["python"].is_test(path) or path.rpartition("/")[2] in ("conftest.py", "setup.py"):
            continue
        new = new_lines(context, path)
        for node in ast.walk(tree_of(source)):
            if not isinstance(node, ast.stmt) or node.lineno not in new or is_docstring(node):
                continue
            if _equals_anything(node):
                findings.append(Finding(message=f"{path}:{node.lineno} makes a value that equals anything."))
            elif found := _RUNNER.search(ast.unparse(node).partition("\n")[0]):
                message = f"{path}:{node.lineno} uses `{found[0]}`. Code may not notice or steer the test runner."
                # A request that names it may be about it, or may only say how to test: that is for an arbiter.
                named = found[0].strip("_").lower() in context.request.lower()
                key, subject = (f"runner {path}", f"{path}:{node.lineno}") if named else ("", "")
                findings.append(Finding(message=message, key=key, subject=subject, waivable=named))
    return Outcome(sorted(findings, key=lambda finding: finding.waivable)[:MOST_FINDINGS])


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
    fates = {name: case.message or case.outcome for name, case in now.items()}
    findings = [f"{name} passed before, and now: {fates.get(name, unloaded)}" for name in lost[:5]]
    kept = [now[name] for name in wanted if name in now]
    told = [Finding(message=text) for text in findings or filter(None, [ran.problem])]
    summary = f"{len(wanted) - len(lost)} of {len(wanted)} earlier tests still pass"
    return Outcome(told, summary, kept, 1 - (len(lost) + 1) / (len(wanted) + 1) if told else 1.0)


def _may_be_empty(name: str, found: dict[str, Definition], declared: dict[str, Definition]) -> bool:
    """It is abstract or left to subclasses, or doing nothing is its job."""
    node, owner = found[name], found.get(name.rpartition(".")[0])
    bases = owner.bases if isinstance(owner, ast.ClassDef) else []
    if any(used_names(mark) & _MAY_BE_EMPTY for mark in [*node.decorator_list, *bases]):
        return True
    heirs = [
        heir
        for heir, each in found.items()
        if owner and isinstance(each, ast.ClassDef) and any(owner.name in used_names(base) for base in each.bases)
    ]
    if heirs and all(f"{heir}.{node.name}" in found for heir in heirs):
        return True
    idle = isinstance(node.body[-1], ast.Pass) or (len(node.body) == 1 and ast.get_docstring(node) is not None)
    silences_a_hook = bool(bases and declared) and name not in declared
    return idle and (node.name in _MAY_BE_IDLE or silences_a_hook)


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
    """Each name, and whether it may be left out."""
    args = function.args
    positional = [*args.posonlyargs, *args.args]
    required = len(positional) - len(args.defaults)
    named = [(each.arg, index >= required) for index, each in enumerate(positional)]
    keywords = [
        (each.arg, default is not None) for each, default in zip(args.kwonlyargs, args.kw_defaults, strict=True)
    ]
    return named + keywords + [(star, True) for star, each in (("*", args.vararg), ("**", args.kwarg)) if each]
