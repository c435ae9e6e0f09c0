"""What a model costs: the user's own price, else genai-prices' bundled one. An unknown price is never zero."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

from ..definition.crew import Price
from .profiles import UNKNOWN
from .routes import Route

CACHE_WRITE_FACTOR = 1.25
"""OpenAI and Anthropic both bill a write to the cache at this multiple of the input price."""


class Cost(Protocol):
    def __call__(self, prompt: int, completion: int, cached: int = 0, written: int = 0) -> float:
        """Return US dollars. The tokens that were read from the cache, or written to it, are part of the prompt."""


@dataclass(frozen=True)
class Listing:
    cost: Cost | None = None
    window: int | None = None


def look_up(route: Route, overrides: Mapping[str, Price]) -> Listing:
    published = _published(route) if route.profile.prices or route.profile is UNKNOWN else Listing()
    price = overrides.get(route.name) or overrides.get(route.model)
    if price is None:
        return published
    cached_rate = price.input if price.cached is None else price.cached
    write_rate = price.input * CACHE_WRITE_FACTOR if price.cache_write is None else price.cache_write

    def cost(prompt: int, completion: int, cached: int = 0, written: int = 0) -> float:
        reading = (prompt - cached - written) * price.input + cached * cached_rate + written * write_rate
        return (reading + completion * price.output) / 1e6

    return Listing(cost, published.window)


def _published(route: Route) -> Listing:
    from genai_prices import Usage, calc_price

    nothing = Usage(input_tokens=0, output_tokens=0)
    # An unknown address may be a provider that genai-prices knows, or else a proxy for the model's maker.
    for url in (route.url, None) if route.profile is UNKNOWN else (None,):
        try:
            if url:
                found = calc_price(nothing, route.model, provider_api_url=url)
            else:
                found = calc_price(nothing, route.model, provider_id=route.profile.prices)
            break
        except LookupError:
            continue
    else:
        return Listing()

    def cost(prompt: int, completion: int, cached: int = 0, written: int = 0) -> float:
        usage = Usage(
            input_tokens=prompt, output_tokens=completion, cache_read_tokens=cached, cache_write_tokens=written
        )
        return float(found.model.calc_price(usage, found.provider).total_price)

    priced = cost(1000, 1000) > 0 or route.model.endswith(":free")
    return Listing(cost if priced else None, found.model.context_window)
