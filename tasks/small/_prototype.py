"""A spec read off Python source: the stub in a request, or the prototype that a tiny model sketched.

Of a prototype, only the interface and what it does on its own examples are kept. Nobody sees its code.
"""

import ast
import keyword
import re
import sys
import textwrap
from typing import Any

from crewboard import Context, Mistake

from .._files import lines_of
from .._language import language_of, shares_a_word
from ..python._examples import find_examples
from ..python._source import (
    Definition,
    Function,
    Import,
    definitions,
    is_public,
    is_python,
    is_stub,
    tree_of,
    used_names,
    with_bodies_replaced,
)
from ..python.security import invented_credentials
from ._prototype_examples import examples_of, scripts_in

_FENCED = re.compile(r"```[^\n]*\n(.*?)\n\s*```", re.DOTALL)
_INTERACTIVE = {"input", "main"}
_EXAMPLES_FOR_EACH = 2


def stub_in(request: str) -> str | None:
    """Return the source in a request that declares functions and leaves them to be written, if there is any."""
    for source in _FENCED.findall(request) or [request]:
        functions = [node for _, node in definitions(tree_of(source)) if isinstance(node, Function)]
        if any(map(is_stub, functions)):
            return str(source)
    return None


def names_in(request: str) -> list[str]:
    """List the words that a request writes as calls, and so gives as the names of functions."""
    called = dict.fromkeys(re.findall(r"\b([A-Za-z_]\w+)\(", request, re.ASCII))
    return [name for name in called if not keyword.iskeyword(name)]


def read(reply: str, context: Context) -> dict[str, Any]:
    """Return the fields of a spec, from the request's stub or else the reply. Raises `Mistake` if neither gives any."""
    request = context.request
    if language_of(context).name != "python":
        return {"goal": request, "conflict": "This model is too small to specify anything but Python."}
    if stub := stub_in(request):
        return _from_stub(stub, request)
    source = _with_the_requests_name(next(iter(_FENCED.findall(reply)), ""), request)
    code, prompt, rest = source.partition("\n>>> ")  # A doctest may stray outside its docstring.
    code = _as_far_as_it_parses(code)
    tree = tree_of(code)
    defined = [node for node in tree.body if isinstance(node, Definition) and not _is_demonstration(node)]
    scripts = scripts_in(code, prompt + rest)
    wanted = _interface(defined, " ".join(step.source for script in scripts for step in script), request)
    if not wanted or not shares_a_word(request.encode("ascii", "ignore").decode(), reply):
        raise Mistake("Send one python code block with the function or class that the request asks for.")
    imports = [node for node in tree.body if isinstance(node, Import)]
    prototype = ast.Module([*imports, *_constants(tree), *defined], [])
    if any(invented_credentials(ast.Module([*wanted], []))):
        raise Mistake("It holds made-up credentials. Write a class that starts empty, and lets its user add the data.")

    examples = examples_of(context, ast.unparse(prototype), scripts)
    for node in wanted:
        if isinstance(node, ast.ClassDef) and not examples and node.name not in names_in(request):
            _drop_repeated_parameters(node)
    skeleton = _skeleton(imports, wanted)
    criteria = [
        {
            "text": f"`{name}`: {ast.get_docstring(node) or 'does what the request says.'}",
            "examples": [each for each in examples if _is_of(each["call"], node)][:_EXAMPLES_FOR_EACH],
        }
        for name, node in definitions(tree_of(skeleton))
        if isinstance(node, Function) and not node.name.startswith("_")
    ]
    if not criteria:
        raise Mistake("It has no function or method to call. Write what the request asks for.")
    return _spec(request, _main(wanted).name, skeleton, criteria)


