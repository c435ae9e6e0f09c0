"""crewAI projects that are trusted, and so imported. Each import is a process of its own, which takes seconds."""

import asyncio
import json
import sys
import textwrap
import time
from pathlib import Path
from unittest.mock import ANY

import psutil
import pytest
from conftest import Played

import crewboard
from crewboard import UsageError, load_crew
from crewboard.api.replaying import replay
from crewboard.report import open_board
from crewboard.testing import ScriptedEndpoint, tool_call

AGENTS = """
    buyer:
      role: Buyer of {produce}
      goal: Know the prices
      backstory: You haggle.
    cook:
      role: Cook
      goal: Plan a dish
      backstory: You taste.
"""
TASKS = """
    survey:
      description: Price the {produce}
      expected_output: A price
      agent: buyer
    dish:
      description: Name a dish
      expected_output: A name
      agent: cook
      output_file: dish.md
"""
TOOLS = """
    import os
    from pathlib import Path

    from crewai.tools import BaseTool, tool
    from market_data import PRICES


    @tool("Look up price")
    def price(item: str) -> int:
        \"""Give the price of an item.\"""
        print("noise that must not reach the replies")
        with open("lookups.log", "a") as log:
            log.write(f"{item} {os.getpid()}\\n")
        return PRICES[item]


    class Order(BaseTool):
        name: str = "order"
        description: str = "Order an item."

        def _run(self, item: str) -> str:
            raise PermissionError(f"the key {os.environ['MARKET_API_KEY']} may not order {item}")
"""
CREW = """
    from uuid import uuid4

    from crewai import LLM, Agent, Crew, Task
    from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource
    from crewai.project import CrewBase, after_kickoff, agent, crew, task
    from pydantic import BaseModel, Field, field_validator

    from .tools import Order, price


    class Quote(BaseModel):
        cents: int
        currency: str = "EUR"
        id: str = Field(default_factory=lambda: uuid4().hex)

        @field_validator("cents")
        @classmethod
        def positive(cls, cents):
            assert cents > 0, "a price is above zero"
            return cents


    def short(output):
        return (True, output.raw.upper()) if len(output.raw) < 12 else (False, "Use under twelve letters")


    @CrewBase
    class Kitchen:
        @agent
        def shopper(self) -> Agent:
            llm = LLM(model="scripted", temperature=0.3, api_key="sk-written-in-the-code")
            return Agent(config=self.agents_config["buyer"], role="Chief buyer", tools=[price, Order()], llm=llm)

        @agent
        def buyer(self) -> Agent:
            return self.shopper()

        @agent
        def cook(self) -> Agent:
            notes = StringKnowledgeSource(content="Never name a dish after a leek.")
            return Agent(config=self.agents_config["cook"], knowledge_sources=[notes], step_callback=print)

        @task
        def survey(self) -> Task:
            return Task(config=self.tasks_config["survey"], output_pydantic=Quote)

        @task
        def dish(self) -> Task:
            return Task(config=self.tasks_config["dish"], guardrails=[short, "It names a soup"])

        @after_kickoff
        def tidy(self, result):
            return result

        @crew
        def crew(self) -> Crew:
            return Crew(agents=self.agents, tasks=self.tasks)
"""
SCRIPT = """
    from crewai import Agent, Crew, Process, Task
    from crewai.tools import tool


    @tool("stamp", result_as_answer=True)
    def stamp(text: str) -> str:
        \"""Stamp a text.\"""
        return f"[{text}]"


    @tool("count", max_usage_count=1)
    def count(text: str) -> int:
        \"""Count letters.\"""
        return len(text)


    city = input("Which city? ")
    clerk = Agent(role="Clerk", goal="File", backstory="Tidy.", tools=[stamp, count])
    guide = Agent(role="City Guide", goal="Guide", backstory="Local.")
    plan = Task(description=f"Plan {{days}} days in {city}", expected_output="A plan")
    crew = Crew(agents=[clerk, guide], tasks=[plan], process=Process.hierarchical, manager_llm="scripted")
    try:
        crew.kickoff(inputs={"days": 3})
    except Exception:
        pass
    open("after-kickoff", "w").close()
"""


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text))
    return root


@pytest.fixture
def kitchen(tmp_path, monkeypatch):
    monkeypatch.setenv("CREW_EMBEDDING_MODEL", str(tmp_path))  # There is none, so knowledge is searched by word.
    files = {
        "pyproject.toml": "",
        ".env": "MARKET_API_KEY=market-secret-123\nSEARCH_KEYWORDS=Name a dish\n",
        f".venv/lib/python3.{sys.version_info.minor}/site-packages/market_data.py": "PRICES = {'leek': 80}",
        "src/kitchen/config/agents.yaml": AGENTS,
        "src/kitchen/config/tasks.yaml": TASKS,
        "src/kitchen/tools.py": TOOLS,
        "src/kitchen/crew.py": CREW,
    }
    return lay_out(tmp_path / "kitchen", files)


