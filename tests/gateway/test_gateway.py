import asyncio
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from loguru import logger

from crewboard.board.messages import ModelCall, Notice, Started
from crewboard.definition.crew import Agent, Limits
from crewboard.errors import Pause
from crewboard.gateway import Overflow, Pool, ToolsRefused, store
from crewboard.gateway.profiles import UNKNOWN
from crewboard.gateway.routes import Route
from crewboard.testing import Completion, Fault, Hangup, ScriptedEndpoint
from crewboard.version import VERSION

pytestmark = pytest.mark.anyio
KEY = "sk-test-0123456789abcdef"
linux = pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="listeners are told apart through /proc")


def test_importing_the_gateway_loads_nothing_heavy():
    code = "import sys, crewboard.gateway; print({'openai', 'genai_prices', 'numpy', 'httpx'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


async def test_a_call_names_its_task_and_is_on_the_board_when_it_returns(rig):
    endpoint = rig.serve([Completion("hi", usage=(7, 3)), "ruled"])
    gateway, board = await rig.open(endpoint)
    reply = await gateway.complete(rig.call(tools=rig.TOOLS))
    await gateway.complete(rig.call(header="arbiter"))
    recorded = board[reply.id]
    assert (recorded.author, recorded.task, recorded.tools) == ("dev", "code", ("read_file",))
    assert (recorded.usage.prompt_tokens, recorded.usage.completion_tokens, recorded.usage.cost) == (7, 3, None)
    assert [request.task for request in endpoint.requests] == ["code", "arbiter"]


async def test_a_resume_on_another_model_and_port_repeats_no_finished_call(rig):
    calls = [rig.call(f"question {number}") for number in range(4)]
    gateway, board = await rig.open(rig.serve(["a", "b", "c", Hangup()]), retries=0)
    replies = [await gateway.complete(call) for call in calls[:3]]
    with pytest.raises(Pause):
        await gateway.complete(calls[3])
    resumed, _ = await rig.open(rig.serve(["d"], model="other"), board=board)
    assert [await resumed.complete(call) for call in calls[:3]] == replies
    assert (await resumed.complete(calls[3])).text == "d"


@pytest.mark.parametrize(("version", "text"), [("0.1.0", "a"), (VERSION, "b")])
async def test_a_step_of_an_earlier_version_is_not_paid_for_again_because_its_tools_differ(rig, version, text):
    board = rig.board()
    board.post(Started(run="r", version=version, request="", crew={}))
    gateway, _ = await rig.open(rig.serve(["a", "b"], strict=False), board=board)
    await gateway.complete(rig.call(key="k", tools=rig.TOOLS))
    more = {"type": "function", "function": {"name": "read_more", "parameters": {"type": "object"}}}
    assert (await gateway.complete(rig.call(key="k", tools=(*rig.TOOLS, more)))).text == text


async def test_a_changed_prompt_under_the_same_key_is_a_new_call(rig):
    gateway, _ = await rig.open(rig.serve(["a", "b"]))
    assert [(await gateway.complete(rig.call(text, key="k"))).text for text in ("x", "y", "x")] == ["a", "b", "a"]


async def test_retries_end_in_a_pause_that_names_the_address_and_the_status(rig):
    endpoint = rig.serve([Fault(503, "overloaded")] * 3)
    gateway, _ = await rig.open(endpoint, retries=2)
    with pytest.raises(Pause, match=rf"{endpoint.url} failed \(HTTP 503\): overloaded"):
        await gateway.complete(rig.call())


async def test_an_endpoint_that_dies_pauses_the_run_and_uses_none_of_its_calls(rig):
    with ScriptedEndpoint({}) as endpoint:
        gateway, board = await rig.open(endpoint, limits={"calls": 1})
    with pytest.raises(Pause, match="cannot be reached"):
        await gateway.complete(rig.call())
    resumed, _ = await rig.open(rig.serve(["ok"]), board=board, limits={"calls": 1})
    assert (await resumed.complete(rig.call())).text == "ok"


async def test_refusals_that_contradict_each_other_do_not_loop(rig):
    endpoint = rig.serve(lambda _: Fault(400, "max_tokens and max_completion_tokens are not supported"))
    gateway, _ = await rig.open(endpoint)
    with pytest.raises(Pause):
        await gateway.complete(rig.call())
    assert len(endpoint.requests) <= 8


async def test_cancelling_aborts_the_call_and_counts_it(rig):
    arrived = threading.Event()
    gateway, board = await rig.open(rig.serve([lambda _: arrived.set() or Hangup(600)]), limits={"calls": 1})
    waiting = asyncio.create_task(gateway.complete(rig.call()))
    await asyncio.to_thread(arrived.wait)
    waiting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await waiting
    resumed, _ = await rig.open(rig.serve([]), board=board, limits={"calls": 1})
    with pytest.raises(Pause, match="limit of 1 calls"):
        await resumed.complete(rig.call())


