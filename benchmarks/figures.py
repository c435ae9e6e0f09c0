"""What a benchmark finds, and the table that shows it."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

_COMPARISONS = {"<=": operator.le, "<": operator.lt, ">": operator.gt, ">=": operator.ge}


class Unmeasurable(Exception):
    """The work did not go as the measurement needs, so there is no figure."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Unmeasurable(otherwise)


@dataclass(frozen=True)
class Figure:
    measure: str
    value: float
    form: str = "{:.2f}×"
    target: tuple[str, float] | None = None
    detail: str = ""

    def cells(self) -> list[str]:
        target = verdict = ""
        if self.target:
            sign, bound = self.target
            target = f"{sign} {self.form.format(bound)}"
            verdict = "met" if _COMPARISONS[sign](self.value, bound) else "MISSED"
        return [self.measure, self.form.format(self.value), target, verdict, self.detail]


def table(figures: Sequence[Figure]) -> str:
    """Markdown that lines up in a terminal too."""
    rows = [["measure", "figure", "target", "", "from"], *(figure.cells() for figure in figures)]
    widths = [*(max(len(row[column]) for row in rows) for column in range(4)), 4]
    rows.insert(1, ["-" * max(width, 1) for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
