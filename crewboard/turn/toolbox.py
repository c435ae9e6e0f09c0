"""The tool calls of one turn: checked, approved, run, journaled, and never run twice.

A step goes through it in four moves. The turn `queue`s the calls of a reply. crewAI's model takes each batch of them
with `open_batch`. crewAI dispatches each call to its tool, which calls `perform`. The turn then reads `observations`.
"""

import difflib
import itertools
import json
import threading
import time
import traceback
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ..board import Board, JournalError, digest
from ..board.messages import ToolCall
from ..errors import CrewError, Mistake, Pause
from ..logs import log
from ..plugin import Context
from ..workspace import ChangedFiles
from .approval import require_approval
from .invocation import Invocation
from .observations import Observation, Pages, Repeats, error_text
from .signature import Arguments, Tool
from .tool_groups import MOST_AT_ONCE, MOST_WHEN_CACHED, Groups, by_name

LONGEST_RESULT = 1_000_000
DEEPEST_ARGUMENTS = 50


class NotOffered(Mistake):
    refused = True


@dataclass(eq=False)
class _Request:
    entry: ToolCall
    """The call as it will be journaled, but for its outcome."""
    tool: Tool | None
    fault: str
    """This says why it cannot be run, as when its arguments are no JSON."""
    done: ToolCall | None = None


class Toolbox:
    """A toolbox runs the tool calls of one turn.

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
        changes: ChangedFiles,
        window: int | None = None,
        cached: bool = False,
        recorded: Board | None = None,
    ) -> None:
        self._board, self._recorded = board, recorded
        self._key, self._agent, self._task = key, agent, task
        self._context = context
        self._changes = changes
        self._slots: dict[str, str] = {}
        self._repeats, self._pages = Repeats(agent), Pages(window)
        given = by_name([self._with_slots(tool) if tool.traits.group == "slots" else tool for tool in tools])
        self._groups = Groups(list(given.values()), MOST_WHEN_CACHED if cached else MOST_AT_ONCE)
        self._tools = {tool.name: tool for tool in (self._pages.reader, *self._groups.openers)} | given
        self._aliases = {alias: tool for tool in given.values() for alias in tool.traits.aliases}
        self._calls_made: Counter[str] = Counter()
        self._step: list[_Request] = []
        self._batches: deque[list[_Request]] = deque()
        self._open: list[_Request] = []
        self._lock = threading.Lock()

    @property
    def tools(self) -> list[Tool]:
        """List every tool that can be called, whether or not it is offered now."""
        return list(self._tools.values())

    def offered(self) -> list[Tool]:
        """Return the tools to show the model now. The list grows as groups are opened."""
        return self._groups.offered()

    @property
    def reader(self) -> Tool:
        """Return the tool that reads on in a result that was cut. Such a result tells how to call it."""
        return self._pages.reader

    def pinned(self) -> str:
        """Return the working-memory slots as text, or "" if there are none."""
        lines = "".join(f"\n- {name}: {value}" for name, value in self._slots.items())
        return self._board.redact(f"Your slots:{lines}") if lines else ""

    def forget_repeats(self) -> None:
        """Forget earlier calls after a compaction, since asking again for a result that is gone is no loop."""
        self._repeats.forget()

    def queue(self, step: str, calls: Sequence[tuple[str, str]]) -> None:
        """Take a step's calls, each a name and JSON arguments. One that no tool could take is refused at once."""
        self._step = [self._request(step, calls, index) for index in range(len(calls))]
        for request in self._step:
            if request.fault or not request.tool:
                request.done = self._run_or_replay(request)
        runnable = [request for request in self._step if not request.done]
        # Neighbours that are independent run together. Any other call sees all that came before it.
        runs = itertools.groupby(runnable, key=lambda request: request.tool and request.tool.is_independent)
        self._batches = deque(list(batch) for _, batch in runs)

    @property
    def has_waiting_calls(self) -> bool:
        return bool(self._batches)

    def open_batch(self) -> list[ToolCall]:
        """Return the next calls to dispatch. They may all run side by side, or must all run in order."""
        self._open = self._batches.popleft()
        return [request.entry for request in self._open]

    def perform(self, name: str, fits: Callable[[Arguments], bool]) -> ToolCall:
        """Run the call of this tool whose arguments fit, or else its first, unless the journal has the result."""
        with self._lock:
            named = [request for request in self._open if request.entry.tool == name]
            request = next((each for each in named if fits(each.entry.arguments)), named[0])
            self._open.remove(request)
        request.done = self._run_or_replay(request)
        return request.done

    def close_batch(self, reason_for: Callable[[str], str]) -> None:
        """Journal as failed each call that was not dispatched, as when a project's crewAI hook blocks it."""
        for request in self._open:
            request.fault = reason_for(request.entry.key) or "it was not run."
            request.done = self._run_or_replay(request)
        self._open = []

    def observations(self) -> list[Observation]:
        """Return what the model reads of each call of the step, in order. Raises `Stuck`."""
        finished = [(request, request.done) for request in self._step if request.done]
        # The same result after a change to the files is news.
        files = self._changes.snapshot()
        fingerprints = [digest(done.tool, done.arguments, done.result, files) for _, done in finished]
        return self._repeats.nudged([self._observe(request, done) for request, done in finished], fingerprints)

    def _request(self, step: str, calls: Sequence[tuple[str, str]], index: int) -> _Request:
        name, text = calls[index]
        tool = self._tools.get(name) or self._aliases.get(name)
        name = tool.name if tool else name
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
        self._calls_made[name] += 1
        if tool and tool.most_calls and self._calls_made[name] > tool.most_calls:
            fault = f"it may be called only {tool.most_calls} time(s) for one task. Do without it."
        return _Request(entry, tool, fault)

    def _run_or_replay(self, request: _Request) -> ToolCall:
        entry, tool = request.entry, request.tool
        earlier = self._board.step(ToolCall, entry.key, entry.digest)
        if earlier is None or earlier.result is None:
            if self._recorded is None:
                return self._run(request)
            earlier = self._copy(self._recorded, entry)
        self._changes.update(earlier.writes)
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

    def _run(self, request: _Request) -> ToolCall:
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
            result, refused = error_text(entry.tool, mistake), bool(getattr(mistake, "refused", False))
        except (Exception, SystemExit) as error:
            log("WARNING", f"the tool {entry.tool} failed", traceback=traceback.format_exc())
            result = error_text(entry.tool, f"{type(error).__name__}: {error}")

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

    def _observe(self, request: _Request, done: ToolCall) -> Observation:
        tool, text = request.tool, done.result or ""
        if not (tool and done.ok):
            page = self._pages.first(text, is_untrusted=False)
            return Observation(done.tool, page, is_error=True, is_malformed=_is_malformed(request))
        page = text if tool is self._pages.reader else self._pages.first(text, is_untrusted=tool.traits.untrusted)
        return Observation(done.tool, page, answer=text if tool.gives_the_answer else None)

    def _with_slots(self, tool: Tool) -> Tool:
        return replace(
            tool, call=lambda arguments, context: tool.call(arguments | {"held": self._slots}, context), rerun=True
        )


def _is_malformed(request: _Request) -> bool:
    if request.fault or not request.tool:
        return True
    try:
        request.tool.validate(request.entry.arguments)
    except Exception:
        return True
    return False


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
