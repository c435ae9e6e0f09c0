"""A run's outcome in a few lines: the end of `crew kickoff`, and all of `crew show`."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from rich.text import Text

from ..errors import CrewError
from ..report.next_steps import Commands, advice, nearby, next_steps
from ..report.words import FAULTS, counted, duration, grounds, money, one_line, plain, rounded, tally, tokens, verdict
from .terminal import STATUSES, Terminal

SHOWN = 5
"""The end of a run shows this many items of a long list."""


def print_ending(
    summary: Mapping[str, Any],
    folder: Path | None,
    *,
    whole: bool = False,
    altered: Mapping[str, str] | None = None,
    database: str | None = None,
) -> None:
    """Print the result, if it is a text, then the verdict and what to type next. `whole` cuts no list short.

    For a cluster's run, `database` is its address.
    """
    terminal = Terminal()
    if summary["result"]:
        terminal.say("", plain(summary["result"]).rstrip())
    mark, colour = STATUSES[summary["status"]]
    title = Text.assemble((f"{mark} {verdict(summary).capitalize()}", f"bold {colour}"), "  ")
    terminal.say("", terminal.hanging_indent(title, Text(grounds(summary))), "")
    if altered:
        warning = "  artifacts/ is no longer what was accepted, and does not match its hashes:"
        paths = (f"    {change:<8}{one_line(path)}" for path, change in altered.items())
        terminal.say(Text(warning, "bold red"), *paths, "")
    previous = ""
    for label, body in _rows(summary, folder, whole, database):
        lead = Text.assemble((f"  {label if label != previous else '':<9} ", "dim"))
        # Paths and commands get copied, so they are not folded.
        copied = label in ("Next", "Folder", "Report", "Summary")
        terminal.say(
            lead + body
            if copied
            else terminal.hanging_indent(
                lead, body, lines=None if whole or label in ("Hint", "Question", "Assumed") else 2
            )
        )
        previous = label


def _rows(
    summary: Mapping[str, Any], folder: Path | None, whole: bool, database: str | None
) -> Iterator[tuple[str, Text]]:
    def some(label: str, rows: list[Text]) -> Iterator[tuple[str, Text]]:
        shown = rows if whole or len(rows) <= SHOWN + 1 else rows[:SHOWN]
        yield from ((label, row) for row in shown)
        if len(shown) < len(rows):
            yield label, Text(f"and {len(rows) - len(shown)} more, which crew show lists", "dim")

    if whole:
        yield "Run", Text(one_line(summary["id"]))
        if summary["request"]:
            yield "Request", Text(one_line(summary["request"], 600))
        setting = (
            f"{summary['crew']}, on {summary['model'] or 'no model'}, sandbox {summary['sandbox'] or 'not chosen'}"
        )
        yield "Crew", Text(one_line(setting))
    tests = summary["tests"]
    yield "Tests", Text(tally(tests), "red" if tests["failed"] else "green" if tests["passed"] else "")
    yield "Files", Text(_files(summary, folder, whole))
    disputes = [
        Text.assemble((f"{_outcome(dispute)}: ", "bold"), one_line(dispute["claim"])) for dispute in summary["disputes"]
    ]
    yield from some("Disputes", disputes or [Text("none")])
    # An overruled objection already stands among the disputes.
    points = [point for point in summary["attention"] if point["kind"] not in ("overruled", "assumption")]
    yield from some(
        "Look at", [Text.assemble((f"{point['kind']}: ", "yellow"), plain(point["text"])) for point in points]
    )
    yield from (("Assumed", Text(plain(each["text"]))) for each in summary["attention"] if each["kind"] == "assumption")
    yield "Spent", Text(_spent(summary))
    if folder:
        kept = folder / ("artifacts" if summary["status"] == "accepted" else "draft")
        yield "Folder", Text(plain(str(nearby(kept if kept.is_dir() else folder))))
        if summary["status"] != "running" and (folder / "report.html").is_file():
            yield "Report", Text(plain(str(nearby(folder / "report.html"))))
        if (folder / "SUMMARY.md").is_file():
            yield "Summary", Text(plain(str(nearby(folder / "SUMMARY.md"))))
    for question in summary["questions"]:
        for number, line in enumerate(plain(question["text"]).strip().split("\n")):
            yield "Question", Text(line, "" if number else "bold")
    if hint := advice(summary):
        yield "Hint", Text(one_line(hint, 2000))
    for command, _ in next_steps(summary, Commands(summary["id"], folder, database)):
        yield "Next", Text(command, "cyan")


def _outcome(dispute: Mapping[str, Any]) -> str:
    return FAULTS[dispute["at_fault"]] if dispute["arbiter"] else "no ruling"


def _files(summary: Mapping[str, Any], folder: Path | None, whole: bool) -> str:
    files = {**summary["files"], **dict.fromkeys(summary["deleted"])}
    if folder and summary["parent"] and summary["repo"]:
        from ..report import open_board
        from ..report.lineage import lineage_in

        with suppress(CrewError):
            files = dict(sorted(lineage_in(folder, open_board(folder), summary).after.items()))
    names = [one_line(path if kept else f"{path} (deleted)") for path, kept in files.items()]
    if not names:
        return "none"
    if not whole and len(names) > SHOWN + 1:
        names[SHOWN:] = [f"and {len(names) - SHOWN} more"]
    return ", ".join(names) + " (a draft)" * (summary["status"] != "accepted" and not summary.get("change"))


def _spent(summary: Mapping[str, Any]) -> str:
    usage = summary["usage"]
    about = "about " if usage["estimated"] else ""
    parts = [duration(summary["seconds"]), counted(usage["calls"], "call")]
    if usage["calls"]:
        parts += [
            f"{about}{rounded(tokens(usage))} tokens",
            "cost unknown" if usage["cost"] is None else money(usage["cost"]),
        ]
    return ", ".join(parts)
