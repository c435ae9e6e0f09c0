"""Asking an endpoint about itself before any agent starts. Only plain evidence of a mistake stops the run."""

import contextlib
import difflib
import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..errors import CrewError, UsageError
from .abilities import SMALL_BILLIONS, Abilities, Lesson
from .completion import Assembly
from .failures import Cause, Failure, Oversized
from .profiles import PROFILES, UNKNOWN
from .routes import Route

if TYPE_CHECKING:
    from .endpoint import Endpoint

PROBE_SECONDS = 10.0


class Unreachable(CrewError):
    """Nothing answers at the address. Unlike a wrong name or key, a fallback may make up for it."""


async def probe(endpoint: "Endpoint", route: Route, seconds: float) -> tuple[Route, Lesson]:
    """The route as the endpoint's answers amend it, and what they tell of the model. Raises `CrewError`."""
    seconds = min(seconds, PROBE_SECONDS)
    try:
        listed = _entries(await endpoint.get("/models", route, seconds))
    except Failure as failure:
        if failure.cause is Cause.UNREACHABLE:
            raise Unreachable(failure.describe(route), failure.hint(route)) from None
        if failure.cause is Cause.TIMEOUT and route.name:
            return route, {}
        if failure.cause is Cause.KEY and not route.name:
            raise _error(failure, route, []) from None
        listed = {}

    route = _amended(route, listed)
    entry = listed.get(route.model) or listed.get(f"{route.model}:latest") or {}
    facts, settled = _listed_facts(entry), bool(entry) and not route.profile.public_listing
    if route.profile.name == "llamacpp":
        try:
            properties = await endpoint.get(f"{route.url.removesuffix('/v1')}/props", route, seconds)
            facts, settled = _llama_facts(properties, entry or next(iter(listed.values()), {}), route), True
        except Failure as failure:
            settled = settled and failure.cause is not Cause.KEY
    if not settled:
        await _try_chat(endpoint, route, seconds, list(listed))
    return route, facts


def _entries(listing: Any) -> dict[str, dict[str, Any]]:
    entries = listing.get("data") if isinstance(listing, dict) else listing
    return {
        entry["id"].removeprefix("models/") if entry.get("owned_by") == "google" else entry["id"]: entry
        for entry in (entries if isinstance(entries, list) else ())
        if isinstance(entry, dict) and isinstance(entry.get("id"), str)
    }


def _amended(route: Route, listed: dict[str, dict[str, Any]]) -> Route:
    if not route.name:
        if len(listed) != 1:
            known = f", one of: {', '.join(list(listed)[:8])}" if listed else ""
            raise UsageError(f"no model is named for {route.url}", f"give --model{known}")
        route = replace(route, name=next(iter(listed)), model=next(iter(listed)))
    if route.name in listed and route.name != route.model and not route.profile.serves(route.url):
        route = replace(route, model=route.name, profile=UNKNOWN)  # As in `openai/gpt-oss-20b`: no prefix after all.
    owners = [entry.get("owned_by") for entry in listed.values()]
    known_as = next((profile for profile in PROFILES.values() if profile.owner and profile.owner in owners), None)
    return replace(route, profile=known_as) if known_as and not route.profile.serves(route.url) else route


def _window(*candidates: Any) -> Lesson:
    return next(({"window": value} for value in candidates if isinstance(value, int) and value >= 256), {})


def _field(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _listed_facts(entry: dict[str, Any]) -> Lesson:
    facts = _window(*(entry.get(name) for name in ("max_model_len", "context_length", "context_window")))
    if isinstance(parameters := entry.get("supported_parameters"), list) and "tools" not in parameters:
        facts["tools"] = False
    return facts


def _llama_facts(properties: Any, entry: dict[str, Any], route: Route) -> Lesson:
    size = _field(entry, "meta", "n_params")
    small = size < SMALL_BILLIONS * 1e9 if isinstance(size, int) else Abilities.expected(route).small
    tools = _field(properties, "chat_template_caps", "supports_tools")
    if not isinstance(tools, bool):
        tools = "tools" in str(_field(properties, "chat_template") or "tools")
    # A tiny model does better with whole files than with tools, even where its template has them.
    return {"small": small, "tools": tools and not small} | _window(
        _field(properties, "default_generation_settings", "n_ctx")
    )


async def _try_chat(endpoint: "Endpoint", route: Route, seconds: float, listed: list[str]) -> None:
    body = {
        "model": route.model,
        "messages": [{"role": "user", "content": "Say ok."}],
        route.profile.limit_parameter: 16,
    }
    try:
        with contextlib.suppress(Oversized):
            await endpoint.chat(json.dumps(body).encode(), route, None, seconds, Assembly())
    except Failure as failure:
        if failure.body == "page":
            failure.cause = Cause.ROUTE
        if failure.cause in (Cause.KEY, Cause.ROUTE, Cause.MODEL):
            raise _error(failure, route, listed) from None


def _error(failure: Failure, route: Route, listed: list[str]) -> CrewError:
    hint = failure.hint(route)
    if listed and route.model not in listed and failure.cause in (Cause.MODEL, Cause.ROUTE):
        close = difflib.get_close_matches(route.model, listed, n=1)
        hint = f"did you mean {close[0]}?" if close else f"check --model: it lists {', '.join(listed[:8])}"
    return CrewError(failure.describe(route), hint)
