"""Kinds of failure that users of other agent crews report, each as a whole run."""

import pytest

import crewboard
from crewboard.testing import Completion, Fault, Hangup, ScriptedEndpoint

from ..fixtures.replies import APPROVE, CHAIN, CONTEST, FILES, GOOD, ONE, REVIEWED_FILES, always, file, resume, ruling

PLAN = """
agents: {a: {role: Planner}}
tasks:
  plan: {agent: a, description: "Plan {request}", schema: {type: object, required: [modules]}}
"""


@pytest.mark.parametrize(
    "reply",
    [
        "{'modules': ['cart.py'], 'done': False}",
        '{"modules": ["cart.py"], "why": """one\ntwo"""}',
        'Sure!\n```json\n{"modules": ["cart.py",],}\n```',
    ],
)
def test_json_in_the_wrong_quoting_is_repaired_or_asked_for_again(play, reply):
    run = play({"plan": [reply, {"modules": ["cart.py"]}]}, PLAN, strict=False)
    assert run.messages("submission")[0].data["modules"] == ["cart.py"]


def test_a_model_that_never_gives_json_ends_in_a_clear_stop_that_resumes(play):
    run = play({"plan": always("First we need a cart.")}, PLAN)
    assert (run.status, "no JSON" in run.result.reason, "no JSON" in run.prompts("plan")[1]) == ("rejected", True, True)
    assert resume(run.folder, {"plan": [{"modules": []}]})[0].status == "accepted"


def test_a_missing_key_is_named(play):
    run = play({"plan": [{"模块": ["cart.py"]}, {"modules": []}]}, PLAN, "做一个购物车")
    assert "'modules' is a required" in run.prompts("plan")[1]


@pytest.mark.parametrize("blank", ["", " \n", "<think>Hmm.</think>"])
def test_an_empty_reply_is_called_empty_and_writes_nothing(play, blank):
    run = play({"code": [blank, GOOD]}, FILES)
    assert ("was empty" in run.prompts("code")[1], set(run.result.files)) == (True, {"slug.py"})


def test_a_wrong_base_url_is_reported_with_its_status_and_the_likely_fix(crew_file):
    with ScriptedEndpoint({}) as endpoint:
        wrong = endpoint.url.replace("/v1", "/api")
        result = crewboard.kickoff("a cart", crew=crew_file(ONE), model=endpoint.model, base_url=wrong)
    assert result.exit_code in (1, 4)
    assert all(part in result.reason for part in (wrong, "404"))
    assert "/v1" in result.summary["hint"]


@pytest.mark.parametrize("caption", ["### 1. `shop/cart.py`", "File: [shop/cart.py]", "**shop/cart.py:**"])
def test_a_decorated_name_is_cleaned_and_an_unnamed_block_is_asked_about(play, caption):
    first = f"{file(caption, 'SIZE = 5')}\nAnd put this somewhere:\n```python\nTAX = 2\n```"
    run = play({"code": [first, file("shop/tax.py", "TAX = 2")]}, FILES)
    assert set(run.result.files) == {"shop/cart.py", "shop/tax.py"}
    assert "no file name" in run.prompts("code")[1]


def test_code_that_stands_only_in_prose_is_no_success(play):
    run = play({"code": always("Just use fn add(a: u8, b: u8) -> u8 { a + b }. That completes it.")}, FILES)
    assert (run.result.exit_code, (run.folder / "artifacts").exists()) == (3, False)


def test_the_same_work_and_the_same_objection_are_escalated_once_and_then_stopped(play):
    review = always({"objections": [{"claim": "The total ignores discounts"}]})
    run = play({"code": always(GOOD), "review": review, "arbiter": [ruling("work")]}, REVIEWED_FILES)
    assert (run.status, len(run.messages("dispute")), len(run.prompts("code"))) == ("rejected", 1, 4)


def test_an_owner_who_only_ever_contests_is_stopped(play):
    script = {"code": lambda request: CONTEST if "discounts" in request.text else GOOD, "arbiter": [ruling("work")]}
    run = play(script | {"review": always({"objections": [{"claim": "No discounts"}]})}, REVIEWED_FILES)
    assert (run.status, len(run.messages("dispute"))) == ("rejected", 1)


def test_an_unknown_price_is_not_zero_and_the_token_limit_still_holds(play):
    run = play({"*": always(Completion("Text", usage=(30_000, 200)))}, CHAIN, limits={"tokens": 50_000})
    assert (run.status, run.result.usage["calls"], run.result.usage["cost"]) == ("paused", 1, None)


def test_a_cost_limit_without_a_price_is_refused_with_the_way_to_give_one(play):
    with pytest.raises(crewboard.UsageError) as refusal:
        play({}, ONE + "limits: {cost: 0.1}\n")
    assert "prices" in refusal.value.hint.lower()


def test_a_late_failure_loses_neither_calls_nor_files_nor_the_request(play):
    run = play({"first": ["One"], "second": ["Two"], "third": always(Hangup())}, CHAIN, "a shopping cart")
    result, endpoint = resume(run.folder, {"third": ["Three"]})
    assert (run.status, result.status, result.summary["request"]) == ("paused", "accepted", "a shopping cart")
    assert run.result.files.items() < result.files.items()
    assert "Finish a shopping cart" in endpoint.requests[0].text


def test_an_edit_that_leaves_lines_out_is_refused_and_the_file_is_kept(play):
    whole = "RED = 1\nGREEN = 2\nBLUE = 3\nGREY = 4"
    edit = "hues.py\n<<<<<<< SEARCH\nRED = 1\n# ...\nGREY = 4\n=======\nRED = 0\n# ...\nGREY = 4\n>>>>>>> REPLACE"
    exact = "hues.py\n<<<<<<< SEARCH\nRED = 1\n=======\nRED = 0\n>>>>>>> REPLACE"
    script = {"code": [file("hues.py", whole), edit, exact], "review": [{"objections": [{"claim": "Red"}]}, APPROVE]}
    run = play(script, REVIEWED_FILES)
    assert "Error from edit_file" in run.prompts("code")[2]
    assert run.file("hues.py") == whole.replace("RED = 1", "RED = 0") + "\n"


def test_a_response_with_fields_never_seen_before_is_read(play):
    message = {"role": "assistant", "content": "Hello", "novel": {"a": [1]}}
    body = {"choices": [{"message": message, "finish_reason": "stop"}], "usage": {"novel": None}, "novel": 1}
    assert play({"say": [Fault(200, body)]}, ONE).file("RESULT.md") == "Hello\n"
