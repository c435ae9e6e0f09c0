"""A crew once loaded: every `use:` applied, every name found. A run records it as JSON."""

from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict


class Definition(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Limits(Definition):
    """None leaves a limit to the next source: flag, crew file, default."""

    calls: int | None = None
    tokens: int | None = None
    cost: float | None = None
    time: float | None = None
    """Seconds."""
    rounds: int | None = None
    """Revisions of each task."""
    steps: int | None = None
    """Model calls in one turn."""

    def over(self, other: "Limits") -> "Limits":
        """Return these limits, with `other` filling the gaps."""
        return other.model_copy(update=self.model_dump(exclude_none=True))


Effort = Literal["low", "medium", "high"]
EFFORTS: tuple[str, ...] = get_args(Effort)


class Price(Definition):
    """US dollars for a million tokens."""

    input: float
    output: float
    cached: float | None = None
    cache_write: float | None = None


class Ref(Definition):
    """A Python object that a crew names. Nothing is imported before it is needed."""

    name: str
    """As the crew spells it; hyphens stand for underscores."""
    module: str
    """A dotted name, such as `crewboard.library.tools.files`, or the absolute path of a user's file."""
    options: dict[str, Any] = {}
    """Keyword arguments from `with:`."""


class McpServer(Definition):
    """`${VAR}` stays unexpanded here, so that no key is recorded."""

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    risk: Literal["low", "medium", "high"] = "medium"


class ToolSettings(Definition):
    """What a crew says of one of an agent's tools, wherever that tool comes from."""

    aliases: tuple[str, ...] = ()
    risk: Literal["low", "medium", "high"] = "low"
    """It can only raise the tool's own."""
    untrusted: bool = False
    timeout: float | None = None


class Agent(Definition):
    name: str
    role: str
    goal: str = ""
    backstory: str = ""
    model: str | None = None
    fallback: tuple[str, ...] = ()
    temperature: float | None = None
    effort: Effort | None = None
    tools: tuple[Ref, ...] = ()
    tool_settings: dict[str, ToolSettings] = {}
    """By the name under which the model sees each tool."""
    mcp: tuple[str, ...] = ()
    """Servers whose tools it has. A crew file names them among `tools`."""
    skills: tuple[str, ...] = ()
    """Absolute paths of folders that hold a SKILL.md."""
    knowledge: tuple[str, ...] = ()
    """Absolute paths of documents, or of folders of them."""
    memory: bool | Literal["recall"] = False
    """It recalls from long-term memory, and the run adds to it. With True it also has slots, and can search."""
    planning: Literal["react", "plan-and-execute", "rewoo"] = "react"
    reflect: bool = False
    rank: int = 0
    """The higher rank wins before the `priority` arbiter."""
    limits: Limits = Limits()


class Check(Definition):
    """A command (`run`) or a named check (`use`)."""

    name: str
    """Unique within its task."""
    run: str | None = None
    use: Ref | None = None
    against: str | None = None
    alone: bool = False
    """If the task that it is against is skipped, it runs as a check of the task's own."""
    advisory: bool = False
    """It runs once, after the task's other checks pass. Its findings go back once, and never block."""
    again: bool = False
    """Though advisory, it runs once more at the gate if the files have changed, so that the verdict tells of those."""
    timeout: float | None = None
    of_guardrails: bool = False
    """The check has no `run` or `use`, and reports the verdict of an imported project's guardrails."""


class Task(Definition):
    name: str
    agent: str | None = None
    """None only with `compute` or `given`."""
    description: str = ""
    expected_output: str = ""
    small_brief: str = ""
    """This replaces `description` and `expected_output` for a tiny model, which follows only a few plain sentences."""
    context: tuple[str, ...] = ()
    """This includes the tasks in `reviews`, and the sources of `when` and `for_each`."""
    reviews: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    output_file: str | None = None
    output: Ref | None = None
    """A pydantic model from `tasks/`."""
    json_schema: dict[str, Any] | None = None
    """`schema:` in a crew file."""
    checks: tuple[Check, ...] = ()
    tools: tuple[Ref, ...] = ()
    """The task has these tools on top of its agent's."""
    must_use: tuple[str, ...] = ()
    """The tools that its agent must have called with success before its work is taken."""
    coworkers: tuple[str, ...] = ()
    """The agents to whom its own may hand a part of the work."""
    shell: bool = False
    """Its agent gets a shell in a checkout of its own, unless the model is tiny."""
    may_change_nothing: bool = False
    """On existing files, it may submit without writing any."""
    may_ask_user: bool = False
    """In a run that began with the user at hand, its agent may ask one round of questions before its first draft."""
    when: str | None = None
    for_each: str | None = None
    """`task.field`: a list in an earlier task's typed answer. It makes `{item}` and `{item.field}` known."""
    arbiter: tuple[Ref, ...] = ()
    """These arbiters hear objections to this task. If there are none, the crew's do."""
    approval: bool = False
    candidates: int = 0
    """Fresh attempts to try beside each repair."""
    compute: Ref | None = None
    """A function from `tasks/` that does the task without a model."""
    fills_in: bool = False
    """It owns none of the files that it writes: each stands only until another task writes the same path."""
    tidy: Ref | None = None
    """A function from `tasks/` that goes over the agent's files before they are submitted."""
    given: Literal["code", "tests"] | None = None
    """Its files are this part of the change that `crew verify` was given, and nobody revises them."""


class Importing(Definition):
    """How a crewAI project is imported."""

    root: str
    scripts: tuple[str, ...]
    """The files that may make its crew, the likeliest first."""
    inputs: dict[str, str] = {}
    """The answers to its calls of `input()`."""
    version: str
    """A hash of its Python."""


class ProjectTool(Definition):
    name: str
    description: str
    parameters: dict[str, Any]
    function: str
    """Its name in the project's process."""
    gives_the_answer: bool = False
    most_calls: int | None = None
    untrusted: bool = False


class Guardrail(Definition):
    """Either a function in the project's process, or a rule in words that a model judges by."""

    function: str = ""
    text: str = ""


class ImportedProject(Definition):
    """What of a crewAI project is code. Each mapping goes by the name of the agent or the task."""

    importing: Importing
    agent_tools: dict[str, tuple[ProjectTool, ...]] = {}
    task_tools: dict[str, tuple[ProjectTool, ...]] = {}
    validators: dict[str, str] = {}
    """The function that fits a task's answer to its pydantic model."""
    guardrails: dict[str, tuple[Guardrail, ...]] = {}
    knowledge: dict[str, tuple[str, ...]] = {}
    """The knowledge that an agent was given as text, and not as files."""
    asked: tuple[str, ...] = ()
    """The inputs that its code asks for with `input()`."""


class Crew(Definition):
    name: str
    description: str = ""
    agents: dict[str, Agent]
    tasks: dict[str, Task]
    """The tasks are in the file's order."""
    authority: str | None = None
    arbiter: tuple[Ref, ...]
    """The chain: each hands on what it cannot decide. An agent named `arbiter`, if any, speaks for them."""
    limits: Limits = Limits()
    model: str | None = None
    prices: dict[str, Price] = {}
    inputs: dict[str, str] = {}
    """Defaults for `{names}`."""
    packages: tuple[str, ...] = ()
    """Third-party packages that may be installed without asking."""
    mcp_servers: dict[str, McpServer] = {}
    project: ImportedProject | None = None
    warnings: tuple[str, ...] = ()
    """Why the crew is less than the user asked for."""
    notices: tuple[str, ...] = ()
    """What the loader chose or ignored, for the user to read."""
    source: str | None = None
    """The absolute path that it was loaded from, unless it is built in."""

    @property
    def judges_a_change(self) -> bool:
        return any(task.given for task in self.tasks.values())

    @property
    def has_agents(self) -> bool:
        return any(task.agent for task in self.tasks.values())
