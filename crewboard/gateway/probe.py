"""Asks an endpoint about itself before any agent starts. Only plain evidence of a mistake stops the run."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from ..errors import CrewError, UsageError
from . import listing
from .abilities import SMALL_BILLIONS, Abilities, Lesson
from .adaptations import lacks_route
from .failures import Cause, Failure, Oversized
from .listing import Entry
from .pool import Pool
from .profiles import PROFILES, UNKNOWN
from .protocols.completion import Progress, within
from .request import Request
from .routes import Route

PROBE_SECONDS = 10.0
LOADING_SECONDS = 300.0
"""Ollama may take this long to load a model."""


class Unreachable(CrewError):
    """Nothing answers at the address. Unlike a wrong name or key, a fallback may make up for it."""


@dataclass(frozen=True)
class Findings:
    route: Route
    """This is the route as the endpoint's answers amend it."""
    facts: Lesson
    alternatives: Sequence[str] = ()
    """The endpoint lists these models as in service."""
    shuts_down: date | None = None
    """The model ends on this day, if that is soon."""


async def probe(pool: Pool, route: Route, timeout: float, trial: bool) -> Findings:
    """Find out what the endpoint tells of the model. With `trial`, a short call settles what its list leaves open.

    Raises `CrewError`.
    """
    seconds = min(timeout, PROBE_SECONDS)
    try:
        route, listed = await _list(pool, route, seconds)
    except Failure as failure:
        if failure.cause is Cause.UNREACHABLE:
            raise Unreachable(failure.describe(route), failure.hint(route)) from None
        if failure.cause is Cause.KEY and not route.name:
            raise explained(failure, route, []) from None
        listed, trial = {}, trial and failure.cause is not Cause.TIMEOUT

    route, usable = _amended(route, listed), listing.in_service(listed)
    entry = listed.get(route.model) or listed.get(f"{route.model}:latest") or {}
    if listing.is_retired(entry):
        day = f" on {listing.shutdown_date(entry)}" if listing.shutdown_date(entry) else ""
        raise CrewError(f"{route.name} was shut down{day}", listing.nearest_names(route, usable))
    facts, settled = listing.listed_facts(entry), bool(entry) and not route.profile.public_listing
    if route.profile.name == "llamacpp":
        try:
            properties = await _get_from_root(pool, route, "/props", seconds)
            facts, settled = _llama_facts(properties, entry or next(iter(listed.values()), {}), route), True
        except Failure as failure:
            settled = settled and failure.cause is not Cause.KEY
    if trial and not settled:
        facts |= await _try_call(pool, route, seconds, usable)
    if route.profile.name == "ollama":
        facts |= await _ollama_facts(pool, route, seconds, min(timeout, LOADING_SECONDS))
    return Findings(route, facts, usable, listing.shutdown_date(entry) if listing.ends_soon(entry) else None)


def explained(failure: Failure, route: Route, usable: Sequence[str]) -> CrewError:
    """Return the failure as an error for the user, with the nearest names if the model's may be its cause."""
    misnamed = usable and route.model not in usable and failure.cause in (Cause.MODEL, Cause.ROUTE)
    return CrewError(failure.describe(route), listing.nearest_names(route, usable) if misnamed else failure.hint(route))


async def _list(pool: Pool, route: Route, seconds: float) -> tuple[Route, dict[str, Entry]]:
    """Return the route at which the server answers, and its models. Raises `Failure`."""
    endpoint = pool.endpoint(route, route.protocol)
    try:
        return route, listing.entries(await endpoint.get(endpoint.listing_path, route, seconds))
    except Failure as failure:
        if failure.cause is Cause.UNREACHABLE and route.profile.older_url and route.url == route.profile.url:
            with contextlib.suppress(Failure):
                return await _list(pool, replace(route, url=route.profile.older_url), seconds)
        raise


async def _get_from_root(pool: Pool, route: Route, path: str, seconds: float) -> Any:
    return await pool.endpoint(route, route.protocol).get(route.url.removesuffix("/v1") + path, route, seconds)


def _amended(route: Route, listed: dict[str, Entry]) -> Route:
    if not route.model:
        if route.name and route.profile.default_models:
            model = listing.default_model(route.profile.default_models, listed)
        elif len(listed) == 1:
            model = next(iter(listed))
        else:
            known = f", one of: {', '.join(list(listed)[:8])}" if listed else ""
            raise UsageError(f"no model is named for {route.url}", f"give --model{known}")
        route = replace(route, name=route.name + model, model=model)
    if route.name in listed and route.name != route.model and not route.profile.serves(route.url):
        route = replace(route, model=route.name, profile=UNKNOWN)  # As in `openai/gpt-oss-20b`: no prefix after all.
    owners = [entry.get("owned_by") for entry in listed.values()]
    known_as = next((profile for profile in PROFILES.values() if profile.owner and profile.owner in owners), None)
    return replace(route, profile=known_as) if known_as and not route.profile.serves(route.url) else route


def _llama_facts(properties: Any, entry: Entry, route: Route) -> Lesson:
    size = within(entry, "meta", "n_params")
    small = size < SMALL_BILLIONS * 1e9 if isinstance(size, int) else Abilities.expected(route).small
    tools = within(properties, "chat_template_caps", "supports_tools")
    if not isinstance(tools, bool):
        tools = "tools" in str(within(properties, "chat_template") or "tools")
    window = listing.window_among(within(properties, "default_generation_settings", "n_ctx"))
    # A tiny model does better with whole files than with tools, even where its template has them.
    return {"small": small, "tools": tools and not small} | window


async def _ollama_facts(pool: Pool, route: Route, seconds: float, loading_seconds: float) -> Lesson:
    """Return the context that Ollama gives the model. It tells that only of a loaded model, so a call loads it."""

    async def loaded() -> Entry | None:
        running = within(await _get_from_root(pool, route, "/api/ps", seconds), "models") or ()
        names = (route.model, f"{route.model}:latest")
        return next((each for each in running if within(each, "name") in names or within(each, "model") in names), None)

    try:
        if not (entry := await loaded()):
            await _try_call(pool, route, loading_seconds, [])
            entry = await loaded()
        return listing.window_among(within(entry, "context_length"))
    except Failure:
        return {}


async def _try_call(pool: Pool, route: Route, seconds: float, usable: Sequence[str]) -> Lesson:
    """Make the shortest of calls, and return the protocol if it is not the route's own. Raises `CrewError`."""
    request = Request(route, Abilities.expected(route), [{"role": "user", "content": "Say ok."}], max_tokens=16)
    endpoint = pool.endpoint(route, route.protocol)
    try:
        with contextlib.suppress(Oversized):
            await endpoint.send(request, endpoint.body(request), Progress(), seconds, seconds)
    except Failure as failure:
        if failure.body == "page":
            failure.cause = Cause.ROUTE
        if lacks_route(failure, request):
            return {"protocol": "chat"} | await _try_call(pool, replace(route, protocol="chat"), seconds, usable)
        if failure.cause in (Cause.KEY, Cause.ROUTE, Cause.MODEL):
            raise explained(failure, route, usable) from None
    return {}
