"""A test that has counted is changed or dropped only by concession or ruling. Anything else is put back."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from crewboard import Context, Mistake

from .._files import is_test_file, original, original_paths, text_of, visible_tasks
from .._plan import is_overridden, spec_of
from .._request import names_file
from .._test_ids import family, file_of, without_parameters
from ..python._merge import Allowed, merged
from ..python._source import is_python, tree_of
from ..python._test_set_up import pieces
from ..python._tests import Test, test_named, tests_in
from ._allowed_test_edits import AllowedEdits, allowed_edits
from ._old_tests import did_not_load
from ._renames import with_renames
from ._syntax import apart_from_imports, grammar_of, is_title_of, tests_by_name


def protect_tests(context: Context) -> None:
    allowed = allowed_edits(context)
    others = filter(None, map(context.output, visible_tasks(context) - {context.task}))
    deleted = original_paths(context) - {*context.paths(), *(path for output in others for path in output.files)}
    touched = sorted({*context.paths(context.task), *(allowed.counted.files if allowed.counted else ()), *deleted})
    versions = {path: (_counted_text(context, path, allowed), text_of(context, path)) for path in touched}
    suites = {path for path, (before, _) in versions.items() if path.endswith(".py") and tests_in(before or "")}
    shared_mended = False
    for path, (before, now) in versions.items():
        if path not in suites and before != now:
            _protect_file(context, path, before, now, allowed)
            shared_mended |= not is_test_file(context, path) and text_of(context, path) != before
    for path in sorted(suites):
        before, now = versions[path]
        # A file that does not parse goes back to its author, and is compared once it does.
        if is_python(now or ""):
            _protect_each_test(context, path, before or "", now or "", allowed, shared_mended=shared_mended)


def no_longer_running(context: Context, cases: Iterable[Any]) -> list[str]:
    """List the counted tests that no longer run in full, though nothing allows that.

    The source alone may not show it.
    """
    allowed, current = allowed_edits(context), context.output()
    if allowed.counted is None or (current and current.id == allowed.counted.id):
        return []
    then: Counter[str] = Counter()
    for run in allowed.runs:
        then |= Counter(map(family, _executed_ids(run.tests)))
    fewer = then - Counter(map(family, _executed_ids(cases)))
    earlier = dict.fromkeys(without_parameters(each) for run in allowed.runs for each in _executed_ids(run.tests))
    suspects = [each for each in earlier if family(each) in fewer]

    def may_go(test_id: str) -> bool:
        path, _, name = test_id.partition("::")
        tests = tests_in(_counted_text(context, path, allowed) or "") if path.endswith(".py") else {}
        written = test_named(name, tests)
        # Permission to change another test may extend to this one, through a shared table or base class.
        ids = {
            test_id,
            f"{path}::{written}",
            *(each for each in allowed.overruled if _shares_cases(each, path, written, tests)),
        }
        return any(allowed.why(each, tests.get(written)) for each in ids) or is_overridden(context, test_id)

    freed, running = {family(each) for each in suspects if may_go(each)}, set(_executed_ids(cases))
    return [each for each in suspects if family(each) not in freed and each not in running]


def _shares_cases(overruled: str, path: str, name: str, tests: dict[str, Test]) -> bool:
    file, _, other = overruled.partition("::")
    if file != path or not (other := test_named(other, tests)) or not name:
        return False
    return other == name or bool(tests[other].rows & tests[name].rows)


def _executed_ids(cases: Iterable[Any]) -> list[str]:
    return [case.id for case in cases if case.outcome != "skipped" and not (case.is_part or did_not_load(case))]


def _protect_file(context: Context, path: str, before: str | None, now: str | None, allowed: AllowedEdits) -> None:
    """Restore a file other than a Python test module if it lost or overrode anything without permission."""
    if before is None and not (allowed.counted and path.rpartition("/")[2] == "conftest.py"):
        return
    if only_grew(context, path, before or "", now or "", counted=bool(allowed.counted)):
        return
    ruled = set(map(file_of, allowed.overruled | allowed.questioned))
    concerned = path in ruled if is_test_file(context, path) else bool(ruled)
    asked = spec_of(context).get("overrides") or names_file(context.request, path)
    if not (concerned or allowed.is_general or allowed.amended or asked):
        context.write(path, before)
        context.note(f"put back {path}: without a ruling, its tests may only be added to")
    elif altered := _forbidden_changes(context, path, before or "", now or "", allowed):
        context.write(path, before)
        context.note(f"put back {path}: no override or ruling allows the change to {', '.join(altered)}")
    else:
        context.note(f"{'changed' if now else 'dropped'} test file {path}")


def _forbidden_changes(context: Context, path: str, before: str, now: str, allowed: AllowedEdits) -> list[str]:
    """Name the tests of a file that lost a line, though only other tests in it were allowed to change."""
    if path.endswith(".py") or is_overridden(context, path):
        return []
    users = with_renames(context, original(context, path) or "", now)
    if not (grammar := grammar_of(context, path)):
        overruled = any(case.id in allowed.overruled for case in context.baseline().cases)
        is_asked = overruled or spec_of(context).get("overrides") or names_file(context.request, path)
        return [] if is_asked or _has_lines(now, users) else ["the lines that it had before the run"]
    earlier = lost_lines(grammar, users, now)
    own_are_free = allowed.is_general or allowed.amended or path in allowed.overruled | allowed.questioned
    own = [] if own_are_free else lost_lines(grammar, with_renames(context, before, now), now)
    if not earlier and not own:
        return []
    free = {*allowed.overruled, *(case.id for case in context.baseline().cases if is_overridden(context, case.id))}

    def is_among(name: str, ids: set[str]) -> bool:
        return any(is_title_of(name, each) for each in ids if file_of(each) == path)

    altered = [name for name in earlier if not is_among(name, free)]
    return altered + [name for name in own if name not in altered and not is_among(name, free | allowed.questioned)]


def lost_lines(grammar: str, before: str, now: str) -> list[str]:
    """Name the tests that are gone, or that have not merely been added to."""
    if grammar == "python":
        old, new = ({name: test.code for name, test in tests_in(text).items()} for text in (before, now))
    else:
        old, new = tests_by_name(grammar, before), tests_by_name(grammar, now)
    return [name for name, text in old.items() if not _has_lines(new.get(name, ""), text)]


def only_grew(context: Context, path: str, before: str, now: str, *, counted: bool = False) -> bool:
    """Tell whether a file still says all that it said. Imports may be regrouped, and a list may get further items."""
    if not path.endswith(".py") or not is_python(now):
        grammar = grammar_of(context, path)
        (before, imported), (now, imports) = apart_from_imports(grammar, before), apart_from_imports(grammar, now)
        return imported <= imports and _has_lines(now, before)
    old, new = ({each.text: each for node in tree_of(text).body for each in pieces(node)} for text in (before, now))
    bound = {name for piece in old.values() for name in piece.binds}
    added = [piece for text, piece in new.items() if text not in old]
    return old.keys() <= new.keys() and not any(each.binds & bound or (each.ambient and counted) for each in added)


def _has_lines(now: str, before: str) -> bool:
    old, new = ((line.strip().removesuffix(",") for line in text.splitlines()) for text in (before, now))
    return all(line in new for line in old if line)


def _protect_each_test(
    context: Context, path: str, before: str, now: str, allowed: AllowedEdits, *, shared_mended: bool
) -> None:
    if (renamed := with_renames(context, before, now)) != before:
        context.note(f"changed test file {path}: it follows a rename")
    before, users_text = renamed, with_renames(context, original(context, path) or "", now)
    old, new = tests_in(before), tests_in(now)
    users = {test.code for test in tests_in(users_text).values()}
    overruled, overruled_twice = (_source_names(path, ids, old) for ids in (allowed.overruled, allowed.overruled_twice))
    reasons = {}
    for name, test in old.items():
        if name in overruled:
            reasons[name] = "the arbiter ruled it wrong"
        elif test.code in users:
            reasons[name] = "the spec overrides it" if is_overridden(context, f"{path}::{name}") else ""
        else:
            reasons[name] = allowed.why(f"{path}::{name}", test)
    set_up_changes = {name: _set_up_changes(test, new[name]) for name, test in old.items() if name in new}
    # If a test may change, so may its set-up, even under the crew's other tests, but never under the user's.
    mended = {each for name, changes in set_up_changes.items() if reasons[name] for each in changes}
    frozen = {
        each
        for name, changes in set_up_changes.items()
        if not reasons[name]
        for each in (changes if old[name].code in users else changes - mended)
    }
    changed, dropped, restored = set(), set(), []
    for name, test in old.items():
        test_id, why, later = f"{path}::{name}", reasons[name], new.get(name)
        untouched = later is not None and later.claim == test.claim and not set_up_changes[name] and not shared_mended
        if why and (later is None or name in overruled_twice or (name in overruled and untouched)):
            dropped.add(name)
            context.note(f"dropped test {test_id}: {why}")
        elif later is None or not (why or _extends(test, later)):
            restored.append(name)
        elif later.code != test.code or set_up_changes[name] - frozen:
            changed.add(name)
            reason = why or ("set-up that it shares was mended" if set_up_changes[name] else "cases were added")
            context.note(f"changed test {test_id}: {reason}")
    if restored or frozen:
        context.note(f"put back in {path}, as no ruling allows the change: {', '.join(restored) or 'its set-up'}")
    if restored or frozen or dropped & new.keys():
        frozen |= {each for name in restored if name not in new for each in old[name].set_up - mended}
        context.write(path, merged(before, now, Allowed(changed, dropped, frozen)))


def _source_names(path: str, ids: set[str], tests: dict[str, Test]) -> set[str]:
    return {test_named(each.removeprefix(f"{path}::"), tests) for each in ids if each.startswith(f"{path}::")}


def _extends(test: Test, later: Test) -> bool:
    """Tell whether `later` is the same test, with at most more cases or more statements at its end."""
    return f"{later.piece.text}\n".startswith(f"{test.piece.text}\n") and test.piece.rows <= later.piece.rows


def _set_up_changes(test: Test, later: Test) -> set[str]:
    """Return the set-up that was added or removed under a test. Added rows of parameters do not count."""
    then, now = ({piece.text for piece in each.support} for each in (test, later))
    if later.piece.text.startswith(f"{test.piece.text}\n"):  # What only the further statements use is theirs.
        used = set(re.findall(r"\w+", test.claim))
        now -= {piece.text for piece in later.support if not (piece.ambient or piece.binds & used)} - then
    return (then ^ now) | (test.set_up - later.set_up)


def _counted_text(context: Context, path: str, allowed: AllowedEdits) -> str | None:
    """Return a file's text as it was when the tests last counted, or else before the run."""
    with suppress(Mistake):
        return context.read(path, original=allowed.counted is None, version=allowed.counted)
    return None
