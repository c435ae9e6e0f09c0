"""Imports the Python that a crew names."""

import hashlib
import re
import sys
import threading
import traceback
from functools import cache
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from ..errors import UsageError
from ..library import ROOT
from .crew import Ref

BUILT_IN = "crewboard.library."

_importing = threading.RLock()


def folded(name: str) -> str:
    """Normalize a name, so that `fact-sheet`, `fact_sheet` and `FactSheet` are equal."""
    return name.replace("-", "").replace("_", "").lower()


@cache
def built_in_modules(folder: str) -> list[tuple[Path, str]]:
    """List the files in which a crew's names are looked for, each with its dotted name."""
    files = sorted((ROOT / folder).rglob("[!_.]*.py"))
    return [(path, BUILT_IN + ".".join(path.relative_to(ROOT).with_suffix("").parts)) for path in files]


@cache
def _current_module(name: str, recorded: str) -> str:
    """Return the module that now defines a built-in, which may have moved since a stored run recorded it."""
    definition = re.compile(r"^(?:def|class) (\w+)", re.MULTILINE)
    homes = [
        module
        for path, module in built_in_modules(recorded.removeprefix(BUILT_IN).partition(".")[0])
        if folded(name) in map(folded, definition.findall(path.read_text("utf-8")))
    ]
    return recorded if recorded in homes or not homes else homes[0]


def resolve(ref: Ref) -> Any:
    """Import the object. This runs the user's code, so `require_trust` comes first."""
    if ref.module.startswith(BUILT_IN):
        ref = ref.model_copy(update={"module": _current_module(ref.name, ref.module)})
    try:
        module = _import_file(Path(ref.module)) if Path(ref.module).is_absolute() else import_module(ref.module)
    except (Exception, SystemExit) as error:
        if ref.module.startswith(BUILT_IN) and not isinstance(error, ModuleNotFoundError):
            raise
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == ref.module]
        where = f"{ref.module}:{lines[-1]}" if lines else ref.module
        raise UsageError(
            f"{where}: cannot import `{ref.name}`: {type(error).__name__}: {error}",
            "mend that module, or install what it needs beside crewboard",
        ) from error
    exact = ref.name.replace("-", "_")
    alike = {name: value for name, value in vars(module).items() if folded(name) == folded(exact) and name[0] != "_"}
    alike = {name: value for name, value in alike.items() if not isinstance(value, ModuleType)}
    own = {name: value for name, value in alike.items() if getattr(value, "__module__", None) == module.__name__}
    if choices := own or alike:
        return choices.get(exact, next(iter(choices.values())))
    if hasattr(module, exact):
        return getattr(module, exact)
    raise UsageError(f"{ref.module} has no `{ref.name}`", "check the name; the module may have changed")


def local_files(path: Path) -> list[Path]:
    """List a user's module, and the files that it is likely to import."""
    home = path.parent.parent
    in_library = path.parent.name in ("tools", "tasks", "arbiters")
    folders = [home / name for name in ("tools", "tasks", "arbiters")] if in_library else []
    files = {*path.parent.glob("*.py"), *(file for folder in folders for file in folder.rglob("*.py"))}
    return sorted(file for file in files if file.is_file())


def _import_file(path: Path) -> ModuleType:
    """Import a file inside a package of its own: relative imports work, and `tools` shadows no installed package."""
    if not path.is_file():
        raise FileNotFoundError("the file is gone")
    digest = hashlib.sha256(bytes(path.parent))
    for file in local_files(path):
        digest.update(file.read_bytes())
    # Named by content, so that a long-lived process sees an edit.
    package = f"crewboard_local_{digest.hexdigest()[:12]}"
    with _importing:
        if package not in sys.modules:
            root, folder = ModuleType(package), ModuleType(f"{package}.here")
            root.__path__, folder.__path__ = [str(path.parent.parent)], [str(path.parent)]
            sys.modules.update({root.__name__: root, folder.__name__: folder})
            invalidate_caches()
        return import_module(f"{package}.here.{path.stem}")
