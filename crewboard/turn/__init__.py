"""One agent's turn: from a brief to text, files or a typed answer."""

from .assignment import Assignment, Expected, Halt, Outcome
from .crewai_import import load_crewai, switch_off_telemetry
from .dialect import Dialect, SmallDialect
from .turn import take_turn

__all__ = [
    "Assignment",
    "Dialect",
    "Expected",
    "Halt",
    "Outcome",
    "SmallDialect",
    "load_crewai",
    "switch_off_telemetry",
    "take_turn",
]
