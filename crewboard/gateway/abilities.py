"""What a model at an address can do, and what it must not be sent."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from ..definition.crew import EFFORTS
from .routes import Route

Lesson = dict[str, Any]
"""A lesson maps fields of `Abilities` to their new values."""

SMALL_BILLIONS = 4
"""A model with fewer parameters is small."""
ADDITIVE_FIELDS = ("dropped", "refused_tools")
"""A lesson adds to these fields, and replaces any other."""

_FAMILIES = tomllib.loads(Path(__file__).with_name("families.toml").read_text(encoding="utf-8"))["family"]


@dataclass(frozen=True)
class Abilities:
    protocol: str = "chat"
    tools: bool = True
    refused_tools: Sequence[str] = ()
    """The endpoint refuses the definitions of these tools."""
    small: bool = False
    window: int | None = None
    first_output: int = 16384
    """A reply is allowed this many tokens, until one is cut off."""
    output: int | None = None
    """No reply can have more tokens than this."""
    limit_parameter: str = "max_tokens"
    """Chat completions takes the limit on a reply under this name."""
    json: str = "schema"
    """JSON is asked for by `schema`, as any `object`, or by the `prompt` alone."""
    schema_in_prompt: bool = False
    """The endpoint may ignore a schema without a word, so the prompt holds it too."""
    dropped: Sequence[str] = ()
    """These parameters, and fields of messages, are refused or advised against."""
    temperature: float | None = None
    """This is sent when the agent has none, because the server's own default is too wild for code."""
    instead_of_greedy: float | None = None
    """This is sent when the agent's temperature is zero or not given."""
    efforts: Sequence[str] = EFFORTS
    """The model takes these of our levels of effort."""
    effort_parameter: str = "reasoning_effort"
    """Chat completions takes the effort under this name, in which a dot separates nested keys."""
    adaptive_thinking: bool = False
    """With Anthropic's Messages API, the model is asked to think as much as it finds useful."""
    cache: str = ""
    """This says how the provider caches a repeated prefix: `automatic`, helped by a `key`, or at `breakpoints`."""
    shortest_cached: int = 1024
    """A prompt with fewer tokens is not cached."""
    binds_reasoning: bool = False
    """The endpoint refuses the model's earlier reasoning once the tools or the messages before it have changed."""
    required_field: str = ""
    """Earlier replies need `reasoning_content`, or a `thought_signature`, even if another model wrote them."""

    @classmethod
    def expected(cls, route: Route) -> "Abilities":
        """Return what the provider and the model's name suggest, before the endpoint has said anything."""
        name = route.model.lower()
        size = re.search(r"(?<![a-z\d.])(?:(\d+(?:\.\d+)?)b|\d{3}m)(?![a-z\d])", name)
        small = float(size[1] or 0) < SMALL_BILLIONS if size else bool(re.search("smollm2|tinyllama", name))
        abilities = cls(protocol=route.protocol, small=small).with_lesson(route.profile.abilities)
        for family in _FAMILIES:
            if re.search(family["match"], name) and family.get("provider") in (None, route.profile.name):
                abilities = abilities.with_lesson(family)
        return abilities

    def with_lesson(self, lesson: Mapping[str, Any]) -> "Abilities":
        known = {field.name: lesson[field.name] for field in fields(self) if field.name in lesson}
        known |= {name: tuple(sorted({*getattr(self, name), *lesson.get(name, ())})) for name in ADDITIVE_FIELDS}
        return replace(self, **known)

    @property
    def caches(self) -> bool:
        """Tell whether a change to the start of a conversation costs money."""
        return bool(self.cache) or self.protocol != "chat"

    @property
    def enforced_json(self) -> str:
        """Return what the endpoint can be asked to enforce: a `schema`, any JSON `object`, or nothing."""
        # Anthropic's Messages API enforces only schemas without bounds, recursion or further properties, and most of
        # ours have some.
        return "" if self.json == "prompt" or self.protocol == "messages" else self.json

    def nearest_effort(self, wanted: str | None) -> str | None:
        """Return the least level that the model takes from the wanted one upwards, or else its highest."""
        if wanted is None:
            return None
        place = EFFORTS.index(wanted)
        return next((level for level in (*EFFORTS[place:], *EFFORTS[:place][::-1]) if level in self.efforts), None)
