"""A map of a repository that fits in a prompt: its layout, and the files that bear most on a request."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from .encoding import decode
from .toolchain import toolchains
from .tree import Tree

_MOST_TERMS = 24
_SEARCHED_BYTES = 60_000
_OUTLINED_FILES = 12
_LISTED_FILES = 60
_FOLDERS = 12
_DEFINITIONS = 10

_STOP_WORDS = re.compile(
    "the|and|for|with|that|this|from|into|when|should|must|add|make|new|use|not|are|all|can|has|have|its|each|also"
)
_WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])|[\u4e00-\u9fff]{2}")
_DEFINITION = re.compile(
    r"^(?: {0,4}|\t)(?:export |default |pub |public |async )*"
    r"((?:def|class|function|func|fn|interface|struct) +[\w$]+(?:\([^()]{0,200}\))?(?: -> [^:{\n]{1,40})?)"
    r"|^(?:export )?(const [\w$]+) = (?:async )?(?:\(|function|class)",
    re.MULTILINE,
)
_LOW_VALUE_PATH = re.compile(
    r"(^|/)(vendor|dist|build|fixtures|locales?|migrations?)/|\.lock$|-lock\.|\.min\.|(^|/)\.|(?i:changelog)"
)
_KEY_FILE = re.compile(r"(?i:readme.*)|AGENTS\.md|pyproject\.toml|package\.json|Makefile")


def repo_map(tree: Tree, request: str, max_chars: int = 4000) -> str:
    """List the folders, then the most relevant files with their definitions, in at most `max_chars` characters."""
    if not tree:
        return "The repository is empty."[: max(0, max_chars)]
    terms, names = _terms(request), set(re.findall(r"[\w$]+", request))
    ranked = _ranked(tree, request, terms)
    lines = _within([f"{len(tree)} files{_layout(tree, max_chars // 5)}. The most relevant first:"], max_chars)

    def room() -> int:
        return max_chars - sum(len(line) + 1 for line in lines)

    # Outlines may not crowd out the names of the files after them.
    kept_for_names = min(room() // 3, sum(len(path) + 1 for path in ranked[:_LISTED_FILES]))
    for place, path in enumerate(ranked[:_LISTED_FILES]):
        if len(path) >= room():
            break
        lines.append(path)
        if place < _OUTLINED_FILES:
            lines += _within(_outline(tree, path, terms, names), room() - kept_for_names)
    return "\n".join(lines)


def _within(lines: Iterable[str], room: int) -> list[str]:
    kept = []
    for line in lines:
        if (room := room - len(line) - 1) < 0:
            break
        kept.append(line)
    return kept


def _terms(request: str) -> list[str]:
    """List the request's words, stemmed so that `limiting` finds `limiter`."""
    words = (word.lower() for word in _WORD.findall(request))
    stems = (re.sub(r"(?<=...)(ing|ed|ies|es|s|ation)$", "", word) for word in words if not _STOP_WORDS.fullmatch(word))
    return list(dict.fromkeys(stems))[:_MOST_TERMS]


def _ranked(tree: Tree, request: str, terms: list[str]) -> list[str]:
    """Sort the files by relevance. Rare words count most, and count more in a path than in the text."""
    needles = [term.encode() for term in terms]
    weights: dict[str, list[float]] = {}
    for path in tree:
        content = tree[path][:_SEARCHED_BYTES].lower() if terms else b""
        content = b"" if b"\0" in content else content
        counts = [content.count(needle) for needle in needles]
        weights[path] = [2 * (term in path.lower()) + n / (n + 2) for term, n in zip(terms, counts, strict=True)]
    rarity = [math.log(1 + len(tree) / (1 + sum(map(bool, column)))) for column in zip(*weights.values(), strict=True)]
    sources = tuple(extension for toolchain in toolchains().values() for extension in toolchain.extensions)
    named = {word.strip(".") for word in re.findall(r"[\w./-]+\.\w+", request)}

    def score(path: str) -> float:
        relevance = sum(weight * rare for weight, rare in zip(weights[path], rarity, strict=True))
        kind = (
            0.2
            if _LOW_VALUE_PATH.search(path)
            else 0.5
            if not path.endswith(sources)
            else 0.7
            if "test" in path
            else 1.0
        )
        mentioned = path in named or path.rpartition("/")[2] in named
        return (
            1000 * mentioned + kind * (relevance + 0.3 / (1 + path.count("/"))) + 0.3 * bool(_KEY_FILE.fullmatch(path))
        )

    return sorted(tree, key=lambda path: -score(path))


def _layout(tree: Tree, room: int) -> str:
    tops = Counter(path.partition("/")[0] + "/" for path in tree if "/" in path)
    folders = _within((f" {name} ({count})" for name, count in tops.most_common(_FOLDERS)), room)
    return ", in" + ",".join(folders) + ", ..." * (len(folders) < len(tops)) if folders else ""


def _outline(tree: Tree, path: str, terms: list[str], names: set[str]) -> Iterator[str]:
    """Yield the definitions that matter most: first those that the request names, then those with its words."""
    text = decode(tree[path]) or ""
    found = [
        (match.start(), match[0][0].isspace(), " ".join((match[1] or match[2]).split()))
        for match in _DEFINITION.finditer(text)
    ]

    def interest(definition: tuple[int, bool, str]) -> tuple[bool, bool, bool, bool]:
        _, nested, words = definition
        name = re.split(r"[ (]", words)[1]
        unrelated = not any(term in words.lower() for term in terms)
        return name not in names, unrelated, name.startswith("_") and name != "__init__", nested

    for start, nested, words in sorted(sorted(found, key=interest)[:_DEFINITIONS]):
        line = text.count("\n", 0, start) + 1
        yield f"  {line}: {'  ' * nested}{words[:120]}"
