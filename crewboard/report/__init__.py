"""Views of a board for the people who review a run."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .runs import FolderRuns, Runs, choose_run, find_run, open_board

if TYPE_CHECKING:
    from .record import summary
    from .writing import write_report

__all__ = ["FolderRuns", "Runs", "choose_run", "find_run", "open_board", "summary", "write_report"]

# Listing finished runs needs neither pydantic nor Jinja, which take longer to import than the listing takes.
_LAZY_IMPORTS = {"summary": "record", "write_report": "writing"}


def __getattr__(name: str) -> Any:
    if name in _LAZY_IMPORTS:
        return getattr(import_module(f".{_LAZY_IMPORTS[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
