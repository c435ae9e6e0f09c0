"""What a batch is asked to do: its file read into orders, and each order made the beginning of a run."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..board import digest
from ..board.messages import Repository
from ..definition import load_crew
from ..definition.crew import Crew
from ..errors import UsageError
from .starting import Beginning, new_id, prepare

MISTAKES_SHOWN = 10
_FORM = 'a line is a request, or JSON such as {"request": "...", "inputs": {"topic": "..."}}'


@dataclass(frozen=True)
class Order:
    """One line of a batch. Its inputs and seed are laid over the batch's."""

    request: str = ""
    inputs: Mapping[str, str] = field(default_factory=dict)
    seed: int | None = None
    line: int = 0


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


def read_orders(text: str, *, json_lines: bool = False) -> list[Order]:
    """An order for each line that is not blank. Unless `json_lines`, only a line that opens like an object is JSON."""
    orders, mistakes = [], []
    # Not splitlines, which also breaks at characters that a JSON string may hold.
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1):
        if not line:
            continue
        try:
            is_json = json_lines or re.match(r'\{\s*(["}]|$)', line)
            orders.append(_from_json(json.loads(line), number) if is_json else Order(line, line=number))
        except json.JSONDecodeError as error:
            mistakes.append(f"line {number}: not JSON: {error.msg} (column {error.colno})")
        except (ValueError, RecursionError) as error:
            mistakes.append(f"line {number}: {error}")
    _refuse(mistakes, _FORM)
    return orders


def _from_json(value: Any, line: int) -> Order:
    if isinstance(value, str):
        return Order(value, line=line)
    if not isinstance(value, dict):
        raise ValueError("it should be an object")
    request, inputs, seed = value.pop("request", ""), value.pop("inputs", {}), value.pop("seed", None)
    if not isinstance(request, str):
        raise ValueError("`request` should be text")
    if not isinstance(inputs, dict):
        raise ValueError("`inputs` should be an object")
    if seed is not None and type(seed) is not int:
        raise ValueError("`seed` should be a whole number")
    for name, each in value.items():
        if isinstance(each, dict):
            raise ValueError(f"`{name}` is an object, which only `inputs` may be or hold")
    values = {
        name: each if isinstance(each, str) else json.dumps(each, ensure_ascii=False)
        for name, each in (value | inputs).items()
        if each is not None
    }
    return Order(request, values, seed, line)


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
    _refuse([f"line {line}: {error.message}" for line, error in refusals], refusals[0][1].hint if refusals else "")
    if not entries:
        raise UsageError("the batch has no requests", _FORM)
    return entries


def _as_ordered(repo: Repository | None) -> str | None:
    """Describe a repository for a run's key. A field that was not given must not change the keys of stored runs."""
    if repo is None:
        return None
    return " ".join(f"{name}={value!r}" for name, value in repo if value or name == "test_command")


def _refuse(mistakes: list[str], hint: str) -> None:
    if mistakes:
        hidden = len(mistakes) - MISTAKES_SHOWN
        raise UsageError("\n".join(mistakes[:MISTAKES_SHOWN] + [f"and {hidden} more"] * (hidden > 0)), hint)
