"""The tools that follow from a task itself, and so need no naming."""

import functools
import shlex
from collections.abc import Sequence
from dataclasses import replace

from ..board.messages import Opened
from ..definition import resolve
from ..definition.crew import Agent, Ref, Task
from ..errors import UsageError
from ..plugin import Context, tool
from ..turn.signature import Tool, as_tool, wire_name, with_settings
from ..turn.tool_groups import by_name
from .context import TaskContext
from .tactics import tactics_for

# Long enough for a build or most suites. A project's own `timeout` may raise it.
SHELL_SECONDS = 180
_OFFERED_AS_NEEDED = (
    *("list_files", "search_files", "write_file", "edit_file", "delete_file", "move_file", "run_checks", "shell"),
    *("read_file", "ask_agent", "ask_user", "blocked", "delegate_work_to_coworker"),
)


def task_tools(context: TaskContext, *, is_attempt: bool) -> list[Tool]:
    """Return the built-in tools that the job can use.

    Every schema is paid for in every call, so no tool is offered in vain.
    """
    job, run = context.job, context.current_run
    names = []
    if job.writes:
        names += ["write_file", "edit_file"]
        names += ["delete_file", "move_file"] * bool(run.base or context.files.changes.snapshot())
        names += ["run_checks"] * any(not check.against for check in job.checks)
    tools = [*reading_tools(context), *(_library_tool("files", name) for name in names)]
    if is_attempt:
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


def reading_tools(context: TaskContext) -> list[Tool]:
    has_files = context.current_run.base or any(output.files for output in context.outputs.values())
    names = ("read_file", "list_files", "search_files") if has_files else ("read_file",)
    return [_library_tool("files", name) for name in names]


def _may_ask_user(context: TaskContext) -> bool:
    """Tell whether the agent gets the tool for asking the user.

    How the run began decides, because a turn that is resumed elsewhere must be offered the same tools.
    """
    run = context.current_run
    is_interactive = (run.recorded or run.board).all(Opened)[0].interactive
    return context.job.task.may_ask_user and is_interactive and not context.output() and tactics_for(context).full_brief


def shell_tool(context: TaskContext, *, judges: bool) -> Tool:
    """Return the shell tool.

    Whoever judges a change to existing files can run each command on the code before it, too.
    """
    if judges and context.current_run.base:
        return replace(_library_tool("commands", "compare_shell", timeout=SHELL_SECONDS), name="shell")
    return _library_tool("commands", "shell", timeout=SHELL_SECONDS)


def named_tools(turn: TaskContext, agent: Agent, task: Task | None) -> list[Tool]:
    """Return the tools that the agent and the task name, and the one that runs the scripts of the agent's skills."""
    resources = turn.current_run.resources
    skills = resources.skills_of(agent)

    @tool(group="code", timeout=3600, retries=0)
    def run_skill_script(name: str, script: str, context: Context, arguments: Sequence[str] = ()) -> str:
        """Run a script of one of your skills, as its instructions say, at the root of your checkout. No network.
        The skill's own files are then in .agents/skills/NAME/.
        """
        command, files = skills.script(name, script)
        for path, text in files.items():
            turn.files.show(path, text)
        shell = _library_tool("commands", "shell", timeout=SHELL_SECONDS)
        return str(shell.call({"command": shlex.join([*command, *arguments])}, context))

    return [*resources.tools(agent, task), *([as_tool(run_skill_script)] if skills.have_scripts else [])]


def configured(tools: Sequence[Tool], agent: Agent) -> list[Tool]:
    """Keep the last of the tools that are the same, and apply the agent's `tool_settings`."""
    distinct = {(each.name, each.traits.group): each for each in tools}
    settings = {_spelling(name): each for name, each in agent.tool_settings.items()}
    return [with_settings(each, settings.get(_spelling(each.name))) for each in distinct.values()]


def required_tools(context: TaskContext, tools: Sequence[Tool]) -> list[str]:
    """Name the tools that the task must use, as the model sees them. Raises `UsageError` if it lacks one."""
    task, names = context.job.task, {_spelling(name): name for name in by_name(tools)}
    if missing := [name for name in task.must_use if _spelling(name) not in names]:
        hint = f"it has {', '.join(names.values())}"
        raise UsageError(f"the task {task.name} must use {missing[0]}, but has no such tool", hint)
    return [names[_spelling(name)] for name in task.must_use]


def require_known_settings(context: TaskContext, agent: Agent) -> None:
    """Raise a `UsageError` for `tool_settings` that would be passed over. Only now are a server's tools known."""
    if not agent.tool_settings:
        return
    tasks = [None, *(each for each in context.current_run.crew.tasks.values() if each.agent == agent.name)]
    names = {each.name: None for task in tasks for each in named_tools(context, agent, task)}
    known = set(map(_spelling, (*names, *_OFFERED_AS_NEEDED)))
    if unknown := [name for name in agent.tool_settings if _spelling(name) not in known]:
        message = f"the agent {agent.name} has `tool_settings` for {unknown[0]}, but no such tool"
        raise UsageError(message, f"it has {', '.join(names) or 'only the tools that come with a task'}")


def _spelling(name: str) -> str:
    """Return one form for a tool's name, whether it is written as in crewAI's code or as the model sees it."""
    return wire_name(name).lower().replace("-", "_")


@functools.cache
def _library_tool(module: str, name: str, **options: float) -> Tool:
    return as_tool(resolve(Ref(name=name, module=f"crewboard.library.tools.{module}")), options)
