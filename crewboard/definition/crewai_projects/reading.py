"""Reads a crewAI project as a crew in our own keys, without running any of its code."""

import re
from pathlib import Path
from typing import Any

from .. import forms
from ..crewai_aliases import Kind, in_our_keys, no_effect
from ..diagnostics import Diagnostics, closest, quoted, suggestion
from ..documents import read_table
from ..layers import is_scaffolding
from ..library import Library, definitions
from ..naming import IMPORT_PATH, is_installed, module_file
from ..values import Place, Table, Text, listed
from .assign_agents import assign_agents
from .layout import code_folder, config_folder, file_named
from .syntax import Wiring, read_wiring

_EQUIVALENTS = {
    "CodeInterpreterTool": "python",
    "DirectoryReadTool": "list_files",
    "FileReadTool": "read_file",
    "ScrapeWebsiteTool": "fetch_url",
}


def read_project(folder: Path, diagnostics: Diagnostics) -> tuple[Table, Library] | None:
    """Return the crew and its library, or None if the folder holds no project."""
    if path := file_named(folder, "crew", (".jsonc", ".json")):
        reader = ProjectReader(Library(folder, diagnostics), diagnostics)
        return reader.from_json(path), reader.library
    if config := config_folder(folder):
        reader = ProjectReader(Library(code_folder(config), diagnostics), diagnostics)
        return reader.from_yaml(config, code_folder(config)), reader.library
    return None