def run(project, script, **options):
    with ScriptedEndpoint(script) as endpoint:
        result = crewboard.kickoff(crew=project, model=endpoint.model, base_url=endpoint.url, **options)
    return Played(result, endpoint)


def is_gone(pid):
    for _ in range(100):
        if not psutil.pid_exists(pid):
            return True
        time.sleep(0.05)
    return False


def test_a_project_keeps_its_tools_packages_types_guardrails_and_knowledge(kitchen):
    script = {
        "survey": [
            [tool_call("look_up_price", item="leek"), tool_call("order", item="leek")],
            tool_call("submit", cents=0),
            tool_call("submit", cents=80),
        ],
        "dish": ["A very long name for a soup", "Pea soup", {"valid": True}],
    }
    played = run(kitchen, script, inputs={"produce": "leeks"}, trust=True)
    assert played.status == "accepted" and played.file("dish.md") == "PEA SOUP\n"
    results = {call.tool: (call.ok, call.result) for call in played.messages("tool")}
    assert results["look_up_price"] == (True, "80")
    assert not results["order"][0] and "the key [redacted] may not order leek" in results["order"][1]
    assert "a price is above zero" in played.prompts("survey")[2]
    assert played.messages("submission")[0].data == {"cents": 80, "currency": "EUR", "id": ANY}
    assert "Never name a dish after a leek." in played.prompts("dish")[0]
    assert "Name a dish" in played.prompts("dish")[0]
    assert "Use under twelve letters" in played.prompts("dish")[1]
    assert "It names a soup" in played.prompts("dish")[2]
    assert played.endpoint.requests[0].body["temperature"] == 0.3

    before = [each.text for each in played.messages("notice") if each.id < played.messages("call")[0].id]
    for lost in ("step_callback", "@after_kickoff", "llm.api_key"):
        assert any(f"`{lost}`" in text and "no effect" in text for text in before), lost
    assert not any("before_kickoff" in text for text in before)
    journal = (played.folder / "journal.sqlite").read_bytes()
    assert b"market-secret" not in journal and b"sk-written" not in journal
    assert is_gone(int((kitchen / "lookups.log").read_text().split()[1]))
    assert not list(kitchen.glob("src/**/__pycache__"))


@pytest.mark.long
def test_its_tools_need_approval_where_the_yaml_says_so_and_run_once_across_a_resume_and_a_replay(kitchen):
    guarded = AGENTS.replace("You haggle.", "You haggle.\n      tool_settings: {Order: {risk: medium}}")
    lay_out(kitchen, {"src/kitchen/config/agents.yaml": guarded})
    script = {
        "survey": [tool_call("look_up_price", item="leek"), tool_call("order", item="x"), tool_call("submit", cents=1)],
        "dish": ["Pea soup", {"valid": True}],
    }
    with ScriptedEndpoint(script) as endpoint:
        options = {"model": endpoint.model, "base_url": endpoint.url}
        paused = crewboard.kickoff(crew=kitchen, inputs={"produce": "leeks"}, trust=True, **options)
        assert paused.status == "paused" and "order" in paused.reason
        result = crewboard.resume(ask=lambda _: "no")
    assert result.status == "accepted"
    assert [call.ok for call in open_board(result.folder).messages if call.kind == "tool"] == [True, False]
    assert asyncio.run(replay(result.folder, {}))[1] == []
    assert len((kitchen / "lookups.log").read_text().splitlines()) == 1


@pytest.mark.long
def test_a_script_is_stopped_at_its_kickoff_and_its_manager_delegates(tmp_path):
    project = lay_out(tmp_path / "trip", {"main.py": SCRIPT})

    def reply(request):
        said = [message["content"] for message in request.body["messages"] if message["role"] == "tool"]
        if "You are Clerk" in request.text:
            steps = [tool_call("count", text="a"), tool_call("count", text="bc"), tool_call("stamp", text="filed")]
            return steps[len(said)]
        return f"Done: {said[0]}" if said else tool_call("delegate_work_to_coworker", coworker="CLERK", task="File it")

    played = run(project, {"plan": reply}, inputs={"city": "Porto"}, trust=True)
    assert played.status == "accepted" and played.messages("submission")[0].text == "Done: [filed]"
    assert "Plan 3 days in Porto" in played.prompts("plan")[0]
    assert "guide (City Guide)" in json.dumps(played.endpoint.requests[0].body["tools"])
    assert [call.author for call in played.messages("call")] == ["manager", "clerk", "clerk", "clerk", "manager"]
    assert "may be called only 1" in played.prompts("plan")[3]
    assert not (project / "after-kickoff").exists()

    with pytest.raises(UsageError, match="the input `city` is missing"):
        run(project, {})  # The trust is remembered.
    (project / "helper.py").write_text("")
    with pytest.raises(UsageError, match="written only in Python"):
        run(project, {}, inputs={"city": "Porto"})


