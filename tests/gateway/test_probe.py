import socket
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest

from benchmarks.providers import Anthropic, OpenAI
from crewboard.board.messages import Notice
from crewboard.definition.crew import Agent
from crewboard.errors import CrewError, UsageError
from crewboard.gateway.profiles import PROFILES

pytestmark = pytest.mark.anyio
MODELS, CHAT = "GET /v1/models", "POST /v1/chat/completions"
OK = (200, {"choices": [{"message": {"content": "ok"}}]})


def listing(*names, **fields):
    return 200, {"data": [{"id": name, **fields} for name in names]}


async def test_a_listed_model_needs_no_chat_probe(rig):
    server = rig.imitate({MODELS: listing("scripted")})
    _, board = await rig.open(server)
    assert [request.path for request in server.seen] == ["/v1/models"]
    assert board.all(Notice)[0].text == f"model scripted, at {server.url} (as asked)"


@pytest.mark.parametrize("models", [(404, ""), (501, "no GET"), (403, "no scope"), (200, "hi"), listing("other"), OK])
@pytest.mark.parametrize("chat", [OK, (500, "oops"), (400, "who are you?")])
async def test_a_simple_server_is_let_through_and_its_probe_is_free(rig, models, chat):
    server = rig.imitate({MODELS: models, CHAT: chat})
    gateway, _ = await rig.open(server, limits={"calls": 5})
    assert [request.headers["X-Crew-Task"] for request in server.seen] == [None, None]
    assert gateway.traits().tools


async def test_a_dead_address_is_named(rig):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{dead.getsockname()[1]}/v1"
        with pytest.raises(CrewError, match=f"{url} cannot be reached") as raised:
            await rig.open(model="m", base_url=url)
    assert "running" in raised.value.hint


@pytest.mark.parametrize("ending", ["", "/api", "/api/chat"])
async def test_a_wrong_path_gets_the_url_the_status_and_the_fix(rig, ending):
    server = rig.imitate({MODELS: listing("scripted"), CHAT: OK})
    wrong = server.url.removesuffix("/v1") + ending
    with pytest.raises(CrewError, match=rf"{wrong} is no chat endpoint \(HTTP 404\): 404 no such route") as raised:
        await rig.open(server, base_url=wrong)
    assert raised.value.hint.endswith(f"--base-url {server.url}")


async def test_a_web_page_is_no_endpoint(rig):
    page = (200, "<!DOCTYPE html><html>Welcome</html>")
    with pytest.raises(CrewError, match="no chat endpoint"):
        await rig.open(rig.imitate({MODELS: page, CHAT: page}))


async def test_a_redirect_is_reported_and_not_followed(rig):
    elsewhere = rig.imitate({})
    moved = (307, "", {"Location": elsewhere.url})
    with pytest.raises(CrewError, match=f"redirects to {elsewhere.url}"):
        await rig.open(rig.imitate({MODELS: moved, CHAT: moved}))
    assert elsewhere.seen == []


@pytest.mark.parametrize(
    "refusal",
    [(401, {"error": "Incorrect key: sk-wrong-12345"}), (400, [{"error": {"message": "API key not valid."}}])],
)
async def test_a_wrong_key_is_named_by_its_variable(rig, monkeypatch, refusal):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-wrong-12345")
    with pytest.raises(CrewError, match="refused the key") as raised:
        await rig.open(rig.imitate({MODELS: refusal, CHAT: refusal}))
    assert "sk-wrong" not in raised.value.message and "OPENAI_API_KEY" in raised.value.hint


async def test_a_list_that_anyone_may_read_does_not_vouch_for_the_key(rig):
    server = rig.imitate({MODELS: listing("acme/coder"), CHAT: (401, "No auth credentials found")})
    with pytest.raises(CrewError, match="refused the key"):
        await rig.open(server, model="openrouter/acme/coder")


