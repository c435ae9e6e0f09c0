"""Runs `go test` on the targets, and records what each test did."""

from __future__ import annotations

import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .programs import follow, split_options
from .records import Recorder

_VALUED = re.findall(
    r"\S+",
    """-C -asmflags -bench -benchtime -blockprofile -blockprofilerate -buildmode -compiler -count -covermode -coverpkg
    -coverprofile -cpu -cpuprofile -exec -fuzz -fuzzminimizetime -fuzztime -gccgoflags -gcflags -installsuffix -ldflags
    -memprofile -memprofilerate -mod -modfile -mutexprofile -mutexprofilefraction -o -outputdir -overlay -p -parallel
    -pgo -pkgdir -run -shuffle -skip -tags -timeout -toolexec -trace -vet""",
)
_CHOOSING_FILES = ("-C", "-tags", "-mod", "-modfile", "-overlay", "-race")
_LISTING = "{{.ImportPath}}\t{{.Dir}}{{range .TestGoFiles}}\t{{.}}{{end}}{{range .XTestGoFiles}}\t{{.}}{{end}}"
_TEST = re.compile(r"^func ((?:Test|Example|Fuzz)\w*)\(", re.MULTILINE)
_FRAMING = re.compile(r"\s*(=== (RUN|PAUSE|CONT|NAME)|--- (PASS|FAIL|SKIP)|(FAIL|PASS|ok)(\s|$)|exit status \d|# )")
_ADDRESSES = re.compile(r"\([^()]*0x[^()]*\)$| \+0x\w+$| (addr|pc)=0x\w+|(?<=goroutine )\d+ ?")
_OUTCOMES = {"pass": "passed", "fail": "failed", "skip": "skipped"}


@dataclass
class _Package:
    folder: str
    files: list[str]
    """The paths of the package's test files."""
    tests: dict[str, str]
    """The file of each test function."""


def go_test(recorder: Recorder, go: list[str], arguments: list[str]) -> int:
    """Return 0 if the records explain every failure, and otherwise go's own exit code."""
    end = arguments.index("-args") if "-args" in arguments else len(arguments)
    options, patterns = split_options([re.sub("^--", "-", word) for word in arguments[:end]], _VALUED)
    options = [option for option in options if option[0].partition("=")[0] not in ("-failfast", "-json")]
    names = {option[0] for option in options}
    flags = ["=".join(option) for option in options]
    packages = _packages(recorder, go, [flag for flag in flags if flag.partition("=")[0] in _CHOOSING_FILES], patterns)

    def run(chosen: list[str], tests: list[str]) -> _Run:
        # go would otherwise answer a repeated run from its cache.
        added = ["-json", *["-count=1"] * ("-count" not in names), *[f"-run=^({'|'.join(tests)})$"] * bool(tests)]
        added += [f"-shuffle={recorder.order}"] * bool(recorder.order)
        return _Run(recorder, packages, [*go, "test", *flags, *added, *chosen, *arguments[end:]])

    wanted = {
        path: [test for test, file in package.tests.items() if recorder.wants(f"{file}::{test}")]
        for path, package in packages.items()
    }
    may_narrow = "-run" not in names
    if not recorder.targets or not packages or any(pattern.endswith(".go") for pattern in patterns):
        first = run(patterns, [])
    elif chosen := [path for path, package in packages.items() if any(map(recorder.wants, package.files))]:
        first = run(chosen, [test for path in chosen for test in wanted[path]] if may_narrow else [])
    else:
        return 0
    # A panic ends all of a package's tests, so those that had not ended are run again.
    for path in sorted(first.crashed) if may_narrow else ():
        latest, left = first, wanted.get(path, [])
        while path in latest.crashed and (rest := [test for test in left if (path, test) not in latest.ended]):
            if rest == left:
                break
            latest, left = run([path], rest), rest
    return 0 if first.any_failed else first.status


def _packages(recorder: Recorder, go: list[str], flags: list[str], patterns: list[str]) -> dict[str, _Package]:
    command = [*go, "list", *flags, "-e", "-f", _LISTING, *patterns]
    packages = {}
    for line in subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines():
        path, folder, *names = line.split("\t")
        if folder:
            sources = {recorder.relative(Path(folder, n)): Path(folder, n).read_text("utf-8", "replace") for n in names}
            tests = {test: file for file, source in sources.items() for test in _TEST.findall(source)}
            tests.pop("TestMain", None)
            packages[path] = _Package(recorder.relative(folder), list(sources), tests)
    return packages


