import socket

import pytest

from crewboard.board.messages import Notice
from crewboard.definition.crew import Agent
from crewboard.errors import CrewError, UsageError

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
