"""How a model is asked for its answer, and how the answer is taken. A tiny model has a dialect of its own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..gateway import Reply
from ..gateway.fences import json_object
from . import forms
from .assignment import Expected
from .block import ask_for_block
from .conversation import Conversation
from .signature import Tool

_RETRY_TEMPERATURE = 0.6


class Dialect:
    """The dialect of a capable model, with native tool calls or without."""

    reply_limit: int | None = None
    asks_about_unwritten_blocks = True

    def instructions(self, expected: Expected, tools: Sequence[Tool], *, native: bool, explores: bool) -> str:
        if native:
            plain_json = not tools and expected.kind != "text"
            lines = [self._json_form(expected) if plain_json else forms.NATIVE[expected.kind]]
        else:
            lines = [forms.tool_use(tools) if explores else self._asides(tools), self._text_form(expected, explores)]
        if expected.may_contest and not expected.opening:
            lines.append(forms.CONTEST_FORM[native])
        return "\n".join(filter(None, lines))

    def send_as_text(
        self, conversation: Conversation, expected: Expected, tools: Sequence[Tool] | None, wrapping: bool
    ) -> Reply:
        """Make one call without native tools. `tools` are those that the reply may ask for, if it may ask for any."""
        return conversation.send(
            schema=None if expected.may_contest else self._schema(expected, tools), wrapping=wrapping
        )

    def text_answer(self, text: str, found: dict[str, object]) -> str:
        return text.strip()

    def sort_blocks(
        self, named: dict[str, str], unnamed: list[str], default_path: str | None
    ) -> tuple[dict[str, str], list[str]]:
        """Return the files that a reply's blocks stand for, and the blocks that have no place."""
        return named, unnamed

    def prepare_retry(self, conversation: Conversation, unusable: Reply) -> None:
        conversation.add_reply(replace(unusable, text="(cut off)") if unusable.truncated else unusable)

    def _schema(self, expected: Expected, tools: Sequence[Tool] | None) -> dict[str, Any] | None:
        schema = None if expected.from_plain or expected.kind == "files" else expected.schema
        return forms.call_or_answer(tools, schema) if schema and tools is not None else schema

    def _asides(self, tools: Sequence[Tool]) -> str:
        return forms.asides(tools)

    def _json_form(self, expected: Expected) -> str:
        return f"Reply with one JSON object: {forms.sketch(expected.schema)}"

    def _text_form(self, expected: Expected, explores: bool) -> str:
        if expected.kind == "files" and expected.schema:
            return f"{forms.FILES} End with a json block: {forms.sketch(expected.schema)}"
        if expected.kind == "files":
            return forms.FILES
        return self._json_form(expected) if expected.kind == "typed" and not expected.from_plain else ""


class SmallDialect(Dialect):
    # A tiny model that has not finished by then is nearly always repeating itself, slowly.
    reply_limit = 600
    # Asking again costs minutes, and changes nothing.
    asks_about_unwritten_blocks = False

    def send_as_text(
        self, conversation: Conversation, expected: Expected, tools: Sequence[Tool] | None, wrapping: bool
    ) -> Reply:
        if (expected.default_path or expected.from_plain) and tools is None:
            # A tiny model goes on to explain its code at length, which takes as long again.
            return ask_for_block(conversation, expected.opening, expected.grammar)
        return super().send_as_text(conversation, expected, tools, wrapping)

    def text_answer(self, text: str, found: dict[str, object]) -> str:
        return str(found["answer"]) if set(found) == {"answer"} else text.strip()

    def sort_blocks(
        self, named: dict[str, str], unnamed: list[str], default_path: str | None
    ) -> tuple[dict[str, str], list[str]]:
        """Take the longest block as the one file that was asked for.

        A tiny model adds examples of use, and gets file names wrong.
        """
        if not default_path:
            return named, unnamed
        offered = [*named.values(), *(block for block in unnamed if not json_object(block))]
        misnamed = default_path not in named and offered and len(named) < 2
        return {default_path: max(offered, key=len)} if misnamed else named, []

    def prepare_retry(self, conversation: Conversation, unusable: Reply) -> None:
        # A tiny model that is shown its own bad reply repeats it.
        conversation.temperature = max(conversation.temperature or 0, _RETRY_TEMPERATURE)

    def _schema(self, expected: Expected, tools: Sequence[Tool] | None) -> dict[str, Any] | None:
        if expected.kind == "text" and tools is not None:
            return forms.call_or_answer(tools, None)
        return super()._schema(replace(expected, schema=forms.required_only(expected.schema)), tools)

    def _asides(self, tools: Sequence[Tool]) -> str:
        return ""

    def _json_form(self, expected: Expected) -> str:
        return f"Reply with one JSON object: {forms.sketch(expected.schema, brief=True)}"

    def _text_form(self, expected: Expected, explores: bool) -> str:
        if expected.kind == "files":
            lone = expected.default_path
            return f"Reply with the whole of {lone} in one code block." if lone else forms.FILES
        wrapped = 'When you know the result, reply {"answer": "..."}.' if explores else ""
        return super()._text_form(expected, explores) or wrapped
