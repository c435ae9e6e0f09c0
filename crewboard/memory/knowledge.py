"""Search of the user's documents, by meaning and by word."""

import re
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from ..board import digest
from ..board.masks import encodable
from ..errors import CrewError
from ..folders import cache_folder
from .documents import Passage, passages_in, read_passages
from .embedding import Embedder, LocalEmbedder
from .index import VectorIndex

CANDIDATES = 20
THRESHOLD = 0.2
# Chinese and Japanese put no spaces between words, so each character counts as one.
_UNSPACED = re.compile("([\u3040-\u30ff\u3400-\u9fff])")


class Knowledge:
    """Searches documents, which it reads at the first search. Only changed passages are embedded again.

    `texts` are searched beside the files. `warn` hears of files that were left out, and of a search by word alone
    for want of the embedding model.
    """

    def __init__(
        self,
        paths: Sequence[str | Path],
        *,
        texts: Sequence[str] = (),
        embedder: Embedder | None = None,
        warn: Callable[[str], object] = lambda _: None,
    ) -> None:
        self._paths = [Path(path).absolute() for path in paths]
        self._given = texts
        name = digest(self._paths, *texts)
        self._index = VectorIndex(cache_folder() / "knowledge" / name, embedder or LocalEmbedder())
        self._warn = warn
        self._lock = threading.Lock()
        self._passages: dict[str, Passage] = {}
        self._words: sqlite3.Connection | None = None
        self._has_model = True

    def search(self, query: str, limit: int = 4) -> str:
        """Return the passages that best match a query, as one text with each under its source."""
        query = encodable(query)
        with self._lock:
            self._words = self._words or self._read()
            rankings = [_by_word(self._words, query), self._by_meaning(query)]
        # Reciprocal rank fusion: the two kinds of score cannot be compared, but ranks can.
        scores: dict[str, float] = defaultdict(float)
        for ranking in rankings:
            for rank, found in enumerate(ranking):
                scores[found] += 1 / (10 + rank)
        best = [self._passages[found] for found in sorted(scores, key=lambda each: -scores[each])[:limit]]
        return "\n\n".join(f"[{each.source}]\n{each.text}" for each in best) or "Nothing in the documents matches."

    def _read(self) -> sqlite3.Connection:
        passages, skipped = read_passages(self._paths)
        passages += [each for number, text in enumerate(self._given, 1) for each in passages_in(text, f"note {number}")]
        if skipped:
            self._warn(f"left out of the knowledge, as unreadable or too large: {', '.join(skipped[:10])}")
        self._passages = {digest(each.source.partition(":")[0], each.heading, each.text): each for each in passages}
        words = sqlite3.connect(":memory:", check_same_thread=False)
        words.execute("CREATE VIRTUAL TABLE passages USING fts5(id UNINDEXED, text, tokenize = 'porter unicode61')")
        words.executemany(
            "INSERT INTO passages VALUES (?, ?)", [(key, _spaced(text)) for key, text in self._texts().items()]
        )
        return words

    def _texts(self) -> dict[str, str]:
        return {key: f"{each.heading}\n{each.text}" for key, each in self._passages.items()}

    def _by_meaning(self, query: str) -> list[str]:
        if not (self._has_model and self._passages and query.strip()):
            return []
        try:
            return [hit.id for hit in self._index.search(self._texts(), query, CANDIDATES) if hit.score >= THRESHOLD]
        except CrewError as error:
            self._has_model = False
            self._warn(f"the knowledge is searched by word only: {error.message}")
            return []


def _by_word(words: sqlite3.Connection, query: str) -> list[str]:
    terms = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", _spaced(query))[:100])
    if not terms:
        return []
    rows = words.execute("SELECT id FROM passages WHERE passages MATCH ? ORDER BY rank LIMIT ?", (terms, CANDIDATES))
    return [found for (found,) in rows]


def _spaced(text: str) -> str:
    return _UNSPACED.sub(r" \1 ", text)
