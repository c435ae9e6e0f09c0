"""Tokens for one accepted module, and how many of the prompt tokens a provider could take from its cache."""

from collections.abc import Iterator
from pathlib import Path

from . import login, ways
from .counting import Count, count
from .endpoint import Endpoint
from .figures import Figure
from .processes import Child
from .repository import make_repository


def measure(scratch: Path) -> Iterator[Figure]:
    counts: dict[str, Count] = {}
    with Child() as child:
        for name, tools in (("text dialect", False), ("native dialect", True)):
            with Endpoint(login.software, tools=tools) as endpoint:
                child(ways.ours, login.REQUEST, endpoint.url, out=scratch / "out")
            counts[name] = count(endpoint.exchanges)
        with Endpoint(login.exploring) as endpoint:
            child(ways.ours, login.REQUEST, endpoint.url, out=scratch / "out", repo=make_repository(scratch, 50))
        explored = count(endpoint.exchanges)
        for name, way in (("stock crewAI", ways.stock), ("bare loop", ways.bare)):
            with Endpoint(login.prose, peers=True) as endpoint:
                child(way, login.REQUEST, endpoint.url)
            counts[name] = count(endpoint.exchanges)

    for name, each in counts.items():
        detail = f"{each.prompt:,} prompt and {each.completion:,} completion in {each.calls} calls"
        target = ("<", 6000) if name == "text dialect" else None
        yield Figure(f"tokens for one module, {name}", each.total, "{:,.0f}", target, detail)
    for name, each in (counts | {"native dialect, exploring a repository": explored}).items():
        detail, goal = f"{each.repeated:,} of {each.prompt:,}", (">", 0.6) if "dialect" in name else None
        yield Figure(f"repeated prefix, {name}", each.repeated / each.prompt, "{:.0%}", goal, detail)