def _as_far_as_it_parses(code: str) -> str:
    lines = lines_of(code)
    return next(filter(is_python, ("\n".join(lines[:end]) for end in range(len(lines), -1, -1))), "")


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
    stem = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", main).lower()
    path = named[0] if named else f"{stem}{'_tools' * (stem in sys.stdlib_module_names)}.py"
    prose = _FENCED.sub("", request).strip()
    goal = (
        textwrap.shorten(prose.partition("\n")[0], 200)
        if (prose and prose != request.strip()) or "\n" in prose
        else prose
    )
    return {"goal": goal or main, "modules": [{"path": path, "skeleton": skeleton}], "criteria": criteria}


def _with_the_requests_name(source: str, request: str) -> str:
    """Undo the lengthening or shortening of a name that the request gives."""
    written = re.findall(r"\bdef (\w+)", source)
    for name in set(names_in(request)) - set(written):
        near = [each for each in written if each not in request and (name in each or each in name)]
        source = re.sub(rf"\b{near[0]}\b", name, source) if len(near) == 1 else source
    return source


def _is_demonstration(node: Definition) -> bool:
    asks_the_user = isinstance(node, Function) and bool(used_names(node) & _INTERACTIVE)
    return node.name in _INTERACTIVE or bool(re.match(r"test(_|$)|Test[A-Z]", node.name)) or asks_the_user


def _interface(defined: list[Definition], examples: str, request: str) -> list[Definition]:
    """Keep what the request names, or else what the examples use, and the classes that those need."""
    public = list({node.name: node for node in reversed(defined) if is_public(node.name)}.values())[::-1]
    words = set(re.findall(r"\w+", request))
    named = [node for node in public if node.name in (names_in(request) if isinstance(node, Function) else words)]
    chosen = named or [node for node in public if node.name in re.findall(r"\w+", examples)] or public
    needed = {name for node in chosen for name in used_names(node)}
    return [node for node in public if node in chosen or (isinstance(node, ast.ClassDef) and node.name in needed)]


def _drop_repeated_parameters(owner: ast.ClassDef) -> None:
    """Have a class start empty if one method takes all that its constructor does.

    Such a class is both one record and the store of them all, and no two readers of it agree on what it does.
    """
    methods = {node.name: node for node in owner.body if isinstance(node, Function)}
    taken = {name: {each.arg for each in node.args.args[1:]} for name, node in methods.items()}
    if (own := taken.pop("__init__", None)) and any(own <= each for each in taken.values()):
        owner.body[owner.body.index(methods["__init__"])] = tree_of("def __init__(self): ...").body[0]


def _constants(tree: ast.Module) -> list[ast.stmt]:
    return [
        node
        for node in tree.body
        if isinstance(node, ast.Assign | ast.AnnAssign)
        and isinstance(node.targets[0] if isinstance(node, ast.Assign) else node.target, ast.Name)
        and not any(isinstance(each, ast.Call) for each in ast.walk(node))
    ]


def _skeleton(imports: list[Any], wanted: list[Definition]) -> str:
    tree = tree_of(with_bodies_replaced(ast.unparse(ast.Module([*wanted], [])), "..."))
    for _, node in list(definitions(tree)):
        if isinstance(node, ast.ClassDef):
            node.body = [each for each in node.body if not isinstance(each, Definition) or is_public(each.name)]
        if text := ast.get_docstring(node):
            prose = re.split(r"\n\s*(?:>>>|Args:|Attributes:|Methods:|Parameters|Example|:param)", "\n" + text)[0]
            node.body[:1] = [ast.Expr(ast.Constant(" ".join(prose.split())))] if prose.strip() else []
        node.body = node.body or [ast.Expr(ast.Constant(...))]
    for statement in imports:
        statement.names = [each for each in statement.names if (each.asname or each.name) in used_names(tree)]
    return ast.unparse(ast.Module([*(each for each in imports if each.names), *tree.body], []))


def _is_of(call: str, function: Function) -> bool:
    return bool(re.match(rf"(\w+(\(.*\))?\.)?{function.name}\(", call))


def _main(wanted: list[Definition]) -> Definition:
    """Choose what the module is named after: the class with the most methods, or else the first function."""
    return max(wanted, key=lambda node: sum(isinstance(each, Function) for each in node.body))
