"""From what the user typed after `--crew` to the crew's keys, with every `use:` applied."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..errors import UsageError
from .crew import ImportedProject, Importing
from .diagnostics import Diagnostics, suggestion
from .documents import read_table
from .layers import Layers
from .library import YAML_SUFFIXES, Library
from .values import Place, Table, shown

NEEDS_TRUST = "the project's own tools, output types, guardrails, knowledge and manager need --trust"
_HINT = "name a built-in crew, a crew file, or the folder of a crewAI project; `crew init NAME` starts a new one"


@dataclass(frozen=True)
class Source:
    name: str
    path: Path | None
    """The path is None for a built-in crew."""
    table: Table
    layers: Layers
    project: ImportedProject | None = None


class ImportFailed(UsageError):
    """A trusted crewAI project could not be imported."""


def project_to_import(name_or_path: str | os.PathLike[str], inputs: Mapping[str, str]) -> Importing | None:
    """Say how a crew would be imported, if it is a crewAI project with code of its own."""
    library = Library(None, Diagnostics())
    if isinstance(name_or_path, str) and library.entry("crews", name_or_path):
        return None
    try:
        folder = _project_folder(path := _find(os.fspath(name_or_path), library))
        if folder is None:
            return None
        from .crewai_projects.importing import importing_of

        return importing_of(folder, inputs, path if path.suffix == ".py" else None)
    except OSError:
        return None  # Reading it then says what is wrong.


def open_source(
    name_or_path: str | os.PathLike[str], diagnostics: Diagnostics, importing: Importing | None = None
) -> Source:
    """Find and read a crew's files. With `importing`, the code of a crewAI project is run."""
    typed = os.fspath(name_or_path)
    library = Library(None, diagnostics)
    if isinstance(name_or_path, str) and (built_in := library.entry("crews", typed)):
        if _crew_files(Path(typed)):
            diagnostics.notice(f"`{typed}` is the built-in crew; write ./{typed} for the folder of that name")
        layers = Layers(library, diagnostics)
        return Source(built_in.stem, None, layers.crew(read_table(built_in, diagnostics), (built_in,)), layers)
    path = _find(typed, library)
    if path.is_dir() and (files := _crew_files(path)):
        if len(files) > 1:
            raise UsageError(f"{typed} holds several crews", f"name one of {', '.join(map(shown, files))}")
        path = files[0]
    if folder := _project_folder(path):
        return _imported(folder, path, importing, diagnostics) if importing else _project(folder, path, diagnostics)
    table = read_table(path, diagnostics)
    if path.name in ("crew.jsonc", "crew.json") and isinstance(table.get("tasks"), list):
        return _project(path.parent, path, diagnostics)
    layers = Layers(
        Library(path.parent.parent if path.parent.name == "crews" else path.parent, diagnostics), diagnostics
    )
    return Source(path.parent.name if path.stem == "crew" else path.stem, path, layers.crew(table, (path,)), layers)


def _find(typed: str, library: Library) -> Path:
    if not typed.strip():
        raise UsageError("the crew's name is empty", _HINT)
    # Unlike pathlib's, these functions take any text: a name too long, a NUL, an unknown ~user.
    typed = os.path.expanduser(typed)  # noqa: PTH111
    named = [f"{folder}{typed}{suffix}" for folder in ("", "crews/") for suffix in YAML_SUFFIXES]
    for candidate in (typed, *named):
        if os.path.exists(candidate):  # noqa: PTH110
            return Path(candidate).resolve()
    path = Path(typed)
    if path.suffix or len(path.parts) > 1:
        beside = [str(other) for suffix in YAML_SUFFIXES for other in path.parent.glob(f"*{suffix}")]
        raise UsageError(f"there is no crew at {typed}{suggestion(typed, beside)}", _HINT)
    raise UsageError(f"there is no crew `{typed}`{suggestion(typed, library.entries('crews'))}", _HINT)


def _crew_files(folder: Path) -> list[Path]:
    """List the crew file that a folder stands for or, if that is not clear, all that it could."""
    for stem in ("crew", f"crews/{folder.name}", folder.name):
        for suffix in YAML_SUFFIXES:
            if (folder / f"{stem}{suffix}").is_file():
                return [folder / f"{stem}{suffix}"]
    return sorted(path for path in folder.glob("crews/[!_.]*") if path.suffix in YAML_SUFFIXES)


def _project_folder(path: Path) -> Path | None:
    """Return the folder, if the path can only stand for a crewAI project."""
    if path.is_dir():
        return None if _crew_files(path) else path
    is_theirs = path.suffix == ".py" or (path.stem in ("agents", "tasks") and path.suffix in YAML_SUFFIXES)
    return path.parent if is_theirs else None


def _project(folder: Path, named: Path, diagnostics: Diagnostics) -> Source:
    from .crewai_projects.reading import read_project

    project, has_code = read_project(folder, diagnostics), project_to_import(named, {}) is not None
    if project is None and has_code:
        raise UsageError(
            f"the crewAI project {shown(named)} is written only in Python, which must run to give its crew",
            "read that code and, if you trust it, add --trust (in Python, trust=True)",
        )
    if project is None:
        forms = "no crew.yaml, crews/, crew.jsonc, agents.yaml with tasks.yaml, or Python that makes a Crew"
        diagnostics.stop(Place(folder), f"holds no crew: {forms}")
    if has_code:
        diagnostics.notice(NEEDS_TRUST)
    return _source(folder, folder, *project, None, diagnostics)


def _imported(folder: Path, named: Path, importing: Importing, diagnostics: Diagnostics) -> Source:
    from .crewai_projects.importing import import_project
    from .crewai_projects.process import ProjectError

    try:
        table, library, project = import_project(folder, importing, diagnostics)
    except ProjectError as error:
        raise ImportFailed(
            f"the crewAI project {shown(folder)} cannot be imported: {' '.join(str(error).split())[:500]}",
            f"mend that, or install what it needs in {shown(Path(importing.root, '.venv'))}",
        ) from error
    return _source(folder, named if named.suffix == ".py" else folder, table, library, project, diagnostics)


def _source(
    folder: Path, path: Path, table: Table, library: Library, project: ImportedProject | None, diagnostics: Diagnostics
) -> Source:
    from .crewai_projects.layout import has_flow, root_of

    if has_flow(root_of(folder)):
        diagnostics.notice("the project's Flow is not run: only this crew is")
    layers, name = Layers(library, diagnostics), (folder.parent if folder.name == "config" else folder).name
    return Source(name, path, layers.crew(table, ()), layers, project)
