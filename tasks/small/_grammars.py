"""Grammars in llama.cpp's GBNF that keep a tiny model's reply short, and to a form that can be used.

Asked for an interface, it writes a whole program. Asked for four tests, it writes until it is cut off.
"""

import ast
import json
import re
from collections.abc import Iterable
from itertools import cycle, islice

from ..python._source import Function

_TESTS = 5
_SIGNATURES = r"""
parameters ::= parameter (", " parameter){0,5}
parameter ::= name ": " type (" = " [^,)\n]{1,20})?
name ::= [a-z] [A-Za-z0-9_]{0,40}
type ::= one (" | " one)?
one ::= "int" | "float" | "str" | "bool" | "bytes" | "None" | "object" | holder ("[" type (", " type){0,3} "]")?
holder ::= "list" | "dict" | "set" | "tuple"
sentence ::= "\"\"\"" [A-Z] [^".\n\\]{5,160} ".\"\"\""
need ::= " " [^\n]{3,100} "\n"
"""
_REST_OF_A_CALL = r"""
rest ::= "(" [^\n#]{1,160} "\n"
error ::= [A-Z] [A-Za-z]{0,30} "Error"
"""
_SPEAKS_OF_ERRORS = re.compile(r"(?i)\braises?\b|\wError\b")
_ADDS = re.compile(r"(add|append|create|enqueue|insert|push|put|record|register|save|set|store)(_|$)")


def for_named_functions(names: list[str], classes: list[str]) -> str:
    """Return the grammar of an interface with these names. It has no docstrings, as a tiny model's add errors."""
    if classes:
        root = "class " + r' "\n" '.join(f'"    def {name}" as-method' for name in names) + r' ("\n" method)?'
    else:
        root = r' "\n" '.join(f'"def {name}" as-function' for name in names)
    return _interface(root, classes, '"..."')


def for_needs(most: int, classes: list[str]) -> str:
    """Return the grammar that continues a numbered list of needs, and then an interface with functions for them."""

    def functions(count: int) -> str:
        methods = rf'class method ("\n" method){{{count - 1},{min(count, most - 1)}}}'
        return methods if classes else rf'({methods} | function ("\n" function){{0,{min(count, most - 1)}}})'

    root = rf'"\n" {functions(most)}'
    for count in range(most - 1, 0, -1):
        root = rf'("\n" {functions(count)} | "# {count + 1}." need {root})'
    return _interface(f"need {root}", classes, "sentence")


def _interface(root: str, classes: list[str], body: str) -> str:
    return rf"""
root ::= {root} "```"
class ::= "class " {_one_of(classes) if classes else "[A-Z] [A-Za-z0-9]{0,30}"} ":\n" init?
init ::= "    def __init__(self" (", " parameters)? ")" " -> None"? ":\n        " {body} "\n\n"
method ::= "    def " name as-method
as-method ::= "(self" (", " parameters)? ") -> " type ":\n        " {body} "\n"
function ::= "def " name as-function
as-function ::= "(" parameters? ") -> " type ":\n    " {body} "\n"
{_SIGNATURES}"""


def for_assertions(functions: list[Function], asked: str) -> str:
    """Return the grammar that continues `assert` and the first function's name, and calls each function in turn."""
    _, *further = islice(cycle(functions), max(_TESTS, min(2 * len(functions), 8)))
    lines = " ".join(f'"assert {each.name}" rest' for each in further)
    raising = rf'"\n\ndef test_error():\n    with pytest.raises(" error "):\n        " {_names(functions)} rest'
    return f'root ::= rest {lines} {raising * bool(_SPEAKS_OF_ERRORS.search(asked))} "```"{_REST_OF_A_CALL}'


def for_methods(instance: str, owner: str, methods: list[Function], asked: str) -> str:
    """Return the grammar that continues the first test's constructor call, and gives each method a test.

    A tiny model assumes that the instance holds data already, so the tests begin with a method that may add some.
    """
    if not (telling := [each for each in methods if not _returns_nothing(each)]):
        return ""
    givers = [each for each in methods if _returns_nothing(each) or each.args.args[1:]] or methods
    first = next((each for each in givers if _ADDS.match(each.name)), givers[0])
    head = rf'"():\n    {instance} = {owner}"'

    def body(method: Function) -> str:
        set_up = "" if method is first else f'"    {instance}.{first.name}" rest call{{0,2}}'
        if _returns_nothing(method):
            return f'rest {set_up} "    {instance}.{method.name}" rest call{{0,2}} claim'
        return f'rest {set_up} "    assert " "not "? "{instance}.{method.name}" rest (call{{0,2}} claim)?'

    tests = [body(methods[0]), *(rf'"\n\ndef test_{each.name}" {head} {body(each)}' for each in methods[1:])]
    further = islice(cycle(telling), max(1, _TESTS - len(methods)))
    tests += [rf'"\n\ndef test_{each.name}_" [a-z_]{{3,30}} {head} body' for each in further]
    raising = rf'"\n\ndef test_error" {head} rest call{{0,3}} "    with pytest.raises(" error "):\n    " call'
    return rf"""
root ::= {" ".join(tests)} {raising * bool(_SPEAKS_OF_ERRORS.search(asked))} "```"
body ::= rest call{{0,4}} claim (call{{0,2}} claim)?
call ::= "    {instance}." {_names(methods)} rest
claim ::= "    assert " "not "? "{instance}." {_names(telling)} rest
{_REST_OF_A_CALL}"""


def for_a_review(criteria: list[str]) -> str:
    """Return the grammar of a review. Only a refusal has an objection, as a tiny model fills any list it is given."""
    return rf"""
root ::= "{{\"correct\": " ("true, \"objections\": []" | "false, \"objections\": [" objection "]") "}}\n```"
objection ::= "{{\"cites\": \"" {_one_of(criteria)} "\", \"claim\": \"" [^"\\\x00-\x1f]{{10,200}} "\"}}"
"""


def _returns_nothing(function: Function) -> bool:
    return isinstance(function.returns, ast.Constant) and function.returns.value is None


def _names(functions: list[Function]) -> str:
    return _one_of(each.name for each in functions)


def _one_of(words: Iterable[str]) -> str:
    return f"({' | '.join(json.dumps(word, ensure_ascii=False) for word in words)})"
