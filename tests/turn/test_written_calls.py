import json

import pytest

from crewboard.turn.written_calls import written_calls

from ..fixtures.replies import FILES

TOOLS = {"write_file": {"properties": {"path": {"type": "string"}, "content": {"type": "string"}}}, "submit": {}}
ARGUMENTS = {"path": "a.py", "content": 'print("```")\n'}
WRITE = json.dumps({"name": "write_file", "arguments": ARGUMENTS})
SUBMIT = '{"name": "submit", "arguments": {}}'


def read(text):
    return [(name, json.loads(arguments)) for name, arguments in written_calls(text, TOOLS)]


@pytest.mark.parametrize(
    "form",
    [
        "{0}\n{1}",
        "[{0}, {1}]",
        "I will write it.\n\n```json\n{0}\n```\n```json\n{1}\n```\n",
        "```\n{0}\n```\n\n```\n{1}\n```",
        "<tool_call>\n{0}\n</tool_call>\n<tool_call>\n{1}\n</tool_call>",
        "```xml\n<tools>\n{0}\n{1}\n</tools>\n```",
        "Let me write it: {0}\nThen:\n```json\n{1}\n```\nThat hands it in.",
        "Now: <tools>[{0}, {1}]</tools>",
    ],
)
def test_calls_are_read_in_each_form_that_models_write_them(form):
    assert read(form.format(WRITE, SUBMIT)) == [("write_file", ARGUMENTS), ("submit", {})]


def test_qwen3_coders_parameters_are_text_or_json_as_the_schema_says():
    text = (
        "<tool_call>\n<function=write_file>\n<parameter=content>\n12\n</parameter>\n<parameter=mode>\n12\n</parameter>"
    )
    assert read(f"{text}\n</function>\n</tool_call>") == [("write_file", {"content": "12", "mode": 12})]


@pytest.mark.parametrize(
    "text",
    [
        f"A call looks like this:\n```json\n{WRITE}\n```\n" + "And so on. " * 50,
        f'{{"example": {WRITE}}}',
        f"calls.py\n```python\nX = 1\n```\n```json\n{WRITE}\n```",
        f"call.json\n```json\n{WRITE}\n```",
        '{"name": "Ann", "arguments": ["for", "against"]}',
        '{"name": "submit", "arguments": {}, "author": "Ann"}',
        WRITE[:-5],
        "[" * 100_000,
    ],
    ids=lambda text: text[:30],
)
def test_what_only_looks_like_a_call_is_none(text):
    assert read(text) == []


@pytest.mark.parametrize("tools", [True, False])
def test_a_run_whose_model_writes_its_calls_as_text_is_accepted(play, tools):
    run = play({"code": [WRITE, f"<tool_call>{SUBMIT}</tool_call>"]}, FILES, tools=tools, strict=False)
    assert (run.status, run.file("a.py")) == ("accepted", ARGUMENTS["content"])
    assert all(WRITE in prompt for prompt in run.prompts("code")[1:])
