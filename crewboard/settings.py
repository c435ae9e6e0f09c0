"""Settings, and where each came from: flag, resumed run, environment, project file, user file or default."""

import difflib
import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationError, field_validator

from .definition.crew import Effort, Limits, Price
from .errors import UsageError
from .folders import config_folder

PROJECT_FILE = "crewboard.toml"
PROJECT_TABLE = "project"
"""The table of the project file that is about the project in its folder, and is no setting of crewboard's own."""
USER_FILE = "settings.toml"
FLAG, RECORDED, DEFAULT = "flag", "the resumed run", "default"

_OTHER_VARIABLES = {"base_url": ("OPENAI_BASE_URL", "OPENAI_API_BASE")}
_TABLES = ("prices", "addresses", "agent_limits", "local_options")
# A resumed run keeps these whatever the environment says. The rest may be what paused it, so a variable wins.
_PINNED = ("model", "base_url", "fallback", "addresses")
# These belong to the machine that drives a run, which may not be the one that began it.
_UNRECORDED = {"api_key", "out", "cache", "local_threads", "local_slots", "local_options"}


class Settings(BaseModel):
    """Each field is also a key of the settings files, and the variable `CREW_<NAME>`."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    model: str | None = None
    base_url: str | None = None
    api_key: SecretStr | None = None
    """For the run's own endpoint, in place of its provider's usual variable."""
    protocol: Literal["chat", "responses", "messages"] | None = None
    """None leaves it to the provider and the address."""
    effort: Effort | None = None
    """This holds for each agent that has no effort of its own."""
    fallback: tuple[str, ...] = ()
    addresses: dict[str, str] = {}
    """A provider's name to its URL, where that is not the usual one."""
    prices: dict[str, Price] = {}
    agent_limits: dict[str, Limits] = {}
    """These override the limits in the crew file, which a resume does not read again."""
    out: Path = Path("crew-output")
    cache: Path | None = None
    """A folder of replies to identical requests, shared between runs."""
    dialect: Literal["auto", "native", "text"] = "auto"
    context_window: int | None = Field(None, ge=256)
    max_output: int | None = Field(None, ge=1)
    """Tokens in one reply."""
    requests_per_minute: float | None = Field(None, gt=0)
    call_timeout: float | None = Field(None, gt=0)
    """Seconds for which a call may be silent. None leaves it to the provider's profile."""
    retries: int = Field(5, ge=0)
    backoff: float = Field(0.5, ge=0)
    """Seconds before the first retry. Each later one waits twice as long."""
    local_threads: int | None = Field(None, ge=1)
    local_slots: int | None = Field(None, ge=1)
    local_options: dict[str, Any] = {}
    """Further parameters of the embedded llama.cpp server."""

    keys: dict[str, SecretStr] = Field({}, exclude=True)
    """Every `*_API_KEY` variable, by name."""
    sources: dict[str, str] = Field({}, exclude=True)
    """Where each setting and key came from."""
    folder: Path = Field(Path(), exclude=True)
    """Where the run began. Its `.env` and project file still count when the run goes on from another folder."""

    @field_validator("base_url")
    @classmethod
    def _check_base_url(cls, url: str | None) -> str | None:
        return None if url is None else _address(url)

    @field_validator("addresses")
    @classmethod
    def _check_addresses(cls, addresses: dict[str, str]) -> dict[str, str]:
        return {name: _address(url) for name, url in addresses.items()}

    @field_validator("prices")
    @classmethod
    def _check_prices(cls, prices: dict[str, Price]) -> dict[str, Price]:
        if any(not (rate or 0) >= 0 for price in prices.values() for rate in price.model_dump().values()):
            raise ValueError("a price cannot be negative")
        return prices

    @field_validator("fallback", mode="before")
    @classmethod
    def _split(cls, names: Any) -> Any:
        return [name.strip() for name in names.split(",") if name.strip()] if isinstance(names, str) else names

    @field_validator("out", "cache")
    @classmethod
    def _expand(cls, path: Path | None) -> Path | None:
        return path.expanduser() if path else None

    def recorded(self) -> dict[str, Any]:
        """Return the settings that a resume needs, as JSON and without any key."""
        return self.model_dump(mode="json", exclude=_UNRECORDED)

    def secrets(self) -> list[str]:
        return [key.get_secret_value() for key in (self.api_key, *self.keys.values()) if key]


