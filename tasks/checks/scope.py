"""What a change takes away or alters beyond what was asked for. Each finding is an objection that may be contested."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatch

from crewboard import Context, Finding, Outcome

from .._files import deleted, original, original_paths, text_of
from .._outcomes import MOST_FINDINGS, NEW_PROJECT
from .._plan import files_of, is_overridden, spec_of, what_was_asked
from .._request import demands, names_file
from ._protect_tests import lost_lines, only_grew
from ._syntax import defined_names, grammar_of, walk

_KEPT_UP_BY_DEV = ("README.md", ".gitignore", "requirements*.txt", "pyproject.toml", "package.json")
_TAKES_AWAY = re.compile(
    r"(?i)remov|renam|delet|\bdrop|replac|inlin|merg|\bmov|no longer|\bgone\b|get rid|删|移除|重命名"
)


def stays_in_scope(context: Context) -> Outcome:
    """No function is lost, no expected data is edited, and no file is changed or deleted beyond the spec."""
    if not (existing := original_paths(context)):
        return Outcome(not_run=NEW_PROJECT)
    asked, gone, has_plan = what_was_asked(context), deleted(context), bool(files_of(context))
    removals = "\n".join(_removals(context))
    findings, attention = list(_lost_functions(context)), []
    for path in [*gone, *context.paths(context.task)]:
        verb = "deleted" if path in gone else "changed" if path in existing else "added"
        if verb == "deleted":
            # That a file is listed does not say that it is to go.
            is_asked = names_file(removals, path) or (bool(removals) and _is_listed(context, path))
            is_planned = is_asked and (_is_listed(context, path) or not has_plan)
        else:
            is_asked, is_planned = verb == "added" or names_file(asked, path), _is_listed(context, path) or not has_plan
        if is_planned:
            continue
        attention.append(("beyond the spec", f"{path} was {verb}"))
        if not is_asked and not _is_expected_data(context, path):
            message = f"{path} was {verb}, and the spec does not ask for that. Put it back, or contest with the reason."
            findings.append(Finding(message=message, key=f"beyond {path}", subject=path, waivable=True))
    for path, name in _changed_earlier_tests(context):
        attention.append(("changed test", f"{path}::{name}"))
        if not is_overridden(context, f"{path}::{name}") and not names_file(asked, path):
            message = (
                f"The earlier test {name} in {path} was changed or removed. Put it back, or contest with the reason."
            )
            findings.append(Finding(message=message, key=f"changed {path} {name}", subject=path, waivable=True))
    data = keeps_expected_data(context)
    return Outcome([*findings, *data.findings][:MOST_FINDINGS], attention=[*attention, *data.attention])


def keeps_expected_data(context: Context) -> Outcome:
    """Golden files, snapshots and fixtures stay as they were, unless the request names them.

    The author of the tests may add to them, and may change them along with a test that the spec overrides.
    """
    if not (existing := original_paths(context)):
        return Outcome(not_run=NEW_PROJECT)
    changed = [*deleted(context), *context.paths(context.task)]
    edited = [path for path in changed if path in existing and _is_expected_data(context, path)]
    disputed = [path for path in edited if not names_file(context.request, path)]
    if context.against:
        versions = {path: (original(context, path), text_of(context, path)) for path in disputed}
        grown = [path for path, (old, new) in versions.items() if old and new and only_grew(context, path, old, new)]
        disputed = [] if spec_of(context).get("overrides") else [path for path in disputed if path not in grown]
    template = (
        "{} holds what earlier tests expect, so an edit may hide a fault. Put it back, or contest with the reason."
    )
    findings = [
        Finding(message=template.format(path), key=f"expected {path}", subject=path, waivable=True, own=True)
        for path in disputed
    ]
    return Outcome(findings[:MOST_FINDINGS], attention=[("expected data", f"{path} was edited") for path in edited])


def _changed_earlier_tests(context: Context) -> Iterator[tuple[str, str]]:
    """Yield the file and name of each earlier test that the task changed, as one that also writes tests can."""
    for path in context.paths(context.task):
        grammar, before = grammar_of(context, path), original(context, path)
        is_test = any(
            each.is_test(path) or (each.test_attributes and path.endswith(each.extensions))
            for each in context.toolchains.values()
        )
        if grammar and before and is_test:
            yield from (
                (path, name) for name in lost_lines(grammar, before, context.read(path, version=context.output()))
            )


def _lost_functions(context: Context) -> Iterator[Finding]:
    """Yield a finding for each file that lost a definition, unless that moved to another of the changed files."""
    paths = [path for path in [*context.paths(context.task), *deleted(context)] if grammar_of(context, path)]
    output = context.output()
    now = {path: context.read(path, version=output) if text_of(context, path) else "" for path in paths}
    before = {path: defined_names(grammar_of(context, path), original(context, path) or "") for path in paths}
    after = {path: defined_names(grammar_of(context, path), now[path]) for path in paths}
    missing = sum(map(Counter, before.values()), Counter[str]()) - sum(map(Counter, after.values()), Counter[str]())
    given_up = set(re.findall(r"\w+", " ".join(_removals(context))))
    for path in paths:
        lost = [name for name in Counter(before[path]) - Counter(after[path]) if name in missing]
        # A file that went whole is judged as a file.
        if not lost or (path in deleted(context) and set(lost) == set(before[path])):
            continue
        spared = given_up | _imported_or_assigned(context, path, now[path])
        private = {name for name in lost if re.fullmatch(r"_(?!_.*__)\w+", name) and name not in now[path]}
        if names := [name for name in lost if name not in spared | private]:
            listed = ", ".join(f"`{name}`" for name in names[:MOST_FINDINGS])
            message = (
                f"{path} no longer defines {listed}, and nothing asks for that. Restore it, or contest with the reason."
            )
            yield Finding(message=message, key=f"lost {path} {' '.join(names)}", subject=path, waivable=True)


def _imported_or_assigned(context: Context, path: str, source: str) -> set[str]:
    outer = [node for node, function in walk(grammar_of(context, path), source) if function is None]
    imports = [node for node in outer if re.match(r"import_|use_declaration|export_clause", node.kind())]
    targets = [
        node.field("left") or node.field("name") for node in outer if re.match(r"assign|variable_decl", node.kind())
    ]
    return {word for node in [*imports, *filter(None, targets)] for word in re.findall(r"\w+", node.text())}


def _removals(context: Context) -> list[str]:
    return [clause for clause in demands(what_was_asked(context)) if _TAKES_AWAY.search(clause)]


def _is_listed(context: Context, path: str) -> bool:
    """Tell whether the spec lists this path. A listed link stands for the file that it leads to."""
    listed = files_of(context) + list(_KEPT_UP_BY_DEV) * (not context.project.is_repository)
    links = next(each.repo.links if each.repo else {} for each in context.board() if each.kind == "started")
    listed += [posixpath.normpath(posixpath.join(each, "..", links[each])) for each in listed if each in links]
    return any(path == each or path.startswith(f"{each.rstrip('/')}/") or fnmatch(path, each) for each in listed)


def _is_expected_data(context: Context, path: str) -> bool:
    return any(each.is_expected_data(path) and not grammar_of(context, path) for each in context.toolchains.values())
