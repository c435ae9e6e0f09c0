"""Hooks for every Python process of a test command. Each waits until its module is imported, so start-up stays fast."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # Importing `typing` would take longer than all the rest.
if TYPE_CHECKING:
    from typing import Any

_PROBES = __file__.rsplit(os.sep, 2)[0]


def install() -> None:
    for name, hook in _HOOKS.items():
        if name in sys.modules:  # A .pth file has imported it.
            hook(sys.modules[name])
    sys.meta_path.insert(0, _AfterImport)
    if '"watched": {"' in os.environ["CREW_PROBE"]:
        from . import reach

        reach.install()


class _AfterImport:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        hook = _HOOKS.get(name)
        if not hook or "CREW_PROBE" not in os.environ or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def exec_module(module: Any) -> None:
            execute(module)
            if module.__name__ == name:
                hook(module)

        loader.exec_module = exec_module
        return spec


def _watch_unittest(_module: Any) -> None:
    from . import for_unittest

    for_unittest.install()


def _pass_probe_on(subprocess: Any) -> None:
    """Put the probe back into an environment that a launcher such as tox has made afresh, and note each process."""
    start = subprocess.Popen.__init__

    def start_with_probe(self: Any, *arguments: Any, **options: Any) -> None:
        if options.get("env") is not None and "CREW_PROBE" in os.environ:
            ours = {name: os.environ[name] for name in ("CREW_PROBE", "PYTEST_PLUGINS") if name in os.environ}
            imports = os.pathsep.join(filter(None, [_PROBES, options["env"].get("PYTHONPATH")]))
            options["env"] = {**options["env"], **ours, "PYTHONPATH": imports}
        if reach := sys.modules.get(f"{__package__}.reach"):
            reach.note_process(arguments[0] if arguments else options.get("args"))
        start(self, *arguments, **options)

    subprocess.Popen.__init__ = start_with_probe


_HOOKS = {"subprocess": _pass_probe_on, "unittest": _watch_unittest}
