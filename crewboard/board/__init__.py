"""Typed messages, the journal that keeps them, and views of it."""

from .board import Board, digest
from .journal import Journal, JournalError, SqliteJournal, content_hash
from .masks import Masks

__all__ = ["Board", "Journal", "JournalError", "Masks", "SqliteJournal", "content_hash", "digest"]