async def test_a_fallback_takes_over_aloud_and_lends_its_traits(rig):
    def answer(request):
        return Fault(500) if request.body["model"] == "scripted" else "spare speaking"

    endpoint = rig.serve(answer)
    gateway, board = await rig.open(endpoint, retries=1, agents=[Agent(name="dev", role="Dev", fallback=("spare",))])
    for _ in range(2):
        assert (await gateway.complete(rig.call(fallback=("spare",)))).text == "spare speaking"
    assert [request.body["model"] for request in endpoint.requests] == ["scripted"] * 2 + ["spare"] * 2
    (switch,) = [notice for notice in board.all(Notice) if notice.topic == "switch"]
    assert switch.warning and "from scripted to spare" in switch.text
    assert gateway.traits().name == board.all(ModelCall)[0].model == "spare"


async def test_a_fallback_elsewhere_stands_in_for_a_server_that_is_down_from_the_start(rig):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        addresses = {"vllm": f"http://127.0.0.1:{dead.getsockname()[1]}/v1", "ollama": rig.serve(["ok"]).url}
        gateway, board = await rig.open(model="vllm/big", fallback=["ollama/scripted"], addresses=addresses)
        assert gateway.traits().name == "ollama/scripted"
        assert (await gateway.complete(rig.call())).text == "ok"
    replay, _ = await rig.open(recorded=board, model="vllm/big")
    assert replay.traits() == gateway.traits()


