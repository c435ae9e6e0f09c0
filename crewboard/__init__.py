"""A multi-agent software crew: agents claim, the runner proves, an arbiter rules on evidence."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .version import VERSION as __version__

if TYPE_CHECKING:
    from .api import Result, kickoff, kickoff_async, resume, resume_async, verify, verify_async
    from .board.messages import Finding, TestCase
    from .definition import load_crew
    from .errors import CrewError, Mistake, UsageError
    from .plugin import Arbiter, Case, Context, Outcome, Project, Ran, TestRun, Verdict, tool

__all__ = [
    "Arbiter",
    "Case",
    "Context",
    "CrewError",
    "Finding",
    "Mistake",
    "Outcome",
    "Project",
    "Ran",
    "Result",
    "TestCase",
    "TestRun",
    "UsageError",
    "Verdict",
    "__version__",
    "kickoff",
    "kickoff_async",
    "load_crew",
    "resume",
    "resume_async",
    "tool",
    "verify",
    "verify_async",
]

# Cheapest first: a name is taken from the first of these that has it.
_MODULES = ("errors", "plugin", "definition", "api")


def __getattr__(name: str) -> Any:
    if name in __all__:
        for home in _MODULES:
            if hasattr(module := import_module(f".{home}", __name__), name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
