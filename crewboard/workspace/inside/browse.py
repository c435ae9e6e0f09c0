"""Open a page in headless Chromium, and perhaps drive it.

Exits with 1 after an uncaught error, a missing local asset or a failing step, and with 127 if there is no browser.
"""

import argparse
import os
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from playwright.sync_api import Error, Page, Request, expect, sync_playwright
from starting import free_port, started  # type: ignore[import-not-found]

NO_BROWSER = 127
_ASSETS = {"document", "stylesheet", "script", "image", "font", "media", "manifest"}
_SETTLING_MILLISECONDS = 500
_TEXT_SHOWN = 1000


class _Files(SimpleHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def site(command: str, *, as_file: bool) -> Iterator[str]:
    """Yield the address of the project's own server or, if it has none, of its files."""
    with ExitStack() as stack:
        start = stack.enter_context(started(command, is_a_server=False)) if command else None
        if start and not start.answers and start.exit_code != 0:
            sys.exit(f"`{command}` did not come up:\n{start.output}")
        if start and start.answers:
            yield f"http://localhost:{start.port}"
        elif as_file or not free_port():
            yield Path.cwd().as_uri()
        else:
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), partial(_Files, directory=".")))
            threading.Thread(target=server.serve_forever, daemon=True).start()
            yield f"http://127.0.0.1:{server.server_port}"


def watch(page: Page, root: str) -> tuple[list[str], list[str]]:
    """Return two lists that fill as the page runs: its faults, and what is only worth knowing."""
    faults: list[str] = []
    remarks: list[str] = []

    def missed(request: Request, why: str) -> None:
        is_local = request.url.startswith((root, "file:"))
        is_data_file = request.resource_type in ("fetch", "xhr") and "." in urlsplit(request.url).path.split("/")[-1]
        if not is_local:
            remarks.append(f"not loaded, as there is no network here: {request.url}")
        elif "ABORTED" not in why and not request.url.endswith("/favicon.ico"):
            is_needed = request.resource_type in _ASSETS or is_data_file
            (faults if is_needed else remarks).append(f"could not load {request.url}: {why}")

    page.on("pageerror", lambda error: faults.append(f"uncaught {(error.stack or error.message)[:500]}"))
    page.on("requestfailed", lambda request: missed(request, request.failure or ""))
    page.on("response", lambda answer: None if answer.status < 400 else missed(answer.request, f"HTTP {answer.status}"))
    page.on("console", lambda said: remarks.append(f"console {said.type}: {said.text[:300]}"))
    return faults, remarks


def visit(page: Page, root: str, options: argparse.Namespace) -> int:
    faults, remarks = watch(page, root)
    page.set_default_timeout(5000)
    try:
        page.goto(f"{root}/{quote(options.page.lstrip('/'), safe='/?=&#%')}", timeout=30_000)
        page.wait_for_timeout(_SETTLING_MILLISECONDS)
        exec(options.steps, {"page": page, "expect": expect})
        page.wait_for_timeout(_SETTLING_MILLISECONDS / 5)
    except Exception as error:
        lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == "<string>"]
        faults.append(f"{f'line {lines[0]} of the steps: ' if lines else ''}{type(error).__name__}: {error}")
    with suppress(Error):
        if options.screenshot:
            page.screenshot(path=options.screenshot, timeout=15_000)
        if not (options.steps or faults):
            remarks.append(f"text: {' '.join(page.inner_text('body').split())[:_TEXT_SHOWN]}")
    for line in dict.fromkeys([*faults, *(each for each in remarks if "Failed to load resource" not in each)]):
        print(line.replace(f"{root}/", ""))
    return 1 if faults else 0


def main() -> int:
    parser = argparse.ArgumentParser("browse", description=__doc__)
    parser.add_argument("page", help="an HTML file or, with --start, a path on the server")
    parser.add_argument("steps", nargs="?", default="", help="Python, with Playwright's `page` and `expect`")
    parser.add_argument("--start", default="", metavar="COMMAND", help="starts the server on $PORT, or makes the file")
    parser.add_argument("--as-file", action="store_true", help="open the file from the disk, and not through a server")
    parser.add_argument("--screenshot", metavar="FILE")
    options = parser.parse_intermixed_args()
    with sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=os.environ["CHROMIUM"])
        except Error as error:
            print(
                f"Chromium does not start in this sandbox ({error.message.splitlines()[0][:200]}); it needs bubblewrap"
            )
            return NO_BROWSER
        with site(options.start, as_file=options.as_file) as root:
            return visit(browser.new_page(), root, options)


if __name__ == "__main__":
    sys.exit(main())
