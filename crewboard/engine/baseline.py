"""The project's tests on the untouched code, and whether a change to the project can be judged by them at all."""

import re
import shlex
from dataclasses import asdict
from pathlib import PurePosixPath

from ..board import digest
from ..board.messages import USER, Notice
from ..board.views import BASELINE, recorded_baseline
from ..errors import Pause
from ..plugin import TestRun
from ..workspace import missing_packages, missing_programs
from ..workspace.toolchain import patterns
from .context import TaskContext

_UNREACHABLE = re.compile(
    r"(?i)connection refused|could not connect|ECONNREFUSED|network is unreachable|name resolution|service not known"
)
_UNSET_VARIABLE = re.compile(
    r"""environ\[(?s:.*)KeyError: ['"](\w+)|^(?=.*(?i:env(?:ironment)? var)).*?\b([A-Z][A-Z\d]*_[A-Z\d_]+)\b""", re.M
)
_ASKS_TO_FIX_TESTS = re.compile(
    r"(?is)\b(fix|mend|repair|make|get)\b.*\b(tests?|suite|checks?|build|ci)\b.*\b(pass|green|run|work|load)"
    r"|\b(failing|broken|red)\s+(\w+\s+)?(tests?|suite|checks?|build|ci)\b|\b(tests?|suite)\s+(is |are )?(fail|broken)"
)
_NAMES_AN_IMPORT_ERROR = re.compile(
    r"(?is)(?=.*\b(fix|mend|repair|(re)?solve|fail|crash|break|broke))"
    r".*(import ?error|ModuleNotFound|cannot find module)"
)
_ERROR_SHOWN = 600
_OTHER_COMMAND = "under [project] in crewboard.toml, set a `test` command"


def baseline(context: TaskContext) -> TestRun:
    """Run the suite once for each run. Raises `Pause` if the environment keeps it from loading."""
    run = context.current_run
    if not run.base:
        return TestRun((), "the project is new", cause="no tests")
    if not run.board.started.repo:
        # An earlier run's work needs the packages that this run's spec names, so its baseline follows the spec.
        return _record(context, _run_suite(context))

    def establish() -> TestRun:
        recorded = recorded_baseline(run.board)
        return TestRun(**recorded) if recorded else _record(context, _usable_baseline(context))

    return run.once(BASELINE, establish)


def _run_suite(context: TaskContext) -> TestRun:
    project = context.project
    return context.commands.test(project.test, context.current_run.base, (), project.timeout)


def _record(context: TaskContext, ran: TestRun) -> TestRun:
    board = context.current_run.board
    text = f"Before any change: {ran.summary}"
    if all(notice.text != text for notice in board.all(Notice) if notice.topic == BASELINE):
        data = asdict(ran) | {"cases": [case.model_dump() for case in ran.cases], "output": ""}
        context.current_run.once((BASELINE, text), lambda: board.post(Notice(topic=BASELINE, text=text, data=data)))
    return ran


def _usable_baseline(context: TaskContext) -> TestRun:
    run, command = context.current_run, context.project.test
    project, ran = run.project, _run_suite(context)
    error, missing = _outside_cause(context, ran)
    unproven_packages = project.needs_packages and not ran.passed
    if (error or unproven_packages) and not project.is_set_up and not project.sandboxes.has_environment:
        setup = context.project.setup or _install_command(context, missing)
        lead = f"The tests cannot run as the project is: {error}" if error else "The project's packages are missing."
        offer = "It runs once in the sandbox, with the network on, and writes only to crewboard's cache."
        if setup and _agrees(context, f"{lead}\nSet it up with `{setup}`?\n{offer}"):
            run.wait(project.set_up(setup))
            ran = _run_suite(context)
            error, missing = _outside_cause(context, ran)

    some_pass = any(case.outcome == "passed" for case in ran.cases)
    if error and not some_pass:
        raise Pause(f"`{command}` cannot run on the untouched code: {error}", _setup_hint(context, missing))
    if error and any("::" not in case.id for case in ran.failures):
        text = (
            f"Some tests cannot load: {error}\nTo have them run, {_setup_hint(context, missing)}.\nGo on without them?"
        )
        if not _agrees(context, text):
            raise Pause(f"some tests cannot load on the untouched code: {error}", _setup_hint(context, missing))
    if ran.timed_out:
        hint = "set a longer `timeout` under [project] in its crewboard.toml, or a narrower `test` command"
        raise Pause(f"on the untouched code, {ran.problem}", hint)
    if _ASKS_TO_FIX_TESTS.search(context.request):
        return ran
    if ran.cause == "other step" and not ran.cases:
        text = (
            f"`{command}` fails before any test has run, so a change cannot be judged by it.\n"
            f"{_last_lines(ran.problem)}\nGo on, and accept the change only if it gets past that step?"
        )
        if not _agrees(context, text):
            raise Pause(text.partition("\n")[0], f"{_OTHER_COMMAND} without that step, or mend it and start again")
    if ran.exit_code_only and ran.failures:
        text = (
            f"`{command}` fails already and gives only an exit code, so a change cannot be judged by it.\n"
            f"{_last_lines(ran.failures[0].message)}\n"
            "Have it write JUnit XML or TAP. Or go on, and accept the change only if it makes the command pass?"
        )
        if not _agrees(context, text):
            raise Pause(
                text.partition("\n")[0],
                f"{_OTHER_COMMAND} that writes JUnit XML or TAP, or mend the failing tests and start again",
            )
    return ran


