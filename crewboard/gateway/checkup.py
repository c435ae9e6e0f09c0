"""What a run would find out about its models, without a run, a download or a model loaded."""

from contextlib import closing
from pathlib import Path

from ..board import Board, SqliteJournal
from ..board.messages import Notice
from ..definition.crew import Crew
from ..errors import CrewError
from ..settings import Settings
from .embedded import Weights
from .embedded.server import trained_window
from .pool import Pool
from .roster import Roster
from .routes import LOCAL, choose_model


async def check_models(settings: Settings, crew: Crew) -> list[str]:
    """A few lines on each model that the crew names. Raises `CrewError` as a run would."""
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
        board.hide(settings.secrets())
        board.watch(lambda notice: lines.append(notice.text) if isinstance(notice, Notice) else None)
        async with Pool() as pool:
            roster = Roster(board, settings.model_copy(update={"model": main}), crew, pool, None)
            for name, reason in reasons.items():
                if name.startswith(LOCAL):
                    lines += _embedded(name.removeprefix(LOCAL), reason)
                    continue
                model = await roster.model(name, reason)
                traits, window, cost = roster.traits(model.route.name), roster.window(model), model.listing.cost
                facts = [
                    f"profile {model.route.profile.name}",
                    f"{'native' if traits.tools else 'text'} dialect",
                    f"context {window or 'unknown'}",
                    f"${cost(1000, 0, 0) * 1e3:g} in and ${cost(0, 1000, 0) * 1e3:g} out a million"
                    if cost
                    else "no price",
                    f"key {model.route.key_name}" if model.route.key else "no key",
                ]
                lines.append(", ".join(facts))
    return lines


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
