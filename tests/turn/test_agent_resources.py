import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from crewboard.board import Board, SqliteJournal
from crewboard.board.messages import USER, Answer, Dispute, Evidence, Notice, Objection, Question, Ruling, Started
from crewboard.definition.crew import Agent, Crew, McpServer, Ref, Task
from crewboard.memory import LongTerm
from crewboard.turn.agent_resources import AgentResources

DEV = Agent(name="dev", role="Developer", memory=True)
FORGETFUL = Agent(name="dev", role="Developer")


class Topics:
    """An embedder that knows one topic."""

    name = "topics"

    def __call__(self, texts):
        return np.array([[1, 0] if "password" in text else [0, 1] for text in texts], dtype=np.float32)


def new_board():
    board = Board(SqliteJournal(":memory:", create=True))
    board.post(Started(run="run-1", version="0", request="build login", crew={}))
    return board


def equip(agent, board, servers=None, **more):
    crew = Crew(name="c", agents={"dev": agent}, tasks={}, arbiter=(), mcp_servers=servers or {})
    return AgentResources(crew, board, **{"project": "shop", "embedder": Topics()} | more)


def built_in(module, name, **options):
    return Ref(name=name, module=f"crewboard.library.tools.{module}", options=options)


def test_an_agent_has_only_what_it_names_and_what_its_settings_imply(tmp_path, monkeypatch):
    monkeypatch.setenv("CREW_CACHE", str(tmp_path / "cache"))
    (tmp_path / "SKILL.md").write_text("---\nname: sql\ndescription: Safe queries\n---\nBind values.")
    (tmp_path / "auth.md").write_text("A password has twelve letters.")
    named = {"tools": (built_in("clock", "current-time"),), "knowledge": (str(tmp_path / "auth.md"),)}
    agent = DEV.model_copy(update=named | {"skills": (str(tmp_path),)})
    resources = equip(agent, new_board())
    task = Task(name="code", tools=(built_in("arithmetic", "calculator"), built_in("clock", "current_time")))
    tools = resources.tools(agent, task)
    names = ["slots", "current_time", "calculator", "search_memory", "load_skill", "search_knowledge"]
    assert [tool.name for tool in tools] == names
    assert tools[-1].call({"query": "password"}, None) == "[auth.md:1-1]\nA password has twelve letters."
    assert resources.briefing(agent, "code", "login").endswith("- sql: Safe queries")
    assert resources.tools(FORGETFUL) == []


def test_a_recall_is_on_the_record_and_reads_the_same_on_resume_and_replay():
    memory = LongTerm("shop")
    entry = memory.add("Hash a password with argon2")
    memory.add("Invoices are in euros")
    board = new_board()
    briefing = equip(DEV, board).briefing(DEV, "code", "store a password")
    assert briefing.endswith("Hash a password with argon2") and "euros" not in briefing
    memory.forget(entry.id)
    replayed = new_board()
    assert equip(DEV, board).briefing(DEV, "code", "store a password") == briefing
    assert equip(DEV, replayed, project=None, recorded=board).briefing(DEV, "code", "store a password") == briefing
    for each in (board, replayed):
        assert [(notice.topic, notice.task) for notice in each.all(Notice)] == [("recall", "code")]


def test_nothing_is_recalled_without_memory_from_another_project_or_from_after_the_start():
    earlier = new_board()
    LongTerm("shop").add("Hash a password with argon2")
    for agent, board, project in [
        (FORGETFUL, new_board(), "shop"),
        (DEV, new_board(), None),
        (DEV, new_board(), "blog"),
        (DEV, earlier, "shop"),
    ]:
        assert equip(agent, board, project=project).briefing(agent, "code", "password") == ""


def test_a_run_goes_on_with_a_warning_when_the_embedding_model_is_missing(tmp_path, monkeypatch):
    monkeypatch.setenv("CREW_EMBEDDING_MODEL", str(tmp_path))
    LongTerm("shop").add("Hash a password with argon2")
    board = new_board()
    assert equip(DEV, board, embedder=None).briefing(DEV, "code", "password") == ""
    [notice] = board.all(Notice)
    assert notice.warning and "cannot load the embedding model" in notice.text


def eventful_board():
    board = new_board()
    for flagged, at_fault in [(False, "objection"), (True, "work"), (False, None)]:
        objection = Objection(claim="names are case-sensitive", key="k", submission=1, source="review")
        ruling = Ruling(arbiter="judge", at_fault=at_fault, reason="The spec folds case.", flagged=flagged, reply_to=-1)
        board.post_all([objection, Dispute(cause="contested", reply_to=-1), ruling])
    for author, choice, text in [
        (USER, "no", "use bcrypt"),
        (USER, "no", ""),
        (USER, "yes", "fine"),
        ("qa", None, "x"),
    ]:
        board.post_all(
            [Question(key="q", text="Use MD5?"), Answer(author=author, choice=choice, text=text, reply_to=-1)]
        )
    board.post_all([Evidence(text="Prices are in euros", data={"remember": True}), Evidence(text="3 tests passed")])
    return board


def test_a_run_leaves_its_firm_rulings_corrections_and_notes_once():
    resources = equip(DEV, eventful_board())
    resources.learn()
    resources.learn()
    assert [(entry.kind, entry.text) for entry in LongTerm("shop").entries()] == [
        ("ruling", 'In "build login", the objection "names are case-sensitive" was overruled: The spec folds case.'),
        ("correction", 'Asked "Use MD5?", the user said no: use bcrypt'),
        ("note", "Prices are in euros"),
    ]


def test_a_replay_learns_nothing_and_a_crew_without_memory_keeps_only_notes():
    equip(DEV, eventful_board(), recorded=new_board()).learn()
    assert LongTerm("shop").entries() == []
    equip(FORGETFUL, eventful_board()).learn()
    assert [entry.kind for entry in LongTerm("shop").entries()] == ["note"]


def test_a_resume_or_replay_offers_a_servers_tools_from_the_record_without_starting_it():
    agent = Agent(name="dev", role="Developer", mcp=("files",))
    real = McpServer(command=sys.executable, args=(str(Path(__file__).with_name("mcp_server.py")),), risk="low")
    board = new_board()
    with closing(equip(agent, board, {"files": real, "unused": McpServer(command="${UNSET}")})) as resources:
        first = resources.tools(agent)
    assert (first[0].name, first[0].traits.group, first[0].traits.risk) == ("add", "files-server", "low")
    resumed = equip(agent, board, {"files": McpServer(command="no-such-server")})
    replayed = equip(agent, new_board(), {"files": McpServer(command="${UNSET}")}, recorded=board)
    for again in (resumed, replayed):
        assert [(tool.name, tool.schema) for tool in again.tools(agent)] == [(tool.name, tool.schema) for tool in first]


def test_an_agent_with_memory_can_search_it_and_one_that_only_recalls_has_no_tools():
    LongTerm("shop").add("Hash a password with argon2")
    LongTerm("shop").add("Invoices are in euros")
    search = equip(DEV, new_board()).tools(DEV)[-1]
    found = search.call({"query": "store a password"}, None)
    assert search.name == "search_memory" and "argon2" in found and "euros" not in found
    recalling = DEV.model_copy(update={"memory": "recall"})
    resources = equip(recalling, new_board())
    assert resources.tools(recalling) == [] and "argon2" in resources.briefing(recalling, "code", "a password")
