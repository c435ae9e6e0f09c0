"""The spec as checks read it. They also serve crews that have none, and then find nothing here."""

from typing import Any

from crewboard import Context

from ._python import definitions, original, tree_of

REQUEST_EXAMPLES = "tests/test_request_examples.py"


def spec_of(context: Context) -> dict[str, Any]:
    return (context.authority and context.authority.data) or {}


def modules_of(context: Context) -> dict[str, str]:
    """Path to skeleton, for the work item at hand."""
    item = context.item if isinstance(context.item, dict) else {}
    modules = spec_of(context).get("modules", ())
    return {
        each["path"]: each["skeleton"] for each in modules if "code" not in item or f"/{each['path']}" in item["code"]
    }


def criteria_of(context: Context) -> list[dict[str, Any]]:
    """Those of the work item at hand."""
    item = context.item if isinstance(context.item, dict) else {}
    criteria = spec_of(context).get("criteria", ())
    return [each for each in criteria if "criteria" not in item or each["id"] in item["criteria"].split(", ")]


def is_overridden(context: Context, test: str) -> bool:
    """Whether the spec says that this earlier test is now wrong. It has no such say over this request's examples."""
    plain = test.partition("[")[0]
    if not any(each in (test, plain) or plain.endswith(f"::{each}") for each in spec_of(context).get("overrides", ())):
        return False
    path, _, name = plain.partition("::")
    return path != REQUEST_EXAMPLES or name in dict(definitions(tree_of(original(context, path) or "")))
