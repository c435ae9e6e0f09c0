"""The keys of a crew file and what each takes. `crew schema` is made from these models."""

import json
import math
import re
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from .crew import Effort
from .crewai_aliases import Kind
from .values import listed, plain

T = TypeVar("T")

_SECONDS = {"ms": 0.001, "d": 86400, "day": 86400, "": 1}
_SECONDS |= dict.fromkeys(("s", "sec", "second"), 1) | dict.fromkeys(("m", "min", "minute"), 60)
_SECONDS |= dict.fromkeys(("h", "hr", "hour"), 3600)
_SPAN = re.compile(r"(\d+(?:\.\d+)?|\.\d+)\s*([a-z]*)\s*")


def parse_duration(value: str | float) -> float:
    """Parse `600`, `10m`, `1h30m` or `90 seconds` into seconds. Raises `ValueError`."""
    text = str(value).strip().lower()
    spans = [
        (float(number), unit if unit in _SECONDS else unit.removesuffix("s")) for number, unit in _SPAN.findall(text)
    ]
    units = [unit for _, unit in spans]
    if not spans or _SPAN.sub("", text) or not set(units) <= set(_SECONDS) or ("" in units and len(units) > 1):
        raise ValueError("should be a time such as 600, 90s, 10m or 1h30m")
    seconds = sum(number * _SECONDS[unit] for number, unit in spans)
    if not 0 < seconds < math.inf:
        raise ValueError("should be a time greater than 0")
    return seconds


def _count(value: Any) -> Any:
    if isinstance(value, str):
        if re.fullmatch(r"\d{1,3}([,_ ]\d{3})+", value):
            return re.sub(r"\D", "", value)
        if short := re.fullmatch(r"(\d{1,12}(?:\.\d+)?)([kKM]|[eE]\+?\d)", value):
            scale = {"k": 3, "K": 3, "M": 6}.get(short[2]) or int(short[2][-1])
            return float(f"{short[1]}e{scale}")
    return value


def _dollars(value: Any) -> Any:
    return value.removeprefix("$").removesuffix("USD").strip() if isinstance(value, str) else value


def _truth_or_recall(value: Any) -> Any:
    try:
        return value if value == "recall" else TypeAdapter(bool).validate_python(value)
    except ValidationError:
        raise ValueError("should be true, false or recall") from None


