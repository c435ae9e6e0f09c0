"""SPEC.md and DECISIONS.md. What a model or user wrote never becomes HTML, a link or an image in them."""

import functools
import re
from collections.abc import Iterator

from markdown_it import MarkdownIt

from ..board import Board
from ..board.messages import RUNNER
from .hearings import CAUSES, CONSEQUENCES, Hearing, hearings
from .results import authority
from .words import counted, one_line, plain

_ACTIVE = {"html_block", "html_inline", "link_open", "image"}
# An escape, a whole code span, or a character that could open a tag, a link or a code span of several lines.
_INLINE = re.compile(r"\\.|(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)|(?P<opener>`|<(?=\S)|(?<=\])[(:])")
_MARKUP = re.compile(r"[\\`*\[\]<|~&#$]|(?<!\w)_|_(?!\w)|(?<=\w):(?=//)|(?<=www)\.")


@functools.cache
def _parser() -> MarkdownIt:
    return MarkdownIt("commonmark").enable("table")


def fenced(text: str) -> str:
    """Put the text in a code block that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{plain(text).rstrip()}\n{fence}"


def literal(text: str) -> str:
    """Put the text on one line and escape its Markdown, so that it is shown exactly as it is."""
    return _MARKUP.sub(r"\\\g<0>", plain(" ".join(text.split())))


def sanitized(document: str) -> str:
    """Turn a document's HTML, links and images into text, and keep its headings, lists and code."""
    lines = plain(document).split("\n")
    blocks = [token.map for token in _parser().parse("\n".join(lines)) if token.type in ("fence", "code_block")]
    code = {number for block in blocks if block for number in range(*block)}
    safe = "\n".join(
        line if number in code else _INLINE.sub(lambda found: "\\" * bool(found["opener"]) + found[0], line)
        for number, line in enumerate(lines)
    )
    # Escaping one construct can uncover another, so the parser has the last word.
    left = {part.type for token in _parser().parse(safe) for part in (token, *(token.children or ()))}
    return fenced(document) if left & _ACTIVE else safe


def spec_document(board: Board) -> str:
    spec, started = authority(board), board.started
    if spec and spec.text.strip():
        return sanitized(spec.text).rstrip() + "\n"
    why = "The run stopped before a spec was written" if started.crew.get("authority") else "This crew writes no spec"
    parts = ["# Request", f"{why}, so the request stands in for one."]
    if started.request:
        parts.append(fenced(started.request))
    for name, value in started.inputs.items():
        parts += [f"## {literal(name)}", fenced(value)]
    return "\n\n".join(parts) + "\n"


def decisions_document(board: Board) -> str:
    heard = hearings(board)
    disputes = [hearing for hearing in heard if hearing.dispute]
    others = [hearing for hearing in heard if not hearing.dispute]
    parts = ["# Decisions"]
    if disputes:
        parts.append(
            f"{counted(len(disputes), 'dispute')} went to the arbiter. Message numbers are those of `crew log`."
        )
    else:
        parts.append("There were no disputes." if others else "There were no objections, and so no disputes.")
    for number, hearing in enumerate(disputes, 1):
        parts += _dispute_section(number, hearing)
    if others:
        parts.append("## Objections that needed no ruling")
        parts.append("\n".join(_in_brief(hearing) for hearing in others))
    return "\n\n".join(parts) + "\n"


def _dispute_section(number: int, hearing: Hearing) -> Iterator[str]:
    objection, response, ruling = hearing.objection, hearing.response, hearing.ruling
    about = f", about {literal(objection.subject)}" if objection.subject else ""
    yield f"## {number}. {literal(objection.task)} against {literal(objection.to)}: {hearing.outcome}"
    by = f"the runner for {objection.task}" if objection.author == RUNNER else objection.author
    yield _quoted(f"**The objection**, by {literal(by)}{about} (message {objection.id})", objection.claim)
    if objection.test:
        yield f"It came with a test:\n\n{fenced(objection.test)}"
    if response:
        yield _quoted(f"**The answer**: {literal(response.author)} {response.stance}s", response.reason)
    if hearing.dispute and hearing.dispute.cause != "contested":
        yield CAUSES[hearing.dispute.cause]
    if hearing.evidence:
        yield "**The evidence**"
        yield "\n".join(f"- Message {fact.id}: {literal(fact.text)}" for fact in hearing.evidence)
    if not ruling:
        yield "**No ruling** has been given yet."
        return
    sure = f" with {ruling.confidence:.0%} confidence" if ruling.at_fault else ""
    yield _quoted(
        f"**The ruling**, by the {literal(ruling.arbiter)} arbiter{sure}: {hearing.outcome}", hearing.reasoning
    )
    if ruling.cites:
        yield f"It rests on message{'s' * (len(ruling.cites) > 1)} {', '.join(map(str, ruling.cites))}."
    if ruling.flagged:
        yield "**This ruling is weak, and no other arbiter did better. Please look at it yourself.**"
    followed = [
        literal("; ".join([f"{done.author} revised {done.task} (message {done.id})", *done.notes])) + "."
        for done in hearing.revisions
    ]
    yield f"**What followed**: {' '.join(followed) or CONSEQUENCES[ruling.at_fault]}"


def _quoted(lead: str, words: str) -> str:
    words = words.strip()
    if not words:
        return f"{lead}."
    # Anything that would open a list keeps its shape better as a block, and so does a traceback.
    as_block = "\n" in words or re.match(r"[-+>]|\d+[.)]", words)
    return f"{lead}.\n\n{fenced(words) if as_block else '> ' + literal(words)}"


def _in_brief(hearing: Hearing) -> str:
    objection = hearing.objection
    sides = literal(f"{objection.task} to {objection.to}")
    return f"- Message {objection.id}, {sides} ({hearing.outcome}): {literal(one_line(objection.claim, 400))}"
