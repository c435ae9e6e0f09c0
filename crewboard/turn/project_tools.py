"""The tools of an imported crewAI project, which run in that project's own process."""

from collections.abc import Callable
from typing import Any

from ..definition.crew import ProjectTool
from ..errors import Mistake
from ..plugin import ToolTraits
from .signature import Arguments, Tool, compact_schema, crewai_description, wire_name

# Such a tool may fetch and embed whole sites, and crewAI gives it no limit at all.
TIMEOUT = 300
ProjectCall = Callable[[str, dict[str, Any]], dict[str, Any]]


def project_tool(described: ProjectTool, call_project: ProjectCall) -> Tool:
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
