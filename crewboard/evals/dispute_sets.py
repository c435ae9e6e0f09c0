"""Files of labelled disputes. A set is one spec with its witnesses, tests and disputes."""

import ast
import textwrap
from pathlib import Path
from typing import Literal, Self

from pydantic import AliasChoices, BaseModel, Field, model_validator

from ..errors import UsageError
from .reading import SHIPPED, is_yaml, read_lines, read_yaml, validate_record

DEFAULT_DISPUTES = "stateful"


class Variant(BaseModel):
    """The reference solution with one piece of text replaced."""

    replace: str
    by: str


class Dispute(BaseModel):
    code: str | Variant
    test: str
    at_fault: Literal["code", "test", "both"]


class DisputeSet(BaseModel):
    """Holds one spec with its witnesses, tests and disputes.

    With `entry_point`, the spec is a function's head, code is its body, and a test is one assertion.

    Without it, the spec is prose, code is the whole of `module`, and a test is a test function's source.
    """

    id: str = Field(validation_alias=AliasChoices("id", "task_id"))
    spec: str
    entry_point: str = ""
    module: str = Field("solution.py", pattern=r"^[A-Za-z_]\w*\.py$")
    setup: str = ""
    """These imports and fixtures go at the top of the test file."""
    reference: str = ""
    witnesses: list[str | Variant] = []
    tests: list[str] = []
    disputes: list[Dispute]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        for code in (*self.witnesses, *(dispute.code for dispute in self.disputes)):
            if isinstance(code, Variant) and self.reference.count(code.replace) != 1:
                raise ValueError(f"{code.replace!r} should occur exactly once in `reference`")
        for dispute in self.disputes:
            if not self.test_function(dispute.test, 0):
                kind = "assertion" if self.entry_point else "test function"
                raise ValueError(f"a disputed test should be one valid {kind}: {dispute.test[:60]!r}")
        return self

    def program(self, code: str | Variant) -> str:
        text = self.reference.replace(code.replace, code.by) if isinstance(code, Variant) else code
        return self.spec + text if self.entry_point else text

    def test_function(self, test: str, number: int) -> tuple[str, str] | None:
        """Return the name and source of a test as a function, or None if it is not valid."""
        source = f"def test_{number}():\n{textwrap.indent(test, '    ')}\n" if self.entry_point else test
        try:
            body = ast.parse(source).body
        except (SyntaxError, ValueError):
            return None
        return (body[0].name, source) if len(body) == 1 and isinstance(body[0], ast.FunctionDef) else None


def load_dispute_sets(name_or_path: str, *, limit: int | None = None) -> list[DisputeSet]:
    path = SHIPPED / f"{DEFAULT_DISPUTES}-disputes.yaml" if name_or_path == DEFAULT_DISPUTES else Path(name_or_path)
    records = read_yaml(path, "tasks") if is_yaml(path) else read_lines(path)
    dispute_sets = [validate_record(DisputeSet, record, place) for place, record in records.items()]
    if not any(dispute_set.disputes for dispute_set in dispute_sets):
        raise UsageError(f"{path} holds no disputes", "docs/evaluation.md describes the format")
    return [dispute_set for dispute_set in dispute_sets if dispute_set.disputes][:limit]
