"""Each provider's known differences, against an imitation on loopback."""

import asyncio
import email.utils
import json
import time

import pytest

from crewboard.board.messages import ModelCall, Notice
from crewboard.errors import Pause
from crewboard.gateway import Overflow, ToolsRefused
from crewboard.gateway.failures import classify
from crewboard.gateway.profiles import UNKNOWN
from crewboard.gateway.routes import Route
from crewboard.testing import Completion, Fault, Hangup, tool_call

pytestmark = pytest.mark.anyio
SCHEMA = {"type": "object", "properties": {"zebra": {"type": "string"}, "apple": {"type": "string"}}}


def error(message, status=400, **fields):
    return Fault(status, {"error": {"message": message, **fields}})


def plain(message, finish="stop", **fields):
    return Fault(200, {"choices": [{"message": message, "finish_reason": finish}], **fields})


def stream(*deltas, finish="stop", end="data: [DONE]\n\n"):
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    chunks += [{"choices": [{"delta": {}, "finish_reason": finish}]}] if finish else []
    return Fault(200, "".join(f"data: {json.dumps(chunk, ensure_ascii=False)}\r\n\r\n" for chunk in chunks) + end)


@pytest.mark.parametrize(
    ("model", "limit", "temperature"),
    [
        ("openai/gpt-5-mini", "max_completion_tokens", None),
        ("openai/o3", "max_completion_tokens", None),
        ("openai/gpt-4.1", "max_completion_tokens", 0.3),
        ("anthropic/claude-opus-4-7", "max_tokens", None),
        ("anthropic/claude-sonnet-4-5", "max_tokens", 0.3),
        ("deepseek/deepseek-chat", "max_tokens", 0.3),
        ("ollama/llama3", "max_tokens", 0.3),
    ],
)
async def test_a_profile_picks_the_output_limit_and_the_sampling_parameters(rig, model, limit, temperature):
    endpoint = rig.serve(["hi"])
    gateway, _ = await rig.open(endpoint, model=model)
    await gateway.complete(rig.call(temperature=0.3, stop=("END",), max_tokens=99, tools=rig.TOOLS))
    body = endpoint.requests[0].body
    assert body["model"] == model.split("/")[1]
    assert {name: value for name, value in body.items() if name.startswith("max_")} == {limit: 99}
    assert (body.get("temperature"), "stop" in body) == (temperature, temperature is not None)
    assert "tool_choice" not in body
    assert body["stream_options"] == {"include_usage": True}


async def test_ollama_is_always_given_a_temperature(rig):
    endpoint = rig.serve(["hi"])
    gateway, _ = await rig.open(endpoint, model="ollama/llama3")
    await gateway.complete(rig.call())
    assert endpoint.requests[0].body["temperature"] == 0.2


@pytest.mark.parametrize(
    ("refusal", "gone", "now"),
    [
        ("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'.", "max_tokens", "max_completion_tokens"),
        ("Unsupported value: 'temperature' does not support 0.3 with this model.", "temperature", "seed"),
        ("Unsupported parameter: 'stop'", "stop", "temperature"),
        ('Unknown name "seed": Cannot find field.', "seed", "stop"),
        ("Unrecognized request argument supplied: stream_options", "stream_options", "stream"),
        ("Streaming is not supported", "stream", "seed"),
    ],
)
async def test_a_parameter_named_in_a_refusal_is_not_sent_again(rig, refusal, gone, now):
    endpoint = rig.serve([error(refusal), "one", "two"])
    gateway, _ = await rig.open(endpoint)
    for expected in ("one", "two"):
        assert (await gateway.complete(rig.call(temperature=0.3, seed=1, stop=("END",)))).text == expected
    assert [gone in request.body for request in endpoint.requests] == [True, False, False]
    assert now in endpoint.requests[-1].body


