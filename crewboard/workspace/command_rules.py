"""The rules in a toolchain file that derive a project's commands from its files."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from .runner_settings import settings_in

Files = Mapping[str, bytes]
"""A project's files, by their paths from the folder that its commands run in."""

_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error
    return pattern


Regex = Annotated[str, AfterValidator(_compiles)]
_Alternatives = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class _Data(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Sign(_Data):
    """Something to look for in a project: a file, a key in it that is not empty, or text in either."""

    file: _Alternatives
    key: _Alternatives = ()
    text: Regex = ""
    name: str = ""
    """The placeholder that takes what was found: the text's first group, else the key's last part, else the path."""

    def find(self, files: Files) -> str | None:
        """Return what the sign names in these files, or None if it is not there. Earlier alternatives win."""
        for pattern in self.file:
            paths = (path for path in files if fnmatchcase(path, pattern)) if "*" in pattern else [pattern]
            for path in filter(files.__contains__, paths):
                for label, content in self._places(path, files):
                    if match := re.search(self.text, content, re.MULTILINE):
                        return match[1] if match.lastindex else label
        return None

    def _places(self, path: str, files: Files) -> Iterator[tuple[str, str]]:
        text = files[path].decode("utf-8-sig", "replace").replace("\r\n", "\n") if self.key or self.text else ""
        if not self.key:
            yield path, text
            return
        try:
            settings = [found for key in self.key for found in settings_in(path, text, [key]).items()]
        except ValueError:
            return  # The project's own tools will say what is wrong with it.
        for key, value in settings:
            if value:
                yield key.rpartition(".")[2], value if isinstance(value, str) else json.dumps(value, default=str)


class Rule(_Data):
    """A command for the projects that have every sign in `when`, and none in `unless`."""

    run: str
    when: tuple[Sign, ...] = ()
    unless: tuple[Sign, ...] = ()
    step: str = ""
    """The first rule that applies is taken for each step, and the steps run one after another."""

    @model_validator(mode="after")
    def _require_values(self) -> Self:
        if unknown := set(_PLACEHOLDER.findall(self.run)) - {sign.name for sign in self.when}:
            raise ValueError(f"no sign in `when` has the name {min(unknown)!r}")
        return self

    def command(self, files: Files) -> str | None:
        """Return the command with its placeholders filled in and quoted, or None if the rule does not apply."""
        values = {}
        for sign in self.when:
            if (value := sign.find(files)) is None:
                return None
            values[sign.name] = shlex.quote(value)
        if any(sign.find(files) is not None for sign in self.unless):
            return None
        return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), self.run)


class CommandRules(_Data):
    """The rules for each of a project's commands. A rule without `when` is a last resort."""

    setup: tuple[Rule, ...] = ()
    test: tuple[Rule, ...] = ()
    lint: tuple[Rule, ...] = ()
    start: tuple[Rule, ...] = ()


def command_from(rules: Iterable[Rule], files: Files) -> str | None:
    """Join the first command that applies for each step. Return None if no rule applies."""
    steps: dict[str, str] = {}
    for rule in rules:
        if rule.step not in steps and (command := rule.command(files)):
            steps[rule.step] = command
    return " && ".join(steps.values()) or None
