"""The report page: one file that needs nothing else. `crew view` serves the same, with a script that keeps it fresh."""

import base64
import functools
import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ..board import Board
from ..board.messages import CheckResult, Objection, Opened, Ruling
from ..board.proof import test_cases
from ..errors import CrewError
from . import prose, words
from .activity import Activity
from .files import changes_by_revision, files
from .headlines import headline
from .hearings import CAUSES, CONSEQUENCES, hearings
from .lineage import lineage_in, lineage_of
from .next_steps import Commands, advice, next_steps
from .results import authority, baseline_cases, criteria, goal_of, is_advisory, standing_checks
from .timeline import GROUPS, lane_hues, timeline

ASSETS = Path(__file__).with_name("assets")


def report_page(board: Board, record: Mapping[str, Any], commands: Commands, *, token: str | None = None) -> str:
    """Render a run's report as HTML. With the `token` of a `crew view` server, the page follows the run live."""
    data = json.dumps(timeline(board), ensure_ascii=False, separators=(",", ":"))
    return _render(
        "report.html.j2",
        **_frame(("page.js", "timeline.js"), token),
        record=record,
        sections=Markup(run_sections(board, record, commands, is_live=bool(token))),
        agents=list(dict.fromkeys(filter(None, (task.get("agent") for task in board.started.crew["tasks"].values())))),
        groups=GROUPS,
        # With no `<` left, nothing in the data can end its script element.
        data=Markup(data.replace("<", "\\u003c")),
    )


def index_page(records: Sequence[Mapping[str, Any]], place: str, token: str) -> str:
    return _render(
        "index.html.j2", **_frame(("page.js",), token), sections=Markup(index_sections(records, place, token))
    )


def index_sections(records: Sequence[Mapping[str, Any]], place: str, token: str) -> str:
    return _render("runs.html.j2", records=records, place=place, token=token)


def run_sections(board: Board, record: Mapping[str, Any], commands: Commands, *, is_live: bool) -> str:
    """Render the parts of the page that are drawn afresh when a run moves on."""
    checks, heard, activity = standing_checks(board), hearings(board), Activity(board.messages)
    cases = test_cases(checks)
    traced = criteria(board, checks)
    claimed = {case.id for criterion in traced for case in criterion.tests}
    disputes = [hearing for hearing in heard if hearing.dispute]
    places = {result.id: f"check-{result.id}" for result in checks}
    for hearing in heard:
        told = (hearing.objection, hearing.dispute, hearing.ruling)
        places |= {message.id: f"objection-{hearing.objection.id}" for message in told if message}
    hues = lane_hues(activity)
    try:
        work, missing = lineage_in(commands.folder, board, record), ""
    except CrewError as error:
        work, missing = lineage_of([board], record), error.message
    listed = files(work)
    now = {case.id: case for case in cases}
    sections = _render(
        "sections.html.j2",
        board=board,
        record=record,
        steps=next_steps(record, commands),
        is_live=is_live,
        is_interactive=any(opened.interactive for opened in board.all(Opened)[-1:]),
        hint=advice(record),
        places=places,
        spec=authority(board),
        goal=goal_of(board),
        criteria=traced,
        other_tests=[case for case in cases if case.id not in claimed],
        checks=[(result, is_advisory(board, result)) for result in checks],
        pictures=[
            (caption, base64.b64encode(board.journal.get(hashed)).decode())
            for result in checks
            for caption, hashed in result.pictures.items()
        ],
        files=listed,
        missing_run=missing,
        earlier_runs=len(work.boards) - 1 if record["repo"] else 0,
        revised=changes_by_revision(board, listed),
        failed_before=[
            (case, now.get(case.id)) for case in baseline_cases(board) or () if case.has_failed and not case.is_part
        ],
        disputes=disputes,
        objections=[hearing for hearing in heard if not hearing.dispute],
        lanes=[activity.lanes[name] for name in hues],
        hues=hues,
        limits=activity.limits,
    )
    # The board keeps paths and commands as they are.
    return board.masks.hide(sections)


def _cause(message: Any) -> tuple[str, str]:
    """Return a label and a text for a message that caused a revision."""
    if isinstance(message, Objection):
        return f"{message.task or message.author} objected", message.claim
    if isinstance(message, Ruling):
        return words.FAULTS[message.at_fault], message.reason
    if isinstance(message, CheckResult):
        return f"check {message.check}", "\n".join(finding.message for finding in message.findings) or message.summary
    said = headline(message)
    return f"{message.author} {said.verb}", said.text


@functools.cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: words.plain(value) if type(value) is str else value,
    )
    shown = (words.counted, words.duration, words.money, words.one_line, words.rounded, words.tally, words.tokens)
    environment.filters |= {
        function.__name__: function
        for function in (*shown, words.verdict, words.grounds, headline, prose.document, prose.inline)
    } | {"cause": _cause}
    environment.globals |= {"CAUSES": CAUSES, "CONSEQUENCES": CONSEQUENCES}
    return environment


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def _frame(scripts: tuple[str, ...], token: str | None) -> dict[str, Any]:
    style, style_hash = _inline("frame.css", "sections.css", "timeline.css")
    script, script_hash = _inline(*scripts, *(["live.js"] if token else []))
    # Should any text ever escape its escaping, the browser still runs and fetches nothing but what is ours.
    policy = f"default-src 'none'; style-src '{style_hash}'; script-src '{script_hash}'; img-src data:"
    policy += "; base-uri 'none'; form-action 'none'"
    return {"style": style, "script": script, "policy": policy + "; connect-src 'self'" * bool(token), "token": token}


@functools.cache
def _inline(*names: str) -> tuple[Markup, str]:
    text = "\n".join((ASSETS / name).read_text(encoding="utf-8") for name in names)
    return Markup(text), "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
