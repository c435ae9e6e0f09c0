from pathlib import Path

import pytest

from crewboard import UsageError, load_crew
from crewboard.definition import require_trust

AGENTS = """
    buyer:
      role: >
        Produce Buyer
      goal: Know what is in season
      verbose: true
    menu_writer:
      role: >
        Menu Writer
      goal: Word a menu
      favourite_colour: green
"""
TASKS = """
    draft_menu:
      description: Word the menu for {season}
      output_file: menu.md
    survey_market:
      description: List the produce that is in season
    polish_menu:
      description: Polish the menu
      output_file: /menu.md
"""
DECORATED = """
    from pathlib import Path
    Path("ran").touch()
    search = SerperDevTool()

    @CrewBase
    class Kitchen:
        model = LLM(model="openai/small", temperature=0.3)

        @agent
        def shopper(self) -> Agent:
            kit = [search, ScrapeWebsiteTool(), Scales()]
            return Agent(config=self.agents_config["buyer"], tools=kit, llm=self.model)

        @agent
        def menu_writer(self) -> Agent:
            made = Agent(config=self.agents_config.get("menu_writer"), max_iter=4, llm=pick_model())
            return made

        @task
        def survey(self) -> Task:
            return Task(config=self.tasks_config["survey_market"], agent=self.shopper(), output_pydantic=Produce)

        @task
        def thanks(self) -> Task:
            return Task(description=f"Thank {self.guest}", agent=self.shopper(), context=[], human_input=True)

        @task
        def draft_menu(self) -> Task:
            return Task(config=self.tasks_config["draft_menu"], agent=self.menu_writer(), context=[self.survey()])

        @crew
        def crew(self) -> Crew:
            return Crew(agents=self.agents, tasks=self.tasks, process=Process.hierarchical)
"""


@pytest.fixture
def project(write):
    def project(config="kitchen/src/kitchen/config", agents=AGENTS, tasks=TASKS, code=None, file="crew.py"):
        write(f"{config}/agents.yaml", agents)
        write(f"{config}/tasks.yaml", tasks)
        if code:
            write(Path(config).parent / file, code)
        return "kitchen"

    return project


def said(crew, *words):
    return any(all(word in notice for word in words) for notice in crew.notices)


@pytest.mark.parametrize("config", ["", "config", "src/kitchen/config", "src/kitchen/crews/menu/config"])
def test_a_project_is_found_wherever_its_config_is(project, config):
    crew = load_crew(project(f"kitchen/{config}"))
    assert list(crew.tasks) == ["draft_menu", "survey_market", "polish_menu"]
    assert (crew.name, crew.agents["buyer"].role) == ("kitchen", "Produce Buyer")
    assert load_crew(Path("kitchen", config, "tasks.yaml")).tasks == crew.tasks


def test_where_nothing_assigns_an_agent_one_is_chosen_and_that_is_said(project):
    crew = load_crew(project())
    assert [task.agent for task in crew.tasks.values()] == ["menu_writer", "buyer", "menu_writer"]
    assert said(crew, "chosen", "survey_market: buyer")


def test_as_many_agents_as_tasks_are_paired_in_order_unless_their_names_say_otherwise(project):
    for names, expected in (
        (("one", "two"), ["buyer", "menu_writer"]),
        (("write", "buy_as_buyer"), ["menu_writer", "buyer"]),
    ):
        crew = load_crew(project(tasks="".join(f"{name}: {{description: x}}\n" for name in names)))
        assert [task.agent for task in crew.tasks.values()] == expected


def test_keys_without_effect_are_named_and_the_last_task_keeps_a_shared_file(project):
    crew = load_crew(project())
    assert said(crew, "`verbose`", "buyer")
    assert said(crew, "`favourite_colour`", "menu_writer")
    assert [task.output_file for task in crew.tasks.values()] == [None, None, "menu.md"]
    assert said(crew, "menu.md", "draft_menu")


