"""Resolves a model's name to an address and a key. Nothing here touches the network."""

import difflib
import ipaddress
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ..definition.crew import Crew
from ..errors import UsageError
from ..settings import FLAG, RECORDED, Settings
from .profiles import PROFILES, UNKNOWN, Profile

LOCAL = "local:"
# Other services' keys are often kept in OPENAI_API_KEY, but keys that begin so are OpenAI's own.
_OPENAI_KEYS = ("sk-proj-", "sk-svcacct-", "sk-admin-")


@dataclass(frozen=True)
class Route:
    name: str
    """This is the model's name as the user spells it."""
    model: str
    """This is its name as the endpoint spells it. It is empty while the choice is left to the endpoint's list."""
    url: str
    profile: Profile
    key: str = field(default="", repr=False)
    key_name: str = ""
    protocol: str = "chat"
    """This protocol is tried first. An address that lacks it gets chat completions."""
    slots: int | None = None
    """The endpoint serves this many calls at once, if that is known."""

    @property
    def embedded(self) -> bool:
        return self.name.startswith(LOCAL)


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def keyed_provider(settings: Settings) -> Profile | None:
    """Return the first provider that has default models and whose key is set."""
    return next(
        (p for p in PROFILES.values() if p.default_models and any(key in settings.keys for key in p.keys)), None
    )


def provider_at(url: str) -> Profile | None:
    return next((profile for profile in PROFILES.values() if profile.serves(url)), None)


def choose_model(settings: Settings, crew: Crew) -> tuple[str, str]:
    """Return the name of the run's model, and the reason for that choice.

    An empty name, or a provider's prefix alone, leaves it to the endpoint's list; `local:` leaves it to the machine.
    """
    source = settings.sources.get("model", FLAG)
    if settings.model and (source in (FLAG, RECORDED) or not crew.model):
        return settings.model, "as asked" if source == FLAG else f"from {source}"
    own = [agent.model for agent in crew.agents.values()]
    if named := crew.model or (own[0] if own and all(own) else None):
        return named, "from the crew file"
    if settings.base_url:
        profile = provider_at(settings.base_url)
        if profile is None:
            return "", "the only model there"
        return f"{profile.name}/", "the default there"
    if profile := keyed_provider(settings):
        key = next(key for key in profile.keys if key in settings.keys)
        return f"{profile.name}/", f"{key} is set"
    return LOCAL, "no key or model was given"


def find_route(name: str, settings: Settings) -> Route:
    """Return the address, key and protocol for a model. With a `base_url`, every remote model is sent there."""
    if name.startswith(LOCAL):
        return Route(name, name.removeprefix(LOCAL), "", PROFILES["llamacpp"], protocol=settings.protocol or "chat")
    named, model = _split(name)
    if url := settings.base_url:
        # At a stranger's address, `deepseek/...` is that service's name for a model, and DeepSeek's key stays here.
        meant = named if named and (named.self_hosted or is_loopback(url)) else UNKNOWN
        profile = provider_at(url) or meant
    else:
        profile = named or _provider_of(name, settings)
        url = settings.addresses.get(profile.name, profile.url)
    key_name, key = _key(profile, url, settings)
    if not key and profile.serves(url):
        raise UsageError(f"{name} needs a key for {profile.name}", f"set {profile.keys[0]} in the environment or .env")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"{key_name} holds a character that no key has", "copy the key again")
    protocol = settings.protocol or ("chat" if settings.base_url and not profile.serves(url) else profile.protocol)
    return Route(name, model if profile is named else name, url, profile, key, key_name, protocol)


def _split(name: str) -> tuple[Profile | None, str]:
    prefix, slash, rest = name.partition("/")
    return PROFILES.get(prefix.replace("llama.cpp", "llamacpp")) if slash else None, rest


def _owner(name: str) -> Profile | None:
    if "/" in name or ":" in name:
        return None
    return next((profile for profile in PROFILES.values() if profile.models and re.match(profile.models, name)), None)


def _main_provider(settings: Settings) -> Profile | None:
    return _split(settings.model or "")[0] or _owner(settings.model or "")


def _provider_of(name: str, settings: Settings) -> Profile:
    main = _main_provider(settings)
    if profile := (main if main and main.self_hosted else None) or _owner(name) or (None if "/" in name else main):
        return profile
    prefix, slash, rest = name.partition("/")
    close = difflib.get_close_matches(prefix, PROFILES, n=1) if slash else []
    hint = f"write PROVIDER/{name} with one of {', '.join(PROFILES)}; or give --base-url; or write {LOCAL}{name}"
    raise UsageError(f"no provider is known for {name!r}", f"did you mean {close[0]}/{rest}?" if close else hint)


def _key(profile: Profile, url: str, settings: Settings) -> tuple[str, str]:
    if settings.api_key and (settings.base_url or profile is _main_provider(settings)):
        return "CREW_API_KEY", settings.api_key.get_secret_value()
    for name in (*profile.keys, *(UNKNOWN.keys if settings.base_url and is_loopback(url) else ())):
        if name in settings.keys:
            key = settings.keys[name].get_secret_value()
            paired = is_loopback(url) or settings.sources.get("base_url", "").startswith("OPENAI_")
            if profile is not UNKNOWN or paired or not key.startswith(_OPENAI_KEYS):
                return name, key
    return "", ""
