"""Answers a call from the journal, or else from each model of its fallback chain in turn, with retries."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from ..board import Board
from ..board.messages import ModelCall
from ..definition.crew import Agent, Crew, Limits
from ..errors import Pause
from ..settings import Settings
from .budget import Budget, default_limits
from .calls import INTERRUPTED, Call, Reply, Traits
from .failures import Cause, Failure
from .pool import Pool
from .probe import Unreachable
from .protocols import adapter
from .replay import Recording, answered_by_another_version
from .retries import retrying_for
from .roster import Model, Roster
from .routes import choose_model, find_route
from .running_totals import RunningTotals
from .sender import Adapted, Sender

MOST_ADAPTATIONS = 8
MOST_REPEATS = 3
"""A reply that was cut off or interrupted is asked for again this often at most."""


class Gateway:
    """All of one run's model calls go through here. Use it from one event loop; the plain methods from any thread."""

    def __init__(
        self,
        board: Board,
        settings: Settings,
        crew: Crew,
        limits: Limits,
        *,
        confirm: Callable[[str], bool] | None = None,
        pool: Pool | None = None,
        recorded: Board | None = None,
    ) -> None:
        """`limits` are those set explicitly, and `confirm` asks the user before a download.

        With `recorded`, the replies come from that board and no model is called.
        """
        board.hide(settings.secrets())
        self._board, self._crew, self._explicit = board, crew, limits
        self._pool, self._owns_pool = pool or Pool(), pool is None
        self._recording = Recording(recorded, settings.model) if recorded else None
        self.roster = Roster(board, settings, crew, self._pool, confirm)
        self.agent_limits = {
            name: settings.agent_limits.get(name, Limits()).over(agent.limits) for name, agent in crew.agents.items()
        }
        in_force = limits.over(default_limits(settings.effort))
        self._budget = Budget(board, in_force, self.agent_limits, pool.account if pool else None)
        self._totals: defaultdict[str, RunningTotals] = defaultdict(RunningTotals)
        self._sender = Sender(board, self.roster, self._budget, self._pool)

    @property
    def settings(self) -> Settings:
        """Return the settings, which name the chosen model once `open` has run."""
        return self.roster.settings

    @property
    def limits(self) -> Limits:
        """Return the limits in force. The default one on cost counts only the calls whose price is known."""
        limits, models = self._budget.run.limits, self.roster.models.values()
        unpriced = models and not any(model.listing.cost for model in models)
        return limits.model_copy(update={"cost": self._explicit.cost}) if unpriced else limits

    def load_sdk(self) -> None:
        """Import the SDK of the run's own model now. It takes a second or more, so call this off the event loop."""
        if not self._recording:
            adapter(find_route(choose_model(self.settings, self._crew)[0], self.settings).protocol)

    async def open(self) -> None:
        """Choose, start and probe the models. Raises `CrewError` with the likely fix."""
        if self._recording:
            return
        try:
            limited = self._explicit.cost is not None or self._pool.account.limits.cost is not None
            await self.roster.open(limited, {name for name, own in self.agent_limits.items() if own.cost is not None})
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        if self._owns_pool:
            await self._pool.close()

    def traits(self, model: str | None = None) -> Traits:
        return (self._recording or self.roster).traits(model)

    def steps(self, agent: Agent) -> int:
        """Return how many model calls one of this agent's turns may make."""
        return (
            self.settings.agent_limits.get(agent.name, Limits()).steps or agent.limits.steps or self.limits.steps or 1
        )

    def nearly_spent(self, agent: str) -> bool:
        return any(account.nearly_spent() for account in self._budget.accounts(agent))

    async def complete(self, call: Call) -> Reply:
        """Return the reply to a call, once it is journaled. Raises `Pause`, `ToolsRefused` or `Overflow`."""
        fingerprint = self._totals[call.task].fingerprint(call)
        call = replace(call, effort=call.effort or self.settings.effort)
        finished = await self._answer(call, fingerprint)
        # Each unfinished reply is a step of its own, as it was paid for and a resume must not pay for it again.
        for _ in range(MOST_REPEATS):
            if not (finished.cut_at or finished.finish == INTERRUPTED):
                break
            call = replace(call, key=f"{call.key}+", cut_at=finished.cut_at or call.cut_at)
            finished = await self._answer(call, fingerprint)
        return Reply.of(finished)

    async def _answer(self, call: Call, fingerprint: str) -> ModelCall:
        if finished := self._board.step(ModelCall, call.key, fingerprint):
            return finished
        if self._recording:
            return self._board.post(self._recording.answer(call, fingerprint))
        if finished := answered_by_another_version(self._board, call):
            return finished

        chain, models = self.roster.chain(call.model, call.fallback), self.roster.models
        live = [name for name in chain if name not in models or not models[name].down] or chain
        failed, problem = chain[0], Pause("it failed earlier in this run")
        for name in live:
            self.roster.switch(chain[0], failed, name, problem.message)
            try:
                model = await self.roster.model(name)
                finished = await self.ask(model, call, fingerprint)
                model.down = False
                return finished
            except Unreachable as error:
                problem = Pause(error.message, error.hint)
            except Failure as failure:
                # One refused request says nothing about the next.
                model.down = failure.cause is not Cause.REQUEST
                problem = Pause(self.roster.shown(failure.describe(model.route)), failure.hint(model.route))
            failed = name
        raise problem

    async def ask(self, model: Model, call: Call, fingerprint: str) -> ModelCall:
        """Ask one model, retrying after a transient fault and adapting a refused request. Raises `Failure`."""
        if cached := await self._sender.from_cache(model, call, fingerprint):
            return cached
        for _ in range(MOST_ADAPTATIONS + len(call.tools)):
            retrying = retrying_for(call, model.route, self.settings, self._budget, self._board)
            try:
                async with self._pool.rate_limiter(model.route).slot:
                    return await retrying(self._sender.send, model, call, fingerprint)
            except Adapted as adapted:
                refusal, call = adapted.failure, replace(call, max_tokens=adapted.room or call.max_tokens)
        raise refusal
