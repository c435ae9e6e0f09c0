"""The JSON Schema of crew files, for editors."""

from typing import Any, Literal

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from . import forms
from .crewai_aliases import SYNONYMS, WITHOUT_EFFECT, Kind


class _ForPeople(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def list_schema(self, schema: Any) -> dict[str, Any]:
        """Let a single value stand for a list of one."""
        several = super().list_schema(schema)
        return {"anyOf": [several, several["items"]]}


def json_schema(kind: Kind = "crew") -> dict[str, Any]:
    """Return the JSON Schema of a crew file, or of a file in agents/ or tasks/."""
    mode: Literal["validation"] = "validation"
    _, schema = models_json_schema([(form, mode) for form in forms.BY_KIND.values()], schema_generator=_ForPeople)
    definitions = schema["$defs"]
    for each, form in forms.BY_KIND.items():
        keys = definitions[form.__name__]["properties"]
        for name, key in keys.items():
            # Null puts an inherited key back to its default.
            choices = key.pop("anyOf", None) or [{word: key.pop(word) for word in [*key] if word != "description"}]
            further = {"schema": "string", "mcpServers": "string", "model": "object", "planning": "boolean"}
            choices += [{"type": extra} for extra in ("null", further.get(name)) if extra]
            key["anyOf"] = [choice for at, choice in enumerate(choices) if choice not in choices[:at]]
        keys |= {theirs: keys[ours] for theirs, ours in SYNONYMS.items() if ours in keys}
        keys |= {name: {"description": "A key of crewAI's that has no effect here."} for name in WITHOUT_EFFECT[each]}
    definitions["AgentForm"]["properties"]["max_iter"] = {"type": "integer", "description": "The same as limits.steps."}
    crew = definitions["CrewForm"]
    crew["patternProperties"] = {"^(x-|[._$])": {"description": "A place for YAML anchors."}}
    for section, entry in (("agents", "AgentForm"), ("tasks", "TaskForm")):
        one = {"anyOf": [{"$ref": f"#/$defs/{entry}"}, {"type": ["string", "null"]}]}
        crew["properties"][section]["anyOf"] = [
            {"type": "object", "additionalProperties": one},
            {"type": "array", "items": one},
        ]
    root = definitions[forms.BY_KIND[kind].__name__]
    return {"$schema": _ForPeople.schema_dialect, **root, "title": f"crewboard {kind}", "$defs": definitions}