def test_order_agents_and_context_are_read_from_crew_py_which_is_never_run(project):
    crew = load_crew(project(code=DECORATED))
    assert [(task.name, task.agent, task.context) for task in crew.tasks.values()] == [
        ("survey_market", "buyer", ()),
        ("thanks", "buyer", ()),
        ("draft_menu", "menu_writer", ("survey_market",)),
    ]
    buyer, thanks = crew.agents["buyer"], crew.tasks["thanks"]
    assert (buyer.model, buyer.temperature, [tool.name for tool in buyer.tools]) == ("openai/small", 0.3, ["fetch_url"])
    assert (crew.agents["menu_writer"].limits.steps, thanks.description, thanks.approval) == (4, "Thank {guest}", True)
    for ignored in ("`SerperDevTool`", "`Scales`", "`output_pydantic`", "`process`", "`llm`", "`polish_menu`"):
        assert said(crew, ignored), ignored
    require_trust(crew)
    assert not Path("ran").exists()


def test_a_plain_script_is_read_too_and_its_list_of_tasks_gives_the_order(project):
    code = """
        cook = Agent(role=config["menu_writer"]["role"], goal=config["menu_writer"]["goal"])
        last = Task(description=briefs["draft_menu"]["description"].format(season=season), agent=cook)
        first = Task(description=briefs["survey_market"]["description"], agent=cook)
        Crew(agents=[cook], tasks=[first, last]).kickoff()
    """
    crew = load_crew(project("kitchen/config", code=code, file="main.py"))
    assert {task.name: task.agent for task in crew.tasks.values()} == dict.fromkeys(
        ["survey_market", "draft_menu"], "menu_writer"
    )
    assert crew.tasks["draft_menu"].context == ("survey_market",)


def test_tasks_that_the_code_makes_in_a_loop_are_taken_from_the_yaml(project):
    crew = load_crew(project(code="tasks = [Task(config=each) for each in briefs.values()]"))
    assert list(crew.tasks) == ["draft_menu", "survey_market", "polish_menu"]
    assert said(crew, "tasks.yaml is followed")


def test_a_jsonc_project_is_read_and_its_own_tool_needs_trust(write):
    write("p/tools/scales.py", "class Arguments(BaseModel): ...\nclass Scales(BaseTool): ...\n")
    write(
        "p/agents/cook.jsonc",
        """{"role": "Cook", // who
            "llm": {"model": "llama3", "provider": "ollama", "base_url": "http://127.0.0.1:1"},
            "tools": ["custom:scales", "PDFSearchTool"], "step_callback": {"python": "p.hooks.step"},
            "settings": {"max_iter": 6, "verbose": false,},}""",
    )
    write(
        "p/crew.jsonc",
        """\ufeff{"name": "Kitchen", "agents": ["cook"], "process": "sequential", "inputs": {"season": "May"},
            "tasks": [{"name": "shop", "description": "Shop in {season}", "agent": "cook"},
                      {"description": "Cook", "agent": "cook", "context": ["shop"], "output_file": "dish.md"},]}""",
    )
    crew = load_crew("p")
    cook = crew.agents["cook"]
    assert (crew.name, crew.inputs, list(crew.tasks)) == ("Kitchen", {"season": "May"}, ["shop", "task_2"])
    assert (cook.model, cook.limits.steps, [tool.name for tool in cook.tools]) == ("ollama/llama3", 6, ["Scales"])
    assert all(said(crew, ignored) for ignored in ("llm.base_url", "PDFSearchTool", "step_callback"))
    assert load_crew("p/crew.jsonc") == crew
    with pytest.raises(UsageError, match=r"scales\.py"):
        require_trust(crew)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"tasks": "t:\n  description: x\n  agent: byer\n"}, "tasks.yaml:3: task `t`: unknown agent `byer`; did you"),
        ({"tasks": "t:\n  description: x\n  agent: writer\n"}, "tasks.yaml:3: the project has no agent `writer`"),
        ({"tasks": "t:\n  descripton: x\n"}, "tasks.yaml:1: task `t`: `description` is missing"),
        ({"tasks": "t: just text\n"}, "tasks.yaml:1: task `t` should be"),
        ({"code": "x = Task(\n"}, "crew.py:1: is not valid Python"),
        ({"code": "x = Task(config=c['draft_men'])"}, "crew.py:1: tasks.yaml has no `draft_men`; did you mean"),
    ],
)
def test_a_real_mistake_in_a_project_gets_its_file_and_line(project, mistakes, changes, cause):
    assert cause in "\n".join(mistakes(at=project(**changes)))


def test_a_project_of_several_crews_asks_which(project):
    project("kitchen/src/k/crews/lunch/config")
    with pytest.raises(UsageError, match="several crews") as caught:
        load_crew(project("kitchen/src/k/crews/supper/config"))
    assert "crews/lunch/config" in caught.value.hint
