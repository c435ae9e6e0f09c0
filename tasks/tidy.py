"""What the runner does to an agent's files before they are submitted. All of it is noted on the record."""

from crewboard import Context

from .checks._protect_tests import protect_tests
from .python._repairs import repair_code, repair_tests
from .small._code_repairs import repair_small_code
from .small._test_repairs import keep_what_parses, repair_small_tests


def tidy_code(context: Context) -> None:
    """In new Python modules, adds forgotten standard imports and takes out demonstrations that would run on import."""
    if context.small:
        repair_small_code(context)
    repair_code(context)


def tidy_tests(context: Context) -> None:
    """Makes new Python test files test the real code. Then puts back any test that was changed without permission."""
    if context.small:
        keep_what_parses(context)
    repair_tests(context)
    if context.small:
        repair_small_tests(context)
    protect_tests(context)