@pytest.mark.parametrize(
    "refusal",
    [
        (404, {"error": {"message": "The model `codr-2` does not exist", "code": "model_not_found"}}),
        (400, {"error": {"message": "Model Not Exist"}}),
        (404, {"error": {"message": 'model "codr-2" not found, try pulling it first'}}),
    ],
)
async def test_a_wrong_model_of_any_agent_gets_a_suggestion(rig, refusal):
    server = rig.imitate({MODELS: listing("scripted", "coder-2"), CHAT: refusal})
    with pytest.raises(CrewError, match="does not know the model 'codr-2'") as raised:
        await rig.open(server, agents=[Agent(name="dev", role="Dev", model="codr-2")])
    assert raised.value.hint == "did you mean coder-2?"


async def test_an_address_alone_takes_its_only_model(rig):
    gateway, _ = await rig.open(base_url=rig.imitate({MODELS: listing("solo")}).url)
    assert gateway.settings.recorded()["model"] == gateway.traits().name == "solo"
    with pytest.raises(UsageError) as raised:
        await rig.open(base_url=rig.imitate({MODELS: listing("one", "two")}).url)
    assert raised.value.hint == "give --model, one of: one, two"


@pytest.mark.parametrize("name", ["acme/coder", "openai/gpt-oss-20b"])
async def test_a_name_with_a_slash_goes_through_unchanged_and_vllm_tells_its_window(rig, name):
    server = rig.imitate({MODELS: listing(name, owned_by="vllm", max_model_len=6000), CHAT: OK})
    gateway, _ = await rig.open(server, model=name)
    await gateway.complete(rig.call())
    assert server.seen[-1].body["model"] == name
    assert server.seen[-1].body["max_tokens"] < gateway.traits().context_window == 6000


@pytest.mark.parametrize(
    ("parameters", "template", "tools", "small"),
    [(7e9, "{% if tools %}", True, False), (7e9, "{{ messages }}", False, False), (1e9, "{% if tools %}", False, True)],
)
async def test_llama_cpp_is_recognised_and_asked_about_its_model(rig, parameters, template, tools, small):
    models = listing("/models/a.gguf", owned_by="llamacpp", meta={"n_params": int(parameters)})
    properties = (200, {"default_generation_settings": {"n_ctx": 2048}, "chat_template": template})
    gateway, _ = await rig.open(rig.imitate({MODELS: models, "GET /props": properties}))
    traits = gateway.traits()
    assert (traits.tools, traits.small, traits.context_window) == (tools, small, 2048)


async def test_ollama_is_recognised_and_the_users_settings_outrank_its_profile(rig):
    server = rig.imitate({MODELS: listing("scripted:latest", owned_by="library")})
    assert (await rig.open(server))[0].traits().context_window == 4096
    traits = (await rig.open(server, context_window=32000, dialect="text"))[0].traits()
    assert (traits.context_window, traits.tools) == (32000, False)


def in_days(days):
    return str(datetime.now(UTC).date() + timedelta(days))


@pytest.mark.parametrize(
    ("provider", "first", "chosen"),
    [
        ("openai", {"shutdown_date": None}, 0),
        ("openai", {"shutdown_date": in_days(200)}, 0),
        ("openai", {"shutdown_date": in_days(5)}, 1),
        ("openai", {"shutdown_date": in_days(-5)}, 1),
        ("openai", {"id": "whisper-1"}, 1),
        ("anthropic", {"lifecycle": "retired"}, 1),
        ("openrouter", {"expiration_date": in_days(-5)}, 1),
    ],
)
async def test_the_default_is_the_first_of_its_list_that_is_there_and_will_stay(
    rig, monkeypatch, provider, first, chosen
):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "a-key-for-tests")
    defaults = PROFILES[provider].default_models
    server = rig.imitate({MODELS: (200, {"data": [{"id": defaults[1]}, {"id": defaults[0], **first}]}), CHAT: OK})
    gateway, _ = await rig.open(addresses={provider: server.url})
    assert gateway.settings.model == gateway.traits().name == f"{provider}/{defaults[chosen]}"


