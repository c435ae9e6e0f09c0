"""The message for a run's commit. Its subject follows the habits that most of the project's own subjects show."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from ..board import Board
from .lineage import Lineage
from .results import authority, goal_of
from .words import one_line, plain, tally

_WIDTH = 72
# What stands before the words of a subject: `fix(parser)!: `, `ENH: `, `net/http: ` or `[parser] `.
_LABEL = re.compile(r"(?P<open>\[)?(?P<word>[\w./-]+)(?:\((?P<scope>[^()]+)\))?!?(?(open)\]:? |: )")
_TICKET = re.compile(r"\b[A-Z][A-Z\d]+-\d+\b")
# The labels that projects give to each kind of change. The first is that of Conventional Commits.
_KINDS = {
    "feature": ("feat", "feature", "enh", "add", "new"),
    "fix": ("fix", "bug", "bugfix"),
    "refactor": ("refactor", "maint", "ref", "cleanup"),
    "tests": ("test", "tests", "tst"),
    "docs": ("docs", "doc"),
}
_KIND_WORDS = {
    "chore",
    "ci",
    "build",
    "perf",
    "style",
    "revert",
    *(word for words in _KINDS.values() for word in words),
}


def commit_message(work: Lineage, record: Mapping[str, Any], subjects: Sequence[str], paths: Sequence[str]) -> str:
    first, *later = reversed(work.boards)
    goals = [goal for board in (first, *later) if (goal := goal_of(board))]
    spec = authority(first)
    kind = str((spec.data or {}).get("kind")) if spec else ""
    subject = subject_like(subjects, _title(first), kind, paths, first.started.request)
    verdict = "Accepted" if record["status"] == "accepted" else f"Not accepted ({record['status']})"
    paragraphs = [
        *(_wrapped(goal) for goal in goals if goal.rstrip(".").lower() not in subject.lower()),
        "\n".join(_wrapped(f"- {each['id']}: {each['text']} ({each['state']})", "  ") for each in record["criteria"]),
        _wrapped(f"{verdict} by the crewboard run {record['id']}. Tests: {tally(record['tests'])}."),
    ]
    return work.boards[0].masks.hide("\n\n".join(filter(None, [subject, *paragraphs]))) + "\n"


def _title(board: Board) -> str:
    """Return the request if it is short enough for a subject, as it is an order already, and else the spec's goal."""
    lines = [text.strip().lstrip("# ").partition("\n")[0] for text in (board.started.request, goal_of(board))]
    sentences = [re.split(r"(?<=[^.]\w\w)[.。](?:\s|$)", line)[0] for line in lines if line]
    fitting = [each for each in sentences if len(each) <= _WIDTH - 12]
    return one_line(next(iter(fitting or sentences[::-1]), "Apply the crew's change"), 400)


def subject_like(subjects: Sequence[str], title: str, kind: str, paths: Sequence[str], request: str = "") -> str:
    """Write `title` with the label, the capital and the full stop that most of these subjects have."""
    labels = [found for subject in subjects if (found := _LABEL.match(subject))]
    wordings = [_LABEL.sub("", subject, count=1) if _LABEL.match(subject) else subject for subject in subjects]

    def most(has: Callable[[str], object]) -> bool:
        return 2 * sum(map(bool, map(has, wordings))) > len(wordings)

    label = _label(labels, kind, paths, request) if 2 * len(labels) > len(subjects) else ""
    title = title.removeprefix(label).rstrip(".")
    # A name from the code, such as `parse_url` or `HTTPError`, keeps its case.
    if re.match(r"[^\W\d_][a-z]*\b(?![.(_])", title):
        title = (title[0].lower() if most(lambda words: words[:1].islower()) else title[0].upper()) + title[1:]
    end = "." * most(lambda words: words.endswith("."))
    room = _WIDTH - len(label + end)
    return label + (title if len(title) <= room else title[: room + 1].rsplit(" ", 1)[0][:room].rstrip(",;:")) + end


def _label(labels: Sequence[re.Match[str]], kind: str, paths: Sequence[str], request: str) -> str:
    """Return a subject's prefix in the project's style: a kind of change, a ticket, or a part of the code."""
    words = Counter(label["word"] for label in labels)
    files = sorted(map(PurePosixPath, paths), key=lambda file: "test" in file.as_posix())
    areas = [
        area
        for file in files
        for area in (file.parent.as_posix(), file.stem, *reversed(file.parent.parts))
        if area != "."
    ]
    if 2 * sum(count for word, count in words.items() if word.lower() in _KIND_WORDS) > len(labels):
        names = _KINDS.get(kind, _KINDS["feature"])
        usual = names[0].upper() if words.most_common(1)[0][0].isupper() else names[0]
        word = next((word for word, _ in words.most_common() if word.lower() in names), usual)
        scopes = {label["scope"] for label in labels}
        word += next((f"({area})" for area in areas if area in scopes), "")
    elif 2 * sum(count for word, count in words.items() if _TICKET.fullmatch(word)) > len(labels):
        projects = {word.rpartition("-")[0] for word in words}
        word = next((each for each in _TICKET.findall(request) if each.rpartition("-")[0] in projects), "")
    else:
        word = next((area for area in areas if area in words), next(iter(areas), ""))
    is_bracketed = 2 * sum(bool(label["open"]) for label in labels) > len(labels)
    return word and (f"[{word}] " if is_bracketed else f"{word}: ")


def _wrapped(text: str, indent: str = "") -> str:
    line = plain(" ".join(text.split()))
    return textwrap.fill(line, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
