"""Loads a crew: finds its files, applies `use:`, checks every key and name, and builds the `Crew`."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any

from ..errors import UsageError
from . import forms
from .crew import Agent, Check, Crew, Importing, Limits, McpServer, Price, Ref, Task, ToolSettings
from .diagnostics import Diagnostics, InvalidCrew, quoted, suggestion
from .graph import connect
from .layers import Broken
from .library import Role
from .naming import Naming
from .servers import build_server
from .sources import NEEDS_TRUST, ImportFailed, Source, open_source, project_to_import
from .trust import project_marker, require_trust
from .validation import validate_form
from .values import Table, locate

DEFAULT_ARBITER = "evidence"
MAX_TASKS = 500

# The board and the X-Crew-Task header give these names a meaning of their own.
_RESERVED = {"agent": ("runner", "user"), "task": ("arbiter", "user")}
_EXCLUSIVE = (
    ("output", "schema"),
    ("writes", "schema"),
    ("writes", "reviews"),
    ("writes", "output_file"),
    ("reviews", "schema"),
    ("compute", "agent"),
    ("compute", "must_use"),
    ("compute", "coworkers"),
    ("candidates", "must_use"),
    *(("given", key) for key in ("agent", "compute", "writes", "reviews", "for_each", "when", "output_file")),
)


def load_crew(
    name_or_path: str | os.PathLike[str] = "software",
    *,
    arbiter: str | None = None,
    trust: bool = False,
    inputs: Mapping[str, str] | None = None,
) -> Crew:
    """Load a built-in crew, a crew file, or a folder with one or with a crewAI project.

    None of its Python is run, unless it is a crewAI project and has `trust`. That is then imported, and `inputs`
    answer its calls of `input()`. `arbiter` is a name, or a chain of them with commas between, and replaces the crew's
    and each task's. Raises a `UsageError` that lists all the mistakes, each with its file and line.
    """
    importing = project_to_import(name_or_path, inputs or {}) if trust else None
    try:
        return _build(name_or_path, arbiter, importing)
    except (ImportFailed, InvalidCrew) as failure:
        if not importing:
            raise
        try:
            crew = _build(name_or_path, arbiter, None)
        except InvalidCrew as mistakes:
            # A mistake in the YAML, with its line, says more than the exception that it causes in crewAI.
            raise mistakes from None
        except UsageError:
            raise failure from None
        warning = f"{failure.message}. So it is read and not run, without its own tools, output types and guardrails"
        notices = tuple(notice for notice in crew.notices if notice != NEEDS_TRUST)
        return crew.model_copy(update={"warnings": (warning,), "notices": notices})


def load_crew_to_run(
    name_or_path: str | os.PathLike[str], *, arbiter: str | None, trust: bool, inputs: Mapping[str, str] | None = None
) -> Crew:
    """Load a crew as `load_crew` does, where a project that was trusted earlier counts as trusted."""
    if not trust and (importing := project_to_import(name_or_path, {})):
        trust = project_marker(importing).is_file()
    return load_crew(name_or_path, arbiter=arbiter, trust=trust, inputs=inputs)


def with_answers(crew: Crew, inputs: Mapping[str, str], *, trust: bool) -> Crew:
    """Import a crewAI project again if these inputs answer its calls of `input()` in another way."""
    project = crew.project
    if not (project and crew.source):
        return crew
    if {name: inputs[name] for name in project.asked if name in inputs} == project.importing.inputs:
        return crew
    require_trust(crew, trust=trust)
    return load_crew(crew.source, trust=True, inputs=inputs).model_copy(update={"arbiter": crew.arbiter})


def _build(name_or_path: str | os.PathLike[str], arbiter: str | None, importing: Importing | None) -> Crew:
    diagnostics = Diagnostics()
    try:
        return _Builder(open_source(name_or_path, diagnostics, importing), diagnostics).crew(arbiter)
    except OSError as error:
        diagnostics.stop(None, f"cannot read {quoted(error.filename)}: {error.strerror}")


class _Builder:
    def __init__(self, source: Source, diagnostics: Diagnostics) -> None:
        self.source, self.diagnostics = source, diagnostics
        self.library = source.layers.library
        self.naming = Naming(self.library, diagnostics)
        self.table = source.table
        self.form = validate_form(forms.CrewForm, self.table, "the crew", diagnostics)
        self.servers = tuple(self.table.get("mcpServers") or ())

    def crew(self, arbiter: str | None) -> Crew:
        table, form = self.table, self.form
        if not table["tasks"]:
            self.diagnostics.mistake(locate(table, "tasks"), "the crew has no `tasks`")
        if len(table["tasks"]) > MAX_TASKS:
            self.diagnostics.stop(locate(table, "tasks"), f"too many tasks: the limit is {MAX_TASKS}")
        if "arbiter" not in table["agents"]:
            table["agents"]["arbiter"] = self.source.layers.agent("arbiter")
        agents = {str(name): self.agent(name, entry) for name, entry in table["agents"].items() if entry is not None}
        tasks = {str(name): self.task(name, entry, agents) for name, entry in table["tasks"].items()}
        tasks = connect(tasks, table["tasks"], self.diagnostics)
        if form.authority and form.authority not in tasks:
            message = f"unknown task {quoted(form.authority)} in `authority`{suggestion(form.authority, tasks)}"
            self.diagnostics.mistake(locate(table, "authority"), message)
        chain = self.refs("arbiter", form.arbiter, table, "arbiter", "the crew")
        if arbiter is not None:
            chain = self.chain(arbiter, "--arbiter")
            tasks = {name: task.model_copy(update={"arbiter": ()}) for name, task in tasks.items()}
        elif not form.arbiter:
            chain = self.chain(DEFAULT_ARBITER, "the crew")
        servers = self.used_servers(agents)
        self.diagnostics.settle()
        return Crew(
            name=" ".join(form.name.split()) or self.source.name,
            description=form.description,
            agents=agents,
            tasks=tasks,
            authority=form.authority or None,
            arbiter=chain,
            limits=_limits(form.limits),
            model=form.model or None,
            prices={name: Price(**price.model_dump()) for name, price in form.prices.items()},
            inputs=form.inputs,
            packages=tuple(form.packages),
            mcp_servers=servers,
            project=self.source.project,
            notices=self.diagnostics.notices,
            source=str(self.source.path) if self.source.path else None,
        )

    def agent(self, name: str, table: Table) -> Agent:
        subject = self.subject("agent", name, table)
        form = validate_form(forms.AgentForm, table, subject, self.diagnostics)
        self.require("role", table, subject)
        skills, knowledge = list[str](), list[str]()
        for index, skill in enumerate(form.skills):
            skills += self.naming.skills(skill, locate(table, "skills", index), subject)
        for index, document in enumerate(form.knowledge):
            knowledge += self.naming.documents(document, locate(table, "knowledge", index), subject)
        return Agent(
            name=name,
            **form.model_dump(include={"role", "goal", "backstory", "fallback", "temperature", "effort"}),
            **form.model_dump(include={"memory", "planning", "reflect", "rank"}),
            model=form.model or None,
            tools=self.refs("tool", form.tools, table, "tools", subject),
            tool_settings={name: ToolSettings(**each.model_dump()) for name, each in form.tool_settings.items()},
            mcp=tuple(dict.fromkeys(tool.use for tool in form.tools if tool.use in self.servers)),
            skills=tuple(dict.fromkeys(skills)),
            knowledge=tuple(dict.fromkeys(knowledge)),
            limits=_limits(form.limits),
        )

    def task(self, name: str, table: Table, agents: dict[str, Agent]) -> Task:
        subject = self.subject("task", name, table)
        form = validate_form(forms.TaskForm, table, subject, self.diagnostics)
        for first, second in _EXCLUSIVE:
            if table.get(first) and table.get(second):
                message = f"`{first}` and `{second}` cannot be used together; keep one, or make two tasks"
                self.diagnostics.mistake(locate(table, second), f"{subject}: {message}")
        for tool in form.tools:
            if tool.use in self.servers:
                message = f"name the server `{tool.use}` among the tools of an agent, not of a task"
                self.diagnostics.mistake(locate(table, "tools"), f"{subject}: {message}")
        if form.json_schema is not None and (problem := _schema_problem(form.json_schema)):
            self.diagnostics.mistake(locate(table, "schema", *problem[0]), f"{subject}: `schema` {problem[1]}")
        computed = table.get("compute") is not None or table.get("given") is not None
        if form.fills_in and not form.compute:
            self.diagnostics.mistake(locate(table, "fills_in"), f"{subject}: only a task with `compute` can fill in")
        for other in (other for other in form.coworkers if other not in agents or other == form.agent):
            known = [each for each in agents if each not in ("arbiter", form.agent)]
            message = f"{quoted(other)} in `coworkers` is no other agent of the crew{suggestion(other, known)}"
            self.diagnostics.mistake(locate(table, "coworkers"), f"{subject}: {message}")
        is_guarded = bool(self.source.project and name in self.source.project.guardrails)
        guardrails = (Check(name="guardrails", of_guardrails=True),) if is_guarded else ()
        if not computed:
            self.require("description", table, subject)
        return Task(
            name=name,
            agent=None if computed else self.assigned(form.agent, table, subject, agents),
            **form.model_dump(include={"description", "small_brief", "expected_output"}),
            **form.model_dump(
                include={
                    "json_schema",
                    "approval",
                    "candidates",
                    "shell",
                    "may_change_nothing",
                    "may_ask_user",
                    "given",
                    "fills_in",
                }
            ),
            context=tuple(form.context or ()),
            reviews=tuple(dict.fromkeys(form.reviews)),
            writes=tuple(dict.fromkeys(re.sub(r"^\./", "/", pattern) for pattern in form.writes)),
            output_file=form.output_file.replace("\\", "/").removeprefix("./") if form.output_file else None,
            output=self.ref("output type", form.output, table, "output", subject),
            checks=(*guardrails, *self.checks(form.checks, table, subject)),
            must_use=tuple(dict.fromkeys(form.must_use)),
            coworkers=tuple(dict.fromkeys(form.coworkers)),
            tools=self.refs("tool", form.tools, table, "tools", subject),
            when=form.when or None,
            for_each=form.for_each or None,
            arbiter=self.refs("arbiter", form.arbiter, table, "arbiter", subject),
            compute=self.ref("function", form.compute, table, "compute", subject),
            tidy=self.ref("function", form.tidy, table, "tidy", subject),
        )

    def assigned(self, agent: str | None, table: Table, subject: str, agents: dict[str, Agent]) -> str | None:
        workers = [name for name in agents if name != "arbiter"]
        if table.get("agent") is None and len(workers) == 1:
            self.diagnostics.notice(f"`{workers[0]}`, the only agent, does the tasks that name none", subject)
            return workers[0]
        self.require("agent", table, subject)
        if agent and agent not in agents:
            if agent in self.table["agents"]:
                message = f"its agent `{agent}` was removed"
            else:
                known = (
                    workers if suggestion(agent, workers).endswith("?") else [*workers, *self.library.entries("agents")]
                )
                message = f"unknown agent {quoted(agent)}{suggestion(agent, known)}"
            self.diagnostics.mistake(locate(table, "agent"), f"{subject}: {message}")
        return agent

    def checks(self, written: list[forms.CheckForm], table: Table, subject: str) -> tuple[Check, ...]:
        checks: dict[str, Check] = {}
        for index, form in enumerate(written):
            place, use = locate(table, "checks", index), None
            if bool(form.run) == bool(form.use):
                self.diagnostics.mistake(place, f"{subject}: a check has either `run` (a command) or `use` (a name)")
            elif form.use:
                named = forms.RefForm.model_construct(use=form.use, options=form.options)
                use = self.naming.ref("check", named, place, subject)
            elif form.options:
                self.diagnostics.mistake(place, f"{subject}: `with` belongs to a check that has `use`")
            if form.name in checks:
                self.diagnostics.mistake(place, f"{subject}: duplicate check {quoted(form.name)}")
            name = form.name or form.use or quoted(form.run)[1:-1]
            name = f"{name} ({index + 1})" if name in checks else name
            checks[name] = Check(
                name=name,
                use=use,
                **form.model_dump(include={"run", "against", "alone", "advisory", "again", "timeout"}),
            )
        return tuple(checks.values())

    def used_servers(self, agents: dict[str, Agent]) -> dict[str, McpServer]:
        used = {name for agent in agents.values() for name in agent.mcp}
        servers = {}
        for name, form in self.form.servers.items():
            server = build_server(name, form, locate(self.table, "mcpServers", name), self.library, self.diagnostics)
            if name in used:
                servers[name] = server
            else:
                self.diagnostics.notice("a server that no agent names among its `tools` is not started", f"`{name}`")
        return servers

    def ref(self, role: Role, form: forms.RefForm | None, table: Table, key: str, subject: str) -> Ref | None:
        return self.naming.ref(role, form, locate(table, key), subject) if form else None

    def refs(self, role: Role, named: list[forms.RefForm], table: Table, key: str, subject: str) -> tuple[Ref, ...]:
        servers = self.servers if role == "tool" else ()
        found: list[Ref] = []
        for index, form in enumerate(named):
            if form.use not in servers:
                ref = self.naming.ref(role, form, locate(table, key, index), subject, also=servers)
                found += [ref] if ref and ref not in found else []
        return tuple(found)

    def chain(self, names: str, subject: str) -> tuple[Ref, ...]:
        named = [forms.RefForm(use=name) for name in names.split(",")]
        return tuple(filter(None, (self.naming.ref("arbiter", form, None, subject) for form in named)))

    def subject(self, kind: str, name: str, table: Table) -> str:
        if name in _RESERVED[kind]:
            self.diagnostics.mistake(table.place, f"the {kind} name `{name}` is reserved; choose another")
        elif not re.fullmatch(r"\w[\w .-]{0,99}", name):
            message = "should be up to 100 letters, digits, spaces, dots, hyphens and underscores"
            self.diagnostics.mistake(table.place, f"the {kind} name {quoted(name)} {message}")
        return f"{kind} `{name}`"

    def require(self, key: str, table: Table, subject: str) -> None:
        if not isinstance(table, Broken) and (table.get(key) is None or not str(table[key]).strip()):
            self.diagnostics.mistake(locate(table, key), f"{subject}: `{key}` is missing")


def _limits(form: forms.LimitsForm | None) -> Limits:
    return Limits(**form.model_dump()) if form else Limits()


def _schema_problem(schema: dict[str, Any]) -> tuple[list[str | int], str] | None:
    """Return where a JSON Schema is wrong and how, or None if it is usable."""
    from jsonschema import Draft202012Validator, SchemaError, validators

    try:
        known = isinstance(schema.get("$schema"), str)
        (validators.validator_for(schema) if known else Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        return list(error.path), f"is not a JSON Schema: at `{'.'.join(map(str, error.path))}`, {error.message[:200]}"
    if schema.get("type", "object") != "object":
        return ["type"], "should describe an object; put a list or a single value under one of its `properties`"
    if outside := re.search(r'"\$(?:ref|dynamicRef)": "([^#"][^"]*)"', json.dumps(schema)):
        return [], f"refers to {quoted(outside[1])}; only references inside the schema (`#/...`) are followed"
    return None
