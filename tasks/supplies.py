"""What the runner supplies to a new project, wherever the agents leave it out."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from pathspec import GitIgnoreSpec

from crewboard import Context, Mistake

from ._commands import package_name
from ._files import is_test_file, original, text_of
from ._language import language_of
from ._pages import pages_of
from ._plan import files_of, spec_of
from ._spec_text import render_readme

_PYTHON_MANIFESTS = ("pyproject.toml", "requirements.txt", "setup.py")
_NEVER_KEPT = (".env", "*.db", "*.sqlite", "*.sqlite3")
_FROM_THE_SPEC = "<!-- The runner wrote this from the spec. -->\n"


def scaffold(context: Context) -> None:
    """Supply the manifest, the test runner's configuration and a `.gitignore`, before any code is written."""
    _undo_earlier_supplies(context)
    if not spec_of(context).get("conflict"):
        _supply(context, dict(_scaffold(context)))


def project_files(context: Context) -> None:
    """Supply whatever is still missing once the code is written, and a README from the spec."""
    _undo_earlier_supplies(context)
    files = dict(_scaffold(context))
    if language_of(context).name == "python" and not {*_PYTHON_MANIFESTS} & {*context.paths(), *files}:
        files["pyproject.toml"] = _pyproject(context)
    _supply(context, files)
    earlier, readme = original(context, "README.md") or "", text_of(context, "README.md") or ""
    if files_of(context) and readme == earlier and (not earlier or earlier.endswith(_FROM_THE_SPEC)):
        title = "---\n" if earlier else f"# {project_name(context)}\n"
        text = render_readme(spec_of(context), title, instructions(context))
        with suppress(Mistake):
            context.write("README.md", f"{earlier.removesuffix(_FROM_THE_SPEC)}{text}\n{_FROM_THE_SPEC}")


def instructions(context: Context) -> dict[str, list[str]]:
    """List the commands that the project's user types, under the heading of each."""
    project, toolchain = context.project, language_of(context)
    setup = [project.setup or _usual_setup(context)] if project.packages else []
    start, test = [project.start or ""], [toolchain.new.test or project.test or toolchain.test_command]
    if toolchain.installer == "pip":
        setup = ["python -m venv .venv && . .venv/bin/activate", *setup] * bool(setup)
        test = ["pip install pytest", project.test or test[0]]
    if "$PORT" in start[0]:
        start.insert(0, "export PORT=8000")
    if not project.start and (pages := pages_of(context)):
        start = [f"python3 -m http.server 8000  # Then open http://localhost:8000/{pages[0]}"]
    return {"Set-up": setup, "Run": list(filter(None, start)), "Tests": test}


def project_name(context: Context) -> str:
    """Name the project after its first source file or folder that says something, or else after its goal."""
    extensions, plain = language_of(context).extensions, {"src", "lib", "bin", "cmd", "main", "index", "app", "cli"}
    sources = [PurePosixPath(path) for path in files_of(context) if path.endswith(extensions)]
    names = [name for path in sources for name in (*path.parts[:-1], path.stem) if name not in plain]
    return next((name for name in names if re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII)), "app")


def _undo_earlier_supplies(context: Context) -> None:
    """Undo what was supplied for an earlier spec, as it may not suit this one."""
    for path in context.paths(context.task):
        context.write(path, original(context, path))


def _supply(context: Context, files: Mapping[str, str]) -> None:
    """Write the files that are missing, and skip any that the crew does not let this task write."""
    for path, text in files.items():
        if path not in context.paths():
            with suppress(Mistake):
                context.write(path, text)


def _scaffold(context: Context) -> Iterator[tuple[str, str]]:
    toolchain, promised = language_of(context), files_of(context)
    sources = [path for path in promised if path.endswith(toolchain.extensions) and not is_test_file(context, path)]
    in_src = any(path.startswith("src/") for path in sources)
    for path, text in toolchain.new.files.items():
        yield path, text.replace("{name}", project_name(context)).replace("{sources}", "src" if in_src else ".")
    ignored = [*(toolchain.new.ignore or toolchain.generated), *_NEVER_KEPT]
    kept = [line for line in ignored if not any(map(GitIgnoreSpec.from_lines([line]).match_file, promised))]
    yield ".gitignore", "".join(f"{line}\n" for line in kept)
    if toolchain.name == "python":
        yield "pytest.ini", f"[pytest]\npythonpath = .{' src' * in_src}\n"
    if toolchain.installer == "npm":
        yield "package.json", _package_json(context, toolchain)
    if toolchain.installer == "pip" and context.project.packages and original(context, "requirements.txt") is None:
        if _uses_pyproject(context):
            yield "pyproject.toml", _pyproject(context)
        else:
            yield "requirements.txt", "".join(f"{each}\n" for each in context.project.packages)


def _uses_pyproject(context: Context) -> bool:
    setup, promised = context.project.setup, files_of(context)
    return " -r " not in setup if setup else "pyproject.toml" in promised and "requirements.txt" not in promised


def _usual_setup(context: Context) -> str:
    if language_of(context).installer == "npm":
        return "npm install"
    return "pip install -r requirements.txt" if "requirements.txt" in context.paths() else "pip install -e ."


def _pyproject(context: Context) -> str:
    paths = [PurePosixPath(path) for path in files_of(context) if path.endswith(".py")]
    code = [path for path in paths if path.parts[0] != "tests" and not is_test_file(context, str(path))]
    lines = [
        "[project]",
        f"name = {json.dumps(project_name(context).strip('_').replace('_', '-'))}",
        'version = "0.1.0"',
        'requires-python = ">=3.11"',
        f"dependencies = {json.dumps(list(context.project.packages))}",
    ]
    if not any(path.parts[0] == "src" for path in code):  # There, setuptools finds them by itself.
        modules = sorted(path.stem for path in code if len(path.parts) == 1)
        packages = sorted({".".join(path.parts[:-1]) for path in code if len(path.parts) > 1})
        listed = {"py-modules": modules, "packages": packages}
        lines += ["", "[tool.setuptools]", *(f"{key} = {json.dumps(names)}" for key, names in listed.items() if names)]
    return "\n".join(lines) + "\n"


def _package_json(context: Context, toolchain: Any) -> str:
    project, spec = context.project, spec_of(context)
    scripts = {"test": (project.test or toolchain.test_command).replace("npx --no ", "").replace("npx ", "")}
    if project.start and "npm " not in project.start:
        scripts["start"] = project.start.replace("npx ", "")
    tools = {*toolchain.new.packages, *toolchain.new.runners}
    tables: dict[str, dict[str, str]] = {}
    for requirement in project.packages:
        name = package_name(requirement)
        table = "devDependencies" if name in tools or name.startswith("@types/") else "dependencies"
        tables.setdefault(table, {})[name] = requirement[len(name) + 1 :] or "*"
    skeletons = "\n".join(each["skeleton"] for each in spec.get("modules", ()))
    is_esm = toolchain.name == "typescript" or re.search(r"^export\b", skeletons, re.MULTILINE)
    head = {"name": project_name(context).lower(), "version": "0.1.0", "private": True}
    return json.dumps({**head, **({"type": "module"} if is_esm else {}), "scripts": scripts, **tables}, indent=2) + "\n"
