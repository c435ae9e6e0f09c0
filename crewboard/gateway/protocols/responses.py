"""OpenAI's Responses, used without state on the server: each request carries the earlier output items."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from openai import AsyncStream
from openai.types.responses import ResponseStreamEvent

from ..calls import LENGTH, ORIGIN, REFUSAL
from ..failures import Cause, Failure, classify
from ..request import Chat, Request
from .completion import Completion, Progress, assistant_message, count, within
from .endpoint import ended_early, unstreamed
from .openai_sdk import OpenAIEndpoint

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_SHORTEST_LIMIT = 16


class Adapter(OpenAIEndpoint):
    def _body(self, request: Request) -> dict[str, Any]:
        # Unless `strict` is false, OpenAI rewrites a schema so that every optional key becomes required.
        formats = {
            "schema": {"format": {"type": "json_schema", "name": "answer", "schema": request.schema, "strict": False}},
            "object": {"format": {"type": "json_object"}},
        }
        return {
            "model": request.route.model,
            "input": [item for message in request.messages for item in _items(message)],
            "tools": [{"type": "function", **tool, "strict": False} for tool in request.tools] or None,
            "text": formats.get(request.json),
            "temperature": request.temperature,
            "reasoning": {"effort": request.effort} if request.effort else None,
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": request.cache_key,
            "max_output_tokens": max(request.max_tokens, _SHORTEST_LIMIT),
            "stream": True,
        }

    async def _receive(
        self, body: dict[str, Any], headers: Mapping[str, Any], request: Request, progress: Progress
    ) -> Completion:
        async with await self.client.responses.create(
            stream=True, extra_body={"stream": self.sdk.omit} | body, extra_headers=headers
        ) as stream:
            response: Any = stream.response
            reply = await unstreamed(response, request.route) or await _last_state(stream, request, progress)
        if reply.get("status") == "failed":
            if prompt := count(reply, "usage", "input_tokens"):
                progress.billed = prompt, count(reply, "usage", "output_tokens") or 0
            raise classify(200, json.dumps({"error": reply.get("error")}), {}, request.route)
        if not isinstance(reply.get("output"), list):
            raise Failure(Cause.ROUTE, "the answer is not in the form of Responses", status=200)
        return _completion(reply)


async def _last_state(stream: AsyncStream[ResponseStreamEvent], request: Request, progress: Progress) -> dict[str, Any]:
    """Return the response as the last event of its stream gives it."""
    reply: dict[str, Any] = {}
    finished_items = []
    async for event in stream:
        if event.type == "error":
            raise classify(200, event.to_json(warnings=False), {}, request.route)
        if str(event.type).startswith("response."):  # Other events only keep the connection alive.
            progress.advance(len(getattr(event, "delta", None) or ""))
        if event.type == "response.output_item.done":
            finished_items.append(event.item.to_dict(warnings=False))
        elif event.type in _LAST_EVENTS:
            reply = {"status": event.type.removeprefix("response.")} | within(event.to_dict(warnings=False), "response")
    if not reply:
        raise ended_early()
    # Some servers leave the items, or their encrypted reasoning, out of the last event.
    return reply | {"output": max(finished_items, reply.get("output") or [], key=len)}


def _items(message: Chat) -> Iterator[dict[str, Any]]:
    role, text = message["role"], message.get("content") or ""
    if own := within(message, ORIGIN, "responses"):
        yield from own
    elif role == "tool":
        yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": text}
    else:
        if text or role != "assistant":
            yield {"type": "message", "role": role, "content": text}
        for call in message.get("tool_calls") or ():
            yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _completion(reply: dict[str, Any]) -> Completion:
    items = [{name: value for name, value in item.items() if value is not None} for item in reply["output"]]
    texts = [
        "".join(part.get("text") or part.get("refusal") or "" for part in item["content"])
        for item in items
        if item["type"] == "message"
    ]
    phases = [item.get("phase") for item in items if item["type"] == "message"]
    # What a model says on the way to its final answer is no part of that answer.
    final = [text for text, phase in zip(texts, phases, strict=True) if phase == "final_answer"]
    calls = [(item["call_id"], item["name"], item["arguments"]) for item in items if item["type"] == "function_call"]
    refused = any(part.get("type") == "refusal" for item in items for part in item.get("content", ()))

    if (status := reply.get("status") or "completed") == "completed":
        finish = REFUSAL if refused else "tool_calls" if calls else "stop"
    else:
        reason = str(within(reply, "incomplete_details", "reason") or status)
        finish = LENGTH if reason == "max_output_tokens" else reason
    # Reasoning that comes as an id alone would have to be stored on the server, and the items after it depend on it.
    whole = all(item.get("encrypted_content") or item.get("content") for item in items if item["type"] == "reasoning")
    usage = reply.get("usage")
    return Completion(
        assistant_message("\n\n".join(final or texts), calls),
        finish,
        items if whole else (),
        prompt_tokens=count(usage, "input_tokens"),
        completion_tokens=count(usage, "output_tokens"),
        cached_tokens=count(usage, "input_tokens_details", "cached_tokens") or 0,
        cache_write_tokens=count(usage, "input_tokens_details", "cache_write_tokens") or 0,
        reasoning_tokens=count(usage, "output_tokens_details", "reasoning_tokens") or 0,
    )
