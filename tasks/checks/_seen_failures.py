"""The tests that failed earlier in this run, and that have not changed since."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from crewboard import Context, Mistake

from .._files import original, text_of
from .._outcomes import rulings
from .._test_ids import file_of, without_parameters
from ..python._tests import test_named, tests_in
from ._assertions import TIMED_OUT
from ._syntax import grammar_of, normalized_source


@dataclass(frozen=True)
class SeenFailure:
    test: str
    message: str
    version: tuple[int, ...]
    """The submissions on which it failed."""
    code: dict[str, str | None]
    """The files that differed then from what they are now."""
    files: dict[str, str]
    """A reviewer's test, which is no task's file."""
    is_of_the_same_code: bool
    """Whether the files in `code` differ from the present ones only in comments and layout."""


def seen_failures(context: Context) -> list[SeenFailure]:
    board: dict[int, Any] = {message.id: message for message in context.board()}
    # What failed before the user mended the environment says nothing of the code.
    since = max((n for n, each in board.items() if each.kind == "ruling" and each.at_fault == "environment"), default=0)
    latest = {seen[0]: seen for seen in _failures(context, [each for each in board.values() if each.id > since])}
    found = []
    for test, message, version, files in latest.values():
        submissions = {board[number].task: board[number] for number in version if number in board}
        then, path = _files_at_failure(context, submissions), file_of(test)
        # A check that did not see the tester's work ran the project's earlier test.
        is_earlier = all(path not in each.files for each in submissions.values())
        source = (is_earlier and original(context, path)) or text_of(context, path)
        if not files and not _is_the_same_test(context, test, then.pop(path, source)):
            continue
        is_same = not TIMED_OUT.search(message) and all(_means_the_same(context, *each) for each in then.items())
        found.append(SeenFailure(test, message, tuple(version), then, files, is_same))
    return found


def _failures(context: Context, messages: list[Any]) -> Iterator[tuple[str, str, tuple[int, ...], dict[str, str]]]:
    closed = {key for key, at_fault in rulings(context).items() if at_fault != "work"}
    fallen = {each.reply_to for each in messages if each.kind == "evidence" and each.data.get("falls")}
    for each in messages:
        if each.kind == "check" and not each.passed and not each.check.startswith("review-test-"):
            failing = {case.id for case in each.tests if case.has_failed}
            for finding in (one for one in each.findings if not one.own and one.key not in closed):
                if "::" in finding.subject and (finding.subject in failing or not each.tests):
                    said = finding.message.removeprefix(finding.subject).partition(": ")[2]
                    yield finding.subject, said, tuple(each.basis.values()), {}
        elif each.kind == "objection" and each.test and each.blocking and not {each.key, each.id} & (closed | fallen):
            yield each.subject, each.claim, (each.submission,), {each.subject: each.test}


def _files_at_failure(context: Context, versions: Mapping[str, Any]) -> dict[str, str | None]:
    then: dict[str, str | None] = {}
    for task, version in versions.items():
        if (now := context.output(task)) and now.files != version.files:
            for path in (
                each for each in {*now.files, *version.files} if now.files.get(each) != version.files.get(each)
            ):
                then[path] = None
                with suppress(Mistake):
                    then[path] = context.read(path, version=version)
    return then


def _is_the_same_test(context: Context, test: str, then: str | None) -> bool:
    path, _, name = without_parameters(test).partition("::")
    if then is None or (now := text_of(context, path)) is None:
        return False
    if not path.endswith(".py"):
        return _means_the_same(context, path, then)
    old, new = (tests.get(test_named(name, tests)) for tests in (tests_in(then), tests_in(now)))
    return then == now or bool(old and new and (old.code, old.set_up) == (new.code, new.set_up))


def _means_the_same(context: Context, path: str, then: str | None) -> bool:
    now, grammar = text_of(context, path), grammar_of(context, path)
    if then is None or now is None or not grammar:
        return then == now and (then is not None or original(context, path) is None)
    return normalized_source(grammar, then, strict=True) == normalized_source(grammar, now, strict=True)
