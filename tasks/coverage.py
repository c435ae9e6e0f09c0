"""What the tester says of its tests when it submits them."""

from typing import Any

from pydantic import BaseModel, Field, field_validator


class Coverage(BaseModel):
    covers: dict[str, list[str]] = Field({}, description='Tests, new or old, by criterion: {"C1": ["name or title"]}')

    @field_validator("covers", mode="before")
    @classmethod
    def _tidied(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given or {}
        return {str(key).strip().upper(): [names] if isinstance(names, str) else names for key, names in given.items()}
