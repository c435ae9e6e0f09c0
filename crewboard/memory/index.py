"""Vectors in LanceDB. An index holds no text, and can always be built again from its source."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

from ..board import digest
from ..errors import CrewError
from .embedding import Embedder

TABLE = "vectors"
CHUNK = 2000
MOST_VERSIONS = 50


@dataclass(frozen=True)
class Hit:
    id: str
    score: float
    """This is the cosine similarity to the query."""
    vector: list[float]


class VectorIndex:
    """Searches texts by meaning. It is safe to use from many threads and processes."""

    def __init__(self, folder: Path, embedder: Embedder) -> None:
        self._folder = folder / f"index-{digest(embedder.name)}"
        self._embed = embedder

    def search(self, texts: Mapping[str, str], query: str, limit: int) -> list[Hit]:
        """Return the nearest of `texts`, which are keyed by id, after embedding the new ones.

        An id must change with its text.
        """
        from filelock import FileLock

        vector = self._embed([query])[0]
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self._folder.with_suffix(".lock")):
                try:
                    return self._search(texts, vector, limit)
                except (OSError, RuntimeError, ValueError):
                    shutil.rmtree(self._folder)
                    return self._search(texts, vector, limit)
        except (OSError, RuntimeError, ValueError) as error:
            raise CrewError(f"cannot use the index in {self._folder}: {error}") from error

    def _search(self, texts: Mapping[str, str], vector: Any, limit: int) -> list[Hit]:
        os.environ.setdefault("LANCEDB_LOG", "error")
        import lancedb
        import pyarrow as arrow

        schema = arrow.schema([("id", arrow.string()), ("vector", arrow.list_(arrow.float32(), len(vector)))])
        table = lancedb.connect(self._folder).create_table(TABLE, schema=schema, exist_ok=True)
        stored = set(table.search().select(["id"]).limit(None).to_arrow()["id"].to_pylist())
        if gone := stored - texts.keys():
            table.delete(f"id IN ({', '.join(map(repr, gone))})")
        new = [each for each in texts if each not in stored]
        # In chunks, so that an interrupted first indexing keeps what it has done.
        for start in range(0, len(new), CHUNK):
            ids = new[start : start + CHUNK]
            flat = self._embed([texts[each] for each in ids]).ravel()
            table.add(arrow.table([ids, arrow.FixedSizeListArray.from_arrays(flat, len(vector))], schema=schema))
        if gone or (new and len(table.list_versions()) > MOST_VERSIONS):
            table.optimize(cleanup_older_than=timedelta(seconds=1))
        rows = table.search(vector).distance_type("cosine").limit(limit).to_list()
        return [Hit(row["id"], 1 - row["_distance"], row["vector"]) for row in rows]
