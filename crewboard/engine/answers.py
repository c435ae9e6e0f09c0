"""What completes a job: text, files, or a typed answer and the type that it must fit."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import BaseModel, ValidationError

from ..definition import fill, resolve
from ..errors import Mistake
from ..turn import Expected
from ..turn.signature import compact_schema, schema_faults
from ..workspace import clean_path
from .context import TaskContext
from .graph import listed, placeholders
from .guardrails import validated
from .review import Review, verify

MOST_ITEMS = 200
_MOST_FAULTS = 6


def output_type(context: TaskContext) -> Any:
    output = context.job.task.output
    return resolve(output) if output else Review if context.job.reviews else None


def expected_of(context: TaskContext, *, may_contest: bool, may_stand: bool, plain: bool) -> Expected:
    """Describe the answer that completes the job, and how to validate it.

    With `plain`, a typed answer comes as the small brief asks, and its type's `from_plain` reads it.
    """
    job, model = context.job, output_type(context)
    if job.writes:
        files = Expected("files", default_path=_lone_path(context), may_stand=may_stand, may_contest=may_contest)
        # What is said about the files comes with their submission.
        return (
            replace(files, schema=schema_of(model), validate=partial(fit, model, context=context)) if model else files
        )
    if model is None and job.task.json_schema is None:
        return Expected("text", may_contest=may_contest)

    def validate(data: dict[str, Any]) -> Any:
        try:
            json.dumps(data, allow_nan=False)
        except ValueError:
            raise Mistake("JSON has no NaN or Infinity. Use a finite number, or null.") from None
        project = context.current_run.crew.project
        if project and (validator := project.validators.get(job.task.name)):
            fitted = validated(context, validator, data)
            if "faults" in fitted:
                raise _invalid_answer(fitted["faults"])
            data = fitted["data"]
        elif job.task.json_schema is not None and (faults := schema_faults(job.task.json_schema, data)):
            raise _invalid_answer(faults)
        value = fit(model, data, context) if model else data
        _check_fan_out(context, as_data(value))
        if job.reviews:
            verify(context, fit(Review, as_data(value), context))
        return value

    schema = job.task.json_schema if job.task.json_schema is not None else schema_of(model)
    from_plain = (lambda reply: validate(model.from_plain(reply, context))) if plain else None
    return Expected("typed", schema, validate, from_plain, may_contest=may_contest)


def may_stand(context: TaskContext) -> bool:
    """Tell whether a job may find that the files which the run began with need no change from it."""
    run = context.current_run
    if context.job.task.may_change_nothing and run.base:
        return True
    return bool(run.board.started.parent) and context.task in map(run.scopes().owner, run.base)


def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    schema: dict[str, Any] = compact_schema(model.model_json_schema())
    return schema


def fit(model: type[BaseModel], data: dict[str, Any], context: TaskContext) -> Any:
    """Validate the data against a pydantic model, or raise `Mistake`.

    Validators get the task's `Context` as `info.context`.
    """
    try:
        return model.model_validate(data, context=context)
    except ValidationError as error:
        raise _invalid_answer(
            [(fault["loc"], fault["msg"].removeprefix("Value error, ")) for fault in error.errors()]
        ) from None


def as_data(value: Any) -> dict[str, Any]:
    return value.model_dump(mode="json") if isinstance(value, BaseModel) else dict(value)


def as_markdown(value: Any) -> str:
    """Render a typed answer with its own `render` method, or else as JSON."""
    return str(value.render()) if hasattr(value, "render") else json.dumps(as_data(value), ensure_ascii=False, indent=2)


def _check_fan_out(context: TaskContext, data: dict[str, Any]) -> None:
    """Raise `Mistake` if a list in the answer cannot be fanned out into jobs.

    The list's author can mend it, whereas the jobs that are made from it cannot.
    """
    crew, started = context.current_run.crew, context.current_run.board.started
    for task in crew.tasks.values():
        items = listed({context.task: data}, task.for_each or "")
        if len(items) > MOST_ITEMS:
            raise Mistake(f"{task.for_each} may have {MOST_ITEMS} items at most. Send fewer.")
        template = task.output_file or ""
        paths = [fill(template, placeholders(crew, started, {"item": item})) for item in items if template]
        for path in paths:
            try:
                if clean_path(path) != path.removeprefix("./"):
                    raise Mistake("It is not a plain path.")
            except Mistake as mistake:
                raise Mistake(f"An item of {task.for_each} would be saved as {path!r}: rename it. {mistake}") from None
        if "{item" in template and len(set(paths)) < len(paths):
            raise Mistake(f"Two items of {task.for_each} would be saved under one name. Make them differ.")


def _invalid_answer(faults: list[tuple[tuple[Any, ...], str]]) -> Mistake:
    told = [f"{'.'.join(map(str, place))}: {why[:400]}".removeprefix(": ") for place, why in faults[:_MOST_FAULTS]]
    return Mistake("That answer cannot be used. " + "; ".join(told))


def _lone_path(context: TaskContext) -> str | None:
    """Return the one file that the job is evidently about, if there is one."""
    literal = [
        pattern.lstrip("/") for pattern in context.job.writes if not set(pattern) & set("*?[!") and pattern[-1] != "/"
    ]
    anchored = [path for path in literal if f"/{path}" in context.job.writes]
    known = anchored or literal or context.paths(context.task)
    return known[0] if len(known) == 1 else None
