"""Where Claude is told to cache a prompt."""

from collections.abc import Sequence

from ..request import Chat


def mark_breakpoints(messages: Sequence[Chat]) -> list[Chat]:
    """Mark three of the four places that are allowed, in messages whose content is a list of blocks.

    The system prompt is shared with the agent's other turns. The end of the last request is where the cache is read:
    Claude looks back only twenty blocks for it. The end of this one is where the next request will read.
    """
    replies = [place for place, message in enumerate(messages) if message["role"] == "assistant"]
    places = {0, replies[-1] - 1 if replies else 0, len(messages) - 1}
    return [
        _marked(message) if place in places and message["role"] != "assistant" else message
        for place, message in enumerate(messages)
    ]


def _marked(message: Chat) -> Chat:
    *earlier, last = message["content"]
    return message | {"content": [*earlier, last | {"cache_control": {"type": "ephemeral"}}]}
