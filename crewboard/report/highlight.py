"""Source code as HTML, in a handful of colours."""

import functools
from itertools import groupby
from pathlib import PurePosixPath

from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import get_all_lexers, get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String, _TokenType

# Lexers are regular expressions, and some crawl on a minified line.
LONGEST_LINE = 1000

_CLASSES = (
    (Comment, "c"),
    (String.Doc, "c"),
    (String, "s"),
    (Number, "n"),
    (Keyword.Constant, "n"),
    (Keyword, "k"),
    (Operator.Word, "k"),
    (Name.Tag, "k"),
    (Name.Function, "f"),
    (Name.Class, "f"),
    (Name.Decorator, "f"),
    (Generic.Heading, "f"),
    (Generic.Subheading, "f"),
    (Name.Builtin, "n"),
)


@functools.lru_cache(maxsize=128)
def highlighted(path: str, text: str) -> Markup:
    file = PurePosixPath(path)
    language = _languages().get(file.name) or _languages().get(f"*{file.suffix}")
    if not language or any(len(line) > LONGEST_LINE for line in text.split("\n")):
        return escape(text)
    parts = []
    for name, run in groupby(_lexer(language).get_tokens(text), key=lambda token: _class(token[0])):
        words = escape("".join(value for _, value in run))
        parts.append(f'<i class="{name}">{words}</i>' if name else words)
    return Markup("".join(parts))


@functools.cache
def _languages() -> dict[str, str]:
    """Map file patterns to languages. Pygments' own look-up reads the entry points of every installed package."""
    languages: dict[str, str] = {}
    for _, aliases, patterns, _ in get_all_lexers(plugins=False):
        for pattern in patterns:
            if aliases and (pattern not in languages or pattern.removeprefix("*.") in aliases):
                languages[pattern] = aliases[0]
    return languages


@functools.cache
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name(language, stripnl=False, ensurenl=False)


@functools.cache
def _class(token: _TokenType) -> str:
    return next((name for family, name in _CLASSES if token[: len(family)] == family), "")
