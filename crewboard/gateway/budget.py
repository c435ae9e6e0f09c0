"""Limits on calls, tokens, cost and time. The most that a call can use is reserved before it is sent."""

import asyncio
import bisect
import json
import math
import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from ..board import Board
from ..board.messages import Answer, ModelCall, Notice, Opened
from ..board.views import seconds_driven
from ..definition.crew import Limits
from ..errors import Pause

# A review by experiment may take all of its steps, each with some 60,000 tokens of prompt that are mostly cached.
DEFAULT_LIMITS = Limits(calls=400, tokens=20_000_000, cost=10.0, rounds=4, steps=60)
_BY_EFFORT = {
    "low": Limits(tokens=5_000_000, cost=4.0, steps=30),
    "high": Limits(calls=800, tokens=60_000_000, cost=30.0, steps=120),
}
ATTEMPT = "attempt"
"""A notice with this topic records a request that brought no reply. Its `data["spent"]` counts against limits."""
SHORTEST_REPLY = 128
"""With room for fewer tokens than this, a call is not worth its prompt."""
NEARLY_SPENT = 0.85
# A limit that was reached is raised to the default or to twice itself. Time has no default, so this stands for one.
_AMPLE_SECONDS = 3600
# Another limit is raised along with it if the run could not spend this many times what it has.
_GROWTH = 10


def default_limits(effort: str | None) -> Limits:
    return _BY_EFFORT.get(effort or "", Limits()).over(DEFAULT_LIMITS)


def more_steps(steps: int) -> int:
    return max(2 * steps, DEFAULT_LIMITS.steps or 0)


def as_flags(limits: Limits) -> dict[str, str]:
    """Return the flags of `crew resume` that set these limits of a run."""
    return {f"--max-{name}": f"{value:.0f}" for name, value in limits.model_dump(exclude_none=True).items()}


def as_variable(agent: str, limits: Limits) -> dict[str, str]:
    """Return the variable that sets an agent's own limits. It replaces all that the settings say of that agent."""
    return {"CREW_AGENT_LIMITS": json.dumps({agent: limits.model_dump(exclude_none=True)})}


def resume_command(resume_with: Mapping[str, str]) -> str:
    variables = [f"{name}={shlex.quote(value)}" for name, value in resume_with.items() if name[0] != "-"]
    flags = [f"{name} {value}" for name, value in resume_with.items() if name[0] == "-"]
    return " ".join([*variables, "crew resume", *flags])


@dataclass(frozen=True)
class Amount:
    calls: int = 0
    tokens: int = 0
    cost: float = 0.0
    seconds: float = 0.0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(
            self.calls + other.calls, self.tokens + other.tokens, self.cost + other.cost, self.seconds + other.seconds
        )

    @classmethod
    def of(cls, call: ModelCall) -> "Amount":
        return cls(1, call.usage.prompt_tokens + call.usage.completion_tokens, call.usage.cost or 0.0, call.seconds)


class Account:
    """Tracks what one spender has used and reserved: a run, an agent, or all the runs of a pool."""

    def __init__(
        self,
        owner: str,
        limits: Limits,
        remedy: Callable[[Limits], dict[str, str]] | None,
        clock: Callable[[], float] | None = None,
    ) -> None:
        """`remedy` says how a resume sets higher limits, if it can. Without a `clock`, time is that of the calls."""
        self.owner, self.limits, self._remedy = owner, limits, remedy
        self.spent = self.held = Amount()
        self.clock = clock or (lambda: self.spent.seconds)
        self.changed = asyncio.Event()
        self.refusal: Pause | None = None
        """The pause with which this account last turned a call away."""

    def exceeded_limit(self, amount: Amount) -> str | None:
        """Return the name of the limit that spending this much more would exceed, or None."""
        after, limits = self.spent + amount, self.limits
        if limits.calls is not None and after.calls > limits.calls:
            return "calls"
        if limits.tokens is not None and after.tokens > limits.tokens:
            return "tokens"
        if limits.cost is not None and amount.cost and after.cost > limits.cost:
            return "cost"
        return "time" if self.seconds_left() <= 0 else None

    def seconds_left(self) -> float:
        return float("inf") if self.limits.time is None else self.limits.time - self.clock()

    def nearly_spent(self) -> bool:
        spent, limits = self.spent, self.limits
        used = [(spent.calls + 1, limits.calls), (spent.tokens, limits.tokens), (spent.cost, limits.cost)]
        return any(limit and value >= NEARLY_SPENT * limit for value, limit in [*used, (self.clock(), limits.time)])

    def pause(self, limit: str, need: Amount) -> Pause:
        spent, limits = self.spent, self.limits
        if limit == "calls":
            state = f"{limits.calls} calls"
        elif limit == "tokens":
            state = f"{limits.tokens} tokens ({spent.tokens} used, and the next call needs about {need.tokens})"
        elif limit == "cost":
            state = f"${limits.cost:g} in cost (${spent.cost:.4f} used, and the next call needs about ${need.cost:.4f})"
        else:
            state = f"{limits.time:g} s of time"
        reason = f"{self.owner} reached its limit of {state}"
        if self._remedy:
            resume_with = self._remedy(self._with_room(limit, need))
            self.refusal = Pause(reason, f"raise it: {resume_command(resume_with)}", resume_with)
        else:
            self.refusal = Pause(reason, f"raise its total limit on {limit}, and run it again")
        return self.refusal

    def _with_room(self, reached: str, need: Amount) -> Limits:
        """Return a higher value for the limit that was reached, and for any other that soon would be."""
        after, ample = self.spent + need, DEFAULT_LIMITS.model_copy(update={"time": _AMPLE_SECONDS})
        used = {"calls": after.calls, "tokens": after.tokens, "cost": after.cost, "time": self.clock()}
        raised = {}
        for name, amount in used.items():
            limit, room = getattr(self.limits, name), max(getattr(ample, name), 2 * amount)
            if limit is not None and (name == reached or limit < min(room, _GROWTH * amount)):
                raised[name] = math.ceil(max(room, 2 * limit * (name == reached)))
        return Limits(**raised)


