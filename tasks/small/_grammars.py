"""Grammars in llama.cpp's GBNF that keep a tiny model's reply short, and to a form that can be used.

Asked for an interface, it writes a whole program. Asked for four tests, it writes until it is cut off.
"""

import ast
import json
import re
from collections.abc import Iterable
from itertools import cycle, islice

from ..python._source import Function

_LEAST_TESTS, _MOST_TESTS = 4, 6
_MOST_NEEDS = 4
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


def for_an_interface(named: list[str], classes: list[str], *, lists_needs: bool) -> str:
    """It has a function for each one that the request names, or else for each need that it has listed first.

    A request that names its functions says what they do, and a tiny model's docstrings would only add errors.
    """
    body = '"..."' if named else "sentence"
    title = _one_of(classes) if classes else "[A-Z] [A-Za-z0-9]{0,30}"

    def interface(least: int, most: int) -> str:
        methods = rf'class method ("\n" method){{{least - 1},{most - 1}}}'
        return methods if classes else rf'({methods} | function ("\n" function){{0,{most - 1}}})'

    if not named:
        root = interface(1, _MOST_NEEDS + 1)
    elif classes:
        root = "class " + r' "\n" '.join(f'"    def {name}" as-method' for name in named) + r' ("\n" method)?'
    else:
        root = r' "\n" '.join(f'"def {name}" as-function' for name in named)
    if lists_needs:
        root = rf'"\n" {interface(_MOST_NEEDS, _MOST_NEEDS + 1)}'
        for count in range(_MOST_NEEDS - 1, 0, -1):
            root = rf'("\n" {interface(count, count + 1)} | "# {count + 1}." need {root})'
        root = f"need {root}"
    return rf"""
root ::= {root} "```"
class ::= "class " {title} ":\n" init?
init ::= "    def __init__(self" (", " parameters)? ")" " -> None"? ":\n        " {body} "\n\n"
method ::= "    def " name as-method
as-method ::= "(self" (", " parameters)? ") -> " type ":\n        " {body} "\n"
function ::= "def " name as-function
as-function ::= "(" parameters? ") -> " type ":\n    " {body} "\n"
{_SIGNATURES}"""


def for_assertions(functions: list[Function], asked: str) -> str:
    """It goes on from `assert` and the first function's name, and calls each function in turn."""
    _, *further = islice(cycle(functions), max(_MOST_TESTS - 1, min(2 * len(functions), 8)))
    lines = " ".join(f'"assert {each.name}" rest' for each in further)
    raising = rf'"\n\ndef test_error():\n    with pytest.raises(" error "):\n        " {_names(functions)} rest'
    return f'root ::= rest {lines} {raising * bool(_SPEAKS_OF_ERRORS.search(asked))} "```"{_REST_OF_A_CALL}'


def for_methods(instance: str, owner: str, methods: list[Function], asked: str) -> str:
    """It goes on from the first test's making of an instance. Each method gets a test that ends in an assertion."""
    if not (telling := [each for each in methods if not _returns_nothing(each)]):
        return ""
    _, *further = islice(cycle(methods), min(max(_LEAST_TESTS, len(methods)), _MOST_TESTS))
    head = rf'"():\n    {instance} = {owner}"'
    heads = [
        rf'"\n\ndef test_{each.name}{"_" * (place >= len(methods))}" {"[a-z_]{3,30}" * (place >= len(methods))} {head}'
        for place, each in enumerate(further, 1)
    ]
    tests = " ".join(f"{each} body" for each in heads)
    raising = rf'"\n\ndef test_error" {head} rest call{{0,3}} "    with pytest.raises(" error "):\n    " call'
    return rf"""
root ::= body {tests} {raising * bool(_SPEAKS_OF_ERRORS.search(asked))} "```"
body ::= rest call{{0,4}} claim (call{{0,2}} claim)?
call ::= "    {instance}." {_names(methods)} rest
claim ::= "    assert " "not "? "{instance}." {_names(telling)} rest
{_REST_OF_A_CALL}"""


def for_a_review(criteria: list[str]) -> str:
    """Given a list of objections to fill, it fills it, with a fault or without. So only a refusal has one."""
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
