"""Ten times the messages, files or runs, in a warm process, where start-up cannot hide how the cost grows."""

import asyncio
import gc
import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from . import long_run, ways
from .batch import ONE_TASK
from .endpoint import Endpoint, Player
from .figures import Figure, require
from .processes import Child, cpu_of
from .repository import make_repository

REPEATS = 3
Work = Callable[[str], None]
"""Takes the endpoint's address."""


def measure(scratch: Path) -> Iterator[Figure]:
    note, out = scratch / "note.yaml", scratch / "out"
    note.write_text(ONE_TASK, "utf-8")

    def messages(tasks: int, steps: int) -> Work:
        crew = long_run.chain(scratch, tasks)
        return partial(ways.ours, long_run.request(steps), crew=crew, out=out, limits=long_run.LIMITS)

    def files(size: int) -> Work:
        return partial(ways.ours, "Describe the totals", crew=note, out=out, repo=make_repository(scratch, size))

    cases: dict[str, tuple[Player, Work, Work]] = {
        "40 tasks / 4": (long_run.player, messages(4, long_run.STEPS), messages(40, long_run.STEPS)),
        "200 steps in one turn / 20": (long_run.player, messages(1, 20), messages(1, 200)),
        "300 steps in one turn / 30": (long_run.player, messages(1, 30), messages(1, 300)),
        "5,000 files / 500, one text task": (lambda _: "They add up amounts.", files(500), files(5000)),
        "100 runs at once / 10": (lambda _: "Done.", partial(_runs, 10, note), partial(_runs, 100, note)),
    }
    with Child() as child:
        for name, (player, *works) in cases.items():
            with Endpoint(player) as endpoint:
                child(works[0], endpoint.url)
                timings = [[child(cpu_of, work, endpoint.url) for work in works] for _ in range(REPEATS)]
                small, large = map(min, zip(*timings, strict=True))
                target = ("<=", 11 if "steps" in name else 12)
                yield Figure(f"CPU, {name}", large / small, "{:.1f}×", target, f"{large:.2f} s and {small:.2f} s")
                if "steps" in name:
                    small, large = (_journal_bytes(child, work, endpoint.url, out) / 1e3 for work in works)
                    yield Figure(
                        f"journal, {name}", large / small, "{:.1f}×", target, f"{large:.0f} and {small:.0f} kB"
                    )
                small, large = (child(_heap_of, work, endpoint.url) / 1e6 for work in works)
                yield Figure(f"heap, {name}", large / small, "{:.1f}×", ("<=", 12), f"{large:.1f} and {small:.1f} MB")


def _journal_bytes(child: Child, work: Work, url: str, out: Path) -> int:
    earlier = set(out.iterdir())
    child(work, url)
    (folder,) = set(out.iterdir()) - earlier
    return (folder / "journal.sqlite").stat().st_size


def _runs(runs: int, crew: Path, url: str) -> None:
    from crewboard.api.batch import batch_async

    with tempfile.TemporaryDirectory(dir=crew.parent) as out:
        requests = [f"Write note {number}" for number in range(runs)]
        done = asyncio.run(batch_async(requests, concurrency=runs, crew=crew, base_url=url, model=ways.MODEL, out=out))
    require(done.status == "accepted", f"the batch ended {done.status}")


def _heap_of(work: Work, url: str) -> int:
    """The most bytes that Python held for it at one time."""
    gc.collect()
    tracemalloc.start()
    try:
        work(url)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
