"""What a large repository adds to a run of the software crew, in time and in prompt."""

from collections.abc import Iterator
from pathlib import Path

from . import login, ways
from .counting import count
from .endpoint import Endpoint
from .figures import Figure
from .processes import run

SIZES = (5, 500, 5000)
_FUNCTION = '''
def total_{unit}_{n}(rows: list[dict[str, int]], floor: int = {n}) -> int:
    """The sum of the amounts above the floor."""
    amounts = [row["amount"] for row in rows]
    return sum(amount for amount in amounts if amount > floor)

'''
_TEST = """from app.part0.unit0 import total_0_0


def test_total():
    assert total_0_0([{"amount": 2}]) == 2
"""


def make_repository(scratch: Path, files: int) -> Path:
    """Modules of 2 kB, fifty to a folder, and the same one test at any size: its suite's time is not ours."""
    root = scratch / f"repository-{files}"
    contents = {"pytest.ini": "[pytest]\npythonpath = .\ntestpaths = tests\n", "tests/test_total.py": _TEST}
    for unit in range(files - len(contents)):
        contents[f"app/part{unit // 50}/unit{unit}.py"] = "".join(_FUNCTION.format(unit=unit, n=n) for n in range(8))
    for path, text in contents.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, "utf-8")
    return root


def measure(scratch: Path) -> Iterator[Figure]:
    runs, prompts = [], []
    for size in SIZES:
        with Endpoint(login.software) as endpoint:
            words = [*ways.command("ours", login.REQUEST, endpoint.url), "--repo", make_repository(scratch, size)]
            runs.append(run(words, scratch))
        prompts.append(endpoint.exchanges)
    tiny, medium, large = runs
    detail = f"{large.wall:.1f} s, and {tiny.wall:.1f} s with 5 files; CPU {large.cpu:.1f} s and {tiny.cpu:.1f} s"
    yield Figure("wall time that 5,000 files add", large.wall - tiny.wall, "{:.1f} s", ("<", 5), detail)
    few, many = (count(exchanges).prompt for exchanges in prompts[1:])
    yield Figure("prompt tokens, 5,000 files / 500", many / few, "{:.3f}×", ("<=", 1), f"{many:,} and {few:,}")
    detail = f"{large.cpu:.1f} s and {medium.cpu:.1f} s, start-up included"
    yield Figure("CPU, 5,000 files / 500", large.cpu / medium.cpu, target=("<=", 12), detail=detail)
    detail = f"{large.memory / 1e6:.0f} MB and {medium.memory / 1e6:.0f} MB resident"
    yield Figure("memory, 5,000 files / 500", large.memory / medium.memory, target=("<=", 12), detail=detail)
