"""SPEC.md, DECISIONS.md, junit.xml and report.html, read as their own readers would."""

import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from crewboard.board import messages as m
from crewboard.report import prose, write_report
from crewboard.report.files import LARGEST_DIFF
from crewboard.report.markdown import fenced, literal, sanitized

from . import stage

PARSER = MarkdownIt("commonmark").enable("table")
MARKUP = '</script><img src=x onerror="alert(1)"> ![a](x.png) [b](x) {{ 7*7 }} \x1b[2J\x07\x9b\u202e'
PIECES = [
    "`",
    "``",
    "```",
    "\n",
    "\n\n",
    "<b>",
    "<!--",
    "[a](x)",
    "![a][r]",
    "[r]: x",
    "|",
    "|-|",
    "\\",
    "    ",
    "- ",
    "> ",
    "*",
    "_",
    "a",
    " ",
    "&amp;",
]
fuzzing = settings(max_examples=150, deadline=None, database=None, suppress_health_check=list(HealthCheck))


def kinds_in(markdown):
    return {part.type for token in PARSER.parse(markdown) for part in (token, *(token.children or ()))}


def tags_in(html):
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(html)
    return tags


def test_every_file_is_written_even_for_a_run_that_did_nothing(tmp_path):
    run = stage.Stage(tmp_path).end("error", "the endpoint is dead")
    written = {file.name for file in run.folder.iterdir() if not file.name.startswith("journal")}
    assert written == {"run.json", "SPEC.md", "DECISIONS.md", "junit.xml", "report.html"}
    assert "build login module" in (run.folder / "SPEC.md").read_text()


def test_a_file_that_cannot_be_replaced_leaves_no_part_behind(tmp_path):
    run = stage.Stage(tmp_path)
    (run.folder / "report.html").mkdir()
    with pytest.raises(IsADirectoryError):
        write_report(run.board, run.folder)
    assert not list(run.folder.glob(".*"))


def test_the_spec_is_the_latest_version_and_keeps_its_markdown(tmp_path):
    text = "# 登录\n\n- `a<b` and a < b\n\n```python\ndef f(x: list[int]) -> '<T>': ...\n```\n"
    run = stage.disputed(tmp_path)
    run.submit("product", "spec", text=text, round=1)
    assert (run.end("paused", "stop").folder / "SPEC.md").read_text() == text


def test_decisions_tell_a_dispute_from_objection_to_consequence(tmp_path):
    told = (stage.accepted(tmp_path).folder / "DECISIONS.md").read_text()
    story = [
        "the test expects four",
        "C2 says",
        "4 of 4 fresh",
        "94% confidence",
        "counts four",
        "changed test",
        "(conceded)",
    ]
    places = [told.index(words) for words in story]
    assert places == sorted(places)
    assert "This ruling is weak" in (stage.rejected(tmp_path).folder / "DECISIONS.md").read_text()


def test_an_objection_whose_own_test_passed_is_said_to_have_fallen(tmp_path):
    run = stage.Stage(tmp_path)
    objection = run.post(
        m.Objection(task="review", to="code", claim="It breaks.", key="k", submission=1, source="review")
    )
    run.post(m.Evidence(reply_to=objection.id, text="The test passes.", data={"falls": True}))
    assert (
        "(fell, as its own test passed): It breaks." in (run.end("accepted", "ok").folder / "DECISIONS.md").read_text()
    )


@pytest.mark.parametrize("text", [MARKUP, f"```\n{MARKUP}\n\n# {MARKUP}"])
def test_what_a_model_wrote_stays_text_in_every_file(tmp_path, text):
    folder = stage.hostile(tmp_path, text).folder
    files = {name: (folder / name).read_text() for name in ("SPEC.md", "DECISIONS.md", "junit.xml", "report.html")}
    for content in files.values():
        assert "onerror" in content
        assert not re.search("[\x1b\x07\x9b\u202e]", content)
    for name in ("SPEC.md", "DECISIONS.md"):
        assert not kinds_in(files[name]) & {"html_block", "html_inline", "link_open", "image"}
    tags = [tag for tag, _ in tags_in(files["report.html"])]
    assert (tags.count("script"), tags.count("img"), tags.count("b")) == (2, 0, 0)
    assert "{{ 7*7 }}" in ElementTree.fromstring(files["junit.xml"]).find(".//failure").text


@fuzzing
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_no_text_becomes_markup(text):
    assert not kinds_in(sanitized(text)) & {"html_block", "html_inline", "link_open", "image"}
    assert kinds_in(fenced(text)) == {"fence"}
    shown = PARSER.parseInline(f"x {literal(text)} x")[0].children
    assert [(part.type, part.content) for part in shown] == [("text", f"x {' '.join(text.split())} x")]


