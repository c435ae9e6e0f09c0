"""The three protocols, against imitations that check each request with the makers' SDK types and rules."""

import json
import subprocess
import sys

import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming

from benchmarks.providers import PROVIDERS, Anthropic, DeepSeek, Gemini, OpenAI, OpenRouter
from benchmarks.providers.shapes import fault_in
from crewboard.board.messages import ModelCall, Notice
from crewboard.errors import CrewError, Pause
from crewboard.gateway import ToolsRefused
from crewboard.testing import Completion, Fault, tool_call

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("hosted_keys")]
every_provider = pytest.mark.parametrize("kind", PROVIDERS.values(), ids=PROVIDERS)
HEAD = [{"role": "system", "content": "Be brief. " * 500}, {"role": "user", "content": "Read a and b."}]
READS = [tool_call("read_file", path="a"), tool_call("read_file", path="b")]
DOWN = Fault(503, {"error": {"message": "overloaded"}})


def after(history, reply):
    results = [{"role": "tool", "tool_call_id": call.id, "content": "text"} for call in reply.calls]
    return [*history, reply.message, *(results or [{"role": "user", "content": "Go on."}])]


def events(*sent):
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in sent)
    return 200, text, {"Content-Type": "text/event-stream"}


def signatures(body):
    return [block["signature"] for turn in body["messages"] for block in turn["content"] if "signature" in block]


@pytest.mark.parametrize("change", [{"seed": 1}, {"max_tokens": "9"}, {"messages": [{"role": "tool", "content": ""}]}])
def test_the_imitations_refuse_what_the_sdks_types_do_not_allow(change):
    body = {"model": "m", "max_tokens": 9, "stream": True, "messages": [{"role": "user", "content": "a"}]}
    assert not fault_in(body, MessageCreateParamsStreaming)
    assert fault_in(body | change, MessageCreateParamsStreaming)


@every_provider
async def test_tool_calls_and_prose_go_back_as_the_provider_wants_and_the_prefix_is_read_from_its_cache(rig, kind):
    provider = rig.host(kind, [READS, "In prose.", "Done."])
    gateway, board = await rig.open_hosted(provider)
    history, replies = HEAD, []
    for _ in range(3):
        replies.append(await gateway.complete(rig.call(messages=history, tools=rig.TOOLS, temperature=0, seed=1)))
        history = after(history, replies[-1])
    assert [json.loads(call.arguments) for call in replies[0].calls] == [{"path": "a"}, {"path": "b"}]
    assert ([reply.text for reply in replies], provider.refusals) == (["", "In prose.", "Done."], [])
    first, second, third = (call.usage for call in board.all(ModelCall))
    assert [each.cached_tokens for each in (first, second, third)] == [0, first.prompt_tokens, second.prompt_tokens]
    assert third.cost < first.cost and not third.estimated


@pytest.mark.parametrize(
    ("kind", "trace"),
    [
        (OpenAI, "encrypted_content"),
        (Anthropic, '"signature"'),
        (OpenRouter, '"signature"'),
        (DeepSeek, "Let me think."),
        (Gemini, '"thought_signature": "gemini-3.8-flash"'),
    ],
)
async def test_reasoning_survives_a_resume(rig, kind, trace):
    provider = rig.host(kind, [READS, "Done."])
    gateway, board = await rig.open_hosted(provider)
    await gateway.complete(first := rig.call(messages=HEAD, tools=rig.TOOLS))
    resumed, _ = await rig.open_hosted(provider, board=board)
    await resumed.complete(rig.call(messages=after(HEAD, await resumed.complete(first)), tools=rig.TOOLS))
    assert (trace in json.dumps(provider.bodies[-1]), provider.refusals) == (True, [])


@every_provider
@pytest.mark.parametrize("spare_kind", PROVIDERS.values(), ids=PROVIDERS)
async def test_a_fallback_takes_over_in_the_middle_of_a_turn_without_a_refusal(rig, kind, spare_kind):
    if kind is spare_kind:
        main = spare = rig.host(kind, [READS, DOWN, READS, "Done."], models=[{"id": kind.listed[0]}, {"id": "x"}])
        other = kind.listed[0] + "-next"
        main.models[1]["id"] = other
        gateway, _ = await rig.open_hosted(main, retries=0, fallback=[f"{kind.name}/{other}"])
    else:
        main, spare = rig.host(kind, [READS, DOWN]), rig.host(spare_kind, [READS, "Done."])
        gateway, _ = await rig.open_hosted(main, spare, retries=0)
    history = HEAD
    for _ in range(3):
        history = after(history, reply := await gateway.complete(rig.call(messages=history, tools=rig.TOOLS)))
    assert reply.text == "Done."
    assert set(main.refusals + spare.refusals) == {"overloaded"}