class _Run:
    """One call of `go test -json`."""

    def __init__(self, recorder: Recorder, packages: dict[str, _Package], command: list[str]) -> None:
        self._recorder, self._packages = recorder, packages
        self._printed: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._running: list[tuple[str, str]] = []
        self._build: dict[str, list[str]] = defaultdict(list)
        self._failed_packages: set[str] = set()
        self._finished: set[str] = set()
        self.ended: set[tuple[str, str]] = set()
        self.crashed: set[str] = set()
        """The packages whose tests failed and did not come to their usual end."""
        self.any_failed = False
        self.status = follow(command, self._on_event, self._on_text)

    def _on_text(self, line: str, building: str = "") -> None:
        print(line, flush=True)
        self._build[building].append(line)
        # Before version 1.24, this is all that go says of a package that does not build.
        if failed := re.fullmatch(r"FAIL\t(\S+) \[(build|setup) failed\]", line):
            self._end_package(failed[1], "")

    def _on_event(self, event: dict[str, Any]) -> None:
        action, path, test = event.get("Action"), event.get("Package", ""), event.get("Test", "")
        text = event.get("Output", "").rstrip("\n")
        if action == "build-output":
            self._on_text(text, event["ImportPath"])
        elif action == "output":
            self._printed[path, test].append(text)
            if not test and text == "FAIL":
                self._finished.add(path)
            if not text.lstrip().startswith(("=== ", "--- PASS")):
                print(re.sub(r"\t[\d.]+s\b", "", text), flush=True)
        elif action in ("run", "cont") and test:
            self._running.append((path, test))
        elif action in _OUTCOMES and test:
            self._end_test(path, test, _OUTCOMES[action], event.get("Elapsed", 0.0))
        elif action == "pause":
            self._running = [each for each in self._running if each != (path, test)]
        elif action == "fail":
            self._end_package(path, event.get("FailedBuild", ""))
        if action != "output":
            self._recorder.send("running", id=self._id(*self._running[-1]) if self._running else "")

    def _id(self, path: str, test: str) -> str:
        package = self._packages.get(path) or _Package(path, [], {})
        return "::".join([package.tests.get(test.partition("/")[0], package.folder), *test.split("/")])

    def _end_test(self, path: str, test: str, outcome: str, seconds: float = 0.0) -> None:
        self._running = [each for each in self._running if each != (path, test)]
        self.ended.add((path, test))
        message = "" if outcome == "passed" else self._message(self._printed[path, test])
        if outcome == "failed":
            self.any_failed = True
            self._failed_packages.add(path)
            inner = (lines for (at, name), lines in self._printed.items() if at == path and name.startswith(f"{test}/"))
            message = message or next(filter(None, map(self._message, inner)), "It failed without a message.")
        self._recorder.case(self._id(path, test), outcome, message, seconds)

    def _end_package(self, path: str, failed_build: str) -> None:
        for _, test in [each for each in self._running if each[0] == path]:
            self._printed[path, test].append("It ended the runner.")
            self._end_test(path, test, "failed")
        if path not in self._finished:
            self.crashed.add(path)
        if path in self._failed_packages or path not in self._packages:
            return
        package = self._packages[path]
        message = self._message([*self._build[failed_build], *self._printed[path, ""]]) or "The package failed."
        named = re.search(r"^(\S+\.go):\d+", message, re.MULTILINE)
        for file in package.files or [self._recorder.relative(named[1]) if named else package.folder]:
            self._recorder.case(file, "error", message)
        self.any_failed = True

    def _message(self, lines: list[str]) -> str:
        """Keep what a test said, and of a stack trace only the steps in the project."""
        said, _, stack = "\n".join(line for line in lines if not _FRAMING.match(line)).partition("\ngoroutine ")
        steps = [f"at {line.strip()}" for line in stack.splitlines() if line.strip().startswith(self._recorder.root)]
        return "\n".join(_ADDRESSES.sub("", line.strip()) for line in [*said.splitlines(), *steps] if line.strip())
