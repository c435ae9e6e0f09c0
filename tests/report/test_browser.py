import json

import pytest
from filelock import FileLock

from crewboard.board import messages as m

from . import stage
from .commands import crew_process

pytestmark = pytest.mark.browser


def visit(page, run):
    page.goto((run.folder / "report.html").as_uri())


def test_the_first_screen_holds_what_a_reviewer_needs_and_nothing_is_fetched(page, expect, tmp_path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    visit(page, run := stage.accepted(tmp_path))
    for words in (
        "build login module",
        run.record["reason"],
        "3 passed",
        "$0.025",
        "overruled",
        "changed test",
        "never stored as it was given",
        "test_right_password",
        "tests/test_login.py",
        "kept in memory",
    ):
        expect(page.locator("#overview").get_by_text(words).first).to_be_in_viewport()
    assert requests == [page.url]


def test_a_criterion_leads_to_its_tests_and_a_revision_to_its_cause(page, expect, tmp_path):
    visit(page, stage.accepted(tmp_path))
    expect(page.get_by_role("row").filter(has_text="C2").get_by_role("img", name="passed")).to_have_count(1)
    revision = page.locator(".revision").first
    revision.locator("summary").click()
    expect(revision.locator(".causes")).to_contain_text("leaks timing")
    expect(revision.locator("del")).to_contain_text("given == expected")
    expect(page.locator(".source .k").first).to_have_text("import")


def test_the_timeline_filters_searches_and_opens_to_the_prompt(page, expect, tmp_path):
    visit(page, stage.accepted(tmp_path))
    expect(page.locator(".lane .who")).to_have_text(["product", "dev", "test", "review", "arbiter", "runner"])
    page.locator("[data-group=disputes]").click()
    page.get_by_label("Agent", exact=True).select_option("dev")
    expect(page.locator(".message .verb")).to_have_text(["contests", "concedes"])
    page.locator("[data-group=disputes]").click()
    page.get_by_label("Search the board").fill("SALTED hashes.")
    page.locator(".message summary").click()
    expect(page.locator(".message mark")).to_have_text("salted hashes.")
    expect(page.locator(".parts h4")).to_contain_text(["prompt: system", "prompt: user", "reply"])


def test_a_citation_opens_its_message_whatever_the_filter(page, expect, tmp_path):
    visit(page, stage.accepted(tmp_path))
    page.get_by_label("Search the board").fill("nothing has this (")
    expect(page.locator(".message")).to_have_count(0)
    page.locator(".evidence .cite").click()
    expect(page.locator(".message[open]").get_by_text("4 of 4 fresh").last).to_be_in_viewport()
    page.locator(".lane circle.bad").click()
    expect(page.locator(".message[open]", has_text="2 of 3 tests pass")).to_be_in_viewport()


def test_it_works_by_keyboard(page, expect, tmp_path):
    visit(page, stage.accepted(tmp_path))
    for key in ("Tab", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".file > summary").first).to_be_focused()
    page.locator(".attention a").first.press("Enter")
    expect(page.locator(".dispute > summary").first).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("leaks")
    expect(page.locator(".message")).to_have_count(1)
    page.get_by_label("Search the board").fill("")
    page.locator("#m1 summary").focus()
    for key in ("j", "j", "k", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#m2 .parts")).to_contain_text("limits")


def test_it_follows_the_system_theme_until_told_otherwise(page, tmp_path):
    def brightness():
        return int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0])

    visit(page, stage.paused(tmp_path))
    assert brightness() > 200
    page.emulate_media(color_scheme="dark")
    assert brightness() < 50
    page.locator("#theme").click()
    assert brightness() > 200


@pytest.mark.parametrize(
    "story", [stage.accepted, stage.rejected, stage.paused, lambda out: stage.hostile(out, "w" * 300)]
)
def test_nothing_is_wider_than_a_phone(page, tmp_path, story):
    page.set_viewport_size({"width": 360, "height": 740})
    visit(page, story(tmp_path))
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_what_a_model_wrote_stays_text(page, expect, tmp_path):
    text = '<!--<script></script><img src=x onerror="alert(1)">'
    visit(page, stage.hostile(tmp_path, text))
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    expect(page.locator("h1")).to_have_text(text)
    expect(page.locator("#m1 pre").first).to_have_text(text)
    expect(page.locator("img")).to_have_count(0)


def test_a_long_run_draws_only_the_rows_in_reach_and_searches_them_all(page, expect, tmp_path):
    visit(page, stage.long(tmp_path, 5000))
    expect(page.locator("#matches")).to_have_text("5,000 messages")
    expect(page.locator(".message")).to_have_count(150)
    page.locator("#later").click()
    expect(page.locator(".message")).to_have_count(300)
    page.get_by_label("Search the board").fill("file4991.py")
    expect(page.locator(".message .number")).to_have_text(["#4991"])
    page.goto(f"{page.url}#m3000")
    expect(page.locator("#m3000[open] summary")).to_be_in_viewport()


def test_crew_view_follows_a_run_from_its_start_to_a_question(page, expect, tmp_path):
    with crew_process("view", "--out", tmp_path, "--json") as server:
        page.goto(json.loads(server.stdout.readline())["url"])
        expect(page.get_by_text("A run appears here")).to_be_visible()
        run = stage.disputed(tmp_path)
        with FileLock(run.folder / ".lock"):
            page.get_by_role("link", name="running").click()
            page.locator("#spec summary").click()
            run.post(m.Working(author="arbiter", task="code", doing="asking the witnesses"))
            expect(page.locator(".working")).to_contain_text("asking the witnesses")
            expect(page.locator(".message").last).to_contain_text("asking the witnesses")
            run.post(m.Question(to="user", key="q", text="May I install bcrypt?", choices=("yes", "no")))
            run.end("paused", "a question is waiting")
        expect(page.locator(".outcome")).to_contain_text("paused")
        expect(page.locator(".question code").first).to_contain_text(f"crew approve {run.folder}")
        expect(page.locator("#spec")).to_have_attribute("open", "")
        expect(page.locator(".message")).to_have_count(len(run.board.messages))
        assert page.faults == []
    expect(page.locator("#connection")).to_have_text("Not updating")
    page.goto("about:blank")
    page.faults.clear()
