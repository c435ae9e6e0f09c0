"""The crews under evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..definition import load_crew_to_run, require_trust
from ..definition.crew import Crew

BASELINES = Path(__file__).parent / "baselines" / "crews"


@dataclass(frozen=True)
class Entrant:
    label: str
    crew: Crew


def load_entrant(name: str, arbiter: str | None = None, *, trust: bool = False) -> Entrant:
    """Load a baseline by its name, or any other crew as `kickoff` would."""
    baseline = next((path for path in BASELINES.iterdir() if path.stem == name), None)
    crew = load_crew_to_run(baseline or name, arbiter=arbiter, trust=trust)
    require_trust(crew, trust=trust or baseline is not None)
    return Entrant(f"{crew.name}+{arbiter}" if arbiter else crew.name, crew)


def load_entrants(crews: Sequence[str], arbiters: Sequence[str] = (), *, trust: bool = False) -> list[Entrant]:
    """Load each crew with each arbiter, or with its own if none is given. Crews of the same name are numbered."""
    entrants: list[Entrant] = []
    chains: Sequence[str | None] = list(dict.fromkeys(arbiters)) or [None]
    for name in dict.fromkeys(crews):
        for arbiter in chains:
            one = load_entrant(name, arbiter, trust=trust)
            taken = any(other.label == one.label for other in entrants)
            entrants.append(Entrant(f"{one.label} ({len(entrants) + 1})", one.crew) if taken else one)
    return entrants
