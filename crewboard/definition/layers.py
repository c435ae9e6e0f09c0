"""Applies `use:`: what is taken from a library lies underneath, and is overridden key by key."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from .crewai_aliases import Kind, in_our_keys
from .diagnostics import Diagnostics, quoted, suggestion
from .documents import read_table
from .forms import CrewForm, keys
from .library import YAML_SUFFIXES, Library
from .values import Table, Text, listed, shown

MAX_CHAIN = 16

_MERGED = ("limits", "inputs", "prices", "mcpServers", "tool_settings")


class Broken(Table):
    """An entry whose `use:` was not found. That is reported once; the keys that it lacks as a result are not."""


def over(upper: Table, lower: Table) -> Table:
    merged = (Broken if Broken in (type(upper), type(lower)) else Table)(upper.place, lower)
    if "description" in upper or "expected_output" in upper:
        merged.pop("small_brief", None)  # Or a small model would still be set the old task.
    for key, value in upper.items():
        if key in _MERGED and isinstance(value, Table) and isinstance(below := lower.get(key), Table):
            value = Table(value.place, {**below.without(*value), **value})
        merged.put(key, value)
    return merged


def is_scaffolding(key: Text) -> bool:
    """Tell whether a key is there only to hold anchors, or for an editor."""
    return key.startswith(("x-", ".", "_", "$")) or key.holds_anchor


class Layers:
    def __init__(self, library: Library, diagnostics: Diagnostics) -> None:
        self.library, self.diagnostics = library, diagnostics
        self._read = cache(lambda path: read_table(path, diagnostics))

    def crew(self, written: Table, chain: tuple[Path, ...]) -> Table:
        """Apply every `use:`, and return the crew with `agents` and `tasks` as tables. A removed agent is None."""
        spare = [key for key in written if key not in keys(CrewForm) and is_scaffolding(written.key(key))]
        table = in_our_keys(written.without(*spare), "crew", "the crew", self.diagnostics)
        self._inline(table, "mcpServers")
        below = Table(table.place)
        if table.get("use") is not None:
            if (path := self._find("crew", table, "the crew", chain)) is None:
                self.diagnostics.settle()
            else:
                below = self.crew(self._read(path), (*chain, path)).without("name", "description")
        crew = over(table.without("use"), below)
        for kind in ("agent", "task"):
            self._respell_section(table, f"{kind}s")
        tasks = self._section("task", table, below)
        agents = self._section("agent", table, below)
        for name in [name for name, task in tasks.items() if task is None]:
            self._forget(name, tasks, crew, table.place.path)
        for task in tasks.values():
            for name in (task.get("agent"), *listed(task.get("coworkers"))):
                if isinstance(name, Text) and name not in agents and (agent := self.agent(name)) is not None:
                    agents[name] = agent
        crew.put(table.key("agents"), agents)
        crew.put(table.key("tasks"), tasks)
        return crew

    def agent(self, name: str) -> Table | None:
        """Return the library's agent of this name."""
        path = self.library.entry("agents", name)
        return self._entry("agent", self._read(path), f"agent `{name}`", (path,)) if path else None

    def _respell_section(self, table: Table, section: str) -> None:
        """Read `task:` as `tasks:`, so that the one slip does not bring a flood of others."""
        for key in [key for key in table if key not in keys(CrewForm) and section not in table]:
            if suggestion(key, keys(CrewForm)).endswith(f"`{section}`?"):
                table[Text(section, table.key(key).place)] = table[key]

    def _section(self, kind: Kind, table: Table, below: Table) -> Table:
        inherited = below.get(f"{kind}s", {})
        section = Table(table.key(f"{kind}s").place, inherited)
        for name, value in self._by_name(kind, table).items():
            subject = f"{kind} `{name}`"
            place = name.place if isinstance(name, Text) else section.place
            if value is None:
                if name not in inherited and (kind, name) != ("agent", "arbiter"):
                    tip = f", and there is none to remove{suggestion(name, inherited)}" if inherited else ""
                    self.diagnostics.mistake(place, f"{subject} is empty{tip}")
                    section[name] = Broken(place)
                else:
                    section[name] = None
                continue
            if isinstance(value, Text):
                value = Table(place, {"use": value})
            if not isinstance(value, Table):
                self.diagnostics.mistake(place, f"{subject} should be `key: value` pairs, not a list")
                value = Broken(place)
            entry = self._entry(kind, value, subject, ())
            lower = inherited.get(name)
            if lower is None and kind == "agent" and "role" not in entry:
                lower = self.agent(name)
            section[name] = over(entry, lower or Table(place))
            section[name].place = place
        return section

    def _by_name(self, kind: Kind, table: Table) -> Table:
        """Return the entries of a section, which may also be a list of names, or of entries that have a `name`."""
        written, place = table.get(f"{kind}s"), table.key(f"{kind}s").place
        if isinstance(written, Table):
            return written.without(*(key for key in written if key.startswith((".", "x-"))))
        named = Table(place)
        for entry in listed(written):
            name = entry.get("name") if isinstance(entry, Table) else entry
            if not isinstance(name, Text):
                self.diagnostics.mistake(getattr(entry, "place", place), f"each {kind} in a list needs a `name`")
            elif name in named:
                self.diagnostics.mistake(name.place, f"duplicate {kind} {quoted(name)}")
            else:
                named[name] = entry.without("name") if isinstance(entry, Table) else entry
        return named

    def _entry(self, kind: Kind, written: Table, subject: str, chain: tuple[Path, ...]) -> Table:
        if isinstance(written, Broken):
            return written
        table = in_our_keys(written, kind, subject, self.diagnostics)
        self._inline(table, "schema")
        if table.get("use") is None:
            return table
        if (path := self._find(kind, table, subject, chain)) is None:
            return Broken(table.place, table.without("use"))
        return over(table.without("use"), self._entry(kind, self._read(path), subject, (*chain, path)))

    def _find(self, kind: Kind, table: Table, subject: str, chain: tuple[Path, ...]) -> Path | None:
        name, place, folder = table["use"], table.key("use").place, f"{kind}s"
        if not isinstance(name, str):
            self.diagnostics.mistake(place, f"{subject}: `use` should be the name of one {kind}")
            return None
        if name.endswith(YAML_SUFFIXES):
            path = next((path.resolve() for path in self.library.path(name, place) if path.is_file()), None)
        else:
            path = self.library.entry(folder, name, skip=chain) or self.library.entry(folder, name)
        if path is None:
            tip = suggestion(name, self.library.entries(folder))
            self.diagnostics.mistake(place, f"{subject}: there is no {kind} {quoted(name)} to use{tip}")
        elif path in chain:
            self.diagnostics.mistake(place, f"`use` makes a cycle: {' -> '.join(map(shown, (*chain, path)))}")
        elif len(chain) >= MAX_CHAIN:
            self.diagnostics.mistake(place, f"`use` goes too deep: the limit is {MAX_CHAIN} files")
        else:
            return path
        return None

    def _inline(self, table: Table, key: str) -> None:
        """Replace the name of a file by what it holds."""
        if isinstance(name := table.get(key), Text) and name.endswith((*YAML_SUFFIXES, ".json", ".jsonc")):
            path = next((path for path in self.library.path(name, name.place) if path.is_file()), None)
            if path is None:
                self.diagnostics.mistake(name.place, f"`{key}`: there is no file {quoted(name)}")
            content = self._read(path.resolve()) if path else {}
            table[key] = content.get(key, content) or None

    def _forget(self, removed: str, tasks: Table, crew: Table, remover: Path) -> None:
        """Take a removed task out of what was inherited. Where the remover itself still names it, that is a mistake."""

        def stale(name: Any) -> bool:
            return isinstance(name, Text) and name == removed and name.place.path != remover

        del tasks[removed]
        if stale(crew.get("authority")):
            del crew["authority"]
        for name, task in tasks.items():
            if task is None:
                continue
            when = task.get("when")
            if isinstance(when, Text) and when.place.path != remover and removed in re.findall(r"\w+(?=\.)", when):
                del task["when"]
            if task.get("context") is not None:
                task["context"] = [other for other in listed(task["context"]) if not stale(other)]
            # A review of nothing is not a review, so its last subject stays to be reported.
            if kept := [other for other in listed(task.get("reviews")) if not stale(other)]:
                task["reviews"] = kept
            checks = listed(task.get("checks"))
            kept = [check for check in checks if not (isinstance(check, Table) and stale(check.get("against")))]
            if len(kept) < len(checks):
                task["checks"] = kept
                self.diagnostics.notice(f"checks against the removed task `{removed}` are left out", f"task `{name}`")
