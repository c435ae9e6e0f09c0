"""Turns text into vectors, with a small ONNX model on this machine."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from ..errors import CrewError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
FILES = ("tokenizer.json", "onnx/model.onnx")
MOST_TOKENS = 256
BATCH = 32
_loading = threading.Lock()


class Embedder(Protocol):
    name: str
    """Vectors are compared only with those made under the same name."""

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return a unit vector for each text. Raises `CrewError` if the model cannot be loaded."""


class LocalEmbedder:
    """Embeds with CREW_EMBEDDING_MODEL, a name on the hub or a folder. Nothing is loaded before the first call."""

    def __init__(self, announce: Callable[[str], object] | None = None) -> None:
        self.name = os.environ.get("CREW_EMBEDDING_MODEL") or DEFAULT_MODEL
        self._announce = announce
        self._model: tuple[Any, Any] | None = None
        self._failure: CrewError | None = None

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        import numpy as np

        tokenizer, session = self._loaded()
        # A batch is padded to its longest text, so like lengths go together.
        order = sorted(range(len(texts)), key=lambda index: len(texts[index]))
        rows = []
        for start in range(0, len(order), BATCH):
            batch = tokenizer.encode_batch([texts[index][: MOST_TOKENS * 20] for index in order[start : start + BATCH]])
            ids = np.array([each.ids for each in batch], dtype=np.int64)
            mask = np.array([each.attention_mask for each in batch], dtype=np.int64)
            feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            states = session.run(None, {each.name: feed[each.name] for each in session.get_inputs()})[0]
            rows.append((states * mask[:, :, None]).sum(axis=1))
        sums = np.concatenate(rows)[np.argsort(order)]
        vectors: NDArray[np.float32] = (sums / np.linalg.norm(sums, axis=1, keepdims=True)).astype(np.float32)
        return vectors

    def _loaded(self) -> tuple[Any, Any]:
        with _loading:
            # Without a network each try takes long, so there is only one.
            if self._failure:
                raise self._failure
            try:
                self._model = self._model or _load(*self._files())
            except Exception as error:
                self._failure = CrewError(
                    f"cannot load the embedding model {self.name}: {str(error).strip().partition(chr(10))[0]}",
                    f"check the network, or set CREW_EMBEDDING_MODEL to a folder with {' and '.join(FILES)}",
                )
                raise self._failure from error
            return self._model

    def _files(self) -> list[str]:
        folder = Path(self.name).expanduser()
        if folder.is_dir() or folder.is_absolute():
            return [str(folder / name) for name in FILES]
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached = [path for name in FILES if isinstance(path := try_to_load_from_cache(self.name, name), str)]
        if len(cached) == len(FILES):
            return cached
        if self._announce:
            size = " (91 MB)" if self.name == DEFAULT_MODEL else ""
            self._announce(f"downloading the embedding model {self.name}{size} from Hugging Face, once")
        return [hf_hub_download(self.name, name) for name in FILES]


@functools.cache
def _load(vocabulary: str, weights: str) -> tuple[Any, Any]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from tokenizers import Tokenizer

    onnxruntime.disable_telemetry_events()
    tokenizer = Tokenizer.from_file(vocabulary)
    tokenizer.enable_truncation(MOST_TOKENS)
    tokenizer.enable_padding()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Spinning threads would take the cores from a language model on the same machine.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return tokenizer, onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
