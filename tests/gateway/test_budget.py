import asyncio
import random
import threading

import pytest

from crewboard.board.messages import ModelCall
from crewboard.board.views import total
from crewboard.definition.crew import Agent, Limits
from crewboard.errors import Pause, UsageError
from crewboard.gateway import DEFAULT_LIMITS
from crewboard.testing import Completion, Fault, Hangup

pytestmark = pytest.mark.anyio
PRICES = {"scripted": {"input": 10, "output": 100}}


def used(board):
    return total(call.usage for call in board.all(ModelCall))


def greedy(request):
    """A model that writes as much as it is allowed."""
    return Completion("words", usage=(len(request.text) // 4, request.body["max_tokens"]))


async def until_paused(rig, gateway, **fields):
    for _ in range(100):
        try:
            await gateway.complete(rig.call("word " * 40, **fields))
        except Pause as pause:
            return pause
    raise AssertionError("no limit was reached")


async def test_calls_in_flight_finish_when_another_agent_meets_the_limit(rig):
    endpoint = rig.serve([Completion("ok", delay=0.05)] * 3)
    gateway, board = await rig.open(endpoint, limits={"calls": 3})
    results = await asyncio.gather(*(gateway.complete(rig.call()) for _ in range(8)), return_exceptions=True)
    assert (sum(isinstance(result, Pause) for result in results), used(board).calls) == (5, 3)
    assert results[-1].hint == "raise it: crew resume --max-calls 400"


async def test_failed_requests_count_as_calls_also_after_a_resume(rig):
    endpoint = rig.serve([Fault(500), Hangup(), "ok", "more"])
    gateway, board = await rig.open(endpoint, limits={"calls": 3})
    await gateway.complete(rig.call())
    same, _ = await rig.open(endpoint, board=board, limits={"calls": 3})
    with pytest.raises(Pause, match="3 calls"):
        await same.complete(rig.call())
    raised, _ = await rig.open(endpoint, board=board, limits={"calls": 4})
    assert (await raised.complete(rig.call())).text == "more"


async def test_a_call_that_only_others_keep_out_waits_for_them(rig):
    gateway, board = await rig.open(rig.serve(["ok"] * 5), limits={"tokens": 2000})
    await asyncio.gather(*(gateway.complete(rig.call()) for _ in range(5)))
    assert used(board).calls == 5


async def test_the_default_limits_leave_agents_side_by_side(rig):
    together = threading.Barrier(4, timeout=30)
    gateway, board = await rig.open(rig.serve(lambda _: str(together.wait())), model="openai/gpt-5-mini")
    await asyncio.gather(*(gateway.complete(rig.call()) for _ in range(4)))
    assert gateway.limits == DEFAULT_LIMITS
    assert used(board).cost > 0


@pytest.mark.parametrize("seed", range(8))
async def test_parallel_agents_faults_and_resumes_never_pass_a_limit(rig, seed):
    chance = random.Random(seed)
    limits = {"calls": chance.randint(1, 25), "tokens": chance.randint(100, 9000), "cost": chance.uniform(0.01, 0.9)}
    endpoint = rig.serve(lambda request: chance.choice([Fault(500), Fault(429), *[greedy(request)] * 4]))
    board = rig.board()
    for _ in range(2):
        gateway, _ = await rig.open(endpoint, board=board, limits=limits, prices=PRICES)
        await asyncio.gather(*(until_paused(rig, gateway, max_tokens=size) for size in (50, 400, 900)))
    spent = used(board)
    assert len(endpoint.requests) <= limits["calls"]
    assert spent.prompt_tokens + spent.completion_tokens <= limits["tokens"]
    assert (spent.cost or 0) <= limits["cost"]


@pytest.mark.parametrize(("limit", "size", "most"), [("tokens", 1000, 1000), ("cost", 0.05, 500)])
async def test_what_is_left_bounds_the_reply(rig, limit, size, most):
    endpoint = rig.serve(greedy)
    gateway, _ = await rig.open(endpoint, limits={limit: size}, prices=PRICES)
    assert limit in (await until_paused(rig, gateway)).message
    (request,) = endpoint.requests
    assert 0.9 * most < request.body["max_tokens"] < most


async def test_an_endpoint_that_bills_far_more_than_we_count_is_expected_to_do_so_again(rig):
    endpoint = rig.serve(lambda _: Completion("ok", usage=(40_000, 4_000)))
    gateway, board = await rig.open(endpoint, limits={"tokens": 100_000})
    await until_paused(rig, gateway)
    await until_paused(rig, (await rig.open(endpoint, board=board, limits={"tokens": 100_000}))[0])
    assert (used(board).calls, used(board).cost) == (2, None)


async def test_a_cost_limit_without_a_price_is_refused_before_any_request(rig):
    server = rig.imitate({})
    for options in ({"limits": {"cost": 0.05}}, {"agents": [Agent(name="dev", role="Dev", limits=Limits(cost=1))]}):
        with pytest.raises(UsageError, match="price of house-model-7b is unknown") as raised:
            await rig.open(server, model="house-model-7b", **options)
        assert "prices:" in raised.value.hint
    assert server.seen == []


async def test_the_default_cost_limit_holds_only_where_the_price_is_known(rig):
    endpoint = rig.serve(greedy)
    assert (await rig.open(endpoint))[0].limits.cost is None
    gateway, board = await rig.open(endpoint, prices=PRICES)
    assert "$10" in (await until_paused(rig, gateway)).message
    assert 9.9 < used(board).cost <= 10


async def test_an_agents_limit_stops_only_that_agent_and_can_be_raised(rig):
    agents = [Agent(name="dev", role="Dev", limits=Limits(calls=2))]
    endpoint = rig.serve(lambda _: "ok")
    gateway, board = await rig.open(endpoint, agents=agents)
    assert not gateway.nearly_spent("dev")
    pause = await until_paused(rig, gateway)
    assert pause.message == "agent dev reached its limit of 2 calls"
    assert """CREW_AGENT_LIMITS='{"dev": {"calls": 400}}'""" in pause.hint
    assert gateway.nearly_spent("dev") and not gateway.nearly_spent("critic")
    await gateway.complete(rig.call(agent="critic"))
    raised, _ = await rig.open(endpoint, board=board, agents=agents, agent_limits={"dev": {"calls": 3}})
    await until_paused(rig, raised)
    assert [call.author for call in board.all(ModelCall)] == ["dev", "dev", "critic", "dev"]


async def test_an_agents_time_is_that_of_its_calls_and_holds_after_a_resume(rig):
    agents = [Agent(name="dev", role="Dev", limits=Limits(time=0.05))]
    endpoint = rig.serve([Completion("slow", delay=0.06)])
    gateway, board = await rig.open(endpoint, agents=agents)
    await gateway.complete(rig.call())
    resumed, _ = await rig.open(endpoint, agents=agents, board=board)
    assert "time" in (await until_paused(rig, resumed)).message


@pytest.mark.long
async def test_the_time_limit_ends_a_call_that_hangs(rig):
    gateway, _ = await rig.open(rig.serve([Hangup(600)], strict=False), limits={"time": 0.5})
    assert (await until_paused(rig, gateway)).message == "the run reached its limit of 0.5 s of time"


async def test_the_time_limit_ends_a_wait_for_the_server(rig):
    endpoint = rig.serve([Fault(429, "", {"Retry-After": "100"})], strict=False)
    gateway, _ = await rig.open(endpoint, limits={"time": 0.3})
    assert "time" in (await asyncio.wait_for(until_paused(rig, gateway), 50)).message
