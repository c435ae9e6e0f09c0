"""A spec read off Python source: the stub in a request, or the prototype that a tiny model sketched.

Of a prototype, only the interface and what it does on its own examples are kept. Nobody sees its code.
"""

import ast
import doctest
import json
import re
import sys
import textwrap
from contextlib import suppress
from typing import Any

from crewboard import Context, Mistake

from ..python._examples import find_examples
from .._language import language_of, shares_a_word
from ..python._source import Definition, Function, definitions, hollowed, is_public, is_stub, parse, tree_of, used_names

_FENCED = re.compile(r"```[^\n]*\n(.*?)\n\s*```", re.DOTALL)
_INTERACTIVE = {"input", "open", "main"}
_EXAMPLES_FOR_EACH = 2
_LONGEST_SETUP = 5

# Runs in the sandbox. For each statement of each script: the value of an expression, or that it failed.
_TRY = """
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

Script = list[tuple[str, str | None]]
"""Statements, each with the value that its author expects of it, if they said."""


def stub_in(request: str) -> str | None:
    """Source in the request that declares functions and leaves them to be written."""
    for source in _FENCED.findall(request) or [request]:
        functions = [node for _, node in definitions(tree_of(source)) if isinstance(node, Function)]
        if any(map(is_stub, functions)):
            return str(source)
    return None


def read(reply: str, context: Context) -> dict[str, Any]:
    """The fields of a spec. Raises `Mistake` if the reply, and the request without it, give none."""
    if language_of(context).name != "python":
        return {"goal": context.request, "conflict": "This model is too small to specify anything but Python."}
    if stub := stub_in(context.request):
        return _from_stub(stub, context.request)
    blocks = _FENCED.findall(reply)
    tree, prompts = _parse_leniently(blocks[0] if blocks else "")
    wanted = [node for node in tree.body if isinstance(node, Definition) and _belongs(node, tree)]
    if not wanted or not shares_a_word(context.request.encode("ascii", "ignore").decode(), reply):
        raise Mistake("Send one python code block with the function or class that the request asks for.")
    if any(isinstance(getattr(node, "targets", [None])[0], ast.Attribute) for node in tree.body):
        raise Mistake("Give the class a method that adds its data, and call that method in the example.")
    preamble = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    examples = _examples(
        context, ast.unparse(ast.Module([*preamble, *_constants(tree), *wanted], [])), _scripts(tree, prompts)
    )

    skeleton = _skeleton(preamble, wanted)
    criteria = [
        {
            "text": _summary(name, node),
            "examples": [each for each in examples if _is_of(each["call"], node)][:_EXAMPLES_FOR_EACH],
        }
        for name, node in definitions(tree_of(skeleton))
        if isinstance(node, Function) and not node.name.startswith("_")
    ]
    if not any(criterion["examples"] for criterion in criteria):
        raise Mistake("End with an example that calls it and prints the result.")
    return _spec(context.request, wanted[0].name, skeleton, criteria)


def _from_stub(stub: str, request: str) -> dict[str, Any]:
    tree, examples = tree_of(stub), find_examples(request)
    stubs = [(name, node) for name, node in definitions(tree) if isinstance(node, Function) and is_stub(node)]
    criteria = [
        {
            "text": f"`{name}` does what the request says.",
            "examples": [{"call": each.call, "returns": each.expected} for each in examples if each.function == name][
                :1
            ],
        }
        for name, node in stubs
        if not node.name.startswith("_")
    ]
    # The request stands beside the spec in every prompt, so its docstrings need not be said twice.
    for _, node in stubs:
        node.body = [ast.Expr(ast.Constant(...))]
    return _spec(request, stubs[0][0].partition(".")[0], ast.unparse(tree), criteria)


def _spec(request: str, main: str, skeleton: str, criteria: list[dict[str, Any]]) -> dict[str, Any]:
    named = re.search(r"\b[A-Za-z_]\w*\.py\b", _FENCED.sub("", request))
    stem = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", main).lower().removesuffix("_module")
    path = named[0] if named else f"{stem}{'_tools' * (stem in sys.stdlib_module_names)}.py"
    prose = _FENCED.sub("", request).strip()
    goal = (
        textwrap.shorten(prose.partition("\n")[0], 200)
        if (prose and prose != request.strip()) or "\n" in prose
        else prose
    )
    return {"goal": goal or main, "modules": [{"path": path, "skeleton": skeleton}], "criteria": criteria}


def _parse_leniently(source: str) -> tuple[ast.Module, str]:
    """The source up to any doctest prompts that stray outside a docstring, and those prompts."""
    code, prompt, rest = source.partition("\n>>> ")
    try:
        return parse(code), prompt + rest
    except SyntaxError as error:
        raise Mistake(f"The code does not parse: {error.msg} (line {error.lineno}).") from None


def _belongs(node: Definition, tree: ast.Module) -> bool:
    """Not a test, a demonstration, or one more variant of an earlier function."""
    earlier = [each.name for each in tree.body[: tree.body.index(node)] if isinstance(each, Function)]
    demonstrates = node.name in _INTERACTIVE or node.name.lower().startswith("test") or used_names(node) & _INTERACTIVE
    return not demonstrates and not any(node.name == name or node.name.startswith(f"{name}_") for name in earlier)


def _constants(tree: ast.Module) -> list[ast.stmt]:
    return [
        node
        for node in tree.body
        if isinstance(node, ast.Assign | ast.AnnAssign)
        and not any(isinstance(each, ast.Call) for each in ast.walk(node))
    ]


def _skeleton(preamble: list[Any], wanted: list[Definition]) -> str:
    tree = tree_of(hollowed(ast.unparse(ast.Module([node for node in wanted if is_public(node.name)], [])), "..."))
    for _, node in list(definitions(tree)):
        if isinstance(node, ast.ClassDef):
            node.body = [each for each in node.body if not isinstance(each, Definition) or is_public(each.name)]
        if text := ast.get_docstring(node):
            prose = re.split(r"\n\s*(?:>>>|Args:|Attributes:|Parameters|Example|:param)", "\n" + text)[0]
            node.body[:1] = [ast.Expr(ast.Constant(" ".join(prose.split())))] if prose.strip() else []
        node.body = node.body or [ast.Expr(ast.Constant(...))]
    for statement in preamble:
        statement.names = [each for each in statement.names if (each.asname or each.name) in used_names(tree)]
    return ast.unparse(ast.Module([*(each for each in preamble if each.names), *tree.body], []))


def _summary(name: str, node: Function) -> str:
    return f"`{name}`: {ast.get_docstring(node) or 'does what its name says.'}"


def _scripts(tree: ast.Module, prompts: str) -> list[Script]:
    """The uses that the prototype shows: each doctest, and the statements after its definitions."""
    scripts: list[Script] = []
    for text in [*(ast.get_docstring(node) or "" for _, node in definitions(tree)), prompts]:
        with suppress(ValueError):
            shown = doctest.DocTestParser().get_examples(text)
            scripts.append(
                [step for each in shown for node in tree_of(each.source).body for step in _steps(node, each.want)]
            )
    loose = [node for node in tree.body if not isinstance(node, Definition | ast.Import | ast.ImportFrom)]
    loose = [each for node in loose for each in ([node, *node.body] if isinstance(node, ast.If) else [node])]
    return [*scripts, [step for node in loose for step in _steps(node, "")]]


def _steps(node: ast.stmt, want: str) -> Script:
    match node:
        case ast.Assert(test=ast.Compare(left=call, ops=[ast.Eq() | ast.Is()], comparators=[value])):
            return [(ast.unparse(call), ast.unparse(value))]
        case ast.Assert(test=ast.UnaryOp(op=ast.Not(), operand=call)):
            return [(ast.unparse(call), "False")]
        case ast.Assert(test=call):
            return [(ast.unparse(call), "True")]
        case ast.Expr(value=ast.Call(func=ast.Name(id="print"), args=[shown])):
            return [(ast.unparse(shown), None)]
        case ast.If(test=ast.Call() as call):
            return [(ast.unparse(call), None)]
        case ast.Assign(value=ast.Call(func=ast.Name(id=name)) as call) if name.islower():
            return [(ast.unparse(call), None), (ast.unparse(node), None)]
        case ast.Expr(value=ast.Call()) | ast.Assign():
            return [(ast.unparse(node), want.strip() or None)]
    return []


def _examples(context: Context, prototype: str, scripts: list[Script]) -> list[dict[str, str]]:
    """Those on which the prototype does as its author said, or gives a plain value where they did not say."""
    files = {
        "prototype.py": prototype,
        "scripts.json": json.dumps([[each for each, _ in script] for script in scripts]),
    }
    ran = context.run(["python", "-c", _TRY], files, timeout=10)
    try:
        results = json.loads(ran.output.splitlines()[-1])
    except (ValueError, IndexError):
        raise Mistake("The code does not run. Use only the standard library.") from None
    examples = []
    for script, values in zip(scripts, results, strict=False):
        given: list[str] = []
        for (source, want), got in zip(script, values, strict=False):
            if got is None or len(given) > _LONGEST_SETUP:
                break
            if (
                got != "None"
                and _agree(want or got, got)
                and not re.search(r"\.\w+\b(?!\()", re.sub(r"'[^']*'|\d\.\d", "", source))
            ):
                examples.append({"given": "; ".join(given), "call": source, "returns": got})
            if got == "None" or re.match(r"\w+\.", source):
                given.append(source)
    return list({json.dumps(each): each for each in examples}.values())


def _agree(want: str, got: str) -> bool:
    with suppress(ValueError, SyntaxError, TypeError):
        return bool(ast.literal_eval(want) == ast.literal_eval(got))
    return False


def _is_of(call: str, function: Function) -> bool:
    return bool(re.match(rf"(\w+(\(.*\))?\.)?{function.name}\(", call))