@dataclass(frozen=True)
class Reservation:
    accounts: Sequence[Account]
    amount: Amount
    max_tokens: int

    def settle(self, spent: Amount) -> None:
        """Release the reservation, and charge what was really spent. Call this exactly once."""
        released = Amount(-1, -self.amount.tokens, -self.amount.cost)
        for account in self.accounts:
            account.spent += spent
            account.held = account.held + released if account.held.calls > 1 else Amount()
            account.changed.set()
            account.changed = asyncio.Event()


async def reserve(
    accounts: Sequence[Account],
    prompt: Callable[[], int],
    wanted: int,
    cost: Callable[[int, int], float],
    least: int = SHORTEST_REPLY,
) -> Reservation:
    """Reserve a call with up to `wanted` tokens of reply, or down to `least`. Raises `Pause` if there is no room.

    Calls in flight mostly use far less than they hold, so a call that only they keep out waits for them.
    """

    def amount(reply: int) -> Amount:
        return Amount(1, prompt() + reply, cost(prompt(), reply))

    def too_long(reply: int) -> bool:
        need = amount(reply)
        return any(account.exceeded_limit(need) for account in accounts)

    while True:
        reply, need = wanted, amount(wanted)
        if too_long(wanted):
            shortest = min(wanted, least)
            reply = max(shortest, bisect.bisect_left(range(wanted), True, lo=shortest, key=too_long) - 1)
            need = amount(reply)
            for account in accounts:
                if limit := account.exceeded_limit(need):
                    raise account.pause(limit, need)
        crowded = next((a for a in accounts if a.held.calls and a.exceeded_limit(a.held + need)), None)
        if crowded is None:
            for account in accounts:
                account.held += need
            return Reservation(accounts, need, reply)
        await crowded.changed.wait()


class Budget:
    """Holds a run's accounts, which begin with what its board says was spent before."""

    def __init__(self, board: Board, limits: Limits, agents: Mapping[str, Limits], shared: Account | None) -> None:
        self._board = board
        self._seen, self._driven, self._since = -1, 0.0, 0.0
        self.run = Account("the run", limits, as_flags, self._seconds)
        self._shared = [shared] if shared else []

        def account_of(agent: str, own: Limits) -> Account:
            return Account(f"agent {agent}", own, lambda raised: as_variable(agent, raised.over(own)))

        self._agents = {agent: account_of(agent, own) for agent, own in agents.items()}
        past = [(call.author, Amount.of(call)) for call in board.all(ModelCall)]
        past += [(n.data["agent"], Amount(**n.data["spent"])) for n in board.all(Notice) if n.topic == ATTEMPT]
        for agent, amount in past:
            self.run.spent += amount
            if agent in self._agents:
                self._agents[agent].spent += amount

    def accounts(self, agent: str) -> list[Account]:
        return [self.run, *([self._agents[agent]] if agent in self._agents else []), *self._shared]

    def _seconds(self) -> float:
        """Return the seconds that the run has been driven, without pauses or waits for the user.

        Only an opening or an answer ends such a gap, so the board is read again only after one of those.
        """
        board = self._board
        if (seen := len(board.all(Opened)) + len(board.all(Answer))) != self._seen:
            last = board.messages[-1].time if self._seen >= 0 and board.messages else time.time()
            self._seen, self._driven, self._since = seen, seconds_driven(board), last
        return self._driven + time.time() - self._since
