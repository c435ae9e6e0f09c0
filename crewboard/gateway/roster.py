"""The models of one run: which they are and why, and what is known about each."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..board import Board
from ..board.messages import Notice
from ..definition.crew import Crew
from ..errors import CrewError, UsageError
from ..settings import Settings
from . import store
from .abilities import ADDITIVE_FIELDS, Abilities, Lesson
from .adaptations import describe
from .budget import default_limits
from .calls import Traits
from .pool import Pool
from .prices import Listing, look_up
from .probe import Findings, Unreachable, probe
from .profiles import PROFILES
from .routes import LOCAL, Route, choose_model, find_route

ASSUMED_WINDOW = 128_000
"""A model is taken to have this context window until its real one is known."""
MODEL, LEARNED, SWITCH = "model", "learned", "switch"
_LONGEST_DETAIL = 600


@dataclass
class Model:
    route: Route
    abilities: Abilities
    listing: Listing = field(default_factory=Listing)
    alternatives: Sequence[str] = ()
    """The endpoint lists these models too."""
    lessons: Lesson = field(default_factory=dict)
    down: bool = False
    refused_reasoning: set[str] = field(default_factory=set)
    """The endpoint would not take back the reasoning of these replies."""


def _is_placeholder(name: str) -> bool:
    """Tell whether the name leaves the choice of a model to the endpoint or the machine."""
    return name in ("", LOCAL) or (name.removesuffix("/") in PROFILES and name.endswith("/"))


class Roster:
    def __init__(
        self, board: Board, settings: Settings, crew: Crew, pool: Pool, confirm: Callable[[str], bool] | None
    ) -> None:
        self.settings = settings
        self.models: dict[str, Model] = {}
        self._board, self._crew, self._pool, self._confirm = board, crew, pool, confirm
        self._fallback_for: dict[str, str] = {}
        self._cost_limited = False
        self._cost_limited_models: set[str] = set()

    def chain(self, model: str | None, fallback: Sequence[str]) -> list[str]:
        return list(dict.fromkeys([model or self.settings.model or "", *(fallback or self.settings.fallback)]))

    async def open(self, cost_limited: bool, cost_limited_agents: set[str]) -> None:
        """Choose the run's model, and check every model that the crew names."""
        self._cost_limited = cost_limited
        if unknown := sorted(self.settings.addresses.keys() - PROFILES.keys()):
            raise UsageError(f"`addresses` names no provider: {unknown[0]}", f"the providers are {', '.join(PROFILES)}")
        name, why = choose_model(self.settings, self._crew)
        self.settings = self.settings.model_copy(update={"model": name})
        agents = self._crew.agents.values()
        # All that can be found wrong without the network comes first: a download may follow.
        for agent in agents:
            for other in filter(None, self.chain(agent.model, agent.fallback)):
                if agent.name in cost_limited_agents:
                    self._cost_limited_models.add(other)
                self._priced(find_route(other, self.settings), other)
        if _is_placeholder(name):
            name = await self._choose(name, why)
            self.settings = self.settings.model_copy(update={"model": name})
        chains = [self.chain(None, ()), *(self.chain(agent.model, agent.fallback) for agent in agents)]
        unreachable: dict[str, Unreachable] = {}
        for other in dict.fromkeys(other for chain in chains for other in chain):
            try:
                await self.model(other, why if other == name else "named in the crew or as a fallback")
            except Unreachable as error:
                unreachable[other] = error
        for chain in chains:
            live = [other for other in chain if other not in unreachable]
            if not live:
                raise unreachable[chain[0]]
            if live[0] != chain[0] and chain[0] not in self._fallback_for:
                self.switch(chain[0], chain[0], live[0], unreachable[chain[0]].message)
        for other in unreachable:
            self.models[other] = replace(self._expected(other), down=True)

    async def _choose(self, name: str, why: str) -> str:
        """Return the name of the model that an endpoint or the machine picks."""
        try:
            return (await self.model(name, why)).route.name
        except Unreachable:
            if not (defaults := name and find_route(name, self.settings).profile.default_models):
                raise
            return name + defaults[0]  # A fallback may stand in for it.

    def _priced(self, route: Route, asked_as: str) -> Listing:
        listing = look_up(route, self._crew.prices | self.settings.prices) if route.model else Listing()
        required = self._cost_limited or asked_as in self._cost_limited_models
        if listing.cost is None and required and route.model and not route.embedded:
            raise UsageError(
                f"a cost limit is set, but the price of {route.name} is unknown",
                f'give it in dollars per million tokens, as `prices: {{"{route.name}": {{input: 0.5, output: 1.5}}}}` '
                "in the crew file or as JSON in CREW_PRICES; or limit tokens instead",
            )
        return listing

    def _expected(self, name: str) -> Model:
        route = find_route(name, self.settings)
        return Model(route, Abilities.expected(route), self._priced(route, name))

    async def model(self, name: str, why: str = "named in the crew", *, trial: bool = True) -> Model:
        """Return the model, started and probed if this is its first use. Without `trial`, the probe makes no call."""
        if name in self.models:
            return self.models[name]
        route = find_route(name, self.settings)
        if route.embedded:
            route = await self._embed(route)
            self._board.hide([route.key])
        self._priced(route, name)
        seconds = self.settings.call_timeout or route.profile.timeout
        try:
            found = await self._pool.once(
                (route.name, route.url, route.key, route.protocol), lambda: probe(self._pool, route, seconds, trial)
            )
        except CrewError as error:
            raise type(error)(self.shown(error.message), self.shown(error.hint)) from None
        if found.route.name not in self.models:
            self._register(found, self._priced(found.route, name), why)
        return self.models[found.route.name]

    async def _embed(self, route: Route) -> Route:
        from .embedded import Server, expected_time, fetch, serve

        def say(text: str, warning: bool) -> None:
            self._board.post(Notice(topic="download", text=text, warning=warning))

        async def start() -> Server:
            self._pool.servers.append(started := await serve(path, self.settings))
            say(expected_time(path.stat().st_size, started.threads), False)
            return started

        source, path = await self._pool.once(route.name, lambda: fetch(route.model, say, self._confirm))
        server = await self._pool.once(path, start)
        return replace(route, name=LOCAL + source, model=source, url=server.url, key=server.key, slots=server.slots)

    def _register(self, found: Findings, listing: Listing, why: str) -> None:
        route, facts = found.route, found.facts
        abilities = Abilities.expected(route).with_lesson({"window": listing.window} if listing.window else {})
        model = self.models[route.name] = Model(route, abilities.with_lesson(facts), listing, found.alternatives)
        self._teach(model, store.recall(route))
        for notice in self._board.all(Notice):
            if notice.topic in (MODEL, LEARNED) and notice.data.get("model") == route.name:
                self._teach(model, notice.data.get("lesson", {}))
        if "window" in facts:  # What a server says of itself today outranks what it once refused.
            model.abilities = model.abilities.with_lesson({"window": facts["window"]})
        if "window" in facts or self.settings.context_window:
            model.lessons.pop("window", None)
        traits = self.traits(route.name)
        where = "embedded" if route.embedded else f"at {route.url}"
        data: dict[str, Any] = {"model": route.name, "lesson": dict(model.lessons), "traits": vars(traits)}
        data["main"] = self.settings.model == route.name or _is_placeholder(self.settings.model or "")
        self._board.post(Notice(topic=MODEL, text=f"model {route.name}, {where} ({why})", data=data))
        if found.shuts_down:
            text = f"{route.name} is to be shut down on {found.shuts_down}"
            self._board.post(Notice(topic="advice", text=text, warning=True))
        for advice in self._advice(model, found):
            self._board.post(Notice(topic="advice", text=advice))

    def _advice(self, model: Model, found: Findings) -> Iterator[str]:
        route, profile, traits = model.route, model.route.profile, self._traits(model)
        if "protocol" in found.facts:
            yield f"{route.name} {describe({'protocol': found.facts['protocol']})}"
        if traits.context_window == profile.abilities.get("window") and not self.settings.context_window:
            if "window" in found.facts:
                yield f"{route.name} has a context of only {traits.context_window} tokens. Enlarge it on the server"
            else:
                yield (
                    f"{profile.name} is taken to have its default context of {traits.context_window} tokens. "
                    "Enlarge it on the server, and set CREW_CONTEXT_WINDOW to match"
                )
        if traits.small:
            yield (
                f"{route.name} is a small model, and suits small jobs. For more, set OPENAI_API_KEY, "
                "ANTHROPIC_API_KEY or DEEPSEEK_API_KEY, or give --model and --base-url"
            )
        if model.listing.cost is None and not profile.self_hosted:
            yield (
                f"the price of {route.name} is unknown, so the default cost limit of "
                f"${default_limits(self.settings.effort).cost:g} does not "
                "count its calls. Only the limits on calls and tokens hold, until CREW_PRICES gives its price"
            )

    @staticmethod
    def _teach(model: Model, lesson: Lesson) -> None:
        model.abilities = model.abilities.with_lesson(lesson)
        model.lessons |= lesson | {
            name: list(getattr(model.abilities, name)) for name in ADDITIVE_FIELDS if name in lesson
        }

    def learn(self, model: Model, lesson: Lesson, refusal: str, *, lasting: bool) -> None:
        """Keep what a refusal taught for this run and its resumes and, if it is `lasting`, for later runs."""
        if model.abilities.with_lesson(lesson) != model.abilities.with_lesson({}):
            self._teach(model, lesson)
            name = model.route.name
            data = {"model": name, "lesson": lesson, "traits": vars(self._traits(model))}
            text = f"{name} {describe(lesson, refusal)}"
            self._board.post(Notice(topic=LEARNED, text=text, warning="refused_tools" in lesson, data=data))
            if lasting:
                kept = {name: model.lessons[name] for name in lesson}
                store.remember(model.route, store.recall(model.route) | kept)

    def switch(self, wanted: str, failed: str, successor: str, reason: str) -> None:
        """Let `successor` answer for `wanted`, and say so if that is a change."""
        if successor == wanted:
            self._fallback_for.pop(wanted, None)
        elif self._fallback_for.get(wanted) != successor:
            self._fallback_for[wanted] = successor
            data: dict[str, Any] = {"from": failed, "to": successor}
            text = f"switching from {failed} to {successor}: {reason}"
            self._board.post(Notice(topic=SWITCH, text=text, warning=True, data=data))

    def traits(self, name: str | None) -> Traits:
        """Return the traits of the model that now answers for this name, which may be a fallback."""
        name = name or self.settings.model or LOCAL
        name = self._fallback_for.get(name, name)
        return self._traits(self.models.get(name) or self._expected(name))

    def _traits(self, model: Model) -> Traits:
        dialect, abilities = self.settings.dialect, model.abilities
        tools = abilities.tools if dialect == "auto" else dialect == "native"
        return Traits(model.route.name, tools, self.window(model) or ASSUMED_WINDOW, abilities.small, abilities.caches)

    def window(self, model: Model) -> int | None:
        """Return a model's context window, or None if it is unknown.

        The user's setting holds, unless a refusal by the endpoint has shown a smaller window.
        """
        if (given := self.settings.context_window) is None:
            return model.abilities.window
        return int(min(given, model.lessons.get("window", given)))

    def shown(self, text: str) -> str:
        """Make an endpoint's text fit to show. Keys are redacted before it is cut, so that no half of one remains."""
        text = "".join(c if c.isprintable() else " " for c in self._board.redact(text)[: _LONGEST_DETAIL + 1])
        return text if len(text) <= _LONGEST_DETAIL else f"{text[:_LONGEST_DETAIL]}..."
