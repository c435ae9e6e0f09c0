"""What a run of the request's examples gave, in any language."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

from crewboard import TestCase

from ..python._examples import Example


@dataclass(frozen=True)
class ExampleRun:
    functions: Collection[str] = ()
    """The examples of these functions were run."""
    failures: Mapping[str, str] = field(default_factory=dict)
    """For each example that fails, a name and what went wrong."""
    summary: str = ""
    problem: str = ""
    cases: Sequence[TestCase] = ()
    is_delivered: bool = False
    """The examples stand as tests among the delivered files, and so the verdict counts them."""
    is_for_another_part: bool = False
    examples: Mapping[str, Example] = field(default_factory=dict)
    """The example that each of those names stands for, if it is of this request."""
    holding_before: Callable[[], set[str]] = set
    """Returns the names of the failing examples that hold on the code before the change."""
