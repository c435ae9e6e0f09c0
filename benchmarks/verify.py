"""What `crew verify --no-model` costs on a change of 20 lines to a real package, which pip downloads.

Runs of the whole suite are counted from outside, by a test that has nothing to do with the change.
"""

import json
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from crewboard.board.messages import CheckResult
from crewboard.board.views import recorded_baseline
from crewboard.report import open_board

from .figures import Figure, require
from .processes import CREW
from .suite_runs import UNRELATED_TEST, counting_suite_runs

_PACKAGE = "more-itertools==10.5.0"
_CODE = '''

def runs_between(iterable, low, high, min_length=1):
    """Yield each run of at least *min_length* neighbouring items from *low* to *high*."""
    if low > high:
        raise ValueError('low must not exceed high')
    if min_length < 1:
        raise ValueError('min_length must be at least 1')
    run = []
    for item in iterable:
        if low <= item and item <= high:
            run.append(item)
            continue
        if len(run) >= min_length:
            yield tuple(run)
        run = []
    if len(run) >= min_length:
        yield tuple(run)
'''
# This line of the package is one that many of its own tests run.
_OLD, _NEW = "    return list(islice(iterable, n))\n", "    taken = islice(iterable, n)\n    return list(taken)\n"
_TESTS = """

class RunsBetweenTests(TestCase):
    def test_runs(self):
        found = mi.more.runs_between([1, 5, 6, 9, 4], 4, 6)
        self.assertEqual(list(found), [(5, 6), (4,)])

    def test_short_runs_are_left_out(self):
        found = mi.more.runs_between([5, 9, 5, 6, 9, 4], 4, 6, min_length=2)
        self.assertEqual(list(found), [(5, 6)])

    def test_bad_bounds(self):
        self.assertRaises(ValueError, list, mi.more.runs_between([], 2, 1))
"""
_SHARES = {"medium": 1, "low": 1 / 3}


def measure(scratch: Path) -> Iterator[Figure]:
    project = _changed_package(scratch)
    for effort, share in _SHARES.items():
        words = [*CREW, "verify", "--no-model", "--json", "--repo", project, "--effort", effort]
        finished, suite_runs = counting_suite_runs([*words, "--test-command", "python -m pytest -q tests"], scratch)
        record = json.loads(finished.output.splitlines()[-1])
        board = open_board(scratch / "crew-output" / record["id"])
        with closing(board.journal):
            baseline, results = recorded_baseline(board), board.all(CheckResult)
        assert baseline is not None
        suite, allowed = baseline["seconds"], share * max(30, baseline["seconds"])
        experiments = [each for each in results if each.check in ("mutants", "not-luck")]
        spent, at_the_gate = (sum(each.seconds for each in experiments if each.final is at) for at in (False, True))
        mutants = next(each.summary for each in results if each.check == "mutants")
        untried = [each["text"] for each in record["attention"] if "budget" in each["text"]]
        detail = f"{record['tests']['passed']} tests in {suite:.0f} s"
        yield Figure(f"runs of the whole suite, {effort} effort", suite_runs, "{:.0f}", ("<=", 3), detail)
        detail = "; ".join(
            [f"{spent:.1f} s of {allowed:.0f} s, and {at_the_gate:.1f} s at the gate", mutants, *untried]
        )
        yield Figure(
            f"mutants and reruns / their budget, {effort} effort", spent / allowed, target=("<=", 1), detail=detail
        )
        yield Figure(
            f"all of it / one suite run, {effort} effort", finished.wall / suite, detail=f"{finished.wall:.0f} s"
        )


def _changed_package(scratch: Path) -> Path:
    download = [
        sys.executable,
        "-m",
        "pip",
        "download",
        "--quiet",
        "--no-deps",
        "--no-binary",
        "more-itertools",
        _PACKAGE,
    ]
    done = subprocess.run(download, cwd=scratch, capture_output=True, text=True, check=False)
    require(not done.returncode, f"pip cannot download {_PACKAGE}: {done.stderr[-300:]}")
    with tarfile.open(next(scratch.glob("*.tar.gz"))) as archive:
        archive.extractall(scratch, filter="data")
    project = next(path for path in scratch.glob("more?itertools-*") if path.is_dir())
    (project / "tests/test_unrelated.py").write_text(UNRELATED_TEST, "utf-8")
    for command in ("init -q", "add -A", "-c user.name=Bench -c user.email=bench@example.org commit -qm Release"):
        subprocess.run(["git", *command.split()], cwd=project, check=True)
    for path, added in (("more_itertools/more.py", _CODE), ("tests/test_more.py", _TESTS)):
        (project / path).write_text((project / path).read_text("utf-8") + added, "utf-8")
    recipes = project / "more_itertools/recipes.py"
    require(_OLD in recipes.read_text("utf-8"), f"{_PACKAGE} does not have the line that is to change")
    recipes.write_text(recipes.read_text("utf-8").replace(_OLD, _NEW), "utf-8")
    return project
