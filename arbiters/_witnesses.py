"""Runs the tests on the disputed code and on fresh implementations that never saw it."""

import ast
import posixpath
from collections.abc import Iterator, Mapping

from crewboard import Case, Context, Mistake

from . import _claims as claims
from . import _exhibits as exhibits
from ._weighing import Trial, Weighing, weigh

REQUEST_EXAMPLES = "tests/test_request_examples.py"
_NOT_RUN = "NotRun: the test could not be run"
_TIMEOUT = 30
# Witnesses that fail the user's examples do not count, so up to this many are tried for each one that is wanted.
_TRIES_PER_WITNESS = 4


def names_a_test(case: Case) -> bool:
    """Tell whether the objection rests on a test, or a file of them, that can be run."""
    objection = case.objection
    failed = objection.source == "check" and ("::" in objection.subject or _is_test(objection.subject))
    return failed or bool(objection.test)


class Hearing:
    """Runs the tests on the disputed code and on its witnesses, and holds the results.

    `test` is the id of the disputed test, or None if the disputed code does not fail it.
    """

    def __init__(self, case: Case, context: Context) -> None:
        self._context = context
        objection = case.objection
        path = objection.subject.partition("::")[0]
        self._added = {path: objection.test} if objection.test else {}
        if not context.project.is_repository:
            self._added |= _spec_tests(case, context, posixpath.join(posixpath.dirname(path), "test_spec_said.py"))
        visible = context.paths()
        written = [one for one in visible if _is_test(one) and one not in context.paths(context.task)]
        # A repository's own tests may be slow, and say little of the new work.
        new = [one for one in written if exhibits.read(context, one, original=True) is None]
        self._targets = list(dict.fromkeys([path, *new, *self._added]))
        self._timeout = context.project.timeout if context.project.is_repository else _TIMEOUT
        self._work = exhibits.files(context, context.task)
        self._rows = [self._run({})]
        failing = [test for test, failure in self._rows[0].items() if failure]
        self.test = next((test for test in failing if objection.subject in (test, test.partition("::")[0])), None)
        self._examples = [test for test in self._rows[0] if test.startswith(f"{REQUEST_EXAMPLES}::")]
        self.has_examples = bool(self._examples)
        self.numbers: list[int] = []
        """The attempt number of each witness that was heard."""
        self.sources = list(self._work.values())
        """The files of the disputed code, and of each witness that was heard."""
        self.credible = 0
        """How many witnesses pass the user's examples. The others are wrong, and do not use up the limit."""

    def call(self, limit: int) -> Iterator[int]:
        """Hear witnesses one at a time, yielding after each, so that the caller can stop paying."""
        copy_seen, lost = False, 0
        for number in range(1, limit * _TRIES_PER_WITNESS + 1):
            if self.credible + lost >= limit:
                return
            try:
                files = self._context.attempt(self._context.task, number)
            except Mistake:
                files = None
            if not files:
                lost += 1
                continue
            # The disputed code may be one of these attempts, so the first copy of it is skipped. A second counts.
            if not copy_seen and _normalized(files) == _normalized(self._work):
                copy_seen, lost = True, lost + 1
                continue
            self._rows.append(self._run(self._original_files() | files))
            self.sources += files.values()
            self.numbers.append(number)
            self.credible += all(self._rows[-1].get(test) == "" for test in self._examples)
            yield number

    def passes(self, test: str) -> bool:
        """Tell whether the disputed code passes this test."""
        return self._rows[0].get(test) == ""

    def passed_by_any(self) -> set[str]:
        return {test for row in self._rows for test, failure in row.items() if not failure}

    def failure_on_the_old_code(self) -> str:
        """Return the disputed test's failure message on the code before the change, or "" if it passes there."""
        return self._run(self._original_files()).get(self.test or "", _NOT_RUN)

    def _original_files(self) -> dict[str, str | None]:
        return {path: exhibits.read(self._context, path, original=True) for path in self._work}

    def weigh(self) -> Weighing:
        trials = {
            test: Trial([row.get(test, _NOT_RUN) for row in self._rows], given=test.startswith(REQUEST_EXAMPLES))
            for test in dict.fromkeys(test for row in self._rows for test in row)
            if "::" in test or test == self.test
        }
        disputed = trials.pop(self.test or "")
        return weigh(disputed, list(trials.values()))

    def _run(self, changes: Mapping[str, str | None]) -> dict[str, str]:
        run = self._context.test(self._targets, {**changes, **self._added}, timeout=self._timeout)
        row = {
            case.id: "" if case.outcome == "passed" else case.message or _NOT_RUN
            for case in run.cases
            if case.outcome != "skipped"
        }
        # Passes prove nothing in a run that was cut short or tampered with.
        return {test: failure or _NOT_RUN for test, failure in row.items()} if run.problem else row


def _is_test(path: str) -> bool:
    name = posixpath.basename(path)
    return name.endswith("_test.py") or (name.startswith("test_") and name.endswith(".py"))


def _normalized(files: Mapping[str, str]) -> dict[str, str]:
    """Strip Python files of their layout, comments and imports, which tidying may have changed."""

    def plain(path: str, text: str) -> str:
        try:
            body = ast.parse(text).body if path.endswith(".py") else None
        except (SyntaxError, ValueError):
            body = None
        if body is None:
            return text
        return "\n".join(ast.unparse(node) for node in body if not isinstance(node, ast.Import | ast.ImportFrom))

    return {path: plain(path, text) for path, text in files.items()}


def _spec_tests(case: Case, context: Context, path: str) -> dict[str, str]:
    """Turn the spec's examples into tests for the witnesses. A model wrote them, so they count as any other test."""
    data = case.authority.data if case.authority else None
    modules = [str(one.get("path", "")) for one in claims.entries(data, "modules")]
    names = [one.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for one in modules if ".py" in one]
    disputed = exhibits.disputed_test(case, context).replace('"', "'")
    tests: list[str] = []
    for example in claims.spec_examples(case):
        call, returns = str(example["call"]), str(example["returns"])
        if call.replace('"', "'") in disputed:
            continue  # The test was probably copied from it, and one claim must not count twice.
        if returns.startswith("raises "):
            check = f"with pytest.raises({returns.removeprefix('raises ')}): {call}"
        else:
            check = f"assert ({call}) == ({returns})"
        source = ["import pytest", *(f"from {name} import *" for name in names), str(example.get("given") or ""), check]
        # As a string, so that an example which does not parse fails alone.
        tests.append(f"def test_{len(tests)}():\n    exec({chr(10).join(source)!r}, {{}})\n")
    return {path: "\n\n".join(tests)} if tests and names else {}
