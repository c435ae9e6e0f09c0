"""A turn's exchange with its model: the history, its form in either dialect, and keeping it inside the window.

The history only grows, until it is compacted: providers cache a prefix, and some bind a model's reasoning to it.
"""

import json
from collections.abc import Sequence
from typing import Any

from ..board import digest
from ..board.board import wrap_up_key
from ..board.messages import Notice, Read
from ..errors import Pause
from ..gateway import Overflow, Reply, count_tokens
from ..gateway.calls import WINDOW_FULL, rewritten
from ..gateway.running_totals import RunningTotals
from ..memory import compact
from .assignment import Assignment
from .observations import Observation
from .signature import Tool
from .toolbox import Toolbox

Chat = dict[str, Any]

WRAP_UP = "A limit is near. Stop exploring, and finish now with what you have."
GO_ON = "The limit was raised, so take the steps that the work needs."
_SUMMARIZE = "Summarize these steps of your work for your own later use. Keep names, paths, numbers and decisions.\n\n"
_SHRINKS = 3
_HEAD = 2


class Conversation:
    def __init__(self, assignment: Assignment, toolbox: Toolbox, *, native: bool, reply_limit: int | None) -> None:
        self._assignment, self._toolbox = assignment, toolbox
        self.native = native
        self.traits = assignment.gateway.traits(assignment.agent.model)
        self.history: list[Chat] = []
        self.calls = 0
        self.temperature = assignment.agent.temperature
        self._fresh, self._has_neared_a_limit = True, False
        self._compactions = 0
        self.tools: Sequence[Tool] = ()
        """The turn's own calls offer these."""
        self.reply_limit = reply_limit
        self._totals = RunningTotals()
        self._readings: list[Read] = []
        self._malformed: set[str] = set()

    @property
    def read(self) -> tuple[str, ...]:
        """The keys of the news that the model has been told."""
        return tuple(key for reading in self._readings for key in reading.news)

    def add_user_message(self, text: str) -> None:
        self.history.append({"role": "user", "content": text})

    def add_reply(self, reply: Reply) -> None:
        """Keep a reply that called no tool."""
        text = reply.text.strip()
        whole = text and not reply.truncated and not reply.calls
        self.history.append((reply.message if whole else {"role": "assistant"}) | {"content": text or "(nothing)"})

    def observe(self, call_id: str, result: Observation) -> None:
        self.history.append({"role": "tool", "tool_call_id": call_id, "content": result.text})
        if result.is_malformed:
            self._malformed.add(result.text)

    def near_limit(self) -> bool:
        """Tell whether the budget is nearly spent.

        A step that is replayed gets the answer that it got then, which its key records.
        """
        boards = [board for board in (self._assignment.board, self._assignment.recorded) if board]
        for wrapping in (False, True):
            if any(board.has_step(self._key(wrapping)) for board in boards):
                return wrapping
        return not self._assignment.judges and self._assignment.gateway.nearly_spent(self._assignment.agent.name)

    def send(
        self,
        tools: Sequence[Tool] = (),
        *,
        schema: dict[str, Any] | None = None,
        stop: tuple[str, ...] = (),
        aside: str = "",
        opening: str = "",
        grammar: str = "",
        wrapping: bool = False,
    ) -> Reply:
        """Make one model call, and compact the history if it does not fit.

        `aside` is said for it alone, `opening` begins the reply, and `grammar` binds the rest.
        """
        key, offered = self._key(wrapping), [_declared(tool) for tool in tools]
        readings = self._news()
        self.calls += 1
        window = self.traits.context_window
        self._compact(window - count_tokens(json.dumps(offered)), force=False)
        self._readings += readings
        for reading in readings:
            self.add_user_message(reading.text)
        for _ in range(_SHRINKS + 1):
            self._tell_of_limits(wrapping, aside)
            closing = [{"role": "user", "content": aside}] if aside else []
            closing += [{"role": "assistant", "content": opening}] * bool(opening)
            try:
                reply = self._complete(
                    key, self._outgoing_messages(self.history + closing), offered, schema, stop, grammar
                )
            except Overflow as overflow:
                window = min(window, overflow.window or window)
                if not self._compact(window, force=True):
                    self._clip()
                continue
            if reply.finish == WINDOW_FULL:
                self._compact(window, force=True)
            if reply.truncated and self.reply_limit:
                self.reply_limit = min(self.reply_limit * 3 // 2, window // 2)
            return reply
        raise Pause(
            f"the prompt for {self._assignment.task} is too long for {self.traits.name}, even when cut",
            "choose a --model with a larger window, then `crew resume`",
        )

    def ask_aside(self, question: str, schema: dict[str, Any]) -> Reply:
        """Ask a question that stays out of the history.

        It needs no tools, but to leave them out loses the cached prefix. So they go only if the model calls one.
        """
        if self.traits.caches and self.tools and not (reply := self.send(self.tools, aside=question)).calls:
            return reply
        return self.send(schema=schema, aside=question)

    def notice(self, topic: str, text: str, *, warning: bool = False, **data: Any) -> None:
        """Put something on the record, unless it is there from before a resume."""
        assignment = self._assignment
        if self._fresh and text.strip():
            author, task = assignment.agent.name, assignment.task
            warning = warning and not assignment.is_attempt
            notice = Notice(author=author, task=task, topic=topic, text=text.strip(), warning=warning, data=data)
            assignment.board.post(notice)

    def _news(self) -> list[Read]:
        """Return what is to be told before the next step. One that is replayed is told what it was told then."""
        assignment, board, key = self._assignment, self._assignment.board, self._key(False)
        readings = [each for each in (assignment.recorded or board).all(Read) if each.key == key]
        if assignment.recorded or board.has_taken_step(key):
            return readings
        board.refresh()
        told = {*self.read, *(name for reading in readings for name in reading.news)}
        if not (fresh := {name: text for name, text in assignment.news().items() if name not in told}):
            return readings
        author, text = assignment.agent.name, "\n\n".join(fresh.values())
        return [*readings, board.post(Read(author=author, task=assignment.task, key=key, news=(*fresh,), text=text))]

    def _tell_of_limits(self, wrapping: bool, aside: str) -> None:
        """Tell the model that a limit is near, or no longer is, unless the history already says so."""
        self._has_neared_a_limit |= wrapping
        if aside or not self._has_neared_a_limit:
            return
        said = [message["content"] for message in self.history if message.get("content") in (WRAP_UP, GO_ON)]
        if wrapping != (said[-1:] == [WRAP_UP]):
            self.add_user_message(WRAP_UP if wrapping else GO_ON)

    def _key(self, wrapping: bool) -> str:
        key = f"{self._assignment.key}/{self.calls + 1}"
        return wrap_up_key(key) if wrapping else key

    def _complete(
        self,
        key: str,
        messages: list[Chat],
        tools: Sequence[Chat] = (),
        schema: dict[str, Any] | None = None,
        stop: tuple[str, ...] = (),
        grammar: str = "",
    ) -> Reply:
        assignment = self._assignment
        known = len(assignment.board.messages)
        seed = int(digest(assignment.board.started.seed, key), 16) % 2**31
        call = assignment.call(
            key=key,
            messages=messages,
            tools=tuple(tools),
            schema=schema,
            stop=stop,
            grammar=grammar,
            temperature=self.temperature,
            seed=seed,
            max_tokens=self.reply_limit,
        )
        reply = assignment.wait(assignment.gateway.complete(call))
        self._fresh = reply.id > known
        return reply

    def _outgoing_messages(self, history: list[Chat]) -> list[Chat]:
        """Convert the history to the messages that are sent.

        The text dialect has only plain messages, and many chat templates insist that the roles alternate.

        Where a prefix is cached, messages stay apart, because joining one to the last would change that one.
        """
        if self.native and self.traits.caches:
            return history
        wire: list[Chat] = []
        for message in history:
            if not self.native:
                tool = message["role"] == "tool"
                text = f"Result:\n{message['content']}" if tool else message.get("content") or ""
                message = {"role": "user" if tool else message["role"], "content": text}
            if message["role"] == "user" and wire and wire[-1]["role"] == "user":
                message = {"role": "user", "content": f"{wire.pop()['content']}\n\n{message['content']}"}
            wire.append(message)
        return wire

    def _compact(self, window: int, *, force: bool) -> bool:
        def summarize(transcript: str) -> str:
            key = f"{self._assignment.key}/summary{self._compactions}"
            try:
                reply = self._complete(key, [{"role": "user", "content": _SUMMARIZE + transcript}])
            except Overflow:
                return ""
            return "" if reply.truncated else reply.text

        if len(self.history) <= _HEAD:
            return False
        shorter = compact(
            self.history,
            window,
            count=self._totals.tokens,
            keep_first=_HEAD,
            summarize=summarize,
            malformed=self._malformed,
            force=force,
        )
        if shorter is not None:
            self.notice("compaction", f"Compacted from {count_tokens(self.history)} tokens to {count_tokens(shorter)}")
            self.history = shorter
            self._compactions += 1
            self._toolbox.forget_repeats()
            if slots := self._toolbox.pinned():
                self.add_user_message(slots)
            kept = [message.get("content") for message in shorter]
            for reading in (each for each in self._readings if each.text not in kept):
                self.add_user_message(reading.text)
        return shorter is not None

    def _clip(self) -> None:
        """Cut the middle half out of the longest message, as a last resort."""
        longest = max(range(len(self.history)), key=lambda index: len(self.history[index].get("content") or ""))
        text = self.history[longest]["content"]
        kept = len(text) // 4
        clipped = f"{text[:kept]}\n[... cut to fit the model's window ...]\n{text[len(text) - kept :]}"
        self.history[longest] = rewritten(self.history[longest], content=clipped)
        self.notice("overflow", f"The prompt was too long, so {len(text) - 2 * kept} characters were cut", warning=True)


def _declared(tool: Tool) -> Chat:
    return {
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": tool.schema},
    }
