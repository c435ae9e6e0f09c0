"""What agents take into their turns: tools, MCP servers, skills, knowledge and memories."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ..board import Board, digest
from ..board.messages import Notice
from ..board.views import recorded_notice
from ..definition import resolve
from ..definition.crew import Agent, Crew, Ref, Task
from ..definition.crewai_projects.process import ProjectError, ProjectProcess, acquire, release
from ..definition.references import BUILT_IN
from ..errors import Mistake, Pause
from ..memory import Embedder, Knowledge, LocalEmbedder, LongTerm
from ..plugin import tool
from ..threads import in_background
from .crewai_import import load_crewai
from .mcp import Server, expand
from .project_tools import TIMEOUT, project_tools
from .recall import Recall
from .signature import Tool, as_tool
from .skills import Skills

T = TypeVar("T")
SLOTS = Ref(name="slots", module="crewboard.library.tools.slots")


class AgentResources:
    """This class holds the tools, servers, skills and memory of one run, for all its threads.

    With `recorded`, memories and the servers' tool lists come from that board: no server starts, nothing is learned.
    Raises `UsageError` if a server's variable is not set or a skill cannot be read.
    """

    def __init__(
        self,
        crew: Crew,
        board: Board,
        *,
        project: str | None,
        recorded: Board | None = None,
        embedder: Embedder | None = None,
    ) -> None:
        self._crew, self._board, self._recorded = crew, board, recorded
        self._embedder = embedder or LocalEmbedder(lambda text: board.post(Notice(topic="download", text=text)))
        memory = None if project is None or recorded else LongTerm(project, embedder=self._embedder)
        self._recall = Recall(memory, board, recorded)
        self._skills = {agent.skills: Skills(agent.skills) for agent in crew.agents.values()}
        used = {name for agent in crew.agents.values() for name in agent.mcp}
        self._servers = {
            name: Server(name, settings if recorded else expand(name, settings, board.hide), _library_root(crew))
            for name, settings in crew.mcp_servers.items()
            if name in used
        }
        self._process = acquire(crew.project.importing) if crew.project else None
        self._made: dict[str, Any] = {}
        self._locks: dict[str, threading.Lock] = {}

    def tools(self, agent: Agent, task: Task | None = None) -> list[Tool]:
        """Return the agent's tools, and a task's on top. Raises `Pause` if a server or a project does not start."""
        named = (*[SLOTS] * (agent.memory is True), *agent.tools, *(task.tools if task else ()))
        refs = {ref.name.replace("-", "_"): ref for ref in named}
        tools = [self._once(digest(ref.model_dump()), partial(_named, ref)) for ref in refs.values()]
        if agent.memory is True:
            tools.append(self._once("search_memory", partial(as_tool, self._recall.search_memory)))
        if agent.skills:
            tools.append(as_tool(self.skills_of(agent).load_skill))
        if knowledge := self._knowledge(agent):
            tools.append(self._once(f"search {id(knowledge)}", partial(_search_tool, knowledge)))
        for name in agent.mcp:
            tools += self._once(f"mcp {name}", partial(self._server_tools, name))
        if project := self._crew.project:
            own = (*project.agent_tools.get(agent.name, ()), *project.task_tools.get(task.name if task else "", ()))
            tools += project_tools(own, self._call_tool)
            if own and not self._recorded:
                self._started_project()
        return tools

    def briefing(self, agent: Agent, task: str, query: str, *, recalls: bool = True) -> str:
        """Return the agent's skills, and what it knows that bears on `query`. A resume or replay gets the same."""
        key = digest(agent.name, task, query)
        parts = [self.skills_of(agent).listing()]
        if agent.memory and recalls:
            parts.append(self._once(key, partial(self._recall.reminder, agent.name, task, query, key)))
        # crewAI's users expect their knowledge in the prompt, without a search.
        if self._crew.project and (knowledge := self._knowledge(agent)):
            parts.append(self._passages(knowledge, task, query, key))
        return "\n\n".join(filter(None, parts))

    def judge_in_project(self, function: str, answer: dict[str, Any]) -> dict[str, Any]:
        """Put an answer to an output type or a guardrail of the imported project. A fault in that code pauses."""
        try:
            return self._started_project().call(function, answer, TIMEOUT)
        except ProjectError as error:
            hint = "mend that code, then `crew resume --trust`"
            raise Pause(f"the project's own code failed on {function}: {error}", hint) from error

    def _call_tool(self, function: str, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return self._started_project().call(function, arguments)
        except ProjectError as error:
            raise Mistake(str(error)) from error

    def skills_of(self, agent: Agent) -> Skills:
        return self._skills.get(agent.skills) or Skills(agent.skills)

    def learn(self) -> None:
        """Keep the run's notes and, if any agent has memory, its rulings and corrections."""
        self._recall.learn(only_notes=not any(agent.memory for agent in self._crew.agents.values()))

    def close(self) -> None:
        if self._process:
            release(self._process)
        for stopping in [in_background(server.close) for server in self._servers.values()]:
            stopping.result()

    def _once(self, key: str, make: Callable[[], T]) -> T:
        # A lock for each key: one slow server must not hold up the agents that do not use it.
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._made:
                self._made[key] = make()
            made: T = self._made[key]
            return made

    def _started_project(self) -> ProjectProcess:
        assert self._process is not None
        try:
            self._process.describe()
        except ProjectError as error:
            raise Pause(f"the crewAI project cannot be imported: {error}", "mend that, then `crew resume`") from error
        return self._process

    def _server_tools(self, name: str) -> list[Tool]:
        # The recorded list keeps a resumed turn's prompts as they were, so its calls are not paid for again.
        notice = recorded_notice("mcp", name, self._board, self._recorded)
        if notice is None:
            if self._recorded:
                raise Pause(f"the journal has no list of the tools of the MCP server {name}")
            listing = self._servers[name].listing()
            names = [each["name"] for each in listing["tools"]]
            names += [f"{len(listing[kind])} {kind}" for kind in ("resources", "prompts") if listing[kind]]
            text = f"the MCP server {name} offers: {', '.join(names) or 'no tools'}"
            notice = self._board.post(Notice(topic="mcp", text=text, data={"key": name, **listing}))
        return self._servers[name].tools(notice.data)

    def _knowledge(self, agent: Agent) -> Knowledge | None:
        texts = self._crew.project.knowledge.get(agent.name, ()) if self._crew.project else ()
        if not (agent.knowledge or texts):
            return None
        warn = partial(self._warn, "knowledge")
        make = partial(Knowledge, agent.knowledge, texts=texts, embedder=self._embedder, warn=warn)
        return self._once(digest(agent.knowledge, texts), make)

    def _passages(self, knowledge: Knowledge, task: str, query: str, key: str) -> str:
        if (notice := recorded_notice("passages", key, self._board, self._recorded)) is None:
            text, facts = "looked its task up in the knowledge", {"key": key, "passages": knowledge.search(query)}
            notice = self._board.post(Notice(task=task, topic="passages", text=text, data=facts))
        return f"# From your knowledge\n{notice.data['passages']}"

    def _warn(self, topic: str, text: str) -> None:
        self._board.post(Notice(topic=topic, text=text, warning=True))


def _search_tool(knowledge: Knowledge) -> Tool:
    # The first search reads and embeds every document.
    @tool(pure=True, timeout=1800, group="reference")
    def search_knowledge(query: str) -> str:
        """Search the user's documents, and cite the [sources] of what you use. Not for the files being written."""
        return knowledge.search(query)

    return as_tool(search_knowledge)


def _named(ref: Ref) -> Tool:
    if not ref.module.startswith(BUILT_IN):
        load_crewai()  # A user's module may import crewAI, which must not happen with its side effects.
    return as_tool(resolve(ref), ref.options)


def _library_root(crew: Crew) -> Path | None:
    """Return the root of the crew's library. Servers start there, so a resume from another folder finds them."""
    if crew.source is None:
        return None
    source = Path(crew.source)
    folder = source if source.is_dir() else source.parent
    folder = folder.parent if folder.name == "crews" else folder
    return folder if folder.is_dir() else None
