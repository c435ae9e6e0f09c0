"""Fits located values to a form, and words what does not fit."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from . import forms
from .crewai_aliases import SYNONYMS
from .diagnostics import Diagnostics, closest, quoted, suggestion
from .values import Table, Text, locate

F = TypeVar("F", bound=forms.Form)

_INNER: dict[str, type[forms.Form]] = {
    "limits": forms.LimitsForm,
    "prices": forms.PriceForm,
    "mcpServers": forms.ServerForm,
    "checks": forms.CheckForm,
    "tool_settings": forms.ToolSettingsForm,
}
# Words that other tools use for the same thing, and that no measure of spelling would find.
_MEANT = {
    "budget": "limits",
    "usd": "cost",
    "timeout": "time",
    "prompt": "description",
    "instructions": "description",
    "depends_on": "context",
    "needs": "context",
    "after": "context",
    "if": "when",
    "condition": "when",
    "files": "writes",
    "command": "run",
    "cmd": "run",
    "extends": "use",
    "options": "with",
    "alias": "aliases",
    "required_tools": "must_use",
    "require_tool": "must_use",
    "tool_choice": "must_use",
}
_EXPECTED = {
    "string_type": "should be text",
    "int_parsing": "should be a whole number",
    "int_type": "should be a whole number",
    "int_from_float": "should be a whole number",
    "float_parsing": "should be a number such as 0.5",
    "float_type": "should be a number such as 0.5",
    "bool_parsing": "should be true or false",
    "bool_type": "should be true or false",
    "dict_type": "should be `key: value` pairs",
    "model_type": "should be `key: value` pairs",
}


def validate_form(form: type[F], table: Table, subject: str, diagnostics: Diagnostics) -> F:
    """Validate a table and return its form without the wrong values, so that the rest of the crew can be checked.

    A misspelt key is put right in `table`, for the same reason. A null stands for the key's default.
    """
    known = forms.keys(form)
    for key in [key for key in table if key not in known]:
        meant = _meant(key, [*known, *(word for word, ours in SYNONYMS.items() if ours in known)])
        ending = f"; did you mean `{meant}`?" if meant else suggestion(key, known)
        diagnostics.mistake(table.key(key).place, f"{subject}: unknown key {quoted(key)}{ending}")
        if meant in known and meant not in table:
            table[Text(meant, table.key(key).place)] = table[key]
    given = {key: value for key, value in table.items() if key in known and value is not None}
    try:
        return form.model_validate(given)
    except ValidationError as error:
        problems = error.errors(include_url=False)
    for problem in problems:
        diagnostics.mistake(locate(table, *problem["loc"]), f"{subject}: {_worded(problem)}")
    for key in {str(problem["loc"][0]) for problem in problems}:
        steps = {problem["loc"][1:2] for problem in problems if problem["loc"][0] == key}
        if isinstance(given[key], list) and all(step and isinstance(step[0], int) for step in steps):
            given[key] = table[key] = [item for at, item in enumerate(given[key]) if (at,) not in steps]
        else:
            del given[key]
    return form.model_validate(given)


def _meant(key: str, known: list[str]) -> str | None:
    word = key.removeprefix("max_").removeprefix("max-")
    return next((other for other in (word, _MEANT.get(word)) if other in known), None) or closest(key, known)


def _worded(problem: Mapping[str, Any]) -> str:
    steps = [step for step in problem["loc"] if isinstance(step, str)]
    path, value = ".".join(steps), problem["input"]
    if problem["type"] == "extra_forbidden":
        known = forms.keys(_INNER.get(steps[0], forms.RefForm))
        meant = _meant(steps[-1], known)
        ending = f"; did you mean `{meant}`?" if meant else suggestion(steps[-1], known)
        return f"unknown key {quoted(steps[-1])} in `{'.'.join(steps[:-1])}`{ending}"
    if problem["type"] == "missing":
        return f"`{path}` is missing"
    expected = _EXPECTED.get(problem["type"]) or problem["msg"].removeprefix("Input ").removeprefix("Value error, ")
    if isinstance(value, dict) and problem["type"] == "string_type":
        return f"`{path}` {expected}; quote it if it contains `: ` or begins with `{{`"
    found = {dict: "a mapping", Table: "a mapping", list: "a list", type(None): "empty"}.get(type(value))
    return f"`{path}` {expected}, not {found or quoted(value)}"