def _trimmed(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


def _named(value: Any) -> Any:
    return {"use": value} if isinstance(value, str) else value


def _separated(value: Any) -> Any:
    """Split text at commas, so that `a, b` is two names, even without brackets."""
    return [name for name in value.split(",") if name.strip()] if isinstance(value, str) else listed(value)


def _input(value: Any) -> Any:
    if isinstance(value, dict | list):
        return json.dumps(plain(value), ensure_ascii=False)
    return "" if value is None else value


Words = Annotated[str, BeforeValidator(_trimmed, json_schema_input_type=str | float | bool)]
Count = Annotated[int, Field(ge=0), BeforeValidator(_count, json_schema_input_type=int | str)]
Positive = Annotated[int, Field(gt=0), BeforeValidator(_count, json_schema_input_type=int | str)]
Dollars = Annotated[float, Field(ge=0), BeforeValidator(_dollars, json_schema_input_type=float | str)]
Duration = Annotated[float, BeforeValidator(parse_duration, json_schema_input_type=float | str)]
Data = Annotated[dict[str, Any], BeforeValidator(plain)]
Memory = Annotated[bool | Literal["recall"], BeforeValidator(_truth_or_recall)]
Many = Annotated[list[T], BeforeValidator(listed)]
Names = Annotated[list[T], BeforeValidator(_separated)]


class Form(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True, allow_inf_nan=False)


class RefForm(Form):
    use: Words = Field(description="A name from the library.")
    options: Data = Field({}, alias="with", description="Keyword arguments for it.")


Named = Annotated[RefForm, BeforeValidator(_named, json_schema_input_type=str | RefForm)]


class LimitsForm(Form):
    calls: Count | None = Field(None, description="Model calls.")
    tokens: Count | None = Field(None, description="Prompt and completion tokens together.")
    cost: Dollars | None = Field(None, description="US dollars.")
    time: Duration | None = Field(None, description="Seconds, or a time such as 10m.")
    rounds: Count | None = Field(None, description="Revisions of each task.")
    steps: Positive | None = Field(None, description="Model calls in one turn.")


class PriceForm(Form):
    input: Dollars = Field(description="US dollars for a million prompt tokens.")
    output: Dollars = Field(description="US dollars for a million completion tokens.")
    cached: Dollars | None = Field(None, description="US dollars for a million cached prompt tokens.")
    cache_write: Dollars | None = Field(None, description="US dollars for a million tokens written to the cache.")


class ServerForm(Form):
    command: Words | None = Field(None, description="The program that serves MCP on its standard streams.")
    args: Many[str] = Field([], description="Its arguments.")
    env: dict[str, Words] = Field({}, description="Its environment. ${VAR} and ${VAR:-default} come from yours.")
    url: Words | None = Field(None, description="The address of a server that speaks streamable HTTP.")
    headers: dict[str, Words] = Field({}, description="Sent with each request; ${VAR} works here too.")
    type: Literal["stdio", "http", "streamable-http"] | None = Field(None, description="Follows from the other keys.")
    risk: Literal["low", "medium", "high"] = Field("medium", description="Low runs, medium asks, high asks twice.")


class CheckForm(Form):
    name: Words | None = Field(None, description="What reports call it.")
    run: Words | None = Field(None, description="A shell command for the sandbox; it passes with exit code 0.")
    use: Words | None = Field(None, description="A function in tasks/.")
    options: Data = Field({}, alias="with", description="Keyword arguments for that function.")
    against: Words | None = Field(None, description="The task that a failure is an objection to.")
    alone: bool = Field(False, description="If that task is skipped, it runs as a check of the task's own.")
    advisory: bool = Field(False, description="Its findings go back once, and never block.")
    again: bool = Field(False, description="Though advisory, it runs once more on the delivered files if they differ.")
    timeout: Duration | None = Field(None, description="Seconds, or a time such as 2m.")


class ToolSettingsForm(Form):
    aliases: Names[Words] = Field([], description="Other names by which the model may call it.")
    risk: Literal["low", "medium", "high"] = Field("low", description="Medium asks before each call, high asks twice.")
    untrusted: bool = Field(False, description="Whether its results are marked as text from outside.")
    timeout: Duration | None = Field(None, description="Seconds, or a time such as 2m, for each call.")


class AgentForm(Form):
    use: Words | None = Field(None, description="A library agent to start from.")
    role: Words = Field("", description="Who the agent is.")
    goal: Words = Field("", description="What it aims at.")
    backstory: Words = Field("", description="How it works.")
    model: Words | None = Field(None, description="Its own model, in place of the run's.")
    fallback: Names[Words] = Field([], description="Models to switch to if its own fails.")
    temperature: float | None = Field(None, ge=0, le=2, description="Sampling temperature.")
    effort: Effort | None = Field(None, description="How hard its model thinks.")
    tools: Names[Named] = Field([], description="Tools, MCP servers, or package.module:Class.")
    tool_settings: dict[str, ToolSettingsForm] = Field({}, description="Aliases and risks of its tools, by name.")
    skills: Names[Words] = Field([], description="Names in .agents/skills/, or paths of folders with a SKILL.md.")
    knowledge: Many[Words] = Field([], description="Documents to search: files, folders or patterns.")
    memory: Memory = Field(False, description="Whether it uses long-term memory. With recall, it gets no tools for it.")
    planning: Literal["react", "plan-and-execute", "rewoo"] = Field("react", description="How it goes about a turn.")
    reflect: bool = Field(False, description="Whether it draws a lesson from a failed attempt.")
    rank: int = Field(0, description="The higher rank wins before the priority arbiter.")
    limits: LimitsForm | None = Field(None, description="This agent's own limits.")


class TaskForm(Form):
    use: Words | None = Field(None, description="A library task to start from.")
    agent: Words | None = Field(None, description="An agent of the crew, or of the library.")
    description: Words = Field("", description="The brief. {request} and {names} of inputs are filled in.")
    small_brief: Words = Field("", description="A shorter brief, which a small model gets in its place.")
    expected_output: Words = Field("", description="What a good answer looks like.")
    context: Names[Words] | None = Field(None, description="The tasks it sees. Omitted: all earlier ones; []: none.")
    reviews: Names[Words] = Field([], description="The tasks that it may object to.")
    writes: Names[Words] = Field([], description="The files that are its own, as gitignore patterns.")
    output_file: Words | None = Field(None, description="Where in artifacts/ its answer is saved.")
    output: Named | None = Field(None, description="A pydantic model in tasks/ that its answer must fit.")
    json_schema: Data | None = Field(None, alias="schema", description="A JSON Schema that its answer must fit.")
    checks: Many[Annotated[CheckForm, BeforeValidator(_named, json_schema_input_type=str | CheckForm)]] = Field(
        [], description="What must pass."
    )
    tools: Names[Named] = Field([], description="Tools on top of its agent's.")
    must_use: Names[Words] = Field([], description="Tools that its agent must call before its work is taken.")
    coworkers: Names[Words] = Field([], description="Agents to whom its own may delegate.")
    shell: bool = Field(False, description="Whether its agent gets a shell, unless the model is tiny.")
    may_change_nothing: bool = Field(False, description="Whether, on existing files, it may submit without writing.")
    may_ask_user: bool = Field(False, description="Whether, on a terminal, its agent may ask one round of questions.")
    when: Words | None = Field(None, description="A condition; the task is skipped unless it holds.")
    for_each: Words | None = Field(None, description="task.field: do it once for each item of that list.")
    arbiter: Names[Named] = Field([], description="Who settles objections to this task.")
    approval: bool = Field(False, description="Whether the user must approve its output.")
    candidates: int = Field(0, ge=0, le=16, description="Fresh attempts to try beside each repair.")
    compute: Named | None = Field(None, description="A function in tasks/ that does it without a model.")
    fills_in: bool = Field(False, description="With compute: whether its files give way to those of other tasks.")
    tidy: Named | None = Field(None, description="A function in tasks/ that goes over its files before submission.")
    given: Literal["code", "tests"] | None = Field(None, description="The part of crew verify's change that it is.")


class CrewForm(Form):
    use: Words | None = Field(None, description="A crew to start from: a name in the library, or a path.")
    name: Words = Field("", description="The default is the file's name.")
    description: Words = Field("", description="What the crew is for.")
    agents: dict[str, Any] = Field({}, description="Agents by name.")
    tasks: dict[str, Any] = Field({}, description="Tasks by name, in order.")
    authority: Words | None = Field(None, description="The task whose output disputes are judged by.")
    arbiter: Names[Named] = Field([], description="An arbiter, or a chain of them. The default is evidence.")
    limits: LimitsForm | None = Field(None, description="Limits of a run. Flags override them.")
    model: Words | None = Field(None, description="The model of agents that name none.")
    prices: dict[str, PriceForm] = Field({}, description="Prices by model name.")
    inputs: dict[str, Annotated[str, BeforeValidator(_input, json_schema_input_type=Any)]] = Field(
        {}, description="Defaults for {names}."
    )
    packages: Many[Words] = Field([], description="Third-party packages that may be installed without asking.")
    servers: dict[str, ServerForm] = Field({}, alias="mcpServers", description="MCP servers by name.")


BY_KIND: dict[Kind, type[Form]] = {"crew": CrewForm, "agent": AgentForm, "task": TaskForm}


def keys(form: type[BaseModel]) -> list[str]:
    """List a form's keys as a file spells them."""
    return [field.alias or name for name, field in form.model_fields.items()]
