"""A review of code, in which every objection says where to look."""

import json
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, model_validator

from crewboard import Context, Mistake

from ._plan import criteria_of
from .small._grammars import for_a_review


class _Objection(BaseModel):
    cites: str = Field(min_length=1, description="A criterion's id, or path:line")
    claim: str = Field(min_length=1)
    task: str | None = Field(None, description='"tests", if it is the tests that must change')
    test: str | None = Field(None, description="A whole test file that fails because of it; it will be run")
    command: str | None = Field(None, description="Or a shell command that exits non-zero because of it")
    blocking: bool = Field(True, description="false for mere advice")
    repeats: int | None = Field(None, description="The number of your earlier objection, if this is the same")


class CitedReview(BaseModel):
    # A model that has given its verdict first is less apt to invent objections.
    model_config = ConfigDict(json_schema_extra={"required": ["correct", "objections"]})

    correct: bool | None = None
    objections: list[_Objection] = Field(description="With no blocking one, it approves")

    @classmethod
    def plain_start(cls, context: Context) -> tuple[str, str]:
        """Give the grammar of a tiny model's review."""
        criteria = [each["id"] for each in criteria_of(context)]
        return "", for_a_review(criteria) if criteria else ""

    @classmethod
    def from_plain(cls, reply: str, context: Context) -> Any:
        try:
            return json.loads(reply[reply.index("{") : reply.rindex("}") + 1])
        except ValueError:
            raise Mistake('Reply with one JSON object, which has "correct" and "objections".') from None

    @model_validator(mode="after")
    def _agrees_with_itself(self, info: ValidationInfo) -> Self:
        """Remarks on work that the reviewer calls correct are advice, unless marked blocking or backed by a test."""
        authority = info.context and info.context.authority
        for objection in self.objections:
            if (
                self.correct
                and "blocking" not in objection.model_fields_set
                and not (objection.test or objection.command)
            ):
                objection.blocking = False
            if objection.blocking and authority and objection.claim.strip(" .") in authority.text:
                raise ValueError("an objection only quotes the spec. Say what goes wrong, or do not object")
        self.objections = [
            each for each in self.objections if not (info.context and _is_empty_advice(each, info.context))
        ]
        return self


def _is_empty_advice(objection: _Objection, context: Context) -> bool:
    """Tell whether it is advice that says nothing: it restates the spec, or it is a tiny model's and has no test."""
    if objection.blocking or objection.test or objection.command:
        return False
    return context.small or bool(context.authority and objection.claim.strip(" .") in context.authority.text)
