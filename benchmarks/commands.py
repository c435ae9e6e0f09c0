"""How long the commands that only look take, beside `import crewai`."""

import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from . import login, ways
from .endpoint import Endpoint
from .figures import Figure
from .processes import CREW, run

REPEATS = 5


def measure(scratch: Path) -> Iterator[Figure]:
    with Endpoint(login.software) as endpoint:
        run(ways.command("ours", login.REQUEST, endpoint.url), scratch)
    commands = {
        "import crewai": [sys.executable, "-c", "from benchmarks.stock_crew import quietly; quietly(); import crewai"],
        **{f"crew {words}": [*CREW, *words.split()] for words in ("--help", "runs", "show", "validate software")},
    }
    rounds = [{name: run(words, scratch).cpu for name, words in commands.items()} for _ in range(REPEATS)]
    cpu = {name: statistics.median(each[name] for each in rounds) for name in commands}
    yardstick = cpu.pop("import crewai")
    for name, seconds in cpu.items():
        detail = f"{seconds:.2f} s and {yardstick:.2f} s of CPU"
        yield Figure(f"`{name}` / `import crewai`", seconds / yardstick, "{:.3f}×", ("<=", 0.1), detail)
