"""Does the project run? It has the promised files, installs from its manifest and comes up, and its pages open."""

import json
import re
import shlex
from collections.abc import Collection
from fnmatch import fnmatch
from typing import Any

from crewboard import Context, Finding, Outcome

from .._files import is_test_file, original_paths, text_of, visible_tasks
from .._outcomes import MOST_FINDINGS, point_key
from .._pages import pages_of
from .._plan import files_of, spec_of, what_was_asked
from .._work_items import is_for_the_tester

_NOTHING_TO_TRY = "the project has nothing for it to try"
_SUPPLIED_LATER = {"README.md", "pyproject.toml"}
_READS_PORT = re.compile(r"""\$\{?PORT\b|["']PORT["']|\.PORT\b""")
_NO_SOCKETS = "this sandbox allows no local server; on Linux, install bubblewrap"
_NO_BROWSER = 127
_MOST_PAGES = 5
_SECONDS = 150


def has_promised_files(context: Context) -> Outcome:
    """Each new file that the spec names exists, if it is the task's to write."""
    item = context.item if isinstance(context.item, dict) else {}
    own = {pattern.replace("\\", "") for pattern in item.get("code", ())}
    exempt = original_paths(context) | (set() if context.project.is_repository else _SUPPLIED_LATER)
    promised = [path for path in files_of(context) if f"/{path}" in own and path not in exempt]
    present = {*context.paths(), *exempt}
    missing = [
        path
        for path in promised
        if not is_for_the_tester(path, context)
        if not any(each == path or each.startswith(f"{path.rstrip('/')}/") or fnmatch(each, path) for each in present)
    ]
    template = "The spec promises {}, and there is no such file. Write it, or make it with a command. Do not ignore it."
    return Outcome([Finding(message=template.format(path), subject=path, contestable=True) for path in missing])


def installs(context: Context) -> Outcome:
    """A new project's set-up works in a fresh folder, from what its manifest declares."""
    command = context.set_up() if _is_last_item(context) else ""
    return Outcome(summary=f"`{command}` works in a fresh folder") if command else Outcome(not_run=_NOTHING_TO_TRY)


def starts(context: Context) -> Outcome:
    """The project's `start` comes up: a server answers on `$PORT`, and any other program exits with 0."""
    if not (command := context.project.start) or not _is_last_item(context):
        return Outcome(not_run=_NOTHING_TO_TRY)
    if context.project.is_repository and (reason := _known_not_to_start(context)):
        return Outcome(not_run=reason)
    start = _start(context, command)
    fault = _fault(context, start)
    if fault and start["port"] is None and (_is_a_server(context) or "not permitted" in start["output"].lower()):
        return Outcome(not_run=_NO_SOCKETS)
    if not fault:
        return Outcome(summary=f"`{command}` {'answers on $PORT' if start['answers'] else 'exits with 0'}")
    if context.project.is_repository and (before := _fault(context, _start(context, command, visible_tasks(context)))):
        return Outcome(not_run=f"before the change too, `{command}` {before}")
    output = re.sub(r"(?<=process \[)\d+|\d\d:\d\d:\d\d", "", start["output"])
    message = f"The project does not come up: `{command}` {fault}.\n{output}".strip()
    return Outcome([Finding(message=message, key=point_key(command, fault), contestable=True)])


