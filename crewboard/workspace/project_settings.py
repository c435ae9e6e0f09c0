"""The `[project]` table of a project's crewboard.toml, which says only how its commands run in the sandbox."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ByteSize, ConfigDict, TypeAdapter, ValidationError, field_validator

from ..definition import parse_duration
from ..errors import UsageError
from ..settings import PROJECT_FILE, PROJECT_TABLE
from .tree import Tree

_LEAST_MEMORY = 64 * 1000**2
_LONGEST_TIME = 7 * 24 * 3600
_RESERVED = re.compile(r"PATH|HOME|TMPDIR|CREW_\w*")
_EXAMPLES = {
    "timeout": 'timeout = "20m"',
    "memory": 'memory = "4 GB"',
    "variables": 'variables = {DEBUG = "1"}',
    "services": 'services.cache = {start = "redis-server", ready = "redis-cli ping"}',
    "setup": 'setup = "npm ci"',
    "test": 'test = "make test"',
    "lint": 'lint = "make lint"',
    "start": 'start = "npm start"',
}


def _command(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise ValueError("it must be a shell command, as one string")
    return value.strip()


def _seconds(value: Any) -> float:
    seconds = parse_duration(value) if isinstance(value, str) else value
    if type(seconds) not in (int, float) or not 0 < seconds <= _LONGEST_TIME:
        raise ValueError("it must be a time above zero, and at most a week")
    return float(seconds)


def _size(value: Any) -> int:
    try:
        size = int(TypeAdapter(ByteSize).validate_python(value)) if isinstance(value, str) else 0
    except ValidationError:
        size = 0
    if size < _LEAST_MEMORY:
        raise ValueError("it must be a size with its unit, and at least 64 MB")
    return size


def _text(value: Any) -> str:
    if not isinstance(value, str | int) or "\0" in str(value):
        raise ValueError("it must be a string")
    return str(value).lower() if isinstance(value, bool) else str(value)


Command = Annotated[str, BeforeValidator(_command)]
Seconds = Annotated[float, BeforeValidator(_seconds)]


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class ServiceSettings(_Table):
    """A program that runs beside each command. It has come up once the command `ready` succeeds."""

    start: Command
    ready: Command
    timeout: Seconds = 60


class ProjectSettings(_Table):
    setup: Command | None = None
    test: Command | None = None
    lint: Command | None = None
    start: Command | None = None
    timeout: Seconds | None = None
    memory: Annotated[int, BeforeValidator(_size)] | None = None
    """The bytes that one command may use."""
    variables: dict[str, Annotated[str, BeforeValidator(_text)]] = {}
    services: dict[str, ServiceSettings] = {}

    @field_validator("variables")
    @classmethod
    def _check_variables(cls, variables: dict[str, str]) -> dict[str, str]:
        for name in variables:
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                raise ValueError(f"{name!r} cannot be the name of a variable")
            if _RESERVED.fullmatch(name):
                raise ValueError(f"the sandbox sets {name} itself, so change it within a command")
        return variables

    @field_validator("services")
    @classmethod
    def _check_services(cls, services: dict[str, ServiceSettings]) -> dict[str, ServiceSettings]:
        for name in services:
            if not re.fullmatch(r"[\w-]{1,40}", name, re.ASCII):
                raise ValueError(f"the name {name!r} must be at most 40 letters, digits and hyphens")
        return services


def read_project_settings(folder: Path | str | None, tree: Tree) -> ProjectSettings:
    """Read the file in the project's folder, so that a paused run sees it mended, or else the one in `tree`.

    Nothing outside the table is read: a project cannot choose the model, or where requests and keys are sent.
    """
    file = Path(folder or "", PROJECT_FILE)
    try:
        content = file.read_bytes() if folder and file.is_file() else tree.get(tree.resolve(PROJECT_FILE), b"")
        document = tomllib.loads(content.decode("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {file}: {error}", "it must be TOML, saved as UTF-8") from None
    for name in document.keys() - {PROJECT_TABLE}:
        if name in ProjectSettings.model_fields or difflib.get_close_matches(name.lower(), [PROJECT_TABLE], 1, 0.8):
            raise UsageError(f"{file}: unknown setting {name!r}", f"a project's settings go under [{PROJECT_TABLE}]")
    try:
        return ProjectSettings.model_validate(document.get(PROJECT_TABLE, {}))
    except ValidationError as error:
        raise _explained(file, error) from None


def _explained(file: Path, error: ValidationError) -> UsageError:
    # A misspelt key is also a missing one, and the misspelling says more.
    fault = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    place = [str(step) for step in fault["loc"]]
    name = ".".join([PROJECT_TABLE, *place]).encode("unicode_escape").decode()
    if fault["type"] == "extra_forbidden":
        known = list((ServiceSettings if place[1:] else ProjectSettings).model_fields)
        close = difflib.get_close_matches(place[-1].lower(), known, 1)
        hint = f"did you mean {close[0]}?" if close else f"the settings here are {', '.join(known)}"
        return UsageError(f"{file}: unknown setting {name}", hint)
    reasons = {"missing": "it is missing", "dict_type": "it must be a table", "model_type": "it must be a table"}
    reason = reasons.get(fault["type"], fault["msg"].removeprefix("Value error, "))
    example = _EXAMPLES[place[0]] if place else f"[{PROJECT_TABLE}]"
    return UsageError(f"{file}: bad setting {name}: {reason}", f"for example: {example}")
