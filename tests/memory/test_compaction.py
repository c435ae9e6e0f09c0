import copy
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from crewboard.memory import compact
from crewboard.memory.compaction import NOTICE

MALFORMED = "Error from read: bad arguments: page"
HEAD = [{"role": "system", "content": "You are a developer."}, {"role": "user", "content": "The spec. " * 80}]


def count(messages):
    return len(json.dumps(messages)) // 4


def step(number, *results, thought=None, arguments=None):
    ids = [f"{number}.{index}" for index in range(len(results))]
    function = {"name": "read", "arguments": arguments or json.dumps({"page": number})}
    return [
        {"role": "assistant", "content": thought, "tool_calls": [{"id": each, "function": function} for each in ids]},
        *({"role": "tool", "tool_call_id": each, "content": text} for each, text in zip(ids, results, strict=True)),
    ]


def history(steps, head=HEAD):
    return head + [message for each in steps for message in each]


def run(messages, window=8192, force=False):
    transcripts = []

    def summarize(transcript):
        transcripts.append(transcript)
        return f"summary of {len(transcript)} characters"

    options = {"keep_first": 2, "summarize": summarize, "malformed": {MALFORMED}, "force": force}
    return compact(messages, window, count=count, **options), transcripts


def test_under_sixty_percent_nothing_happens():
    messages = history(step(number, "x" * 1700) for number in range(9))
    assert 0.5 < count(messages) / 8192 < 0.6 and run(messages) == (None, [])


def test_worthless_steps_go_first_and_a_refusal_is_not_worthless():
    refusal = step(0, "Error from read: the user refused this call")
    malformed = step(1, MALFORMED)
    repeats = [step(number, "x" * 3000, arguments="{}") for number in range(2, 9)]
    result, transcripts = run(history([refusal, malformed, *repeats]))
    assert result == [*HEAD, {"role": "user", "content": NOTICE}, *history([refusal, *repeats[-3:]], [])]
    assert transcripts == []


def test_old_results_are_cut_to_their_key_fields_before_a_summary_is_paid_for():
    record = json.dumps({"rows": list(range(3000)), "status": "failed", "log": "y" * 900, "id": 7})
    latest = [step(number, "z" * 1000) for number in (2, 3, 4)]
    result, transcripts = run(history([step(0, record), step(1, f"start {'x' * 4000} 2 failed"), *latest]))
    fields = json.loads(result[4]["content"])
    assert (fields["rows"], fields["status"], fields["id"]) == ("[3000 items]", "failed", 7)
    assert result[6]["content"].startswith("start") and result[6]["content"].endswith("2 failed")
    assert result[-6:] == history(latest, []) and transcripts == []


def test_a_summary_replaces_old_steps_and_is_carried_into_the_next():
    wordy = [step(number, "ok", thought=f"thought {number} " * 150) for number in range(24)]
    first, [transcript] = run(history(wordy[:12]))
    assert "thought 0" in transcript and "thought 11" not in transcript
    assert first[2]["content"].endswith(f"summary of {len(transcript)} characters")
    second, [again] = run(history(wordy[12:], first))
    assert f"summary of {len(transcript)} characters" in again
    assert sum(NOTICE in str(message["content"]) for message in second) == 1


def test_no_summary_is_paid_for_when_the_fixed_part_leaves_little_to_free():
    head = [HEAD[0], {"role": "user", "content": "x" * 20_000}]
    assert run(history([step(number, "ok", thought="t" * 400) for number in range(5)], head)) == (None, [])
    assert run(head, force=True) == (None, [])


def test_a_refused_prompt_shrinks_even_if_that_cuts_the_latest_result():
    messages = history([step(0, "x" * 9000)])
    assert run(messages)[0] is None
    assert count(run(messages, force=True)[0]) <= 0.8 * count(messages)


def test_results_sent_as_user_messages_are_cut_too():
    steps = [[{"role": "assistant", "content": f"call {n}"}, {"role": "user", "content": "x" * 3000}] for n in range(8)]
    result, transcripts = run(history(steps))
    assert count(result) <= 0.4 * 8192 and transcripts == []


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.integers(0, 1500), st.lists(st.integers(0, 9000), min_size=1, max_size=3)), min_size=20))
def test_any_turn_stays_in_its_window_with_its_head_whole_and_each_call_answered(steps):
    messages = list(HEAD)
    for number, (thought, sizes) in enumerate(steps):
        messages += step(number, *("x" * size for size in sizes), thought="t" * thought)
        before = copy.deepcopy(messages)
        result, transcripts = run(messages)
        assert messages == before and len(transcripts) <= 1
        assert all(len(transcript) < 2 * 8192 for transcript in transcripts)
        assert result is not None or not transcripts
        messages = result or messages
        assert messages[:2] == HEAD and count(messages) <= 0.85 * 8192
        calls = [call["id"] for message in messages for call in message.get("tool_calls", ())]
        assert calls == [message["tool_call_id"] for message in messages if message["role"] == "tool"]
        assert calls[-1].startswith(f"{number}.")