def opens_pages(context: Context) -> Outcome:
    """A new project's web pages open in a browser, with no uncaught error and no missing local asset."""
    if context.project.is_repository or not _is_last_item(context):
        return Outcome(not_run=_NOTHING_TO_TRY)
    pages, options = _pages_to_open(context)
    if not pages:
        return Outcome(not_run=_NOTHING_TO_TRY)
    if options is None:
        return Outcome(not_run=_NO_SOCKETS)
    findings, pictures, remarks = [], {}, []
    for page in pages[:_MOST_PAGES]:
        command = ["browse", *options, page]
        ran = context.run([*command, "--screenshot", "../report/page.png"], timeout=_SECONDS)
        if ran.exit_code == _NO_BROWSER:
            return Outcome(not_run=ran.output.strip())
        if "page.png" in ran.reports:
            pictures[page] = ran.reports["page.png"]
        remarks += [("not run", f"{page}: {line}") for line in ran.output.splitlines() if line.startswith("not loaded")]
        if ran.exit_code:
            seen = "It did not finish loading." if ran.timed_out else ran.output.strip()[:1200]
            findings.append(Finding(message=f"The page fails in a browser (`{shlex.join(command)}`):\n{seen}"))
    remarks += [("not run", f"{page} was not opened") for page in pages[_MOST_PAGES:]]
    summary = f"opened {', '.join(pages[:_MOST_PAGES])} in Chromium"
    return Outcome(findings[:MOST_FINDINGS], summary, attention=remarks, pictures=pictures)


def _pages_to_open(context: Context) -> tuple[list[str], list[str] | None]:
    """Choose the pages as the user would meet them, and the options of `browse`, which are None if it cannot run."""
    pages, command = pages_of(context), context.project.start
    if not command:
        readme = text_of(context, "README.md") or ""
        is_opened_from_disk = any(page in readme for page in pages) and not re.search(r"(?i)http|serv", readme)
        return pages, ["--as-file"] * is_opened_from_disk
    start = _start(context, command)
    if start["port"] is None and _is_a_server(context):
        return pages, None
    if start["answers"]:
        return ["/"] if start["is_a_page"] else _served(pages), ["--start", command]
    return [*pages, *(path for path in start["new_pages"] if path not in pages)], ["--start", command, "--as-file"]


def _served(pages: list[str]) -> list[str]:
    """Keep the pages in the root, as only their addresses on the server can be guessed."""
    return [page for page in pages if "/" not in page]


def _is_last_item(context: Context) -> bool:
    """Tell whether this is the last work item, which alone has the project's entry point and manifest."""
    parts = spec_of(context).get("parts") or [context.item]
    return not isinstance(context.item, dict) or context.item["name"] == parts[-1]["name"]


def _start(context: Context, command: str, without: Collection[str] = ()) -> dict[str, Any]:
    words = ["crew-start", command, *["--server"] * _is_a_server(context)]
    ran = context.run(words, without=without, timeout=_SECONDS)
    try:
        return dict(json.loads(ran.output.splitlines()[-1]))
    except (ValueError, IndexError):
        lost: dict[str, Any] = {"port": 0, "answers": False, "is_a_page": False, "status": None, "new_pages": []}
        return lost | {"exit_code": ran.exit_code or 1, "output": ran.output[-500:]}


def _fault(context: Context, start: dict[str, Any]) -> str:
    if start["answers"]:
        return f"answers GET / with HTTP {start['status']}" if (start["status"] or 0) >= 500 else ""
    if start["exit_code"] is None:
        return f"neither answers on $PORT nor ends within {start['seconds']} s"
    if start["exit_code"]:
        return f"exits with {start['exit_code']}"
    return "ends, and nothing answers on $PORT" if _is_a_server(context) else ""


def _is_a_server(context: Context) -> bool:
    """Tell whether the command, the spec or a new project's code speaks of the variable PORT."""
    said = [context.project.start or "", what_was_asked(context)]
    if not context.project.is_repository:
        sources = [path for path in context.paths() if path.endswith(context.project.toolchain.extensions)]
        said += [text_of(context, path) or "" for path in sources if not is_test_file(context, path)]
    return any(map(_READS_PORT.search, said))


def _known_not_to_start(context: Context) -> str:
    """Return an earlier check's report that the old code does not start either, as finding out takes a minute."""
    results = [each for each in context.board() if each.kind == "check" and each.task == context.task]
    return next((each.not_run for each in results if each.not_run.startswith("before the change too")), "")
