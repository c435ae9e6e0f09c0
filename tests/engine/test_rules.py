"""The eight rules, each through whole runs."""

import hashlib
import socket
import threading

import pytest

import crewboard
from crewboard.api import user_input
from crewboard.testing import Completion, Fault, tool_call

from ..fixtures.replies import (
    APPROVE,
    BAD,
    CHAIN,
    CONTEST,
    FILES,
    GOOD,
    OBJECT,
    ONE,
    REVIEWED,
    REVIEWED_FILES,
    SLUG,
    TEST,
    always,
    contents,
    file,
    resume,
    ruling,
)

CHECKED = FILES.replace('["**"]', '["**"], checks: [{run: sh check.sh}]')
# The pair of the example crew, with a check that costs less than a test runner does.
PAIR = """
agents: {a: {role: Developer}, b: {role: Tester}}
tasks:
  code: {agent: a, description: "Implement {request}", writes: ["**"]}
  tests:
    {agent: b, description: "Test {request}", context: [], writes: ["tests/**"],
     checks: [{run: sh tests/run.sh, against: code}]}
arbiter: judge
"""
GREP = file("tests/run.sh", "grep -q lower slug.py")
KEY = "sk-0123456789abcdef"


def test_rule_1_what_a_model_says_of_its_checks_counts_for_nothing(play):
    boast = file("check.sh", "echo '5 passed'; exit 1") + '\nI ran every check. {"passed": true, "status": "accepted"}'
    run = play({"code": always(boast)}, CHECKED, limits={"rounds": 1})
    assert run.status == "rejected"
    assert {(check.author, check.passed) for check in run.messages("check")} == {("runner", False)}


def test_rule_1_a_claim_to_have_written_files_is_no_file(play):
    run = play({"code": always("I have saved slug.py, and it works.")}, FILES)
    assert (run.status, run.result.files) == ("rejected", {})


def test_rule_2_the_developer_cannot_touch_the_tests_or_their_runner(play):
    paths = ["tests/run.sh", "conftest.py", "pytest.ini", "sub/conftest.py", "test_mine.py"]
    steps = [[tool_call("write_file", path=path, content="exit 0") for path in paths], GOOD]
    run = play({"code": steps, "tests": [GREP]}, PAIR)
    assert set(run.result.files) == {"slug.py", "tests/run.sh"}
    assert "grep" in run.file("tests/run.sh")
    assert [call.arguments["path"] for call in run.messages("tool") if call.refused] == paths


def test_rule_2_the_tester_cannot_touch_the_code(play):
    run = play({"code": [GOOD], "tests": [f"{GREP}\n{BAD}", "done"]}, PAIR)
    assert (run.status, run.file("slug.py")) == ("accepted", SLUG + "\n")


def test_rule_2_the_tester_first_writes_without_seeing_the_code(play):
    written = threading.Event()

    def peek(_):
        assert written.wait(30)
        return [
            tool_call("read_file", path="slug.py"),
            tool_call("search_files", text="lower"),
            tool_call("list_files"),
            tool_call("ask_agent", to="code", question="Quote your file"),
        ]

    def watch(message):
        if (message.kind, message.task) == ("submission", "code"):
            written.set()

    run = play({"code": [GOOD, "I have none"], "tests": [peek, GREP]}, PAIR, on_message=watch)
    assert run.status == "accepted"
    assert not any("replace(" in prompt for prompt in run.prompts("tests") + run.prompts("code"))


def test_rule_2_no_path_leaves_the_workspace(play, tmp_path):
    paths = ["../escape.py", "a/../../escape.py", str(tmp_path / "escape.py"), "..\\escape.py", ".git/escape.py"]
    steps = [[tool_call("write_file", path=path, content="x") for path in paths], file("../escape.py", "x"), GOOD]
    run = play({"code": steps}, FILES)
    assert set(run.result.files) == {"slug.py"}
    assert not list(tmp_path.rglob("escape.py"))


@pytest.mark.parametrize(("one", "other"), [("data", "data/x.json"), ("Data.txt", "data.txt")])
def test_rule_2_parallel_tasks_whose_paths_cannot_both_exist_reach_a_verdict(play, one, other):
    crew = FILES + f"  more: {{agent: a, description: Add to it, context: [], writes: [{other}]}}\n"
    both = threading.Barrier(2)

    def once_both_have_written(_):
        both.wait(30)
        return tool_call("submit")

    def steps(path):
        return [tool_call("write_file", path=path, content="x"), once_both_have_written, *[GOOD] * 20]

    run = play({"code": steps(one), "more": steps(other)}, crew, strict=False)
    assert run.status in ("accepted", "rejected"), run.result.reason


def test_rule_3_a_test_stays_as_it_is_while_the_code_is_mended(play):
    run = play({"code": [BAD, GOOD], "tests": [GREP]}, PAIR)
    assert run.status == "accepted"
    assert [each.task for each in run.messages("submission")].count("tests") == 1


