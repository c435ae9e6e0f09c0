"""Examples that a request gives in words, such as "for a width of 3, the area is 9"."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from ._claims import Claims

_PARAGRAPH_END = re.compile(r"\n\s*\n")
_SENTENCE_END = re.compile(r"\n|(?<=[.;])\s+")
_EXPLANATION = re.compile(r"\s#|\b(?:because|since)\b")
_RESULT = r"\b(?:results?|outputs?|answer|returns?|gives?|yields?|prints?|becomes?)\b"
_NAMES_A_RESULT = re.compile(_RESULT, re.IGNORECASE)
_LEAD_AND_RESULT = re.compile(rf"(.*(?:{_RESULT}\s*=?|\b(?:be|is|are)\b|->|=>|==|→)):?\s*(.+)", re.IGNORECASE)
_DENIAL = re.compile(r"\b(?:not|never)\b|n't\b", re.IGNORECASE)
_LITERAL = re.compile(r"""(?<!\w)(?:"[^"]*"|'[^']*'|-?\d+(?:\.\d+)?|True|False|None)(?!\w)|[\[\]{}]""")


def passage_that_states(claims: Claims, request: str) -> str:
    """Return a passage of the request that gives one of these results, if it gives them all. Otherwise return ""."""
    examples = list(_examples(request))
    passage = ""
    for call, value in claims.items():
        arguments = _literals(call)
        fitting = (
            text
            for text, values, result in examples
            if arguments and values[: len(arguments)] == arguments and repr(result) == repr(value)
        )
        if not (passage := next(fitting, "")):
            break
    return passage


def _examples(request: str) -> Iterator[tuple[str, list[str], Any]]:
    """Yield each passage that ends in a result, with the values that it names before that, and the result.

    A passage is one sentence. If that names only a result, as "Output: 9" does, it begins earlier in its paragraph.
    """
    for paragraph in _PARAGRAPH_END.split(request):
        earlier: list[str] = []
        for sentence in map(str.strip, _SENTENCE_END.split(paragraph)):
            if not (found := _lead_and_result(sentence)):
                earlier.append(sentence)
                continue
            lead, result = found
            if values := _literals(lead):
                yield sentence, values, result
            elif _NAMES_A_RESULT.search(lead):
                for start in reversed(range(len(earlier))):
                    yield " ".join([*earlier[start:], sentence]), _literals(" ".join(earlier[start:])), result
            earlier = []


def _lead_and_result(sentence: str) -> tuple[str, Any] | None:
    parts = _LEAD_AND_RESULT.fullmatch(_EXPLANATION.split(sentence)[0])
    if not parts or _DENIAL.search(parts[1]):
        return None
    written = parts[2].strip(" `.,;")
    try:
        result = ast.literal_eval(written)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
    may_mean_a_tuple = written.startswith("(") and not isinstance(result, tuple)
    return None if may_mean_a_tuple else (parts[1], result)


def _literals(text: str) -> list[str]:
    """List the numbers, strings, constants and brackets of a text, with all strings in the same quotes."""
    return [f"'{found[1:-1]}'" if found[0] == '"' else found for found in _LITERAL.findall(text)]
