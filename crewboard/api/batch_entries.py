"""Each line of a batch as the beginning of a run, with the key by which a later attempt finds that run."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..board import digest
from ..board.messages import Repository
from ..definition import load_crew
from ..definition.crew import Crew
from ..errors import UsageError
from .batch_input import FORMS, Order, refuse
from .starting import Beginning, new_id, prepare


@dataclass(frozen=True)
class Entry:
    """An order that is fit to run."""

    line: int
    beginning: Beginning
    key: str
    """The same whenever the same work is ordered. It ends the run's id, so a batch needs no record of its own."""

    def new_id(self) -> str:
        return f"{new_id(self.beginning).rpartition('-')[0]}-{self.key}"


def key_of(run: str) -> str:
    return run.rpartition("-")[2]


def prepare_all(
    orders: Iterable[str | Order],
    crew: str | Path | Crew | None = None,
    inputs: Mapping[str, str] | None = None,
    arbiter: str | None = None,
    seed: int = 0,
    repo: str | Path | None = None,
    test_command: str | None = None,
    setup_command: str | None = None,
    lint_command: str | None = None,
) -> list[Entry]:
    """Raises `UsageError` with every line that could not run, so that a batch is refused before it spends anything."""
    if not isinstance(crew, Crew):
        crew, arbiter = load_crew(crew or "software", arbiter=arbiter), None
    definition = digest(crew.model_dump(mode="json", exclude_defaults=True, exclude={"limits", "notices", "source"}))
    entries: list[Entry] = []
    refusals: list[tuple[int, UsageError]] = []
    seen = Counter[str]()
    for number, given in enumerate(orders, 1):
        order = Order(given) if isinstance(given, str) else given
        values, own_seed = {**(inputs or {}), **order.inputs}, seed if order.seed is None else order.seed
        try:
            beginning = prepare(
                order.request, crew, values, arbiter, own_seed, repo, test_command, setup_command, lint_command
            )
        except UsageError as error:
            refusals.append((order.line or number, error))
            continue
        work = digest(definition, beginning.request, beginning.inputs, own_seed, _as_ordered(beginning.repo))
        seen[work] += 1  # A line that stands twice asks for two runs.
        entries.append(Entry(order.line or number, beginning, digest(work, seen[work])[:12]))
    if len(refusals) > 1 and not entries and len({error.message for _, error in refusals}) == 1:
        raise refusals[0][1]
    refuse([f"line {line}: {error.message}" for line, error in refusals], refusals[0][1].hint if refusals else "")
    if not entries:
        raise UsageError("the batch has no requests", FORMS)
    return entries


def _as_ordered(repo: Repository | None) -> str | None:
    """Describe a repository for a run's key. A field that was not given must not change the keys of stored runs."""
    if repo is None:
        return None
    return " ".join(f"{name}={value!r}" for name, value in repo if value or name == "test_command")
