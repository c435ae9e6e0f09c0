"""Checks a crew's models for `crew doctor`, with one cheap call to each and no download."""

from contextlib import closing
from pathlib import Path

from ..board import Board, SqliteJournal
from ..board.messages import Notice
from ..definition.crew import Crew, Limits
from ..errors import CrewError
from ..settings import Settings
from .embedded import Weights
from .embedded.server import trained_window
from .gateway import Gateway
from .pool import Pool
from .roster import Model, Roster
from .routes import LOCAL, choose_model
from .trial import try_model


async def check_models(settings: Settings, crew: Crew) -> list[str]:
    """Return a few lines on each model that the crew names. Raises `CrewError` as a run would."""
    main, why = choose_model(settings, crew)
    reasons = {main: why}
    for agent in crew.agents.values():
        for name in filter(None, (agent.model, *agent.fallback)):
            reasons.setdefault(name, f"for agent {agent.name}")
    for name in settings.fallback:
        reasons.setdefault(name, "a fallback")
    lines: list[str] = []
    with closing(SqliteJournal(":memory:", create=True)) as journal:
        board = Board(journal)
        board.watch(lambda notice: lines.append(notice.text) if isinstance(notice, Notice) else None)
        async with Pool() as pool:
            gateway = Gateway(
                board, settings.model_copy(update={"model": main, "cache": None}), crew, Limits(), pool=pool
            )
            for name, reason in reasons.items():
                if name.startswith(LOCAL):
                    lines += _embedded(name.removeprefix(LOCAL), reason)
                    continue
                model = await gateway.roster.model(name, reason, trial=False)
                results = await try_model(gateway, model)
                lines += [_facts(gateway.roster, model), *results]
    return lines


def _facts(roster: Roster, model: Model) -> str:
    route, cost = model.route, model.listing.cost
    facts = [
        f"profile {route.profile.name}",
        f"{model.abilities.protocol} protocol",
        f"{'native' if roster.traits(route.name).tools else 'text'} dialect",
        f"context {roster.window(model) or 'unknown'}",
        f"${cost(1000, 0) * 1e3:g} in and ${cost(0, 1000) * 1e3:g} out a million" if cost else "no price",
        f"key {route.key_name}" if route.key else "no key",
    ]
    return ", ".join(facts)


def _embedded(source: str, reason: str) -> list[str]:
    weights = Weights(lambda text, warning: None, None)
    source = source or weights.preferences()[0]
    path = Path(source).expanduser()
    if file := path if path.is_file() else weights.fetched(source):
        trained_window(file)
        state = f"ready in {file}"
    elif path.is_dir() or weights.on_hub(source):
        state = "the first run will fetch or convert it"
    else:
        raise CrewError(f"there is no model at {source}", "check --model")
    return [f"model {LOCAL}{source}, embedded ({reason})", state]
