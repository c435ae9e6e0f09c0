"""A test that has counted is changed or dropped only by concession or ruling. Anything else is put back."""

import ast
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from crewboard import Context, Mistake

from ._plan import is_overridden, spec_of
from ._python import Definition, first_line, original, replace_lines, tree_of
from ._suite import Test, point_key, tests_in, without_parameters


@dataclass(frozen=True)
class _Leave:
    """What the board allows the tests' author to change."""

    counted: Any
    """The latest submission that was run against the code, if any."""
    conceded: bool
    """It must answer an objection to the tests themselves, which may be about any of them."""
    overruled: set[str]
    """The keys of the tests that were ruled wrong."""
    losses: Counter[str]
    """How often each test was ruled wrong, in any version."""
    amended: set[str] | None
    """The criteria that changed since; None if the interface did."""


def keep_tests(context: Context) -> None:
    leave = _leave(context)
    touched = {*context.paths(context.task), *(leave.counted.files if leave.counted else ())}
    touched |= {path for path in _deleted(context) if original(context, path) is not None}
    for path in sorted(touched):
        before, now = _text(context, path, leave.counted), _text(context, path)
        if before is None:
            continue
        if not path.endswith(".py") or not tests_in(before):
            _keep_whole(context, path, before, now, leave)
        elif now is None or tree_of(now).body:
            _keep_each(context, path, before, now or "", leave)


def _keep_whole(context: Context, path: str, before: str, now: str | None, leave: _Leave) -> None:
    """Without a parser for it, a file may grow freely, and lose lines only with leave."""
    remaining = iter((now or "").splitlines())
    if all(line in remaining for line in before.splitlines()):
        return
    if leave.conceded or leave.losses or leave.amended != set() or spec_of(context).get("overrides"):
        context.note(f"{'changed' if now else 'dropped'} test file {path}")
    else:
        context.write(path, before)
        context.note(f"put back {path}: no ruling allows a change to its tests")


def _keep_each(context: Context, path: str, before: str, now: str, leave: _Leave) -> None:
    old, new = tests_in(before), tests_in(now)
    users = {test.code for test in tests_in(original(context, path) or "").values()}
    edits, restored, dropped, allowed = [], [], [], False
    for name, test in old.items():
        test_id = f"{path}::{name}"
        wrong = point_key(test_id, test.code) in leave.overruled
        why = (
            "the arbiter ruled it wrong"
            if wrong
            else _why_it_may_change(context, test_id, test, leave, test.code in users)
        )
        allowed = allowed or bool(why)
        same = name in new and new[name].code == test.code
        if why and (name not in new or (wrong and (same or leave.losses[test_id] > 1))):
            # Its author left it as it was, or has got it wrong twice.
            edits.append((test.first, test.last, ""))
            dropped.append(name)
            context.note(f"dropped test {test_id}: {why}")
        elif why and not same:
            edits.append((test.first, test.last, new[name].text))
            context.note(f"changed test {test_id}: {why}")
        elif not same:
            restored.append(name)
    support_kept = allowed or _support(before) <= _support(now)
    if not restored and support_kept and not any(name in new for name in dropped):
        return
    if restored or not support_kept:
        context.note(f"put back in {path}, as no ruling allows the change: {', '.join(restored) or 'its set-up'}")
    context.write(path, _merged(before, now, edits))


def _why_it_may_change(context: Context, test_id: str, test: Test, leave: _Leave, users: bool) -> str:
    if users:
        return "the spec overrides it" * is_overridden(context, test_id)
    if leave.amended is None or leave.amended & set(test.covers):
        return "the spec was amended"
    return "its author conceded an objection" * leave.conceded


