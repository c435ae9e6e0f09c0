"""The tool calls of one turn: checked, approved, run, journaled, and never run twice."""

import difflib
import json
import time
import traceback
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from loguru import logger

from ..board import Board, JournalError, digest
from ..board.messages import ToolCall
from ..errors import CrewError, Mistake, Pause
from ..plugin import Context
from .approval import require_approval
from .invocation import Changes, Invocation, in_background
from .shelf import MOST_AT_ONCE, MOST_WHEN_CACHED, Groups, Pages, by_name
from .signature import Arguments, Tool, as_tool

__all__ = ["Stuck", "Tool", "Toolbox", "as_tool"]

LONGEST_RESULT = 1_000_000
LONGEST_PAGE = 24_000
MOST_IN_PARALLEL = 8
DEEPEST_ARGUMENTS = 50
_IN_ORDER = ("files", "code", "board")
NUDGE = (
    "\n\nYou have made this call before, with the same result. Do something else, or finish: once more ends your turn."
)


class Stuck(Exception):
    """The agent repeated a call, with the same result, after it was told not to."""


class NotOffered(Mistake):
    refused = True


@dataclass(frozen=True)
class _Request:
    entry: ToolCall
    """As it will be journaled, but for the outcome."""
    tool: Tool | None
    fault: str
    """Why its arguments could not be read, if so."""

    @property
    def independent(self) -> bool:
        tool = self.tool
        return tool is None or not (tool.rerun or tool.traits.risk != "low" or tool.traits.group in _IN_ORDER)


