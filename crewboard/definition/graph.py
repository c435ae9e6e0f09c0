"""How a crew's tasks bear on each other: what each sees, and whether they fit together."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath, PureWindowsPath

from .conditions import mentions
from .crew import Crew, Task
from .diagnostics import Diagnostics, quoted, suggestion
from .values import PLACEHOLDER, Table, listed, locate, texts

MOST_CYCLES = 10


def connect(tasks: Mapping[str, Task], written: Mapping[str, Table], diagnostics: Diagnostics) -> dict[str, Task]:
    """Return the tasks with their whole `context`, and report unknown names, cycles and clashes over files."""
    connected: dict[str, Task] = {}
    for name, task in tasks.items():
        links = _Links(task, written, tasks, diagnostics)
        seen = list(connected) if written[name].get("context") is None else links.named("context", task.context)
        seen += links.named("reviews", task.reviews) + links.of_condition() + links.of_fan_out()
        links.of_checks()
        connected[name] = task.model_copy(update={"context": tuple(dict.fromkeys(seen))})
    _refuse_cycles(connected, written, diagnostics)
    _refuse_clashes(connected, written, diagnostics)
    return connected


class _Links:
    def __init__(
        self, task: Task, written: Mapping[str, Table], tasks: Mapping[str, Task], diagnostics: Diagnostics
    ) -> None:
        self.task, self.tasks, self.diagnostics = task, tasks, diagnostics
        self.written, self.all_written = written[task.name], written

    def mistake(self, key: str, message: str, about: str = "") -> None:
        exact = (text.place for text in texts(listed(self.written.get(key))) if text == about)
        place = next(exact, locate(self.written, key))
        if place.path != self.written.place.path and ".py" not in (place.path.suffix, self.written.place.path.suffix):
            message += f" (the key is inherited at {self.written.place}; override it there, or write `{key}: null`)"
        self.diagnostics.mistake(place, f"task `{self.task.name}`: {message}")

    def named(self, key: str, names: tuple[str, ...], label: str = "") -> list[str]:
        others = [name for name in self.tasks if name != self.task.name]
        for name in names:
            if name == self.task.name:
                self.mistake(key, f"`{label or key}` names the task itself, which makes a cycle", name)
            elif name not in others:
                self.mistake(key, f"unknown task {quoted(name)} in `{label or key}`{suggestion(name, others)}", name)
        return [name for name in names if name in others]

    def of_checks(self) -> None:
        self.named("checks", tuple(check.against for check in self.task.checks if check.against), "against")

    def of_condition(self) -> list[str]:
        try:
            names = mentions(self.task.when) if self.task.when else {}
        except ValueError as error:
            self.mistake("when", f"`when` {error}")
            return []
        spelled = {name.replace("-", "_"): name for name in self.tasks}
        sources = []
        for name, fields in names.items():
            if name == "item" and self.task.for_each:
                continue
            if name in spelled or fields:
                for source in self.named("when", (spelled.get(name, name),)):
                    sources.append(source)
                    for field in sorted(fields):
                        self.field("when", source, field)
        return sources

    def of_fan_out(self) -> list[str]:
        if not self.task.for_each:
            for key in ("description", "small_brief", "expected_output", "writes", "output_file"):
                for text in texts(self.written.get(key)):
                    if any(name.startswith("item.") for name in PLACEHOLDER.findall(text)):
                        self.mistake(key, f"`{key}` uses a field of {{item}}, but the task has no `for_each`")
            return []
        source, _, field = self.task.for_each.partition(".")
        if not field:
            self.mistake("for_each", "`for_each` should be `task.field`: a list in that task's typed answer")
            return []
        if self.task.output_file and "{item" not in self.task.output_file:
            self.mistake("output_file", "all items would share one `output_file`; put {item} or {item.FIELD} in it")
        sources = self.named("for_each", (source,))
        if sources:
            self.field("for_each", source, field.split(".")[0])
        return sources

    def field(self, key: str, source: str, field: str) -> None:
        task = self.tasks[source]
        if task.for_each:
            self.mistake(key, f"`{key}` reads `{source}.{field}`, but `{source}` has one answer for each of its items")
        elif not any(self.all_written[source].get(typed) for typed in ("output", "schema", "reviews")):
            self.mistake(key, f"`{key}` reads `{source}.{field}`, but `{source}` has no `schema` or `output`")
        properties = (task.json_schema or {}).get("properties")
        if isinstance(properties, dict) and field not in {*properties, *(k.replace("-", "_") for k in properties)}:
            self.mistake(key, f"the schema of `{source}` has no field `{field}`{suggestion(field, properties)}")


def _refuse_cycles(tasks: Mapping[str, Task], written: Mapping[str, Table], diagnostics: Diagnostics) -> None:
    waits = {name: list(task.context) for name, task in tasks.items()}
    for _ in range(MOST_CYCLES):
        try:
            TopologicalSorter(waits).prepare()
            return
        except CycleError as error:
            cycle = error.args[1][:0:-1]
        start = cycle.index(min(cycle, key=list(tasks).index))
        cycle = cycle[start:] + cycle[: start + 1]
        implied = [name for name in cycle[1:-1] if written[name].get("context") is None]
        tip = f"; `{implied[0]}` has no `context`, so it waits for all earlier tasks" if implied else ""
        place = locate(written[cycle[0]], "context" if "context" in written[cycle[0]] else "reviews")
        diagnostics.mistake(place, f"tasks wait for each other in a cycle: {' -> '.join(cycle)}{tip}")
        waits[cycle[0]] = []


def _refuse_clashes(tasks: Mapping[str, Task], written: Mapping[str, Table], diagnostics: Diagnostics) -> None:
    owners: dict[str, str] = {}
    for name, task in tasks.items():
        for key, path in _claims(task):
            place, parts = locate(written[name], key), PurePosixPath(path).parts
            rooted = key == "output_file" and path.startswith("/")
            if ".." in parts or rooted or path.startswith("~/") or PureWindowsPath(path).drive:
                diagnostics.mistake(place, f"task `{name}`: `{key}` leaves the workspace: {quoted(path)}")
            elif not path or (key == "output_file" and (not parts or path.endswith("/"))):
                diagnostics.mistake(place, f"task `{name}`: `{key}` should name a file, not {quoted(path)}")
            elif not (path.startswith("!") or task.fills_in) and (owner := owners.setdefault(path, name)) != name:
                message = f"{quoted(path)} is already task `{owner}`'s; each path has one owner"
                diagnostics.mistake(place, f"task `{name}`: {message}")


def _claims(task: Task) -> Iterator[tuple[str, str]]:
    yield from (("writes", pattern) for pattern in task.writes)
    if task.output_file is not None:
        yield "output_file", task.output_file


def mermaid(crew: Crew) -> str:
    """Draw the crew as a Mermaid flowchart: solid arrows carry context, dotted ones objections."""
    ids = {name: f"t{index}" for index, name in enumerate(crew.tasks)}
    lines = ["flowchart LR"]
    for name, task in crew.tasks.items():
        notes = [task.agent or ("given" if task.given else "computed"), task.when and f"when {task.when}"]
        notes += [task.for_each and f"for each {task.for_each}", "needs approval" if task.approval else None]
        lines.append(f'    {ids[name]}["{"<br/>".join(_label(note) for note in (name, *notes) if note)}"]')
    for name, task in crew.tasks.items():
        lines += [f"    {ids[other]} --> {ids[name]}" for other in task.context]
        lines += [f"    {ids[name]} -. reviews .-> {ids[other]}" for other in task.reviews]
        checked = dict.fromkeys(check.against for check in task.checks if check.against)
        lines += [f"    {ids[name]} -. checks .-> {ids[other]}" for other in checked]
    return "\n".join(lines)


def _label(text: object) -> str:
    return "".join(f"#{ord(letter)};" if letter in '"#<>&`' else letter for letter in " ".join(str(text).split()))
