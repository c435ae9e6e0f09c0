"""The spec as checks read it. They also serve crews that have none, and then find nothing here."""

import re
from typing import Any

from crewboard import Context

from ._files import original
from ._request import tests_to_update
from ._test_ids import file_of, is_meant_by, without_parameters

REQUEST_EXAMPLES = "tests/test_request_examples.py"


def spec_of(context: Context) -> dict[str, Any]:
    return (context.authority and context.authority.data) or {}


def kind_of(context: Context) -> str:
    return str(spec_of(context).get("kind", "feature"))


def files_of(context: Context) -> list[str]:
    """List all the paths that the spec names. One may be a folder or a pattern."""
    spec = spec_of(context)
    return [*(each["path"] for each in spec.get("modules", ())), *spec.get("files", ())]


def modules_of(context: Context) -> dict[str, str]:
    """Map each path to its skeleton, for the work item at hand."""
    item = context.item if isinstance(context.item, dict) else {}
    own = [pattern.replace("\\", "") for pattern in item.get("code", ())]
    modules = spec_of(context).get("modules", ())
    return {each["path"]: each["skeleton"] for each in modules if not own or f"/{each['path']}" in own}


def tests_of_other_parts(context: Context) -> set[str]:
    others = [part for part in spec_of(context).get("parts", ()) if context.item and part != context.item]
    return {pattern.replace("\\", "").removeprefix("/") for part in others for pattern in part["tests"]}


def criteria_of(context: Context) -> list[dict[str, Any]]:
    """List the criteria of the work item at hand that are for a test to prove."""
    item = context.item if isinstance(context.item, dict) else {}
    criteria = [each for each in spec_of(context).get("criteria", ()) if each.get("proof", "test") == "test"]
    return [each for each in criteria if "criteria" not in item or each["id"] in item["criteria"].split(", ")]


def what_was_asked(context: Context) -> str:
    """Return the prose of the request and the spec."""
    spec = spec_of(context)
    criteria = [each["text"] for each in spec.get("criteria", ())]
    said = [spec.get("goal", ""), *criteria, *spec.get("constraints", ()), *spec.get("assumptions", ())]
    return "\n".join([context.request, *said])


def is_overridden(context: Context, test: str) -> bool:
    """Tell whether the spec, or in a crew without one the request, says that this earlier test is now wrong.

    Neither has a say over this request's examples.
    """
    overrides = spec_of(context).get("overrides", ()) if context.authority else tests_to_update(context.request)
    # To override one of a test's cases is to let its source change.
    if not any(is_meant_by(test, each) or test == without_parameters(each) for each in overrides):
        return False
    name = re.escape(without_parameters(test).rpartition("::")[2])
    return file_of(test) != REQUEST_EXAMPLES or bool(
        re.search(rf"def {name}\(", original(context, REQUEST_EXAMPLES) or "")
    )
