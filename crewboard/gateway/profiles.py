"""Providers' differences, kept as data in profiles.toml."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Profile:
    name: str
    url: str = ""
    hosts: str = ""
    """Pattern for its hosts, if it has more than the one in `url`."""
    keys: Sequence[str] = ()
    """Variables that may hold its key."""
    default_model: str = ""
    models: str = ""
    """Pattern for the model names that are its own, and so need no prefix."""
    prices: str | None = None
    """Its id in genai-prices."""
    owner: str = ""
    """The `owned_by` in its list of models, by which it is known at any address."""
    self_hosted: bool = False
    public_listing: bool = False
    """It lists its models to anyone, so a list proves nothing about the key."""
    limit_parameter: str = "max_tokens"
    output: int = 16384
    """Tokens to allow for a reply."""
    window: int | None = None
    json: str = "schema"
    """How to ask for JSON: `schema`, `object` or `prompt`."""
    schema_in_prompt: bool = False
    """It may ignore `response_format` without a word."""
    fixed_sampling: str = ""
    """Pattern for the models that refuse `temperature` and `stop`."""
    temperature: float | None = None
    """Sent when the agent has none, where the provider's own default is too wild for code."""
    dropped: Sequence[str] = ()
    """Parameters that it refuses."""
    final_quota: bool = False
    """Its `insufficient_quota` means no credit, and not a limit for each minute."""
    timeout: float = 600

    def serves(self, url: str) -> bool:
        """Is this one of the provider's own public addresses?"""
        hosts = self.hosts or re.escape(urlsplit(self.url).hostname or "")
        return not self.self_hosted and bool(re.fullmatch(hosts, urlsplit(url).hostname or "?"))


PROFILES = {
    name: Profile(name, **fields)
    for name, fields in tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")).items()
}
UNKNOWN = PROFILES.pop("unknown")
