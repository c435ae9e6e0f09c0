"""Runs `cargo test` on the targets, and records what each test did."""

from __future__ import annotations

import json
import re
import subprocess
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from .libtest import DOC, TestProgram
from .programs import follow, split_options
from .records import Recorder

_NAMING = ("--bin", "--test", "--example", "--bench")
_SELECTING = (*_NAMING, "--lib", "--doc", "--bins", "--tests", "--examples", "--benches", "--all-targets")
_PACKAGES = ("-p", "--package", "--exclude", "--workspace", "--all")
_VALUED = (
    *(*_NAMING, "-p", "--package", "--exclude", "-F", "--features", "-j", "--jobs", "--profile", "--target", "-Z"),
    *("--target-dir", "--manifest-path", "--message-format", "--color", "--config"),
)
_CHANGING_OUTPUT = ("-q", "--quiet", "-v", "-vv", "--verbose", "--message-format", "--color", "--format", "--nocapture")
_REPLACED = (*_CHANGING_OUTPUT, "--no-capture", "--show-output", "--no-fail-fast", "--fail-fast")
_NOISE = re.compile(r"note: run with `RUST_BACKTRACE|^ *(Compiling|Finished|Blocking|Locking) ")


@dataclass(frozen=True)
class _Unit:
    """What cargo builds into one test program: a library, a binary, a file in tests/, or a library's doc tests."""

    package: str
    kind: str
    name: str
    root: Path

    @property
    def selector(self) -> list[str]:
        return [f"--{self.kind}"] if self.kind in ("lib", "doc") else [f"--{self.kind}", self.name]


def cargo_test(recorder: Recorder, cargo: list[str], arguments: list[str]) -> int:
    """Return 0 if the records explain every failure, and otherwise cargo's own exit code."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options, filters = split_options(arguments[:end], _VALUED)
    inner, inner_filters = split_options(
        arguments[end + 1 :], ("--skip", "--test-threads", "--format", "--color", "-Z")
    )
    cargo = [word for word in cargo if word not in ("-q", "--quiet")]
    filters += inner_filters
    workspace, units = _units(cargo, options)

    def run(selection: list[str], names: list[str], without: tuple[str, ...] = ()) -> _Run:
        command = [*cargo, "test", *_words(options, without), *selection, "--no-fail-fast", "--message-format=json"]
        return _Run(recorder, workspace, [*command, "--", *_words(inner), *names])

    if not recorder.targets or not units:
        whole = run([], filters)
        for file, texts in whole.errors.items():
            recorder.case(file, "error", "\n".join(texts))
        if not whole.errors or not units:
            return 0 if whole.any_failed else whole.status
    # One file that does not compile stops cargo from running any test, so each unit gets a call of its own.
    status, several = 0, len({unit.package for unit in units}) > 1
    for unit in units:
        targets = [target for target in recorder.targets if _may_hold(recorder, unit, units, target)]
        if recorder.targets and not targets:
            continue
        tests = [target.partition("::")[2] for target in targets]
        names = filters or (tests if all(tests) and unit.kind != "doc" else [])
        one = run([*["-p", unit.package] * several, *unit.selector], names, _SELECTING + _PACKAGES * several)
        if one.errors:
            message = "\n".join(text for texts in one.errors.values() for text in texts)
            files = [target.partition("::")[0] for target in targets]
            for file in [file for file in files if Path(recorder.root, file).is_file()] or [
                recorder.relative(unit.root)
            ]:
                recorder.case(file, "error", message)
        elif not one.any_failed and not one.lacks_features:
            status = status or one.status
    return status


def _words(options: list[list[str]], without: tuple[str, ...] = ()) -> list[str]:
    return [word for option in options if option[0] not in _REPLACED + without for word in option]


def _units(cargo: list[str], options: list[list[str]]) -> tuple[Path, list[_Unit]]:
    """Return the workspace's folder, and the units that cargo would test with these options."""

    def values(*names: str) -> list[str]:
        return [option[-1] for option in options if option[0] in names]

    manifest = [word for path in values("--manifest-path") for word in ("--manifest-path", path)]
    command = [*cargo, "metadata", "--no-deps", "--offline", "--format-version=1", *manifest]
    described = subprocess.run(command, capture_output=True, check=False)
    if described.returncode:
        return Path.cwd(), []
    metadata = json.loads(described.stdout)

    def is_chosen(package: dict[str, Any]) -> bool:
        if values("--workspace", "--all"):
            return not any(fnmatchcase(package["name"], pattern) for pattern in values("--exclude"))
        if patterns := values("-p", "--package"):
            return any(fnmatchcase(package["name"], pattern) for pattern in patterns)
        return package["id"] in metadata.get("workspace_default_members", metadata["workspace_members"])

    def is_tested(kind: str, target: dict[str, Any]) -> bool:
        usually = bool(target["doctest" if kind == "doc" else "test"])
        if not values(*_SELECTING) or (kind != "doc" and values("--tests") and usually):
            return usually
        plural = {"lib": "--lib", "doc": "--doc", "bench": "--benches", "test": "--tests"}.get(kind, f"--{kind}s")
        named = any(fnmatchcase(target["name"], pattern) for pattern in values(f"--{kind}"))
        return named or bool(values(plural) or (kind != "doc" and values("--all-targets")))

    units = [
        _Unit(package["name"], kind, target["name"], Path(target["src_path"]))
        for package in filter(is_chosen, metadata["packages"])
        for target in package["targets"]
        for kind in _kinds(target)
        if is_tested(kind, target)
    ]
    return Path(metadata["workspace_root"]), units


