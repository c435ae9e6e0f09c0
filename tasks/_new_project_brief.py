"""What each role is told about a project that the crew itself has begun."""

from collections.abc import Mapping
from typing import Any

from crewboard import Context

from ._files import original_paths
from ._language import choices

_FOR_PRODUCT = """\
The project is new. Choose its `language`, `packages` and `commands` to fit the request, and list its `files`, of any \
kind. The runner supplies a manifest, the test runner's configuration and a .gitignore, and dev writes a README. If it \
is a program, give `start`, which must work as it stands, with no network, no input and no installing of the project \
itself: a server listens on $PORT, and a command-line program gets arguments that make it do its job in the \
project's folder and exit with 0. A page that needs no server needs no `start`. `setup` only installs, and \
`packages` include those that the tests need. The languages:"""
_FOR_DEV = """\
Also {verb} README.md for the project's user: what it does, and how to set it up, run it and test it from a clean \
folder. The runner has supplied a manifest, the test runner's configuration and a .gitignore. You may replace the \
manifest, which must declare the spec's packages (for any other, the user is interrupted), and the .gitignore; the \
test script stays the runner's."""
_FOR_REVIEW = "Use the program as its user would, by the README alone: a step there that does not work is a fault."
_BROWSE = """\
In your shell, `browse PAGE 'STEPS'` opens a page in Chromium and runs the steps, which are Python with Playwright's \
`page` and `expect`; it fails on an uncaught error. Add `--start COMMAND` for a page that a server gives or makes."""
_BROWSER_TESTS = "A test may drive a page only through a package of the project's, with the browser at $CHROMIUM."


def for_product(context: Context) -> str:
    if not original_paths(context):
        return "\n".join([_FOR_PRODUCT, *(f"- {each.name}: {each.new.advice}" for each in choices(context))])
    project = context.project
    commands = {"setup": project.setup, "test": project.test, "start": project.start}
    kept = [*(f"{name} `{line}`" for name, line in commands.items() if line), *project.packages]
    return f"The project keeps these commands and packages, so give only new ones: {', '.join(kept)}." * bool(kept)


def for_the_others(spec: Mapping[str, Any], context: Context, *, is_last: bool) -> dict[str, str]:
    """Return a paragraph each for dev, test and review. The last work item has what belongs to the whole project."""
    if context.project.is_repository:
        return {"dev": "", "test": "", "review": ""}
    paths = [*spec["files"], *(each["path"] for each in spec["modules"]), *original_paths(context)]
    has_a_page = any(path.endswith(".html") for path in paths)
    is_a_program = has_a_page or spec["commands"]["start"] or context.project.start
    readme = _FOR_DEV.format(verb="update" if original_paths(context) else "write")
    lines = {
        "dev": [readme * is_last, _BROWSE * has_a_page],
        "test": [_BROWSE * has_a_page, _BROWSER_TESTS * has_a_page],
        "review": [_FOR_REVIEW * bool(is_a_program and is_last), _BROWSE * has_a_page],
    }
    return {role: " ".join(filter(None, said)) for role, said in lines.items()}