def _merged(before: str, now: str, edits: list[tuple[int, int, str]]) -> str:
    """The earlier file with the allowed edits, and with whatever is new in the later one."""
    old, lines = tree_of(before), now.split("\n")
    known = {_identity(node): node for node in old.body}
    old_tests, new_tests = tests_in(before), tests_in(now)
    added = []
    for node in tree_of(now).body:
        earlier = known.get(_identity(node))
        text = "\n".join(lines[first_line(node) - 1 : node.end_lineno]) + "\n"
        if earlier is None and isinstance(node, ast.Import | ast.ImportFrom):
            line = next(
                (
                    each.lineno
                    for each in old.body
                    if isinstance(each, ast.Import | ast.ImportFrom) and getattr(each, "module", "") != "__future__"
                ),
                1,
            )
            edits.append((line, line - 1, text))
        elif earlier is None:
            added.append(new_tests[node.name].text if isinstance(node, Definition) and node.name in new_tests else text)
        elif isinstance(earlier, ast.ClassDef):
            methods = [
                test.text
                for name, test in new_tests.items()
                if name.startswith(f"{earlier.name}::") and name not in old_tests
            ]
            end, indent = earlier.end_lineno or 0, " " * earlier.body[0].col_offset
            emptied = all(
                any(first <= each.lineno <= last and not text for first, last, text in edits) for each in earlier.body
            )
            edits.append((end + 1, end, "".join(f"\n{each}" for each in methods) or f"{indent}pass\n" * emptied))
    merged = "\n\n".join([replace_lines(before, edits).rstrip("\n") + "\n", *added])
    while "\n\n\n\n" in merged and "\n\n\n\n" not in before:
        merged = merged.replace("\n\n\n\n", "\n\n\n")
    return merged


def _identity(node: ast.stmt) -> str:
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0]) + " ="
    return node.name if isinstance(node, Definition) else ast.unparse(node)


def _support(source: str) -> set[str]:
    """Fixtures, constants and other functions: changing them changes the tests that use them."""
    tests = {test.node.lineno for test in tests_in(source).values()}
    nodes = [
        each for node in tree_of(source).body for each in (node.body if isinstance(node, ast.ClassDef) else [node])
    ]
    return {
        ast.unparse(node) for node in nodes if node.lineno not in tests and isinstance(node, Definition | ast.Assign)
    }


def _leave(context: Context) -> _Leave:
    board: dict[int, Any] = {message.id: message for message in context.board()}
    runs = [
        each for each in board.values() if each.kind == "check" and each.task == context.task and each.to and each.tests
    ]
    counted = board[runs[-1].basis[context.task]] if runs else None
    rulings = [each for each in board.values() if each.kind == "ruling" and each.at_fault]
    rulings = [each for each in rulings if each.reply_to in board and board[each.reply_to].reply_to in board]
    faults = {board[each.reply_to].reply_to: each.at_fault for each in rulings}
    lost = [
        board[number]
        for number, fault in faults.items()
        if fault in ("objection", "both") and board[number].task == context.task
    ]
    conceded = counted is not None and any(
        each.kind == "objection"
        and each.to == context.task
        and each.blocking
        and each.submission >= counted.id
        and faults.get(each.id) != "objection"
        for each in board.values()
    )
    then = next(
        (
            board[n].data
            for n in (counted.basis.values() if counted else ())
            if n in board and context.authority and board[n].task == context.authority.task
        ),
        None,
    )
    return _Leave(
        counted,
        conceded,
        {each.key for each in lost},
        Counter(without_parameters(each.subject) for each in lost),
        _amended(then, spec_of(context)),
    )


def _amended(then: dict[str, Any] | None, now: dict[str, Any]) -> set[str] | None:
    if not then or then == now:
        return set()
    if then.get("modules") != now.get("modules"):
        return None
    # If no criterion changed, an assumption or a constraint did, and that may touch any test.
    return {each["id"] for each in then.get("criteria", ()) if each not in now.get("criteria", ())} or (
        set() if then.get("criteria") != now.get("criteria") else None
    )


def _deleted(context: Context) -> set[str]:
    started = next(message for message in context.board() if message.kind == "started")
    return set(started.base) - set(context.paths())


def _text(context: Context, path: str, version: Any = ...) -> str | None:
    """As it is now or, given a submission or None, as it was in that or before the run."""
    with suppress(Mistake):
        return context.read(path) if version is ... else context.read(path, original=version is None, version=version)
    return None
