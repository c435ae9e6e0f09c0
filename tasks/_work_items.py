"""A spec's work items: who may write what, and all that their briefs fill in."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from crewboard import Context

from ._files import is_test_file, original_paths
from ._language import language_of
from ._review_brief import attack_brief
from .small._openings import code_start, test_start, to_write

_TEST_FOLDERS = ("tests", "__tests__", "testdata", "__snapshots__", "__fixtures__")
# These are usual in languages that have no toolchain, too.
_TEST_PATTERNS = (
    *("tests/**", "test/**", "spec/**", "t/*.t", "**/src/test/**", *(f"{folder}/" for folder in _TEST_FOLDERS)),
    *("test_*", "*_test.*", "*_spec.*", "*.test.*", "*.spec.js", "*.bats", "conftest.py", "tests.py"),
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


def work_items(spec: Mapping[str, Any], context: Context) -> list[dict[str, Any]]:
    """Each goes through dev, test and review by itself. The spec's plain `files` belong to the last."""
    grouped, toolchain = by_part(spec["modules"]), language_of(context)
    owner = {module["path"]: name for name, modules in grouped.items() for module in modules}
    files = [path for path in spec["files"] if path not in owner and not is_for_the_tester(path, context)]
    alone, items = len(grouped) == 1, []
    for name, modules in grouped.items():
        is_last = name == list(grouped)[-1]
        paths = [*(module["path"] for module in modules), *files * is_last]
        sources = [path for path in paths if path.endswith(toolchain.extensions)]
        stems = [PurePosixPath(path.removesuffix("/__init__.py")).stem for path in sources] if alone else [name]
        test_files = [toolchain.test_file.replace("{name}", stem) for stem in dict.fromkeys(stems)]
        if context.project.folder:
            test_files = [f"{context.project.folder}/{path}" for path in test_files]
        criteria = [each for each in spec["criteria"] if alone or each["module"] in paths]
        # In a new project, the runner writes the README unless the work is about it.
        readme = ["README.md"] * (is_last and not context.project.is_repository and "readme" in context.request.lower())
        shared = [*_TEST_PATTERNS, *(line for each in context.toolchains.values() for line in each.test_files)]
        named = [PurePosixPath(path).name for path in test_files] if context.project.test else []
        where = f"in {', '.join(test_files)}"
        if context.project.test or not test_files:
            where = "where the project keeps them" + f", in a file named {', '.join(named)}" * (not alone)
        if context.given:
            shared.remove("conftest.py")  # The change's own tests would be judged under it too.
            taken = ", ".join(path for path in context.given.files if is_for_the_tester(path, context))
            where = "in new files where the project keeps its tests" + f" (these are taken: {taken})" * bool(taken)
        items.append({
            "name": name,
            "needs": sorted({owner.get(path, name) for each in modules for path in each["needs"]} - {name}),
            "code": [*map(_exactly, dict.fromkeys([*paths, *readme])), *["**"] * alone],
            "tests": [*map(_exactly, test_files), *dict.fromkeys(shared if alone else named)],
            "paths": ", ".join(paths) or "the change",
            "sources": ", ".join(sources) or "the change",
            "test_file": ", ".join(test_files) or toolchain.test_file.replace("{name}", "NAME"),
            "where": where,
            "criteria": ", ".join(each["id"] for each in criteria),
            "tested": ", ".join(each["id"] for each in criteria if each["proof"] == "test") or "what a test can show",
            "guidance": _guidance(spec, context, toolchain),
            "attack": attack_brief(context, has_old_code=bool(original_paths(context))),
            "code_start": code_start(context.request, modules[0]["skeleton"]) if len(spec["modules"]) == 1 else "",
            "test_start": test_start(modules[0]["path"], modules[0]["skeleton"], context.request) if modules else "",
            "names": ", ".join(name for module in modules for name in to_write(module["skeleton"])),
        })  # fmt: skip
    return items


def _guidance(spec: Mapping[str, Any], context: Context, toolchain: Any) -> str:
    lines = [toolchain.guidance]
    if context.given:
        return " ".join([f"They must run under `{context.project.test}`.", _FOR_KIND.get(spec["kind"], "")]).strip()
    if command := context.project.test:
        lines = [
            f"They must run under `{command}`. Follow the project's style, and add to its files if that is its habit."
        ]
        lines += ["In a file that holds code too, only the test blocks are yours."] * bool(toolchain.test_attributes)
    lines += ["Bring the tests that no longer hold up to date."] * bool(spec["overrides"])
    return " ".join(filter(None, [*lines, _FOR_KIND.get(spec["kind"])]))


def _exactly(path: str) -> str:
    """Make a pattern for this path. Brackets are part of its name, and a star is not."""
    return "/" + re.sub(r"[][]", r"\\\g<0>", path)
