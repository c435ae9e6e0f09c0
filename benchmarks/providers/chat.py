"""The providers that speak chat completions, each with the fields of its own that must come back."""

from collections.abc import Callable, Iterator
from typing import ClassVar

from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

from .anthropic import BOUND
from .cache import Tokens, fingerprint
from .server import THOUGHT_TOKENS, Json, Provider, Said, pieces, require
from .shapes import fault_in


class Chat(Provider):
    path = "/v1/chat/completions"
    own_fields: ClassVar[tuple[str, ...]]
    """The provider takes these beside OpenAI's, in the request, a message, a part or a tool call."""

    def check(self, body: Json) -> None:
        raise NotImplementedError

    def reasoning(self, body: Json) -> list[Json]:
        """Return the deltas that come before the answer."""
        return []

    def call(self, body: Json, number: int, call: Json) -> Json:
        function = {"name": call["name"], "arguments": call["arguments"]}
        return {"index": number, "id": call["id"], "type": "function", "function": function}

    def tokens(self, body: Json) -> Tokens:
        """Count a prompt where the cache is automatic, and writes to it are free."""
        blocks = [body.get("tools", []), *body["messages"]]
        counted = self.cache.use(body["model"], blocks, [len(blocks) - 1] * self.caches)
        return Tokens(counted.prompt, counted.read)

    def answer(self, body: Json, ask: Callable[[list[Json]], Said]) -> Iterator[Json]:
        require(not (fault := fault_in(self._standard(body), CompletionCreateParamsStreaming)), fault)
        self.check(body)
        said = ask([message | {"content": _text(message)} for message in body["messages"]])
        tokens = self.tokens(body)
        deltas = [{"role": "assistant"}, *self.reasoning(body), *({"content": piece} for piece in pieces(said.text))]
        deltas += [{"tool_calls": [self.call(body, number, call)]} for number, call in enumerate(said.calls)]
        yield from ({"choices": [{"index": 0, "delta": delta}]} for delta in deltas)
        usage = {
            "prompt_tokens": tokens.prompt,
            "prompt_tokens_details": {"cached_tokens": tokens.read, "cache_write_tokens": tokens.written},
            "completion_tokens": said.tokens + THOUGHT_TOKENS,
            "completion_tokens_details": {"reasoning_tokens": THOUGHT_TOKENS},
        }
        yield {"choices": [{"index": 0, "delta": {}, "finish_reason": said.finish}], "usage": usage}

    def _standard(self, value: object) -> object:
        if isinstance(value, dict):
            return {key: self._standard(item) for key, item in value.items() if key not in self.own_fields}
        return [self._standard(item) for item in value] if isinstance(value, list) else value


class DeepSeek(Chat):
    name, listed, own_fields = "deepseek", ("deepseek-flash", "deepseek-v4-pro"), ("reasoning_content",)

    def check(self, body: Json) -> None:
        replies = [message for message in body["messages"] if message["role"] == "assistant"]
        whole = "tools" not in body or all(reply.get("reasoning_content") for reply in replies)
        require(whole, "The `reasoning_content` in the thinking mode must be passed back to the API.")
        kind = body.get("response_format", {}).get("type")
        require(kind != "json_schema", "This response_format type is unavailable now")

    def reasoning(self, body: Json) -> list[Json]:
        return [{"reasoning_content": "Let me "}, {"reasoning_content": "think."}]


class Gemini(Chat):
    name, listed, own_fields = "gemini", ("gemini-3.8-flash",), ("extra_content",)

    def check(self, body: Json) -> None:
        require("seed" not in body, 'Unknown name "seed": Cannot find field.')
        for message in body["messages"]:
            for call in message.get("tool_calls", ())[:1]:
                signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
                require(signature, "Function call is missing a thought_signature in functionCall parts.")
                require(
                    signature in (body["model"], "skip_thought_signature_validator"), "Corrupted thought signature."
                )

    def call(self, body: Json, number: int, call: Json) -> Json:
        signed = {} if number else {"extra_content": {"google": {"thought_signature": body["model"]}}}
        return {"id": "", "type": "function", "function": super().call(body, number, call)["function"], **signed}


class OpenRouter(Chat):
    """It serves Claude, which it caches only at breakpoints and whose thinking is bound to the prompt."""

    name, listed = "openrouter", ("anthropic/claude-sonnet-5.5",)
    own_fields = ("reasoning", "reasoning_details", "cache_control")

    def check(self, body: Json) -> None:
        for place, message in enumerate(body["messages"]):
            for detail in message.get("reasoning_details", ()):
                intact = detail.get("signature") == _signature(body, place, detail["text"])
                require(intact, "Provider returned error", metadata={"provider_name": "Anthropic", "raw": BOUND})

    def reasoning(self, body: Json) -> list[Json]:
        signature = _signature(body, len(body["messages"]), "Let me think.")
        fragments = [{"text": "Let me "}, {"text": "think."}, {"signature": signature}]
        return [{"reasoning_details": [{"type": "reasoning.text", "index": 0} | each]} for each in fragments]

    def tokens(self, body: Json) -> Tokens:
        messages = body["messages"]
        parts = [message["content"] if isinstance(message["content"], list) else [] for message in messages]
        marked = [place for place, each in enumerate(parts, 1) if any("cache_control" in part for part in each)]
        require(len(marked) <= 4, "A maximum of 4 blocks with cache_control may be provided.")
        return self.cache.use(body["model"], [body.get("tools", []), *messages], marked * self.caches)


def _signature(body: Json, place: int, thought: str) -> str:
    return fingerprint(body.get("tools"), body["messages"][:place], thought)


def _text(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)
