"""What a tool is to a turn, and how a typed function or a crewAI tool becomes one."""

import asyncio
import functools
import inspect
import re
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, create_model

from ..definition.crew import ToolSettings
from ..errors import Mistake, UsageError
from ..plugin import Context, ToolTraits

Arguments = dict[str, Any]
LONGEST_NAME = 64
_IN_ORDER = ("files", "code", "board")
_NAMED_SCHEMAS = ("properties", "$defs", "definitions", "patternProperties")
_PLAIN_VALUES = ("default", "const", "enum", "examples")


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]
    """JSON Schema of the arguments."""
    traits: ToolTraits
    call: Callable[[Arguments, Context], Any]
    parse: Callable[[Arguments], Arguments] | None = None
    """Turns the model's arguments into those for `call`, or raises `Mistake`. None checks them against `schema`."""
    contextual: bool = True
    """Whether its result can depend on the context."""
    rerun: bool = False
    """Its only effect is on state in this process, so a replay calls it again to restore that."""
    gives_the_answer: bool = False
    """Its result ends the turn, as the answer to a text task. crewAI calls this `result_as_answer`."""
    most_calls: int | None = None
    """How often one turn may call it. crewAI calls this `max_usage_count`."""
    cache: dict[str, str] = field(default_factory=dict, compare=False, repr=False)

    @property
    def is_independent(self) -> bool:
        """Tell whether its calls may run side by side with others, in any order."""
        return not (self.rerun or self.traits.risk != "low" or self.traits.group in _IN_ORDER)

    def validate(self, arguments: Arguments) -> Arguments:
        # Many models spell "left out" as null.
        required = self.schema.get("required", ())
        given = {name: value for name, value in arguments.items() if value is not None or name in required}
        if self.parse:
            return self.parse(given)
        if faults := schema_faults(self.schema, given):
            raise _bad_arguments(faults, self.schema)
        return given


def schema_faults(schema: dict[str, Any], data: Any) -> list[tuple[tuple[Any, ...], str]]:
    """List each place in the data that does not fit the JSON Schema, with the reason."""
    from jsonschema.validators import Draft202012Validator, validator_for
    from referencing import Registry

    # With an empty registry, a `$ref` is never fetched.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    return [(tuple(error.absolute_path), error.message) for error in validator.iter_errors(data)]


def as_tool(obj: Any, options: Mapping[str, Any] = MappingProxyType({})) -> Tool:
    """Make a tool of a typed function, or of a crewAI `BaseTool` class or instance. Raises `UsageError`."""
    if hasattr(obj, "_run") and hasattr(obj, "run"):
        return _from_crewai(obj, options)
    if not inspect.isroutine(obj):
        raise UsageError(f"{obj!r} is not a tool", "name a function marked with @tool, or a crewAI BaseTool")
    try:
        return _from_function(obj, options)
    except (NameError, PydanticUserError) as error:
        raise UsageError(
            f"the tool {obj.__name__} has a parameter that no model could supply: {str(error).splitlines()[0]}",
            "use JSON types or pydantic models, and import them at the top of the file",
        ) from error


def wire_name(name: str) -> str:
    """Convert a tool's name to one that every provider accepts."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name).strip("_")[:LONGEST_NAME] or "tool"


def crewai_description(description: str) -> str:
    """Strip the tool's name and schema, which some versions of crewAI put before its description."""
    return description.rpartition("Tool Description: ")[2].strip()


def with_settings(tool: Tool, settings: ToolSettings | None) -> Tool:
    """Apply what a crew says of a tool. It can make a tool more guarded, and never less."""
    if settings is None:
        return tool
    traits = replace(
        tool.traits,
        aliases=(*tool.traits.aliases, *settings.aliases),
        risk=max(tool.traits.risk, settings.risk, key=("low", "medium", "high").index),
        untrusted=tool.traits.untrusted or settings.untrusted,
        timeout=settings.timeout or tool.traits.timeout,
    )
    return replace(tool, traits=traits)


