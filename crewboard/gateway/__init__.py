"""The way to every model: providers, retries, budgets, reply dialects and the embedded model."""

from .budget import DEFAULT_LIMITS
from .calls import Call, Invocation, Overflow, Reply, ToolsRefused, Traits, count_tokens
from .gateway import Gateway
from .pool import Pool

__all__ = [
    "DEFAULT_LIMITS",
    "Call",
    "Gateway",
    "Invocation",
    "Overflow",
    "Pool",
    "Reply",
    "ToolsRefused",
    "Traits",
    "count_tokens",
]
