"""The model's side of a turn: make a call, read the reply, and decide whether its answer is usable.

crewAI runs the loop. It asks the turn to `advance`, dispatches the tool calls that are then waiting, and asks again.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from ..errors import Mistake
from ..gateway import Reply, ToolsRefused
from ..gateway.budget import more_steps
from ..gateway.calls import LENGTH, OVERSIZED, WINDOW_FULL, rewritten
from ..gateway.replies import json_object, parse_json
from ..workspace import MAX_FILE_BYTES
from . import forms, planning, reading
from .assignment import Assignment, Outcome
from .conversation import Conversation
from .crewai_import import load_crewai
from .dialect import Dialect
from .observations import Observation, Stuck, error_text
from .signature import Tool
from .toolbox import Toolbox
from .written_calls import written_calls

# Replies in one turn that may be unusable before it is given up.
TRIES = 3
_WRITERS = ("write_file", "edit_file", "delete_file", "move_file")
_AfterCalls = Callable[[Sequence[Observation]], None]


def take_turn(assignment: Assignment, dialect: Dialect) -> Outcome:
    """Run one turn. Raises `Mistake` if the model gives nothing usable."""
    load_crewai()
    from .crewai_agent import run_agent

    before = assignment.changes.snapshot()
    while True:
        turn = _Turn(assignment, dialect)
        try:
            run_agent(assignment.agent, turn.brief(), turn, turn.toolbox)
        except ToolsRefused:
            if not turn.conversation.native:
                raise
            assignment.changes.reset(before)
            continue
        except Stuck as stuck:
            outcome = turn.cut_short(str(stuck))
        except Mistake:
            if not turn.criticised:
                raise
            outcome = turn.criticised
        else:
            outcome = turn.outcome or turn.cut_short(turn.out_of_steps)
        return replace(outcome, read=turn.conversation.read)


class _Turn:
    def __init__(self, assignment: Assignment, dialect: Dialect) -> None:
        self._assignment, self._expected, agent = assignment, assignment.expected, assignment.agent
        traits = assignment.gateway.traits(agent.model)
        self._dialect = dialect
        self.toolbox = Toolbox(
            assignment.tools,
            board=assignment.board,
            key=assignment.key,
            agent=agent.name,
            task=assignment.task,
            context=assignment.context,
            changes=assignment.changes,
            window=traits.context_window,
            cached=traits.caches,
            recorded=assignment.recorded,
        )
        native = traits.tools and not self._expected.from_plain
        self.conversation = Conversation(assignment, self.toolbox, native=native, reply_limit=dialect.reply_limit)
        self.steps = assignment.gateway.steps(agent)
        remedy = f"""CREW_AGENT_LIMITS='{{"{agent.name}": {{"steps": {more_steps(self.steps)}}}}}'"""
        self.out_of_steps = f"it reached its limit of {self.steps} steps (to raise it, set {remedy})"
        self.outcome: Outcome | None = None
        self.criticised: Outcome | None = None
        """Finished work that its own critique sent back. It stands if nothing better follows."""
        self._closing = {tool.name for tool in forms.closing_tools(self._expected)} | {forms.SUBMIT}
        self._after_calls: _AfterCalls | None = None
        self._files_before: dict[str, str | None] = {}
        self._unused = list(assignment.required_tools)
        self._said: dict[str, Any] | None = None
        self._mistakes = 0
        self._wrote = self._wrote_with_tools = False
        self._reflected = not agent.reflect
        self._uses_rewoo = agent.planning == "rewoo" and bool(assignment.tools) and self._has_steps_to_spare()
        self._unchecked_steps = 0
        self._limit_reached = ""

    def brief(self) -> str:
        """Return the task, with how to hand in its answer."""
        assignment, native = self._assignment, self.conversation.native
        needless = "files" if assignment.shows_every_file and not native else None
        tools = [tool for tool in self.toolbox.offered() if tool.traits.group != needless]
        how = self._dialect.instructions(self._expected, tools, native=native, explores=assignment.explores)
        required = f"Before you finish, you must call: {', '.join(self._unused)}." if self._unused else ""
        return "\n\n".join(filter(None, [assignment.brief, required, how])).strip()

    def begin(self, persona: str, brief: str) -> None:
        assignment, conversation = self._assignment, self.conversation
        conversation.history = [
            {"role": "system", "content": f"{assignment.shared}\n\n{persona}".strip()},
            {"role": "user", "content": brief},
        ]
        if conversation.native and assignment.tools:
            conversation.tools = self._native_tools()
        if assignment.agent.planning == "plan-and-execute" and self._has_steps_to_spare():
            planning.make_plan(conversation, self.toolbox)
        elif self._uses_rewoo:
            self._next_wave(planning.Waves(conversation, self.toolbox), ())

    def advance(self) -> bool:
        while not self.toolbox.has_waiting_calls:
            if after_calls := self._after_calls:
                self._after_calls = None
                after_calls(self._observations())
            elif self.outcome or self.conversation.calls >= self.steps:
                return False
            else:
                reply = self._call_model()
                with self._asking_again(reply):
                    self._read(reply)
        return True

    def _dispatch(self, calls: reading.Calls, then: _AfterCalls, step: str = "") -> None:
        """Leave these calls for crewAI to run. `then` gets their results."""
        self._files_before = dict(self._assignment.own_files())
        self.toolbox.queue(step or str(self.conversation.calls), calls)
        self._after_calls = then

    def _observations(self) -> list[Observation]:
        observations = self.toolbox.observations()
        succeeded = {each.tool for each in observations if not each.is_error}
        self._unused = [name for name in self._unused if name not in succeeded]
        # To write a file again as it is counts too: it says that the work stands.
        self._wrote |= self._files_before != self._assignment.own_files() or not succeeded.isdisjoint(_WRITERS)
        return observations

    def _next_wave(self, waves: planning.Waves, observations: Sequence[Observation]) -> None:
        if observations:
            waves.take(observations)
        if calls := waves.next_calls():
            self._dispatch(calls, partial(self._next_wave, waves), waves.step)
        else:
            self._wrote_with_tools = self._wrote
            self.conversation.add_user_message(waves.report())

    def _call_tools(self, message: dict[str, object], calls: list[tuple[str, str, str]], thought: str) -> None:
        """Queue a reply's tool calls.

        Each call is an id, a name and JSON arguments. `submit` and `contest` are the answer, and are read last.
        """
        self.conversation.history.append(message)
        self.conversation.notice("thought", thought)
        ordinary = [(name, arguments) for _, name, arguments in calls if name not in self._closing]
        self._dispatch(ordinary, partial(self._after_tools, calls))

    def _after_tools(self, calls: list[tuple[str, str, str]], observations: Sequence[Observation]) -> None:
        self._wrote_with_tools |= self._wrote and (
            self.conversation.native or any(o.tool in _WRITERS for o in observations)
        )
        failed = any(each.is_error for each in observations)
        results, ending = iter(observations), None
        # A contest that comes with a submission says more than the submission does.
        for call_id, name, arguments in sorted(calls, key=lambda call: call[1] == forms.CONTEST):
            result = Observation(name, "Received.") if name in self._closing else next(results)
            if name in self._closing:
                try:
                    if failed:
                        raise Mistake("Not taken, because a call before it failed.")
                    ending = self._complete(self._close(name, arguments, ending))
                except Mistake as mistake:
                    self._count(mistake, free=failed)
                    result = Observation(name, error_text(name, mistake), is_error=True)
            elif result.answer is not None and self._expected.kind == "text" and not self._unused:
                ending = ending or Outcome(delivered=True, text=result.answer)
            self.conversation.observe(call_id, result)
        if ending:
            self._finish(ending)
        elif self._assignment.agent.planning == "plan-and-execute":
            self._unchecked_steps += 1
            if (failed or self._unchecked_steps >= planning.STEPS_BETWEEN_CHECKS) and self._has_steps_to_spare():
                self._unchecked_steps = 0
                planning.check_plan(self.conversation)

    def cut_short(self, reason: str) -> Outcome:
        """End the turn early. Files that were written still go to the checks; with no work, raise `Mistake`."""
        self._note_cut(reason)
        if self._unused:
            raise Mistake(f"{reason}, and it never called {', '.join(self._unused)}")
        if not (self._wrote or self.criticised):
            raise Mistake(reason)
        return replace(self.criticised or Outcome(delivered=True), cut_short=reason)

    def _note_cut(self, reason: str) -> None:
        text, steps = f"The turn on {self._assignment.task} was cut short: {reason}", {"steps": self.steps}
        self.conversation.notice("turn", text, warning=True, **(steps if reason == self.out_of_steps else {}))

    def _has_steps_to_spare(self) -> bool:
        return self.conversation.calls + 1 < self.steps

    def _call_model(self) -> Reply:
        conversation, expected = self.conversation, self._expected
        explores = bool(self._assignment.tools) and (conversation.native or self._assignment.explores)
        on_last_step = conversation.calls > 0 and not self._has_steps_to_spare()
        self._limit_reached = ""
        if wrapping := explores and (on_last_step or conversation.near_limit()):
            self._limit_reached = (
                self.out_of_steps if on_last_step else "a limit on the budget was near, so it had to wrap up"
            )
        if conversation.native and explores:
            conversation.tools = self._native_tools()
            return conversation.send(conversation.tools, wrapping=wrapping)
        tools = [tool for tool in self._usable_tools() if tool.name in (*_WRITERS, *self._unused) or not wrapping]
        return self._dialect.send_as_text(conversation, expected, tools if explores else None, wrapping)

    def _usable_tools(self) -> list[Tool]:
        tools = [*self.toolbox.offered(), self.toolbox.reader]
        return [tool for tool in tools if tool.name in (*_WRITERS, *self._unused) or not self._uses_rewoo]

    def _native_tools(self) -> list[Tool]:
        return [*self._usable_tools(), *forms.closing_tools(self._expected)]

    def _read(self, reply: Reply) -> None:
        expected = self._expected
        # Of a tiny model's sketch or tests, the beginning may be enough.
        if reply.truncated and not (reply.text and (expected.from_plain or expected.grammar)):
            raise Mistake(_why_unfinished(reply))
        found = {} if reply.calls else reading.control(reply.text, expected)
        if reply.calls and self.conversation.native:
            self._call_tools(reply.message, [(call.id, call.name, call.arguments) for call in reply.calls], reply.text)
        elif calls := [(call.name, call.arguments) for call in reply.calls] or self._written_calls(reply.text, found):
            pending = [(f"call_{self.conversation.calls}_{index}", *call) for index, call in enumerate(calls)]
            declared = [{"id": i, "type": "function", "function": {"name": n, "arguments": a}} for i, n, a in pending]
            # The text stays beside the calls, because a template that cannot read calls may not write them either.
            message = rewritten(reply.message, content=reply.text, tool_calls=declared)
            self._call_tools(message, pending, str(found.get("thought") or ""))
        elif outcome := reading.response(found, expected, delivered=self._wrote) or self._answer(reply.text, found):
            self._end_with(reply, outcome)
        else:
            self._write_blocks(reply)

    def _written_calls(self, text: str, found: dict[str, object]) -> reading.Calls:
        """Return the tool calls that a reply holds in its text, in our own form or in that of a chat template."""
        own_keys = (self._expected.schema or {}).get("properties", {})
        tools = [*self.toolbox.offered(), self.toolbox.reader, *forms.closing_tools(self._expected)]
        known = {tool.name: tool.schema for tool in tools if self._assignment.tools and "arguments" not in own_keys}
        return reading.tool_call(found, self._expected) or written_calls(text, known)

    def _answer(self, text: str, found: dict[str, object]) -> Outcome | None:
        """Read a reply that calls no tool. Return None if it holds files that are yet to be written."""
        expected = self._expected
        if expected.kind == "files" and self._wrote_with_tools:
            return self._close_in_text(text)
        if not text.strip() and not self._wrote:
            raise Mistake("Your reply was empty.")
        if expected.kind == "files":
            return None
        if expected.kind == "typed":
            read = expected.from_plain or (lambda reply: expected.validate(parse_json(reply)))
            return Outcome(delivered=True, value=read(text))
        if len(text.encode(errors="replace")) >= MAX_FILE_BYTES:
            raise Mistake(f"A result may have {MAX_FILE_BYTES:,} bytes. Send a shorter one.")
        return Outcome(delivered=True, text=self._dialect.text_answer(text, found))

    def _close_in_text(self, text: str) -> Outcome:
        """End a turn whose files were written with tools. A fenced block in this reply is only a quotation."""
        blocks = reading.blocks(text, self._expected, self._assignment.context, self._dialect)
        return self._submitted(blocks.data or json_object(text))

    def _submitted(self, said: dict[str, Any] | None) -> Outcome:
        """End the turn on its files, with what was last said of them."""
        self._said = said or self._said
        expected = self._expected
        return Outcome(delivered=True, value=expected.validate(self._said) if self._said and expected.schema else None)

    def _write_blocks(self, reply: Reply) -> None:
        blocks = reading.blocks(reply.text, self._expected, self._assignment.context, self._dialect)
        self.toolbox.forget_repeats()
        self._said = blocks.data or json_object(reply.text) or self._said
        self._dispatch(blocks.calls, partial(self._after_blocks, reply, blocks.faults, self._wrote))

    def _after_blocks(
        self, reply: Reply, unused: list[str], was_asked: bool, observations: Sequence[Observation]
    ) -> None:
        """End the turn once a reply's blocks are written.

        Those that failed are asked about once, and after that left to the checks.
        """
        faults = [*(each.text for each in observations if each.is_error), *unused]
        with self._asking_again(reply):
            if not self._wrote and (faults or not self._expected.may_stand):
                told = " ".join(faults or ["No file was written."])
                raise Mistake(f"{told} Send each file's path, then a fenced block.")
            if faults and self._dialect.asks_about_unwritten_blocks and not (was_asked or self._mistakes + 1 >= TRIES):
                told = " ".join(faults)
                raise Mistake(f'{told} The rest was written. Send only what is still needed, or say "done".')
            self._end_with(reply, self._submitted(None))

    def _end_with(self, reply: Reply, outcome: Outcome) -> None:
        self._complete(outcome)
        self.conversation.add_reply(reply)
        self._finish(outcome)

    def _complete(self, outcome: Outcome) -> Outcome:
        """Return the outcome, unless it is work that was done without a tool that the task requires.

        No request forces the choice of a tool, because some providers refuse that and others ignore it.
        """
        if outcome.delivered and self._unused:
            raise Mistake(f"The task requires a successful call of {', '.join(self._unused)}. Make it, then finish.")
        return outcome

    def _close(self, name: str, arguments: str, submitted: Outcome | None) -> Outcome:
        expected, given = self._expected, parse_json(arguments.strip() or "{}")
        if name == forms.CONTEST:
            response = reading.response(given | {"stance": "contest"}, expected, delivered=self._wrote)
            assert response is not None
            if submitted and response.points:
                return replace(submitted, stance="contest", reason=response.reason, points=response.points)
            return response
        if submitted:
            return submitted  # A second submission does not take back the first.
        if expected.kind == "typed":
            return Outcome(delivered=True, value=expected.validate(given))
        if expected.kind == "text":
            raise Mistake("Reply with the result itself, as text.")
        if not (self._wrote or expected.may_stand):
            raise Mistake("You have changed no file.")
        return self._submitted(given)

    def _finish(self, outcome: Outcome) -> None:
        if outcome.delivered and not self._reflected and self.conversation.calls + 2 <= self.steps:
            self._reflected = True
            if problems := planning.critique(self.conversation):
                self.criticised, self._wrote_with_tools = outcome, False
                self.conversation.add_user_message(
                    "You found these faults. Mend them, and hand the work in again.\n- " + "\n- ".join(problems)
                )
                return
        if self._limit_reached:
            self._note_cut(self._limit_reached)
        self.outcome = replace(outcome, cut_short=self._limit_reached)

    def _count(self, mistake: Mistake, *, free: bool = False) -> None:
        self._mistakes += not free
        self.conversation.notice("retry", str(mistake))
        if self._mistakes >= TRIES:
            raise mistake

    @contextmanager
    def _asking_again(self, reply: Reply) -> Iterator[None]:
        """If the reply proves unusable, tell the model why."""
        try:
            yield
        except Mistake as mistake:
            self._count(mistake)
            self._dialect.prepare_retry(self.conversation, reply)
            self.conversation.add_user_message(str(mistake))


def _why_unfinished(reply: Reply) -> str:
    if reply.finish in (LENGTH, WINDOW_FULL, OVERSIZED):
        return "Your reply was cut off at the length limit, and none of it was used. Send a shorter one."
    return f"The provider ended your reply with the reason {reply.finish!r}, so none of it was used."
