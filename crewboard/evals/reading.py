"""Reading an evaluation's input files, with errors that name the place."""

import gzip
import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from ..errors import UsageError

M = TypeVar("M", bound=BaseModel)
SHIPPED = Path(__file__).parent / "suites"


def read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
        return (gzip.decompress(content) if path.suffix == ".gz" else content).decode("utf-8-sig")
    except (OSError, ValueError, EOFError) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def read_lines(path: Path) -> dict[str, dict[str, Any]]:
    """Return the objects of a JSON Lines file, keyed by `path:line` for error messages."""
    found = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                record = json.loads(line)
            except ValueError:
                record = None
            if not isinstance(record, dict):
                raise UsageError(f"{path}:{number}: not a JSON object", "the file should hold one object on each line")
            found[f"{path}:{number}"] = record
    return found


def read_yaml(path: Path, key: str) -> dict[str, dict[str, Any]]:
    """Return the entries under `key`, keyed by file and name for error messages. Each gets its name as `id`."""
    try:
        document = YAML(typ="safe").load(read_text(path))
    except YAMLError as error:
        raise UsageError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    entries = document.get(key) if isinstance(document, dict) else None
    if not isinstance(entries, dict) or not all(isinstance(entry, dict) for entry in entries.values()):
        raise UsageError(f"{path} should have `{key}`, with a name and keys for each", "see docs/evaluation.md")
    return {f"{path}: `{name}`": {**entry, "id": str(name)} for name, entry in entries.items()}


def is_yaml(path: Path) -> bool:
    return path.suffix in (".yaml", ".yml")


def validate_record(form: type[M], record: Any, place: str) -> M:
    try:
        return form.model_validate(record)
    except ValidationError as error:
        first = error.errors()[0]
        key = f"`{'.'.join(map(str, first['loc']))}`: " if first["loc"] else ""
        problem = first["msg"].removeprefix("Value error, ")
        raise UsageError(f"{place}: {key}{problem}", "docs/evaluation.md describes the formats") from error
