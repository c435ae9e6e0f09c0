from pathlib import Path

import pytest

from crewboard.errors import UsageError
from crewboard.settings import load_settings
from crewboard.workspace import ProjectSettings, read_project_settings

WHOLE = """
model = "not for a project to choose"

[project]
setup = "npm ci"
test = "npm test"
lint = "npm run lint"
start = "npm start"
timeout = "20m"
memory = "4 GB"
variables = {PORT = 8000, DEBUG = true}

[project.services.cache]
start = "redis-server"
ready = "redis-cli ping"
"""


@pytest.mark.parametrize("text", [WHOLE, "\ufeff" + WHOLE.replace("\n", "\r\n")])
def test_every_setting_is_read(tree, text):
    assert read_project_settings(None, tree({"crewboard.toml": text})).model_dump() == {
        "setup": "npm ci",
        "test": "npm test",
        "lint": "npm run lint",
        "start": "npm start",
        "timeout": 1200,
        "memory": 4_000_000_000,
        "variables": {"PORT": "8000", "DEBUG": "true"},
        "services": {"cache": {"start": "redis-server", "ready": "redis-cli ping", "timeout": 60}},
    }


def test_a_project_needs_no_settings(tree, tmp_path):
    assert read_project_settings(tmp_path, tree()) == ProjectSettings()


def test_the_folders_file_wins_so_that_a_paused_run_sees_it_mended(tree, folder, tmp_path):
    recorded = tree({"crewboard.toml": "project.timeout = 5"})
    assert read_project_settings(folder({"crewboard.toml": "project.timeout = 9"}), recorded).timeout == 9
    assert read_project_settings(tmp_path / "gone", recorded).timeout == 5


def test_crewboards_own_settings_may_share_the_file():
    Path("crewboard.toml").write_text(WHOLE)
    assert load_settings({}).model == "not for a project to choose"


@pytest.mark.parametrize(
    ("text", "message", "hint"),
    [
        ("[project", "cannot read", "TOML"),
        (b"\xff\xfe", "cannot read", "UTF-8"),
        ("test = 'make'", "unknown setting 'test'", "[project]"),
        ("[Projects]\ntest = 'make'", "unknown setting 'Projects'", "[project]"),
        ("project = 3", "bad setting project: it must be a table", "[project]"),
        ("project.tests = 'make'", "unknown setting project.tests", "did you mean test?"),
        ("project.base_url = 'x'", "unknown setting project.base_url", "setup, test"),
        ("project.test = ['make']", "project.test: it must be a shell command", "make test"),
        ("project.timeout = 0", "project.timeout: it must be a time above zero", "20m"),
        ("project.timeout = true", "project.timeout", "20m"),
        ("project.timeout = 'soon'", "project.timeout", "20m"),
        ("project.memory = 4096", "a size with its unit", "4 GB"),
        ("project.memory = '4,5 GB'", "a size with its unit", "4 GB"),
        ("project.variables = ['A=1']", "project.variables: it must be a table", "DEBUG"),
        ("project.variables.'A B' = '1'", "'A B' cannot be the name", "DEBUG"),
        ("project.variables.PATH = 'bin'", "sets PATH itself", "DEBUG"),
        ("project.variables.VERSION = 3.10", "VERSION: it must be a string", "DEBUG"),
        ("project.services.db.start = 'x'", "project.services.db.ready: it is missing", "redis-cli"),
        ("project.services.db = {start = 'x', redy = 'y'}", "unknown setting project.services.db.redy", "ready?"),
        ("project.services.'../x' = {start = 'x', ready = 'y'}", "letters, digits", "redis"),
    ],
)
def test_a_bad_setting_gets_one_line_and_a_hint(tree, text, message, hint):
    with pytest.raises(UsageError) as raised:
        read_project_settings(None, tree({"crewboard.toml": text}))
    assert "crewboard.toml" in raised.value.message
    assert message in raised.value.message
    assert "\n" not in raised.value.message
    assert hint in raised.value.hint
