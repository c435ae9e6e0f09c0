"""Describes the crews that were found, in crewAI's own keys. What is code is named, and kept among `functions`."""

import enum
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import crewai

from .find import Found
from .functions import Function, guardrail_function, is_tool, parameters_of, tool_function, type_function
from .intercept import LazyModel

# Each of these is described in a way of its own.
_AGENT_KEYS = ("llm", "tools", "knowledge_sources", "allow_delegation", "allow_code_execution")
_TASK_KEYS = ("name", "agent", "context", "tools", "output_pydantic", "output_json", "guardrail", "guardrails")
_CREW_KEYS = ("name", "agents", "tasks", "process", "manager_agent", "manager_llm", "knowledge_sources")
_MANAGER = {
    "role": "Crew manager",
    "goal": "Get each task done well, by the coworker best suited to it",
    "backstory": "You delegate the work, check what comes back, and give the final answer yourself.",
}


class Description:
    def __init__(self, found: Found) -> None:
        self._found, self._seen = found, found.seen
        self.functions: dict[str, Function] = {}
        self._agents: dict[int, dict[str, Any]] = {}
        self._tasks: dict[int, dict[str, Any]] = {}
        self._crew: dict[str, Any] = {"settings": {}, "unusable": []}
        for crew in found.crews:
            self._add(crew)
        with suppress(ImportError):
            from crewai import hooks

            kinds = ("before_tool_call", "after_tool_call", "before_llm_call", "after_llm_call")
            self._crew["unusable"] += [f"@{kind}" for kind in kinds if getattr(hooks, f"get_{kind}_hooks", list)()]

    def as_json(self) -> dict[str, Any]:
        inputs = self._seen.kickoff_inputs
        return {
            "script": str(self._found.script),
            "crews": len(self._found.crews),
            "crew": self._crew,
            "agents": list(self._agents.values()),
            "tasks": list(self._tasks.values()),
            "kickoff_was_caught": self._seen.kicked_off is not None,
            "inputs": {str(name): value for name, value in inputs.items()} if isinstance(inputs, dict) else {},
            "asked": self._seen.asked,
        }

    def _add(self, crew: Any) -> None:
        own = self._settings(crew, _CREW_KEYS)
        self._crew["settings"] |= own["settings"]
        self._crew["unusable"] += own["unusable"]
        self._crew["unusable"] += [f"@{when}" for when in ("before_kickoff", "after_kickoff") if _has_hook(crew, when)]
        staff = [*crew.agents, *(task.agent for task in crew.tasks if task.agent)]
        names = list(dict.fromkeys(self._agent(agent, crew)["name"] for agent in staff))
        manager = self._manager(crew) if _plain(crew.process) == "hierarchical" else None
        for task in crew.tasks:
            entry = self._task(task)
            if manager:
                entry["coworkers"], entry["agent"] = [entry["agent"]] if entry["agent"] else names, manager
            elif task.agent and getattr(task.agent, "allow_delegation", False):
                entry["coworkers"] = [name for name in names if name != entry["agent"]]

    def _manager(self, crew: Any) -> str:
        if crew.manager_agent:
            return str(self._agent(crew.manager_agent, crew)["name"])
        entry = self._new(self._agents, crew, "manager") | {"settings": dict(_MANAGER), "unusable": []}
        self._model(crew.manager_llm, entry, "manager_llm")
        self._agents[id(crew)] = entry | {"tools": [], "documents": [], "texts": [], "runs_code": False}
        return str(entry["name"])

    def _agent(self, agent: Any, crew: Any) -> dict[str, Any]:
        if id(agent) not in self._agents:
            entry = self._new(self._agents, agent, agent.role) | self._settings(agent, _AGENT_KEYS)
            self._model(self._seen.given[id(agent)].get("llm", None) and agent.llm, entry, "llm")
            entry["tools"] = self._tools(agent, entry, f"agent {entry['name']}")
            entry["runs_code"] = bool(self._seen.given[id(agent)].get("allow_code_execution"))
            self._knowledge([*(crew.knowledge_sources or ()), *(agent.knowledge_sources or ())], entry)
            self._agents[id(agent)] = entry
        return self._agents[id(agent)]

    def _task(self, task: Any) -> dict[str, Any]:
        if id(task) in self._tasks:
            return self._tasks[id(task)]
        entry = self._new(self._tasks, task, "task", task.name) | self._settings(task, _TASK_KEYS)
        owner = f"task {entry['name']}"
        entry["agent"] = task.agent and self._agents[id(task.agent)]["name"]
        entry["tools"] = self._tools(task, entry, owner)
        if isinstance(task.context, list):
            entry["context"] = [self._tasks[id(other)]["name"] for other in task.context if id(other) in self._tasks]
            entry["unusable"] += ["context"] * (len(entry["context"]) < len(task.context))
        if model := task.output_pydantic or task.output_json:
            entry["schema"] = model.model_json_schema()
            entry["validator"] = self._keep(f"{owner}/type", type_function(model))
        guardrails = getattr(task, "guardrails", None) or task.guardrail or []
        entry["guardrails"] = [
            {"text": each}
            if isinstance(each, str)
            else {"function": self._keep(f"{owner}/guardrail {number}", guardrail_function(each, task))}
            for number, each in enumerate(guardrails if isinstance(guardrails, list | tuple) else [guardrails], 1)
        ]
        self._tasks[id(task)] = entry
        return entry

    def _new(self, section: dict[int, dict[str, Any]], made: Any, fallback: str, own: Any = None) -> dict[str, Any]:
        """Begin an entry, under a name that no other in its section has."""
        in_code = "" if isinstance(made, crewai.Crew) else self._seen.names[id(made)]
        name = re.sub(r"\W+", "_", str(own or in_code or fallback)).strip("_")[:80] or "unnamed"
        is_taken = name in ("runner", "user", "arbiter") or any(entry["name"] == name for entry in section.values())
        return {"name": f"{name}_{len(section) + 1}" if is_taken else name}

    def _settings(self, made: Any, special: tuple[str, ...]) -> dict[str, Any]:
        """Sort the keys that the code set into those with plain values and those that only crewAI could use."""
        keys = sorted(made.model_fields_set & set(type(made).model_fields) - set(special))
        values = {key: _plain(getattr(made, key)) for key in keys if getattr(made, key) not in (None, False, [])}
        settings = {key: value for key, value in values.items() if value is not None}
        config = self._seen.configs[id(made)]
        origin = config.get("role") or config.get("description")
        return {"origin": origin, "settings": settings, "unusable": [key for key in values if key not in settings]}

    def _model(self, llm: Any, entry: dict[str, Any], key: str) -> None:
        if isinstance(llm, str | dict):
            entry["settings"]["llm"] = llm
        elif type(llm) is LazyModel:
            # Keys and addresses must reach no journal, so only the names of such options go on.
            used = ("provider", "temperature", "reasoning_effort")
            options = {name: value if name in used else "" for name, value in llm.options.items() if value is not None}
            entry["settings"]["llm"] = {"model": llm.model, **options}
        elif llm is not None:
            entry["unusable"].append(key)

    def _tools(self, holder: Any, entry: dict[str, Any], owner: str) -> list[dict[str, Any]]:
        described: dict[str, dict[str, Any]] = {}
        for tool in holder.tools or ():
            if not is_tool(tool):
                entry.setdefault("not_tools", []).append(getattr(tool, "__name__", str(tool)))
                continue
            name = f"{tool.name} {len(described) + 1}" if tool.name in described else tool.name
            described[name] = {
                "name": name,
                "kind": type(tool).__name__,
                "description": tool.description,
                "parameters": parameters_of(tool),
                "gives_the_answer": bool(getattr(tool, "result_as_answer", False)),
                "most_calls": getattr(tool, "max_usage_count", None),
                "untrusted": type(tool).__module__.startswith(("crewai_tools", "langchain_community")),
                "function": self._keep(f"{owner}/{name}", tool_function(tool)),
            }
        return list(described.values())

    def _knowledge(self, sources: list[Any], entry: dict[str, Any]) -> None:
        entry["documents"], entry["texts"] = [], []
        for source in sources:
            paths = [path for path in getattr(source, "safe_file_paths", None) or () if isinstance(path, Path)]
            content = getattr(source, "content", None)
            if paths and not any(path.suffix.lower() in (".xlsx", ".xls", ".docx", ".pptx") for path in paths):
                entry["documents"] += [str(path.resolve()) for path in paths]
            elif isinstance(content, str | dict) and content:
                entry["texts"] += [content] if isinstance(content, str) else list(map(str, content.values()))
            else:
                entry["unusable"].append(type(source).__name__)

    def _keep(self, name: str, function: Function) -> str:
        self.functions[name] = function
        return name


def _has_hook(crew: Any, when: str) -> bool:
    """Tell whether the project set a kickoff hook.

    `@CrewBase` adds a hook of its own, which only closes MCP servers.
    """
    hooks = getattr(crew, f"{when}_callbacks", ())
    return any("mcp_server" not in getattr(hook, "__qualname__", "") + repr(_wrapped(hook)) for hook in hooks)


def _wrapped(hook: Any) -> list[Any]:
    return [cell.cell_contents for cell in getattr(hook, "__closure__", None) or () if callable(cell.cell_contents)]


def _plain(value: Any) -> Any:
    """Return the value as JSON has it, or None if it is code."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, list | tuple):
        items = [_plain(item) for item in value]
        return None if None in items else items
    return value if isinstance(value, str | int | float) else str(value) if isinstance(value, Path) else None