class ProjectReader:
    def __init__(self, library: Library, diagnostics: Diagnostics) -> None:
        self.library, self.diagnostics = library, diagnostics

    def from_yaml(self, config: Path, home: Path) -> Table:
        agents, tasks = self.entries(config, "agent", "role"), self.entries(config, "task", "description")
        wiring = read_wiring(home, agents, tasks, self.diagnostics)
        for key in wiring.settings:
            no_effect(key, "the crew", self.diagnostics)
        if any(name not in tasks and not {"config", "description"} & {*task} for name, task in wiring.tasks.items()):
            self.diagnostics.notice(
                "the code makes tasks in a way that only running it would show; tasks.yaml is followed"
            )
        elif wiring.tasks:
            self.diagnostics.notice(f"agents, order and context come from {wiring.file}, which was read and not run")
            agents, tasks = self.wired(agents, tasks, wiring)
        return self.crew(Table(tasks.place), agents, tasks)

    def from_json(self, path: Path) -> Table:
        crew = read_table(path, self.diagnostics)
        agents, tasks = Table(crew.key("agents").place), Table(crew.key("tasks").place)
        for name in listed(crew.get("agents")):
            file = file_named(path.parent / "agents", name, (".jsonc", ".json")) if isinstance(name, str) else None
            if file is None:
                tip = suggestion(str(name), (file.stem for file in path.parent.glob("agents/*.json*")))
                self.diagnostics.stop(getattr(name, "place", agents.place), f"there is no agents/{name}.jsonc{tip}")
            agent = read_table(file, self.diagnostics)
            settings = agent.pop("settings", None)
            agents[name] = Table(agent.place, agent | settings) if isinstance(settings, Table) else agent
        for number, task in enumerate(listed(crew.get("tasks")), 1):
            if not isinstance(task, Table):
                self.diagnostics.stop(tasks.place, f"task {number} should be an object")
            name = Text(str(task.get("name") or f"task_{number}"), task.place)
            if name in tasks:
                self.diagnostics.mistake(task.place, f"duplicate task {quoted(name)}")
            tasks[name] = task.without("name")
        return self.crew(self.understood(crew.without("agents", "tasks"), "crew", "the crew"), agents, tasks)

    def entries(self, config: Path, kind: Kind, essential: str) -> Table:
        if (path := file_named(config, f"{kind}s")) is None:
            self.diagnostics.stop(Place(config), f"{kind}s.yaml is missing")
        table = read_table(path, self.diagnostics)
        if list(table) == [f"{kind}s"] and isinstance(inner := table[f"{kind}s"], Table) and essential not in inner:
            table = inner
        entries = Table(table.place)
        for name, entry in table.items():
            if is_scaffolding(table.key(name)) and not (isinstance(entry, Table) and essential in entry):
                continue
            if isinstance(entry, Table):
                entries[name] = entry
            else:
                self.diagnostics.mistake(table.key(name).place, f"{kind} `{name}` should be `key: value` pairs")
        return entries

    def wired(self, agents: Table, tasks: Table, wiring: Wiring) -> tuple[Table, Table]:
        """Override the YAML's entries with the code's arguments.

        under the code's arguments. The code knows them by method, and we by YAML key.
        """
        names: dict[str, dict[str, str]] = {"agent": {}, "task": {}}
        built = {"agent": Table(agents.place), "task": Table(tasks.place)}
        for kind, written, coded in (("agent", agents, wiring.agents), ("task", tasks, wiring.tasks)):
            for method, arguments in coded.items():
                key = arguments.get("config", method)
                if "config" in arguments and key not in written:
                    self.diagnostics.stop(key.place, f"{kind}s.yaml has no {quoted(key)}{suggestion(key, written)}")
                name = written.key(key) if key in written and key not in built[kind] else method
                name = Text(f"{name}_{len(built[kind]) + 1}", arguments.place) if name in built[kind] else name
                names[kind][method] = name
                entry = Table(arguments.place, written.get(key, {"role": method} if kind == "agent" else {}))
                for argument, value in arguments.without("config").items():
                    entry.put(argument, value)
                built[kind][name] = entry
        for name, agent in agents.items():
            built["agent"].setdefault(name, agent)
        for name in tasks.without(*built["task"]):
            self.diagnostics.notice("a task that the project's code does not use is left out", f"`{name}`")
        for task in built["task"].values():
            if isinstance(agent := task.get("agent"), Text):
                task["agent"] = Text(names["agent"].get(agent, agent), agent.place)
                if task["agent"] not in built["agent"] and agent.place.path.suffix == ".py":
                    del task["agent"]  # A parameter, say: only running the code would tell.
            if task.get("context") is not None:
                task["context"] = [_renamed(other, names["task"]) for other in listed(task["context"])]
        return built["agent"], built["task"]

    def crew(self, crew: Table, agents: Table, tasks: Table) -> Table:
        for kind, section in (("agent", agents), ("task", tasks)):
            for name, entry in section.items():
                section[name] = self.understood(entry, "agent" if kind == "agent" else "task", f"{kind} `{name}`")
        roles = {str(agent.get("role")).strip().lower(): name for name, agent in agents.items()}
        for task in tasks.values():
            if isinstance(agent := task.get("agent"), Text) and agent.strip() not in agents:
                task["agent"] = Text(roles.get(agent.strip().lower(), agent), agent.place)
                if task["agent"] not in agents and self.library.entry("agents", agent):
                    message = f"the project has no agent {quoted(agent)}{suggestion(agent, agents)}"
                    self.diagnostics.mistake(agent.place, message)
        for name, chosen in assign_agents(tasks, agents).items():
            tasks[name]["agent"] = chosen
            self.diagnostics.notice("nothing assigns these tasks an agent, so one was chosen", f"{name}: {chosen}")
        self.share_out_files(tasks)
        crew.update(agents=agents, tasks=tasks)
        return crew

    def understood(self, entry: Table, kind: Kind, subject: str) -> Table:
        """Translate an entry to our keys. crewAI ignores keys that it does not know, so those get only a notice."""
        ours, known = in_our_keys(entry, kind, subject, self.diagnostics), forms.keys(forms.BY_KIND[kind])
        for key, value in list(ours.items()):
            in_code = isinstance(value, Table) and "python" in value
            if key not in known or in_code or (key == "memory" and isinstance(value, Table)):
                del ours[key]
                meant = closest(key, [other for other in known if other not in ours]) if key not in known else None
                tip = f": did you mean `{meant}`?" if meant else ""
                self.diagnostics.notice(f"`{key}` has no effect here{tip}", subject)
        if "tools" in ours:
            ours["tools"] = [found for tool in listed(ours["tools"]) if (found := self.tool(tool, subject))]
        return ours

    def tool(self, written: Any, subject: str) -> Any:
        """Return a built-in tool, or a loadable one that the YAML or JSON names. Otherwise give a notice and None."""
        if isinstance(written, Table) and "use" in written:
            return written
        name = str(written.get("python", "") if isinstance(written, Table) else written).strip()
        place = getattr(written, "place", Place(Path()))
        if name in _EQUIVALENTS and self.library.symbol("tool", _EQUIVALENTS[name]):
            self.diagnostics.notice(f"the built-in tool `{_EQUIVALENTS[name]}` stands in for `{name}`", subject)
            return Text(_EQUIVALENTS[name], place)
        if place.path.suffix != ".py" and (found := self.loadable(name)):
            return Text(found, place)
        tip = ": name `web_search` to search the web" if re.search("serp|tavily|brave|exa|duck", name.lower()) else ""
        self.diagnostics.notice(f"the tool {quoted(name)} has no effect here{tip}", subject)
        return None

    def loadable(self, name: str) -> str | None:
        if name.startswith("custom:"):
            module = f"tools.{name.removeprefix('custom:')}"
            file = module_file(module, self.library) if re.fullmatch(r"[\w.]+", module) else None
            try:
                symbols = definitions(file.read_bytes(), str(file)) if file else []
            except (SyntaxError, ValueError):
                symbols = []
            # The tool's class comes after that of its arguments.
            tools = [symbol.name for symbol in symbols if symbol.kind in ("class", "tool")]
            return f"{module}:{tools[-1]}" if tools else None
        if dotted := IMPORT_PATH.fullmatch(name):
            return name if module_file(dotted[1], self.library) or is_installed(dotted[1]) else None
        symbol = self.library.symbol("tool", name) if name else None
        return name if symbol and symbol.serves_as("tool") else None

    def share_out_files(self, tasks: Table) -> None:
        """Give each `output_file` one owner.

        In crewAI the last task to write a file wins, and a leading slash is dropped.
        """
        owners: dict[str, str] = {}
        for name, task in reversed(tasks.items()):
            if isinstance(written := task.get("output_file"), Text):
                path = re.sub(r"^(\./|/)+", "", written.strip().replace("\\", "/"))
                if owners.setdefault(path, name) == name:
                    task["output_file"] = Text(path, written.place)
                else:
                    del task["output_file"]
                    self.diagnostics.notice(
                        f"only `{owners[path]}`, the last task to name it, writes {path}", f"not `{name}`"
                    )


def _renamed(name: Any, names: dict[str, str]) -> Any:
    return Text(names.get(name, name), name.place) if isinstance(name, Text) else name
