"""One cheap call that shows whether a model's tools, reasoning and cache work."""

from dataclasses import replace

from ..board.messages import ModelCall
from ..errors import CrewError
from .calls import ORIGIN, Call, Overflow, Reply, ToolsRefused
from .failures import Failure
from .gateway import Gateway
from .probe import explained
from .roster import Model
from .running_totals import RunningTotals

_TOOL = {
    "name": "report",
    "description": "Report the answer.",
    "parameters": {"type": "object", "properties": {"answer": {"type": "integer"}}, "required": ["answer"]},
}
# A model that decides for itself when to think needs a question that is worth it.
_QUESTION = "What is the least prime above 1000 whose digits add up to 20? Work it out, then call report."
_FILLER = "This line only makes the prompt long enough for a cache.\n"
_FILLER_TOKENS = 11
_REPLY_TOKENS = 1024
_REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details")


async def try_model(gateway: Gateway, model: Model) -> list[str]:
    """Return a line each on tools, reasoning, caching and the call's cost. Raises `CrewError`."""
    lines = model.abilities.shortest_cached // _FILLER_TOKENS + 10 if model.abilities.caches else 0
    call = Call(
        key=model.route.name,
        task="",
        agent="",
        messages=[
            {"role": "system", "content": f"This is a test of the connection.\n{_FILLER * lines}"},
            {"role": "user", "content": _QUESTION},
        ],
        tools=[{"type": "function", "function": _TOOL}],
        max_tokens=_REPLY_TOKENS,
        effort=gateway.settings.effort,
    )
    try:
        try:
            made = await gateway.ask(model, call, RunningTotals().fingerprint(call))
        except ToolsRefused:
            made = await gateway.ask(model, replace(call, tools=()), RunningTotals().fingerprint(call))
    except Failure as failure:
        error = explained(failure, model.route, model.alternatives)
        raise CrewError(gateway.roster.shown(error.message), error.hint.replace("crew resume", "crew doctor")) from None
    except Overflow as overflow:
        raise CrewError(f"{model.route.name} has no room for a trial: {overflow}", "enlarge its context") from None
    usage = made.usage
    cost = "" if usage.cost is None else f", ${usage.cost:.4f}"
    return [
        f"tools: {_tools(made)}",
        f"reasoning: {_reasoning(made)}",
        f"caching: {_caching(made, model)}",
        f"one call: {usage.prompt_tokens} tokens in, {usage.completion_tokens} out{cost}, {made.seconds:.1f} s",
    ]


def _tools(made: ModelCall) -> str:
    reply = Reply.of(made)
    if not made.tools:
        return "not supported, so runs use the text dialect"
    if any(call.name == _TOOL["name"] for call in reply.calls):
        return "work"
    if reply.truncated:
        return f"not seen: the reply ended with {reply.finish!r} before any call"
    return "not seen: the model was offered one, and did not call it"


def _reasoning(made: ModelCall) -> str:
    if made.usage.reasoning_tokens:
        return f"works ({made.usage.reasoning_tokens} tokens)"
    origin = made.reply.get(ORIGIN, {})
    kinds = {item.get("type") for items in origin.values() if isinstance(items, list) for item in items}
    shown = kinds & {"reasoning", "thinking", "redacted_thinking"} or any(map(made.reply.get, _REASONING_FIELDS))
    return "works" if shown or "</think>" in (made.reply["content"] or "") else "not seen in this reply"


def _caching(made: ModelCall, model: Model) -> str:
    usage = made.usage
    if usage.cached_tokens:
        return f"works ({usage.cached_tokens} tokens read from the cache)"
    if usage.cache_write_tokens:
        return f"works ({usage.cache_write_tokens} tokens written to the cache)"
    if model.abilities.caches:
        return "not seen: a provider that reports only reads shows them if you run this again at once"
    return "not seen"
