"""What a sandbox sees besides its workspace, and the Python that it has by default."""

import atexit
import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path

from ruff import find_ruff_bin

from ..errors import UsageError
from ..folders import cache_folder
from .temporary import sweep, temporary_folder
from .toolchain import Toolchain, toolchains

INSIDE = Path(__file__).resolve().parent / "inside"
SITE_PACKAGES = Path("lib", f"python{sysconfig.get_python_version()}", "site-packages")

_building = threading.Lock()


@dataclass(frozen=True)
class Service:
    """A program that runs beside each command. It has come up once the command `ready` succeeds."""

    name: str
    start: str
    ready: str
    timeout: float = 60


@dataclass(frozen=True)
class Prebuilt:
    """A compiler's cache that holds no project's code. It serves each checkout that has a file in its language."""

    toolchain: Toolchain
    recipe: str
    folder: Path
    """The folder exists once the toolchain's `prebuild` has run for the first time."""

    def serves(self, paths: Iterable[str]) -> bool:
        return any(path.endswith(self.toolchain.extensions) for path in paths)


@dataclass(frozen=True)
class Environment:
    """Programs and libraries from this machine. The sandbox can read them, and never change them."""

    readable: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    """Folders within the readable ones that are covered, where the sandbox can do that."""
    path: tuple[Path, ...] = ()
    python_path: tuple[Path, ...] = ()
    """The entries of PYTHONPATH. A relative one is within the workspace."""
    links: Mapping[str, Path] = field(default_factory=dict)
    """Paths such as `workspace/node_modules`, from the folder above the workspace, and where they lead."""
    variables: Mapping[str, str] = field(default_factory=dict)
    plugins: bool = False
    """Whether pytest loads the plug-ins that are installed."""
    services: tuple[Service, ...] = ()
    writable: tuple[Path, ...] = ()
    network: bool = False
    """Only a project's approved set-up has the network, and a folder outside the checkout to write in."""
    prebuilt: tuple[Prebuilt, ...] = ()

    @property
    def search_path(self) -> str:
        return os.pathsep.join(dict.fromkeys([*map(str, self.path), "/usr/local/bin", "/usr/bin", "/bin"]))

    def over(self, other: "Environment") -> "Environment":
        """Merge two environments, so that this one is searched first and its variables win."""
        return Environment(
            self.readable + other.readable,
            self.hidden + other.hidden,
            self.path + other.path,
            self.python_path + other.python_path,
            {**other.links, **self.links},
            {**other.variables, **self.variables},
            self.plugins or other.plugins,
            other.services + self.services,
            self.writable + other.writable,
            self.network or other.network,
            self.prebuilt + other.prebuilt,
        )


def default_environment() -> Environment:
    """Describe a Python with only the standard library and pytest, and the programs of the other toolchains."""
    home = bare_python()
    installed = {Path(sys.base_prefix) / SITE_PACKAGES, Path(sysconfig.get_path("purelib"))}
    environment = Environment(
        readable=(home, *interpreter_files(real_python())),
        hidden=tuple(sorted(folder.resolve() for folder in installed if folder.is_dir())),
        path=(home / "bin",),
    )
    readable: list[Path] = []
    folders: set[Path] = set()
    variables: dict[str, str] = {}
    prebuilt: list[Prebuilt] = []
    for toolchain in toolchains().values():
        if toolchain.installed:
            found = [Path(program) for program in map(shutil.which, toolchain.programs) if program]
            prefix = found[0].resolve().parent.parent if found else Path("/")
            homes = {name: Path(os.environ.get(name) or usual).expanduser() for name, usual in toolchain.homes.items()}
            homes = {name: folder.absolute() for name, folder in homes.items() if os.access(folder, os.R_OK)}
            readable += [*found, *homes.values(), *(prefix / Path(folder).expanduser() for folder in toolchain.reads)]
            folders.update(program.absolute().parent for program in found)
            # The null character is the sandbox's ROOT.
            own = {name: value.replace("{cache}", "\0/cache") for name, value in toolchain.variables.items()}
            variables = {**own, **{name: str(folder) for name, folder in homes.items()}, **variables}
            if toolchain.prebuild and found:
                recipe = f"{toolchain.prebuild}\n{found[0].resolve()}\n{found[0].stat().st_ctime_ns}"
                place = cache_place("prebuilt", recipe)
                prebuilt.append(Prebuilt(toolchain, recipe, place))
                readable.append(place)
    # In the user's order, so that each name finds the program that it finds outside.
    path = [folder for entry in os.get_exec_path() if (folder := Path(entry).absolute()) in folders]
    # ruff is linked into a folder of its own, to keep the programs installed beside it off the PATH.
    ruff = Path(find_ruff_bin())
    linters = cached("linters", str(ruff), lambda folder: (folder / "ruff").symlink_to(ruff))
    path += [Path("/usr/local/bin"), Path("/usr/bin"), Path("/bin"), linters]
    readable += [ruff, linters]
    return environment.over(
        Environment(tuple(readable), (), tuple(path), variables=variables, prebuilt=tuple(prebuilt))
    )


