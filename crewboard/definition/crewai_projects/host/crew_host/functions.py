"""A project's tools, output types and guardrails, each as a function from JSON to JSON."""

import asyncio
import inspect
import json
from collections.abc import Callable
from typing import Any

from crewai.tasks.output_format import OutputFormat
from crewai.tasks.task_output import TaskOutput
from pydantic import ValidationError

from .redaction import without_secrets

Function = Callable[[dict[str, Any]], Any]


def is_tool(value: Any) -> bool:
    """Tell whether it is crewAI's kind of tool, or LangChain's."""
    runs = hasattr(value, "run") or hasattr(value, "invoke")
    return runs and not inspect.isclass(value) and isinstance(getattr(value, "name", None), str)


def parameters_of(tool: Any) -> dict[str, Any]:
    schema = getattr(tool, "args_schema", None)
    if schema is None:
        return {"type": "object", "properties": getattr(tool, "args", {})}
    return dict(schema if isinstance(schema, dict) else _json_schema(schema))


def tool_function(tool: Any) -> Function:
    if getattr(tool, "max_usage_count", None):
        tool.max_usage_count = None  # Each turn counts for itself, so that the count holds across a resume.

    def call(arguments: dict[str, Any]) -> dict[str, Any]:
        result = _awaited(tool.invoke(arguments) if hasattr(tool, "invoke") else tool.run(**arguments))
        if type(result).__name__ == "ToolFailure":
            return {"failure": without_secrets(result.message)}
        return {"value": without_secrets(_plain(result))}

    return call


def type_function(model: Any) -> Function:
    def validate(data: dict[str, Any]) -> dict[str, Any]:
        try:
            return {"data": model.model_validate(data).model_dump(mode="json", by_alias=True)}
        except ValidationError as error:
            return {"faults": [[list(fault["loc"]), fault["msg"]] for fault in error.errors()]}

    return validate


def guardrail_function(guardrail: Any, task: Any) -> Function:
    def judge(answer: dict[str, Any]) -> dict[str, Any]:
        data, model = answer["data"], task.output_pydantic
        output = TaskOutput(
            name=task.name,
            description=task.description,
            expected_output=getattr(task, "expected_output", ""),
            agent=getattr(task.agent, "role", ""),
            raw=answer["text"],
            pydantic=model.model_validate(data) if model and data is not None else None,
            json_dict=data if task.output_json else None,
            output_format=OutputFormat.PYDANTIC
            if model
            else OutputFormat.JSON
            if task.output_json
            else OutputFormat.RAW,
        )
        passed, result = _awaited(guardrail(output))
        if not passed:
            return {"passed": False, "text": without_secrets(str(result))}
        # As in crewAI, only a text or a TaskOutput takes the answer's place.
        text = result.raw if isinstance(result, TaskOutput) else result
        return {"passed": True, "text": text if isinstance(text, str) else answer["text"]}

    return judge


def _json_schema(model: Any) -> Any:
    return model.model_json_schema() if hasattr(model, "model_json_schema") else model.schema()


def _awaited(value: Any) -> Any:
    return asyncio.run(value) if inspect.iscoroutine(value) else value


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    try:
        return json.loads(json.dumps(value, default=str))
    except (TypeError, ValueError):
        return str(value)
