"""Providers' differences, kept as data in profiles.toml."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Profile:
    name: str
    url: str = ""
    older_url: str = ""
    """The server's older releases listen here, so this is tried if nothing answers at `url`."""
    hosts: str = ""
    """This pattern matches the provider's hosts, if it has more than the one in `url`."""
    keys: Sequence[str] = ()
    """These environment variables may hold the provider's key."""
    key_advice: str = ""
    """This is what else to try when the provider refuses a key."""
    protocol: str = "chat"
    default_models: Sequence[str] = ()
    """A run that names no model takes the first of these that the provider lists and is not about to shut down."""
    models: str = ""
    """This pattern matches the provider's own model names, which need no prefix."""
    prices: str | None = None
    """This is the provider's id in genai-prices."""
    owner: str = ""
    """This `owned_by` in a list of models identifies the provider at any address."""
    self_hosted: bool = False
    public_listing: bool = False
    """The provider lists its models to anyone, so a list proves nothing about the key."""
    final_quota: bool = False
    """The provider's `insufficient_quota` means no credit, and not a limit for each minute."""
    timeout: float = 600
    """A call may be silent for so many seconds."""
    abilities: Mapping[str, Any] = field(default_factory=dict)
    """These are the fields of `Abilities` in which its models differ from the usual."""

    def serves(self, url: str) -> bool:
        """Tell whether a URL is one of the provider's own public addresses."""
        hosts = self.hosts or re.escape(urlsplit(self.url).hostname or "")
        return not self.self_hosted and bool(re.fullmatch(hosts, urlsplit(url).hostname or "?"))


PROFILES = {
    name: Profile(name, **fields)
    for name, fields in tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")).items()
}
UNKNOWN = PROFILES.pop("unknown")
