"""Where the parts of a crewAI project lie."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from ...errors import UsageError
from ..library import YAML_SUFFIXES
from ..values import shown

_CONFIG_FOLDERS = (".", "config", "src/*/config", "src/config", "*/config", "src/*/crews/*/config")
_ROOT_MARKS = ("pyproject.toml", "requirements.txt", ".venv", "venv")
_NOT_SOURCE = ("node_modules", "__pycache__", "crew-output", "site-packages")
_MOST_LEVELS_UP = 5
_MOST_FILES_SEARCHED = 2000


def file_named(folder: Path, stem: str, suffixes: tuple[str, ...] = YAML_SUFFIXES) -> Path | None:
    return next((path for suffix in suffixes if (path := folder / f"{stem}{suffix}").is_file()), None)


def config_folder(folder: Path) -> Path | None:
    """Find the folder that holds agents.yaml and tasks.yaml. Raises `UsageError` if there are several."""
    for pattern in _CONFIG_FOLDERS:
        places = [folder] if pattern == "." else sorted(folder.glob(pattern))
        configs = [place for place in places if file_named(place, "agents") or file_named(place, "tasks")]
        if len(configs) > 1:
            raise UsageError(f"{shown(folder)} holds several crews", f"name one of {', '.join(map(shown, configs))}")
        if configs:
            return configs[0]
    return None


def code_folder(config: Path) -> Path:
    return config.parent if config.name == "config" else config


def root_of(folder: Path) -> Path:
    """Return the folder from which the project is run: the one above `src`, or above its top package."""
    for place in (folder, *folder.parents[:_MOST_LEVELS_UP]):
        if any((place / mark).exists() for mark in _ROOT_MARKS) and place.name != "config":
            steps = folder.relative_to(place).parts
            if not steps or steps[0] in ("src", "config") or (place / steps[0] / "__init__.py").exists():
                return place
            break
    inside = [place for place in (folder, *folder.parents[:_MOST_LEVELS_UP]) if place.name == "src"]
    if inside:
        return inside[0].parent
    folder = code_folder(folder)
    while (folder / "__init__.py").exists() and folder.parent != folder:
        folder = folder.parent
    return folder


def python_files(root: Path) -> Iterator[Path]:
    """Yield the project's own Python files, without those of its virtual environments."""
    visited = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        visited.add(Path(folder).resolve())
        own = (Path(folder, name) for name in folders if not name.startswith(".") and name not in _NOT_SOURCE)
        folders[:] = sorted(each.name for each in own if each.resolve() not in visited and not _is_environment(each))
        yield from sorted(path for name in names if name.endswith(".py") and (path := Path(folder, name)).is_file())


def version_of(root: Path, scripts: Iterable[Path | str]) -> str:
    """Return a hash of all the project's Python, and of which of its files are run."""
    hashed = hashlib.sha256(b"\0".join(map(os.fsencode, (root, *scripts))))
    for path in python_files(root):
        hashed.update(bytes(path) + hashlib.sha256(path.read_bytes()).digest())
    return hashed.hexdigest()


def crew_scripts(folder: Path, *, is_deep: bool) -> list[Path]:
    """List the files that may give the crew, the likeliest first: those that make one, and then what calls them."""
    found = islice(python_files(folder), _MOST_FILES_SEARCHED) if is_deep else sorted(folder.glob("*.py"))
    files = [path for path in found if not _is_test(path)]
    makers = [path for path in files if _mentions(path, rb"\bCrew\s*\(") and _mentions(path, rb"\bcrewai\b")]
    if len(roots := {root_of(path.parent) for path in makers} - {root_of(folder)}) > 1:
        raise UsageError(f"{shown(folder)} holds several crews", f"name one of {', '.join(map(shown, sorted(roots)))}")
    callers = [path for path in files if path.name == "main.py" and path not in makers and makers and is_deep]
    return sorted(makers, key=lambda path: (path.name not in ("crew.py", "main.py"), len(path.parts), path)) + callers


def has_flow(root: Path) -> bool:
    files = islice(python_files(root), _MOST_FILES_SEARCHED)
    return any(_mentions(path, rb"(?m)^class \w+\((crewai\.)?Flow\b") for path in files)


def interpreter_for(root: Path) -> tuple[Path, Path | None]:
    """Return the Python that imports the project, and a folder of packages to add to it.

    That is the project's own if it has crewAI. Otherwise it is ours, with the project's packages.
    """
    active = os.environ.get("VIRTUAL_ENV", sys.prefix)
    environments = [root / ".venv", root / "venv", *([Path(active)] if Path(active) != Path(sys.prefix) else [])]
    for environment in environments:
        for packages in sorted(environment.glob("lib/python*/site-packages")):
            if (packages / "crewai").is_dir() and (environment / "bin" / "python").exists():
                return environment / "bin" / "python", None
            return Path(sys.executable), packages
    return Path(sys.executable), None


def _is_environment(folder: Path) -> bool:
    return any(os.access(folder / mark, os.F_OK) for mark in ("pyvenv.cfg", "conda-meta"))


def _is_test(path: Path) -> bool:
    return path.name.startswith("test_") or path.parent.name == "tests"


def _mentions(path: Path, pattern: bytes) -> bool:
    return os.access(path, os.R_OK) and bool(re.search(pattern, path.read_bytes()))
