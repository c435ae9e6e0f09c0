"""One request: reserve, send, journal, settle. Whatever reached the server is counted, answered or not."""

import asyncio
import contextlib
import json
import time
from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from loguru import logger
from pydantic import ValidationError

from ..board import Board, JournalError
from ..board.masks import map_texts
from ..board.messages import ModelCall, Notice, Started, Usage
from ..errors import Pause
from .abilities import lesson_from, request_body, room_for_reply
from .budget import ATTEMPT, SHORTEST_REPLY, Amount, Budget, Reservation, reserve
from .calls import Call, Overflow, ToolsRefused, count_tokens
from .completion import Assembly, Completion
from .failures import Cause, Failure, Oversized
from .pool import Pool
from .roster import Model, Roster
from .routes import is_loopback
from .store import Shelf

if TYPE_CHECKING:
    from loguru import Logger

MAX_REQUEST_BYTES = 16_000_000
LONGEST_WAIT = 120.0
"""If a server asks for more patience than this, the run pauses instead."""
GRACE_SECONDS = 3.0
"""How long past a time limit a call in flight may take to finish."""
MARGIN = 1.2
"""Our count of a prompt is an estimate, so more is reserved."""


class Adapted(Exception):
    """The endpoint refused the request, and the next one will differ as it wants."""

    def __init__(self, failure: Failure, room: int | None = None) -> None:
        self.failure, self.room = failure, room