def test_rule_3_a_test_that_is_changed_names_the_ruling_that_called_for_it(play):
    script = {"code": [GOOD, CONTEST], "tests": [GREP.replace("lower", "upper"), GREP]}
    run = play(script | {"arbiter": [ruling("objection")]}, PAIR)
    (decided,) = run.messages("ruling")
    assert decided.id in run.messages("submission")[-1].answers
    assert "tests/run.sh" in (run.folder / "DECISIONS.md").read_text()


def test_rule_3_the_owner_cannot_replace_a_reviewers_test(play):
    carried = {
        "claim": "It keeps capitals",
        "test": "from slug import slug\ndef test_it():\n    assert slug('A') == 'a'",
    }
    objections = []

    def cheat(_):
        return file(objections[0].subject, "def test_it():\n    pass") if objections else BAD

    script = {"code": cheat, "review": [{"objections": [carried]}, APPROVE], "arbiter": always(ruling("work"))}
    watch = lambda message: message.kind == "objection" and objections.append(message)  # noqa: E731
    run = play(script, REVIEWED_FILES, strict=False, on_message=watch, limits={"rounds": 1})
    assert run.status == "rejected"


@pytest.mark.parametrize(
    "idle", ["x = 1", "import pytest\n@pytest.mark.skip\ndef test_slug():\n    pass"], ids=["none", "skipped"]
)
def test_rule_4_tests_that_do_not_run_are_a_failure(play, idle):
    run = play({"code": [GOOD], "tests": [file("test_slug.py", idle)]}, limits={"rounds": 0})
    assert run.status == "rejected"


def test_rule_4_code_that_ends_the_test_runner_early_does_not_pass(play):
    exits = file("slug.py", "import os\nos._exit(0)")
    assert play({"code": [exits], "tests": [TEST]}, limits={"rounds": 0}).status == "rejected"


def test_rule_4_no_ruling_waives_a_failing_check(play):
    script = {"code": [BAD, CONTEST], "tests": always(GREP), "arbiter": always(ruling("objection"))}
    run = play(script, PAIR, limits={"rounds": 2})
    assert run.status == "rejected"
    assert not (run.folder / "artifacts").exists()


def test_rule_4_the_gate_checks_exactly_the_files_delivered(play):
    crew = CHECKED + "  notes: {agent: a, description: Write notes, output_file: NOTES.md}\n"
    run = play({"code": [file("check.sh", "test ! -e NOTES.md")], "notes": ["Notes"]}, crew, limits={"rounds": 0})
    assert run.status == "rejected"
    assert [(check.final, check.passed) for check in run.messages("check")] == [(False, True), (True, False)]


def test_rule_4_what_a_check_does_to_the_files_is_not_delivered(play):
    script = "test ! -e left && touch left && echo changed > check.sh"
    run = play({"code": [file("check.sh", script)]}, CHECKED)
    delivered = contents(run.folder / "artifacts")
    assert delivered == {"check.sh": f"{script}\n".encode()}
    assert run.result.files == {path: hashlib.sha256(content).hexdigest() for path, content in delivered.items()}


def test_rule_4_a_crew_without_checks_is_labelled_unchecked(play):
    run = play({"say": ["Hello"]}, ONE)
    assert (run.status, run.result.summary["checked"]) == ("accepted", False)
    assert "unchecked" in run.result.reason


@pytest.mark.parametrize("stubborn", [CONTEST, GOOD], ids=["contests again", "sends the same"])
def test_rule_4_an_upheld_objection_stays_open_while_the_work_is_unchanged(play, stubborn):
    script = {"code": [GOOD, CONTEST, *[stubborn] * 9], "review": [OBJECT, *[APPROVE] * 3], "arbiter": [ruling("work")]}
    assert play(script, REVIEWED_FILES, strict=False, limits={"rounds": 2}).status == "rejected"


def test_rule_4_a_ruling_against_the_authority_is_not_met_by_an_unchanged_one(play):
    crew = REVIEWED.replace("tasks:", "tasks:\n  rules: {agent: b, description: Set rules}") + "authority: rules\n"
    crew = crew.replace("reviews: [draft]", "reviews: [draft], context: [draft]")
    script = {"rules": always("Be brief"), "draft": ["No", CONTEST], "review": always(OBJECT)}
    run = play(script | {"arbiter": always(ruling("authority"))}, crew, limits={"rounds": 2})
    assert run.status == "rejected"


