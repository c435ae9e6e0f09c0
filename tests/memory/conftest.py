import re
import zlib

import numpy as np
import pytest


class BagOfWords:
    """An embedder for which texts are near if they share words. It keeps what it was asked to embed."""

    name = "bag-of-words"

    def __init__(self):
        self.seen = []

    def __call__(self, texts):
        self.seen += texts
        vectors = np.full((len(texts), 512), 1e-6, dtype=np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in re.findall("[a-z]+", text.lower()):
                vector[zlib.crc32(word.encode()) % 512] += 1
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.fixture
def embedder():
    return BagOfWords()


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("CREW_CACHE", str(tmp_path_factory.mktemp("cache")))
