"""What a browser shows of runs that the engine has really made, and speaking to them from it."""

import json
import os
import pty
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest
from repo_script import CART, CART_TEST, CONTEST, MEAN, MEAN_TEST, SHOP, SPEC, adds_mean, make_repo, rules, writes
from software_script import APPROVE, block

import crewboard
from crewboard.testing import ScriptedEndpoint

from ..fixtures.replies import CHAIN, FILES, ONE, always
from .commands import crew, crew_process

pytestmark = pytest.mark.browser

APPROVED = ONE.replace('{request}"', '{request}", approval: true')


def in_a_thread(function, *arguments, **options):
    """Playwright keeps an event loop running on this one."""
    with ThreadPoolExecutor() as pool:
        return pool.submit(function, *arguments, **options).result()


@pytest.fixture
def play(play):
    return partial(in_a_thread, play)


def visit(page, run):
    page.goto((run.folder / "report.html").absolute().as_uri())


@contextmanager
def viewing(page, out):
    with crew_process("view", "--out", out, "--json") as server:
        page.goto(json.loads(server.stdout.readline())["url"])
        page.locator("a.run").click()
        yield
        page.goto("about:blank")


def command_for(endpoint, text):
    Path("crew.yaml").write_text(text)
    return ["kickoff", "a greeting", "--crew", "crew.yaml", "--base-url", endpoint.url, "--model", "scripted"]


def test_a_revision_shows_all_that_apply_will_change_and_a_large_files_diff(page, expect, play, tmp_path):
    big = "".join(f"row {number} of the table\n" for number in range(20_000))
    repo = make_repo(tmp_path / "repo", {"a.py": "A = 1\n", "gone.py": "", "big.txt": big})
    first = {"a.py": "A = 2\n", "gone.py": None, "big.txt": big.replace("row 7 of", "row seven of"), "b.py": "B = 1\n"}
    earlier = play({"code": [writes(first)]}, FILES, repo=repo)
    visit(page, run := play({"code": [writes({"c.py": "C = 1\n", "d.py": "D = 1\n"})]}, FILES, revises=earlier.folder))
    paths = [line["path"] for line in crew("diff", run.folder, "--json").lines]
    assert len(paths) == 6 and sorted(page.locator("#changed li code").all_text_contents()) == paths
    assert ", ".join(paths).replace("gone.py", "gone.py (deleted)") in crew("show", run.folder).out
    page.locator("#changed").get_by_text("big.txt").click()
    expect(page.locator("ins", has_text="row seven")).to_be_visible()


def test_the_next_command_on_the_page_works_as_it_is_copied(page, tmp_path):
    with ScriptedEndpoint({"*": always("Hi")}) as endpoint:
        Path("crew.yaml").write_text(CHAIN)
        options = {"model": "scripted", "base_url": endpoint.url, "limits": {"calls": 1}}
        visit(page, in_a_thread(crewboard.kickoff, "hi", crew="crew.yaml", **options))
        subprocess.run(page.locator(".command code").first.text_content(), shell=True, cwd=tmp_path, check=True)


def test_a_step_limit_is_shown_with_its_own_cure(page, expect, play):
    crew_text = FILES.replace("Developer}", "Developer, limits: {steps: 1}}")
    visit(page, play({"code": always({"tool": "read_file", "arguments": {"path": "a.py"}})}, crew_text))
    expect(page.locator(".outcome")).to_contain_text("limit of 1 steps")
    expect(page.locator(".command code").first).to_contain_text('"steps": 60')


def test_a_run_that_asks_on_its_terminal_says_to_answer_there(page, expect):
    keyboard, terminal = pty.openpty()
    with ScriptedEndpoint({"say": ["Hi"]}) as endpoint:
        command = [sys.executable, "-m", "crewboard", *command_for(endpoint, APPROVED)]
        with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal) as run:
            threading.Thread(target=_drain, args=(keyboard,), daemon=True).start()
            try:
                with viewing(page, "crew-output"):
                    expect(page.locator(".question")).to_contain_text("Answer in the terminal")
                    assert "crew approve" not in page.locator("#overview").inner_text()
                    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
                    os.write(keyboard, b"yes\n")
                    expect(page.locator(".outcome")).to_contain_text("accepted")
            finally:
                run.kill()
    os.close(terminal)


def _drain(keyboard):
    with os.fdopen(keyboard, "rb", buffering=0) as screen, suppress(OSError):
        while screen.read(4096):
            pass


