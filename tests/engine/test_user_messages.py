"""What the user says to a run that is under way."""

import asyncio
import threading
from pathlib import Path

import pytest
from repo_script import CART, LEAN, MEAN, MEAN_TEST, SHOP, SPEC, adds_mean, attention, writes
from software_script import APPROVE, block

from crewboard import UsageError
from crewboard.api import replaying, user_input
from crewboard.report import open_board
from crewboard.testing import tool_call

from ..fixtures.replies import CHAIN, FILES, OBJECT, ONE, REVIEWED, always, resume


@pytest.fixture
def say(tmp_path):
    """Speak to the only run, from a journal connection of its own, as another process would."""
    return lambda text, to=None: user_input.say(next((tmp_path / "out").iterdir()), text, to)


def saying(say, text, reply, to=None):
    """A step during which the user speaks."""
    return lambda _: say(text, to) and reply


def replays(run):
    ended, differences = asyncio.run(replaying.replay(run.folder, {}))
    return ended.status == open_board(run.folder).messages[-1].status and differences == []


def test_an_agent_is_told_at_its_next_step_and_only_once(play, say):
    steps = [saying(say, "Name it b.py", tool_call("list_files")), tool_call("list_files"), writes({"b.py": "B = 1\n"})]
    run = play({"code": steps}, FILES)
    assert run.status == "accepted"
    assert [prompt.count("Name it b.py") for prompt in run.prompts("code")] == [0, 1, 1]
    assert attention(run, "you said") == ["Name it b.py"]
    assert replays(run)


def test_work_that_was_done_without_it_is_done_again_and_uses_no_round(play, say):
    script = {
        "first": ["1", "one"],
        "second": ["2", "two"],
        "third": [saying(say, "Spell numbers out", "3"), "three"],
    }
    run = play(script, CHAIN, limits={"rounds": 0})
    assert [run.file(f"{name}.md") for name in script] == ["one\n", "two\n", "three\n"]
    assert all("Spell numbers out" in run.prompts(name)[1] for name in script)
    assert replays(run)


def test_a_message_to_one_agent_reaches_it_and_its_reviewer_and_nobody_else(play, say):
    crew = REVIEWED.replace("}}", "}, c: {role: Artist}}").replace(
        "tasks:", "tasks:\n  art: {agent: c, description: Draw}"
    )
    script = {"art": ["*"], "draft": ["Hi", "Hallo"], "review": [saying(say, "In German", APPROVE, to="A"), APPROVE]}
    run = play(script, crew)
    assert run.result.summary["result"] == "Hallo"
    assert "The user says" in run.prompts("draft")[1]
    assert "The user told a" in run.prompts("review")[1]
    assert replays(run)


def test_a_message_for_an_agent_that_has_no_work_goes_to_all(play, say):
    crew = ONE.replace("}}", "}, b: {role: Idler}}") + "  rest: {agent: b, description: Rest, when: repo}\n"
    run = play({"say": [saying(say, "Be brief", "Well, hello", to="b"), "Hi"]}, crew)
    assert run.result.summary["result"] == "Hi"


def test_a_message_that_comes_as_the_verdict_is_written_is_still_read(play, say, monkeypatch):
    from crewboard.turn.agent_resources import AgentResources

    late = ["Be brief"]
    monkeypatch.setattr(AgentResources, "learn", lambda _: late and say(late.pop()))
    run = play({"say": ["Well, hello", "Hi"]}, ONE)
    assert (run.result.summary["result"], len(run.messages("ended"))) == ("Hi", 1)
    assert replays(run)


def test_a_message_gives_a_task_that_is_out_of_rounds_one_more_turn(play, say):
    script = {"draft": ["Hi", "Good morning"], "review": [saying(say, "Be formal", OBJECT, to="a"), APPROVE]}
    assert play(script, REVIEWED, limits={"rounds": 0}).status == "accepted"


def test_a_paused_turn_keeps_what_it_has_paid_for_and_is_told_when_it_goes_on(play, say):
    first = tool_call("write_file", path="a.py", content="A = 1\n")
    run = play({"code": [first]}, FILES, limits={"calls": 1})
    say("Add b.py too")
    assert "Add b.py too" in (run.folder / "report.html").read_text()
    result, endpoint = resume(run.folder, {"code": [writes({"b.py": "B = 1\n"})]}, limits={"calls": 9})
    assert sorted(result.files) == ["a.py", "b.py"]
    assert "Add b.py too" in endpoint.requests[0].text
    assert replays(run)


