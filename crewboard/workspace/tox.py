"""Letting tox run in the sandbox, where it can install nothing."""

from dataclasses import replace
from pathlib import Path

from .environment import INSIDE, Environment, cached
from .sandbox import ROOT
from .tree import Tree
from .virtual_environments import files_of, first_usable, own_code


def offline_tox(home: Path, venv: Path | None, origin: Path, tree: Tree) -> Environment:
    """Give tox a plug-in that takes packages from the environments in the folder `home`, or else from `venv`.

    A project that has neither such environments nor tox in `venv` gets nothing. `origin` is where it was installed.
    """
    made = [folder for folder in sorted(home.glob("[!.]*")) if first_usable([folder])]
    if not made and not (venv and (venv / "bin/tox").exists()):
        return Environment()
    plugin = _plugin()
    variables = {"CREW_TOX_ENVS": str(home), "CREW_CHECKOUT": f"{ROOT}/workspace", "VIRTUALENV_NO_SEED": "1"}
    environment = Environment(readable=(plugin,), python_path=(plugin,), variables=variables)
    for folder in made:
        environment = replace(own_code(folder, origin, tree), readable=files_of(folder)).over(environment)
    return environment


def _plugin() -> Path:
    """Return a folder in which the plug-in is installed."""
    source = (INSIDE / "crew_tox.py").read_text("utf-8")

    def build(folder: Path) -> None:
        (folder / "crew_tox.py").write_text(source, "utf-8")
        (record := folder / "crew_tox-1.dist-info").mkdir()
        (record / "METADATA").write_text("Metadata-Version: 2.1\nName: crew-tox\nVersion: 1\n", "utf-8")
        (record / "entry_points.txt").write_text("[tox]\ncrew = crew_tox\n", "utf-8")

    return cached("tox", source, build)
