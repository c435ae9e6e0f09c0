"""Runs benchmarks, and prints each figure beside its target. Without names: all but the slow ones."""

import argparse
import os
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

from .figures import Unmeasurable, table
from .processes import Child, figures_of

SPEED = (
    "commands",
    "overhead",
    "latency",
    "tokens",
    "caching",
    "planning",
    "growth",
    "repository",
    "suite_runs",
    "verify",
    "checkout",
    "batch",
    "page",
)
SLOW = ("faults", "recall")
"""Programs with tables and options of their own."""
_KEPT = ("CREW_CACHE", "CREW_SANDBOX")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(SPEED)}; slow: {', '.join(SLOW)}")
    names = parser.parse_args().names or SPEED
    if unknown := [name for name in names if name not in SPEED + SLOW]:
        parser.error(f"there is no benchmark {unknown[0]!r}; there are {', '.join(SPEED + SLOW)}")
    for name in list(os.environ):
        if (name.startswith(("CREW_", "OPENAI_")) or name.endswith("_API_KEY")) and name not in _KEPT:
            del os.environ[name]
    # Without bytecode, every start would time the compiler.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    figures, failed = [], False
    for name in names:
        began = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="crew-bench-") as scratch:
            os.environ["CREW_HOME"] = scratch
            try:
                if name in SLOW:
                    sys.argv = [name]
                    import_module(f"{__package__}.{name}").main()
                else:
                    with Child() as child:
                        figures += child(figures_of, name, Path(scratch))
            except Unmeasurable as error:
                failed = True
                print(f"error: {name} was not measured: {error}", file=sys.stderr)
        print(f"{name}: {time.monotonic() - began:.0f} s", file=sys.stderr)
    if figures:
        print(table(figures))
    sys.exit(failed)


if __name__ == "__main__":
    main()
