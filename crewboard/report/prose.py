"""Markdown that a model or a user wrote, as HTML that holds no markup, link or image of theirs."""

import functools

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markupsafe import Markup, escape

from .words import plain

# A longer text is shown as it was written, because the time to parse one can grow faster than its length.
_LONGEST = 100_000
# The page's own headings go down to this level.
_HEADING_LEVEL = 3


def document(text: str) -> Markup:
    """Render headings, lists, tables, quotations, code and emphasis."""
    if len(text) > _LONGEST:
        return Markup('<pre class="said">{}</pre>').format(plain(text))
    return Markup(_parser().render(plain(text)))


def inline(text: str) -> Markup:
    """Render only code spans and emphasis, for text that stands in a line."""
    return escape(plain(text)) if len(text) > _LONGEST else Markup(_parser().renderInline(plain(text)))


@functools.cache
def _parser() -> MarkdownIt:
    # Backslashes, entities and indentation are left as they are, because such text often quotes code.
    parser = MarkdownIt("zero").enable(
        ["blockquote", "code", "fence", "heading", "list", "table", "backticks", "emphasis"]
    )
    parser.core.ruler.push("fit", _fit_to_the_page)
    return parser


def _fit_to_the_page(state: StateCore) -> None:
    for token in state.tokens:
        token.attrs.pop("style", None)  # A table's alignment, which the content policy would refuse.
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(6, int(token.tag[1]) + _HEADING_LEVEL)}"
        elif token.type == "fence":
            token.info = ""
        is_literal: list[bool] = []
        before = ""
        for part in token.children or ():
            if part.nesting == 1:
                # None of `__init__`, `2**3 + 4**5` and `f(*args, b*)` has emphasis.
                is_literal.append(part.markup[0] == "_" or bool(before.strip()))
            if part.nesting and (is_literal[-1] if part.nesting == 1 else is_literal.pop()):
                part.type, part.content, part.nesting = "text", part.markup, 0
            before = part.content[-1:] or before
