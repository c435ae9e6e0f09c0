"""What replies mean, in the native and the text dialect, however sloppy they are."""

import json

import pytest

from crewboard.testing import Completion, tool_call

from ..fixtures.replies import (
    APPROVE,
    BAD,
    CONTEST,
    FILES,
    GOOD,
    OBJECT,
    ONE,
    REVIEWED,
    REVIEWED_FILES,
    SLUG,
    always,
    file,
    offered,
    ruling,
)

dialects = pytest.mark.parametrize("tools", [True, False], ids=["native", "text"])
WRITE = tool_call("write_file", path="slug.py", content=SLUG)
TYPED = """
agents: {a: {role: Planner}}
tasks:
  plan:
    agent: a
    description: "Plan {request}"
    output_file: plan.json
    schema: {type: object, properties: {days: {type: integer}}, required: [days]}
"""
COLLEAGUES = """
agents: {a: {role: Writer}, b: {role: Expert}}
tasks:
  facts: {agent: b, description: "Collect facts on {request}"}
  secret: {agent: b, description: Keep a secret, context: []}
  essay: {agent: a, description: Write an essay, context: [facts]}
"""
FANNED = """
agents: {a: {role: Planner}}
tasks:
  plan: {agent: a, description: "Plan {request}", schema: {type: object}}
  part: {agent: a, description: "Write {item.name}", for_each: plan.parts, output_file: "{item.name}.md"}
  extra: {agent: a, description: Add more, when: plan.long, output_file: extra.md}
"""


def use(tools, name, **arguments):
    return tool_call(name, **arguments) if tools else {"tool": name, "arguments": arguments}


def test_an_unknown_endpoint_is_first_offered_tools(play):
    run = play({"code": [[WRITE, tool_call("submit")]]}, FILES)
    (request,) = run.endpoint.requests
    required = {
        each["function"]["name"]: each["function"]["parameters"].get("required") for each in request.body["tools"]
    }
    assert (required["read_file"], required["write_file"]) == (["path"], ["path", "content"])
    assert run.file("slug.py") == SLUG


def test_an_endpoint_that_refuses_tools_is_not_offered_them_again(play):
    run = play({"draft": ["Hi"], "review": [APPROVE]}, REVIEWED, tools=False)
    assert (run.status, len(run.endpoint.refused)) == ("accepted", 1)


@dialects
def test_blocks_after_a_write_with_tools_are_commentary(play, tools):
    steps = [use(tools, "write_file", path="slug.py", content=SLUG), f"I wrote:\n{BAD}\n{file('more.py', 'x')}"]
    run = play({"code": steps}, FILES, tools=tools)
    assert (set(run.result.files), run.file("slug.py")) == ({"slug.py"}, SLUG)


@dialects
def test_a_block_is_named_before_it_or_in_its_first_line(play, tools):
    run = play({"code": [f"Here:\n\n{GOOD}\n\n```python\n# pkg/more.py\nx = 1\n```"]}, FILES, tools=tools)
    assert set(run.result.files) == {"slug.py", "pkg/more.py"}


def test_blocks_after_a_write_that_was_refused_are_the_work(play):
    run = play({"code": [tool_call("write_file", path="../slug.py", content="x"), GOOD]}, FILES)
    assert run.file("slug.py") == SLUG + "\n"


def test_a_submission_is_not_taken_with_nothing_written_or_after_a_failed_call(play):
    steps = [tool_call("submit"), [WRITE, tool_call("edit_file", path="no.py", old="a", new="b"), tool_call("submit")]]
    run = play({"code": [*steps, tool_call("submit")]}, FILES)
    assert run.status == "accepted"
    assert "changed no file" in run.prompts("code")[1]
    assert "Not taken" in run.prompts("code")[2]


def test_every_tool_call_is_answered_before_the_next_message(play):
    calls = [tool_call("submit"), tool_call("nonesuch"), tool_call("read_file", "[1"), tool_call("write_file", "[]")]
    run = play({"code": [calls, GOOD]}, FILES)
    _, _, asked, *answers = run.endpoint.requests[1].body["messages"]
    assert sorted(each["tool_call_id"] for each in answers) == sorted(call["id"] for call in asked["tool_calls"])
    assert all(each["content"].startswith("Error from") for each in answers)


def test_the_text_dialect_sends_only_plain_messages_in_alternation(play):
    run = play({"code": [use(False, "read_file", path="no.py"), "", GOOD]}, FILES, tools=False)
    messages = run.endpoint.requests[-1].body["messages"]
    assert [each["role"] for each in messages] == ["system", "user", "assistant", "user", "assistant", "user"]
    assert all(set(each) == {"role", "content"} for each in messages)


@dialects
def test_a_reply_that_was_cut_off_is_not_used(play, tools):
    run = play({"code": [Completion(file("half.py", "x = 1"), finish="length"), GOOD]}, FILES, tools=tools)
    assert set(run.result.files) == {"slug.py"}


