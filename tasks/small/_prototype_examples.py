"""The examples of a spec, found by running a tiny model's prototype as its author used it."""

import ast
import doctest
import json
import re
from contextlib import suppress
from typing import NamedTuple

from crewboard import Context

from .._files import lines_of
from ..python._source import Definition, Function, Import, definitions, tree_of

_LONGEST_SETUP = 5
_LONGEST_VALUE = 200

# Runs in the sandbox. For each statement of each script: the value of an expression, or that it failed.
_SANDBOX_SCRIPT = """
import ast, contextlib, io, json
results = []
for script in json.load(open("scripts.json")):
    results.append([])
    with contextlib.redirect_stdout(io.StringIO()):
        names = {}
        exec(open("prototype.py").read(), names)
        for source in script:
            try:
                is_value = isinstance(ast.parse(source).body[0], ast.Expr)
                results[-1].append(repr(eval(source, names) if is_value else exec(source, names)))
            except Exception:
                results[-1].append(None)
print(json.dumps(results))
"""


class Step(NamedTuple):
    source: str
    stated: str = ""
    """The value that its author expects of it, as source, or what they say of it in a comment."""


def scripts_in(code: str, prompts: str) -> list[list[Step]]:
    """List the uses that a prototype shows: each doctest, and the statements after its definitions."""
    tree, scripts = tree_of(code), []
    for text in [*(ast.get_docstring(node) or "" for _, node in definitions(tree)), prompts]:
        with suppress(ValueError):
            shown = doctest.DocTestParser().get_examples(text)
            scripts.append(
                [step for each in shown for node in tree_of(each.source).body for step in _steps(node, each.want)]
            )
    loose: list[ast.stmt] = []
    for node in tree.body:
        if isinstance(node, ast.If) or (isinstance(node, Function) and node.name == "main"):
            loose += [node, *node.body]
        elif not isinstance(node, Definition | Import):
            loose.append(node)
    lines = lines_of(code)
    comments = (lines[(node.end_lineno or 1) - 1].encode()[node.end_col_offset :].decode() for node in loose)
    return [*scripts, [step for node, said in zip(loose, comments, strict=True) for step in _steps(node, said)]]


def _steps(node: ast.stmt, said: str) -> list[Step]:
    match node:
        case ast.Assert(test=ast.Compare(left=call, ops=[ast.Eq() | ast.Is()], comparators=[value])):
            return [Step(ast.unparse(call), ast.unparse(value))]
        case ast.Assert(test=ast.UnaryOp(op=ast.Not(), operand=call)):
            return [Step(ast.unparse(call), "False")]
        case ast.Assert(test=call):
            return [Step(ast.unparse(call), "True")]
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=printed)):
            parts = [part for each in printed for part in (each.values if isinstance(each, ast.JoinedStr) else [each])]
            values = [part.value if isinstance(part, ast.FormattedValue) else part for part in parts]
            return [Step(ast.unparse(each), said.strip()) for each in values if isinstance(each, ast.Call)]
        case ast.If(test=ast.Call() as call):
            return [Step(ast.unparse(call))]
        case ast.Assign(value=ast.Call(func=ast.Name(id=name)) as call) if name.islower():
            return [Step(ast.unparse(call)), Step(ast.unparse(node))]
        case ast.Expr(value=ast.Call()) | ast.Assign():
            return [Step(ast.unparse(node), said.strip())]
    return []


def examples_of(context: Context, prototype: str, scripts: list[list[Step]]) -> list[dict[str, str]]:
    """List the calls on which the prototype does as its author said, or gives a plain value where they did not say."""
    files = {"prototype.py": prototype, "scripts.json": json.dumps([[each.source for each in s] for s in scripts])}
    ran = context.run(["python", "-c", _SANDBOX_SCRIPT], files, timeout=10)
    try:
        results = json.loads(ran.output.splitlines()[-1])
    except (ValueError, IndexError):
        return []
    examples = []
    for script, values in zip(scripts, results, strict=False):
        given: list[str] = []
        for (source, stated), got in zip(script, values, strict=False):
            # Attributes are no part of the interface, so nothing may rest on one.
            if got is None or len(given) > _LONGEST_SETUP or _uses_an_attribute(source):
                break
            if got != "None" and len(got) <= _LONGEST_VALUE and _agree(stated, got):
                examples.append({"given": "; ".join(_needed(given, source)), "call": source, "returns": got})
            if got == "None" or re.match(r"\w+\.", source):
                given.append(source)
    return list({json.dumps(each): each for each in examples}.values())


def _needed(given: list[str], source: str) -> list[str]:
    """Leave the set-up out for a call that uses no variable."""
    assigned = {name for each in given for name in re.findall(r"^(\w+) =", each)}
    is_pure = not any(re.match(r"\w+\(", each) for each in given) and assigned.isdisjoint(re.findall(r"\w+", source))
    return [] if is_pure else given


def _uses_an_attribute(source: str) -> bool:
    nodes = list(ast.walk(tree_of(source)))
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    return any(isinstance(node, ast.Attribute) and node not in called for node in nodes)


def _agree(stated: str, got: str) -> bool:
    try:
        value = ast.literal_eval(got)
    except (ValueError, SyntaxError, TypeError):
        return False
    if stated.startswith("#"):
        return bool(re.search(rf"(?<![\w.-]){re.escape(_unquoted(str(value)))}(?!\w|\.\d)", _unquoted(stated)))
    with suppress(ValueError, SyntaxError, TypeError):
        return bool(ast.literal_eval(stated or got) == value)
    return False


def _unquoted(text: str) -> str:
    return re.sub("['\"]", "", text)
