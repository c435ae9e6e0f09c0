"""Do the changed files still parse?"""

import json
import tomllib
from collections.abc import Callable
from pathlib import PurePosixPath

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from crewboard import Context, Finding, Outcome

from .._files import original, text_of
from .._outcomes import MOST_FINDINGS
from ..python._source import parse
from ._syntax import first_error, grammar_of

_DATA_FOR_TESTS = {"test", "tests", "testdata", "fixtures", "__fixtures__"}


def _read_yaml(text: str) -> None:
    # Composing builds no objects, so it accepts an application's own tags.
    list(YAML(typ="safe", pure=True).compose_all(text))


def _read_notebook(text: str) -> None:
    notebook = json.loads(text)
    if not isinstance(notebook, dict) or not isinstance(notebook.get("cells"), list):
        raise ValueError("a notebook is an object with a list of `cells`")


_READERS: dict[str, Callable[[str], object]] = {
    ".json": json.loads,
    ".yaml": _read_yaml,
    ".yml": _read_yaml,
    ".toml": tomllib.loads,
    ".ipynb": _read_notebook,
}


def parses(context: Context) -> Outcome:
    """Source files, and JSON, YAML, TOML and notebook files, parse unless they did not before."""
    readable = [path for path in context.paths(context.task) if grammar_of(context, path) or _suffix(path) in _READERS]
    if context.given and not context.paths(context.task):
        return Outcome(summary="the change has no such files")
    if not readable:
        return Outcome(not_run="no changed file is of a kind that it can parse")
    findings = []
    for path in readable:
        before = original(context, path)
        # A test may well be given data that is malformed on purpose.
        if before is None and _suffix(path) in _READERS and _DATA_FOR_TESTS & set(PurePosixPath(path).parts):
            continue
        now = text_of(context, path) or ""
        fault = _fault(context, path, now)
        if fault and before and _fault(context, path, before):
            # JSON with comments, as in tsconfig.json, is an expression in JavaScript.
            was, is_now = (first_error("javascript", f"({text}\n)") for text in (before, now))
            fault = f"{path}:{is_now} does not parse." if _suffix(path) == ".json" and is_now and not was else ""
        if fault:
            python = path.endswith(".py")
            findings.append(
                Finding(
                    message=fault,
                    key="" if python else f"parses {path}",
                    subject=path,
                    waivable=not python,
                    contestable=True,
                )
            )
    return Outcome(findings[:MOST_FINDINGS])


def _fault(context: Context, path: str, text: str) -> str:
    try:
        if path.endswith(".py"):
            parse(text)
        elif read := _READERS.get(_suffix(path)):
            read(text)
        elif line := first_error(grammar_of(context, path), text):
            return f"{path}:{line} does not parse."
    except SyntaxError as error:
        return f"{path}:{error.lineno} does not parse: {error.msg}\n  {(error.text or '').strip()[:200]}"
    except (ValueError, RecursionError, YAMLError) as error:
        return f"{path} does not parse: {str(error)[:400]}"
    return ""


def _suffix(path: str) -> str:
    return PurePosixPath(path).suffix.lower()