@dialects
def test_a_typed_answer_is_asked_for_again_until_it_fits_its_schema(play, tools):
    run = play({"plan": [{"days": "two"}, use(tools, "submit", days=2)]}, TYPED, tools=tools)
    assert "days: 'two' is not of type 'integer'" in run.prompts("plan")[1]
    assert json.loads(run.file("plan.json")) == {"days": 2}


@dialects
def test_an_agent_asks_another_on_the_board(play, tools):
    essay = [use(tools, "ask_agent", to="facts", question="Which year?"), "An essay"]
    run = play({"facts": ["Some facts", "In 1912"], "secret": ["Swordfish"], "essay": essay}, COLLEAGUES, tools=tools)
    (question,), (answer,) = run.messages("question"), run.messages("answer")
    assert (question.to, answer.reply_to, answer.author) == ("facts", question.id, "b")
    assert "In 1912" in run.prompts("essay")[1]


def test_a_task_sees_only_its_context_even_through_a_colleague(play):
    essay = [tool_call("ask_agent", to="secret", question="What is it?"), "An essay"]
    run = play({"facts": ["Some facts"], "secret": ["Swordfish", "I cannot say"], "essay": essay}, COLLEAGUES)
    assert "Some facts" in run.prompts("essay")[0]
    assert not any("Swordfish" in request.text for request in run.endpoint.requests)


@pytest.mark.parametrize("to", ["nobody", "user"])
def test_only_a_colleague_can_be_asked_with_ask_agent(play, to):
    essay = [tool_call("ask_agent", to=to, question="Which year?"), "An essay"]
    run = play({"facts": ["Facts"], "secret": ["Swordfish"], "essay": essay}, COLLEAGUES, strict=False)
    assert (run.status, run.result.summary["questions"]) == ("accepted", [])


def test_a_text_task_is_offered_nothing_that_writes_and_cannot_write(play):
    run = play({"say": [WRITE, "Hello"]}, ONE)
    assert "write_file" not in offered(run.endpoint.requests[0])
    assert set(run.result.files) == {"RESULT.md"}


def test_a_request_is_never_read_as_a_template(play):
    request = "{tools} {request} {{ 7 * 7 }} {% raw %} \\1"
    crew = ONE.replace("role: Writer", 'role: "Writer of {request}"')
    system, user = play({"say": ["Hello"]}, crew, request).endpoint.requests[0].body["messages"]
    assert request in system["content"]
    assert request in user["content"]


@pytest.mark.parametrize("long", [True, False])
def test_a_list_fans_out_and_a_condition_skips(play, long):
    script = {
        "plan": [{"parts": [{"name": "ants"}, {"name": "bees"}], "long": long}],
        "part": lambda request: "On ants" if "Write ants" in request.text else "On bees",
        "extra": ["More"] * long,
    }
    run = play(script, FANNED)
    assert set(run.result.files) == {"ants.md", "bees.md", *["extra.md"] * long}
    assert run.file("bees.md") == "On bees\n"


@pytest.mark.parametrize(
    "parts",
    [
        [],
        "ants",
        [None, 1],
        [{"name": "../up"}, {"name": "a"}],
        [{"name": "a"}] * 2,
        [{"name": "a\\"}, {"name": "[z-a]"}],
    ],
    ids=["empty", "no list", "no objects", "outside", "twins", "patterns"],
)
def test_any_list_of_items_reaches_a_verdict(play, parts):
    run = play({"plan": always({"parts": parts}), "part": always("Text")}, FANNED)
    assert run.status in ("accepted", "rejected"), run.result.reason


@pytest.mark.parametrize("numbers", [[0], ["1"]])
def test_a_contest_that_misnumbers_the_objections_is_no_concession(play, numbers):
    draft = ["No", CONTEST | {"objections": numbers}, *[CONTEST] * 6]
    run = play({"draft": draft, "review": [OBJECT, APPROVE], "arbiter": [ruling("objection")]}, REVIEWED, strict=False)
    assert [response.stance for response in run.messages("response")] == ["contest"]


@pytest.mark.parametrize("stance", ["disagree", " Contest "])
def test_a_malformed_response_does_not_become_the_work(play, stance):
    draft = ["No", {"stance": stance, "reason": "It is fine"}, CONTEST]
    run = play({"draft": draft, "review": [OBJECT, APPROVE], "arbiter": [ruling("objection")]}, REVIEWED, strict=False)
    assert run.file("RESULT.md") == "No\n"


def test_advice_in_the_same_words_does_not_cancel_an_objection(play):
    twice = {"objections": [{"claim": "Too curt"}, {"claim": "Too curt", "blocking": False}]}
    run = play({"draft": ["No", "No, thank you"], "review": [twice, APPROVE]}, REVIEWED, strict=False)
    assert run.file("RESULT.md") == "No, thank you\n"


ODD = {
    "backticks": "`" * 120,
    "nul": "a\0b",
    "surrogate": "a\ud800b",
}


