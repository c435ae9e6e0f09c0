"""The sandbox fitted out for one project: its history, ignored files, environment, settings and set-up."""

import asyncio
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..board.messages import Repository
from .environment import Environment, Service
from .extras import Extras, Lister, Listing, too_large, top_most
from .history import History, exclusions, read_history
from .ignoring import MODULES
from .mirror import Entry, Link
from .pool import CheckoutPool
from .programs import named_programs
from .project_settings import ProjectSettings
from .sandbox import Sandbox
from .services import service_environment
from .set_up import SetUp, SetUpResult
from .snapshots import unjournalled
from .toolchain import simple_commands, toolchain_for
from .tox import offline_tox
from .tree import Tree
from .virtual_environments import USUAL_NAMES, activated, files_of, first_usable

_INSTALLS_FOR_PYTHON = re.compile(r"\b(pip|python|uv|poetry|pdm|pipenv)[\d.]*\b")
_MOST_NAMED = 10


class ProjectSandbox:
    """Builds the sandbox for one project. The constructor reads the project's folder, and so blocks.

    Without that folder, a checkout holds only its tree. `command_lines` are the project's commands, and `folder` is
    where in the project its tests run.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        repo: Repository | None,
        base: Tree,
        settings: ProjectSettings,
        command_lines: Sequence[str] = (),
        folder: str = "",
    ) -> None:
        self._repo, self._base, self._settings, self._folder = repo, base, settings, folder
        self._root = root = Path(repo.path) if repo and Path(repo.path).is_dir() else None
        self._pool = CheckoutPool()
        self.notices: list[str] = []
        """What the user should know about how a checkout differs from their folder."""
        self._empty_folders: list[str] = []
        self._history, self._ignored = self._read_folder(root, repo) if root and repo else (History(), {})
        self._venv = self._own_venv(root, command_lines) if root else None

        services = [line for each in settings.services.values() for line in (each.start, each.ready)]
        programs = named_programs([*command_lines, *services], sandbox.environment, root)
        quota = replace(sandbox.quota, memory=settings.memory or sandbox.quota.memory)
        plain = replace(sandbox, environment=sandbox.environment.over(programs), quota=quota, pool=self._pool)
        variables = {name: value for name, value in settings.variables.items() if name != "PYTHONPATH"}
        self._plain = plain.using(Environment(readable=self._history.objects, variables=variables))
        self.sandbox = self._sandbox_with(self._own_environment(), self._ignored)
        """The sandbox for all of the project's commands. A set-up replaces it."""

    @property
    def own_python(self) -> Path | None:
        """The interpreter of the project's own virtual environment, if it has one."""
        return self._venv / "bin/python" if self._venv else None

    @property
    def has_environment(self) -> bool:
        """Tell whether the project's owner has installed packages for its main language."""
        prefix = f"{self._folder}/" if self._folder else ""
        installer = toolchain_for(path.removeprefix(prefix) for path in self._base if path.startswith(prefix)).installer
        names = ["vendor", MODULES] if installer == "npm" else ["vendor"]
        installed = any(place + name in self._ignored for name in names for place in (prefix, ""))
        return installed or (installer == "pip" and self._venv is not None)

    def is_set_up(self, command: str) -> bool:
        """Tell whether the cache holds what this command makes, so that `set_up` would run nothing."""
        return self._set_up(command).is_done

    async def set_up(self, command: str) -> None:
        """Run a set-up command, or take its result from the cache, and use that from now on. Raises `Pause`."""
        set_up = self._set_up(command)
        made = await set_up.ensure()
        self.sandbox = await asyncio.to_thread(self._sandbox_after, set_up, made)

    def close(self) -> None:
        """Remove the checkouts. One that is still in use is removed when its command ends."""
        self._pool.close()

    def _read_folder(self, root: Path, repo: Repository) -> tuple[History, dict[str, Listing]]:
        history = read_history(root, set(repo.withheld), repo.commit)
        if history.problem:
            self.notices.append(f"The checkout has no git history: {history.problem}")
        lister = Lister(root, str(root), withheld=set(repo.withheld))
        ignored, self._empty_folders = unjournalled(root, self._base)
        listings = {top: lister.listing(top) for top in top_most([*repo.ignored, *ignored])}
        return history, self._without_oversized(root, listings)

    def _without_oversized(self, root: Path, listings: Mapping[str, Listing]) -> dict[str, Listing]:
        """Leave out what is too large to copy. Installed packages are linked instead, and so are read-only."""
        fitting = {top: listing for top, listing in listings.items() if listing.entries}
        for top in too_large(fitting):
            if Path(top).name == MODULES:
                fitting[top] = Listing({top: Link(str(root / top))}, environments=[root / top])
            else:
                del fitting[top]
                self.notices.append(f"Left out of the checkout: {top} (it is ignored, and too large to copy)")
        return fitting

    def _own_venv(self, root: Path, command_lines: Sequence[str]) -> Path | None:
        """Find the project's virtual environment. One elsewhere counts if a command calls it by an absolute path."""
        programs = (words[0] for line in command_lines for words in simple_commands(line))
        named = [Path(program).parent.parent for program in programs if program.startswith("/")]
        return first_usable([*named, *self._venv_places(root, self._ignored)])

    def _venv_places(self, root: Path, listings: Mapping[str, Listing]) -> list[Path]:
        homes = [root / self._folder, root]
        others = [venv for each in listings.values() for venv in each.environments if venv.parent in homes]
        return [*(home / name for home in homes for name in USUAL_NAMES), *others]

    def _own_environment(self) -> Environment:
        return self._python(self._venv, self._root, self._root) if self._root else Environment()

    def _python(self, venv: Path | None, root: Path, origin: Path) -> Environment:
        """Use a virtual environment, and those that tox has made under `root`. Both were installed at `origin`."""
        sources = [*self._source_folders(), Path(self._folder)]
        python = activated(venv, origin, self._base, sources) if venv else Environment()
        return python.over(offline_tox(root / self._folder / ".tox", venv, origin, self._base))

    def _source_folders(self) -> list[Path]:
        source = Path(self._folder, "src")
        has_layout = f"{source}/__init__.py" not in self._base and any(p.startswith(f"{source}/") for p in self._base)
        return [source] if has_layout and self._repo else []

    def _sandbox_with(self, installed: Environment, listings: Mapping[str, Listing]) -> Sandbox:
        settings = self._settings
        entries = {path: entry for listing in listings.values() for path, entry in listing.entries.items()}
        linked = [folder for listing in listings.values() for folder in listing.environments]
        declared = map(Path, filter(None, settings.variables.get("PYTHONPATH", "").split(os.pathsep)))
        project = Environment(
            readable=tuple(path for each in linked for path in (files_of(each) if first_usable([each]) else [each])),
            python_path=(*declared, *self._source_folders()),
        )
        services = service_environment(Service(name, **each.model_dump()) for name, each in settings.services.items())
        environment = project.over(services).over(installed).over(self._plain.environment)
        if self._venv:  # It may have been made to see the packages of the Python that crewboard runs on.
            environment = replace(environment, hidden=())
        return replace(self._plain, environment=environment, extras=self._extras(entries, listings))

    def _extras(self, entries: Mapping[str, Entry], tops: Iterable[str]) -> Extras:
        git = self._history.entries and self._history.entries | exclusions(tops)
        return Extras(
            {**dict.fromkeys(self._empty_folders), **entries, **git}, tuple(tops), self._repo.path if self._repo else ""
        )

    def _set_up(self, command: str) -> SetUp:
        """Prepare a set-up that starts from what a fresh clone has, so that ignored files do not affect its result."""
        settings: dict[str, Entry] = {}
        if self._root and self._repo:
            lister = Lister(self._root, str(self._root), with_secrets=True)
            for path in self._repo.withheld:
                settings |= lister.listing(path).entries if Path(path).name == ".npmrc" else {}
        is_python = self._venv is None and any(path.endswith(".py") for path in self._base)
        return SetUp(
            replace(self._plain, extras=self._extras(settings, settings)),
            self._base,
            self._repo.path if self._repo else "",
            command,
            with_python=is_python or bool(_INSTALLS_FOR_PYTHON.search(command)),
        )

    def _sandbox_after(self, set_up: SetUp, made: SetUpResult) -> Sandbox:
        lister = Lister(set_up.files, made.origin, with_secrets=True)
        listings = self._without_oversized(set_up.files, {top: lister.listing(top) for top in made.new})
        replaced = tuple(f"{top}/" for top in listings)
        kept = {top: listing for top, listing in self._ignored.items() if not f"{top}/".startswith(replaced)}
        if made.changed:
            names = ", ".join(made.changed[:_MOST_NAMED])
            self.notices.append(f"The set-up changed files of the project, and those changes are not kept: {names}")
        venv = first_usable([*self._venv_places(set_up.files, listings), set_up.prefix])
        python = self._python(venv, set_up.files, Path(made.origin)) if venv else self._own_environment()
        # A virtual environment that the command made in the checkout is where it installed, so its Python comes first.
        installed = python.over(set_up.environment()) if venv else set_up.environment().over(python)
        return self._sandbox_with(installed, kept | listings)