async def test_a_retired_model_gets_its_date_and_the_nearest_names_in_service(rig):
    models = [
        {"id": "gpt-5-mini", "shutdown_date": "2026-12-11"},
        {"id": "gpt-5-nano", "shutdown_date": "2026-12-11"},
        *({"id": name} for name in ("gpt-5.4-mini", "gpt-6.1-terra", "whisper-1")),
    ]
    server = rig.imitate({MODELS: (200, {"data": models})})
    with pytest.raises(CrewError, match=r"openai/gpt-5-mini was shut down on 2026-12-11") as raised:
        await rig.open(model="openai/gpt-5-mini", addresses={"openai": server.url})
    assert raised.value.hint == "did you mean openai/gpt-5.4-mini or openai/gpt-6.1-terra?"


@pytest.mark.parametrize("kind", [OpenAI, Anthropic])
async def test_a_misspelt_name_gets_the_nearest_on_the_newer_protocols_too(rig, hosted_keys, kind):
    with pytest.raises(CrewError, match="does not know the model") as raised:
        await rig.open_hosted(rig.host(kind, []), model=f"{kind.name}/{kind.listed[0][:-1]}")
    assert raised.value.hint.startswith(f"did you mean {kind.name}/{kind.listed[0]}")


async def test_a_model_that_ends_soon_is_used_with_a_warning(rig):
    _, board = await rig.open(rig.imitate({MODELS: listing("scripted", shutdown_date=in_days(9))}))
    assert [each.text for each in board.all(Notice) if each.warning] == [f"scripted is to be shut down on {in_days(9)}"]


async def test_a_model_without_a_price_is_said_to_be_outside_the_default_cost_limit(rig):
    _, board = await rig.open(rig.imitate({MODELS: listing("scripted")}))
    assert "the default cost limit of $10 does not count its calls" in board.all(Notice)[-1].text


async def test_a_default_model_without_a_price_cannot_run_under_a_cost_limit(rig, monkeypatch):
    monkeypatch.setenv("DASHSCOPE_API_KEY", "a-key-for-tests")
    with pytest.raises(UsageError, match="price of dashscope/qwen-plus is unknown"):
        await rig.open(addresses={"dashscope": rig.imitate({MODELS: listing("qwen-plus")}).url}, limits={"cost": 1})


async def test_a_key_that_dashscope_refuses_may_be_of_another_region(rig, monkeypatch):
    monkeypatch.setenv("DASHSCOPE_API_KEY", "a-key-for-tests")
    with pytest.raises(CrewError) as raised:
        await rig.open(addresses={"dashscope": rig.imitate({MODELS: (401, ""), CHAT: (401, "")}).url})
    assert "dashscope-intl.aliyuncs.com" in raised.value.hint


@pytest.mark.parametrize("loaded", [True, False])
async def test_ollama_is_asked_for_the_context_that_it_really_gives_the_model(rig, loaded):
    running = (
        200,
        {"models": [{"name": "other", "context_length": 999}, {"name": "scripted:latest", "context_length": 32768}]},
    )

    def load(handler):
        routes["GET /api/ps"] = running
        handler.send_error(500)

    routes = {MODELS: listing("scripted:latest", owned_by="library"), CHAT: load}
    routes["GET /api/ps"] = running if loaded else (200, {"models": []})
    gateway, _ = await rig.open(server := rig.imitate(routes))
    assert gateway.traits().context_window == 32768
    assert any(request.body for request in server.seen) != loaded


async def test_llama_cpp_is_found_on_the_port_of_its_older_releases(rig, monkeypatch):
    assert [urlsplit(url).port for url in (PROFILES["llamacpp"].url, PROFILES["llamacpp"].older_url)] == [9931, 8080]
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        urls = {"url": f"http://127.0.0.1:{dead.getsockname()[1]}/v1", "older_url": rig.serve(["ok"]).url}
        monkeypatch.setitem(PROFILES, "llamacpp", replace(PROFILES["llamacpp"], **urls))
        gateway, _ = await rig.open(model="llamacpp/scripted")
    assert (await gateway.complete(rig.call())).text == "ok"
