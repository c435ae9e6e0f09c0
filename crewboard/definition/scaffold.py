"""Starts a library of the user's own."""

import json
from pathlib import Path

from ..errors import UsageError
from .values import shown

TEMPLATE = Path(__file__).with_name("template")


def scaffold(folder: Path) -> list[Path]:
    """Write a small crew named after the folder, and return its files, the crew file first. Nothing is overwritten."""
    name = folder.resolve().name or "crew"
    files = {
        folder / str(source.relative_to(TEMPLATE).with_suffix("")).replace("NAME", name): source
        for source in sorted(TEMPLATE.rglob("*.txt"), key=lambda path: (path.parent.name != "crews", path))
    }
    blocking = [path for path in files if path.exists()]
    blocking += [path for path in {folder, *(file.parent for file in files)} if path.exists() and not path.is_dir()]
    if blocking:
        raise UsageError(f"{shown(blocking[0])} already exists", "choose another name; nothing was written")
    for path, source in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        text = source.read_text(encoding="utf-8").replace("NAME_HERE", json.dumps(name, ensure_ascii=False))
        path.write_text(text, encoding="utf-8")
    return list(files)
