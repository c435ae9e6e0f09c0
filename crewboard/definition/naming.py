"""Turns the names in a crew into references to Python, and into paths of skills and documents."""

import glob
import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .crew import Ref
from .diagnostics import Diagnostics, quoted, suggestion
from .forms import RefForm
from .library import FOLDERS, Library, Role, Symbol
from .values import Place

_WANTED = {"tool": "a function marked @tool", "output type": "a class", "check": "a function that returns an Outcome"}
IMPORT_PATH = re.compile(r"(\w+(?:\.\w+)*):(\w+)")


def is_installed(module: str) -> bool:
    """Tell whether a module's top package is installed. Looking for a module inside it would import it."""
    try:
        return find_spec(module.split(".")[0]) is not None
    except (ImportError, ValueError):
        return False


def module_file(module: str, library: Library) -> Path | None:
    """Return the file beside the crew that a dotted name stands for."""
    path = library.home.joinpath(*module.split(".")).with_suffix(".py") if library.home else None
    return path if path and path.is_file() else None


class Naming:
    """This class resolves the names in a crew. Each method reports a name that it cannot find, and leaves it out."""

    def __init__(self, library: Library, diagnostics: Diagnostics) -> None:
        self.library, self.diagnostics = library, diagnostics

    def ref(
        self, role: Role, form: RefForm, place: Place | None, subject: str, also: tuple[str, ...] = ()
    ) -> Ref | None:
        """Resolve a name to a reference to Python. `also` holds further names to suggest for a misspelt one."""
        name = form.use
        if role == "tool" and (dotted := IMPORT_PATH.fullmatch(name)):
            return self._imported(dotted[1], dotted[2], form.options, place, subject)
        symbol = self.library.symbol(role, name)
        if symbol is None:
            tip = suggestion(name, [*self.library.symbols(role), *also])
            if role == "check" and " " in name:
                tip = f"; for a command, write `run: {name}`"
            elif role == "check" and not tip:
                tip = "; a check is a function in tasks/, and docs/software.md lists the built-in ones"
            self.diagnostics.mistake(place, f"{subject}: unknown {role} {quoted(name)}{tip}")
            return None
        if not symbol.serves_as(role):
            wanted = _WANTED.get(role, "a function")
            self.diagnostics.mistake(place, f"{subject}: `{symbol.name}` in {FOLDERS[role]}/ is not {wanted}")
            return None
        options = self._options(symbol, form.options, place, subject)
        return Ref(
            name=symbol.name if self._is_ambiguous(role, symbol, name) else name, module=symbol.module, options=options
        )

    def skills(self, name: str, place: Place, subject: str) -> list[str]:
        """Return the skill folders for a name, a skill's folder or its SKILL.md, or a folder of skills."""
        homes = [*filter(None, [self.library.home]), Path.cwd(), Path.home()]
        skill_roots = [home / ".agents" / "skills" for home in homes]
        for path in (*(root / name for root in skill_roots), *self.library.path(name, place)):
            folder = path.parent if path.name == "SKILL.md" else path
            if files := [*folder.glob("SKILL.md")] or sorted(folder.glob("*/SKILL.md")):
                return [str(file.parent.resolve()) for file in files]
        known = [file.parent.name for root in skill_roots for file in root.glob("*/SKILL.md")]
        tip = suggestion(name, known) or "; a skill is a folder with a SKILL.md, in .agents/skills/ or given by path"
        self.diagnostics.mistake(place, f"{subject}: unknown skill {quoted(name)}{tip}")
        return []

    def documents(self, name: str, place: Place, subject: str) -> list[str]:
        """Return the paths for a file, a folder or a pattern. A path is also tried in knowledge/, as in crewAI."""
        paths = [*self.library.path(name, place), *self.library.path(f"knowledge/{name}", place)]
        for path in paths:
            if path.exists():
                return [str(path.resolve())]
        for folder in self.library.path(".", place):
            if matches := sorted(glob.glob(name, root_dir=folder, recursive=True)):  # noqa: PTH207
                return [str((folder / match).resolve()) for match in matches]
        beside = [str(Path(name).parent / other.name) for other in paths[0].parent.glob("[!.]*")]
        self.diagnostics.mistake(place, f"{subject}: there is no document {quoted(name)}{suggestion(name, beside)}")
        return []

    def _imported(
        self, module: str, name: str, options: dict[str, Any], place: Place | None, subject: str
    ) -> Ref | None:
        if file := module_file(module, self.library):
            return Ref(name=name, module=str(file), options=options)
        if is_installed(module):
            return Ref(name=name, module=module, options=options)
        self.diagnostics.mistake(place, f"{subject}: the tool `{name}` needs `{module}`, which is not installed")
        return None

    def _is_ambiguous(self, role: Role, symbol: Symbol, name: str) -> bool:
        """Tell whether the crew's spelling could find the wrong one of a function `plan` and a class `Plan`."""
        other = self.library.symbol("function" if role == "output type" else "output type", name)
        return FOLDERS[role] == "tasks" and other is not None and other != symbol and other.module == symbol.module

    def _options(self, symbol: Symbol, given: dict[str, Any], place: Place | None, subject: str) -> dict[str, Any]:
        options = {key.replace("-", "_"): value for key, value in given.items()}
        for key in options:
            if symbol.options is not None and key not in symbol.options:
                tip = suggestion(key, symbol.options) or "; it takes none"
                self.diagnostics.mistake(place, f"{subject}: `{symbol.name}` has no option {quoted(key)}{tip}")
        return options
