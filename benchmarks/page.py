"""How long the report of a run of 5,000 messages takes to open in Chromium."""

import shutil
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from crewboard.report import find_run, open_board

from . import long_run, ways
from .endpoint import Endpoint
from .figures import Figure, require
from .processes import CREW, Child, run

TASKS, STEPS = 55, 45
REPEATS = 5
_OFFLINE = ("disable-background-networking", "disable-component-update", "disable-sync", "disable-quic", "no-first-run")
_PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def measure(scratch: Path) -> Iterator[Figure]:
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        print("page: skipped, as there is no chromium on the PATH", file=sys.stderr)
        return
    with Child() as child, Endpoint(long_run.player) as endpoint:
        crew, out = long_run.chain(scratch, TASKS), scratch / "crew-output"
        child(ways.ours, long_run.request(STEPS), endpoint.url, crew=crew, out=out, limits=long_run.LIMITS)
    folder = find_run(out, None)
    messages, report = len(open_board(folder).messages), folder / "report.html"
    require(messages >= 5000, f"the run has only {messages} messages")

    timings = []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=[f"--{flag}" for flag in _OFFLINE])
        for _ in range(REPEATS):
            page = browser.new_page(offline=True)
            began = time.monotonic()
            page.goto(report.as_uri())
            page.evaluate(_PAINTED)
            timings.append(time.monotonic() - began)
            page.close()
        browser.close()
    detail = f"{messages:,} messages, {report.stat().st_size / 1e6:.1f} MB; the slowest took {max(timings):.2f} s"
    yield Figure("opening a long run's report", statistics.median(timings), "{:.2f} s", ("<=", 2), detail)
    yield Figure("`crew log` of that run", run([*CREW, "log"], scratch).cpu, "{:.2f} s", detail="CPU")
