"""Decides which of a worker's code, files and keys a submitted run may use."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..api.driver import Driver
from ..api.options import Options, flags
from ..board import Board
from ..board.views import last_settings
from ..definition import load_crew, require_trust
from ..definition.crew import Crew, Limits
from ..definition.trust import is_trusted, powers
from ..errors import Pause
from ..gateway.routes import provider_at
from ..settings import Settings, load_settings


class Admission:
    """Admits runs to one worker, whose own options are `options`.

    The `trusted` crews are loaded from this machine, and trusted as they are now.
    """

    def __init__(self, options: Options, trusted: Sequence[str] = ()) -> None:
        self._options = options
        self.settings = load_settings(flags(options))
        self._readable: set[str] = set()
        for path in trusted:
            require_trust(crew := load_crew(path, trust=True), trust=True)
            self._readable |= _documents(crew)

    async def driver(self, board: Board, asked: Mapping[str, Any]) -> Driver:
        """Return the driver for a run, with the model and limits that its submitter `asked` for.

        Raises `Pause` if this worker does not trust the crew, and `CrewError` for any other obstacle.
        """
        self._require_trusted(Crew.model_validate(board.started.crew))
        recorded = last_settings(board)
        own = self.settings
        options: Options = {
            **self._options,
            "model": asked.get("model") or recorded.get("model") or self._options.get("model"),
            # The last worker's address may be of its own machine, which is gone.
            "base_url": asked.get("base_url")
            or (own.base_url if recorded and recorded.get("base_url") != own.base_url else None)
            or self._options.get("base_url"),
            "settings": {**(self._options.get("settings") or {}), "effort": asked.get("effort")},
            "limits": {name: asked.get(name) for name in Limits.model_fields},
            "trust": False,
            "memory": False,  # It would carry one submitter's text to another, and differ between workers.
        }
        driver = await Driver.for_resume(board, options, is_local=False)
        board.hide(driver.settings.secrets())
        return replace(driver, settings=self._with_permitted_keys(driver.settings))

    def _with_permitted_keys(self, run: Settings) -> Settings:
        """Remove from a run's settings each key that is not meant for the address or provider that it names."""
        own = self.settings
        if run.base_url and run.base_url != own.base_url:
            provider = provider_at(run.base_url)
            keys = {name: key for name, key in run.keys.items() if provider and name in provider.keys}
            return run.model_copy(update={"api_key": None, "keys": keys})
        if not run.base_url and own.model and own.model.partition("/")[0] != (run.model or "").partition("/")[0]:
            return run.model_copy(update={"api_key": None})
        return run

    def _require_trusted(self, crew: Crew) -> None:
        wanted = [] if is_trusted(crew) else powers(crew)
        wanted += [f"read {path}" for path in sorted(_documents(crew) - self._readable)]
        if wanted:
            raise Pause(
                f"the worker does not trust the crew `{crew.name}`, which would {'; '.join(wanted)}",
                f"copy it to the same path on each worker, and start them with --trust-crew {crew.source or 'PATH'}",
            )


def _documents(crew: Crew) -> set[str]:
    return {path for agent in crew.agents.values() for path in (*agent.knowledge, *agent.skills)}