def compact_schema(schema: Any) -> Any:
    """Return the schema without what only costs tokens: titles, and null as the way to leave an argument out."""
    if isinstance(schema, list):
        return [compact_schema(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    lean = {}
    for key, value in schema.items():
        if key in _NAMED_SCHEMAS and isinstance(value, dict):
            lean[key] = {name: compact_schema(part) for name, part in value.items()}
        elif key != "title":
            lean[key] = value if key in _PLAIN_VALUES else compact_schema(value)
    if "default" in lean and lean["default"] is None:
        del lean["default"]
        others = [part for part in lean.get("anyOf", ()) if part != {"type": "null"}]
        if len(others) == 1 and isinstance(others[0], dict):
            del lean["anyOf"]
            lean = others[0] | lean
    return lean


@dataclass(frozen=True)
class _Signature:
    parameters: list[inspect.Parameter]
    hints: dict[str, Any]
    contexts: list[str]
    """The names of the parameters that take the context."""
    shown: list[inspect.Parameter]
    """The parameters that the model fills."""
    model: type[BaseModel]
    schema: dict[str, Any]


@functools.lru_cache(maxsize=256)
def _signature_of(function: Callable[..., Any], bound: int) -> _Signature:
    """Inspect a function's parameters after the first `bound`, and build their schema.

    Each turn makes tools of some methods, so the result is cached.
    """
    hints = typing.get_type_hints(function, include_extras=True)
    parameters = [
        parameter
        for parameter in list(inspect.signature(function).parameters.values())[bound:]
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    contexts = [each.name for each in parameters if hints.get(each.name) in (Context, Context | None)]
    shown = [each for each in parameters if each.name not in contexts and each.kind is not each.KEYWORD_ONLY]
    # Fields go by number, as pydantic reserves names that a parameter may have: `schema`, `copy`, `_x`.
    fields: dict[str, Any] = {
        f"field_{number}": (
            Annotated[hints.get(each.name, Any), Field(alias=each.name)],
            ... if each.default is each.empty else each.default,
        )
        for number, each in enumerate(shown)
    }
    model = create_model("Arguments", __config__=ConfigDict(extra="forbid", coerce_numbers_to_str=True), **fields)
    schema = compact_schema(model.model_json_schema())
    schema.pop("additionalProperties", None)
    return _Signature(parameters, hints, contexts, shown, model, schema)


def _from_function(function: Callable[..., Any], options: Mapping[str, Any]) -> Tool:
    if inspect.ismethod(function):
        signature = _signature_of(function.__func__, bound=1)
    else:
        # A closure may hold a whole run, which a cache would keep alive.
        signature = _signature_of.__wrapped__(function, bound=0)
    parameters, shown, contexts = signature.parameters, signature.shown, signature.contexts
    model, schema = signature.model, signature.schema
    others = [each for each in parameters if each not in shown and each.name not in contexts]
    settings = _settings(function.__name__, others, signature.hints, options)

    def parse(arguments: Arguments) -> Arguments:
        parsed = _parse(model, arguments, schema)
        return {each.name: getattr(parsed, name) for each, name in zip(shown, model.model_fields, strict=True)}

    def call(arguments: Arguments, context: Context) -> Any:
        values = settings | arguments | dict.fromkeys(contexts, context)
        first = [values.pop(each.name) for each in parameters if each.kind is each.POSITIONAL_ONLY]
        result = function(*first, **values)
        return asyncio.run(result) if inspect.iscoroutine(result) else result

    traits = getattr(function, "tool_traits", ToolTraits())
    if traits.risk not in ("low", "medium", "high"):
        raise UsageError(f"the tool {function.__name__} has the risk {traits.risk!r}", "use low, medium or high")
    description = inspect.getdoc(function) or function.__name__.replace("_", " ")
    return Tool(wire_name(function.__name__), description, schema, traits, call, parse, contextual=bool(contexts))


def _settings(
    tool: str, parameters: list[inspect.Parameter], hints: Mapping[str, Any], options: Mapping[str, Any]
) -> Arguments:
    known = [each.name for each in parameters]
    given = {name.replace("-", "_"): value for name, value in options.items()}
    for each in parameters:
        if each.default is each.empty and each.name not in given:
            raise UsageError(f"the tool {tool} needs the option {each.name}", f"add `with: {{{each.name}: ...}}`")
    for name, value in given.items():
        if name not in known:
            raise UsageError(f"the tool {tool} has no option {name}", f"its options: {', '.join(known) or 'none'}")
        try:
            given[name] = TypeAdapter(hints.get(name, Any)).validate_python(value)
        except ValidationError as error:
            raise UsageError(f"option {name} of the tool {tool}: {error.errors()[0]['msg']}") from error
    return given


def _from_crewai(obj: Any, options: Mapping[str, Any]) -> Tool:
    if options and not inspect.isclass(obj):
        raise UsageError(f"the tool {obj.name} is already made, so it takes no options", "name its class instead")
    try:
        instance: Any = obj(**options) if inspect.isclass(obj) else obj
    except Exception as error:
        raise UsageError(f"cannot make the tool {obj.__name__}: {' '.join(str(error).split())}") from error
    if most_calls := getattr(instance, "max_usage_count", None):
        # The tool's own count would be shared by every run of this process, and lost on a resume.
        instance = instance.model_copy(update={"max_usage_count": None})
    model = instance.args_schema
    schema = compact_schema(model.model_json_schema())

    def parse(arguments: Arguments) -> Arguments:
        # It converts the arguments itself. This only refuses bad ones before anybody is asked to approve them.
        _parse(model, arguments, schema)
        return arguments

    def call(arguments: Arguments, _: Context) -> Any:
        result = instance.run(**arguments)
        if type(result).__name__ == "ToolFailure":
            raise Mistake(result.message)
        return result

    return Tool(
        wire_name(instance.name).lower(),
        crewai_description(instance.description),
        schema,
        getattr(obj, "tool_traits", ToolTraits(untrusted=type(instance).__module__.startswith("crewai_tools"))),
        call,
        parse,
        contextual=False,
        gives_the_answer=instance.result_as_answer,
        most_calls=most_calls,
    )


def _parse(model: type[BaseModel], arguments: Arguments, schema: Mapping[str, Any]) -> BaseModel:
    try:
        return model.model_validate(arguments)
    except ValidationError as error:
        raise _bad_arguments([(fault["loc"], fault["msg"]) for fault in error.errors()], schema) from error


def _bad_arguments(faults: list[tuple[tuple[Any, ...], str]], schema: Mapping[str, Any]) -> Mistake:
    causes = "; ".join(f"{'.'.join(map(str, place))}: {text}".removeprefix(": ")[:200] for place, text in faults[:5])
    required = schema.get("required", ())
    takes = ", ".join(name if name in required else f"{name} (optional)" for name in schema.get("properties", ()))
    return Mistake(f"bad arguments: {causes}. It takes: {takes or 'nothing'}.")
