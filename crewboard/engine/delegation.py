"""The tool with which an agent hands a part of its task to one of the task's `coworkers`."""

from collections.abc import Callable
from dataclasses import replace

from ..errors import Mistake
from ..plugin import tool
from ..turn.signature import Tool, as_tool
from .briefing import filled
from .context import TaskContext

DELEGATE = "delegate_work_to_coworker"


def delegation_tool(manager: TaskContext, work: Callable[[str, str], str]) -> Tool:
    """Make the tool with which a manager delegates work.

    `work` takes a coworker's name and a brief, runs that agent's turn, and returns its answer.
    """
    agents = manager.current_run.crew.agents
    roles = {name: " ".join(filled(manager, agents[name].role).split()) for name in manager.job.task.coworkers}

    @tool(group="board", aliases=("delegate",))
    def delegate_work_to_coworker(coworker: str, task: str, context: str = "") -> str:
        """Have a coworker do a piece of work, or answer a question, with its own tools. It knows only what you say."""
        wanted = " ".join(coworker.split()).casefold()
        names = [name for name, role in roles.items() if wanted in (name.casefold(), role.casefold())]
        if not names:
            raise Mistake(f"there is no coworker {coworker!r}. Choose from: {', '.join(roles)}.")
        return work(names[0], f"{task}\n\n{context}".strip())

    made = as_tool(delegate_work_to_coworker)
    listing = ", ".join(f"{name} ({role})" for name, role in roles.items())
    return replace(made, description=f"{made.description} `coworker`: {listing}.")
