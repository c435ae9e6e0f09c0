"""What agents remember: a turn's history, earlier runs, and the user's documents."""

from .compaction import compact
from .embedding import Embedder, LocalEmbedder
from .knowledge import Knowledge
from .longterm import Entry, LongTerm, Recalled, project_of

__all__ = ["Embedder", "Entry", "Knowledge", "LocalEmbedder", "LongTerm", "Recalled", "compact", "project_of"]
