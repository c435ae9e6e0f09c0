"""Finding the sources of a project that is installed as a copy, so that those are imported and the copy is not."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib.metadata import Distribution, distributions
from pathlib import Path

from .environment import Environment
from .tree import Tree

_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
_NAME = re.compile(r"""(?:^|setup\()[ \t]*name\s*=\s*["']?([\w.-]+)""", re.MULTILINE)
_RENAMED = "imports"
"""A folder beside the workspace, with a link for each package whose folder in the project has another name."""


def sources_of_copies(sites: Iterable[Path], origin: Path, tree: Tree) -> Environment:
    """Put on the import path the sources of each package that was installed from the project, then at `origin`."""
    roots: list[Path] = []
    links: dict[str, Path] = {}
    for distribution in _own_distributions(sites, origin, tree):
        for name, modules in _modules(distribution).items():
            if (source := _source(name, modules, tree)) is None:
                continue
            if posixpath.basename(source) == name:
                roots.append(Path(source).parent)
            else:
                roots.append(Path("..", _RENAMED))
                links[f"{_RENAMED}/{name}"] = Path("../workspace", source)
    return Environment(python_path=tuple(dict.fromkeys(roots)), links=links)


def _own_distributions(sites: Iterable[Path], origin: Path, tree: Tree) -> Iterator[Distribution]:
    """Yield those that were built in the project's folder, or that have the name which one of its manifests gives."""
    manifests = (tree.text_or_empty(path) for path in tree if posixpath.basename(path) in _MANIFESTS)
    names = {_normalized(name) for text in manifests for name in _NAME.findall(text)[:1]}
    built_here = re.compile(rf'"{re.escape(origin.as_uri())}["/]')
    for distribution in distributions(path=list(map(str, sites))):
        with suppress(OSError, ValueError):
            name = re.search(r"^Name: *(\S+)", distribution.read_text("METADATA") or "", re.MULTILINE)
            is_named = name and _normalized(name[1]) in names
            if is_named or built_here.search(distribution.read_text("direct_url.json") or ""):
                yield distribution


def _normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _modules(distribution: Distribution) -> dict[str, dict[str, bytes]]:
    """Map each top-level package or module to its Python files, by what follows its name in their paths."""
    tops: dict[str, dict[str, bytes]] = defaultdict(dict)
    for file in distribution.files or ():
        top = file.parts[0]
        if file.suffix == ".py" and top.removesuffix(".py").isidentifier():
            with suppress(OSError):
                tops[top][file.as_posix().removeprefix(top)] = file.read_binary()
    return tops


def _source(name: str, modules: Mapping[str, bytes], tree: Tree) -> str | None:
    """Find the file or folder that a top-level module or package was most likely copied from."""
    by_name: dict[str, list[str]] = defaultdict(list)
    for ending in modules:
        by_name[posixpath.basename(name + ending)].append(ending)
    present: Counter[str] = Counter()
    unchanged: Counter[str] = Counter()
    for path in tree:
        for ending in by_name.get(posixpath.basename(path), ()):
            if f"/{path}".endswith(ending):
                place = f"/{path}".removesuffix(ending).removeprefix("/")
                present[place] += 1
                unchanged[place] += bool(modules[ending]) and tree[path] == modules[ending]
    # The copy may be older than the sources, so only a folder of another name has to prove itself by its contents.
    named = [place for place in present if posixpath.basename(place) == name]
    places = named or [place for place in present if unchanged[place]]
    return max(places, key=lambda place: (present[place], unchanged[place], -place.count("/")), default=None)
