"""From what the user typed after `--crew` to the crew's keys, with every `use:` applied."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..errors import UsageError
from .documents import read_table
from .layers import Layers
from .library import YAML_SUFFIXES, Library
from .remarks import Remarks, suggestion
from .values import Place, Table, shown

_HINT = "name a built-in crew, a crew file, or the folder of a crewAI project; `crew init NAME` starts a new one"


@dataclass(frozen=True)
class Source:
    name: str
    path: Path | None
    """None for a built-in crew."""
    table: Table
    layers: Layers


def open_source(name_or_path: str | os.PathLike[str], remarks: Remarks) -> Source:
    typed = os.fspath(name_or_path)
    library = Library(None, remarks)
    if isinstance(name_or_path, str) and (built_in := library.entry("crews", typed)):
        if _crew_files(Path(typed)):
            remarks.notice(f"`{typed}` is the built-in crew; write ./{typed} for the folder of that name")
        layers = Layers(library, remarks)
        return Source(built_in.stem, None, layers.crew(read_table(built_in, remarks), (built_in,)), layers)
    path = _find(typed, library)
    if path.is_dir() and (files := _crew_files(path)):
        if len(files) > 1:
            raise UsageError(f"{typed} holds several crews", f"name one of {', '.join(map(shown, files))}")
        path = files[0]
    if path.is_dir() or (path.stem in ("agents", "tasks") and path.suffix in YAML_SUFFIXES):
        return _project(path if path.is_dir() else path.parent, remarks)
    table = read_table(path, remarks)
    if path.name in ("crew.jsonc", "crew.json") and isinstance(table.get("tasks"), list):
        return _project(path.parent, remarks)
    layers = Layers(Library(path.parent.parent if path.parent.name == "crews" else path.parent, remarks), remarks)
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
    """The crew that a folder stands for or, if that is not clear, all that it could."""
    for stem in ("crew", f"crews/{folder.name}", folder.name):
        for suffix in YAML_SUFFIXES:
            if (folder / f"{stem}{suffix}").is_file():
                return [folder / f"{stem}{suffix}"]
    return sorted(path for path in folder.glob("crews/[!_.]*") if path.suffix in YAML_SUFFIXES)


def _project(folder: Path, remarks: Remarks) -> Source:
    from .crewai_project import read_project

    project = read_project(folder, remarks)
    if project is None:
        remarks.stop(Place(folder), "holds no crew: no crew.yaml, crews/, crew.jsonc, or agents.yaml with tasks.yaml")
    table, library = project
    layers = Layers(library, remarks)
    return Source((folder.parent if folder.name == "config" else folder).name, folder, layers.crew(table, ()), layers)