def _outside_cause(context: TaskContext, ran: TestRun) -> tuple[str, list[str]]:
    """Find an error that the project's code did not cause, and the packages that it names."""
    texts = [case.message for case in ran.failures]
    nothing_passes = not any(case.outcome == "passed" for case in ran.cases)
    if nothing_passes and not ran.passed:
        texts += [ran.problem, ran.output]
    found: dict[str, str] = {}
    for text in texts:
        for name in missing_packages(text):
            if _is_outside(context, name) and not _is_asked_for(context, name, ran):
                found.setdefault(name, text)
    if found:
        name, text = next(iter(found.items()))
        return _line_with(name, text), list(found)
    repo = context.current_run.board.started.repo
    for text in texts if nothing_passes else ():
        if marks := missing_programs(text) or _UNREACHABLE.findall(text):
            return _line_with(marks[0], text), []
        if secret := next((path for path in (repo.withheld if repo else ()) if PurePosixPath(path).name in text), ""):
            return f"{secret} may hold secrets, so it is kept out of the checkout", []
        if (unset := _UNSET_VARIABLE.search(text)) and (unset[1] or unset[2]) not in context.request:
            return f"the variable {unset[1] or unset[2]} is not set", []
    return "", []


def _is_outside(context: TaskContext, name: str) -> bool:
    """Tell whether a missing module has to come from outside the project's source.

    That holds if its package is not in the project, or if it is an ignored file that a build generates.
    """
    base = context.current_run.base
    top = re.split(r"[./]", name)[0]
    homes = {
        path[: path.index(top)] for path in base if top in (*PurePosixPath(path).parent.parts, PurePosixPath(path).stem)
    }
    ignored = patterns(tuple(base.text_or_empty(".gitignore").splitlines()))
    endings = context.project.toolchain.extensions
    files = [f"{home}{name.replace('.', '/')}{ending}" for home in homes for ending in endings]
    return not homes or any(map(ignored.match_file, files))


def _is_asked_for(context: TaskContext, name: str, ran: TestRun) -> bool:
    """Tell whether the request is about this very error. A package that the project declares only needs installing."""
    base, request = context.current_run.base, context.request
    word = re.compile(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w-])")
    if any(word.search(base.text_or_empty(marker)) for marker in context.project.toolchain.markers):
        return False
    files = [case.id.partition("::")[0] for case in ran.failures if name in case.message]
    names_the_error = _NAMES_AN_IMPORT_ERROR.match(request)
    return bool(word.search(request) or names_the_error or any(PurePosixPath(file).name in request for file in files))


def _install_command(context: TaskContext, missing: list[str]) -> str:
    base = context.current_run.base
    tops = {part for path in base for part in PurePosixPath(path).parts}
    names = sorted({name.partition(".")[0] for name in missing} - tops)
    template = context.project.toolchain.install_command
    return template.replace("{name}", " ".join(map(shlex.quote, names))) if names and template else ""


def _setup_hint(context: TaskContext, missing: list[str]) -> str:
    project = context.current_run.project
    command = _install_command(context, missing) or context.project.setup
    if project.is_set_up or not command:
        return (
            "name its services and variables in crewboard.toml, or start again with a --setup-command for what it needs"
        )
    if (python := project.sandboxes.own_python) and command.startswith("pip "):
        command = f"{shlex.quote(str(python))} -m {command}"
    return f"run `{command}` in the project's own environment, then `crew resume`"


def _agrees(context: TaskContext, text: str) -> bool:
    key = f"{BASELINE}/{digest(text.splitlines()[0], context.project.setup)}"
    return context.current_run.services.question(context, key, text, USER, ("yes", "no")).choice == "yes"


def _line_with(mark: str, text: str) -> str:
    return next((line for line in reversed(text.splitlines()) if mark in line), mark).strip()[:_ERROR_SHOWN]


def _last_lines(text: str) -> str:
    return "\n".join(text.strip().splitlines()[-6:])[-_ERROR_SHOWN:]
