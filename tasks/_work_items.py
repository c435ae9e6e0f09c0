"""A spec's work items: who may write what, and all that their briefs fill in."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from pathlib import PurePosixPath
from typing import Any

from crewboard import Context

from ._files import is_test_file, original, original_paths
from ._new_project_brief import for_the_others
from ._review_brief import attack_brief
from ._test_ids import file_of
from .small._openings import code_start, test_start, to_write

_TEST_FOLDERS = ("tests", "__tests__", "testdata", "__snapshots__", "__fixtures__")
# These are usual in languages that have no toolchain, too.
_TEST_PATTERNS = (
    *("tests/**", "test/**", "spec/**", "t/*.t", "**/src/test/**", *(f"{folder}/" for folder in _TEST_FOLDERS)),
    *("test_*", "*_test.*", "*_spec.*", "*.test.*", "*.spec.js", "*.bats", "conftest.py", "tests.py"),
)
_RUNNER_CONFIGURATION = ("pytest.ini", "vitest.config.*", "jest.config.*", ".mocharc.*")
_FINDING_PACKAGES = "node_modules may lie above the project, so find a package's program by module resolution."
_ONLY_ADDING = (
    "Change no line of an earlier test file without an override: tests that need other set-up get a new file."
)
_FOR_KIND = {
    "refactor": "This is a refactor, so your tests must pass before and after it. Add tests only where the earlier "
    "ones leave that code unproven; `covers` may name earlier tests.",
    "tests": "The code stays as it is. Your tests must pass on it, and must fail if it is broken.",
}


def is_for_the_tester(path: str, context: Context) -> bool:
    folders = PurePosixPath(path).parts[:-1]
    in_test_folder = folders[:1] == ("test",) or any(folder in _TEST_FOLDERS for folder in folders)
    return in_test_folder or is_test_file(context, path)


def by_part(modules: Sequence[Mapping[str, Any]]) -> dict[str, list[Mapping[str, Any]]]:
    grouped: dict[str, list[Mapping[str, Any]]] = {}
    for module in modules:
        grouped.setdefault(re.sub(r"\W+", "_", module["part"]).strip("_") or "main", []).append(module)
    return grouped or {"main": []}


def overrides_by_part(spec: Mapping[str, Any], context: Context) -> dict[str, list[str]]:
    """Give each file of overridden tests to the one part whose modules it names. Empty if that cannot be done."""
    grouped = by_part(spec["modules"])
    shares: dict[str, list[str]] = {name: [] for name in grouped}
    for path in dict.fromkeys(map(file_of, spec["overrides"])):
        words = set(re.findall(r"\w+", original(context, path) or ""))
        parts = [name for name, modules in grouped.items() if any(_stem(each["path"]) in words for each in modules)]
        if len(parts) != 1:
            return {}
        shares[parts[0]].append(path)
    return shares


def work_items(spec: Mapping[str, Any], context: Context, toolchain: Any) -> list[dict[str, Any]]:
    """Split a spec into items that each go through dev, test and review. Its plain `files` belong to the last."""
    grouped, is_new = by_part(spec["modules"]), not context.project.is_repository
    overridden = overrides_by_part(spec, context)
    configuration = list(_RUNNER_CONFIGURATION) * is_new
    owner = {module["path"]: name for name, modules in grouped.items() for module in modules}
    files = [path for path in spec["files"] if path not in owner and not is_for_the_tester(path, context)]
    files = [path for path in files if not any(fnmatch(path, each) for each in configuration)]
    alone, items = len(grouped) == 1, []
    for name, modules in grouped.items():
        is_last = name == list(grouped)[-1]
        paths = [*(module["path"] for module in modules), *files * is_last]
        sources = [path for path in paths if path.endswith(toolchain.extensions)]
        stems = [*map(_stem, sources)] if alone else [name]
        test_files = [toolchain.test_file.replace("{name}", stem) for stem in dict.fromkeys(stems)]
        if context.project.folder:
            test_files = [f"{context.project.folder}/{path}" for path in test_files]
        criteria = [each for each in spec["criteria"] if alone or each["module"] in paths]
        extra = for_the_others(spec, context, is_last=is_last)
        shared = [
            *_TEST_PATTERNS,
            *configuration,
            *(line for each in context.toolchains.values() for line in each.test_files),
        ]
        has_habits = not is_new and bool(context.project.test)
        named = [PurePosixPath(path).name for path in test_files] if has_habits else []
        where = f"in {', '.join(test_files)}"
        if has_habits or not test_files:
            where = "where the project keeps them" + f", in a file named {', '.join(named)}" * (not alone)
        if context.given:
            shared.remove("conftest.py")  # The change's own tests would be judged under it too.
            taken = ", ".join(path for path in context.given.files if is_for_the_tester(path, context))
            where = "in new files where the project keeps its tests" + f" (these are taken: {taken})" * bool(taken)
        own_tests = test_files if alone else [*test_files, *overridden.get(name, ())]
        items.append({
            "name": name,
            "needs": sorted({owner.get(path, name) for each in modules for path in each["needs"]} - {name}),
            "code": [*map(_exact_pattern, dict.fromkeys(paths)), *["**"] * (alone or (is_last and is_new))],
            "tests": [*map(_exact_pattern, dict.fromkeys(own_tests)), *dict.fromkeys(shared if alone else named)],
            "paths": ", ".join(paths) or "the change",
            "sources": ", ".join(sources) or "the change",
            "test_file": ", ".join(test_files) or toolchain.test_file.replace("{name}", "NAME"),
            "where": where,
            "criteria": ", ".join(each["id"] for each in criteria),
            "tested": ", ".join(each["id"] for each in criteria if each["proof"] == "test") or "what a test can show",
            "guidance": f"{_guidance(spec, context, toolchain)} {extra['test']}".strip(),
            "duties": extra["dev"],
            "attack": f"{attack_brief(context, has_old_code=bool(original_paths(context)))} {extra['review']}".rstrip(),
            "code_start": code_start(context.request, modules[0]["skeleton"]) if len(spec["modules"]) == 1 else "",
            "test_start": test_start(modules[0]["path"], modules[0]["skeleton"], context.request)[0] if modules else "",
            "names": ", ".join(name for module in modules for name in to_write(module["skeleton"])),
        })  # fmt: skip
    return items


def _guidance(spec: Mapping[str, Any], context: Context, toolchain: Any) -> str:
    lines = [toolchain.guidance]
    if context.given:
        return " ".join([f"They must run under `{context.project.test}`.", _FOR_KIND.get(spec["kind"], "")]).strip()
    if not context.project.is_repository:
        if command := spec["commands"]["test"] or context.project.test:
            is_usual = toolchain.name == "python" or toolchain.test_command.split()[-2:] == command.split()[-2:]
            lines = [*lines * is_usual, f"They must run under `{command}`."]
        lines += [_FINDING_PACKAGES] * (toolchain.installer == "npm" and bool(context.project.packages))
    elif command := context.project.test:
        lines = [
            f"They must run under `{command}`. Follow the project's style, and add to its files if that is its habit."
        ]
        lines += ["In a file that holds code too, only the test blocks are yours."] * bool(toolchain.test_attributes)
    lines += [_ONLY_ADDING] * (toolchain.name != "python" and bool(original_paths(context)))
    lines += ["Bring the tests that no longer hold up to date."] * bool(spec["overrides"])
    return " ".join(filter(None, [*lines, _FOR_KIND.get(spec["kind"])]))


def _stem(path: str) -> str:
    return PurePosixPath(path.removesuffix("/__init__.py")).stem


def _exact_pattern(path: str) -> str:
    """Make a pattern for this path. Brackets are escaped, while a star stays a wildcard."""
    return "/" + re.sub(r"[][]", r"\\\g<0>", path)