async def test_a_key_reaches_the_header_and_nothing_else(rig, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OTHER_API_KEY", "another-secret-value")
    endpoint = rig.serve([f"echo {KEY}", Fault(401, {"error": {"message": "x" * 520 + f" bad key {KEY}"}})])
    gateway, board = await rig.open(endpoint)
    logged = []
    sink = logger.add(logged.append, level="TRACE", serialize=True)
    reply = await gateway.complete(rig.call("the file says another-secret-value"))
    with pytest.raises(Pause) as raised:
        await gateway.complete(rig.call())
    logger.remove(sink)
    assert endpoint.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert endpoint.requests[0].text == "the file says [redacted]"
    assert raised.value.hint == "check the key in OPENAI_API_KEY"
    assert '"step": "step-1"' in logged[0] and "prompt_tokens" in logged[0]
    assert KEY[:10] not in "".join([reply.text, raised.value.message, *logged, *board.journal.entries()])


async def test_no_key_means_no_header_and_openais_own_headers_stay_at_home(rig, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Secret: private")
    endpoint = rig.serve(["ok"])
    gateway, _ = await rig.open(endpoint)
    await gateway.complete(rig.call())
    assert not {"authorization", "openai-organization", "x-secret"} & endpoint.requests[0].headers.keys()


async def test_half_a_surrogate_pair_and_a_chinese_task_name_pass(rig):
    endpoint = rig.serve([Fault(200, '{"choices": [{"message": {"content": "a\\ud83d"}}]}')])
    gateway, _ = await rig.open(endpoint)
    assert (await gateway.complete(rig.call("b\ud83d", task="代码"))).text == "a?"
    assert endpoint.requests[0].task == "代码"


async def test_an_oversized_request_is_not_sent(rig):
    gateway, _ = await rig.open(rig.serve([]))
    with pytest.raises(Overflow, match="bytes"):
        await gateway.complete(rig.call("x" * 17_000_000))


@pytest.mark.parametrize("status", [200, 500])
async def test_an_endless_body_is_not_read_to_its_end(rig, status):
    def flood(handler):
        handler.send_response(status)
        handler.end_headers()
        while True:
            handler.wfile.write(b"x" * 1_000_000)

    server = rig.imitate({"GET /v1/models": (200, {"data": [{"id": "scripted"}]}), "POST /v1/chat/completions": flood})
    gateway, board = await rig.open(server, retries=0)
    if status == 200:
        reply = await gateway.complete(rig.call())
        assert (reply.text, reply.truncated) == ("", True)
    else:
        with pytest.raises(Pause, match="HTTP 500"):
            await gateway.complete(rig.call())
    assert sum(map(len, board.journal.entries())) < 10_000


async def test_a_resume_knows_what_was_learned_even_at_another_port(rig):
    gateway, board = await rig.open(rig.serve([], tools=False))
    with pytest.raises(ToolsRefused):
        await gateway.complete(rig.call(tools=rig.TOOLS))
    resumed, _ = await rig.open(rig.serve([]), board=board)
    assert not resumed.traits().tools


@linux
async def test_a_later_run_knows_what_was_learned_from_the_same_server(rig):
    endpoint = rig.serve([], tools=False)
    gateway, _ = await rig.open(endpoint)
    with pytest.raises(ToolsRefused):
        await gateway.complete(rig.call(tools=rig.TOOLS))
    assert not (await rig.open(endpoint))[0].traits().tools
    assert (await rig.open(endpoint, model="other"))[0].traits().tools


@linux
def test_a_new_server_on_an_old_port_inherits_no_lesson():
    with socket.create_server(("127.0.0.1", 0)) as first:
        address = first.getsockname()
        route = Route("m", "m", f"http://127.0.0.1:{address[1]}/v1", UNKNOWN)
        store.remember(route, {"tools": False})
        assert store.recall(route) == {"tools": False}
    with socket.create_server(address):
        assert store.recall(route) == {}


async def test_a_replay_meets_the_same_refusals_and_replies_with_no_endpoint(rig):
    calls = [rig.call(tools=rig.TOOLS), rig.call("long"), rig.call("short")]

    async def story(gateway):
        seen = [gateway.traits()]
        for call in calls:
            try:
                seen.append((await gateway.complete(call)).text)
            except (ToolsRefused, Overflow) as refusal:
                seen += [type(refusal), gateway.traits()]
        return seen

    with ScriptedEndpoint({"*": [Fault(400, "maximum context length is 4096 tokens"), "ok"]}, tools=False) as endpoint:
        gateway, board = await rig.open(endpoint)
        original = await story(gateway)
    replay, copy = await rig.open(recorded=board)
    assert await story(replay) == original
    assert [call.reply["content"] for call in copy.all(ModelCall)] == ["ok"]
    with pytest.raises(Pause, match="no such call"):
        await replay.complete(rig.call("something new"))


async def test_a_cached_reply_costs_no_request_but_counts_as_it_first_did(rig, tmp_path):
    first, board = await rig.open(rig.serve([Completion("a", usage=(50, 5)), "b", ""]), cache=tmp_path)
    assert [(await first.complete(rig.call(text))).text for text in ("x", "x", "y")] == ["a", "b", ""]
    second, other = await rig.open(rig.serve(["fresh", "seeded"]), cache=tmp_path, limits={"calls": 4})
    assert [(await second.complete(rig.call(text))).text for text in ("x", "x", "y")] == ["a", "b", "fresh"]
    assert (await second.complete(rig.call("x", seed=3))).text == "seeded"
    hit, paid = other.all(ModelCall)[0], board.all(ModelCall)[0]
    assert (hit.usage, hit.seconds) == (paid.usage, paid.seconds)
    with pytest.raises(Pause):
        await second.complete(rig.call("y"))


async def test_a_damaged_cache_entry_is_a_miss(rig, tmp_path):
    endpoint = rig.serve(["a", "b"])
    await (await rig.open(endpoint, cache=tmp_path))[0].complete(rig.call())
    (entry,) = tmp_path.iterdir()
    entry.write_text('{"reply": 3}')
    assert (await (await rig.open(endpoint, cache=tmp_path))[0].complete(rig.call())).text == "b"


async def test_a_pool_has_over_a_hundred_calls_in_flight_and_mixes_none_up(rig):
    everyone = threading.Barrier(120, timeout=60)
    endpoint = rig.serve(lambda request: (everyone.wait(), request.text)[1])
    async with Pool() as pool:
        gateways = [(await rig.open(endpoint, pool=pool))[0] for _ in range(120)]
        replies = await asyncio.gather(*(gateway.complete(rig.call(str(n))) for n, gateway in enumerate(gateways)))
    assert [reply.text for reply in replies] == [str(n) for n in range(120)]


async def test_a_pool_probes_once_and_shares_its_rate_and_its_budget(rig):
    answer = (200, {"choices": [{"message": {"content": "ok"}}]})
    server = rig.imitate({"GET /v1/models": (200, {"data": [{"id": "scripted"}]}), "POST /v1/chat/completions": answer})
    loop = asyncio.get_running_loop()
    async with Pool(Limits(calls=4), requests_per_minute=1200) as pool:
        gateways = [(await rig.open(server, pool=pool))[0] for _ in range(5)]
        began = loop.time()
        results = await asyncio.gather(*(g.complete(rig.call()) for g in gateways), return_exceptions=True)
        assert loop.time() - began >= 3 * 0.05
    assert [request.path for request in server.seen] == ["/v1/models"] + ["/v1/chat/completions"] * 4
    assert [str(result) for result in results if isinstance(result, Pause)] == [
        "the batch reached its limit of 4 calls"
    ]
