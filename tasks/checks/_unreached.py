"""The changed lines that no test runs."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from crewboard import Context, TestRun

from ._choosing_faults import changed_sources


def unreached_lines(context: Context, runs: Sequence[TestRun], noticed: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield a point of attention for each file. `noticed` are the places of faults that were caught, and so ran."""
    sources = list(changed_sources(context))
    reaches = [run.reach for run in runs if run.reach]
    measured = [
        path for path in sources if path.endswith(".py") and len(reaches) == sum(bool(run.cases) for run in runs)
    ]
    unseen = ", unless in a process that a test starts" * any(reach.elsewhere for reach in reaches)
    for path in measured if reaches else ():
        known = [reach.lines[path] for reach in reaches if path in reach.lines]
        idle = {line for lines in known for line in lines} - {line for lines in known for line in lines if lines[line]}
        if not known and not any(place.startswith(f"{path}:") for place in noticed):
            yield "untested lines", f"no test imports {path}{unseen}"
        elif lines := sorted(line for line in idle if f"{path}:{line}" not in noticed):
            yield "untested lines", f"no test runs {path}:{_ranges(lines)}{unseen}"
    if others := [path for path in sources if path not in measured]:
        yield "not run", f"which changed lines the tests run was not measured for {', '.join(others[:3])}"


def _ranges(lines: list[int]) -> str:
    stretches = [[line for _, line in each] for _, each in groupby(enumerate(lines), lambda pair: pair[1] - pair[0])]
    return ", ".join(f"{each[0]}-{each[-1]}" if each[1:] else str(each[0]) for each in stretches)
