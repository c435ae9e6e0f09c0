"""Imitations of the hosted providers on loopback, for tests and benchmarks.

Each checks a request against its maker's SDK types and documented rules, refuses what the maker says that it refuses,
and keeps a prompt cache by the maker's rules. A `ScriptedEndpoint` behind it decides what the model says.
"""

from .anthropic import Anthropic
from .chat import DeepSeek, Gemini, OpenRouter
from .openai import OpenAI
from .server import Provider, Refusal

PROVIDERS: dict[str, type[Provider]] = {each.name: each for each in (OpenAI, Anthropic, OpenRouter, DeepSeek, Gemini)}

__all__ = ["PROVIDERS", "Anthropic", "DeepSeek", "Gemini", "OpenAI", "OpenRouter", "Provider", "Refusal"]
