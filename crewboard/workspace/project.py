"""How a user's project runs its tests, and what it has installed for them."""

import asyncio
import re
from pathlib import Path

from ..errors import Mistake
from .environment import SITE_PACKAGES, Environment, bare_python, interpreter_files, real_python
from .runner_settings import settings_in
from .toolchain import simple_commands, toolchain_for
from .tree import Tree

_VENVS = (".venv", "venv", "env", ".env")


def find_test_command(tree: Tree, folder: Path | str) -> str | None:
    """The command that runs this project's tests, or None if it has none.

    A runner is preferred to `make test`, which often installs things and so needs the network.
    """
    toolchain = toolchain_for(tree)
    has_tests = any(toolchain.is_test(path) for path in tree if path.endswith(toolchain.extensions))
    if "manage.py" in tree and "conftest.py" not in tree and not _configures_pytest(tree):
        return "python manage.py test"
    if toolchain.report == "pytest" and (has_tests or (_configures_pytest(tree) and any("test" in p for p in tree))):
        venv = _venv(Path(folder))
        return "python -m pytest -q" if not venv or _has_pytest(venv) or _can_borrow(venv) else "python -m unittest"
    if _npm_test(tree):
        return "npm test"
    if has_tests:
        return toolchain.test_command
    makefile = _text(tree, "Makefile") + _text(tree, "GNUmakefile")
    target = re.search(r"^(tests?|check) *:(?!=)", makefile, re.MULTILINE)
    return f"make {target[1]}" if target else None


def _text(tree: Tree, path: str) -> str:
    try:
        return tree.text(path) if path in tree else ""
    except Mistake:
        return ""


def _configures_pytest(tree: Tree) -> bool:
    shared = "\n".join(_text(tree, name) for name in ("pyproject.toml", "setup.cfg", "tox.ini"))
    return "pytest.ini" in tree or bool(re.search(r"^\[(tool[.:])?pytest\b", shared, re.MULTILINE))


def _npm_test(tree: Tree) -> bool:
    try:
        script = settings_in("package.json", _text(tree, "package.json"), ["scripts.test"]).get("scripts.test")
    except ValueError:
        return False
    return isinstance(script, str) and bool(script.strip()) and "no test specified" not in script


async def project_environment(folder: Path | str, test_command: str | None = None) -> Environment:
    """The project's virtual environment and node_modules, to be read but not changed.

    The workspace comes first on the import path, so the copy is what is tested, and not an install of the original.
    A virtual environment elsewhere is used if `test_command` calls a program in it by its absolute path.
    """
    return await asyncio.to_thread(_environment, Path(folder).resolve(), test_command or "")


def _environment(root: Path, test_command: str) -> Environment:
    sources = [Path("src")] if (root / "src").is_dir() and not (root / "src/__init__.py").exists() else []
    environment = Environment(python_path=tuple(sources))
    named = [Path(program).parent.parent for program, *_ in simple_commands(test_command) if program.startswith("/")]
    if venv := _venv(root, *named):
        borrowed = [bare_python() / SITE_PACKAGES] if not _has_pytest(venv) and _can_borrow(venv) else []
        environment = Environment(
            readable=(venv, *interpreter_files(venv / "bin/python"), *_base_of_copied(venv)),
            path=(venv / "bin",),
            python_path=tuple(dict.fromkeys([*sources, *_editable_roots(venv, root), Path(), *borrowed])),
            links={f"workspace/{venv.name}": venv} if venv.parent == root else {},
            plugins=True,
        )
    # A link could lead anywhere, such as to the user's home, and a repository can bring links with it.
    if (modules := root / "node_modules").is_dir() and not modules.is_symlink():
        environment = environment.over(Environment(readable=(modules,), links={"workspace/node_modules": modules}))
    return environment


def _venv(root: Path, *named: Path) -> Path | None:
    """A virtual environment whose interpreter is still there."""
    for folder in (*named, *(root / name for name in _VENVS)):
        python = folder / "bin/python"
        if (folder / "pyvenv.cfg").is_file() and python.exists() and re.match("python|pypy", python.resolve().name):
            return folder
    return None


def _base_of_copied(venv: Path) -> tuple[Path, ...]:
    """An interpreter that was copied in, not linked, finds its standard library through `home`."""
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
    """Whether our pytest runs on its Python. On one before 3.11, it would need packages that we do not have."""
    minors = [re.search(r"3\.(\d+)", site.parent.name) for site in _sites(venv)]
    return (venv / "bin/python").resolve() == real_python() or any(found and int(found[1]) >= 11 for found in minors)


def _editable_roots(venv: Path, root: Path) -> list[Path]:
    """The project's folders that an editable install puts on the import path, relative to the project."""
    found: list[Path] = []
    for site in _sites(venv):
        for file in sorted([*site.glob("*.pth"), *site.glob("*.egg-link")]):
            found += [Path(line) for line in file.read_text("utf-8", "replace").splitlines() if line.startswith("/")]
        for file in sorted(site.glob("__editable__*finder.py")):
            mapping = re.search(r"^MAPPING\b.*", file.read_text("utf-8", "replace"), re.MULTILINE)
            found += [Path(path).parent for path in re.findall(r"': '(/[^']+)'", mapping[0] if mapping else "")]
    real = (path.resolve() for path in found)
    return [path.relative_to(root) for path in real if path.is_relative_to(root) and not path.is_relative_to(venv)]