def test_an_approval_lapses_with_the_work_that_a_message_outdates(play, say):
    run = play({"say": ["Hi"]}, ONE.replace('{request}"', '{request}", approval: true'))
    say("Be formal")
    result, _ = resume(run.folder, {"say": ["Good morning"]})
    assert [question["text"] for question in result.summary["questions"]] == ["Approve say?\n\nGood morning"]
    say("Keep it")
    assert len(resume(run.folder, {"say": ["Good morning"]})[0].summary["questions"]) == 1
    user_input.answer(run.folder, "yes")
    assert resume(run.folder, {})[0].status == "accepted"
    assert replays(run)


def test_a_run_whose_agent_cannot_heed_the_message_is_not_accepted(play, say):
    steps = [saying(say, "Be brief", "Well, hello"), *[""] * 6]
    assert play({"say": steps}, ONE).status == "rejected"


def test_messages_that_arrive_together_are_all_kept(play, say):
    def chorus(_):
        speakers = [threading.Thread(target=say, args=(f"wish {number}",)) for number in range(8)]
        [each.start() for each in speakers]
        [each.join() for each in speakers]
        return "Hi"

    run = play({"say": [chorus, "Hello"]}, ONE)
    assert all(f"wish {number}" in run.prompts("say")[1] for number in range(8))


@pytest.mark.parametrize(
    ("text", "to", "words"),
    [(" ", None, "is empty"), ("a" * 20_001, None, "20,000"), ("Hi", "nobody", "no agent"), ("Hi", "", "no agent")],
    ids=["empty", "long", "unknown", "blank"],
)
def test_a_message_that_nobody_could_read_is_refused(play, say, text, to, words):
    run = play({"draft": ["Hi"]}, REVIEWED, limits={"calls": 1})
    with pytest.raises(UsageError, match=words):
        say(text, to)
    assert run.board.refresh() == []


@pytest.mark.parametrize("review", [APPROVE, OBJECT])
def test_a_finished_run_points_to_revise(play, say, review):
    run = play({"draft": ["Hi"], "review": [review]}, REVIEWED, limits={"rounds": 0})
    with pytest.raises(UsageError, match="has finished") as refusal:
        say("Be formal")
    assert f"crew revise --run {run.folder} 'Be formal'" in refusal.value.hint


def test_no_key_reaches_the_journal_or_a_prompt_by_a_message(play, say, monkeypatch):
    monkeypatch.setenv("OTHER_API_KEY", "sk-0123456789abcdef")
    run = play({"say": [saying(say, "Use sk-0123456789abcdef", "Hi"), "Hello"]}, ONE)
    assert "Use [redacted]" in run.prompts("say")[1]
    assert b"0123456789abcdef" not in (run.folder / "journal.sqlite").read_bytes()


@pytest.mark.long
def test_in_the_software_crew_it_amends_the_spec_and_outranks_an_example_of_the_request(change, say):
    rounded = MEAN.replace("sum(xs) / len(xs)", "sum(xs) // len(xs)")
    said = "Round down: mean([1, 2]) should return 1"
    script = adds_mean(review=[saying(say, said, APPROVE), APPROVE])
    script["spec"].append(SPEC | {"criteria": [{"text": "mean([1, 2]) is 1"}]})
    script["code"].append(block("cart.py", CART + rounded))
    script["tests"].append(block("tests/test_mean.py", MEAN_TEST.replace("[1, 3]) == 2", "[1, 2]) == 1")))
    run = change(SHOP, script, "add mean(xs) to the cart: mean([1, 2]) -> 1.5")
    assert run.status == "accepted", run.result.reason
    assert "//" in run.file("cart.py") and "[1, 2]) == 1" in run.file("tests/test_mean.py")
    assert all(said in run.prompts(task)[1] for task in script)
    assert "sum(xs) / len" not in run.prompts("tests")[1]
    assert replays(run)


