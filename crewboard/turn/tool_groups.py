"""Which of its tools a turn is offered at a time, and under which names."""

from collections.abc import Sequence
from dataclasses import replace

from ..errors import Mistake
from .signature import Tool, as_tool, wire_name

MOST_AT_ONCE = 8
MOST_WHEN_CACHED = 100
"""The limit is higher with a prefix cache, since opening a group loses the cached prefix.

That costs more than the group's tools do. OpenAI takes 128 tools in all.
"""
ALWAYS_OFFERED = ("files", "board", "slots", "recall")
UNGROUPED = "general"


def by_name(tools: Sequence[Tool]) -> dict[str, Tool]:
    """Map the tools by name, and keep those of different groups that share one, such as `read_file`.

    A group that is always offered keeps the plain name, or else the first does. The others get their group's before it.
    """
    plain_name_groups: dict[str, str] = {}
    for tool in sorted(tools, key=lambda each: each.traits.group not in ALWAYS_OFFERED):
        plain_name_groups.setdefault(tool.name, tool.traits.group)
    named = {}
    for tool in tools:
        group = tool.traits.group
        name = tool.name if plain_name_groups[tool.name] == group else wire_name(f"{group or UNGROUPED}_{tool.name}")
        named[name] = replace(tool, name=name)
    return named


class Groups:
    """Up to `most` tools are all offered. More are listed by group, and offered once their group is opened."""

    def __init__(self, tools: Sequence[Tool], most: int = MOST_AT_ONCE) -> None:
        self._tools = tools
        counted = [tool for tool in tools if tool.traits.group not in ALWAYS_OFFERED]
        self._groups: dict[str, list[str]] = {}
        for tool in counted if len(counted) > most else ():
            self._groups.setdefault(tool.traits.group or UNGROUPED, []).append(tool.name)
        self._closed = {name for names in self._groups.values() for name in names}
        opener = replace(as_tool(self.open_tools), rerun=True)
        listing = "".join(f"\n- {group}: {', '.join(names)}" for group, names in self._groups.items())
        self.openers = [replace(opener, description=opener.description + listing)] if self._groups else []

    def offered(self) -> list[Tool]:
        return [tool for tool in self._tools if tool.name not in self._closed] + (self.openers if self._closed else [])

    def open_tools(self, group: str) -> str:
        """Make a group of further tools available. Open only a group that you need:"""
        if group not in self._groups:
            raise Mistake(f"there is no group {group!r}. The groups: {', '.join(self._groups)}.")
        self._closed -= set(self._groups[group])
        return f"You can now call: {', '.join(self._groups[group])}."
