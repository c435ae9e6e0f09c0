"""Using a Python virtual environment from the sandbox, so that it imports the checkout's code."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from .environment import SITE_PACKAGES, Environment, bare_python, interpreter_files, real_python
from .installed_copies import sources_of_copies
from .tree import Tree

USUAL_NAMES = (".venv", "venv", "env", ".env")
INSTALLED_PARTS = ("bin", "lib", "lib64", "libexec", "include", "share")


def first_usable(folders: Iterable[Path]) -> Path | None:
    """Return the first folder that is a virtual environment, or one of conda's, whose interpreter is still there."""
    for folder in folders:
        python = folder / "bin/python"
        is_environment = (folder / "pyvenv.cfg").is_file() or (folder / "conda-meta").is_dir()
        if is_environment and python.exists() and re.match("python|pypy", python.resolve().name):
            return folder
    return None


def files_of(venv: Path) -> tuple[Path, ...]:
    """List what must be readable for the programs of a virtual environment to run."""
    if not (venv / "pyvenv.cfg").is_file():
        # The rest of conda's folder may hold its settings, with their tokens, and other environments.
        return tuple(venv / part for part in INSTALLED_PARTS)
    return venv, *interpreter_files(venv / "bin/python"), *_base_of_copied(venv)


def activated(venv: Path, origin: Path, tree: Tree, sources: Sequence[Path]) -> Environment:
    """Put a virtual environment on the PATH, with the checkout ahead of any install of the project's own code.

    `origin` is where the project was when it was installed, and `sources` are its folders to import from.
    """
    borrowed = [bare_python() / SITE_PACKAGES] if not _has_pytest(venv) and _can_borrow(venv) else []
    own = own_code(venv, origin, tree)
    return Environment(
        readable=files_of(venv),
        path=(venv / "bin",),
        python_path=tuple(dict.fromkeys([*own.python_path, *sources, *borrowed])),
        links=own.links,
        variables={"VIRTUAL_ENV": str(venv), "UV_PROJECT_ENVIRONMENT": str(venv), "UV_NO_SYNC": "1"},
        plugins=True,
    )


def own_code(venv: Path, origin: Path, tree: Tree) -> Environment:
    """Import from the checkout whatever a virtual environment has of the project, as an editable install or a copy."""
    editable = Environment(python_path=tuple(_editable_roots(venv, origin)))
    return editable.over(sources_of_copies(_sites(venv), origin, tree))


def _base_of_copied(venv: Path) -> tuple[Path, ...]:
    """List the files of the base interpreter, in which a copied one finds its standard library through `home`."""
    home = re.search(r"^home *= *(/.+)$", (venv / "pyvenv.cfg").read_text("utf-8", "replace"), re.MULTILINE)
    python = Path(home[1].strip(), "python3") if home else None
    return (
        interpreter_files(python) if python and python.exists() and python.resolve().name.startswith("python") else ()
    )


def _sites(venv: Path) -> list[Path]:
    return sorted(venv.glob("lib/*/site-packages"))


def _has_pytest(venv: Path) -> bool:
    return any((site / "pytest").is_dir() for site in _sites(venv))


def _can_borrow(venv: Path) -> bool:
    """Tell whether our pytest runs on its Python. On one before 3.11, it would need packages that we do not have."""
    minors = [re.search(r"3\.(\d+)", site.parent.name) for site in _sites(venv)]
    return (venv / "bin/python").resolve() == real_python() or any(found and int(found[1]) >= 11 for found in minors)


def _editable_roots(venv: Path, root: Path) -> list[Path]:
    """List the project's folders that an editable install puts on the import path, relative to the project."""
    found: list[Path] = []
    for site in _sites(venv):
        for file in sorted([*site.glob("*.pth"), *site.glob("*.egg-link")]):
            found += [Path(line) for line in file.read_text("utf-8", "replace").splitlines() if line.startswith("/")]
        for file in sorted(site.glob("__editable__*finder.py")):
            mapping = re.search(r"^MAPPING\b.*", file.read_text("utf-8", "replace"), re.MULTILINE)
            found += [Path(path).parent for path in re.findall(r"': '(/[^']+)'", mapping[0] if mapping else "")]
    real = (path.resolve() for path in found)
    return [path.relative_to(root) for path in real if path.is_relative_to(root) and not path.is_relative_to(venv)]
