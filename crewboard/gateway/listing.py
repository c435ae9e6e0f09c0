"""An endpoint's list of models: which are in service, which is the default, and what it tells of each."""

import contextlib
import difflib
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Any

from ..definition.crew import EFFORTS
from .abilities import Lesson
from .protocols.completion import within
from .routes import Route

Entry = dict[str, Any]

NOTICE = timedelta(days=30)
"""A model with less time left than this is no default while there is another, and to name it brings a warning."""


def entries(listing: Any) -> dict[str, Entry]:
    listed = listing.get("data") if isinstance(listing, dict) else listing
    return {
        entry["id"].removeprefix("models/") if entry.get("owned_by") == "google" else entry["id"]: entry
        for entry in (listed if isinstance(listed, list) else ())
        if isinstance(entry, dict) and isinstance(entry.get("id"), str)
    }


def shutdown_date(entry: Entry) -> date | None:
    """Return the day that OpenAI, OpenRouter or Anthropic has set for the model's end."""
    for name in ("shutdown_date", "expiration_date", "retires_at"):
        with contextlib.suppress(ValueError):
            return date.fromisoformat(str(entry.get(name))[:10])
    return None


def is_retired(entry: Entry) -> bool:
    # Anthropic's models may outlive their dates, so it says plainly which have ended.
    return entry["lifecycle"] == "retired" if "lifecycle" in entry else _ends_within(entry, timedelta())


def ends_soon(entry: Entry) -> bool:
    return _ends_within(entry, NOTICE)


def in_service(listed: dict[str, Entry]) -> list[str]:
    return [name for name, entry in listed.items() if not is_retired(entry)]


def default_model(defaults: Sequence[str], listed: dict[str, Entry]) -> str:
    """Return the first default that the key can use for a while yet. If the list shows none, the first is tried."""
    usable = [name for name in defaults if name in listed and not is_retired(listed[name])]
    lasting = [name for name in usable if not ends_soon(listed[name]) and listed[name].get("lifecycle") != "deprecated"]
    return next(iter([*lasting, *usable, *defaults]))


def nearest_names(route: Route, usable: Sequence[str]) -> str:
    """Return a hint with the names that the key can use in place of the route's, spelt as `--model` takes them."""
    prefix = route.name.removesuffix(route.model)
    close = difflib.get_close_matches(route.model, usable, n=3)
    defaults = [name for name in route.profile.default_models if name in usable][:1]
    if names := [prefix + name for name in dict.fromkeys([*close, *defaults])]:
        return f"did you mean {' or '.join(names)}?"
    return f"check --model: it lists {', '.join(usable[:8])}"


def window_among(*candidates: Any) -> Lesson:
    return next(({"window": value} for value in candidates if isinstance(value, int) and value >= 256), {})


def listed_facts(entry: Entry) -> Lesson:
    facts = window_among(*map(entry.get, ("max_model_len", "context_length", "context_window", "max_input_tokens")))
    for limit in (entry.get("max_tokens"), within(entry, "top_provider", "max_completion_tokens")):
        if isinstance(limit, int) and limit >= 256:
            facts["output"] = limit
    if isinstance(parameters := entry.get("supported_parameters"), list) and "tools" not in parameters:
        facts["tools"] = False
    if isinstance(adaptive := within(entry, "capabilities", "thinking", "types", "adaptive", "supported"), bool):
        facts["adaptive_thinking"] = adaptive
    if isinstance(efforts := within(entry, "capabilities", "effort"), dict):
        facts["efforts"] = [level for level in EFFORTS if within(efforts, level, "supported")]
    return facts


def _ends_within(entry: Entry, span: timedelta) -> bool:
    return (day := shutdown_date(entry)) is not None and day <= datetime.now(UTC).date() + span
