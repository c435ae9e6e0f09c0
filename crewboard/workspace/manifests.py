"""The packages that a new project declares in its manifests."""

import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .tree import Tree

_REQUIREMENTS = r"requirements[\w.-]*\.txt"
_NPM_TABLES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies", "overrides")
_PLAIN_STEP = re.compile(rf"(python3? -m )?pip3? install( -r {_REQUIREMENTS})+|npm (install|i)")
WITHOUT_SCRIPTS = (
    "export PIP_ONLY_BINARY=:all: npm_config_ignore_scripts=true npm_config_git=false npm_config_package_lock=false\n"
)
"""Shell lines that keep a set-up from running its packages' code, or fetching from where a lock file says."""


def declared_packages(tree: Tree, installer: str | None) -> list[str]:
    """List the requirements in the manifests at the root, as they are written. A malformed manifest declares none."""
    found: list[str] = []
    with suppress(ValueError, TypeError, AttributeError):
        found.extend(_for_pip(tree) if installer == "pip" else _for_npm(tree) if installer == "npm" else ())
    return found


def only_installs(command: str) -> bool:
    """Tell whether a set-up only fetches what the manifests declare, and so runs none of the project's own code."""
    return all(_PLAIN_STEP.fullmatch(step.strip()) for step in command.split("&&"))


def _for_pip(tree: Tree) -> Iterator[str]:
    for path in sorted(path for path in tree if re.fullmatch(_REQUIREMENTS, path)):
        lines = (re.split(r"(?:^|\s)#|;", line)[0].strip() for line in tree.text_or_empty(path).splitlines())
        yield from (line for line in lines if line and not re.fullmatch(rf"-r +{_REQUIREMENTS}", line))
    document = tomllib.loads(tree.text_or_empty("pyproject.toml"))
    project = document.get("project", {})
    groups = [*project.get("optional-dependencies", {}).values(), *document.get("dependency-groups", {}).values()]
    for group in (project.get("dependencies", ()), *groups):
        yield from (each.partition(";")[0] for each in group if isinstance(each, str))


def _for_npm(tree: Tree) -> Iterator[str]:
    document: dict[str, Any] = json.loads(tree.text_or_empty("package.json"))
    for table in _NPM_TABLES:
        for name, version in document.get(table, {}).items():
            yield name if version in ("", "*", "latest") else f"{name}@{version}"
