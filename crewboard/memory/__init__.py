"""What agents remember: a turn's history, earlier runs, and the user's documents."""

from .compaction import compact

__all__ = ["compact"]