class Toolbox:
    """`changes` is the turn's live map of path to hash, of all that differs from `beneath` (by default the base).

    With `window`, the model's in tokens, a result is cut to about an eighth of it. With `recorded`, every result
    comes from that board, and no tool runs. With `cached`, the model's provider caches a prompt's prefix.
    """

    def __init__(
        self,
        tools: Sequence[Tool],
        *,
        board: Board,
        key: str,
        agent: str,
        task: str,
        context: Context,
        changes: dict[str, str | None],
        beneath: Mapping[str, str] | None = None,
        window: int | None = None,
        cached: bool = False,
        recorded: Board | None = None,
    ) -> None:
        self._board, self._recorded = board, recorded
        self._key, self._agent, self._task = key, agent, task
        self._context = context
        self._changes = Changes(changes, board.started.base if beneath is None else beneath)
        self._slots: dict[str, str] = {}
        self._seen: Counter[str] = Counter()
        given = by_name([self._holding_slots(tool) if tool.traits.group == "slots" else tool for tool in tools])
        self._groups = Groups(list(given.values()), MOST_WHEN_CACHED if cached else MOST_AT_ONCE)
        self._pages = Pages(min(window // 2, LONGEST_PAGE) if window else LONGEST_PAGE)
        self._tools = {tool.name: tool for tool in (self._pages.reader, *self._groups.openers)} | given

    def offered(self) -> list[Tool]:
        """Return the tools to show the model now. The list grows as groups are opened."""
        return self._groups.offered()

    @property
    def reader(self) -> Tool:
        """Return the tool that reads on in a result that was cut. Such a result tells how to call it."""
        return self._pages.reader

    def pinned(self) -> str:
        """The working-memory slots as text, or "" if there are none."""
        lines = "".join(f"\n- {name}: {value}" for name, value in self._slots.items())
        return self._board.redact(f"Your slots:{lines}") if lines else ""

    def forget_repeats(self) -> None:
        """Call after a compaction: to ask again for a result that is gone from the prompt is no loop."""
        self._seen.clear()

    def run(self, step: str, calls: Sequence[tuple[str, str]]) -> list[str]:
        """The observation for each (name, JSON arguments), in order. Raises `Stuck`, and whatever stops the run."""
        requests = [self._request(step, calls, index) for index in range(len(calls))]
        done: list[ToolCall] = []
        for batch in _batches(requests):
            if len(batch) == 1:
                done.append(self._settle(batch[0]))
            else:
                futures = [in_background(partial(self._settle, request)) for request in batch]
                wait(futures)
                done += [future.result() for future in futures]
        return self._observe(done)

    def _request(self, step: str, calls: Sequence[tuple[str, str]], index: int) -> _Request:
        name, text = calls[index]
        tool = self._tools.get(name)
        arguments, fault = _read_arguments(text)
        # A turn begun afresh may make the same call on other files. A risky call stays the same call regardless.
        basis = None if tool and tool.traits.risk != "low" else (self._changes.snapshot(), calls[:index])
        entry = ToolCall(
            author=self._agent,
            task=self._task,
            key=f"{self._key}/{step}.{index}",
            digest=digest(name, text if fault else arguments, basis),
            tool=name,
            arguments=arguments,
        )
        return _Request(entry, tool, fault)

    def _settle(self, request: _Request) -> ToolCall:
        entry, tool = request.entry, request.tool
        earlier = self._board.step(ToolCall, entry.key, entry.digest)
        if earlier is None or earlier.result is None:
            if self._recorded is None:
                return self._perform(request)
            earlier = self._copy(self._recorded, entry)
        self._changes.restore(earlier.writes)
        if tool and tool.rerun and earlier.ok:
            with suppress(Mistake):
                tool.call(tool.validate(entry.arguments), self._context)
        return earlier

    def _copy(self, recorded: Board, entry: ToolCall) -> ToolCall:
        found = recorded.step(ToolCall, entry.key, entry.digest)
        if found is None or found.result is None:
            raise Pause(f"the journal has no result for the call of {entry.tool} at {entry.key}")
        self._board.journal.put([recorded.journal.get(content) for content in found.writes.values() if content])
        return self._board.post(found)

    def _perform(self, request: _Request) -> ToolCall:
        entry = request.entry
        invocation = Invocation(self._context, self._changes)
        began, ok, refused = time.monotonic(), False, False
        try:
            tool = request.tool or self._refuse(entry.tool)
            if request.fault:
                raise Mistake(request.fault)
            arguments = tool.validate(entry.arguments)
            if tool.traits.risk != "low":
                begun = sum((call.key, call.digest) == (entry.key, entry.digest) for call in self._board.all(ToolCall))
                require_approval(entry, tool.traits.risk, begun, self._context)
                self._board.post(entry)
                began = time.monotonic()
            result, ok = self._result(tool, arguments, entry, invocation), True
        except (CrewError, JournalError):
            raise
        except Mistake as mistake:
            result, refused = f"Error from {entry.tool}: {mistake}", bool(getattr(mistake, "refused", False))
        except (Exception, SystemExit) as error:
            logger.trace("the tool {} failed:\n{}", entry.tool, self._board.redact(traceback.format_exc()))
            result = f"Error from {entry.tool}: {type(error).__name__}: {error}"

        result = self._board.redact(result)
        if len(result) > LONGEST_RESULT:
            result = f"{result[:LONGEST_RESULT]}\n[{len(result) - LONGEST_RESULT} more characters were dropped]"
        outcome = {"result": result, "ok": ok, "refused": refused, "writes": invocation.writes}
        return self._board.post(entry.model_copy(update=outcome | {"seconds": time.monotonic() - began}))

    def _result(self, tool: Tool, arguments: Arguments, entry: ToolCall, invocation: Invocation) -> str:
        if not tool.traits.pure:
            return invocation.perform(tool, arguments)
        key = digest(entry.arguments, (self._key, self._changes.snapshot()) if tool.contextual else None)
        if key not in tool.cache:
            tool.cache[key] = invocation.perform(tool, arguments)
        return tool.cache[key]

    def _refuse(self, name: str) -> Tool:
        names = [tool.name for tool in self.offered()]
        near = "".join(f" Did you mean {guess}?" for guess in difflib.get_close_matches(name, self._tools, 1))
        raise NotOffered(f"you have no such tool.{near} Your tools: {', '.join(names) or 'none'}.")

    def _observe(self, done: list[ToolCall]) -> list[str]:
        # The same result after a change to the files is news. Twins in one step count once: no nudge came between.
        marks = [digest(call.tool, call.arguments, call.result, self._changes.snapshot()) for call in done]
        self._seen.update(set(marks))
        observations = []
        for call, mark in zip(done, marks, strict=True):
            if self._seen[mark] > 2:
                raise Stuck(f"{self._agent} kept calling {call.tool} with the same arguments and the same result")
            text = call.result or ""
            page = text if self._tools.get(call.tool) is self._pages.reader else self._pages.first(text)
            observations.append(page + (NUDGE if self._seen[mark] == 2 else ""))
        return observations

    def _holding_slots(self, tool: Tool) -> Tool:
        return replace(
            tool, call=lambda arguments, context: tool.call(arguments | {"held": self._slots}, context), rerun=True
        )


def _batches(requests: list[_Request]) -> list[list[_Request]]:
    """Neighbours that are independent run together. Any other call sees all that came before it."""
    batches: list[list[_Request]] = []
    for request in requests:
        if batches and request.independent and batches[-1][0].independent and len(batches[-1]) < MOST_IN_PARALLEL:
            batches[-1].append(request)
        else:
            batches.append([request])
    return batches


def _read_arguments(text: str) -> tuple[Arguments, str]:
    try:
        value: Any = json.loads(text.strip() or "{}", strict=False, parse_constant=str)
        # Some models encode the object twice.
        if isinstance(value, str):
            value = json.loads(value, strict=False, parse_constant=str)
    except (ValueError, RecursionError) as error:
        return {}, f"the arguments are not valid JSON ({error}). Send one JSON object."
    if _nested_beyond(value, DEEPEST_ARGUMENTS):
        return {}, "the arguments are nested too deeply."
    if value is None or isinstance(value, dict):
        return value or {}, ""
    return {}, "the arguments must be one JSON object, with a key for each parameter."


def _nested_beyond(value: Any, depth: int) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth < 0 or any(_nested_beyond(each, depth - 1) for each in inner)
