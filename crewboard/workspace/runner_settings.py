"""Reading the parts of a shared file, such as pyproject.toml, that configure a test runner."""

import configparser
import json
import tomllib
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any


def settings_in(name: str, text: str, keys: Sequence[str]) -> dict[str, Any]:
    """Return the values under `keys`, which are dotted and may have wildcards.

    Raises `ValueError` for a malformed file.
    """
    if not text.strip():
        return {}
    if name.endswith((".toml", ".json")):
        document = tomllib.loads(text) if name.endswith(".toml") else json.loads(text)
        return dict(found for key in keys for found in _select(document, key.split("."), ()))
    parser = configparser.RawConfigParser(strict=False, default_section="\0")
    # pytest's reader ends lines wherever `splitlines` does, so a section could hide from one that did not.
    try:
        parser.read_file(text.removeprefix("\ufeff").splitlines(), name)
    except configparser.Error as error:
        raise ValueError(error.message.splitlines()[0]) from error
    sections = [section for section in parser.sections() if any(fnmatchcase(section.strip(), key) for key in keys)]
    return {section: dict(parser[section]) for section in sections}


def with_settings_of(text: str, source: str, keys: Sequence[str]) -> str | None:
    """Return a JSON file with the values that `source` has under `keys`, or None if it has those already."""
    try:
        own, wanted = (settings_in(".json", each, keys) for each in (text, source))
        document = json.loads(text)
    except ValueError:
        return None
    if own == wanted or not isinstance(document, dict):
        return None
    for key in own | wanted:
        table, _, name = key.partition(".")
        if name and not isinstance(document.get(table), dict):
            document[table] = {}
        holder = document[table] if name else document
        if key in wanted:
            holder[name or table] = wanted[key]
        else:
            del holder[name or table]
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def _select(value: Any, wanted: list[str], trail: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    if not wanted:
        yield ".".join(trail), value
    elif isinstance(value, dict):
        for key, inner in value.items():
            if fnmatchcase(key, wanted[0]):
                yield from _select(inner, wanted[1:], (*trail, key))


def collected_patterns(name: str, text: str) -> list[str]:
    """List the patterns of test files that a pytest settings file declares."""
    try:
        sections = settings_in(name, text, ("pytest", "tool:pytest", "tool.pytest", "tool.pytest.ini_options"))
    except ValueError:
        return []
    values = [section.get("python_files", ()) for section in sections.values() if isinstance(section, dict)]
    found = [pattern for value in values for pattern in (value.split() if isinstance(value, str) else value)]
    # A project that collects from every module cannot mean that all of its code is tests.
    return [pattern for pattern in found if pattern != "*.py"]
