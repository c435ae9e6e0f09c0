"""Helpers with which checks build their outcomes, and look up earlier findings and rulings."""

import hashlib
from collections.abc import Iterable
from typing import Any

from crewboard import Context, Finding, Outcome

MOST_FINDINGS = 8
RUNNER = "runner"
"""The author of all that no agent wrote."""
NEW_PROJECT = "the project is new"
NO_PYTHON = "no Python file was changed"
NO_EXAMPLES = "no example in the request became a test"


def contestable_outcome(faults: Iterable[str]) -> Outcome:
    """Make an outcome of faults that were found by reading the source, which the task may therefore contest."""
    return Outcome([Finding(message=fault, contestable=True) for fault in list(faults)[:MOST_FINDINGS]])


def point_key(subject: str, claim: str) -> str:
    """Make the key of an objection. A test that is mended makes a new claim, and so does each of its cases."""
    return hashlib.sha256(f"{subject}\n{claim}".encode()).hexdigest()[:12]


def was_told(context: Context, key: str) -> bool:
    """Tell whether the task at hand has had a finding with this key before."""
    results = (each for each in context.board() if each.kind == "check" and each.task == context.task)
    return any(finding.key == key for result in results for finding in result.findings)


def rulings(context: Context) -> dict[str, str]:
    """Map the key of each objection that was ruled on to who was found at fault."""
    board: dict[int | None, Any] = {message.id: message for message in context.board()}
    return {
        objection.key: ruling.at_fault
        for ruling in board.values()
        if ruling.kind == "ruling" and ruling.at_fault
        if (dispute := board.get(ruling.reply_to)) and (objection := board.get(dispute.reply_to))
    }
