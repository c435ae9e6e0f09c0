"""The parts of judging somebody else's change that need no model."""

import difflib
from typing import Any

from pydantic import BaseModel

from crewboard import Context, Mistake

from ._files import is_test_file, original
from ._request import tests_to_update
from .checks._syntax import grammar_of, signatures
from .project import intake

_MOST_LINES = 200
_LONGEST_DIFF = 40_000


class _Demand(BaseModel):
    """What is asked of a change when no model is there to read the request."""

    goal: str = "No model read the request, so the change is judged by its own tests."
    criteria: list[dict[str, Any]] = [
        {"id": "C1", "text": "Its own tests fail without it, and notice faults in it where those can be tried"}
    ]
    overrides: list[str]

    def render(self) -> str:
        return f"# Spec\n{self.goal}\n\n## Criteria\n- C1: {self.criteria[0]['text']}"


def own_tests_as_spec(context: Context) -> _Demand:
    """Stands in for the spec. The request can still say which of the earlier tests are to be updated."""
    return _Demand(overrides=tests_to_update(context.request))


def outline_change(context: Context) -> str:
    """Does what `intake` does, and tells product the names that the change brings, which a blind test has to use.

    The criteria are to come from the request, so the change itself is shown only if there is none.
    """
    assert context.given is not None
    versions = {path: (original(context, path), _changed(context, path)) for path in context.given.files}
    lines = []
    for path, (before, now) in versions.items():
        is_gone = context.given.files[path] is None
        lines.append(f"- {path} ({'deleted' if is_gone else 'new' if before is None else 'changed'})")
        if now and (grammar := grammar_of(context, path)) and not is_test_file(context, path):
            known = signatures(grammar, before or "")
            lines += [f"    {line}" for line in signatures(grammar, now) if line not in known]
    more = ["and more"] * (len(lines) > _MOST_LINES)
    outline = [
        intake(context),
        "The change touches these files, and brings these definitions:",
        *lines[:_MOST_LINES],
        *more,
    ]
    if not context.request:
        diff = "\n".join(
            line
            for path, (before, now) in versions.items()
            for line in difflib.unified_diff(
                (before or "").splitlines(), (now or "").splitlines(), path, path, lineterm=""
            )
        )
        outline += ["There is no request, so read what is meant off the change itself:", diff[:_LONGEST_DIFF]]
        outline += ["The rest of it is too long to show."] * (len(diff) > _LONGEST_DIFF)
    return "\n".join(outline)


def _changed(context: Context, path: str) -> str | None:
    try:
        return context.read(path, version=context.given)
    except Mistake:
        return None
