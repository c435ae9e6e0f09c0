"""What the board allows the tests' author to change."""

import ast
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from crewboard import Context, TestCase

from .._outcomes import rulings
from .._plan import spec_of
from .._test_ids import criteria_named, file_of, without_parameters
from ..python._source import Function, bound_names, tree_of
from ..python._tests import Test, tests_in
from ._syntax import grammar_of, is_title_of, tests_by_name


@dataclass(frozen=True)
class AllowedEdits:
    counted: Any
    """The latest submission that was run against the code, if any."""
    runs: list[Any]
    """The results of the checks that ran that submission."""
    conceded: set[str]
    """Ids of the tests, or whole files, that a standing objection to the tests' author is about."""
    overruled: set[str]
    """Ids of that submission's tests, or whole files, that were ruled wrong."""
    overruled_twice: set[str]
    """Ids of the overruled tests that were ruled wrong on the same case in an earlier version too."""
    faulted: set[str]
    """Ids of the tests, or whole files, that a check has found fault with since."""
    unclear: set[str]
    """Ids of the tests for whose sake the spec was amended."""
    amended: set[str] | None
    """The criteria, and the names in the interface, that changed since; None if the change may touch any test."""
    is_asked: bool = False
    """The user has since sent a message to the tests' author alone."""

    @property
    def is_general(self) -> bool:
        return self.amended is None

    @property
    def questioned(self) -> set[str]:
        """The ids and files that may change for a reason of their own, short of having been ruled wrong."""
        return self.conceded | self.faulted | self.unclear

    def why(self, test_id: str, test: Test | None) -> str:
        """Say why a test may change, or return "" if it may not. `test` is None for one that is not Python."""
        if {test_id, file_of(test_id)} & self.overruled:
            return "the arbiter ruled it wrong"
        if {test_id, file_of(test_id)} & self.faulted:
            return "a check found fault with it"
        if self.is_asked:
            return "the user asked for a change"
        if self.amended is None or test_id in self.unclear or self._is_touched(test_id, test):
            return "the spec was amended"
        return "its author conceded an objection" if {test_id, file_of(test_id)} & self.conceded else ""

    def _is_touched(self, test_id: str, test: Test | None) -> bool:
        """Tell whether the test uses an amended name, or is tied to an amended criterion by its source or `covers`."""
        cases = [case for run in self.runs for case in run.tests if without_parameters(case.id) == test_id]
        tied = {name for case in cases for name in case.covers}
        return bool(self.amended) and (
            test is None or not {*tied, *test.covers, *re.findall(r"\w+", test.claim)}.isdisjoint(self.amended or ())
        )


def allowed_edits(context: Context) -> AllowedEdits:
    board: dict[int, Any] = {message.id: message for message in context.board()}
    # A run that found the tests themselves at fault raised no objection, and they must be free to mend.
    runs = [
        each
        for each in board.values()
        if each.kind == "check" and each.task == context.task and each.to and each.tests
        if not any(finding.own for finding in each.findings)
    ]
    if not runs:
        return AllowedEdits(None, [], set(), set(), set(), set(), set(), set())
    counted = board[runs[-1].basis[context.task]]
    faults = rulings(context)
    fallen = {each.reply_to for each in board.values() if each.kind == "evidence" and each.data.get("falls")}
    objections = [each for each in board.values() if each.kind == "objection"]
    raised = [each for each in objections if each.task == context.task]
    lost = [each for each in raised if faults.get(each.key) in ("objection", "both")]
    losses = Counter(subject for subject, _ in {(each.subject, each.key) for each in lost})
    heard = [board.get(each.reply_to) for each in board.values() if each.kind == "ruling" and each.id > counted.id]
    recent = {each.id for each in raised if each.id > counted.id} | {dispute.reply_to for dispute in heard if dispute}
    owed = {each.subject for each in lost if each.id in recent}
    then, now = _spec_behind(counted, board, context), spec_of(context)
    unclear = {each.subject for each in raised if each.id in recent and faults.get(each.key) == "authority"}
    names = (counted.author, context.task, context.task.partition("[")[0])
    is_asked = any(each.kind == "say" and each.to in names and each.key not in counted.read for each in board.values())
    return AllowedEdits(
        is_asked=is_asked,
        counted=counted,
        runs=[each for each in runs if each.basis[context.task] == counted.id],
        conceded={
            test
            for each in objections
            if each.to == context.task and each.blocking and each.submission >= counted.id
            if each.id not in fallen and faults.get(each.key) != "objection"
            for test in _tests_in_question(context, each, board[each.submission], runs[-1].tests)
        },
        overruled=set(map(without_parameters, owed)),
        overruled_twice={without_parameters(subject) for subject in owed if losses[subject] > 1},
        faulted={
            without_parameters(finding.subject)
            for each in board.values()
            if each.kind == "check" and each.task == context.task and each.id > counted.id
            for finding in each.findings
            # A file that does not parse is no reason to free the tests that it held.
            if finding.subject and (finding.own or not each.to) and each.check != "parses"
            if not (each.tests and not each.to)
        },
        unclear=set(map(without_parameters, unclear)) if then != now else set(),
        amended=None if is_asked else _amended(then, now, for_a_test=bool(unclear)),
    )