async def test_an_output_limit_above_the_providers_range_is_lowered_to_it(rig):
    endpoint = rig.serve([error("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"), "ok"])
    gateway, _ = await rig.open(endpoint)
    await gateway.complete(rig.call())
    assert endpoint.requests[1].body["max_tokens"] == 8192


async def test_json_is_asked_for_by_schema_then_as_an_object_then_in_the_prompt_alone(rig):
    refusal = error("This response_format type is unavailable now")
    endpoint = rig.serve([refusal, refusal, {"zebra": "z"}])
    gateway, board = await rig.open(endpoint)
    await gateway.complete(rig.call(schema=SCHEMA))
    first, second, third = endpoint.requests
    assert list(first.body["response_format"]["json_schema"]["schema"]["properties"]) == ["zebra", "apple"]
    assert second.body["response_format"] == {"type": "json_object"}
    assert "response_format" not in third.body
    assert "zebra" in third.text
    assert board.all(ModelCall)[0].prompt[0]["content"] == "hello"


@pytest.mark.parametrize(
    ("model", "mode"),
    [
        ("deepseek/deepseek-chat", "json_object"),
        ("dashscope/qwen-plus", "json_object"),
        ("openrouter/acme/coder", "json_schema"),
        ("anthropic/claude-sonnet-4-5", None),
    ],
)
async def test_where_a_schema_is_not_enforced_the_prompt_holds_it_and_the_word_json(rig, model, mode):
    endpoint = rig.serve([{}])
    gateway, _ = await rig.open(endpoint, model=model)
    await gateway.complete(rig.call(schema=SCHEMA))
    (request,) = endpoint.requests
    assert request.body.get("response_format", {}).get("type") == mode
    assert "json" in request.text and "zebra" in request.text


@pytest.mark.parametrize(
    "refusal",
    [
        error("registry.ollama.ai/library/gemma:2b does not support tools"),
        error('"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'),
        error("Function tools with reasoning_effort are not supported in /v1/chat/completions."),
        error("acme does not support parameters: ['tools'], for model=m"),
        error("tools param requires --jinja flag", 500),
        error("No endpoints found that support tool use.", 404),
        Fault(422, {"detail": [{"loc": ["body", "tools"], "msg": "Extra inputs are not permitted"}]}),
    ],
)
async def test_an_endpoint_that_refuses_tools_is_not_offered_them_again(rig, refusal):
    gateway, _ = await rig.open(rig.serve([refusal]))
    assert gateway.traits().tools
    for _ in range(2):
        with pytest.raises(ToolsRefused):
            await gateway.complete(rig.call(tools=rig.TOOLS))
    assert not gateway.traits().tools


@pytest.mark.parametrize(
    ("complaint", "told"),
    [
        ("Invalid 'messages[2].tool_call_id': no such tool call", "tool_call_id"),
        ("A tool has a schema with an unsupported keyword", "unsupported keyword"),
    ],
)
async def test_a_complaint_about_one_call_or_an_unnamed_schema_does_not_cost_the_native_dialect(rig, complaint, told):
    gateway, _ = await rig.open(rig.serve([error(complaint)]))
    with pytest.raises(Pause, match=told):
        await gateway.complete(rig.call(tools=rig.TOOLS))
    assert gateway.traits().tools


async def test_a_forced_native_dialect_pauses_on_a_refusal(rig):
    gateway, _ = await rig.open(rig.serve([], tools=False), dialect="native")
    with pytest.raises(Pause, match="does not support tools"):
        await gateway.complete(rig.call(tools=rig.TOOLS))


