"""Sends one request, within the budget, and journals it. Whatever reached the server is counted, answered or not."""

import asyncio
import contextlib
import time
from collections import defaultdict
from dataclasses import asdict, replace
from typing import Any

from pydantic import ValidationError

from ..board import Board, JournalError
from ..board.messages import ModelCall, Notice, Started, Usage
from ..errors import Pause
from ..logs import Level, log
from .adaptations import is_lasting, lesson_from, refuses_reasoning, room_for_reply
from .budget import ATTEMPT, SHORTEST_REPLY, Amount, Budget, Reservation, reserve
from .calls import LENGTH, OVERSIZED, Call, Overflow, ToolsRefused, count_tokens
from .failures import Cause, Failure, Oversized
from .pool import Pool
from .protocols.completion import Completion, Progress
from .reply_cache import ReplyCache
from .request import Request, prepare
from .retries import LONGEST_WAIT
from .roster import Model, Roster
from .running_totals import RunningTotals
from .secret_search import SecretSearch

MAX_REQUEST_BYTES = 16_000_000
GRACE_SECONDS = 3.0
"""A call in flight may run this long past a time limit."""
MARGIN = 1.2
"""Our count of a prompt is an estimate, so more is reserved."""
GROWTH = 4
"""A reply that was cut off is allowed this many times as much."""
ASSUMED_OUTPUT = 128_000
"""This is taken as a model's own limit on a reply, until it says otherwise."""


class Adapted(Exception):
    """The endpoint refused the request, and the next one will be changed to suit it."""

    def __init__(self, failure: Failure, room: int | None = None) -> None:
        self.failure, self.room = failure, room