@pytest.mark.parametrize("kind", [Anthropic, OpenRouter])
@pytest.mark.parametrize("change", ["an earlier message", "the tools"])
async def test_claudes_thinking_is_dropped_once_its_prefix_has_changed_and_later_thinking_is_kept(rig, kind, change):
    provider = rig.host(kind, [READS, READS, "Done."])
    gateway, _ = await rig.open_hosted(provider)
    history, tools = after(HEAD, await gateway.complete(rig.call(messages=HEAD, tools=rig.TOOLS))), rig.TOOLS
    if change == "the tools":
        tools = (*tools, {"type": "function", "function": {"name": "more", "parameters": {"type": "object"}}})
    else:
        history.insert(2, {"role": "user", "content": "Your earlier steps were shortened."})
    history = after(history, await gateway.complete(rig.call(messages=history, tools=tools)))
    await gateway.complete(rig.call(messages=history, tools=tools))
    assert [json.dumps(body).count('"signature"') for body in provider.bodies[-2:]] == [0, 1]
    assert provider.refusals == []


async def test_deepseeks_reasoning_is_kept_through_a_compaction(rig):
    provider = rig.host(DeepSeek, [READS, "Done."])
    gateway, _ = await rig.open_hosted(provider)
    history = after(HEAD, await gateway.complete(rig.call(messages=HEAD, tools=rig.TOOLS)))
    await gateway.complete(rig.call(messages=history[1:], tools=rig.TOOLS))
    assert provider.bodies[-1]["messages"][1]["reasoning_content"] == "Let me think."


async def test_reasoning_that_is_refused_all_the_same_is_left_out_from_then_on(rig):
    provider = rig.host(Anthropic, [READS, READS, "Done."])
    gateway, _ = await rig.open_hosted(provider)
    history = after(HEAD, await gateway.complete(rig.call(messages=HEAD, tools=rig.TOOLS)))
    history[2]["origin"]["messages"][0]["signature"] = "of another account"
    history = after(history, await gateway.complete(rig.call(messages=history, tools=rig.TOOLS)))
    await gateway.complete(rig.call(messages=history, tools=rig.TOOLS))
    assert (len(provider.refusals), len(signatures(provider.bodies[-1]))) == (1, 1)
    assert gateway.traits().tools


async def test_claude_finds_its_cache_after_a_step_of_more_blocks_than_it_looks_back(rig):
    provider = rig.host(Anthropic, [[tool_call("read_file", path=str(n)) for n in range(25)], "Done."])
    gateway, board = await rig.open_hosted(provider)
    history = after(HEAD, await gateway.complete(rig.call(messages=HEAD, tools=rig.TOOLS)))
    await gateway.complete(rig.call(messages=history, tools=rig.TOOLS))
    first, second = (call.usage for call in board.all(ModelCall))
    assert second.cached_tokens == first.cache_write_tokens == first.prompt_tokens


@pytest.mark.parametrize(("prices", "rate"), [({}, 2.5), ({"input": 4}, 5), ({"input": 4, "cache_write": 7}, 7)])
async def test_a_write_to_the_cache_has_a_price_of_its_own(rig, prices, rate):
    given = {"claude-sonnet-5-6": prices | {"output": 10}} if prices else {}
    gateway, board = await rig.open_hosted(rig.host(Anthropic, ["ok"]), prices=given)
    await gateway.complete(rig.call(messages=HEAD))
    usage = board.all(ModelCall)[0].usage
    assert usage.cost == pytest.approx((usage.prompt_tokens * rate + usage.completion_tokens * 10) / 1e6)


@pytest.mark.parametrize(
    ("kind", "sent"),
    [
        (OpenAI, {"reasoning": {"effort": "medium"}}),
        (Anthropic, {"output_config": {"effort": "medium"}, "thinking": {"type": "adaptive", "display": "summarized"}}),
        (OpenRouter, {"reasoning": {"effort": "medium"}}),
        (Gemini, {"reasoning_effort": "medium"}),
        (DeepSeek, {"reasoning_effort": "high"}),
    ],
)
async def test_effort_goes_by_each_providers_own_name_and_an_agents_outranks_the_runs(rig, kind, sent):
    provider = rig.host(kind, ["a", "b"])
    gateway, _ = await rig.open_hosted(provider, effort="medium")
    await gateway.complete(rig.call())
    await gateway.complete(rig.call(effort="low"))
    usual, own = provider.bodies[-2:]
    assert sent.items() <= usual.items()
    assert '"low"' in json.dumps(own)