async def test_a_providers_own_fields_go_back_to_it_as_they_came(rig):
    signature = {"google": {"thought_signature": "c2ln"}}
    first = stream(
        {"reasoning_content": "let me ", "reasoning_details": [{"type": "reasoning.text", "text": "a"}]},
        {"reasoning_content": "see", "reasoning_details": [{"type": "reasoning.encrypted", "data": "b"}]},
        {"tool_calls": [{"index": 0, "id": "c1", "extra_content": signature, "function": {"name": "read_file"}}]},
        {"tool_calls": [{"index": 0, "function": {"arguments": '{"path"'}}]},
        {"tool_calls": [{"index": 0, "id": "", "function": {"name": "", "arguments": ': "a"}'}}]},
    )
    endpoint = rig.serve([first, "done"])
    gateway, _ = await rig.open(endpoint)
    reply = await gateway.complete(rig.call())
    await gateway.complete(rig.call(messages=[reply.message]))
    (sent,) = endpoint.requests[1].body["messages"]
    assert sent["reasoning_content"] == "let me see"
    assert [detail["type"] for detail in sent["reasoning_details"]] == ["reasoning.text", "reasoning.encrypted"]
    function = {"name": "read_file", "arguments": '{"path": "a"}'}
    assert sent["tool_calls"] == [{"id": "c1", "type": "function", "extra_content": signature, "function": function}]


async def test_another_providers_field_is_left_out_once_it_is_refused(rig):
    endpoint = rig.serve([error("'messages.0': property 'reasoning_content' is unsupported"), "ok"])
    gateway, _ = await rig.open(endpoint)
    await gateway.complete(rig.call(messages=[{"role": "assistant", "content": "a", "reasoning_content": "b"}]))
    assert endpoint.requests[1].body["messages"] == [{"role": "assistant", "content": "a"}]


@pytest.mark.parametrize("content", ["<think>\nhm\n</think>\n\nanswer", "hm\n</think>\nanswer"])
async def test_thinking_is_no_part_of_the_text_but_stays_in_the_message(rig, content):
    gateway, _ = await rig.open(rig.serve([content]))
    reply = await gateway.complete(rig.call())
    assert (reply.text, reply.message["content"]) == ("answer", content)


@pytest.mark.parametrize("extra", [{"id": ""}, {"id": "", "index": 0}, {"id": "same"}, {}])
async def test_tool_calls_without_ids_or_indexes_stay_apart_and_get_ids(rig, extra):
    calls = [{**extra, "function": {"name": "read_file", "arguments": f'{{"path": "{p}"}}'}} for p in "ab"]
    gateway, _ = await rig.open(rig.serve([stream(*({"tool_calls": [call]} for call in calls), finish="stop")]))
    reply = await gateway.complete(call := rig.call())
    assert [json.loads(made.arguments)["path"] for made in reply.calls] == ["a", "b"]
    assert len({made.id for made in reply.calls} - {""}) == 2
    assert await gateway.complete(call) == reply


async def test_plain_json_with_strange_fields_answers_a_streamed_request(rig):
    message = {
        "content": [{"type": "text", "text": "a\u2028b"}],
        "novelty": {"x": 1},
        "refusal": None,
        "tool_calls": [{"function": {"name": "read_file", "arguments": {"path": "a"}}}],
    }
    gateway, _ = await rig.open(rig.serve([plain(message, finish=None, usage=None, service_tier=7)]))
    reply = await gateway.complete(rig.call())
    assert (reply.text, reply.calls[0].arguments, reply.truncated) == ("a\u2028b", '{"path": "a"}', False)


async def test_a_line_separator_inside_a_streamed_string_is_no_line_end(rig):
    gateway, _ = await rig.open(rig.serve([stream({"content": "a\u2028b\x85c"})]))
    assert (await gateway.complete(rig.call())).text == "a\u2028b\x85c"


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": 0, "completion_tokens": 0}, {"prompt_tokens": -5}, "x"])
async def test_usage_that_is_missing_or_senseless_is_estimated_and_marked(rig, usage):
    gateway, board = await rig.open(rig.serve([plain({"content": "word " * 70}, usage=usage)]))
    await gateway.complete(rig.call("word " * 700))
    counted = board.all(ModelCall)[0].usage
    assert counted.estimated and 700 <= counted.prompt_tokens <= 1100 and 70 <= counted.completion_tokens <= 120


