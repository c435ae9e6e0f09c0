"""Whole runs in which a model edits an existing project with text alone."""

import pytest

WRITER = """
agents: {a: {role: Writer}}
tasks:
  docs: {agent: a, description: "Do this: {request}", writes: ["**"]}
"""
README = "Install\n=======\n\nUse pip.\n"


@pytest.fixture
def repo(tmp_path):
    (tmp_path / "repo/docs").mkdir(parents=True)
    (tmp_path / "repo/README.rst").write_text(README)
    (tmp_path / "repo/docs/user guide.md").write_text("# Guide\n")
    return tmp_path / "repo"


def edit(old, new):
    return f"README.rst\n```\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n```"


def test_an_unclear_edit_is_sent_back_and_a_clear_one_lands(play, repo):
    new = README.replace("pip", "uv")
    run = play({"docs": [edit(README.replace("pip", "conda"), new), edit(README, new)]}, WRITER, tools=False, repo=repo)
    assert "several ======= lines" in run.prompts("docs")[1]
    assert run.file("README.rst") == new


def test_odd_paths_are_written_and_data_beside_them_is_not(play, repo):
    reply = '**docs/user guide.md**\n```\n# Mean\n```\napp/[id]/page.tsx\n```tsx\nx\n```\n```json\n{"covers": {}}\n```'
    run = play({"docs": [reply]}, WRITER, tools=False, repo=repo)
    assert set(run.messages("submission")[0].files) == {"docs/user guide.md", "app/[id]/page.tsx"}
    assert run.file("docs/user guide.md") == "# Mean\n"