@pytest.mark.parametrize(
    ("refusal", "then"),
    [
        (
            "Unsupported value: 'low' is not supported with this model. Supported values are: 'high'.",
            {"effort": "high"},
        ),
        ("Invalid effort 'low', must be one of medium, xhigh", {"effort": "medium"}),
        ("The effort 'low' is not available", {"effort": "medium"}),
        ("Unsupported parameter: 'reasoning.effort' is not supported with this model.", None),
    ],
)
async def test_a_level_of_effort_that_a_model_lacks_gives_way_to_the_nearest(rig, refusal, then):
    provider = rig.host(OpenAI, [Fault(400, {"error": {"message": refusal, "param": "reasoning.effort"}}), "ok"])
    gateway, _ = await rig.open_hosted(provider, effort="low")
    await gateway.complete(rig.call(tools=rig.TOOLS))
    assert (provider.bodies[-1].get("reasoning"), gateway.traits().tools) == (then, True)


async def test_an_older_claude_is_not_asked_to_think_once_it_has_refused(rig):
    refusal = Fault(400, {"error": {"message": "adaptive thinking is not supported on this model"}})
    provider = rig.host(Anthropic, [refusal, "ok"])
    gateway, _ = await rig.open_hosted(provider)
    await gateway.complete(rig.call())
    assert "thinking" not in provider.bodies[-1]


@pytest.mark.parametrize("kind", [OpenAI, Anthropic])
async def test_one_tool_with_a_bad_schema_is_named_and_left_out_and_the_others_stay(rig, kind):
    bad = {"type": "function", "function": {"name": "broken", "parameters": {"type": "object", "required": 3}}}
    provider = rig.host(kind, [READS, "ok", "ok"])
    gateway, board = await rig.open_hosted(provider)
    for _ in range(2):
        await gateway.complete(rig.call(tools=(*rig.TOOLS, bad)))
    assert [tool["name"] for tool in provider.bodies[-1]["tools"]] == ["read_file"]
    (warning,) = [notice.text for notice in board.all(Notice) if notice.warning]
    assert "the tool broken" in warning and len(provider.refusals) == 1

    later, _ = await rig.open_hosted(provider)
    await later.complete(
        rig.call(tools=(*rig.TOOLS, bad | {"function": {"name": "broken", "parameters": {"type": "object"}}}))
    )
    assert len(provider.bodies[-1]["tools"]) == 2


@pytest.mark.parametrize("kind", [OpenAI, Anthropic, DeepSeek])
async def test_a_reply_that_is_cut_off_is_asked_for_again_with_more_room_and_each_try_is_paid_once(rig, kind):
    provider = rig.host(kind, [Completion("", finish="length"), "whole"])
    gateway, board = await rig.open_hosted(provider)
    assert (await gateway.complete(call := rig.call())).text == "whole"
    first, second = (body.get("max_tokens") or body["max_output_tokens"] for body in provider.bodies)
    assert second == 4 * first
    resumed, _ = await rig.open_hosted(provider, board=board)
    replayed, copy = await rig.open(recorded=board)
    assert [(await each.complete(call)).text for each in (resumed, replayed)] == ["whole", "whole"]
    assert len(board.all(ModelCall)) == len(copy.all(ModelCall)) == len(provider.bodies) == 2


@pytest.mark.parametrize(
    ("listed", "flags", "limits"),
    [({"max_tokens": 64000}, {}, [32000, 64000]), ({"max_tokens": 8192}, {}, [8192]), ({}, {"max_output": 999}, [999])],
)
async def test_more_room_ends_at_the_models_own_limit_or_the_users(rig, listed, flags, limits):
    models = [{"id": Anthropic.listed[0], **listed}]
    provider = rig.host(Anthropic, lambda _: Completion("half", finish="length"), models=models)
    gateway, _ = await rig.open_hosted(provider, **flags)
    assert (await gateway.complete(rig.call())).truncated
    assert [body["max_tokens"] for body in provider.bodies] == limits


async def test_a_reply_is_not_asked_for_again_unless_the_budget_has_more_room_for_it(rig):
    provider = rig.host(Anthropic, [Completion("half", finish="length", usage=(10, 4900)), "whole"])
    gateway, board = await rig.open_hosted(provider, limits={"tokens": 5000})
    with pytest.raises(Pause, match="5000 tokens"):
        await gateway.complete(call := rig.call())
    resumed, _ = await rig.open_hosted(provider, board=board)
    assert (await resumed.complete(call)).text == "whole"