@pytest.mark.parametrize("text", ODD.values(), ids=ODD)
def test_odd_characters_in_a_file_or_a_review_reach_a_verdict(play, text):
    write = [tool_call("write_file", path="odd.txt", content=text), tool_call("submit")]
    review = json.dumps({"objections": [{"claim": text, "test": text, "blocking": True}]})
    script = {"code": [write, *[GOOD] * 3], "review": [review, APPROVE]}
    run = play(script, REVIEWED_FILES, strict=False)
    assert run.status == "accepted", run.result.reason


@pytest.mark.parametrize("text", ["a\0b", "界" * 700_000], ids=["nul", "too large for a file"])
def test_a_text_that_no_file_can_hold_reaches_a_verdict(play, text):
    run = play({"say": [text, "Hello"]}, ONE, strict=False)
    assert run.status == "accepted", run.result.reason


@pytest.mark.parametrize(
    "extra",
    ['"\\ud800"', "NaN", "9" * 5000, "[" * 400 + "]" * 400, "[" * 5000 + "]" * 5000],
    ids=["surrogate", "nan", "huge number", "deep", "deeper"],
)
def test_odd_values_in_a_typed_answer_end_as_plain_json(play, extra):
    run = play({"plan": [f'{{"days": 2, "x": {extra}}}', {"days": 2}]}, TYPED, strict=False)
    assert run.status == "accepted", run.result.reason
    assert json.loads(run.file("plan.json"), parse_constant=pytest.fail)["days"] == 2


@pytest.mark.parametrize("cites", ["slug.py:" + "9" * 5000, "../x.py:1", "\0"], ids=["huge line", "outside", "nul"])
def test_an_absurd_citation_is_asked_about_again(play, cites):
    run = play(
        {"code": [GOOD], "review": [{"objections": [{"claim": "Bad", "cites": cites}]}, APPROVE]}, REVIEWED_FILES
    )
    assert run.status == "accepted", run.result.reason


@pytest.mark.parametrize("caption", ["My response on `slug.py`:", "slug.py", "response.json"])
def test_a_contest_in_a_fenced_block_is_no_file(play, caption):
    contest = f"{caption}\n```json\n{json.dumps(CONTEST)}\n```"
    script = {"code": [GOOD, contest], "review": [OBJECT, APPROVE], "arbiter": [ruling("objection")]}
    run = play(script, REVIEWED_FILES, strict=False)
    assert (set(run.result.files), run.file("slug.py")) == ({"slug.py"}, SLUG + "\n")
    assert [response.stance for response in run.messages("response")] == ["contest"]


@pytest.mark.parametrize("told", [SLUG, "$ pytest\n3 passed"], ids=["code", "output"])
def test_a_contest_may_quote_in_a_block(play, told):
    contest = f"See for yourself:\n```\n{told}\n```\n{json.dumps(CONTEST)}"
    run = play({"code": [GOOD, contest], "review": [OBJECT], "arbiter": [ruling("objection")]}, REVIEWED_FILES)
    assert run.file("slug.py") == SLUG + "\n"


def test_a_contest_with_a_long_preamble_does_not_become_a_text_tasks_work(play):
    contest = "I have thought about this objection at some length. " * 8 + json.dumps(CONTEST)
    script = {"draft": ["No", contest], "review": [OBJECT, APPROVE], "arbiter": [ruling("objection")]}
    assert play(script, REVIEWED, strict=False).file("RESULT.md") == "No\n"


def test_a_review_that_quotes_the_empty_form_before_objecting_is_no_approval(play):
    review = f"I cannot reply {json.dumps(APPROVE)} here. My review:\n{json.dumps(OBJECT)}"
    run = play(
        {"draft": ["No", "No, thanks"], "review": [review, OBJECT, APPROVE]},
        REVIEWED,
        limits={"rounds": 0},
        strict=False,
    )
    assert run.status == "rejected"


def test_a_second_submission_in_one_message_does_not_cancel_the_first_ones_objections(play):
    review = [tool_call("submit", **OBJECT), tool_call("submit", **APPROVE)]
    run = play({"draft": ["No"], "review": [review, OBJECT]}, REVIEWED, limits={"rounds": 0}, strict=False)
    assert run.status == "rejected"


def test_a_reviewer_that_is_sent_back_is_told_why(play):
    answers = iter(["no Look at the tone", "yes"])
    crew = REVIEWED.replace("reviews: [draft]", "reviews: [draft], approval: true")
    advice = {"objections": [{"claim": "Curt", "blocking": False}]}
    run = play({"draft": ["No"], "review": [APPROVE, advice]}, crew, ask=lambda _: next(answers))
    assert "Look at the tone" in run.prompts("review")[1]


def test_a_part_that_a_new_plan_replaces_leaves_no_file_behind(play):
    crew = FANNED.replace("a: {role: Planner}", "a: {role: Planner}, b: {role: Critic}") + (
        "  review: {agent: b, description: Review it, reviews: [plan], context: [part]}\n"
    )
    plans = [{"parts": [{"name": name}]} for name in ("ants", "bees")]
    run = play({"plan": plans, "part": ["On ants", "On bees"], "review": [OBJECT, APPROVE]}, crew)
    assert set(run.result.files) == {"bees.md"}
