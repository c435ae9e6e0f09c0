"""The tools of an imported crewAI project, which run in that project's own process."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from ..definition.crew import ProjectTool
from ..errors import Mistake
from ..plugin import ToolTraits
from .forms import CONTEST, SUBMIT
from .signature import Arguments, Tool, compact_schema, crewai_description, wire_name

# Such a tool may fetch and embed whole sites, and crewAI gives it no limit at all.
TIMEOUT = 300
ProjectCall = Callable[[str, dict[str, Any]], dict[str, Any]]


def project_tools(described: Sequence[ProjectTool], call_project: ProjectCall) -> list[Tool]:
    """Give each a name of its own, though a provider takes only ASCII and `submit` and `contest` end a turn."""
    tools: dict[str, Tool] = {}
    # An agent and its task may well hold the same tool.
    for each in {(each.name, each.description): each for each in described}.values():
        made = _project_tool(each, call_project)
        if made.name in (*tools, SUBMIT, CONTEST):
            made = replace(made, name=f"{made.name[:60]}_{len(tools) + 1}")
        if not each.name.isascii():
            made = replace(made, description=f"{each.name}: {made.description}")
        tools[made.name] = made
    return list(tools.values())


def _project_tool(described: ProjectTool, call_project: ProjectCall) -> Tool:
    def call(arguments: Arguments, _: object) -> Any:
        result = call_project(described.function, arguments)
        if "failure" in result:
            raise Mistake(result["failure"])
        return result["value"]

    return Tool(
        wire_name(described.name).lower(),
        crewai_description(described.description),
        {"type": "object", "properties": {}} | compact_schema(described.parameters),
        ToolTraits(timeout=TIMEOUT, retries=0, untrusted=described.untrusted),
        call,
        parse=dict,  # Its own pydantic model checks the arguments, and is more lenient than their schema.
        contextual=False,
        gives_the_answer=described.gives_the_answer,
        most_calls=described.most_calls,
    )
