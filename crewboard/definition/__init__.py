"""Crew files: reading them, checking them, and turning them into a `Crew`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .conditions import holds
    from .forms import parse_duration
    from .inputs import fill, needed_inputs, require_inputs
    from .loader import load_crew, load_crew_to_run
    from .references import resolve
    from .trust import require_trust

__all__ = [
    "fill",
    "holds",
    "load_crew",
    "load_crew_to_run",
    "needed_inputs",
    "parse_duration",
    "require_inputs",
    "require_trust",
    "resolve",
]

# Whoever needs only the `Crew` model should not pay for a YAML parser.
_MODULES = {
    "fill": "inputs",
    "holds": "conditions",
    "load_crew": "loader",
    "load_crew_to_run": "loader",
    "needed_inputs": "inputs",
    "parse_duration": "forms",
    "require_inputs": "inputs",
    "require_trust": "trust",
    "resolve": "references",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)
