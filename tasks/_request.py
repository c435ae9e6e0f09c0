"""What the words of a request or a spec ask for, as far as can be told without a model."""

import re
from pathlib import PurePosixPath

_SENTENCE_END = re.compile(r"[.!?]\s|\n|。")
_CLAUSE_END = re.compile(r"[.;!?]\s|\n|[。；]|, (?=but|and)|(?=\bwithout\b)")
_FORBIDS = re.compile(r"(?i)\b(not|never|without|leave|untouched|unchanged)\b|n['’]t\b|不要|不得")


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text)


def demands(text: str) -> list[str]:
    """List the clauses that ask for something. To forbid a change is not to ask for it."""
    return [clause for clause in _CLAUSE_END.split(text) if not _FORBIDS.search(clause)]


def tests_to_update(request: str) -> list[str]:
    """List the words that may name tests, in the clauses that ask for some to be changed."""
    clauses = [each for each in demands(request) if re.search(r"(?i)\b(update|adjust|rewrite|remove|delete)\b", each)]
    words = (word.rstrip(".:") for clause in clauses for word in re.findall(r"[\w./:-]+", clause))
    return [word for word in words if "::" in word or re.search(r"test_|[._]test\b|Test[A-Z]", word)]


def names_file(text: str, path: str) -> bool:
    """Tell whether a text asks for something about this file. Prose, such as a README, goes by its stem too."""
    file, asked = PurePosixPath(path), "\n".join(demands(text))
    names = [file.name, *[file.stem, *file.stem.split()[-1:]] * (file.suffix in (".md", ".rst", ".txt"))]
    return any(re.search(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w-])", asked) for name in names)