def test_junit_has_each_test_with_its_result_and_criteria(tmp_path):
    suite = ElementTree.parse(stage.rejected(tmp_path).folder / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("3", "1", "0")
    failed = suite.find("testcase[failure]")
    assert (failed.get("classname"), failed.get("name")) == ("tests.test_login", "test_third_failure_locks")
    assert failed.find("properties/property").get("value") == "C2"


def test_junit_is_not_green_for_a_run_that_was_not_accepted(tmp_path):
    run = stage.Stage(tmp_path)
    run.check(stage.outcomes("passed"), [])
    root = ElementTree.parse(run.end("rejected", "the review still objects").folder / "junit.xml")
    assert root.find(".//error").text == "the review still objects"


def test_the_page_needs_nothing_else_and_all_its_links_lead_somewhere(tmp_path):
    run = stage.accepted(tmp_path)
    tags = tags_in((run.folder / "report.html").read_text())
    ids = [attributes["id"] for _, attributes in tags if "id" in attributes]
    assert len(ids) == len(set(ids))
    known = {"#", *(f"#{name}" for name in ids), *(f"#m{message.id}" for message in run.board.messages)}
    addresses = {attributes[name] for _, attributes in tags for name in ("href", "src") if name in attributes}
    assert {address for address in addresses - known if not address.startswith("data:")} == set()


def test_the_page_leaves_out_binary_files_and_the_rest_of_a_huge_diff_and_says_so(tmp_path):
    files = {"logo.png": b"\x89PNG\0\xff", "big.txt": "word " * LARGEST_DIFF, "empty.py": "", "old.txt": b"caf\xe9"}
    run = stage.Stage(tmp_path)
    run.submit("dev", "code", files, round=1)
    page = (run.end("accepted", "done", files).folder / "report.html").read_text()
    assert page.count("Binary, or too large") == 1
    assert "+word word" in page and "only the beginning" in page
    assert "This file is empty" in page
    assert len(page) < 200_000


def test_the_page_holds_a_text_once_however_many_prompts_repeat_it(tmp_path):
    assert (stage.long(tmp_path, 60).folder / "report.html").read_text().count("step-22:") == 1


@pytest.mark.parametrize(
    "reply",
    [{}, {"content": [{"text": "hi"}]}, {"content": None, "tool_calls": [7, {"function": None}]}, {"tool_calls": 1}],
)
def test_a_reply_of_any_shape_can_be_shown(tmp_path, reply):
    run = stage.Stage(tmp_path)
    run.post(m.ModelCall(key="k", digest="d", model="odd-model", prompt=({},), reply=reply, usage=m.Usage(calls=1)))
    assert "odd-model" in (run.end("error", "stop").folder / "report.html").read_text()


def test_checks_that_simply_passed_share_a_row(tmp_path):
    run = stage.Stage(tmp_path)
    run.post(*(m.CheckResult(task="code", check=name, passed=name != "third") for name in ("first", "second", "third")))
    text = " ".join(re.sub("<[^>]+>", "", (run.end("rejected", "no").folder / "report.html").read_text()).split())
    assert "third on code #5 2 checks on code first, second" in text


def test_evidence_that_a_ruling_recites_is_told_once(tmp_path):
    run = stage.disputed(tmp_path)
    fact = run.post(m.Evidence(reply_to=run.dispute.id, text="The spec says three."))
    run.post(
        m.Ruling(
            reply_to=run.dispute.id, arbiter="evidence", at_fault="objection", reason=f"The test is wrong. {fact.text}"
        )
    )
    told = (run.end("paused", "stop").folder / "DECISIONS.md").read_text()
    assert (told.count(fact.text), told.count("> The test is wrong.")) == (1, 1)


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("**Never** call `f(<x>)`", "<strong>Never</strong> call <code>f(&lt;x&gt;)</code>"),
        ("__init__ of 2**3 + 4**5 and a*b*c", "__init__ of 2**3 + 4**5 and a*b*c"),
        ("f(*args, **kwargs) on **/*.py", "f(*args, **kwargs) on **/*.py"),
        (r"\d+\. and &amp;", r"\d+\. and &amp;amp;"),
        ("[a](http://x.test) ![b](c.png) <http://x.test>", "[a](http://x.test) ![b](c.png) &lt;http://x.test&gt;"),
    ],
)
def test_markdown_is_rendered_without_losing_a_character_of_code(text, html):
    assert prose.inline(text) == html
