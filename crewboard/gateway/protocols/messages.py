"""Anthropic's Messages, with its thinking blocks and cache breakpoints."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import anthropic
from anthropic.lib.streaming import AsyncMessageStream

from ..calls import INTERRUPTED, LENGTH, ORIGIN, WINDOW_FULL
from ..failures import Cause, Failure
from ..request import Chat, Request
from ..routes import Route
from .breakpoints import mark_breakpoints
from .completion import Completion, Progress, assistant_message, count, within
from .endpoint import Endpoint, ended_early, unstreamed
from .http import client_for

_FINISH_ALIASES = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": LENGTH,
    "model_context_window_exceeded": WINDOW_FULL,
    # Only tools that run on the server pause a turn, and none is offered, so such a reply is asked for again.
    "pause_turn": INTERRUPTED,
    "schema_enforcement_failed": INTERRUPTED,
}
_THINKING = ("thinking", "redacted_thinking")


class Adapter(Endpoint):
    sdk = anthropic
    listing_path = "/v1/models"
    client: anthropic.AsyncAnthropic

    def __init__(self, route: Route) -> None:
        super().__init__(route)
        if route.profile.serves(route.url):
            self.listing_path += "?limit=1000"  # It would list only twenty.
        http = client_for(route.url)
        self.client = anthropic.AsyncAnthropic(
            base_url=route.url.removesuffix("/v1"),
            api_key=route.key or "none",
            max_retries=0,
            timeout=http.timeout,
            http_client=http,
            open_telemetry=False,
        )

    def _body(self, request: Request) -> dict[str, Any]:
        abilities = request.abilities
        turns = _turns(request.messages)
        turns = turns if "cache_control" in abilities.dropped else mark_breakpoints(turns)
        thinks = abilities.adaptive_thinking and "thinking" not in abilities.dropped
        return {
            "model": request.route.model,
            "system": [block for turn in turns if turn["role"] == "system" for block in turn["content"]] or None,
            "messages": [turn for turn in turns if turn["role"] != "system"],
            "tools": [_tool(tool) for tool in request.tools] or None,
            # A summary streams while the model thinks, which tells long thought from silence.
            "thinking": {"type": "adaptive", "display": "summarized"} if thinks else None,
            "output_config": {"effort": request.effort} if request.effort else None,
            "temperature": None if thinks else request.temperature,
            "stop_sequences": list(request.stop) or None,
            "max_tokens": request.max_tokens,
        }

    async def _receive(
        self, body: dict[str, Any], headers: Mapping[str, Any], request: Request, progress: Progress
    ) -> Completion:
        # The SDK walks each typed argument on every call, so the long ones go as they are, in `extra_body`.
        async with self.client.messages.stream(
            model=body["model"], max_tokens=body["max_tokens"], messages=[], extra_body=body, extra_headers=headers
        ) as stream:
            reply = await unstreamed(stream.response, request.route) or await _assembled(stream, progress)
        if not isinstance(reply.get("content"), list):
            raise Failure(Cause.ROUTE, "the answer is not in the form of Messages", status=200)
        return _completion(reply)


async def _assembled(stream: AsyncMessageStream[None], progress: Progress) -> dict[str, Any]:
    async for event in stream:
        if event.type == "content_block_delta":
            progress.advance(sum(len(getattr(event.delta, name, "")) for name in ("text", "thinking", "partial_json")))
        elif event.type in ("message_start", "content_block_start"):
            progress.advance()
    if not progress.begun or not (message := stream.current_message_snapshot).stop_reason:
        raise ended_early()
    return message.to_dict(warnings=False)


def _tool(tool: Mapping[str, Any]) -> dict[str, Any]:
    described = {"description": tool["description"]} if tool.get("description") else {}
    return {"name": tool["name"], **described, "input_schema": {"type": "object"} | tool["parameters"]}


def _turns(messages: Sequence[Chat]) -> list[Chat]:
    """Return the messages as turns of blocks. Tools' results are the user's, and neighbours of one role are joined."""
    turns: list[Chat] = []
    for message in _with_valid_ids(messages):
        role = "user" if message["role"] == "tool" else message["role"]
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += _blocks(message)
        else:
            turns.append({"role": role, "content": _blocks(message)})
    return turns


def _blocks(message: Chat) -> list[dict[str, Any]]:
    text = message.get("content") or ""
    if own := within(message, ORIGIN, "messages"):
        return list(own)
    if message["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": text}]
    calls = [
        {"type": "tool_use", "id": call["id"], "name": call["function"]["name"], "input": _input(call)}
        for call in message.get("tool_calls") or ()
    ]
    # A blank text block is refused, and so is a turn without blocks.
    return (
        [{"type": "text", "text": text}, *calls] if text.strip() else calls or [{"type": "text", "text": "(nothing)"}]
    )


def _with_valid_ids(messages: Sequence[Chat]) -> Iterator[Chat]:
    """Yield the messages with call ids that Messages takes. Another model's may have other characters, or recur."""
    taken: set[str] = set()
    renamed: dict[str, str] = {}
    for place, message in enumerate(messages):
        if message["role"] == "tool":
            message = message | {"tool_call_id": renamed.get(message["tool_call_id"], message["tool_call_id"])}
        elif calls := message.get("tool_calls"):
            for call in calls:
                valid = re.sub(r"[^a-zA-Z0-9_-]", "_", call["id"])
                if valid in taken and not within(message, ORIGIN, "messages"):
                    valid += f"_{place}"
                taken.add(valid)
                renamed[call["id"]] = valid
            message = message | {"tool_calls": [call | {"id": renamed[call["id"]]} for call in calls]}
        yield message


def _input(call: Mapping[str, Any]) -> dict[str, Any]:
    """Return a call's arguments as an object. Another model's malformed ones were answered with an error already."""
    try:
        arguments = json.loads(call["function"]["arguments"], strict=False, parse_constant=str)
    except (ValueError, RecursionError):
        return {}
    return arguments if isinstance(arguments, dict) else {}


def _completion(reply: dict[str, Any]) -> Completion:
    blocks = [{name: value for name, value in block.items() if value is not None} for block in reply["content"]]
    blocks = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
    calls = [
        (block["id"], block["name"], json.dumps(block.get("input", {}), ensure_ascii=False))
        for block in blocks
        if block["type"] == "tool_use"
    ]
    reason, usage = str(reply.get("stop_reason")), reply.get("usage")
    finish = _FINISH_ALIASES.get(reason, reason)
    fresh = count(usage, "input_tokens")
    read, written = count(usage, "cache_read_input_tokens") or 0, count(usage, "cache_creation_input_tokens") or 0
    return Completion(
        assistant_message("".join(block["text"] for block in blocks if block["type"] == "text"), calls),
        "tool_calls" if calls and finish == "stop" else finish,
        blocks if any(block["type"] in _THINKING for block in blocks) else (),
        prompt_tokens=None if fresh is None else fresh + read + written,
        completion_tokens=count(usage, "output_tokens"),
        cached_tokens=read,
        cache_write_tokens=written,
        reasoning_tokens=count(usage, "output_tokens_details", "thinking_tokens") or 0,
    )
