"""Reading what a model wrote: a JSON object, or files. Nothing here guesses at what was cut off."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from typing import Any

from ..errors import Mistake
from .fences import Files, json_object, parse_files

__all__ = ["Files", "json_object", "parse_files", "parse_json", "strip_thinking"]

# json5 is written in pure Python, and takes seconds on a longer text.
_LONGEST_JSON5 = 20_000
_THOUGHT_OPENS = re.compile(r"\s*<(think|thinking)>")
_THOUGHT_CLOSES = re.compile(r"</think>[ \t]*(?:\r?\n|\Z)|^</think>", re.MULTILINE)
_OPENING = re.compile(r"""(?:\[\s*)?\{(?=\s*(?:["'}]|//|/\*|#|\w+\s*:|\Z))""")
_TOKEN = re.compile(
    r"""\"{3}(?:\\.|[^\\])*?(?:\"{3}|\\?\Z)|'{3}(?:\\.|[^\\])*?(?:'{3}|\\?\Z)"""
    r"""|"(?:\\.|[^"\\])*+"?|(?<!\w)'(?:\\.|[^'\\])*+'?|(?<!:)//[^\n]*|\#[^\n]*|/\*.*?(?:\*/|\Z)|[\[\]{}]""",
    re.DOTALL,
)


def strip_thinking(text: str) -> str:
    """Drop a leading `<think>` block, whose opening tag some chat templates put into the prompt instead."""
    if opened := _THOUGHT_OPENS.match(text):
        return text.partition(f"</{opened[1]}>")[2].lstrip()
    closed = _THOUGHT_CLOSES.search(text)
    if closed and "<think>" not in (before := text[: closed.start()]) and before.count("```") % 2 == 0:
        return text[closed.end() :].lstrip()
    return text


def parse_json(text: str) -> dict[str, Any]:
    """Return the JSON object in a reply, or the longest of several. Raises `Mistake` with the cause."""
    if not text.strip():
        raise Mistake("The reply was empty. Answer with one JSON object.")
    found = max(_objects(text), key=len, default=None)
    if found is None:
        raise Mistake("The reply holds no JSON object. Answer with one, from { to }.")
    value = _decode(found)
    if not isinstance(value, dict):
        raise Mistake("The reply is a list. Answer with one JSON object, from { to }.")
    return value


def _objects(text: str) -> Iterator[str]:
    """Yield each outermost object, or list of objects. What is nested in a broken one must not pass for the answer."""
    position = 0
    while opening := _OPENING.search(text, position):
        depth = 0
        for token in _TOKEN.finditer(text, opening.start()):
            depth += (token[0] in ("{", "[")) - (token[0] in ("}", "]"))
            if depth == 0:
                position = token.end()
                break
        else:
            raise Mistake("The JSON object is cut off, or a quote or bracket in it is not closed. Send all of it.")
        yield text[opening.start() : position]


def _decode(source: str) -> Any:
    try:
        return json.loads(source, strict=False)
    except (ValueError, RecursionError) as error:
        cause = str(error)
        if isinstance(error, json.JSONDecodeError):
            cause = f"{error.msg}, at {source[max(0, error.pos - 30) : error.pos + 30]!r}"
    for lenient in (_python_literal, _json5):
        try:
            return json.loads(json.dumps(lenient(source)))
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    raise Mistake(f"The reply is not valid JSON: {cause}. Send the whole object again.")


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        words = {"true": True, "false": False, "null": None}
        return ast.Constant(words[node.id]) if node.id in words else node


def _python_literal(source: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # A regular expression in a string has "invalid" escapes.
        return ast.literal_eval(_JsonWords().visit(ast.parse(source, mode="eval")))


def _json5(source: str) -> Any:
    if len(source) > _LONGEST_JSON5:
        raise ValueError("too long")
    import json5

    return json5.loads(source)