def real_python() -> Path:
    """Return the interpreter behind any virtual environment."""
    return Path(getattr(sys, "_base_executable", sys.executable)).resolve()


def interpreter_files(python: Path) -> tuple[Path, ...]:
    """List what an interpreter needs to run. Its whole prefix may be a home folder, and so is not included."""
    prefix = python.resolve().parent.parent
    parts = ("lib", "lib64", "share/zoneinfo", "Python", "Python3", "Resources")
    return python, *(prefix / part for part in parts)


def bare_python() -> Path:
    """Return a virtual environment that has only pytest. It is copied from ours, once and without the network."""
    with _building:
        return cached("python", _recipe(), _build_python)


@cache
def _recipe() -> str:
    versions = [f"{each.name}=={each.version}" for each in _pytest_distributions()]
    return "\n".join([str(real_python()), sys.version, *versions, Path(__file__).read_text("utf-8")])


def cache_place(kind: str, recipe: str) -> Path:
    """Return where this recipe's folder is or will be: in the cache or, if that is read-only, in a temporary one."""
    name = Path(kind, hashlib.sha256(recipe.encode()).hexdigest()[:16])
    folder = cache_folder().resolve() / name
    if not os.access(folder, os.R_OK):
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            usable = os.access(folder.parent, os.W_OK)
        except OSError:
            usable = False
        folder = folder if usable else _temporary_cache() / name
    return folder


def cached(kind: str, recipe: str, build: Callable[[Path], None]) -> Path:
    """Return the folder that `build` fills for this recipe. It appears atomically, so processes may race."""
    folder = cache_place(kind, recipe)
    if not folder.is_dir():
        folder.parent.mkdir(exist_ok=True)
        sweep(folder.parent)
        with temporary_folder(folder.parent) as staging:
            staged = Path(staging, "new")
            staged.mkdir()
            build(staged)
            try:
                staged.rename(folder)
            except OSError:
                if not folder.is_dir():
                    raise
    return folder


@cache
def _temporary_cache() -> Path:
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(temporary_folder()).resolve()


def _pytest_distributions() -> list[metadata.Distribution]:
    found: dict[str, metadata.Distribution] = {}
    wanted = ["pytest"]
    while wanted:
        if (name := wanted.pop()) not in found:
            found[name] = metadata.distribution(name)
            # Those with a marker are for extras, Windows or an older Python.
            wanted += [re.split(r"[^\w.-]", line)[0] for line in found[name].requires or () if ";" not in line]
    return list(found.values())


def _build_python(home: Path) -> None:
    python, site = real_python(), home / SITE_PACKAGES
    site.mkdir(parents=True)
    (home / "lib64").symlink_to("lib")
    (home / "pyvenv.cfg").write_text(f"home = {python.parent}\ninclude-system-site-packages = false\n", "utf-8")
    (home / "bin").mkdir()
    for name in ("python", "python3", f"python{sysconfig.get_python_version()}"):
        (home / "bin" / name).symlink_to(python)
    for name in ("pytest", "py.test"):
        (home / "bin" / name).write_text("#!/usr/bin/env python\nimport pytest\nraise SystemExit(pytest.main())\n")
        (home / "bin" / name).chmod(0o755)
    for distribution in _pytest_distributions():
        # A system's packages may come without a list of their files.
        tops = {file.parts[0] for file in distribution.files or ()} | {distribution.name.lower()}
        tops |= {"_pytest", "py.py"} if distribution.name == "pytest" else set()
        for top in tops - {"..", "__pycache__"}:
            source = Path(str(distribution.locate_file(top)))
            if source.is_dir():
                shutil.copytree(source, site / top, dirs_exist_ok=True)
            elif source.is_file():
                shutil.copy2(source, site / top)
    _warm_up(home)


def _warm_up(home: Path) -> None:
    """Run pytest once, to check the copy and to write the bytecode that the read-only sandbox could not."""
    with temporary_folder() as folder:
        Path(folder, "pytest.ini").touch()
        Path(folder, "test_warm.py").write_text("def test_warm():\n    assert [1] == [2]\n")
        command = [str(home / "bin/python"), "-I", "-m", "pytest", "-q"]
        variables = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, check=False)
    if "1 failed" not in done.stdout:
        cause = (done.stderr or done.stdout).strip().rpartition("\n")[2]
        raise UsageError(f"cannot set up pytest for the sandbox: {cause}", "reinstall pytest beside crewboard")