class Sender:
    def __init__(self, board: Board, roster: Roster, budget: Budget, pool: Pool) -> None:
        self._board, self._roster, self._budget, self._pool = board, roster, budget, pool
        self._cache = ReplyCache(roster.settings.cache, board) if roster.settings.cache else None
        self._totals: defaultdict[str, RunningTotals] = defaultdict(RunningTotals)
        self._secrets = SecretSearch(board)
        self._warned_of_truncation: set[str] = set()
        self._overflows = {
            (notice.data["model"], notice.data["digest"]): notice
            for notice in board.all(Notice)
            if notice.topic == ATTEMPT and notice.data.get("overflow")
        }
        latest = {call.model: call for call in board.all(ModelCall)}
        # Tokens that each model last billed beyond our estimate, as a hidden system prompt would cause.
        self._surplus = {name: _surplus(call.usage, count_tokens(call.prompt)) for name, call in latest.items()}

    async def from_cache(self, model: Model, call: Call, fingerprint: str) -> ModelCall | None:
        """Return an earlier run's reply to this request, if any, journaled and counted as if it were paid for again."""
        if self._cache is None:
            return None
        found = self._cache.look_up(model.route, call, fingerprint)
        try:
            kept = ModelCall.model_validate(found | self._identity(model, call, fingerprint))
        except ValidationError:
            return None
        reservation = await self._reserve(model, call, kept.usage.prompt_tokens, max(1, kept.usage.completion_tokens))
        if reservation.max_tokens < kept.usage.completion_tokens:
            reservation.settle(Amount())
            return None
        reservation.settle(Amount.of(kept))
        return self._post(kept, cached=True)

    async def send(self, model: Model, call: Call, fingerprint: str) -> ModelCall:
        """Send a call to a model once, and return the journaled reply.

        Raises `Failure`, `Adapted`, `Pause`, `ToolsRefused` or `Overflow`.
        """
        route, settings = model.route, self._roster.settings
        if call.tools and not model.abilities.tools and settings.dialect != "native":
            raise ToolsRefused(f"{route.name} takes no tools")
        window = self._roster.window(model)
        if (earlier := self._overflows.get((route.name, fingerprint))) and earlier.data["window"] == window:
            raise Overflow(earlier.text, window)
        request = prepare(call, route, model.abilities, self._secrets, model.refused_reasoning)
        estimate = self._totals[call.task].tokens(request.messages) + count_tokens(call.tools)
        if window and estimate + min(SHORTEST_REPLY, call.max_tokens or window) > window:
            raise self._overflow(model, call, fingerprint, f"about {estimate} tokens do not fit in {window}", Amount())
        if estimate * 3.5 > MAX_REQUEST_BYTES:
            raise self._overflow(model, call, fingerprint, f"a request may have {MAX_REQUEST_BYTES} bytes", Amount())
        room = window and max(SHORTEST_REPLY, window - int(estimate * MARGIN))
        ceiling = settings.max_output or model.abilities.output or ASSUMED_OUTPUT
        most = min(filter(None, [ceiling, call.max_tokens, model.abilities.output, room]))
        usual = max(model.abilities.first_output, call.cut_at * GROWTH)
        wanted = min(most, settings.max_output or usual)

        await self._wait_for_rate_limit(model, call)
        self._board.journal.require_room()
        reservation = await self._reserve(model, call, int(estimate * MARGIN), wanted, adjust=True)
        request = replace(request, max_tokens=reservation.max_tokens)
        progress, began, spent, body = Progress(), time.monotonic(), Amount(calls=1), {}

        def lost(reached: bool) -> Amount:
            tokens = progress.billed or ((estimate, progress.characters * 2 // 7) if progress.begun else (0, 0))
            cost = model.listing.cost(*tokens) if model.listing.cost else 0.0
            return Amount(int(reached), sum(tokens), cost, time.monotonic() - began)

        try:
            body = self._pool.endpoint(route, request.abilities.protocol).body(request)
            completion = await self._exchange(request, body, progress, reservation)
            usage = self._usage(model, completion, estimate)
            # If more room brought no more tokens, the server has a limit of its own that it does not tell of.
            room_helps = usage.completion_tokens > call.cut_at or not call.cut_at
            cut = completion.finish == LENGTH and request.max_tokens < most and room_helps
            if call.cut_at and room_helps:  # It is likely to need that again, and a reply that is cut off is wasted.
                first_output = max(model.abilities.first_output, request.max_tokens)
                model.abilities = replace(model.abilities, first_output=first_output)
            finished = ModelCall(
                **self._identity(model, call, fingerprint),
                reply=request.with_origin(completion.message, completion.items, usage.completion_tokens),
                finish=completion.finish,
                cut_at=request.max_tokens if cut else None,
                usage=usage,
                seconds=time.monotonic() - began,
            )
            spent = Amount.of(finished)
            self._surplus[route.name] = _surplus(finished.usage, estimate, reservation.max_tokens)
        except Failure as failure:
            spent = lost(failure.cause is not Cause.UNREACHABLE)
            raise self._handle_failure(failure, model, call, fingerprint, request, body, spent) from None
        except asyncio.CancelledError:
            with contextlib.suppress(JournalError):
                self._record_attempt(
                    model, call, fingerprint, "a call was abandoned", spent := lost(True), warning=False
                )
            raise
        finally:
            reservation.settle(spent)

        finished = self._post(finished, cached=False)
        self._check_prompt_was_read(model, finished.usage, estimate)
        cut_by_budget = finished.finish == LENGTH and reservation.max_tokens < wanted
        if self._cache and not cut_by_budget:
            self._cache.keep(finished)
        return finished

    async def _wait_for_rate_limit(self, model: Model, call: Call) -> None:
        """Wait for the rate limit, but not past a time limit: the reservation then pauses the run."""
        left = min(account.seconds_left() for account in self._budget.accounts(call.agent))
        rate = self._pool.requests_per_minute or self._roster.settings.requests_per_minute
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if left == float("inf") else left + 0.01):
                await self._pool.rate_limiter(model.route).wait(rate)

    async def _reserve(self, model: Model, call: Call, prompt: int, wanted: int, adjust: bool = False) -> Reservation:
        def expected() -> int:
            return prompt + (self._surplus.get(model.route.name, 0) if adjust else 0)

        def highest_cost(prompt: int, reply: int) -> float:
            price, writes = model.listing.cost, (0, prompt) if model.abilities.caches else (0,)
            return max(price(prompt, reply, written=written) for written in writes) if price else 0.0

        least = max(SHORTEST_REPLY, call.cut_at + 1)
        return await reserve(self._budget.accounts(call.agent), expected, wanted, highest_cost, least)

    async def _exchange(
        self, request: Request, body: dict[str, Any], progress: Progress, reservation: Reservation
    ) -> Completion:
        endpoint = self._pool.endpoint(request.route, request.abilities.protocol)
        silence = self._roster.settings.call_timeout or request.route.profile.timeout
        left = min(account.seconds_left() for account in reservation.accounts) + GRACE_SECONDS
        try:
            return await endpoint.send(request, body, progress, silence, left)
        except Oversized:
            return Completion({"role": "assistant", "content": ""}, OVERSIZED, completion_tokens=request.max_tokens)

    def _handle_failure(
        self,
        failure: Failure,
        model: Model,
        call: Call,
        fingerprint: str,
        request: Request,
        body: dict[str, Any],
        spent: Amount,
    ) -> Exception:
        """Record a failed request, learn from it, and return the exception to raise."""
        text = self._roster.shown(failure.describe(model.route))
        if refuses_reasoning(failure) and (origins := request.origins()):
            model.refused_reasoning |= origins
            self._record_attempt(model, call, fingerprint, text, spent, warning=False)
            return Adapted(failure)
        lesson = lesson_from(failure, request, body)
        if lesson == {"tools": False} and self._roster.settings.dialect == "native":
            self._record_attempt(model, call, fingerprint, text, spent, warning=True)
            return Pause(text, "the dialect is set to native: set CREW_DIALECT=auto, or choose another --model")
        if lesson:
            self._roster.learn(model, lesson, text, lasting=is_lasting(failure, request))
        if failure.cause is Cause.OVERFLOW:
            if room := room_for_reply(failure, lesson.get("window"), request):
                self._record_attempt(model, call, fingerprint, text, spent, warning=False)
                return Adapted(failure, room)
            return self._overflow(model, call, fingerprint, text, spent)
        self._record_attempt(
            model, call, fingerprint, text, spent, warning=not lesson and failure.cause is not Cause.BUSY
        )
        if "tools" in lesson:
            return ToolsRefused(text)
        if failure.cause is Cause.BUSY and failure.delay and failure.delay <= LONGEST_WAIT:
            self._pool.rate_limiter(model.route).hold(failure.delay)
        for account in self._budget.accounts(call.agent):
            if failure.cause is Cause.TIMEOUT and account.seconds_left() <= 0:
                return account.pause("time", spent)
        return Adapted(failure) if lesson else failure

    def _overflow(self, model: Model, call: Call, fingerprint: str, text: str, spent: Amount) -> Overflow:
        window = self._roster.window(model)
        notice = self._record_attempt(
            model, call, fingerprint, text, spent, warning=False, overflow=True, window=window
        )
        if spent.calls:
            self._overflows[model.route.name, fingerprint] = notice
        return Overflow(text, window)

    def _record_attempt(
        self, model: Model, call: Call, fingerprint: str, text: str, spent: Amount, *, warning: bool, **more: Any
    ) -> Notice:
        self._log("WARNING" if warning else "INFO", text, call, model=model.route.name, seconds=spent.seconds)
        data: dict[str, Any] = {"model": model.route.name, "agent": call.agent, "key": call.key, "digest": fingerprint}
        data |= {"spent": asdict(spent), **more}
        return self._board.post(Notice(topic=ATTEMPT, task=call.task, text=text, warning=warning, data=data))

    @staticmethod
    def _identity(model: Model, call: Call, fingerprint: str) -> dict[str, Any]:
        return {
            "author": call.agent,
            "task": call.task,
            "key": call.key,
            "digest": fingerprint,
            "model": model.route.name,
            "prompt": call.messages,
            "tools": tuple(tool.get("function", tool).get("name", "") for tool in call.tools),
        }

    @staticmethod
    def _usage(model: Model, completion: Completion, estimate: int) -> Usage:
        prompt, written = completion.prompt_tokens or None, completion.completion_tokens
        said = completion.message["content"] or "tool_calls" in completion.message
        written = None if said and not written else written
        estimated = prompt is None or written is None
        cached = min(completion.cached_tokens, prompt or 0)
        stored = min(completion.cache_write_tokens, (prompt or 0) - cached)
        prompt = estimate if prompt is None else prompt
        written = count_tokens([completion.message]) if written is None else written
        return Usage(
            calls=1,
            prompt_tokens=prompt,
            completion_tokens=written,
            cached_tokens=cached,
            cache_write_tokens=stored,
            reasoning_tokens=completion.reasoning_tokens,
            cost=model.listing.cost(prompt, written, cached, stored) if model.listing.cost else None,
            estimated=estimated,
        )

    def _post(self, call: ModelCall, *, cached: bool) -> ModelCall:
        call = self._board.post(call)
        facts = call.usage.model_dump(exclude={"calls"}) | {"seconds": round(call.seconds, 3), "finish": call.finish}
        self._log("DEBUG", "model call", call, model=call.model, from_cache=cached, **facts)
        return call

    def _log(self, level: Level, text: str, call: Call | ModelCall, **facts: Any) -> None:
        started = self._board.all(Started)
        log(level, text, run=started[0].run if started else "", task=call.task, step=call.key, **facts)

    def _check_prompt_was_read(self, model: Model, usage: Usage, estimate: int) -> None:
        name = model.route.name
        if estimate > 2000 and usage.prompt_tokens < estimate / 2 and name not in self._warned_of_truncation:
            self._warned_of_truncation.add(name)
            text = (
                f"{name} counted {usage.prompt_tokens} tokens in a prompt of about {estimate}, so it may be dropping "
                "messages: enlarge the server's context, or set CREW_CONTEXT_WINDOW to its size"
            )
            self._board.post(Notice(topic="context", text=text, warning=True))


def _surplus(usage: Usage, estimate: int, max_tokens: int | None = None) -> int:
    overrun = 0 if max_tokens is None else max(0, usage.completion_tokens - max_tokens)
    return max(0, usage.prompt_tokens - int(estimate * MARGIN)) + overrun
