"""Tokens, by SmolLM2's tokenizer, in the ChatML form with the tools first, as providers lay out a prompt."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .endpoint import Exchange
from .figures import Unmeasurable

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True)
class Count:
    calls: int
    prompt: int
    completion: int
    repeated: int
    """Prompt tokens within the longest prefix that an earlier prompt had too."""

    @property
    def total(self) -> int:
        return self.prompt + self.completion


def count(exchanges: Sequence[Exchange]) -> Count:
    prompts = [_tokens(_prompt(each.request.body)) for each in exchanges]
    repeated = sum(
        max((_shared(prompt, earlier) for earlier in prompts[:index]), default=0)
        for index, prompt in enumerate(prompts)
    )
    completion = sum(len(_tokens(_reply(each.reply))) + 1 for each in exchanges)
    return Count(len(exchanges), sum(map(len, prompts)), completion, repeated)


def _shared(first: list[str], second: list[str]) -> int:
    differences = (index for index, (one, other) in enumerate(zip(first, second, strict=False)) if one != other)
    return next(differences, min(len(first), len(second)))


def _prompt(body: dict[str, Any]) -> str:
    """A `response_format` is left out: a server holds the reply to it, and does not show it to the model."""
    turns = [("system", "\n".join(json.dumps(tool["function"]) for tool in body["tools"]))] if body.get("tools") else []
    for message in body["messages"]:
        calls = (
            f"{call['function']['name']} {call['function']['arguments']}" for call in message.get("tool_calls", ())
        )
        turns.append((message["role"], "\n".join(filter(None, [message.get("content"), *calls]))))
    return "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in turns) + "<|im_start|>assistant\n"


def _reply(reply: Any) -> str:
    if isinstance(reply, str | dict):
        return reply if isinstance(reply, str) else json.dumps(reply)
    return "\n".join(f"{call.name} {call.arguments}" for call in (reply if isinstance(reply, list) else [reply]))


def _tokens(text: str) -> list[str]:
    return list(_tokenizer().encode(text).tokens)


@functools.cache
def _tokenizer() -> Any:
    import huggingface_hub as hub
    from tokenizers import Tokenizer

    file = hub.try_to_load_from_cache(TOKENIZER, "tokenizer.json")
    try:
        return Tokenizer.from_file(file if isinstance(file, str) else hub.hf_hub_download(TOKENIZER, "tokenizer.json"))
    except OSError as error:
        raise Unmeasurable(f"cannot fetch the tokenizer of {TOKENIZER} (2 MB): {error}") from error
