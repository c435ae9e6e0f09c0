"""The tools that follow from a task itself, and so need no naming."""

import functools
from dataclasses import replace

from ..board.messages import Opened
from ..definition import resolve
from ..definition.crew import Ref
from ..turn.toolbox import Tool, as_tool
from .context import TaskContext
from .tactics import tactics_for

# Long enough for a build or most suites. A project's own `timeout` may raise it.
SHELL_SECONDS = 180


def task_tools(context: TaskContext, *, afresh: bool) -> list[Tool]:
    """Every schema is paid for in every call, so no tool is offered in vain."""
    job, run = context.job, context.current_run
    names = ["read_file"]
    if run.base or any(output.files for output in context.outputs.values()):
        names += ["list_files", "search_files"]
    if job.writes:
        names += ["write_file", "edit_file"]
        names += ["delete_file", "move_file"] * bool(run.base or context.files.changes)
        names += ["run_checks"] * any(not check.against for check in job.checks)
    tools = [_library_tool("files", name) for name in names]
    if afresh:
        return tools
    if any(other.task.agent not in (None, job.task.agent) for other in run.graph.values()):
        # Worded alike for all, and ahead of the tools that differ: a prefix cache starts with the tools.
        ask, staffed = (
            _library_tool("board", "ask_agent"),
            [name for name, each in run.graph.items() if each.task.agent],
        )
        tools.insert(1, replace(ask, description=f"{ask.description} `to`: {', '.join(staffed[:12])}."))
    if job.writes and (job.task.shell or context.output()) and tactics_for(context).uses_a_shell:
        tools.append(_library_tool("board", "blocked"))
    if _may_ask_user(context):
        tools.append(replace(_library_tool("board", "ask_user_once"), name="ask_user"))
    return tools


def _may_ask_user(context: TaskContext) -> bool:
    """How the run began decides, because a turn that is resumed elsewhere must be offered the same tools."""
    run = context.current_run
    is_at_hand = (run.recorded or run.board).all(Opened)[0].interactive
    return context.job.task.may_ask_user and is_at_hand and not context.output() and tactics_for(context).full_brief


def shell_tool(context: TaskContext, *, judges: bool) -> Tool:
    """Whoever judges a change to existing files can run each command on the code before it, too."""
    if judges and context.current_run.base:
        return replace(_library_tool("commands", "compare_shell", timeout=SHELL_SECONDS), name="shell")
    return _library_tool("commands", "shell", timeout=SHELL_SECONDS)


@functools.cache
def _library_tool(module: str, name: str, **options: float) -> Tool:
    return as_tool(resolve(Ref(name=name, module=f"crewboard.library.tools.{module}")), options)
