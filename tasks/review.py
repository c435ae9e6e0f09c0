"""A review of code, in which every objection says where to look."""

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator


class _Objection(BaseModel):
    cites: str = Field(min_length=1, description="A criterion's id, or path:line")
    claim: str = Field(min_length=1)
    test: str | None = Field(None, description="A whole test file that fails because of it; it will be run")
    blocking: bool = Field(True, description="false for mere advice")
    repeats: int | None = Field(None, description="The number of your earlier objection, if this is the same")

    @field_validator("claim")
    @classmethod
    def _names_a_fault(cls, claim: str, info: ValidationInfo) -> str:
        authority = info.context and info.context.authority
        if authority and claim.strip(" .") in authority.text:
            raise ValueError("this only quotes the spec. Say what goes wrong, or do not object")
        return claim


class CitedReview(BaseModel):
    # A tiny model that must begin with the list fills it with noise, so the verdict is asked for first.
    # It is the list that counts.
    model_config = ConfigDict(json_schema_extra={"required": ["correct", "objections"]})

    correct: bool = True
    objections: list[_Objection] = Field(description="With no blocking one, it approves")