async def test_cached_tokens_are_read_and_priced_at_their_own_rate(rig):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 800}}
    prices = {"scripted": {"input": 10, "output": 20, "cached": 1}}
    gateway, board = await rig.open(rig.serve([plain({"content": "a"}, usage=usage)]), prices=prices)
    await gateway.complete(rig.call())
    counted = board.all(ModelCall)[0].usage
    assert (counted.cached_tokens, counted.estimated) == (800, False)
    assert counted.cost == pytest.approx((200 * 10 + 800 * 1 + 100 * 20) / 1e6)


@pytest.mark.parametrize(
    ("refusal", "window"),
    [
        (error("This model's maximum context length is 8192 tokens. However, you requested 9000."), 8192),
        (error("Your input exceeds the context window of this model."), None),
        (error("prompt is too long: 210000 tokens > 200000 maximum"), 200000),
        (error("Range of input length should be [1, 30720]"), 30720),
        (error("The input token count (40000) exceeds the maximum number of tokens allowed (32767)."), 32767),
        (error("too big", 500, type="exceed_context_size_error", n_ctx=4096), 4096),
        (Fault(413, "<html>Request Entity Too Large</html>"), None),
    ],
)
async def test_a_prompt_that_overflowed_is_never_sent_again_even_after_a_resume(rig, refusal, window):
    endpoint = rig.serve([refusal])
    gateway, board = await rig.open(endpoint)
    resumed = None
    for attempt in range(3):
        if attempt == 2:
            resumed, _ = await rig.open(endpoint, board=board)
        with pytest.raises(Overflow) as raised:
            await (resumed or gateway).complete(rig.call())
        assert raised.value.window == window
    assert resumed.traits().context_window == (window or 128_000)


async def test_when_only_the_reply_would_not_fit_less_is_asked_for(rig):
    said = "maximum context length is 8192 tokens. You requested 23384 (7000 in the messages, 16384 in the completion)"
    endpoint = rig.serve([error(said), "ok", "ok"])
    gateway, _ = await rig.open(endpoint)
    await gateway.complete(rig.call())
    await gateway.complete(rig.call())
    assert endpoint.requests[1].body["max_tokens"] == 1192
    assert 8000 < endpoint.requests[2].body["max_tokens"] < 8192


async def test_ollama_is_not_sent_more_than_it_would_keep(rig):
    gateway, _ = await rig.open(rig.serve([]), model="ollama/llama3")
    with pytest.raises(Overflow) as raised:
        await gateway.complete(rig.call("word " * 4000))
    assert raised.value.window == 4096


async def test_a_prompt_counted_far_below_our_estimate_brings_one_warning(rig):
    gateway, board = await rig.open(rig.serve([Completion("a", usage=(2048, 1))] * 2))
    for _ in range(2):
        await gateway.complete(rig.call("word " * 8000))
    assert ["dropping" in notice.text for notice in board.all(Notice) if notice.warning] == [True]


@pytest.mark.parametrize(
    ("model", "refusal"),
    [
        ("openai/gpt-4.1", error("You exceeded your current quota", 429, code="insufficient_quota")),
        ("deepseek/deepseek-chat", error("Insufficient Balance", 402)),
        ("openrouter/acme/coder", error("Insufficient credits", 200, code=402)),
    ],
)
async def test_no_credit_pauses_without_a_retry(rig, model, refusal):
    gateway, _ = await rig.open(rig.serve([refusal]), model=model)
    with pytest.raises(Pause, match="no credit"):
        await gateway.complete(rig.call())


@pytest.mark.parametrize("model", ["dashscope/qwen-plus", "gemini/gemini-2.5-flash"])
async def test_the_same_wording_is_a_passing_limit_elsewhere(rig, model):
    refusal = error("You exceeded your current quota", 429, code="insufficient_quota")
    gateway, _ = await rig.open(rig.serve([refusal, "ok"]), model=model)
    assert (await gateway.complete(rig.call())).text == "ok"


