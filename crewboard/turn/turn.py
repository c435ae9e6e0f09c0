"""The steps of a turn: call the model, run what it asks for, and decide whether its answer is usable."""

from dataclasses import replace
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
from .dialect import Dialect
from .runtime import run_agent
from .signature import Tool
from .toolbox import Stuck, Toolbox
from .written_calls import written_calls

# Replies in one turn that may be unusable before it is given up.
TRIES = 3
_WRITERS = ("write_file", "edit_file", "delete_file", "move_file")


def take_turn(assignment: Assignment, dialect: Dialect) -> Outcome:
    """Raises `Mistake` if the model gives nothing usable."""
    before = dict(assignment.changes)
    while True:
        turn = _Turn(assignment, dialect)
        try:
            run_agent(assignment.agent, turn)
        except ToolsRefused:
            if not turn.talk.native:
                raise
            assignment.changes.clear()
            assignment.changes.update(before)
            continue
        except Stuck as stuck:
            outcome = turn.cut_short(str(stuck))
        except Mistake:
            if not turn.criticised:
                raise
            outcome = turn.criticised
        else:
            outcome = turn.outcome or turn.cut_short(turn.out_of_steps)
        return replace(outcome, read=turn.talk.read)


class _Turn:
    def __init__(self, assignment: Assignment, dialect: Dialect) -> None:
        self._assignment, self._expected, agent = assignment, assignment.expected, assignment.agent
        traits = assignment.gateway.traits(agent.model)
        self._dialect = dialect
        self._toolbox = Toolbox(
            assignment.tools,
            board=assignment.board,
            key=assignment.key,
            agent=agent.name,
            task=assignment.task,
            context=assignment.context,
            changes=assignment.changes,
            beneath=assignment.beneath,
            window=traits.context_window,
            cached=traits.caches,
            recorded=assignment.recorded,
        )
        native = traits.tools and not self._expected.from_plain
        self.talk = Conversation(assignment, self._toolbox, native=native, reply_limit=dialect.reply_limit)
        self.steps = assignment.gateway.steps(agent)
        remedy = f"""CREW_AGENT_LIMITS='{{"{agent.name}": {{"steps": {more_steps(self.steps)}}}}}'"""
        self.out_of_steps = f"it reached its limit of {self.steps} steps (to raise it, set {remedy})"
        self.outcome: Outcome | None = None
        self.criticised: Outcome | None = None
        """Finished work that its own critique sent back. It stands if nothing better follows."""
        self._pending: list[tuple[str, str, str]] = []
        self._said: dict[str, Any] | None = None
        self._mistakes = 0
        self._wrote = self._wrote_with_tools = False
        self._reflected = not agent.reflect
        self._explores_at_once = agent.planning == "rewoo" and bool(assignment.tools) and self._has_steps_to_spare()
        self._unchecked_steps = 0
        self._limit_reached = ""

    def think(self, persona: str) -> bool:
        if not self.talk.history:
            self._begin(persona)
        while not self.outcome and not self._pending and self.talk.calls < self.steps:
            reply = self._call_model()
            try:
                self._read(reply)
            except Mistake as mistake:
                self._count(mistake)
                self._ask_again(reply, str(mistake))
        return bool(self._pending)

    def act(self) -> None:
        pending, self._pending = self._pending, []
        closing = {tool.name for tool in forms.closing_tools(self._expected)} | {forms.SUBMIT}
        ordinary = [(name, arguments) for _, name, arguments in pending if name not in closing]
        observations = self._run(ordinary)
        self._wrote_with_tools |= self._wrote and (self.talk.native or any(name in _WRITERS for name, _ in ordinary))
        failed = any(map(_failed, observations))
        results, ending = iter(observations), None
        # A contest that comes with a submission says more than the submission does.
        for call_id, name, arguments in sorted(pending, key=lambda call: call[1] == forms.CONTEST):
            result = "Received." if name in closing else next(results)
            if name in closing:
                try:
                    if failed:
                        raise Mistake("Not taken, because a call before it failed.")
                    ending = self._close(name, arguments, ending)
                except Mistake as mistake:
                    self._count(mistake, free=failed)
                    result = f"Error from {name}: {mistake}"
            self.talk.history.append({"role": "tool", "tool_call_id": call_id, "content": result})
        if ending:
            self._finish(ending)
        elif self._assignment.agent.planning == "plan-and-execute":
            self._unchecked_steps += 1
            if (failed or self._unchecked_steps >= planning.STEPS_BETWEEN_CHECKS) and self._has_steps_to_spare():
                self._unchecked_steps = 0
                planning.check_plan(self.talk)

    def cut_short(self, reason: str) -> Outcome:
        """Files that were written still go to the checks."""
        self._note_cut(reason)
        if not (self._wrote or self.criticised):
            raise Mistake(reason)
        return replace(self.criticised or Outcome(delivered=True), cut_short=reason)

    def _note_cut(self, reason: str) -> None:
        text, steps = f"The turn on {self._assignment.task} was cut short: {reason}", {"steps": self.steps}
        self.talk.notice("turn", text, warning=True, **(steps if reason == self.out_of_steps else {}))

    def _begin(self, persona: str) -> None:
        assignment, talk = self._assignment, self.talk
        needless = "files" if assignment.shows_every_file and not talk.native else None
        tools = [tool for tool in self._toolbox.offered() if tool.traits.group != needless]
        how = self._dialect.instructions(self._expected, tools, native=talk.native, explores=assignment.explores)
        talk.history = [
            {"role": "system", "content": f"{assignment.shared}\n\n{persona}".strip()},
            {"role": "user", "content": f"{assignment.brief}\n\n{how}".strip()},
        ]
        if talk.native and assignment.tools:
            talk.tools = self._native_tools()
        if assignment.agent.planning == "plan-and-execute" and self._has_steps_to_spare():
            planning.make_plan(talk, self._toolbox)
        elif self._explores_at_once:
            before = dict(assignment.changes)
            planning.run_planned_calls(talk, self._toolbox)
            self._wrote = self._wrote_with_tools = assignment.changes != before

    def _has_steps_to_spare(self) -> bool:
        return self.talk.calls + 1 < self.steps

    def _call_model(self) -> Reply:
        talk, expected = self.talk, self._expected
        explores = bool(self._assignment.tools) and (talk.native or self._assignment.explores)
        on_last_step = talk.calls > 0 and not self._has_steps_to_spare()
        self._limit_reached = ""
        if wrapping := explores and (on_last_step or talk.near_limit()):
            self._limit_reached = (
                self.out_of_steps if on_last_step else "a limit on the budget was near, so it had to wrap up"
            )
        if talk.native and explores:
            talk.tools = self._native_tools()
            return talk.send(talk.tools, wrapping=wrapping)
        tools = [tool for tool in self._usable_tools() if tool.name in _WRITERS or not wrapping]
        return self._dialect.send_as_text(talk, expected, tools if explores else None, wrapping)

    def _usable_tools(self) -> list[Tool]:
        tools = [*self._toolbox.offered(), self._toolbox.reader]
        return [tool for tool in tools if tool.name in _WRITERS or not self._explores_at_once]

    def _native_tools(self) -> list[Tool]:
        return [*self._usable_tools(), *forms.closing_tools(self._expected)]

    def _read(self, reply: Reply) -> None:
        expected = self._expected
        # Of a tiny model's sketch or tests, the beginning may be enough.
        if reply.truncated and not (reply.text and (expected.from_plain or expected.grammar)):
            raise Mistake(_why_unfinished(reply))
        found = {} if reply.calls else reading.control(reply.text, expected)
        if reply.calls and self.talk.native:
            self._queue(reply.message, [(call.id, call.name, call.arguments) for call in reply.calls], reply.text)
        elif calls := [(call.name, call.arguments) for call in reply.calls] or self._written_calls(reply.text, found):
            pending = [(f"call_{self.talk.calls}_{index}", *call) for index, call in enumerate(calls)]
            declared = [{"id": i, "type": "function", "function": {"name": n, "arguments": a}} for i, n, a in pending]
            # The text stays beside the calls, because a template that cannot read calls may not write them either.
            message = rewritten(reply.message, content=reply.text, tool_calls=declared)
            self._queue(message, pending, str(found.get("thought") or ""))
        else:
            outcome = reading.response(found, expected, delivered=self._wrote) or self._answer(reply.text, found)
            self.talk.hear(reply)
            self._finish(outcome)

    def _written_calls(self, text: str, found: dict[str, object]) -> reading.Calls:
        """Return the tool calls that a reply holds in its text, in our own form or in that of a chat template."""
        own_keys = (self._expected.schema or {}).get("properties", {})
        tools = [*self._toolbox.offered(), self._toolbox.reader, *forms.closing_tools(self._expected)]
        known = {tool.name: tool.schema for tool in tools if self._assignment.tools and "arguments" not in own_keys}
        return reading.tool_call(found, self._expected) or written_calls(text, known)

    def _queue(self, message: dict[str, object], calls: list[tuple[str, str, str]], thought: str) -> None:
        self.talk.history.append(message)
        self.talk.notice("thought", thought)
        self._pending = calls

    def _answer(self, text: str, found: dict[str, object]) -> Outcome:
        expected = self._expected
        if expected.kind == "files" and self._wrote_with_tools:
            return self._close_in_text(text)
        if not text.strip() and not self._wrote:
            raise Mistake("Your reply was empty.")
        if expected.kind == "files":
            return self._write_blocks(text)
        if expected.kind == "typed":
            read = expected.from_plain or (lambda reply: expected.validate(parse_json(reply)))
            return Outcome(delivered=True, value=read(text))
        if len(text.encode(errors="replace")) >= MAX_FILE_BYTES:
            raise Mistake(f"A result may have {MAX_FILE_BYTES:,} bytes. Send a shorter one.")
        return Outcome(delivered=True, text=self._dialect.text_answer(text, found))

    def _close_in_text(self, text: str) -> Outcome:
        """Once files have been written with tools, a block is only a quotation."""
        blocks = reading.blocks(text, self._expected, self._assignment.context, self._dialect)
        return self._submitted(blocks.data or json_object(text))

    def _submitted(self, said: dict[str, Any] | None) -> Outcome:
        """End the turn on its files, with what was last said of them."""
        self._said = said or self._said
        expected = self._expected
        return Outcome(delivered=True, value=expected.validate(self._said) if self._said and expected.schema else None)

    def _write_blocks(self, text: str) -> Outcome:
        """What can be written is kept. The rest is asked about once, and after that left to the checks."""
        asked_before = self._wrote
        blocks = reading.blocks(text, self._expected, self._assignment.context, self._dialect)
        self._toolbox.forget_repeats()
        faults = [observation for observation in self._run(blocks.calls) if _failed(observation)]
        faults += blocks.faults
        self._said = blocks.data or json_object(text) or self._said
        if not self._wrote and (faults or not self._expected.may_stand):
            raise Mistake(" ".join(faults or ["No file was written."]) + " Send each file's path, then a fenced block.")
        if faults and self._dialect.asks_about_unwritten_blocks and not (asked_before or self._mistakes + 1 >= TRIES):
            raise Mistake(" ".join(faults) + ' The rest was written. Send only what is still needed, or say "done".')
        return self._submitted(None)

    def _run(self, calls: reading.Calls) -> list[str]:
        before = self._assignment.own_files()
        observations = self._toolbox.run(str(self.talk.calls), calls)
        # To write a file again as it is counts too: it says that the work stands.
        self._wrote |= before != self._assignment.own_files() or any(
            name in _WRITERS and not _failed(seen) for (name, _), seen in zip(calls, observations, strict=True)
        )
        return observations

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
        if outcome.delivered and not self._reflected and self.talk.calls + 2 <= self.steps:
            self._reflected = True
            if problems := planning.critique(self.talk):
                self.criticised, self._wrote_with_tools = outcome, False
                self.talk.say(
                    "You found these faults. Mend them, and hand the work in again.\n- " + "\n- ".join(problems)
                )
                return
        if self._limit_reached:
            self._note_cut(self._limit_reached)
        self.outcome = replace(outcome, cut_short=self._limit_reached)

    def _count(self, mistake: Mistake, *, free: bool = False) -> None:
        self._mistakes += not free
        self.talk.notice("retry", str(mistake))
        if self._mistakes >= TRIES:
            raise mistake

    def _ask_again(self, reply: Reply, complaint: str) -> None:
        self._dialect.prepare_retry(self.talk, reply)
        self.talk.say(complaint)


def _why_unfinished(reply: Reply) -> str:
    if reply.finish in (LENGTH, WINDOW_FULL, OVERSIZED):
        return "Your reply was cut off at the length limit, and none of it was used. Send a shorter one."
    return f"The provider ended your reply with the reason {reply.finish!r}, so none of it was used."


def _failed(observation: str) -> bool:
    return observation.startswith("Error from ")
