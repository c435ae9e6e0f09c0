import os

import pytest
from repo_script import LEAN, make_repo

import crewboard
from crewboard.report import open_board
from crewboard.testing import ScriptedEndpoint


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    """No test sees the developer's keys or settings, or leaves anything in their folders but cached downloads."""
    for name in list(os.environ):
        if name.startswith(("CREW_", "OPENAI_")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("CREW_HOME", str(home))
    monkeypatch.setenv("CREW_BACKOFF", "0")
    monkeypatch.chdir(home)


SLUGS = """
name: slugs
agents:
  coder: {role: Developer, goal: Write small code}
  critic: {role: Reviewer, goal: Find real faults}
tasks:
  code:
    agent: coder
    description: Implement {request}
    writes: ["*.py"]
    checks:
      - run: python -c "import slug"
  tests:
    agent: critic
    description: Write tests for {request}
    context: []
    writes: ["test_*.py"]
    checks:
      - {run: python -m pytest -q, against: code}
  review: {agent: critic, description: Review the code, reviews: [code]}
arbiter: judge
"""


class Played:
    """A finished run, with its board and the requests that the endpoint got."""

    def __init__(self, result, endpoint):
        self.result, self.endpoint = result, endpoint
        self.status, self.folder = result.status, result.folder
        self.board = open_board(result.folder)

    def messages(self, kind):
        return [message for message in self.board.messages if message.kind == kind]

    def prompts(self, task):
        return [request.text for request in self.endpoint.requests if request.task == task]

    def file(self, path):
        return (self.folder / ("artifacts" if self.status == "accepted" else "draft") / path).read_text()


@pytest.fixture
def crew_file(tmp_path):
    def write(text=SLUGS):
        (tmp_path / "crew.yaml").write_text(text)
        return tmp_path / "crew.yaml"

    return write


@pytest.fixture
def play(tmp_path, crew_file):
    """Run a crew, given by name or as YAML, against a script."""

    def run(script, crew=SLUGS, request="a slug function", *, tools=True, strict=True, **options):
        chosen = crew_file(crew) if "\n" in crew else crew
        with ScriptedEndpoint(script, tools=tools, strict=strict) as endpoint:
            result = crewboard.kickoff(
                request, crew=chosen, model=endpoint.model, base_url=endpoint.url, out=tmp_path / "out", **options
            )
        return Played(result, endpoint)

    return run


@pytest.fixture
def change(play, tmp_path):
    """Run the software crew on a repository of these files."""

    def run(files, script, request="add mean(xs) to the cart", crew=LEAN, **options):
        return play(script, crew, request, repo=make_repo(tmp_path / "repo", files), **options)

    return run
