"""The way of a call: the journal, then each model of its chain in turn, with retries."""

import time
from collections.abc import Callable
from dataclasses import replace

import tenacity

from ..board import Board
from ..board.messages import ModelCall
from ..definition.crew import Crew, Limits
from ..errors import Pause
from ..settings import Settings
from .budget import DEFAULT_LIMITS, Budget
from .calls import Call, Reply, Traits
from .failures import Cause, Failure
from .pool import Pool
from .probe import Unreachable
from .replay import Recording
from .roster import Model, Roster
from .sender import LONGEST_WAIT, Adapted, Sender

UNREACHABLE_SECONDS = 20.0
"""No new attempt begins after an address has been dead for this long."""
MOST_ADAPTATIONS = 8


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
        """`limits` are the explicit ones. `confirm` asks before a download. With `recorded`, that board answers."""
        board.hide(settings.secrets())
        self._board, self._explicit = board, limits
        self._pool, self._owns_pool = pool or Pool(), pool is None
        self._recording = Recording(recorded, settings.model) if recorded else None
        self._roster = Roster(board, settings, crew, self._pool, confirm)
        self._agent_limits = {
            name: settings.agent_limits.get(name, Limits()).over(agent.limits) for name, agent in crew.agents.items()
        }
        self._budget = Budget(board, limits.over(DEFAULT_LIMITS), self._agent_limits, pool.account if pool else None)
        self._sender = Sender(board, self._roster, self._budget, self._pool)

    @property
    def settings(self) -> Settings:
        """After `open`, with the chosen model."""
        return self._roster.settings

    @property
    def limits(self) -> Limits:
        """The limits in force. The default one on cost counts only the calls whose price is known."""
        limits, models = self._budget.run.limits, self._roster.models.values()
        unpriced = models and not any(model.listing.cost for model in models)
        return limits.model_copy(update={"cost": self._explicit.cost}) if unpriced else limits

    async def open(self) -> None:
        """Choose, start and probe the models. Raises `CrewError` with the likely fix."""
        if self._recording:
            return
        try:
            limited = self._explicit.cost is not None or self._pool.account.limits.cost is not None
            await self._roster.open(limited, {name for name, own in self._agent_limits.items() if own.cost is not None})
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        if self._owns_pool:
            await self._pool.close()

    def traits(self, model: str | None = None) -> Traits:
        return (self._recording or self._roster).traits(model)

    def nearly_spent(self, agent: str) -> bool:
        return any(account.nearly_spent() for account in self._budget.accounts(agent))

    async def complete(self, call: Call) -> Reply:
        """The reply, journaled before it is returned. Raises `Pause`, `ToolsRefused` or `Overflow`."""
        fingerprint = call.fingerprint()
        if finished := self._board.step(ModelCall, call.key, fingerprint):
            return Reply.of(finished)
        if self._recording:
            return Reply.of(self._board.post(self._recording.answer(call, fingerprint)))

        chain, models = self._roster.chain(call.model, call.fallback), self._roster.models
        live = [name for name in chain if name not in models or not models[name].down] or chain
        failed, problem = chain[0], Pause("it failed earlier in this run")
        for name in live:
            self._roster.switch(chain[0], failed, name, problem.message)
            try:
                model = await self._roster.model(name)
                reply = Reply.of(await self._ask(model, call, fingerprint))
                model.down = False
                return reply
            except Unreachable as error:
                problem = Pause(error.message, error.hint)
            except Failure as failure:
                # One refused request says nothing about the next.
                model.down = failure.cause is not Cause.REQUEST
                problem = Pause(self._roster.shown(failure.describe(model.route)), failure.hint(model.route))
            failed = name
        raise problem

    async def _ask(self, model: Model, call: Call, fingerprint: str) -> ModelCall:
        """Try again after a passing fault, or with a request changed as the endpoint wants. Raises `Failure`."""
        if cached := await self._sender.from_cache(model, call, fingerprint):
            return cached
        for _ in range(MOST_ADAPTATIONS):
            try:
                async with self._pool.pace(model.route).slot:
                    return await self._retrying(call)(self._sender.send, model, call, fingerprint)
            except Adapted as adapted:
                refusal, call = adapted.failure, replace(call, max_tokens=adapted.room or call.max_tokens)
        raise refusal

    def _retrying(self, call: Call) -> tenacity.AsyncRetrying:
        settings, began = self.settings, time.monotonic()
        failures: list[Failure] = []
        backoff = tenacity.wait_exponential(settings.backoff / 2, max=15)

        def worth_retrying(error: BaseException) -> bool:
            if not isinstance(error, Failure) or not error.transient or (error.delay or 0) > LONGEST_WAIT:
                return False
            failures.append(error)
            if error.cause is Cause.UNREACHABLE:
                return time.monotonic() - began < UNREACHABLE_SECONDS
            return sum(failure.cause is Cause.TIMEOUT for failure in failures) < 2

        def wait(state: tenacity.RetryCallState) -> float:
            least = backoff(state)
            left = min(account.seconds_left() for account in self._budget.accounts(call.agent))
            jittered = least + tenacity.wait_random(0, least)(state)
            return max(0.0, min(left, max(jittered, failures[-1].delay or 0)))

        return tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception(worth_retrying),
            wait=wait,
            stop=tenacity.stop_after_attempt(settings.retries + 1),
            reraise=True,
        )
