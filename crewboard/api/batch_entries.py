"""Each line of a batch as a request for a run, with the key by which a later attempt finds that run."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..board import digest
from ..board.messages import Repository
from ..definition import load_crew_to_run
from ..definition.crew import Crew
from ..errors import UsageError
from .batch_input import FORMS, BatchLine, refuse
from .starting import RunRequest, new_id, prepare


@dataclass(frozen=True)
class Entry:
    """A line that is fit to run."""

    line: int
    run_request: RunRequest
    key: str
    """The key is the same whenever the same work is asked for.

    It ends the run's id, so a batch needs no record of its own.
    """

    def new_id(self) -> str:
        return f"{new_id(self.run_request).rpartition('-')[0]}-{self.key}"


def key_of(run: str) -> str:
    return run.rpartition("-")[2]


def prepare_all(
    batch_lines: Iterable[str | BatchLine],
    crew: str | Path | Crew | None = None,
    inputs: Mapping[str, str] | None = None,
    arbiter: str | None = None,
    seed: int = 0,
    repo: str | Path | None = None,
    test_command: str | None = None,
    setup_command: str | None = None,
    lint_command: str | None = None,
    trust: bool = False,
) -> list[Entry]:
    """Turn each line of a batch into a request for a run.

    Raises `UsageError` with every line that could not run, so that a batch is refused before it spends anything.
    """
    if not isinstance(crew, Crew):
        crew, arbiter = load_crew_to_run(crew or "software", arbiter=arbiter, trust=trust), None
    definition = digest(crew.model_dump(mode="json", exclude_defaults=True, exclude={"limits", "notices", "source"}))
    entries: list[Entry] = []
    refusals: list[tuple[int, UsageError]] = []
    seen = Counter[str]()
    for number, given in enumerate(batch_lines, 1):
        batch_line = BatchLine(given) if isinstance(given, str) else given
        values, own_seed = {**(inputs or {}), **batch_line.inputs}, seed if batch_line.seed is None else batch_line.seed
        try:
            run_request = prepare(
                batch_line.request,
                crew,
                values,
                arbiter,
                own_seed,
                repo,
                test_command,
                setup_command,
                lint_command,
                trust=trust,
            )
        except UsageError as error:
            refusals.append((batch_line.line or number, error))
            continue
        work = digest(definition, run_request.request, run_request.inputs, own_seed, _described(run_request.repo))
        seen[work] += 1  # A line that stands twice asks for two runs.
        entries.append(Entry(batch_line.line or number, run_request, digest(work, seen[work])[:12]))
    if len(refusals) > 1 and not entries and len({error.message for _, error in refusals}) == 1:
        raise refusals[0][1]
    refuse([f"line {line}: {error.message}" for line, error in refusals], refusals[0][1].hint if refusals else "")
    if not entries:
        raise UsageError("the batch has no requests", FORMS)
    return entries


def _described(repo: Repository | None) -> str | None:
    """Describe a repository for a run's key. A field that was not given must not change the keys of stored runs."""
    if repo is None:
        return None
    return " ".join(f"{name}={value!r}" for name, value in repo if value or name == "test_command")
