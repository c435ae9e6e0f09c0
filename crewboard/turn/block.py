"""This module gets one fenced block from a tiny model, by prefilling its reply and stopping at the block's end."""

import json
import re
import string
from dataclasses import replace

from ..gateway import Reply
from .conversation import Conversation

_FENCE = "```"
_END_OF_BLOCK = f"\n{_FENCE}\n"
# Given a function up to its docstring, it writes the body and then invents further functions.
_END_OF_BODY = ("\ndef ", "\nif __name__", "\n#")
# A longer body is nearly always a loop of the model's own. A reply that is cut off gets more room next time.
_BODY_TOKENS = 300
_INDENTED_LINE = re.compile(r"[ \t]*\n\s*[ \t]\S")


def ask_for_block(conversation: Conversation, opening: str, grammar: str = "") -> Reply:
    """Ask for one fenced block that begins with `opening`.

    The reply holds the whole block, whether the server continues `opening`, repeats it or ignores it.
    """
    if opening.endswith(('"""', "'''")):
        room = conversation.reply_limit
        if not conversation.calls:
            conversation.reply_limit = _BODY_TOKENS
        # Closing quotes and the line's end are often one token, and a model that is handed half of one writes worse.
        start = opening.rstrip(string.punctuation + string.whitespace)
        quotes = opening.removeprefix(start)
        closing = rf'root ::= {json.dumps(quotes)} "\n" [^\x00]*'
        reply = conversation.send(stop=(_END_OF_BLOCK, *_END_OF_BODY), opening=start, grammar=closing)
        rest = reply.text.removeprefix(start)
        if rest.count(opening[-3:]) % 2:
            rest = rest.partition(opening[-3:])[2]
        if _INDENTED_LINE.match(rest):
            return _whole(replace(reply, text=rest), opening)
        # It did not go on from the docstring, so it is left to write the whole file.
        opening = opening[: opening.index("\n") + 1]
        conversation.reply_limit = max(room or 0, conversation.reply_limit or 0) or None
        if "def " in reply.text.removeprefix(start):
            return _whole(reply, opening)
    return _whole(conversation.send(stop=(_END_OF_BLOCK,), opening=opening, grammar=grammar), opening)


def _whole(reply: Reply, opening: str) -> Reply:
    text = reply.text if _opens_a_block(reply) else opening + reply.text
    return replace(reply, text=text + _END_OF_BLOCK * (text.count(_FENCE) % 2))


def _opens_a_block(reply: Reply) -> bool:
    return reply.text.count(_FENCE) > reply.text.rstrip().endswith(_FENCE)