@pytest.mark.parametrize(
    ("kind", "finish"),
    [
        (Anthropic, "refusal"),
        (Anthropic, "model_context_window_exceeded"),
        (Anthropic, "novel"),
        (OpenAI, "content_filter"),
        (OpenAI, "novel"),
        (DeepSeek, "content_filter"),
        (DeepSeek, "novel"),
    ],
)
async def test_a_refusal_a_filter_or_an_unknown_ending_is_no_finished_reply(rig, kind, finish):
    gateway, _ = await rig.open_hosted(rig.host(kind, [Completion('{"objections": []}', finish=finish)]))
    assert (await gateway.complete(rig.call())).truncated


@pytest.mark.parametrize(
    ("kind", "finish"), [(Anthropic, "pause_turn"), (DeepSeek, "insufficient_system_resource"), (DeepSeek, "aborted")]
)
async def test_a_reply_that_the_provider_broke_off_is_asked_for_again(rig, kind, finish):
    gateway, _ = await rig.open_hosted(rig.host(kind, [Completion("half", finish=finish), "whole"]))
    assert (await gateway.complete(rig.call())).text == "whole"


async def test_anthropics_lack_of_credit_is_told_from_a_bad_request(rig):
    refusal = Fault(400, {"error": {"message": "Your credit balance is too low to access the Anthropic API."}})
    gateway, _ = await rig.open_hosted(rig.host(Anthropic, [refusal]))
    with pytest.raises(Pause, match="no credit"):
        await gateway.complete(rig.call())


START = {"type": "message_start", "message": {"role": "assistant", "content": [], "usage": {"input_tokens": 5}}}


@pytest.mark.parametrize(
    ("protocol", "answer", "told"),
    [
        ("messages", events(START), "ended before"),
        ("messages", events(START, {"type": "error", "error": {"message": "Overloaded"}}), ": Overloaded$"),
        ("messages", events({"type": "content_block_start", "index": 0}), "cannot be read"),
        ("messages", events(START, {"type": "content_block_delta", "index": 3}), "cannot be read"),
        ("responses", events({"type": "response.output_text.delta", "delta": "half"}), "ended before"),
        ("responses", events({"type": "error", "code": "rate_limit_exceeded", "message": "slow"}), "limiting"),
        ("responses", events({"type": "response.failed", "response": {"error": {"message": "it died"}}}), "it died"),
    ],
)
async def test_a_stream_that_breaks_off_is_a_failure_with_its_cause(rig, protocol, answer, told):
    server = rig.imitate({"GET /v1/models": (200, {"data": [{"id": "scripted"}]}), f"POST /v1/{protocol}": answer})
    gateway, board = await rig.open(server, protocol=protocol, retries=1)
    with pytest.raises(Pause, match=told):
        await gateway.complete(rig.call())
    assert (len(server.seen), board.all(ModelCall)) == (3, [])


async def test_of_responses_messages_only_the_final_answer_is_the_text_and_a_refusal_is_none(rig):
    def answer(*parts):
        output = [{"type": "message", "phase": phase, "content": [part]} for phase, part in parts]
        return events({"type": "response.completed", "response": {"output": output}})

    said = [(phase, {"type": "output_text", "text": phase}) for phase in ("commentary", "final_answer")]
    routes = {"GET /v1/models": (200, {"data": [{"id": "scripted"}]}), "POST /v1/responses": answer(*said)}
    gateway, _ = await rig.open(rig.imitate(routes), protocol="responses")
    assert (await gateway.complete(rig.call())).text == "final_answer"
    routes["POST /v1/responses"] = answer((None, {"type": "refusal", "refusal": "No."}))
    assert (await gateway.complete(rig.call())).finish == "refusal"


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize("model", ["scripted", "unlisted"])
async def test_an_address_that_lacks_the_newer_route_gets_chat_completions(rig, provider, model):
    endpoint = rig.serve(["one", "two"])
    gateway, board = await rig.open(model=f"{provider}/{model}", addresses={provider: endpoint.url})
    assert [(await gateway.complete(rig.call())).text for _ in range(2)] == ["one", "two"]
    assert not [notice for notice in board.all(Notice) if notice.warning]


@pytest.mark.parametrize(("protocol", "path"), [(None, "chat/completions"), ("responses", "responses")])
async def test_a_base_url_speaks_chat_completions_unless_the_setting_says_otherwise(rig, protocol, path):
    server = rig.imitate({"GET /v1/models": (200, {"data": []}), f"POST /v1/{path}": (500, "")})
    await rig.open(server, model="openai/gpt-6.1-terra", protocol=protocol)
    assert [request.path for request in server.seen] == ["/v1/models", f"/v1/{path}"]


