"""Chat completions, which nearly every server speaks, each in a way of its own."""

from collections.abc import Mapping
from typing import Any

from ..calls import ORIGIN
from ..request import Chat, Request
from .breakpoints import mark_breakpoints
from .chat_replies import ChatReply
from .completion import Completion, Progress
from .endpoint import ended_early, unstreamed
from .http import said_done
from .openai_sdk import OpenAIEndpoint

# Gemini takes this in place of a signature on a tool call that it did not make itself.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class Adapter(OpenAIEndpoint):
    def _body(self, request: Request) -> dict[str, Any]:
        abilities = request.abilities
        messages = [_on_the_wire(message, abilities.required_field) for message in request.messages]
        if abilities.cache == "breakpoints" and "cache_control" not in abilities.dropped:
            messages = mark_breakpoints([_in_parts(message) for message in messages])
        formats = {
            "schema": {"type": "json_schema", "json_schema": {"name": "answer", "schema": request.schema}},
            "object": {"type": "json_object"},
        }
        effort_key, _, inner_key = abilities.effort_parameter.partition(".")
        return {
            "model": request.route.model,
            "messages": messages,
            # No `tool_choice` goes with the tools: `auto` is the default, and all else is refused somewhere.
            "tools": [{"type": "function", "function": tool} for tool in request.tools] or None,
            "response_format": formats.get(request.json),
            "temperature": request.temperature,
            "seed": request.seed,
            "stop": list(request.stop) or None,
            "grammar": request.grammar or None,
            effort_key: {inner_key: request.effort} if inner_key and request.effort else request.effort,
            "prompt_cache_key": request.cache_key if abilities.cache in ("key", "breakpoints") else None,
            "stream": True,
            "stream_options": None if "stream" in abilities.dropped else {"include_usage": True},
            abilities.limit_parameter: request.max_tokens,
        }

    async def _receive(
        self, body: dict[str, Any], headers: Mapping[str, Any], request: Request, progress: Progress
    ) -> Completion:
        reply = ChatReply(request, progress)
        # The SDK walks each typed argument on every call, so the long ones go as they are, in `extra_body`.
        async with await self.client.chat.completions.create(
            model=body["model"],
            messages=[],
            stream=True,
            extra_body={"stream": self.sdk.omit} | body,
            extra_headers=headers,
        ) as stream:
            response: Any = stream.response
            if (whole := await unstreamed(response, request.route)) is not None:
                reply.add(whole)
            else:
                async for chunk in stream:
                    reply.add(chunk.to_dict(warnings=False))
                if progress.begun and not (reply.finish or said_done(response)):
                    raise ended_early()
        return reply.completion()


def _on_the_wire(message: Chat, required_field: str) -> Chat:
    if not required_field and ORIGIN not in message:
        return message
    sent = {name: value for name, value in message.items() if name != ORIGIN}
    if sent["role"] == "assistant" and required_field == "reasoning_content":
        sent[required_field] = sent.get(required_field) or " "  # Some of DeepSeek's models take "" as missing.
    if sent.get("tool_calls") and required_field == "thought_signature":
        first, *others = sent["tool_calls"]
        sent["tool_calls"] = [{"extra_content": _NO_SIGNATURE} | first, *others]
    return sent


def _in_parts(message: Chat) -> Chat:
    """Give a message of ours its text as a list of parts, as only a part can carry a breakpoint."""
    if message["role"] == "assistant":
        return message
    return message | {"content": [{"type": "text", "text": message["content"] or "(nothing)"}]}
