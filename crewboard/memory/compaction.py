"""Short-term memory: a turn's history, made to fit the model's window by the cheapest means that will do."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

Chat = dict[str, Any]
Step = list[Chat]
"""A step is an assistant message and all that answers it. It is kept or dropped whole, so no call loses its result."""

THRESHOLD = 0.6
"""A history is compacted once it fills this share of the window."""
FREED = 0.2
"""A compaction should free at least this share of the history."""
CROWDED = 0.85
"""Above this share of the window, any saving is taken, and even the latest results may be cut."""
LATEST_STEPS = 3
SHORT_RESULT = 240
NOTICE = "[To save room, your earlier steps were shortened or left out. Call a tool again if you need its result.]"
_SUMMARY = "\nWhat happened in them:\n"


def compact(
    messages: Sequence[Mapping[str, Any]],
    window: int,
    *,
    count: Callable[[Sequence[Mapping[str, Any]]], int],
    keep_first: int,
    summarize: Callable[[str], str],
    malformed: Collection[str] = (),
    force: bool = False,
) -> list[Chat] | None:
    """Return a shorter history of OpenAI-shaped messages, or None if there is no need or no way.

    The first `keep_first` messages stay whole: put the system prompt, the spec and the rulings there. `count` gives
    the tokens of messages. `summarize` gets a transcript that fits the window, and is called at most once.
    `malformed` are the results of calls that could not even be tried, which are not worth remembering.
    `force` is for a prompt that the endpoint refused: it shrinks whatever `count` says.
    """
    size = count(messages)
    if size < THRESHOLD * window and not force:
        return None
    history = [dict(message) for message in messages]
    head = history[:keep_first]
    summary, steps = _split(history[keep_first:])
    enough = (1 - FREED) * size
    goal = min(enough, (THRESHOLD - FREED) * window)
    urgent = force or size > CROWDED * window

    def assemble(kept: list[Step], told: str) -> list[Chat]:
        notice = {"role": "user", "content": NOTICE + (_SUMMARY + told if told else "")}
        return [*head, notice, *(message for step in kept for message in step)]

    # A token is rarely under three characters, so the summary takes under a tenth of the window.
    room = min(window // 4, 6000)
    allowance = "word " * (room // 5)
    keep = LATEST_STEPS
    while keep > 1 and count(assemble(steps[-keep:], allowance)) > goal:
        keep -= 1
    old, latest = steps[:-keep], steps[-keep:]

    useful = _without_redundant(old, latest, malformed)
    shortened = [_cut_results(step, SHORT_RESULT) for step in useful]
    for kept in (useful, shortened):
        if count(result := assemble(kept + latest, summary)) <= goal:
            return result

    # Where the fixed part is most of the prompt, a summary at every step would cost much and free little.
    summarized = count(assemble(latest, allowance))
    if useful and summarized < count(result) and (summarized <= enough or urgent):
        summary = _clip(summarize(_transcript(summary, useful, window)).strip() or summary, room)
        kept = latest
    else:
        kept = shortened + latest
    result = assemble(kept, summary)

    # Cutting the latest results is the last resort, as the agent has not read them yet.
    limit = 2 * window
    while urgent and count(result) > (enough if force else CROWDED * window) and limit > SHORT_RESULT:
        limit = max(limit // 2, SHORT_RESULT)
        result = assemble([_cut_results(step, limit) for step in kept], summary)
    return result if count(result) <= enough or (urgent and count(result) < size) else None


def _split(messages: list[Chat]) -> tuple[str, list[Step]]:
    """Return the summary that an earlier compaction left, and the other messages grouped into steps."""
    summary = ""
    steps: list[Step] = []
    for message in messages:
        if message["role"] == "user" and _text(message).startswith(NOTICE):
            summary = _text(message).removeprefix(NOTICE).removeprefix(_SUMMARY)
        elif message["role"] == "assistant" or not steps:
            steps.append([message])
        else:
            steps[-1].append(message)
    return summary, steps


def _without_redundant(old: list[Step], latest: list[Step], malformed: Collection[str]) -> list[Step]:
    """Drop the steps whose calls were all malformed, or were all made again later with the same result."""
    later = {exchange for step in latest for exchange in _exchanges(step)}
    useful = []
    for step in reversed(old):
        exchanges = _exchanges(step)
        has_user_message = any(message["role"] == "user" for message in step)
        if has_user_message or not exchanges or not all(each in later or each[1] in malformed for each in exchanges):
            useful.append(step)
        later.update(exchanges)
    return useful[::-1]


def _exchanges(step: Step) -> list[tuple[str, str]]:
    results = {message.get("tool_call_id"): _text(message) for message in step[1:]}
    return [(_format_call(call), results.get(call.get("id"), "")) for call in step[0].get("tool_calls") or ()]


def _cut_results(step: Step, limit: int) -> Step:
    """Shorten each result in a step to `limit` characters.

    The assistant's message stays verbatim: some providers sign it, and a model imitates its own elisions.
    """
    # Without tool calling, a result comes as the user's message after the call.
    role = "tool" if step[0].get("tool_calls") else "user"
    return step[:1] + [
        message | {"content": _shorten_result(_text(message), limit)}
        if message["role"] == role and len(_text(message)) > limit
        else message
        for message in step[1:]
    ]


def _shorten_result(text: str, limit: int) -> str:
    """Shorten a result: a JSON object field by field, and other text to its start and end, where verdicts stand."""
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        return _clip(text, limit)
    if not isinstance(fields, dict) or not fields:
        return _clip(text, limit)
    share = max(limit // len(fields), 40)

    def brief(value: Any) -> Any:
        if isinstance(value, list | dict) and len(json.dumps(value)) > share:
            return f"[{len(value)} items]"
        return _clip(value, share) if isinstance(value, str) else value

    return _clip(json.dumps({name: brief(value) for name, value in fields.items()}, ensure_ascii=False), limit)


def _clip(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    gap = " [...] "
    start = (limit - len(gap)) * 2 // 3
    return text[:start] + gap + text[start + len(gap) - limit :]


def _transcript(summary: str, steps: list[Step], window: int) -> str:
    lines = []
    for step in steps:
        lines += [f"{step[0]['role']}: {_text(step[0])}"] if _text(step[0]) else []
        lines += [f"call: {_format_call(call)}" for call in step[0].get("tool_calls") or ()]
        lines += [f"result: {_text(message)}" for message in step[1:]]
    # The transcript gets half the window: a token is three ASCII characters, but only one Chinese character.
    room = window * 3 // 2 if all(line.isascii() for line in lines) else window // 2
    share = max(room // max(len(lines), 1), 80)
    earlier = f"Summary of still earlier steps: {summary}\n" if summary else ""
    return earlier + _clip("\n".join(_clip(line, share) for line in lines), room)


def _format_call(call: Mapping[str, Any]) -> str:
    function = call.get("function") or {}
    return f"{function.get('name')}({function.get('arguments')})"


def _text(message: Chat) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