@pytest.mark.parametrize(
    "refusal",
    [
        Fault(429, "slow down", {"Retry-After": "0.15"}),
        Fault(503, "busy", {"retry-after-ms": "150", "Retry-After": "1"}),
        Fault(429, [{"error": {"code": 429, "message": "quota", "details": [{"retryDelay": "0.15s"}]}}]),
    ],
)
async def test_a_retry_never_comes_before_the_server_wants_it(rig, refusal):
    arrivals = []
    endpoint = rig.serve(lambda _: arrivals.append(time.monotonic()) or (refusal if len(arrivals) == 1 else "ok"))
    gateway, _ = await rig.open(endpoint)
    await gateway.complete(rig.call())
    assert arrivals[1] - arrivals[0] >= 0.15


def test_a_delay_may_be_a_date():
    headers = {"retry-after": email.utils.formatdate(time.time() + 1000, usegmt=True)}
    assert 900 < classify(429, "", headers, Route("m", "m", "http://127.0.0.1:1", UNKNOWN)).delay <= 1000


async def test_a_delay_of_hours_pauses_the_run(rig):
    gateway, _ = await rig.open(rig.serve([Fault(429, "daily limit", {"Retry-After": "7200"})]))
    with pytest.raises(Pause, match="daily limit"):
        await gateway.complete(rig.call())


@pytest.mark.parametrize(
    "fault",
    [
        Fault(200, {"error": {"message": "upstream died", "code": 502}}),
        Fault(200, {"choices": []}),
        Fault(200, '{"choices": [{"mess'),
        Fault(200, ""),
        Fault(502, "<html>Bad Gateway</html>"),
        Fault(200, "not gzip", {"Content-Encoding": "gzip"}),
        stream({"content": "half"}, finish=None, end=""),
        stream({"content": "half"}, finish=None, end='data: {"error": {"message": "overloaded"}}\n\n'),
        stream({"content": "half"}, finish="error"),
        Hangup(),
    ],
)
async def test_a_broken_answer_is_retried_and_none_of_it_is_used(rig, fault):
    gateway, board = await rig.open(rig.serve([fault, "whole"]))
    assert (await gateway.complete(rig.call())).text == "whole"
    assert len(board.all(ModelCall)) == 1


async def test_blank_lines_and_comments_before_the_answer_are_passed_over(rig):
    pretty = json.dumps({"choices": [{"message": {"content": "late"}}]}, indent=2)
    steps = [Fault(200, f"\n\n\n{pretty}"), Fault(200, ": PROCESSING\n\n" + stream({"content": "late"}).body)]
    gateway, _ = await rig.open(rig.serve(steps))
    assert [(await gateway.complete(rig.call())).text for _ in steps] == ["late", "late"]


async def test_endless_blank_lines_count_as_silence(rig):
    def trickle(handler):
        handler.send_response(200)
        handler.end_headers()
        while True:
            handler.wfile.write(b"\n")
            time.sleep(0.01)

    server = rig.imitate(
        {"GET /v1/models": (200, {"data": [{"id": "scripted"}]}), "POST /v1/chat/completions": trickle}
    )
    gateway, _ = await rig.open(server, call_timeout=0.2)
    with pytest.raises(Pause, match=r"was silent for 0.2 s"):
        await gateway.complete(rig.call())


@pytest.mark.parametrize("reply", ["", "half a fi", tool_call("write_file", '{"content": "hal')])
async def test_a_reply_cut_at_the_limit_is_journaled_and_marked(rig, reply):
    gateway, board = await rig.open(rig.serve([Completion(reply, finish="length")]))
    assert (await gateway.complete(rig.call(max_tokens=600))).truncated
    assert board.all(ModelCall)[0].finish == "length"


