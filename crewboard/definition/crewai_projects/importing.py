"""Makes a crew of a trusted crewAI project, from what its own process says of it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..crew import Guardrail, ImportedProject, Importing, ProjectTool
from ..diagnostics import Diagnostics, quoted
from ..library import Library
from ..values import PLACEHOLDER, Place, Table, Text, shown
from . import layout
from .process import ProjectProcess, keep_for_next_run
from .reading import ProjectReader

# What the description gives in a form of its own is not taken from the YAML as well.
_FROM_THE_CODE = (
    *("agent", "context", "tools", "llm", "knowledge_sources", "allow_delegation", "allow_code_execution", "name"),
    *("output_pydantic", "output_json", "guardrail", "guardrails"),
)
# Code that a model wrote runs only in the sandbox, so our tool takes the place of theirs.
_RUNS_CODE = "CodeInterpreterTool"


def importing_of(folder: Path, inputs: Mapping[str, str], script: Path | None = None) -> Importing | None:
    """Say how the project in this folder would be imported, or None if it has no code that makes a crew."""
    if layout.file_named(folder, "crew", (".jsonc", ".json")):
        return None
    config = layout.config_folder(folder)
    home = layout.code_folder(config) if config else folder
    scripts = [script] if script else layout.crew_scripts(home, is_deep=config is None)
    if not scripts:
        return None
    root = layout.root_of(folder)
    return Importing(
        root=str(root),
        scripts=tuple(map(str, scripts)),
        inputs=dict(inputs),
        version=layout.version_of(root, scripts),
    )


def import_project(
    folder: Path, importing: Importing, diagnostics: Diagnostics
) -> tuple[Table, Library, ImportedProject]:
    """Run the project's code. Raises `ProjectError` if that fails."""
    process = ProjectProcess(importing)
    description = process.describe()
    # Only the answers that it asked for tell one import from another.
    asked = {name: value for name, value in importing.inputs.items() if name in description["asked"]}
    process.importing = importing = importing.model_copy(update={"inputs": asked})
    keep_for_next_run(process)
    converter = _Converter(description, layout.config_folder(folder), diagnostics)
    table = converter.crew()
    # Braces in the user's own answers are no placeholders.
    for name in (name for value in asked.values() for name in PLACEHOLDER.findall(value)):
        table["inputs"].setdefault(name, f"{{{name}}}")
    return table, converter.reader.library, ImportedProject(importing=importing, **converter.code)