def _kinds(target: dict[str, Any]) -> list[str]:
    kind = target["kind"][0]
    return [] if kind == "custom-build" else [kind] if f"--{kind}" in _NAMING else ["lib", "doc"]


def _may_hold(recorder: Recorder, unit: _Unit, units: list[_Unit], target: str) -> bool:
    file, _, test = target.partition("::")
    path = Path(recorder.root, file)
    if test and (DOC in test) != (unit.kind == "doc"):
        return False
    if any(path == other.root for other in units):
        return path == unit.root
    return path in unit.root.parents or (path.is_file() and unit.root.parent in path.parents)


class _Run:
    """One call of `cargo test`, whose own messages are JSON while those of its test programs are text."""

    def __init__(self, recorder: Recorder, workspace: Path, command: list[str]) -> None:
        self._recorder, self._workspace = recorder, workspace
        self._roots: dict[str, Path] = {}
        self._program: TestProgram | None = None
        self.errors: dict[str, list[str]] = {}
        """What the compiler said of each file that it refused."""
        self.any_failed = self.lacks_features = False
        self.status = follow(command, self._on_message, self._on_text)
        self._switch(None)

    def _on_message(self, message: dict[str, Any]) -> None:
        if self._program:
            return  # The build is over, so a test has printed this.
        if message.get("reason") == "compiler-artifact" and message["executable"]:
            self._roots[Path(message["executable"]).name] = Path(message["target"]["src_path"])
        elif message.get("reason") == "compiler-message" and message["message"]["level"].startswith("error"):
            said = message["message"]
            print(said["rendered"], flush=True)
            places = [self._workspace / span["file_name"] for span in said["spans"] if span["is_primary"]]
            own = (file for file in map(self._recorder.relative, places) if not file.startswith(".."))
            texts = self.errors.setdefault(next(own, self._recorder.relative(message["target"]["src_path"])), [])
            if said["rendered"] not in texts and not said["message"].startswith("aborting due to"):
                texts.append(said["rendered"])

    def _on_text(self, line: str) -> None:
        line = re.sub(r"^(thread '.*') \(\d+\)", r"\1", line)
        if not _NOISE.search(line):
            print(re.sub(r"^( +Running .*) \(.*\)$", r"\1", line), flush=True)
        running = re.fullmatch(r" +Running .* \((.*)\)", line)
        if running and (root := self._roots.get(Path(running[1]).name)):
            self._switch(TestProgram(self._recorder, self._workspace, root))
        elif re.fullmatch(r" +Doc-tests \S+", line):
            self._switch(TestProgram(self._recorder, self._workspace, None))
        elif self._program and not _NOISE.search(line):
            self._program.read(line)
        self.lacks_features |= line.startswith("error: target ") and "requires the features" in line

    def _switch(self, program: TestProgram | None) -> None:
        if self._program:
            self.any_failed |= self._program.close()
        self._program = program
