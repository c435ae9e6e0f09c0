"""A run on an existing project: its commands, its settings and what the record says of its folder."""

import pytest

from crewboard.api.batch_entries import prepare_all
from crewboard.errors import UsageError

CREW = """
agents:
  coder: {role: Developer, goal: Write}
tasks:
  code:
    agent: coder
    description: Write {request}
    writes: ["*.txt"]
    checks:
      - run: cat made build/old guide.md && test "$MODE" = test && test ! -e .env
"""
FILES = {
    ".gitignore": "build/\n",
    "README.md": "A shop\n",
    "build/old": "",
    ".env": "",
    "crewboard.toml": '[project]\nvariables = {MODE = "test"}\n',
}
SCRIPT = {"code": ["note.txt\n```\nA note\n```"]}


@pytest.fixture
def repo(tmp_path):
    root = tmp_path / "shop"
    for path, text in FILES.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    (root / "guide.md").symlink_to("README.md")
    return root


def test_a_typed_set_up_runs_unasked_and_the_record_describes_the_folder(play, repo, monkeypatch, tmp_path):
    monkeypatch.setenv("CREW_CACHE", str(tmp_path / "cache"))
    played = play(SCRIPT, CREW, tools=False, repo=repo, setup_command="touch made", lint_command="true")
    assert played.status == "accepted", played.result.reason
    recorded = played.board.started.repo
    assert (recorded.setup_command, recorded.test_command, recorded.lint_command) == ("touch made", None, "true")
    assert (recorded.links, recorded.ignored, recorded.withheld) == ({"guide.md": "README.md"}, ("build",), (".env",))
    assert not (repo / "made").exists()


def test_bad_settings_are_refused_and_leave_no_run(play, repo, tmp_path):
    (repo / "crewboard.toml").write_text("[project]\ntimeout = 0\n")
    with pytest.raises(UsageError, match=r"bad setting project\.timeout"):
        play({}, CREW, repo=repo)
    assert not list((tmp_path / "out").iterdir())


def test_each_command_makes_a_batchs_run_another_piece_of_work(repo, crew_file):
    variants = [{}, {"setup_command": "make"}, {"lint_command": "make"}, {"test_command": "make"}]
    keys = {prepare_all(["a note"], crew_file(CREW), repo=repo, **given)[0].key for given in variants}
    assert len(keys) == len(variants)
