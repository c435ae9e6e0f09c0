import json
from pathlib import Path

import pytest

from crewboard.errors import UsageError
from crewboard.settings import NAMES, load_settings


def test_each_source_outranks_the_next(monkeypatch):
    def model(flag=None, recorded=None):
        settings = load_settings({"model": flag}, recorded)
        return settings.model, Path(settings.sources["model"]).name

    assert model() == (None, "default")
    Path("settings.toml").write_text('model = "user"')
    assert model() == ("user", "settings.toml")
    Path("crewboard.toml").write_text('model = "project"')
    assert model() == ("project", "crewboard.toml")
    Path(".env").write_text("CREW_MODEL=dotenv")
    assert model() == ("dotenv", "CREW_MODEL in .env")
    monkeypatch.setenv("CREW_MODEL", "variable")
    assert model() == ("variable", "CREW_MODEL in environment")
    assert model(recorded={"model": "run"}) == ("run", "the resumed run")
    assert model("flag", {"model": "run"}) == ("flag", "flag")


def test_tables_merge_and_variables_are_parsed(monkeypatch):
    Path("crewboard.toml").write_text("[prices]\na = {input = 1, output = 2}\nb = {input = 1, output = 2}")
    monkeypatch.setenv("CREW_PRICES", '{"b": {"input": 5, "output": 6}}')
    monkeypatch.setenv("CREW_FALLBACK", "one, two")
    monkeypatch.setenv("CREW_CACHE", "downloads")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1/chat/completions/")
    settings = load_settings({})
    assert {name: price.input for name, price in settings.prices.items()} == {"a": 1, "b": 5}
    assert (settings.fallback, settings.cache, settings.base_url) == (("one", "two"), None, "http://127.0.0.1:1/v1")


def test_keys_are_known_as_secrets_and_shown_nowhere(monkeypatch):
    Path(".env").write_text("DEEPSEEK_API_KEY=secret-of-file\nOPENAI_API_KEY=secret-overruled\n")
    monkeypatch.setenv("OPENAI_API_KEY", "secret-of-variable\n")
    settings = load_settings({"api_key": "secret-of-flag"})
    assert sorted(settings.secrets()) == ["secret-of-file", "secret-of-flag", "secret-of-variable"]
    assert "secret-of" not in json.dumps(settings.recorded()) + repr(settings)


def test_a_resume_keeps_its_model_but_takes_a_variable_that_mends_its_pause(monkeypatch):
    prices = {"m": {"input": 1, "output": 2}}
    recorded = load_settings({"model": "deepseek/m", "call_timeout": 5, "retries": 1, "prices": prices}).recorded()
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    monkeypatch.setenv("CREW_CALL_TIMEOUT", "50")
    resumed = load_settings({}, json.loads(json.dumps(recorded)) | {"from_a_later_version": 1})
    assert resumed.recorded() == recorded | {"call_timeout": 50}


def test_a_resume_at_an_address_leaves_the_embedded_model():
    assert load_settings({"base_url": "http://127.0.0.1:1/v1"}, {"model": "local:a/b"}).model is None


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('modle = "x"', "did you mean model?"),
        ("model = ", "cannot read crewboard.toml"),
        ("retries = -1", "bad setting retries (crewboard.toml)"),
        ("call_timeout = nan", "bad setting call_timeout"),
        ('base_url = "localhost:8080"', "must be a URL"),
        ('base_url = "http://h:port/v1"', "bad setting base_url"),
        ('base_url = "http://me:hunter2@h/v1"', "CREW_API_KEY"),
        ("prices = {m = {input = 1}}", "prices.m.output"),
        ("prices = {m = {input = -1, output = 1}}", "negative"),
    ],
)
def test_a_bad_setting_is_named_with_its_source(text, said):
    Path("crewboard.toml").write_text(text)
    with pytest.raises(UsageError) as raised:
        load_settings({})
    shown = f"{raised.value.message} {raised.value.hint}"
    assert said in shown and "hunter2" not in shown


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[1] / "docs/models.md").read_text(encoding="utf-8")
    assert [name for name in NAMES if f"| `{name}` |" not in manual] == []
