"""What the tester says of its tests when it submits them."""

from typing import Any

from pydantic import BaseModel, Field, field_validator

from crewboard import Context

from ._plan import modules_of
from .small._openings import test_start


class Coverage(BaseModel):
    covers: dict[str, list[str]] = Field({}, description='Tests, new or old, by criterion: {"C1": ["name or title"]}')

    @classmethod
    def plain_start(cls, context: Context) -> tuple[str, str]:
        """Begin a tiny model's tests for it, and give the grammar of the rest."""
        path, skeleton = next(iter(modules_of(context).items()), ("", ""))
        return test_start(path, skeleton, context.request)

    @field_validator("covers", mode="before")
    @classmethod
    def _tidied(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given or {}
        return {str(key).strip().upper(): [names] if isinstance(names, str) else names for key, names in given.items()}
