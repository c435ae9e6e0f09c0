"""The two programs that crewboard puts on the sandbox's PATH: `crew-start`, and `browse` if there is a browser."""

import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

from .environment import INSIDE, Environment, cached, real_python

_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_PLAYWRIGHT = ("playwright", "greenlet", "pyee", "typing_extensions")
_READ_BY_BROWSERS = ("/etc/fonts", "/etc/chromium", "/etc/chromium.d", "/var/cache/fontconfig")
_NO_BROWSER = "there is no browser; install Chromium, and run: pip install 'crewboard[browser]'"


def own_programs() -> Environment:
    browser, modules = _browser(), _playwright()
    scripts = {"crew-start": INSIDE / "starting.py", "browse": INSIDE / "browse.py"}

    def build(folder: Path) -> None:
        # Only `browse` sees Playwright, so that no project's code can come to rely on it.
        for part in ("bin", "lib"):
            (folder / part).mkdir()
        for script in scripts.values():
            shutil.copyfile(script, folder / "lib" / script.name)
        for module in modules:
            (folder / "lib" / module.name).symlink_to(module)
        python = f'PYTHONPATH="${{0%/*}}/../lib" exec {shlex.quote(str(real_python()))} -S'
        for name, script in scripts.items():
            line = f'CREW_PYTHONPATH="$PYTHONPATH" {python} "${{0%/*}}/../lib/{script.name}" "$@"'
            if name == "browse" and not (browser and modules):
                line = f"echo {shlex.quote(_NO_BROWSER)}; exit 127"
            (folder / "bin" / name).write_text(f"#!/bin/sh\n{line}\n", "utf-8")
            (folder / "bin" / name).chmod(0o755)

    sources = [each.read_bytes() for each in (Path(__file__), *scripts.values())]
    folder = cached("programs", repr([real_python(), browser, modules, sources]), build)
    needed = [browser, browser.resolve().parent, *map(Path, _READ_BY_BROWSERS), *modules] if browser else []
    return Environment(
        readable=(folder, *(path for path in needed if path == browser or _is_public(path))),
        path=(folder / "bin",),
        variables={"CHROMIUM": str(browser)} if browser else {},
    )


def _browser() -> Path | None:
    found = next(filter(None, map(shutil.which, _BROWSERS)), None)
    return Path(found).absolute() if found else None


def _playwright() -> list[Path]:
    """List the files and folders of Playwright and what its releases import, or none if it is not installed."""
    origins = [Path(spec.origin) for spec in map(find_spec, _PLAYWRIGHT) if spec and spec.origin]
    return [each.parent if each.name == "__init__.py" else each for each in origins if find_spec("playwright")]


def _is_public(folder: Path) -> bool:
    """Tell whether a folder is safe to expose in the sandbox, as a browser may lie among the user's own files."""
    return not Path.home().is_relative_to(folder) and folder.name not in ("bin", "Downloads")
