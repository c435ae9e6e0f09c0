"""OpenAI's Responses, for a reasoning model from GPT-5.6 on."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from openai.types.responses import ResponseOutputItem
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter

from .server import THOUGHT_TOKENS, Json, Provider, Said, is_schema, pieces, require
from .shapes import fault_in

_ITEM: TypeAdapter[Any] = TypeAdapter(ResponseOutputItem)


class OpenAI(Provider):
    name, path = "openai", "/v1/responses"
    listed = ("gpt-6.1-terra", "gpt-6.2-sol")

    def __init__(self, script: Mapping[str, Any], **options: Any) -> None:
        super().__init__(script, **options)
        self._issued: dict[str, list[Json]] = {}
        """Each item's id leads to all the items of its reply."""

    def answer(self, body: Json, ask: Callable[[list[Json]], Said]) -> Iterator[Json]:
        self._check(body)
        items, tools = body["input"], body.get("tools", [])
        said = ask(list(_as_chat(items)))
        # The one implicit breakpoint is at the end, and the search goes back over the ends of earlier messages.
        scope = [body.get(name) for name in ("model", "prompt_cache_key", "reasoning", "text")]
        tokens = self.cache.use(scope, [tools, *items], [len(items)] * self.caches)

        output = list(_output(said))
        self._issued |= {item["id"]: output for item in output}
        yield {"type": "response.created", "response": {"id": "resp_1", "status": "in_progress", "output": []}}
        for place, item in enumerate(output):
            _ITEM.validate_python(item)
            if item["type"] == "message":
                yield from ({"type": "response.output_text.delta", "delta": piece} for piece in pieces(said.text))
            yield {"type": "response.output_item.done", "output_index": place, "item": item}
        reason = {"stop": None, "tool_calls": None, "length": "max_output_tokens"}.get(said.finish, said.finish)
        status = "incomplete" if reason else "completed"
        usage = {
            "input_tokens": tokens.prompt,
            "input_tokens_details": {"cached_tokens": tokens.read, "cache_write_tokens": tokens.written},
            "output_tokens": said.tokens + THOUGHT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": THOUGHT_TOKENS},
        }
        final = {
            "status": status,
            "incomplete_details": reason and {"reason": reason},
            "output": output,
            "usage": usage,
        }
        yield {"type": f"response.{status}", "response": final}

    def _check(self, body: Json) -> None:
        require(not (fault := fault_in(body, ResponseCreateParamsStreaming)), fault)
        require("temperature" not in body, "Unsupported parameter: 'temperature' is not supported with this model.")
        require(body.get("store") is False, "This imitation keeps no responses.")
        require(len(body.get("prompt_cache_key", "")) <= 64, "Invalid 'prompt_cache_key': string too long.")
        most = "max_output_tokens is too large. This model supports at most 128000 output tokens."
        require(16 <= body["max_output_tokens"] <= 128_000, most)
        for number, tool in enumerate(body.get("tools", ())):
            invalid = f"Invalid schema for function '{tool['name']}': it is not valid under any of the given schemas."
            require(is_schema(tool["parameters"]), invalid, param=f"tools[{number}].parameters")
        items = body["input"]
        for place, item in enumerate(items):
            if "id" in item:
                reply = self._issued.get(item["id"], [])
                require(item in reply, f"Item with id '{item['id']}' not found.", status=404)
                first = place - reply.index(item)
                alone = f"Item '{item['id']}' was provided without its required following item."
                require(items[first : first + len(reply)] == reply and len(reply) > 1, alone)
        made, answered = (
            [item["call_id"] for item in items if item["type"] == kind]
            for kind in ("function_call", "function_call_output")
        )
        require(sorted(made) == sorted(answered), "No tool output found for function call.")


def _as_chat(items: list[Json]) -> Iterator[Json]:
    for item in items:
        if item["type"] == "message":
            content = item["content"]
            yield {"role": item["role"], "content": content if isinstance(content, str) else content[0]["text"]}
        elif item["type"] == "function_call_output":
            yield {"role": "tool", "content": item["output"]}


def _output(said: Said) -> Iterator[Json]:
    name = secrets.token_hex(8)
    yield {"type": "reasoning", "id": f"rs_{name}", "summary": [], "encrypted_content": secrets.token_urlsafe(150)}
    if said.text:
        content = [{"type": "output_text", "text": said.text, "annotations": []}]
        message = {"type": "message", "id": f"msg_{name}", "role": "assistant", "status": "completed"}
        yield message | {"phase": "final_answer", "content": content}
    for number, call in enumerate(said.calls):
        yield call | {"type": "function_call", "id": f"fc_{name}{number}", "call_id": call["id"], "status": "completed"}