async def test_anthropics_own_variables_stay_at_home(rig, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Secret: private")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "a-private-token")
    monkeypatch.delenv("OPENAI_API_KEY")
    server = rig.imitate({"POST /v1/messages": (500, "")})
    await rig.open(server, protocol="messages")
    assert [{"authorization", "x-api-key", "x-secret"} & {*map(str.lower, each.headers)} for each in server.seen] == [
        set()
    ] * 2


@pytest.mark.parametrize(("protocol", "loaded"), [("chat", "openai"), ("messages", "anthropic")])
def test_only_the_sdk_in_use_is_imported(protocol, loaded):
    code = f"import sys; from crewboard.gateway.protocols import adapter; adapter({protocol!r}); "
    code += "print(*{'openai', 'anthropic'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == f"{loaded}\n"


@pytest.mark.parametrize("kind", [OpenAI, Anthropic])
async def test_reasoning_that_goes_back_counts_against_the_limits_before_it_is_sent(rig, kind):
    provider = rig.host(kind, [Completion(READS, usage=(1, 16_000))])
    gateway, _ = await rig.open_hosted(provider, limits={"tokens": 30_000})
    history = after(HEAD, await gateway.complete(rig.call(messages=HEAD, tools=rig.TOOLS)))
    with pytest.raises(Pause, match="30000 tokens"):
        await gateway.complete(rig.call(messages=history, tools=rig.TOOLS))


async def test_a_server_that_cuts_replies_at_a_limit_of_its_own_is_given_more_room_only_once(rig):
    endpoint = rig.serve(lambda _: Completion("half", finish="length", usage=(10, 4096)))
    gateway, _ = await rig.open(endpoint)
    for _ in range(2):
        assert (await gateway.complete(rig.call())).truncated
    assert [request.body["max_tokens"] for request in endpoint.requests] == [16384, 65536] * 2


async def test_a_model_that_needed_more_room_keeps_it(rig):
    steps = [Completion("", finish="length", usage=(10, 16384)), Completion("a", usage=(10, 20000)), "b"]
    gateway, _ = await rig.open(endpoint := rig.serve(steps))
    assert [(await gateway.complete(rig.call())).text for _ in range(2)] == ["a", "b"]
    assert endpoint.requests[-1].body["max_tokens"] == 65536


async def test_what_a_failed_response_used_is_counted(rig):
    failed = {"error": {"message": "it died"}, "usage": {"input_tokens": 9, "output_tokens": 30_000}}
    answer = events({"type": "response.failed", "response": failed})
    server = rig.imitate({"GET /v1/models": (200, {"data": [{"id": "scripted"}]}), "POST /v1/responses": answer})
    gateway, _ = await rig.open(server, protocol="responses", limits={"tokens": 30_000})
    with pytest.raises(Pause, match="30009 used"):
        await gateway.complete(rig.call())


async def test_another_models_call_ids_reach_claude_valid_and_unique(rig):
    call = {"id": "functions.read_file:0", "type": "function", "function": {"name": "read_file", "arguments": "{"}}
    step = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": call["id"], "content": "a"}]
    gateway, _ = await rig.open_hosted(provider := rig.host(Anthropic, ["ok"]))
    await gateway.complete(rig.call(messages=[*HEAD, *step, *step], tools=rig.TOOLS))
    assert len({turn["content"][0]["id"] for turn in provider.bodies[0]["messages"][1::2]}) == 2


async def test_a_route_that_was_missing_is_tried_again_by_the_next_run(rig):
    refusal = "Function tools with reasoning_effort are not supported here. To use function tools, use /v1/responses."
    routes = {"GET /v1/models": (200, {"data": [{"id": "m"}]}), "POST /v1/chat/completions": (400, refusal)}
    server = rig.imitate(routes)
    for _ in range(2):
        gateway, board = await rig.open(model="openai/m", addresses={"openai": server.url}, effort="high")
        with pytest.raises(ToolsRefused):
            await gateway.complete(rig.call(tools=rig.TOOLS))
    assert [request.path for request in server.seen] == ["/v1/models", "/v1/responses", "/v1/chat/completions"] * 2
    assert "CREW_PROTOCOL=responses" in board.all(Notice)[-2].text


async def test_a_deployment_that_azure_lacks_is_a_missing_model_and_no_missing_route(rig):
    server = rig.imitate({"POST /v1/responses": (404, {"error": {"code": "DeploymentNotFound", "message": "None"}})})
    with pytest.raises(CrewError, match="does not know the model 'mine'"):
        await rig.open(model="openai/mine", addresses={"openai": server.url})
