"""Finding the file that holds a Rust test, from its crate's root file and its path of modules."""

from __future__ import annotations

import re
from pathlib import Path

_ATTRIBUTES = r"((?:#\[[^\]]*\]\s*)*)"
_VISIBILITY = r"(?:pub(?:\([^)]*\))?\s+)?"


def locate(root: Path, name: str) -> tuple[Path, str]:
    """Return the file of the test `a::b::name`, and the part of the name that lies within that file."""
    parts = name.split("::")
    file, folder, start = root, root.parent, 0
    for at, part in enumerate(parts[:-1]):
        module = part[2:] if part.startswith("r#") else part
        source = file.read_text("utf-8", "replace")
        declared = re.search(rf"{_ATTRIBUTES}{_VISIBILITY}\bmod\s+{re.escape(part)}\s*;", source)
        if declared and (given := re.search(r'\bpath\s*=\s*"([^"]+)"', declared[1])):
            candidates = [(folder if at > start else file.parent) / given[1]]
            folder = candidates[0].parent
        else:
            candidates = [folder / f"{module}.rs", folder / module / "mod.rs"] if declared else []
            folder = folder / module
        if found := next((candidate for candidate in candidates if candidate.is_file()), None):
            file, start = found, at + 1
    return file, "::".join(parts[start:])
