"""What a provider's prompt cache saves on a change to a repository that takes thirty model calls."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import crewboard
from crewboard.testing import tool_call

from .figures import Figure, require
from .providers import PROVIDERS, Provider
from .repository import make_repository

STEPS = 30
REQUEST = "add largest_amount(rows) to app/part0/unit0.py"
_PATH, _TEST_PATH = "app/part0/unit0.py", "tests/test_largest.py"
_SPEC = {"goal": REQUEST, "files": [_PATH], "criteria": [{"text": "It returns the largest amount among the rows"}]}
_FUNCTION = '''def largest_amount(rows: list[dict[str, int]]) -> int:
    """Return the largest amount."""
    return max(row["amount"] for row in rows)


def total_0_0('''
_TEST = """from app.part0.unit0 import largest_amount


def test_c1_the_largest_amount_is_returned():
    assert largest_amount([{"amount": 2}, {"amount": 7}, {"amount": 3}]) == 7
"""


def script() -> dict[str, list[Any]]:
    """Return the replies: 3 for the spec, 15 for the code, 7 for the tests and 5 for the review."""

    def reads(first: int, count: int) -> list[Any]:
        return [tool_call("read_file", path=f"app/part0/unit{unit}.py") for unit in range(first, first + count)]

    def shell(command: str) -> Any:
        return tool_call("shell", command=command)

    edit = tool_call("edit_file", path=_PATH, old="def total_0_0(", new=_FUNCTION)
    write = tool_call("write_file", path=_TEST_PATH, content=_TEST)
    checks = [shell("python -m pytest -q"), shell(f"head -20 {_PATH}")]
    return {
        "spec": [*reads(0, 2), tool_call("submit", **_SPEC)],
        "code": [shell("grep -rn 'def total_1' app"), *reads(0, 10), edit, *checks, tool_call("submit")],
        "tests": [*reads(0, 4), shell("cat tests/*.py"), write, tool_call("submit")],
        "review": [*reads(0, 2), *checks, tool_call("submit", objections=[])],
    }


def usage_of(kind: type[Provider], repository: Path, *, caches: bool) -> dict[str, Any]:
    with kind(script(), caches=caches) as provider:
        settings = {"addresses": {kind.name: provider.url}, "api_key": "a-key-for-the-imitation"}
        model, out = f"{kind.name}/{kind.listed[0]}", Path(os.environ["CREW_HOME"], "runs")
        result = crewboard.kickoff(REQUEST, repo=repository, model=model, settings=settings, out=out)
    require(result.status == "accepted", f"the run on {model} was {result.status}: {result.reason}")
    require(not provider.refusals, f"{kind.name} refused a request: {provider.refusals[:1]}")
    require(result.usage["calls"] == STEPS, f"the run on {model} took {result.usage['calls']} calls")
    return result.usage


def measure(scratch: Path) -> Iterator[Figure]:
    repository = make_repository(scratch, 50)
    for kind in PROVIDERS.values():
        cached, plain = (usage_of(kind, repository, caches=caches) for caches in (True, False))
        model, read, prompt = f"{kind.name}/{kind.listed[0]}", cached["cached_tokens"], cached["prompt_tokens"]
        detail = f"{read:,} of {prompt:,}"
        yield Figure(f"input tokens read from the cache, {model}", read / prompt, "{:.0%}", (">=", 0.8), detail)
        detail = f"${cached['cost']:.3f} and ${plain['cost']:.3f}"
        yield Figure(f"cost, cached / uncached, {model}", cached["cost"] / plain["cost"], "{:.0%}", ("<=", 0.4), detail)
