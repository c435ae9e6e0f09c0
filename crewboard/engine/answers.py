"""What completes a job: text, files, or a typed answer and the type that it must fit."""

import json
from typing import Any

from pydantic import BaseModel, ValidationError

from ..definition import fill, resolve
from ..errors import Mistake
from ..turn import Expected
from ..turn.signature import compact_schema
from ..workspace import clean_path
from .desk import Desk
from .graph import listed, placeholders
from .review import Review, verify

MOST_ITEMS = 200
_MOST_FAULTS = 6


def output_type(desk: Desk) -> Any:
    output = desk.job.task.output
    return resolve(output) if output else Review if desk.job.reviews else None


def expected_of(desk: Desk, *, may_contest: bool, plain: bool) -> Expected:
    """With `plain`, a typed answer comes as the small brief asks, and its type's `from_plain` reads it."""
    job, model = desk.job, output_type(desk)
    if job.writes:
        return Expected("files", default_path=_lone_path(desk), may_stand=may_stand(desk), may_contest=may_contest)
    if model is None and job.task.json_schema is None:
        return Expected("text", may_contest=may_contest)

    def validate(data: dict[str, Any]) -> Any:
        try:
            json.dumps(data, allow_nan=False)
        except ValueError:
            raise Mistake("JSON has no NaN or Infinity. Use a finite number, or null.") from None
        if job.task.json_schema is not None:
            _fit_schema(job.task.json_schema, data)
        value = fit(model, data, desk) if model else data
        _check_fan_out(desk, as_data(value))
        if job.reviews:
            verify(desk, fit(Review, as_data(value), desk))
        return value

    schema = job.task.json_schema if job.task.json_schema is not None else schema_of(model)
    from_plain = (lambda reply: validate(model.from_plain(reply, desk))) if plain else None
    return Expected("typed", schema, validate, from_plain, may_contest=may_contest)


def may_stand(desk: Desk) -> bool:
    """In a run that revises another, a job may find that the files it inherited need no change."""
    run = desk.engine
    return bool(run.board.started.parent) and desk.task in map(run.scopes().owner, run.base)


def schema_of(model: type[BaseModel]) -> dict[str, Any]:
    schema: dict[str, Any] = compact_schema(model.model_json_schema())
    return schema


def fit(model: type[BaseModel], data: dict[str, Any], desk: Desk) -> Any:
    """Validators get the task's `Context` as `info.context`."""
    try:
        return model.model_validate(data, context=desk)
    except ValidationError as error:
        raise _misfit(
            [(fault["loc"], fault["msg"].removeprefix("Value error, ")) for fault in error.errors()]
        ) from None


def as_data(value: Any) -> dict[str, Any]:
    return value.model_dump(mode="json") if isinstance(value, BaseModel) else dict(value)


def as_markdown(value: Any) -> str:
    """A type may have a `render` method; any other answer is shown as JSON."""
    return str(value.render()) if hasattr(value, "render") else json.dumps(as_data(value), ensure_ascii=False, indent=2)


def _check_fan_out(desk: Desk, data: dict[str, Any]) -> None:
    """What is wrong with a list is for its author to mend, and not for the jobs that are made from it."""
    crew, started = desk.engine.crew, desk.engine.board.started
    for task in crew.tasks.values():
        items = listed({desk.task: data}, task.for_each or "")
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


def _fit_schema(schema: dict[str, Any], data: dict[str, Any]) -> None:
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry

    # With an empty registry, a `$ref` is never fetched.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    if faults := [(tuple(error.absolute_path), error.message) for error in validator.iter_errors(data)]:
        raise _misfit(faults)


def _misfit(faults: list[tuple[tuple[Any, ...], str]]) -> Mistake:
    told = [f"{'.'.join(map(str, place))}: {why[:400]}".removeprefix(": ") for place, why in faults[:_MOST_FAULTS]]
    return Mistake("That answer cannot be used. " + "; ".join(told))


def _lone_path(desk: Desk) -> str | None:
    """The one file that the job is evidently about, if there is one."""
    literal = [
        pattern.lstrip("/") for pattern in desk.job.writes if not set(pattern) & set("*?[!") and pattern[-1] != "/"
    ]
    anchored = [path for path in literal if f"/{path}" in desk.job.writes]
    known = anchored or literal or desk.paths(desk.task)
    return known[0] if len(known) == 1 else None
