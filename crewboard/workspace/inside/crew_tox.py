"""A plug-in that lets tox 4 run without the network, on the checkout's code.

tox still makes each of its environments, but installs nothing. An environment imports from the checkout first, and then
from the one of its name that was made earlier, or else from the project's virtual environment.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import pluggy

_hook = pluggy.HookimplMarker("tox")(optionalhook=True)


@_hook
def tox_add_env_config(env_conf: Any) -> None:
    loader = import_module("tox.config.loader.memory").MemoryLoader
    env_conf.loaders.insert(0, loader(deps="", dependency_groups=set(), skip_install=True, package="skip"))


@_hook
def tox_before_run_commands(tox_env: Any) -> None:
    earlier = Path(os.environ["CREW_TOX_ENVS"], tox_env.name)
    venv = earlier if (earlier / "pyvenv.cfg").is_file() else Path(os.environ.get("VIRTUAL_ENV", sys.prefix))
    site = Path(tox_env.env_site_package_dir())
    imports = list(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    lines = [entry for entry in imports if entry.startswith(os.environ["CREW_CHECKOUT"])]
    # Packages that were installed for another version of Python are not found here.
    if (packages := venv / "lib" / site.parent.name / site.name).is_dir():
        lines.append(f"import site; site.addsitedir({str(packages)!r})")
    (site / "crew.pth").write_text("".join(f"{line}\n" for line in dict.fromkeys(lines + imports)), "utf-8")
    for program in (venv / "bin").iterdir():
        if program.is_file() and not os.path.lexists(own := Path(tox_env.env_bin_dir(), program.name)):
            _borrow_program(program, own, tox_env.env_python())


def _borrow_program(program: Path, own: Path, python: Path) -> None:
    """Offer another environment's program at `own`. If it is a Python script, it is run by `python`."""
    with program.open("rb") as file:
        start = file.read(1000)
    # Where the interpreter's path is too long for the first line, pip names it in the second.
    if start.startswith(b"#!") and b"/bin/python" in b"".join(start.splitlines()[:2]):
        own.write_bytes(b"#!%s\n%s" % (os.fsencode(python), program.read_bytes()))
        own.chmod(0o755)
    else:
        own.symlink_to(program)