def test_without_trust_none_of_its_code_runs(kitchen, tmp_path):
    touch = f"open({str(tmp_path / 'ran')!r}, 'w').close()\n"
    lay_out(kitchen, {"src/kitchen/crew.py": touch + textwrap.dedent(CREW)})
    crew = load_crew(kitchen)
    assert crew.project is None and any("need --trust" in notice for notice in crew.notices)
    with pytest.raises(UsageError, match="written only in Python") as raised:
        crewboard.kickoff(crew=lay_out(tmp_path / "trip", {"main.py": touch + textwrap.dedent(SCRIPT)}))
    assert "--trust" in raised.value.hint and not (tmp_path / "ran").exists()


@pytest.mark.long
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("import a_missing_package", "src/kitchen/crew.py:1: ModuleNotFoundError"),
        ("import os; os._exit(3)", "ended with the status 3"),
        ("from crewai import LLM; LLM('x').call('hi')", "calls a model while it is imported"),
    ],
)
def test_a_project_that_cannot_be_imported_is_read_with_a_warning(kitchen, line, cause):
    read = load_crew(kitchen)
    lay_out(kitchen, {"src/kitchen/crew.py": f"{line}\n{textwrap.dedent(CREW)}"})
    crew = load_crew(kitchen, trust=True)
    assert (crew.project, crew.tasks, crew.agents) == (None, read.tasks, read.agents)
    assert cause in crew.warnings[0] and not any("--trust" in notice for notice in crew.notices)


BUILD = """
    from crewai import Agent, Crew, Task

    def build():
        poet = Agent(role="Poet", goal="Rhyme", backstory="Old.", allow_code_execution=True, tools=[len])
        return Crew(agents=[poet], tasks=[Task(description="Rhyme", expected_output="Verse", agent=poet, name="verse")])
"""


@pytest.mark.long
@pytest.mark.parametrize(
    "ending",
    ["", "crew = build()", "if __name__ == '__main__':\n    build().kickoff()", "build().kickoff_for_each([])"],
)
def test_the_crew_is_found_however_a_script_makes_it(tmp_path, ending):
    crew = load_crew(lay_out(tmp_path / "poem", {"poem.py": textwrap.dedent(BUILD) + ending}) / "poem.py", trust=True)
    assert (list(crew.tasks), crew.tasks["verse"].agent) == (["verse"], "poet")
    assert [tool.name for tool in crew.agents["poet"].tools] == ["python"]
    assert any("the tool `len` has no effect" in notice for notice in crew.notices)
    assert Path(crew.source).name == "poem.py"


ASKING = """
    from crewai import Agent, Crew, Task
    from crewai.tools import tool

    def named(name):
        def answer() -> str:
            \"""Give the tool's name.\"""
            return name

        return tool(name)(answer)

    def broken(output):
        return {"fine": (True, output)}[output.raw]

    poet = Agent(role="Poet", goal="Rhyme", backstory="Old.", tools=[named("新闻"), named("天气"), named("Submit")])
    verse = Task(description="Rhyme on {topic}", expected_output="Verse", agent=poet, guardrail=broken)
    crew = Crew(agents=[poet], tasks=[verse])
    if __name__ == "__main__":
        subject = input()
        crew.kickoff(inputs={"topic": subject})
"""


@pytest.mark.long
def test_each_run_has_its_own_answers_to_input_and_every_tool_whatever_its_name(tmp_path):
    script = lay_out(tmp_path / "poem", {"poem.py": ASKING, "other.py": ASKING}) / "poem.py"
    calls = [tool_call(name) for name in ("tool", "tool_2", "submit_3")]
    first = run(load_crew(script, trust=True), {"verse": [calls, "fine"]}, inputs={"subject": "{cats}"}, trust=True)
    assert "Rhyme on {cats}" in first.prompts("verse")[0]
    assert {call.result for call in first.messages("tool")} == {"新闻", "天气", "Submit"}

    second = run(None, {"verse": ["odd"]}, request="Again", revises=first.folder, inputs={"subject": "dogs"})
    assert "Rhyme on dogs" in second.prompts("verse")[0]
    assert second.status == "paused" and "poem.py:13: KeyError: 'odd'" in second.result.reason
    with pytest.raises(UsageError, match="written only in Python"):
        run(script.with_name("other.py"), {})


@pytest.mark.long
def test_a_project_is_imported_afresh_each_time_and_its_unused_process_is_closed(kitchen):
    def processes():
        return {each.pid for each in psutil.Process().children() if each.is_running() and each.cwd() == str(kitchen)}

    load_crew(kitchen, trust=True)
    [first] = processes()
    lay_out(kitchen, {"src/kitchen/config/tasks.yaml": TASKS.replace("Name a dish", "Name a drink")})
    assert load_crew(kitchen, trust=True).tasks["dish"].description == "Name a drink" and is_gone(first)