NAMES = tuple(name for name, field in Settings.model_fields.items() if not field.exclude)


def _address(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in url.strip():
        raise ValueError("it must be a URL such as http://127.0.0.1:8080/v1")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError(
            "it is recorded with the run, so it may hold no password or query: put the key in CREW_API_KEY"
        )
    return url.strip().rstrip("/").removesuffix("/chat/completions")


def load_settings(flags: Mapping[str, Any], recorded: Mapping[str, Any] | None = None) -> Settings:
    """Take each setting from the first source that has it. A flag that is None was not given."""
    began = Path((recorded or {}).get("folder") or Path.cwd())
    folders = [Path(), *[began] * (began != Path.cwd())]
    environments = [("environment", dict(os.environ)), *((str(each / ".env"), _dotenv(each)) for each in folders)]
    given = [(name, value, FLAG) for name, value in flags.items() if value is not None]
    kept = list(_from_run(recorded or {}, flags))
    given += [entry for entry in kept if entry[0] in _PINNED]
    given += _from_variables(*environments[0])
    given += kept
    for folder, environment in zip(folders, environments[1:], strict=True):
        file = folder / PROJECT_FILE
        in_file = [(name, value, str(file)) for name, value in _toml(file).items() if name != PROJECT_TABLE]
        here = [*_from_variables(*environment), *in_file]
        # A relative path in another folder's files would be read from this one.
        given += [entry for entry in here if folder == Path() or entry[0] not in ("out", "cache")]
    user_file = config_folder() / USER_FILE
    given += [(name, value, str(user_file)) for name, value in _toml(user_file).items()]

    values: dict[str, Any] = {}
    sources: dict[str, str] = {}
    for name, value, source in reversed(given):
        if name not in NAMES:
            close = difflib.get_close_matches(name, NAMES, n=1)
            hint = f"did you mean {close[0]}?" if close else f"the settings are {', '.join(NAMES)}"
            raise UsageError(f"unknown setting {name!r} ({source})", hint)
        if isinstance(value, Mapping) and isinstance(values.get(name), Mapping):
            value = {**values[name], **value}
        values[name], sources[name] = value, source

    keys = {}
    for where, variables in reversed(environments):
        for name, value in variables.items():
            if name.endswith("_API_KEY") and value.strip():
                keys[name], sources[name] = SecretStr(value.strip()), where
    try:
        return Settings(**values, keys=keys, sources=dict.fromkeys(NAMES, DEFAULT) | sources, folder=began)
    except ValidationError as error:
        fault = error.errors()[0]
        setting, reason = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        # Not chained: pydantic's own text quotes the value, which may be a key.
        raise UsageError(f"bad setting {setting} ({sources[str(fault['loc'][0])]}): {reason}") from None


def _from_run(recorded: Mapping[str, Any], flags: Mapping[str, Any]) -> Iterator[tuple[str, Any, str]]:
    model = recorded.get("model")
    for name in NAMES:
        value = recorded.get(name)
        if name == "model" and flags.get("base_url") and str(model).startswith("local:"):
            continue
        if name == "base_url" and model and not flags.get("model"):
            # Even if it had none: an address set since must not capture the recorded model.
            yield name, value, RECORDED
        elif value not in (None, [], Settings.model_fields[name].default):
            yield name, value, RECORDED


def _from_variables(where: str, variables: Mapping[str, str]) -> Iterator[tuple[str, Any, str]]:
    for name in NAMES:
        for variable in (f"CREW_{name.upper()}", *_OTHER_VARIABLES.get(name, ())):
            # CREW_CACHE is taken: it names the folder of downloads.
            variable = "CREW_REQUEST_CACHE" if variable == "CREW_CACHE" else variable
            if text := variables.get(variable, "").strip():
                try:
                    yield name, json.loads(text) if name in _TABLES else text, f"{variable} in {where}"
                except ValueError as error:
                    raise UsageError(f"{variable} in {where} is not JSON: {error}") from error


def _dotenv(folder: Path) -> dict[str, str]:
    if not os.path.isfile(file := folder / ".env"):  # noqa: PTH113 (a Path raises for a folder that it may not enter)
        return {}
    from dotenv import dotenv_values

    try:
        return {name: value for name, value in dotenv_values(file, encoding="utf-8-sig").items() if value}
    except (OSError, UnicodeError) as error:
        raise UsageError(f"cannot read {file}: {error}", "it must be a readable UTF-8 file") from None


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {error}") from None
