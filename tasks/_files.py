"""The files that a task changed, in any language."""

import re
from contextlib import suppress

from crewboard import Context, Mistake


def text_of(context: Context, path: str) -> str | None:
    """Return a visible file's text, or None if it is missing or is not text."""
    with suppress(Mistake):
        return context.read(path)
    return None


def original(context: Context, path: str) -> str | None:
    """Return the file as it was before the run, or None if it is new."""
    with suppress(Mistake):
        return context.read(path, original=True)
    return None


def original_paths(context: Context) -> set[str]:
    return next(set(message.base) for message in context.board() if message.kind == "started")


def is_test_file(context: Context, path: str) -> bool:
    return any(toolchain.is_test(path) for toolchain in context.toolchains.values())


def deleted(context: Context) -> list[str]:
    """List the files that the task at hand removed."""
    output = context.output()
    return sorted(path for path, hashed in output.files.items() if hashed is None) if output else []


def lines_of(source: str) -> list[str]:
    """Split a text into lines as parsers count them. `splitlines` also breaks at form feeds and the like."""
    return re.split(r"\r\n?|\n", source)


def new_lines(context: Context, path: str) -> set[int]:
    """Return the numbers of the lines that the file did not have before the run."""
    before = set(lines_of(original(context, path) or ""))
    now = lines_of(text_of(context, path) or "")
    return {number for number, line in enumerate(now, 1) if line not in before}


def added_text(context: Context, path: str) -> str:
    lines = lines_of(text_of(context, path) or "")
    return "\n".join(lines[number - 1] for number in sorted(new_lines(context, path)))


def visible_tasks(context: Context) -> set[str]:
    return {message.task for message in context.board() if message.kind == "submission"}


def tasks_beside(context: Context) -> set[str]:
    """Name the visible tasks that neither the task at hand nor the one that it checks builds on, as at the gate."""
    needed = [name for name in (context.task, context.against) if name]
    for name in needed:
        output = context.output(name)
        needed += [each for each in (output.basis if output else ()) if each not in needed]
    return visible_tasks(context) - set(needed)


def unseen_tasks(context: Context) -> set[str]:
    """Name the tasks whose work is visible now, though the task at hand did not build on it."""
    output = context.output()
    return visible_tasks(context) - {context.task, *(output.basis if output else ())}
