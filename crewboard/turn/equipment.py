"""What agents take into their turns: tools, MCP servers, skills, knowledge and memories."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ..board import Board, digest
from ..board.messages import Notice
from ..definition import resolve
from ..definition.crew import Agent, Crew, Ref
from ..errors import CrewError, Pause
from ..memory import Embedder, Knowledge, LocalEmbedder, LongTerm
from ..memory.lessons import lessons
from ..plugin import tool
from .invocation import in_background
from .mcp import Server, expand
from .signature import Tool, as_tool
from .skills import Skills

T = TypeVar("T")
SLOTS = Ref(name="slots", module="crewboard.library.tools.slots")
RECALLED = "Remembered from earlier runs. It may be out of date, and the request and the task come first:"


class Equipment:
    """One for a run, shared by its threads. With `project` None, long-term memory is off.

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
        self._memory = None if project is None or recorded else LongTerm(project, embedder=self._embedder)
        self._skills = {agent.skills: Skills(agent.skills) for agent in crew.agents.values()}
        used = {name for agent in crew.agents.values() for name in agent.mcp}
        self._servers = {
            name: Server(name, settings if recorded else expand(name, settings, board.hide), _home(crew))
            for name, settings in crew.mcp_servers.items()
            if name in used
        }
        self._made: dict[str, Any] = {}
        self._locks: dict[str, threading.Lock] = {}

    def tools(self, agent: Agent, extra: Sequence[Ref] = ()) -> list[Tool]:
        """The agent's tools and a task's on top. It may wait for a server to start, and raises `Pause` if it fails."""
        refs = {ref.name.replace("-", "_"): ref for ref in (*[SLOTS] * agent.memory, *agent.tools, *extra)}
        tools = [self._once(digest(ref.model_dump()), partial(_named, ref)) for ref in refs.values()]
        if agent.skills:
            tools.append(as_tool(self._skills_of(agent).load_skill))
        if agent.knowledge:
            tools.append(self._once(digest(agent.knowledge), partial(self._knowledge, agent.knowledge)))
        for name in agent.mcp:
            tools += self._once(f"mcp {name}", partial(self._served, name))
        return tools

    def briefing(self, agent: Agent, task: str, query: str) -> str:
        """The agent's skills, and what it remembers that bears on `query`. A resume or replay gets the same text."""
        key = digest(agent.name, task, query)
        recalled = self._once(key, partial(self._recall, agent, task, query, key)) if agent.memory else ""
        return "\n\n".join(part for part in (self._skills_of(agent).listing(), recalled) if part)

    def learn(self) -> None:
        """Keep the run's notes and, if any agent has memory, its rulings and corrections. Safe to call again."""
        if self._memory is None:
            return
        wanted = any(agent.memory for agent in self._crew.agents.values())
        try:
            found = [(text, kind) for text, kind in lessons(self._board) if wanted or kind == "note"]
            self._memory.add_all(found, self._board.started.run)
        except CrewError as error:
            self._warn("memory", f"nothing was remembered: {error.message}")

    def close(self) -> None:
        for stopping in [in_background(server.close) for server in self._servers.values()]:
            stopping.result()

    def _once(self, key: str, make: Callable[[], T]) -> T:
        # A lock for each key: one slow server must not hold up the agents that do not use it.
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._made:
                self._made[key] = make()
            made: T = self._made[key]
            return made

    def _skills_of(self, agent: Agent) -> Skills:
        return self._skills.get(agent.skills) or Skills(agent.skills)

    def _on_record(self, topic: str, key: str) -> Notice | None:
        for board in (self._board, self._recorded):
            for notice in board.all(Notice) if board else ():
                if notice.topic == topic and notice.data.get("key") == key:
                    return notice if board is self._board else self._board.post(notice)
        return None

    def _served(self, name: str) -> list[Tool]:
        # The recorded list keeps a resumed turn's prompts as they were, so its calls are not paid for again.
        notice = self._on_record("mcp", name)
        if notice is None:
            if self._recorded:
                raise Pause(f"the journal has no list of the tools of the MCP server {name}")
            listing = self._servers[name].listing()
            text = f"the MCP server {name} offers: {', '.join(each['name'] for each in listing) or 'no tools'}"
            notice = self._board.post(Notice(topic="mcp", text=text, data={"key": name, "tools": listing}))
        return self._servers[name].tools(notice.data["tools"])

    def _knowledge(self, paths: tuple[str, ...]) -> Tool:
        knowledge = Knowledge(paths, embedder=self._embedder, warn=partial(self._warn, "knowledge"))

        # The first search reads and embeds every document.
        @tool(pure=True, timeout=1800, group="reference")
        def search_knowledge(query: str) -> str:
            """Search the user's documents, and cite the [sources] of what you use. Not for the files being written."""
            return knowledge.search(query)

        return as_tool(search_knowledge)

    def _recall(self, agent: Agent, task: str, query: str, key: str) -> str:
        notice = self._on_record("recall", key)
        if notice is None and self._memory:
            post = partial(Notice, author=agent.name, task=task, topic="recall")
            try:
                # Only what is older than the run: a recall that found nothing then finds nothing on resume.
                found = self._memory.recall(query, before=self._board.started.time)
            except CrewError as error:
                self._board.post(post(text=f"nothing was recalled: {error.message}", warning=True, data={"key": key}))
                return ""
            if found:
                text = f"recalled {'; '.join(each.text for each in found)}"
                notice = self._board.post(post(text=text, data={"key": key, "entries": list(map(asdict, found))}))
        lines = [
            f"- ({entry['kind']}, {datetime.fromtimestamp(entry['created'], UTC):%Y-%m-%d}) {entry['text']}"
            for entry in (notice.data.get("entries", ()) if notice else ())
        ]
        return "\n".join([RECALLED, *lines]) if lines else ""

    def _warn(self, topic: str, text: str) -> None:
        self._board.post(Notice(topic=topic, text=text, warning=True))


def _named(ref: Ref) -> Tool:
    return as_tool(resolve(ref), ref.options)


def _home(crew: Crew) -> Path | None:
    """Where servers start, so that a resume from another folder finds them: the root of the crew's library."""
    if crew.source is None:
        return None
    source = Path(crew.source)
    folder = source if source.is_dir() else source.parent
    folder = folder.parent if folder.name == "crews" else folder
    return folder if folder.is_dir() else None
