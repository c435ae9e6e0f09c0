"""The environment that puts a probe into whichever test runner a command calls, and tells it which tests to run."""

import json
import os
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from .changed_lines import Watched
from .environment import INSIDE, Environment, cached, real_python
from .reports import JUNIT
from .sandbox import ROOT
from .tree import Tree

_PROBES = INSIDE / "probes"
_SHIMMED = ("python", "python3", "pytest", "py.test", "coverage", "django-admin", "tox", "nox", "node", "cargo", "go")
_MOST_TARGET_BYTES = 50_000


def probe_environment(
    under: Environment,
    tree: Tree,
    *,
    key: str,
    patience: float,
    targets: Sequence[str],
    skipped: Collection[str],
    has_reporter: bool,
    order: int,
    watched: Watched,
) -> Environment:
    """Offer every probe, as `make test` may call any runner. This blocks, and the result is laid over `under`.

    One test may take `patience` seconds. The linters in `skipped` succeed without running. With `has_reporter`, the
    command names a reporter for `node --test`.
    """
    # JSON would escape ROOT, so the key stands in for it until the settings are written.
    folders = {"root": f"{key}/workspace", "report": f"{key}/report"}
    settings = {"key": key, **folders, "patience": patience, "targets": _shortened_targets(targets)}
    settings |= {"order": order, "watched": watched}
    node = {"--require": "preload.cjs"} | ({} if has_reporter else {"--test-reporter": "node-test.cjs"})
    node_options = " ".join(
        f"{option}={json.dumps(str(_PROBES / 'crew-node' / name), ensure_ascii=False)}" for option, name in node.items()
    )
    src_layout = "src/__init__.py" not in tree and any(path.startswith("src/") for path in tree)
    imports = (_PROBES, *[Path("src")] * src_layout)
    variables = {
        "CREW_PROBE": json.dumps(settings).replace(f"{key}/", f"{ROOT}/"),
        "CREW_JUNIT": f"{ROOT}/report/{JUNIT}",
        "PYTEST_PLUGINS": "crew_probe.for_pytest",
        "NODE_OPTIONS": f"{node_options} {under.variables.get('NODE_OPTIONS', '')}".strip(),
        # The rest is for the shim.
        "CREW_PROBES": str(_PROBES),
        "CREW_PYTHON": str(real_python()),
        "CREW_IMPORTS": os.pathsep.join(str(Path(ROOT, "workspace", each)) for each in imports + under.python_path),
        "CREW_NODE_OPTIONS": node_options,
        "CREW_SKIP": "".join(f"|{name}|" for name in skipped),
    }
    shims = _shims(under, {*_SHIMMED, *(name.split()[0] for name in skipped)})
    return Environment((_PROBES, shims), under.hidden, (shims,), imports, variables=variables)


def _shortened_targets(targets: Sequence[str]) -> list[str]:
    """Widen the targets to their files, or to the whole suite, until they fit into a variable."""
    choices = (list(targets), list(dict.fromkeys(target.partition("::")[0] for target in targets)))
    return next((choice for choice in choices if len(json.dumps(choice)) <= _MOST_TARGET_BYTES), [])


def _shims(under: Environment, names: set[str]) -> Path:
    """Return a folder with the shim under each of these names. A program that is missing must still look missing."""
    present = sorted(name for name in names if shutil.which(name, path=under.search_path))
    script = (_PROBES / "shim.sh").read_text("utf-8")

    def build(folder: Path) -> None:
        (folder / "crew-shim").write_text(script, "utf-8")
        (folder / "crew-shim").chmod(0o755)
        for name in present:
            (folder / name).symlink_to("crew-shim")

    return cached("shims", "\n".join([*present, script]), build)