def _tests_in_question(context: Context, objection: Any, version: Any, cases: Iterable[TestCase]) -> set[str]:
    """Return the tests that an objection cites by line or by name, or else by their criterion, or else a cited file."""
    own = [case for case in cases if file_of(case.id) in version.files]
    said, ids = f"{objection.subject} {objection.claim}", {without_parameters(case.id) for case in own}
    named = {each for each in ids if re.search(rf"(?<!\w){re.escape(each.rpartition('::')[2])}(?!\w)", said)}
    cited = [path for path, hashed in version.files.items() if hashed and objection.subject.startswith(path)]
    for path in cited:
        if line := re.match(r"(?::| line |#L)(\d{1,9})", objection.subject.removeprefix(path)):
            names = _tests_at(grammar_of(context, path), context.read(path, version=version), int(line[1]))
            within = (each for each in ids if file_of(each) == path)
            named |= {each for each in within if any(is_title_of(name.rpartition("::")[2], each) for name in names)}
    criteria = set(criteria_named(objection.subject))
    return named or {without_parameters(case.id) for case in own if criteria & set(case.covers)} or set(cited)


def _tests_at(grammar: str, source: str, line: int) -> list[str]:
    if grammar == "python":
        return [name for name, test in tests_in(source).items() if test.first <= line <= test.last]
    starts = {name: source.find(text.strip()) for name, text in tests_by_name(grammar, source).items()}
    firsts = {name: source.count("\n", 0, start) + 1 for name, start in starts.items() if start >= 0}
    return [
        name for name, first in firsts.items() if 0 <= line - first < tests_by_name(grammar, source)[name].count("\n")
    ]


def _spec_behind(submission: Any, board: dict[int, Any], context: Context) -> dict[str, Any]:
    number = submission.basis.get(context.authority.task) if context.authority else None
    return (board[number].data if number in board else None) or {}


def _amended(then: dict[str, Any], now: dict[str, Any], *, for_a_test: bool) -> set[str] | None:
    if not then or then == now:
        return set()
    old, new = ({each["path"]: each["skeleton"] for each in spec.get("modules", ())} for spec in (then, now))
    changed = [path for path in old if old[path] != new.get(path)]
    if any(path not in new or not path.endswith(".py") for path in changed):
        return None
    touched = {each["id"] for each in then.get("criteria", ()) if each not in now.get("criteria", ())}
    for path in changed:
        touched |= {name for name, _ in _declared(tree_of(old[path])) ^ _declared(tree_of(new[path]))}
    # An assumption or a constraint may touch any test, unless it was written to settle one.
    return touched if touched or for_a_test or then.get("criteria") != now.get("criteria") else None


def _declared(tree: ast.Module | ast.ClassDef) -> set[tuple[str, str]]:
    """Pair each statement with the name by which a test would use it: for a field or a dunder, its class's."""
    found: set[tuple[str, str]] = set()
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            found |= _declared(node) | {(node.name, ast.unparse(each)) for each in (*node.bases, *node.decorator_list)}
        elif isinstance(tree, ast.ClassDef) and not (isinstance(node, Function) and not node.name.startswith("__")):
            found.add((tree.name, ast.unparse(node)))
        else:
            found |= {(name, ast.unparse(node)) for name in bound_names(ast.Module([node], []))}
    return found