class Sender:
    def __init__(self, board: Board, roster: Roster, budget: Budget, pool: Pool) -> None:
        self._board, self._roster, self._budget, self._pool = board, roster, budget, pool
        self._cache = Shelf(roster.settings.cache) if roster.settings.cache else None
        self._asked = Counter(call.digest for call in board.all(ModelCall))
        self._cache_keys: dict[tuple[str, str], list[Any]] = {}
        self._forgetful: set[str] = set()
        self._overflows = {
            (notice.data["model"], notice.data["digest"]): notice
            for notice in board.all(Notice)
            if notice.topic == ATTEMPT and notice.data.get("overflow")
        }
        # Tokens that each model last billed beyond our estimate, as a hidden system prompt would cause.
        self._surplus = {call.model: _surplus(call.usage, count_tokens(call.prompt)) for call in board.all(ModelCall)}

    async def from_cache(self, model: Model, call: Call, fingerprint: str) -> ModelCall | None:
        """An earlier run's reply to this request, journaled and counted as if it had been paid for again."""
        if self._cache is None:
            return None
        route = model.route
        # A run that asks the same thing twice wants two samples, so each repeat has its own entry.
        self._asked[fingerprint] += 1
        where = "" if is_loopback(route.url) else route.url
        key = [where, route.name, fingerprint, call.schema, call.max_tokens, self._asked[fingerprint]]
        self._cache_keys[call.key, fingerprint] = key
        try:
            kept = ModelCall.model_validate(self._cache.get(key) | self._identity(model, call, fingerprint))
        except ValidationError:
            return None
        reservation = await self._reserve(model, call, kept.usage.prompt_tokens, max(1, kept.usage.completion_tokens))
        if reservation.max_tokens < kept.usage.completion_tokens:
            reservation.settle(Amount())
            return None
        reservation.settle(Amount.of(kept))
        return self._post(kept, cached=True)

    async def send(self, model: Model, call: Call, fingerprint: str) -> ModelCall:
        """Raises `Failure`, `Adapted`, `Pause`, `ToolsRefused` or `Overflow`."""
        route, settings = model.route, self._roster.settings
        if call.tools and not model.abilities.tools and settings.dialect != "native":
            raise ToolsRefused(f"{route.name} takes no tools")
        window = self._roster.window(model)
        if (earlier := self._overflows.get((route.name, fingerprint))) and earlier.data["window"] == window:
            raise Overflow(earlier.text, window)
        body = request_body(call, route, model.abilities)
        estimate = count_tokens(body["messages"]) + count_tokens(call.tools)
        if window and estimate + min(SHORTEST_REPLY, call.max_tokens or window) > window:
            raise self._overflow(model, call, fingerprint, f"about {estimate} tokens do not fit in {window}", Amount())
        if estimate * 3.5 > MAX_REQUEST_BYTES:
            raise self._overflow(model, call, fingerprint, f"a request may have {MAX_REQUEST_BYTES} bytes", Amount())
        bounds = [call.max_tokens, settings.max_output or model.abilities.output, model.lessons.get("output")]
        wanted = min(filter(None, [*bounds, window and max(SHORTEST_REPLY, window - int(estimate * MARGIN))]))

        await self._await_turn(model, call)
        reservation = await self._reserve(model, call, int(estimate * MARGIN), wanted, adjust=True)
        body[model.abilities.limit_parameter] = reservation.max_tokens
        reply, began, spent = Assembly(), time.monotonic(), Amount(calls=1)

        def lost(reached: bool) -> Amount:
            usage = self._usage(model, reply.result(""), estimate) if reply.begun else Usage()
            tokens = usage.prompt_tokens + usage.completion_tokens
            return Amount(int(reached), tokens, usage.cost or 0.0, time.monotonic() - began)

        try:
            completion = await self._exchange(model, call, body, reply, reservation)
            finished = ModelCall(
                **self._identity(model, call, fingerprint),
                reply=completion.message,
                finish=completion.finish,
                usage=self._usage(model, completion, estimate),
                seconds=time.monotonic() - began,
            )
            spent = Amount.of(finished)
            self._surplus[route.name] = _surplus(finished.usage, estimate, reservation.max_tokens)
        except Failure as failure:
            spent = lost(failure.cause is not Cause.UNREACHABLE)
            raise self._react(failure, model, call, fingerprint, body, spent) from None
        except asyncio.CancelledError:
            with contextlib.suppress(JournalError):
                self._note(model, call, fingerprint, "a call was abandoned", spent := lost(True), warning=False)
            raise
        finally:
            reservation.settle(spent)

        finished = self._post(finished, cached=False)
        self._check_prompt_was_read(model, finished.usage, estimate)
        key = self._cache_keys.pop((call.key, fingerprint), None)
        starved = finished.finish == "length" and reservation.max_tokens < wanted
        if self._cache and key and not starved and (finished.reply["content"] or "tool_calls" in finished.reply):
            self._cache.put(key, finished.model_dump(include={"reply", "finish", "usage", "seconds"}))
        return finished

    async def _await_turn(self, model: Model, call: Call) -> None:
        """Wait for the rate limit, but not past a time limit: the reservation then pauses the run."""
        left = min(account.seconds_left() for account in self._budget.accounts(call.agent))
        rate = self._pool.requests_per_minute or self._roster.settings.requests_per_minute
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if left == float("inf") else left + 0.01):
                await self._pool.pace(model.route).wait(rate)

    async def _reserve(self, model: Model, call: Call, prompt: int, wanted: int, adjust: bool = False) -> Reservation:
        def expected() -> int:
            return prompt + (self._surplus.get(model.route.name, 0) if adjust else 0)

        return await reserve(self._budget.accounts(call.agent), expected, wanted, model.listing.cost)

    async def _exchange(
        self, model: Model, call: Call, body: dict[str, Any], reply: Assembly, reservation: Reservation
    ) -> Completion:
        route = model.route
        # Only the prompt is masked: a model's name may stand in the project's `.env` too.
        prompt = {name: map_texts(body[name], self._board.redact) for name in ("messages", "tools") if name in body}
        content = self._board.without_keys(json.dumps(body | prompt, ensure_ascii=False)).encode(errors="replace")
        left = min(account.seconds_left() for account in reservation.accounts) + GRACE_SECONDS
        seconds = min(self._roster.settings.call_timeout or route.profile.timeout, left)
        try:
            await self._pool.endpoint(route).chat(content, route, call.header or call.task, seconds, reply)
        except Oversized:
            return Completion({"role": "assistant", "content": ""}, "oversized", None, reservation.max_tokens)
        return reply.result(call.key)

    def _react(
        self, failure: Failure, model: Model, call: Call, fingerprint: str, body: dict[str, Any], spent: Amount
    ) -> Exception:
        """Put a failed request on the record, learn from it, and say what follows."""
        text = self._roster.shown(failure.describe(model.route))
        lesson = lesson_from(failure, body)
        if lesson == {"tools": False} and self._roster.settings.dialect == "native":
            self._note(model, call, fingerprint, text, spent, warning=True)
            return Pause(text, "the dialect is set to native: set CREW_DIALECT=auto, or choose another --model")
        if lesson:
            self._roster.learn(model, lesson)
        if failure.cause is Cause.OVERFLOW:
            asked = next(body[name] for name in body if name.startswith("max_"))
            if room := room_for_reply(failure, lesson.get("window"), asked):
                self._note(model, call, fingerprint, text, spent, warning=False)
                return Adapted(failure, room)
            return self._overflow(model, call, fingerprint, text, spent)
        self._note(model, call, fingerprint, text, spent, warning=not lesson)
        if "tools" in lesson:
            return ToolsRefused(text)
        if failure.cause is Cause.BUSY and failure.delay and failure.delay <= LONGEST_WAIT:
            self._pool.pace(model.route).hold(failure.delay)
        for account in self._budget.accounts(call.agent):
            if failure.cause is Cause.TIMEOUT and account.seconds_left() <= 0:
                return account.pause("time", spent)
        return Adapted(failure) if lesson else failure

    def _overflow(self, model: Model, call: Call, fingerprint: str, text: str, spent: Amount) -> Overflow:
        window = self._roster.window(model)
        notice = self._note(model, call, fingerprint, text, spent, warning=False, overflow=True, window=window)
        if spent.calls:
            self._overflows[model.route.name, fingerprint] = notice
        return Overflow(text, window)

    def _note(
        self, model: Model, call: Call, fingerprint: str, text: str, spent: Amount, *, warning: bool, **more: Any
    ) -> Notice:
        self._log(call.task, call.key).bind(model=model.route.name, seconds=spent.seconds).trace("{}", text)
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
            "prompt": tuple(dict(message) for message in call.messages),
            "tools": tuple(tool.get("function", tool).get("name", "") for tool in call.tools),
        }

    @staticmethod
    def _usage(model: Model, completion: Completion, estimate: int) -> Usage:
        prompt, written = completion.prompt_tokens, completion.completion_tokens
        estimated = prompt is None or written is None
        prompt = estimate if prompt is None else prompt
        written = count_tokens([completion.message]) if written is None else written
        return Usage(
            calls=1,
            prompt_tokens=prompt,
            completion_tokens=written,
            cached_tokens=completion.cached_tokens,
            cost=model.listing.cost(prompt, written, completion.cached_tokens) if model.listing.cost else None,
            estimated=estimated,
        )

    def _post(self, call: ModelCall, *, cached: bool) -> ModelCall:
        call = self._board.post(call)
        facts = call.usage.model_dump(exclude={"calls"}) | {"seconds": round(call.seconds, 3), "finish": call.finish}
        self._log(call.task, call.key).bind(model=call.model, from_cache=cached, **facts).trace("model call")
        return call

    def _log(self, task: str, step: str) -> "Logger":
        started = self._board.all(Started)
        return logger.bind(run=started[0].run if started else "", task=task, step=step)

    def _check_prompt_was_read(self, model: Model, usage: Usage, estimate: int) -> None:
        name = model.route.name
        if estimate > 2000 and usage.prompt_tokens < estimate / 2 and name not in self._forgetful:
            self._forgetful.add(name)
            text = (
                f"{name} counted {usage.prompt_tokens} tokens in a prompt of about {estimate}, so it may be dropping "
                "messages: enlarge the server's context, or set CREW_CONTEXT_WINDOW to its size"
            )
            self._board.post(Notice(topic="context", text=text, warning=True))


def _surplus(usage: Usage, estimate: int, max_tokens: int | None = None) -> int:
    overrun = 0 if max_tokens is None else max(0, usage.completion_tokens - max_tokens)
    return max(0, usage.prompt_tokens - int(estimate * MARGIN)) + overrun