@pytest.mark.long
@pytest.mark.parametrize(("to", "is_changed"), [("test", True), (None, False)])
def test_only_a_message_to_the_tester_itself_frees_a_test_that_has_counted(change, say, to, is_changed):
    other = block("tests/test_mean.py", MEAN_TEST.replace("[1, 3]) == 2", "[2, 4]) == 3"))
    script = {task: always(steps[0]) for task, steps in adds_mean().items()}
    script |= {"tests": [adds_mean()["tests"][0], other], "review": [saying(say, "Use 2 and 4", APPROVE, to), APPROVE]}
    run = change(SHOP, script)
    assert run.status == "accepted", run.result.reason
    assert ("[1, 3]" not in run.file("tests/test_mean.py")) == is_changed


def test_a_revision_that_has_read_the_message_is_not_given_up_for_the_earlier_draft(play, say):
    checks = '[{run: "! grep -q BROKEN a.py"}, {run: "false", advisory: true}]'
    heeds = [saying(say, "In German", tool_call("list_files")), writes({"a.py": "BROKEN = 'Hallo'\n"})]
    steps = [writes({"a.py": "A = 'Hello'\n"}), *heeds, writes({"a.py": "A = 'Hallo'\n"})]
    assert play({"code": steps}, FILES.replace('["**"]', f'["**"], checks: {checks}')).file("a.py") == "A = 'Hallo'\n"


def test_a_message_during_the_last_failing_try_is_read_before_any_rejection(play, say):
    assert play({"say": [*[""] * 5, saying(say, "Just say hi", ""), "Hi"]}, ONE).status == "accepted"


def test_a_question_about_later_work_lapses_too_and_the_message_stays_unread_until_an_agent_has_it(play, say):
    run = play({"first": ["1"], "second": ["2"]}, CHAIN.replace("second.md}", "second.md, approval: true}"))
    say("Spell numbers out")
    record = resume(run.folder, {}, limits={"calls": 2})[0].summary
    assert (record["questions"], record["resume_with"]) == ([], {"--max-calls": "400"})
    assert "unread" in [point["kind"] for point in record["attention"]]


def test_a_key_of_the_folder_where_the_run_began_is_kept_out_from_anywhere(play, say, monkeypatch, tmp_path):
    Path(".env").write_text("OTHER_API_KEY=sk-0123456789abcdef\n")
    play({"draft": ["Hi"]}, REVIEWED, limits={"calls": 1})
    monkeypatch.chdir(tmp_path)
    assert say("Use sk-0123456789abcdef").text == "Use [redacted]"


@pytest.mark.long
def test_a_message_to_dev_reaches_every_work_item_and_renews_the_examples_of_a_new_project(play, say):
    modules = [{"path": f"{name}.py", "skeleton": f"def {name}(n): ...", "part": name} for name in ("one", "two")]
    criteria = [{"text": f"{name}(0) is 0", "module": f"{name}.py"} for name in ("one", "two")]
    said = ["two(2) -> [4, 2]"]

    def part(request, words):
        return "one" if f"{words} one.py" in request.text else "two"

    def dev(request):
        name, value = part(request, "Implement"), "[4, 2]" if "[4, 2]" in request.text else "4"
        return block(f"{name}.py", f"def {name}(n):\n    return n and {value}\n")

    def tester(request):
        name = part(request, "tests of")
        return block(
            f"tests/test_{name}.py", f"from {name} import {name}\n\n\ndef test_zero():\n    assert {name}(0) == 0\n"
        )

    def speaks_at_the_gate(message):
        if message.kind == "check" and message.final and said:
            threading.Thread(target=say, args=(said.pop(), "dev")).start()

    spec = {"goal": "The functions one and two", "modules": modules, "criteria": criteria}
    script = {"spec": [spec], "code": dev, "tests": tester, "review": always(APPROVE)}
    crew = LEAN.replace("{candidates: 0}", "{candidates: 0, checks: [passes-examples]}")
    run = play(script, crew, "one and two: two(2) should return 4", on_message=speaks_at_the_gate)
    assert run.status == "accepted", run.result.reason
    assert "[4, 2]" in run.file("two.py") and "[4, 2]" in run.file("tests/test_request_examples.py")
    assert replays(run)
