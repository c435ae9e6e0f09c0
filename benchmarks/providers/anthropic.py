"""Anthropic's Messages, for a model that always thinks and binds its thinking to the prompt."""

import json
import re
from collections.abc import Callable, Iterator

from anthropic.types.message_create_params import MessageCreateParamsStreaming

from .cache import fingerprint
from .server import THOUGHT_TOKENS, Json, Provider, Said, is_schema, pieces, require
from .shapes import fault_in

BOUND = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
_STOPS = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens"}


class Anthropic(Provider):
    name, path = "anthropic", "/v1/messages"
    listed = ("claude-sonnet-5-6", "claude-opus-5-6")

    def answer(self, body: Json, ask: Callable[[list[Json]], Said]) -> Iterator[Json]:
        _check(body)
        messages = body["messages"]
        blocks = [body.get("tools", []), *body.get("system", ()), *(b for turn in messages for b in turn["content"])]
        marked = [place for place, block in enumerate(blocks) if "cache_control" in block]
        require(len(marked) <= 4, "A maximum of 4 blocks with cache_control may be provided.")
        said = ask(
            [{"role": "system", "content": block["text"]} for block in body.get("system", ())] + _as_chat(messages)
        )
        scope = [body.get(name) for name in ("model", "thinking", "output_config")]
        tokens = self.cache.use(scope, blocks, marked * self.caches)

        usage = {
            "input_tokens": tokens.prompt - tokens.read - tokens.written,
            "cache_read_input_tokens": tokens.read,
            "cache_creation_input_tokens": tokens.written,
            "output_tokens": 1,
        }
        start = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "content": []}
        yield {"type": "message_start", "message": start | {"usage": usage}}
        for place, (block, deltas) in enumerate(_blocks(said, _signature(body, len(messages)))):
            yield {"type": "content_block_start", "index": place, "content_block": block}
            yield {"type": "ping"}
            yield from ({"type": "content_block_delta", "index": place, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": place}
        written = {"output_tokens": said.tokens + THOUGHT_TOKENS}
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": _STOPS.get(said.finish, said.finish)},
            "usage": written,
        }
        yield {"type": "message_stop"}


def _signature(body: Json, place: int) -> str:
    return fingerprint(body.get("system"), body.get("tools"), body["messages"][:place])


def _check(body: Json) -> None:
    require("temperature" not in body, "`temperature` is deprecated for this model.")
    require(not (fault := fault_in(body, MessageCreateParamsStreaming)), fault)
    require("tool_choice" not in body, 'tool_choice: type "tool" and "any" are not supported for this model.')
    most = f"max_tokens: {body['max_tokens']} > 128000, which is the maximum allowed number of output tokens"
    require(body["max_tokens"] <= 128_000, most)
    for number, tool in enumerate(body.get("tools", ())):
        require(is_schema(tool["input_schema"]), f"tools.{number}.custom.input_schema: JSON schema is invalid.")
    messages = body["messages"]
    awaited: list[str] = []
    require(messages[-1]["role"] == "user", "This model does not support assistant message prefill.")
    for place, turn in enumerate(messages):
        blocks = turn["content"]
        answered = [block.get("tool_use_id") for block in blocks[: len(awaited)]]
        require(set(answered) == set(awaited), f"messages.{place}: `tool_use` ids were found without `tool_result`")
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
        require(all(re.fullmatch(r"[\w-]+", each) for each in awaited), "tool_use.id: String should match pattern")
        for block in blocks:
            require(block["type"] != "text" or block["text"].strip(), "text content blocks must be non-empty")
            require(block["type"] != "thinking" or block["signature"] == _signature(body, place), BOUND)


def _as_chat(messages: list[Json]) -> list[Json]:
    return [
        {"role": "tool", "content": block["content"]}
        if "content" in block
        else {"role": turn["role"], "content": block["text"]}
        for turn in messages
        for block in turn["content"]
        if block["type"] in ("text", "tool_result")
    ]


def _blocks(said: Said, signature: str) -> Iterator[tuple[Json, list[Json]]]:
    """Yield each block as it starts, with its deltas. The thinking is empty, as it is when there was little of it."""
    yield {"type": "thinking", "thinking": "", "signature": ""}, [{"type": "signature_delta", "signature": signature}]
    if said.text:
        yield {"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(said.text)]
    for call in said.calls:
        arguments = pieces(json.dumps(json.loads(call["arguments"])))
        block = {"type": "tool_use", "id": call["id"], "name": call["name"], "input": {}}
        yield block, [{"type": "input_json_delta", "partial_json": piece} for piece in arguments]