class _Converter:
    def __init__(self, description: dict[str, Any], config: Path | None, diagnostics: Diagnostics) -> None:
        self._described, self._diagnostics = description, diagnostics
        self._place = Place(Path(description["script"]))
        self.reader = ProjectReader(Library(self._place.path.parent, diagnostics), diagnostics)
        empty = Table(self._place)
        self._written = {
            "agent": self.reader.entries(config, "agent", "role") if config else empty,
            "task": self.reader.entries(config, "task", "description") if config else empty,
        }
        self._names = {"agent": self._name_all("agent", "role"), "task": self._name_all("task", "description")}
        self.code: dict[str, Any] = {
            **{key: {} for key in ("agent_tools", "task_tools", "validators", "guardrails", "knowledge")},
            "asked": description["asked"],
        }

    def crew(self) -> Table:
        described, script = self._described, shown(self._place.path)
        self._diagnostics.notice(f"the crew comes from importing {script}")
        if described["kickoff_was_caught"]:
            self._diagnostics.notice("its call of kickoff() was caught, and the code after that call is not run")
        elif (main := self._place.path.with_name("main.py")) != self._place.path and main.is_file():
            self._diagnostics.notice(f"{shown(main)} is not run, so its inputs and what it sets up are not used")
        if described["crews"] > 1:
            self._diagnostics.notice(f"{script} has {described['crews']} crews, which run here one after the other")
        settings = described["crew"]["settings"]
        has_memory = settings.pop("memory", False) is True
        agents, tasks = Table(self._place), Table(self._place)
        for agent in described["agents"]:
            agent["settings"] |= {"memory": True} if has_memory else {}
            agents[self._names["agent"][agent["name"]]] = self._agent(agent)
        for task in described["tasks"]:
            tasks[self._names["task"][task["name"]]] = self._task(task)
        crew = self.reader.understood(
            self._entry(described["crew"], Table(self._place), "the crew"), "crew", "the crew"
        )
        crew["inputs"] = Table(self._place, {name: _as_text(value) for name, value in described["inputs"].items()})
        return self.reader.crew(crew, agents, tasks)

    def _name_all(self, kind: str, essential: str) -> dict[str, Text]:
        """Name each agent or task by its YAML key, as when the project is only read, or else as its code does."""
        written, names, used = self._written[kind], dict[str, Text](), set[str]()
        for entry in self._described[f"{kind}s"]:
            text = str(entry.get("origin") or entry["settings"].get(essential, "")).strip()
            keys = [key for key, each in written.items() if str(each.get(essential)).strip() == text]
            keys.sort(key=lambda key: (key != entry["name"], key in used))
            used.update(keys[:1])
            name = next(iter(keys), entry["name"])
            entry["written"] = written[name] if keys else Table(self._place)
            name = next(
                each for each in (name, entry["name"], f"{name}_{len(names) + 1}") if each not in names.values()
            )
            names[entry["name"]] = written.key(name)
        for key in written.without(*used):
            self._diagnostics.notice(
                f"what {kind}s.yaml says of these is left out: the crew is not made from them", key
            )
        return names

    def _agent(self, agent: dict[str, Any]) -> Table:
        name = str(self._names["agent"][agent["name"]])
        entry = self._entry(agent, agent["written"], f"agent `{name}`")
        self.code["agent_tools"][name] = self._tools(agent, entry, f"agent `{name}`")
        if agent["documents"]:
            entry["knowledge"] = self._located(agent["documents"])
        self.code["knowledge"][name] = agent["texts"]
        return entry

    def _task(self, task: dict[str, Any]) -> Table:
        name, agents = str(self._names["task"][task["name"]]), self._names["agent"]
        entry = self._entry(task, task["written"], f"task `{name}`")
        self.code["task_tools"][name] = self._tools(task, entry, f"task `{name}`")
        if task["agent"]:
            entry["agent"] = agents[task["agent"]]
        if task.get("coworkers"):
            entry["coworkers"] = [agents[other] for other in task["coworkers"]]
        if "context" in task:
            entry["context"] = [self._names["task"][other] for other in task["context"]]
        if "schema" in task:
            entry["schema"], self.code["validators"][name] = task["schema"], task["validator"]
        if task["guardrails"]:
            self.code["guardrails"][name] = [Guardrail(**each) for each in task["guardrails"]]
        return entry

    def _entry(self, described: dict[str, Any], written: Table, subject: str) -> Table:
        entry = written.without(*_FROM_THE_CODE, *described["unusable"])
        for key, value in described["settings"].items():
            if not (isinstance(value, str) and entry.get(key) == value):
                entry.put(Text(key, self._place), self._located(value))
        for key in described["unusable"]:
            self._diagnostics.notice(f"`{key}` is set by code, and has no effect here", subject)
        return entry

    def _tools(self, holder: dict[str, Any], entry: Table, subject: str) -> list[ProjectTool]:
        for name in holder.get("not_tools", ()):
            self._diagnostics.notice(f"the tool {quoted(name)} has no effect here: it is no BaseTool", subject)
        if holder.get("runs_code") or any(tool["kind"] == _RUNS_CODE for tool in holder["tools"]):
            entry["tools"] = [Text(_RUNS_CODE, self._place)]
        return [ProjectTool.model_validate(tool) for tool in holder["tools"] if tool["kind"] != _RUNS_CODE]

    def _located(self, value: Any) -> Any:
        if isinstance(value, dict):
            return Table(self._place, {key: self._located(inner) for key, inner in value.items()})
        return [self._located(item) for item in value] if isinstance(value, list) else Text(str(value), self._place)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
