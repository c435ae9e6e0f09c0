"""Examples that a request gives in words, such as "for a width of 3, the area is 9"."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from ._claims import Claims

_SENTENCE_END = re.compile(r"\n|(?<=[.;])\s+")
_EXPLANATION = re.compile(r"\s#|\b(?:because|since)\b")
_LEAD_AND_RESULT = re.compile(
    r"(.*)(?:\b(?:returns?|gives?|yields?|prints?|becomes?|outputs?|be|is|are)\b|->|=>|==|→):?\s*(.+)", re.IGNORECASE
)
_DENIAL = re.compile(r"\b(?:not|never)\b|n't\b", re.IGNORECASE)
_LITERAL = re.compile(r"""(?<!\w)(?:"[^"]*"|'[^']*'|-?\d+(?:\.\d+)?|True|False|None)(?!\w)|[\[\]{}]""")


def sentence_that_states(claims: Claims, request: str) -> str:
    """Return a sentence of the request that gives one of these results, if it gives them all. Otherwise return ""."""
    examples = list(_examples(request))
    sentence = ""
    for call, value in claims.items():
        arguments = _literals(call)
        fitting = (
            text
            for text, values, result in examples
            if arguments and values[: len(arguments)] == arguments and repr(result) == repr(value)
        )
        if not (sentence := next(fitting, "")):
            break
    return sentence


def _examples(request: str) -> Iterator[tuple[str, list[str], Any]]:
    """Yield each sentence that ends in a result, with the values that it names before that, and the result."""
    for sentence in _SENTENCE_END.split(request):
        statement = _EXPLANATION.split(sentence)[0]
        if (parts := _LEAD_AND_RESULT.fullmatch(statement)) and not _DENIAL.search(parts[1]):
            try:
                yield sentence.strip(), _literals(parts[1]), ast.literal_eval(parts[2].strip(" `.,;\r"))
            except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
                continue


def _literals(text: str) -> list[str]:
    """List the numbers, strings, constants and brackets of a text, with all strings in the same quotes."""
    return [f"'{found[1:-1]}'" if found[0] == '"' else found for found in _LITERAL.findall(text)]