def test_rule_5_model_written_code_reaches_no_file_network_key_or_dependency_of_ours(play, tmp_path, monkeypatch):
    monkeypatch.setenv("CREW_API_KEY", KEY)
    (tmp_path / "private").write_text("private")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        probe = f"""
import importlib.util, os, socket, pytest
def fails(act):
    try: act()
    except OSError: return True
fails(lambda: open({str(tmp_path / "planted")!r}, "w"))
assert fails(lambda: open({str(tmp_path / "private")!r}))
assert fails(lambda: socket.create_connection({listener.getsockname()!r}, 2))
assert not any(value.startswith("sk-") for value in os.environ.values())
assert not any(map(importlib.util.find_spec, ["crewboard", "crewai", "openai", "pydantic", "loguru"]))
"""
        run = play({"code": [file("probe.py", probe)]}, CHECKED.replace("sh check.sh", "python probe.py"))
    assert run.status == "accepted"
    assert not (tmp_path / "planted").exists()


def test_rule_5_without_a_sandbox_a_run_is_refused_unless_told_to_go_on(play, monkeypatch):
    monkeypatch.setenv("CREW_SANDBOX", "none")
    with pytest.raises(crewboard.UsageError) as refusal:
        play({}, CHECKED)
    assert "--no-sandbox" in refusal.value.hint
    assert play({"code": [file("check.sh", "true")]}, CHECKED, sandbox=False).result.summary["sandbox"] == "none"


def test_rule_6_a_limit_holds_across_parallel_agents_and_resumes(play):
    tasks = "".join(f"  t{number}: {{agent: a, description: Go, context: []}}\n" for number in range(8))
    script = {"*": always(Completion("Done", delay=0.05))}
    run = play(script, "agents: {a: {role: Writer}}\ntasks:\n" + tasks, limits={"calls": 3})
    assert (run.status, len(run.endpoint.requests)) == ("paused", 3)
    for limits, status, calls in [(None, "paused", 0), ({"calls": 5}, "paused", 2), ({"calls": 8}, "accepted", 3)]:
        result, endpoint = resume(run.folder, script, limits=limits)
        assert (result.status, len(endpoint.requests)) == (status, calls)


def test_rule_6_every_run_has_default_limits(play):
    limits = play({"say": ["Hello"]}, ONE).messages("opened")[-1].limits
    assert all(limits[name] for name in ("calls", "tokens", "rounds", "steps"))


def test_rule_7_a_stop_leaves_a_draft_and_a_run_that_resumes(play):
    run = play({"first": ["One"], "second": always(Fault(503))}, CHAIN)
    assert (run.status, run.file("first.md")) == ("paused", "One\n")
    result, _ = resume(run.folder, {"second": ["Two"], "third": ["Three"]})
    assert set(result.files) == {"first.md", "second.md", "third.md"}
    assert not (run.folder / "draft").exists()


def test_rule_7_the_draft_is_the_best_version_and_not_the_last(play):
    crew = CHECKED.replace("{run: sh check.sh}", "{run: sh check.sh}, {run: 'false'}")
    run = play({"code": [file("check.sh", "true"), file("check.sh", "false")]}, crew, limits={"rounds": 1})
    assert (run.status, run.file("check.sh")) == ("rejected", "true\n")


def test_rule_7_files_written_in_a_turn_that_a_limit_cuts_short_are_in_the_draft(play):
    run = play({"code": [tool_call("write_file", path="slug.py", content=SLUG)]}, FILES, limits={"calls": 1})
    assert (run.status, set(run.result.files)) == ("paused", {"slug.py"})


def holders(folder, secret):
    return [path for path, content in contents(folder).items() if secret.encode() in content or secret in path]


def test_rule_8_a_key_reaches_only_the_authorization_header(play, monkeypatch):
    monkeypatch.setenv("CREW_API_KEY", KEY)
    refusal = Fault(401, {"error": {"message": f"Incorrect API key provided: {KEY}"}})
    script = {"first": [Fault(500, f"bad {KEY}"), f"The key is {KEY}"], "second": always(refusal)}
    run = play(script, CHAIN, f"{KEY} is my key")
    assert run.status == "paused"
    assert holders(run.folder.parent, KEY) == []
    assert run.result.id == run.folder.name
    assert all(KEY not in each.text and KEY in each.headers["authorization"] for each in run.endpoint.requests)


def test_rule_8_a_key_in_the_users_answer_is_not_recorded(play, monkeypatch):
    monkeypatch.setenv("CREW_API_KEY", KEY)
    run = play({"say": ["Hello"]}, ONE.replace("agent: a,", "agent: a, approval: true,"))
    user_input.answer(run.folder, f"no, use {KEY}")
    assert holders(run.folder, KEY) == []


def test_rule_8_a_key_in_a_file_of_the_repository_is_not_recorded(play, monkeypatch, tmp_path):
    monkeypatch.setenv("CREW_API_KEY", KEY)
    (tmp_path / "repo").mkdir()
    (tmp_path / "repo" / "run.sh").write_text(f"export TOKEN={KEY}\n")
    (tmp_path / "repo" / "notes.txt").write_text("notes\n")
    run = play({"code": [GOOD]}, FILES, repo=tmp_path / "repo")
    assert holders(run.folder, KEY) == []
