"""What a file holds, as strings, lists and dicts that remember where they were written."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PLACEHOLDER = re.compile(r"\{([^\W\d][\w-]*(?:\.[\w-]+)*)\}")
"""This matches `{name}` and `{name.field}`, but not `{"k": 1}` or `{ a }`."""


@dataclass(frozen=True)
class Place:
    path: Path
    line: int = 0
    """Lines count from 1, and 0 stands for the whole file."""

    def __str__(self) -> str:
        return f"{shown(self.path)}:{self.line}" if self.line else shown(self.path)


class Text(str):
    """Any scalar but null. It stays as written until its key says what it is, so `no` and `1.10` survive."""

    place: Place
    bare: bool
    """It had no quotes."""
    holds_anchor = False
    """It is a key, and the value under it has an anchor."""

    def __new__(cls, text: str, place: Place, bare: bool = False) -> "Text":
        self = super().__new__(cls, text)
        self.place, self.bare = place, bare
        return self


class Table(dict[str, Any]):
    def __init__(self, place: Place, entries: Mapping[str, Any] | Iterable[tuple[str, Any]] = ()) -> None:
        super().__init__(entries)
        self.place = place

    def key(self, name: str) -> Text:
        """Return the key as it was written, with its place."""
        return next((key for key in self if key == name and isinstance(key, Text)), Text(name, self.place))

    def put(self, key: str, value: Any) -> None:
        """Set a value, so that a mistake in it is laid at the new key's line and not at the old one's."""
        self.pop(key, None)
        self[key] = value

    def without(self, *keys: str) -> "Table":
        return Table(self.place, {key: value for key, value in self.items() if key not in keys})


def shown(path: Path) -> str:
    """Write a path as the user would type it."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) and path != here else path)


def listed(value: Any) -> list[Any]:
    """Return a value as a list. None gives an empty list, and a single value a list of one."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def locate(table: Table, *steps: str | int) -> Place:
    """Return where the value at this path is written or, failing that, the nearest thing around it."""
    place = table.place
    found: Any = table
    for step in steps:
        if isinstance(found, Table) and isinstance(step, str) and step in found:
            place, found = found.key(step).place, found[step]
        elif isinstance(found, list) and isinstance(step, int) and step < len(found):
            found = found[step]
            place = getattr(found, "place", place)
    return place


def texts(value: Any) -> Iterator[Text]:
    """Yield every scalar in a value."""
    if isinstance(value, Text):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from texts(inner)


def plain(value: Any) -> Any:
    """Convert a value to ordinary JSON data, for the parts of a crew whose keys say nothing of their types."""
    if isinstance(value, dict):
        return {str(key): plain(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [plain(inner) for inner in value]
    if not isinstance(value, Text):
        return value
    if value.bare and value.lower() in ("true", "false"):
        return value.lower() == "true"
    if value.bare and re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,30})", value):
        return int(value)
    if value.bare and re.fullmatch(r"[-+]?((0|[1-9][0-9]{0,30})(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?", value):
        return float(value)
    return str(value)
