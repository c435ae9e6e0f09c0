"""Checks that the files in a run's folder are still those that it delivered."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

# Merely running or browsing the delivered files leaves these behind, so they are no alteration.
_IGNORED_NAMES = {"__pycache__", ".pytest_cache", ".ruff_cache", ".mypy_cache", ".DS_Store"}


def altered(record: Mapping[str, Any], folder: Path) -> dict[str, str]:
    """Map each altered path in an accepted run's artifacts to `changed`, `missing` or `added`."""
    if record["status"] != "accepted":
        return {}
    root = folder / "artifacts"
    found = {}
    for path, expected in record["files"].items():
        if not (root / path).is_file():
            found[path] = "missing"
        elif hashlib.sha256((root / path).read_bytes()).hexdigest() != expected:
            found[path] = "changed"
    for file in sorted(root.rglob("*")):
        inner = file.relative_to(root)
        if inner.as_posix() not in record["files"] and not file.is_dir() and _IGNORED_NAMES.isdisjoint(inner.parts):
            found[inner.as_posix()] = "added"
    return found
