"""This module finds and fills in the `{names}` in a crew's texts."""

from collections.abc import Collection, Iterator, Mapping

from ..errors import UsageError
from .conditions import mentions
from .crew import Crew
from .diagnostics import Diagnostics, Flaw, InvalidCrew, closest
from .values import PLACEHOLDER, Place, texts


def fill(text: str, values: Mapping[str, str]) -> str:
    """Put in the values of known `{names}`. What is put in is not looked at again."""
    return PLACEHOLDER.sub(lambda found: str(values[found[1]]) if found[1] in values else found[0], text)


def needed_inputs(crew: Crew) -> dict[str, str]:
    """Map each name that the crew uses and has no default for to the first agent or task that uses it."""
    needed: dict[str, str] = {}
    for name, user in _uses(crew):
        if name not in crew.inputs and "." not in name:
            needed.setdefault(name, user)
    return needed


def require_inputs(crew: Crew, values: Mapping[str, str]) -> None:
    """Raise a `UsageError` for the needed inputs that are not given, or a misspelt one. A blank request is none."""
    given = {name for name, value in values.items() if name != "request" or (value and value.strip())}
    needed = needed_inputs(crew)
    missing = {name: user for name, user in needed.items() if name not in given}
    used = {name for name, _ in _uses(crew)}
    spare = given - used - {"request"}
    if not missing:
        # An input that nothing uses is harmless, unless it was meant to replace a default.
        for name in sorted(spare - set(crew.inputs)):
            if near := closest(name, (used & set(crew.inputs)) - given, cutoff=0.85):
                raise UsageError(f"the crew has no input `{name}`; did you mean `{near}`?")
        return
    places = _places(crew, missing)
    flaws = []
    for name, user in missing.items():
        what = "no request was given" if name == "request" else f"the input `{name}` is missing"
        tip = f"; did you mean it by `{near}`?" if (near := closest(name, spare)) else ""
        if name != "request" and not tip and (near := closest(name, (given | set(crew.inputs)) - spare)):
            tip = f"; did you mean `{{{near}}}`?"
        flaws.append(Flaw(places.get(name), f"{user} uses {{{name}}}, but {what}{tip}"))
    words = ['"what you want done"'] if "request" in missing else []
    words += [f"--input {name}=..." for name in missing if name != "request"]
    default = "" if list(missing) == ["request"] else ", or give a default under `inputs:` in the crew file"
    raise InvalidCrew(flaws, f"add {' '.join(words)} to the command{default}")


def _uses(crew: Crew) -> Iterator[tuple[str, str]]:
    """Yield each input that the crew uses, with who uses it.

    Commands are left out: their braces are mostly the shell's or Python's.
    """
    tasks = {name.replace("-", "_") for name in crew.tasks}
    defaults = {name.replace("-", "_"): name for name in crew.inputs}
    for task in crew.tasks.values():
        known = {"item"} if task.for_each else set()
        written = "\n".join(
            (task.description, task.small_brief, task.expected_output, task.output_file or "", *task.writes)
        )
        names = PLACEHOLDER.findall(written)
        if task.when:
            names += [defaults.get(name, name) for name in mentions(task.when) if name not in {*tasks, "repo"}]
        yield from ((name, f"task `{task.name}`") for name in names if name not in known)
    yield from ((name, "the project's call of input()") for name in (crew.project.asked if crew.project else ()))
    for agent in crew.agents.values():
        own = [task for task in crew.tasks.values() if agent.name in (task.agent, *task.coworkers)]
        if own or agent.name == "arbiter":
            known = {"item"} if own and all(task.for_each for task in own) else set()
            names = PLACEHOLDER.findall("\n".join((agent.role, agent.goal, agent.backstory)))
            yield from ((name, f"agent `{agent.name}`") for name in names if name not in known)


def _places(crew: Crew, names: Collection[str]) -> dict[str, Place]:
    """Find where each input is first used. A `Crew` does not carry line numbers, so its files are read again."""
    from .decoding import read_text
    from .sources import open_source

    if crew.source is None:
        return {}
    places: dict[str, Place] = {}
    diagnostics = Diagnostics()
    try:
        table = open_source(crew.source, diagnostics).table
        for text in texts([table.get("tasks"), table.get("agents")]):
            for name in names:
                if name not in places and f"{{{name}}}" in text:
                    lines = read_text(text.place.path, diagnostics).split("\n")[max(text.place.line - 1, 0) :]
                    below = next((index for index, line in enumerate(lines) if f"{{{name}}}" in line), 0)
                    places[name] = Place(text.place.path, text.place.line + below)
    except UsageError:
        return {}
    return places
