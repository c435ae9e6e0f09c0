"""A call made ready for one model, in a form that every protocol's adapter can put on the wire."""

import json
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from ..board import digest
from ..board.masks import encodable, map_texts
from .abilities import Abilities
from .calls import ORIGIN, Call, count_tokens
from .routes import Route
from .secret_search import SecretSearch

Chat = dict[str, Any]
"""This is a message in the shape of chat completions, which is the one that turns and the journal use."""

STANDARD_FIELDS = ("role", "content", "name", "tool_calls", "tool_call_id")
_STANDARD_CALL_FIELDS = ("id", "type", "function")


@dataclass(frozen=True)
class Request:
    route: Route
    abilities: Abilities
    messages: Sequence[Chat]
    max_tokens: int = 0
    tools: Sequence[Mapping[str, Any]] = ()
    """Each has a `name`, its `parameters`, and perhaps a `description`."""
    json: str = ""
    """The endpoint is asked to enforce the `schema`, or any JSON `object`, or nothing."""
    schema: Mapping[str, Any] | None = None
    temperature: float | None = None
    seed: int | None = None
    stop: Sequence[str] = ()
    grammar: str = ""
    effort: str | None = None
    task: str = ""
    prefix: str = ""
    """This is a digest of the tools and all the messages, if the model binds its reasoning to them."""

    @property
    def cache_key(self) -> str:
        """Return a key that all requests with this beginning share, so that they reach the same cache."""
        return f"crew-{digest(self.tools, self.messages[:1])}"

    def origins(self) -> set[str]:
        """Name the earlier replies whose reasoning goes back in this request."""
        return {_reply_digest(message) for message in self.messages if ORIGIN in message}

    def with_origin(self, reply: Chat, items: Sequence[Mapping[str, Any]], written: int) -> Chat:
        """Note on a reply which model may be sent its reasoning again, and after which prompt.

        `items` are the reply as the protocol gave it, if they hold more than the reply's standard fields do.
        The reasoning in them is billed as input from then on: it is what `written` counts beyond the reply's text.
        """
        if not items and _standard(reply) == reply:
            return reply
        origin: Chat = {"model": self.route.name, "prefix": self.prefix}
        if items:
            origin |= {self.abilities.protocol: list(items), "tokens": max(0, written - count_tokens([reply]))}
        return reply | {ORIGIN: origin}


def prepare(call: Call, route: Route, abilities: Abilities, secrets: SecretSearch, refused: Container[str]) -> Request:
    """Return all of the request but its output limit. `refused` names replies whose reasoning was not taken back."""

    is_clean = secrets.finds_none_in(call)

    def clean(value: Any) -> Any:
        return value if is_clean else map_texts(value, lambda text: secrets.board.redact(encodable(text)))

    declared = (tool.get("function", tool) for tool in call.tools)
    tools = [clean(tool) for tool in declared if tool["name"] not in abilities.refused_tools]
    messages: list[Chat] = []
    dropped = set(abilities.dropped)
    prefix = digest(tools) if abilities.binds_reasoning else ""
    for message in _with_schema(call, abilities):
        origin = message.get(ORIGIN)
        if origin and (
            (origin["model"], origin["prefix"]) != (route.name, prefix) or _reply_digest(message) in refused
        ):
            message = _standard(message)
        # What a model signed must go back to the letter, and it can hold nothing that the model was not shown.
        if not (is_clean and dropped.isdisjoint(message)):
            message = {k: v if k == ORIGIN else clean(v) for k, v in message.items() if k not in dropped}
        messages.append(message)
        prefix = prefix and digest(prefix, message)

    temperature = abilities.temperature if call.temperature is None else call.temperature
    return Request(
        route,
        abilities,
        messages,
        tools=tools,
        json="" if call.schema is None else abilities.enforced_json,
        schema=call.schema,
        temperature=(call.temperature or abilities.instead_of_greedy) or temperature,
        seed=call.seed,
        stop=() if "stop" in abilities.dropped else call.stop,
        grammar=call.grammar if route.embedded else "",
        effort=abilities.nearest_effort(call.effort),
        task=call.header or call.task,
        prefix=prefix,
    )


def _with_schema(call: Call, abilities: Abilities) -> list[Chat]:
    """Return the call's messages, with the schema of the answer after them unless the endpoint enforces it."""
    messages = cast(list[Chat], list(call.messages))
    if call.schema is None or (abilities.enforced_json == "schema" and not abilities.schema_in_prompt):
        return messages
    instruction = f"Answer with one json object that fits this schema: {json.dumps(call.schema, ensure_ascii=False)}"
    if messages and messages[-1].get("role") == "user" and isinstance(messages[-1].get("content"), str):
        return [*messages[:-1], messages[-1] | {"content": f"{messages[-1]['content']}\n\n{instruction}"}]
    return [*messages, {"role": "user", "content": instruction}]


def _standard(message: Mapping[str, Any]) -> Chat:
    """Return a message without the fields that only its own provider understands."""
    plain = {name: value for name, value in message.items() if name in STANDARD_FIELDS}
    if calls := plain.get("tool_calls"):
        plain["tool_calls"] = [{name: call[name] for name in _STANDARD_CALL_FIELDS} for call in calls]
    return plain


def _reply_digest(reply: Mapping[str, Any]) -> str:
    return digest(reply[ORIGIN], [call["id"] for call in reply.get("tool_calls") or ()])