@pytest.mark.parametrize("content", ["", None])
async def test_an_empty_reply_is_returned_as_empty_and_counted(rig, content):
    gateway, board = await rig.open(rig.serve([plain({"role": "assistant", "content": content})]))
    reply = await gateway.complete(rig.call())
    assert (reply.text, reply.calls, len(board.all(ModelCall))) == ("", (), 1)


@pytest.mark.parametrize(
    ("model", "asked", "sent"),
    [
        ("gemini/gemini-3.8-flash", 0.3, None),
        ("gemini/gemini-2.5-flash", 0, 0),
        ("openrouter/anthropic/claude-sonnet-5.5", 0, None),
        ("openrouter/openai/gpt-6.1-terra", 0, None),
        ("ollama/qwen3:8b", 0, 0.6),
        ("ollama/qwen3:8b", None, 0.6),
        ("ollama/qwen3:8b", 0.9, 0.9),
        ("vllm/Qwen/Qwen3-Coder-30B-A3B-Instruct", 0, 0.7),
        ("ollama/qwen2.5-coder", 0, 0),
    ],
)
async def test_the_temperature_follows_the_makers_advice(rig, model, asked, sent):
    endpoint = rig.serve(["hi"])
    gateway, _ = await rig.open(endpoint, model=model)
    await gateway.complete(rig.call(temperature=asked))
    assert endpoint.requests[0].body.get("temperature") == sent


async def test_openrouters_reasoning_details_are_joined_by_order_and_type_and_not_by_index(rig):
    fragments = [
        {"type": "reasoning.summary", "summary": "a"},
        {"type": "reasoning.summary", "summary": "b"},
        {"type": "reasoning.encrypted", "data": "x"},
        {"type": "reasoning.encrypted", "data": "y"},
        {"type": "reasoning.text", "text": "c", "signature": None},
        {"type": "reasoning.text", "text": "d"},
        {"type": "reasoning.text", "signature": "late", "format": "anthropic-claude-v1"},
        {"type": "reasoning.text", "text": "e"},
    ]
    gateway, _ = await rig.open(
        rig.serve([stream(*({"reasoning_details": [each | {"index": 0}]} for each in fragments))])
    )
    details = (await gateway.complete(rig.call())).message["reasoning_details"]
    assert [{name: value for name, value in each.items() if name not in ("type", "index")} for each in details] == [
        {"summary": "ab"},
        {"data": "x"},
        {"data": "y"},
        {"text": "cd", "signature": "late", "format": "anthropic-claude-v1"},
        {"text": "e"},
    ]


@pytest.mark.parametrize("raw", ["no room", '{"error": {"message": "no room"}}', {"error": {"message": "no room"}}])
async def test_the_cause_behind_openrouters_error_is_shown(rig, raw):
    refusal = error("Provider returned error", metadata={"raw": raw, "provider_name": "Acme"})
    gateway, _ = await rig.open(rig.serve([refusal]))
    with pytest.raises(Pause, match=r"Provider returned error \(Acme: no room\)"):
        await gateway.complete(rig.call())


async def test_a_refusal_in_the_message_is_no_finished_reply(rig):
    gateway, _ = await rig.open(rig.serve([stream({"refusal": "I cannot."})]))
    assert (await gateway.complete(rig.call())).finish == "refusal"


async def test_an_unknown_address_that_wants_reasoning_back_gets_it_on_every_reply(rig):
    endpoint = rig.serve([error("The `reasoning_content` in the thinking mode must be passed back to the API."), "ok"])
    gateway, _ = await rig.open(endpoint)
    await gateway.complete(rig.call(messages=[{"role": "assistant", "content": "a"}], tools=rig.TOOLS))
    assert endpoint.requests[1].body["messages"][0]["reasoning_content"]


