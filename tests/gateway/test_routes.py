"""Routing is pure: no address here is ever contacted."""

import pytest

from crewboard.definition.crew import Crew
from crewboard.errors import UsageError
from crewboard.gateway.prices import look_up
from crewboard.gateway.profiles import PROFILES
from crewboard.gateway.routes import choose_model, find_route
from crewboard.settings import load_settings

CREW = Crew(name="test", agents={}, tasks={}, arbiter=())


@pytest.fixture
def keys(monkeypatch):
    for profile in PROFILES.values():
        monkeypatch.setenv(profile.keys[0], f"key-of-{profile.name}")


@pytest.mark.parametrize(
    ("name", "url", "profile", "model", "key"),
    [
        ("gpt-4.1", None, "openai", "gpt-4.1", "openai"),
        ("qwen-max", None, "dashscope", "qwen-max", "dashscope"),
        ("deepseek/deepseek-chat", None, "deepseek", "deepseek-chat", "deepseek"),
        ("openrouter/openai/gpt-4.1", None, "openrouter", "openai/gpt-4.1", "openrouter"),
        ("anthropic/claude-x", "https://openrouter.ai/api/v1", "openrouter", "anthropic/claude-x", "openrouter"),
        ("gpt-4.1", "https://api.deepseek.com", "deepseek", "gpt-4.1", "deepseek"),
        ("qwen-max", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "dashscope", "qwen-max", "dashscope"),
        (
            "qwen-max",
            "https://ws-1.ap-southeast-1.maas.aliyuncs.com/compatible-mode/v1",
            "dashscope",
            "qwen-max",
            "dashscope",
        ),
        ("deepseek/v3", "https://models.example/v1", "unknown", "deepseek/v3", "openai"),
        ("x", "https://api.deepseek.com.example/v1", "unknown", "x", "openai"),
        ("vllm/Qwen/Qwen3", "http://gpu.example:8000/v1", "vllm", "Qwen/Qwen3", "vllm"),
    ],
)
def test_a_name_and_an_address_decide_the_profile_and_the_key(keys, name, url, profile, model, key):
    route = find_route(name, load_settings({"model": name, "base_url": url}))
    assert (route.profile.name, route.model, route.key) == (profile, model, f"key-of-{key}")
    assert route.url == (url or PROFILES[profile].url)


def test_openais_own_key_goes_to_no_other_service(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-proj-abcdefgh")
    assert find_route("x", load_settings({"base_url": "https://models.example/v1"})).key == ""
    with pytest.raises(UsageError, match="needs a key for deepseek"):
        find_route("x", load_settings({"base_url": "https://api.deepseek.com/v1"}))


def test_the_runs_own_key_goes_only_to_the_runs_own_provider(keys, monkeypatch):
    monkeypatch.setenv("CREW_API_KEY", "the-runs-own")
    settings = load_settings({"model": "deepseek/deepseek-chat"})
    assert [find_route(name, settings).key for name in ("deepseek-v9", "gpt-4.1")] == ["the-runs-own", "key-of-openai"]


def test_a_misspelt_provider_gets_a_suggestion():
    with pytest.raises(UsageError) as raised:
        find_route("depseek/chat", load_settings({}))
    assert raised.value.hint == "did you mean deepseek/chat?"


def test_a_flag_outranks_the_crew_which_outranks_the_environment_and_then_the_keys(monkeypatch):
    def chosen(crew=CREW, **flags):
        return choose_model(load_settings(flags), crew)[0]

    assert chosen() == "local:"
    for name in ("dashscope", "deepseek", "openai"):
        monkeypatch.setenv(PROFILES[name].keys[0], "a-key")
        assert chosen() == f"{name}/"
    monkeypatch.setenv("CREW_MODEL", "usual")
    crew = CREW.model_copy(update={"model": "crews"})
    assert (chosen(), chosen(crew), chosen(crew, model="flagged")) == ("usual", "crews", "flagged")


@pytest.mark.parametrize("profile", [profile for profile in PROFILES.values() if profile.prices], ids=lambda p: p.name)
def test_each_default_model_has_a_published_price(keys, profile):
    for model in profile.default_models:
        cost = look_up(find_route(f"{profile.name}/{model}", load_settings({})), {}).cost
        assert cost(1000, 1000) > cost(1000, 0) > cost(1000, 0, 1000) > 0


def test_a_self_hosted_model_does_not_get_its_makers_price():
    assert look_up(find_route("ollama/gpt-oss-20b", load_settings({})), {}).cost is None


@pytest.mark.parametrize(
    ("url", "protocol"),
    [(None, "responses"), ("https://api.openai.com/v1", "responses"), ("https://a.example", "chat")],
)
def test_a_base_url_changes_the_protocol_unless_it_is_the_makers_own(keys, url, protocol):
    assert find_route("openai/gpt-6.1-terra", load_settings({"base_url": url})).protocol == protocol