def test_a_paused_run_is_refused_and_then_approved_on_the_page_and_goes_on(page, expect):
    with ScriptedEndpoint({"say": ["Hi", "Good morning"]}) as endpoint:
        subprocess.run([sys.executable, "-m", "crewboard", *command_for(endpoint, APPROVED)], stdin=subprocess.DEVNULL)
        with viewing(page, "crew-output"):
            page.get_by_label("Your reason").fill("Too curt")
            page.get_by_role("button", name="Refuse").click()
            expect(page.locator(".question")).to_contain_text("Good morning", timeout=60_000)
            page.get_by_role("button", name="Approve").click()
            expect(page.locator(".outcome")).to_contain_text("accepted", timeout=60_000)
    assert "Too curt" in endpoint.requests[-1].text


def test_the_clock_runs_between_events_and_the_box_speaks_to_the_run(page, expect):
    spoken = threading.Event()
    with (
        ScriptedEndpoint(
            {"code": [lambda _: spoken.wait(90) and writes({"a.py": "A = 1\n"}), writes({"a.py": "A = 2\n"})]}
        ) as endpoint,
        crew_process(*command_for(endpoint, FILES)),
        viewing(page, "crew-output"),
    ):
        expect(page.locator(".working")).to_contain_text("writing code")
        expect(page.locator("#clock")).not_to_have_text(page.locator("#clock").text_content())
        page.get_by_label("Your message").fill("Make it <b>two</b>")
        page.get_by_label("Your message").press("Enter")
        expect(page.locator("#say output")).to_contain_text("at the next step")
        spoken.set()
        expect(page.locator(".outcome")).to_contain_text("accepted")
        expect(page.locator(".attention")).to_contain_text("Make it <b>two</b>")
        expect(page.locator("#say")).to_be_hidden()
    assert "Make it <b>two</b>" in endpoint.requests[-1].text


def test_the_mutant_score_is_that_of_the_delivered_tests(page, expect, change):
    weak = "from cart import sign\n\n\ndef test_sign():\n    assert sign(5) == 1\n"
    strong = weak + "\n\ndef test_rest():\n    assert [sign(-5), sign(0), sign(1)] == [-1, -1, 1]\n"
    code = block("cart.py", CART + "\n\ndef sign(x):\n    if x > 0:\n        return 1\n    return -1\n")
    tests = [block("tests/test_sign.py", text) for text in (weak, strong)]
    spec = SPEC | {"goal": "Add sign to the cart", "criteria": [{"text": "sign(5) is 1"}]}
    run = change(SHOP, adds_mean(spec=[spec], code=[code], tests=tests), "add sign(x)", crew="software")
    first, *_, last = [result.summary for result in run.messages("check") if result.check == "mutants"]
    visit(page, run)
    assert first != last
    expect(page.locator(".checks")).to_contain_text(last)
    assert first not in page.locator("#overview, #tests").all_inner_texts()[1]


def test_a_rejection_gives_the_reason_of_the_draft_that_it_shows(page, expect, change):
    near, broken = MEAN.replace("len(xs)", "len(xs) + 1"), "\n\ndef mean(:\n"
    script = adds_mean(code=[block("cart.py", CART + text) for text in (near, broken)], review=[])
    run = change(SHOP, script, limits={"rounds": 1})
    visit(page, run)
    assert run.file("cart.py") == CART + near
    expect(page.locator(".outcome")).to_contain_text(re.compile("draft 1 of 2.*test_mean fails"))
    expect(page.locator("#unproven")).to_contain_text("test_mean")
    assert "parse" not in page.locator("#overview").inner_text()


def test_an_earlier_failure_what_followed_a_ruling_and_markdown_are_shown(page, expect, change):
    red = CART_TEST + "\n\ndef test_known():\n    assert total([]) == 1\n"
    amended = SPEC | {"assumptions": ["An **empty** cart has no `mean`"]}
    objection = {"objections": [{"cites": "C1", "claim": "It divides by `len(xs)`:\n\n- even **zero**"}]}
    guarded = MEAN.replace("    return", "    assert xs\n    return")
    script = adds_mean(spec=[SPEC, amended], review=[objection, APPROVE], arbiter=rules("authority"))
    script["code"] += [CONTEST, block("cart.py", CART + guarded)]
    script["tests"] += [block("tests/test_mean.py", MEAN_TEST)]
    visit(page, run := change(SHOP | {"tests/test_cart.py": red}, script))
    assert run.status == "accepted", run.result.reason
    expect(page.locator("#unproven").get_by_text("test_known")).to_be_in_viewport()
    expect(page.locator("#proven").get_by_text("test_mean")).to_be_in_viewport()
    expect(page.locator("#failed-before")).to_contain_text(re.compile(r"test_known\s+still fails"))
    expect(page.locator(".followed ins")).to_contain_text(["cart has no", "assert xs"])
    expect(page.locator(".sides li strong")).to_have_text("zero")
    page.locator("#spec summary").click()
    expect(page.locator("#spec").get_by_role("heading", name="Criteria")).to_be_visible()
    assert not re.search(r"\*\*|`", page.locator("#overview").inner_text() + page.locator("#spec").inner_text())