@pytest.mark.parametrize(
    "refusal",
    [
        "Invalid schema for function 'second': array schema missing items.",
        "* GenerateContentRequest.tools[0].function_declarations[1].parameters.properties: should be non-empty",
        "Invalid schema for function 'second': In context=('properties', 'context_size'), model not found.",
        "Invalid 'tools[1].function.description': string too long.",
    ],
)
async def test_the_tool_that_a_refusal_points_at_is_the_one_left_out(rig, refusal):
    endpoint = rig.serve([error(refusal), "ok"])
    gateway, _ = await rig.open(endpoint)
    second = {"type": "function", "function": {"name": "second", "parameters": {"type": "object"}}}
    await gateway.complete(rig.call(tools=(*rig.TOOLS, second)))
    assert endpoint.requests[1].body["tools"] == list(rig.TOOLS)


async def test_a_stream_that_keeps_coming_may_take_longer_than_the_time_out(rig):
    def slowly(handler):
        handler.send_response(200)
        handler.send_header("Content-Type", "text/event-stream")
        handler.end_headers()
        for event in stream(*[{"reasoning_content": "hm"}] * 30, {"content": "done"}).body.splitlines(keepends=True):
            handler.wfile.write(event.encode())
            time.sleep(0.025)

    server = rig.imitate({"GET /v1/models": (200, {"data": [{"id": "scripted"}]}), "POST /v1/chat/completions": slowly})
    gateway, _ = await rig.open(server, call_timeout=1, retries=0)
    assert (await gateway.complete(rig.call())).text == "done"


@pytest.fixture
def slept(monkeypatch):
    """The seconds that retries wait for, which pass at once."""
    waits, sleep = [], asyncio.sleep

    async def note(seconds):
        waits.append(seconds)
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", note)
    return waits


@pytest.mark.parametrize("backoff", [0, 0.5])
async def test_a_rate_limit_is_waited_out_for_two_minutes_aloud(rig, slept, backoff):
    endpoint = rig.serve(lambda _: error("Rate limit reached for tokens per min", 429))
    gateway, board = await rig.open(endpoint, backoff=backoff)
    with pytest.raises(Pause, match="limiting requests"):
        await gateway.complete(rig.call())
    assert 120 < sum(slept) < 180 and len(endpoint.requests) < 25
    assert len([notice for notice in board.all(Notice) if notice.topic == "wait"]) == len(endpoint.requests) - 1


async def test_a_number_of_retries_that_the_user_sets_holds_for_a_rate_limit_too(rig):
    gateway, _ = await rig.open(rig.serve([error("slow down", 429)] * 3), retries=2)
    with pytest.raises(Pause, match="slow down"):
        await gateway.complete(rig.call())


@pytest.mark.parametrize(
    "refusal",
    [
        "Invalid prompt: your prompt was flagged. See https://docs.example/guides/reasoning#effort-and-tools",
        "No tool output found for function call call_abc.",
        "Tool call validation failed: parameters for tool `read_file` did not match schema",
    ],
)
async def test_a_refusal_of_one_prompt_teaches_nothing_about_the_model(rig, refusal):
    gateway, board = await rig.open(rig.serve([error(refusal)]), effort="high")
    with pytest.raises(Pause):
        await gateway.complete(rig.call(tools=rig.TOOLS))
    assert not [notice for notice in board.all(Notice) if notice.topic == "learned"]


async def test_a_request_above_a_whole_minutes_tokens_is_made_smaller_and_not_waited_for(rig):
    said = "Request too large for m in organization o on tokens per min (TPM): Limit 10000, Requested 16384."
    endpoint = rig.serve([error(said, 429), "ok"])
    gateway, _ = await rig.open(endpoint)
    assert (await gateway.complete(rig.call())).text == "ok"
    assert 9000 < endpoint.requests[1].body["max_tokens"] < 10000
    assert (await rig.open(endpoint))[0].traits().context_window == 128_000
