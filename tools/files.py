"""The files of the task at hand. The engine gives these to each task that has a use for them."""

import re
from fnmatch import fnmatch

from crewboard import Context, Mistake, tool

MOST_LISTED = 200
MOST_MATCHES = 60


@tool(group="files")
def list_files(context: Context, pattern: str = "*") -> str:
    """List the paths that match a glob."""
    paths = _matching(context, pattern)
    more = [f"... and {len(paths) - MOST_LISTED} more; narrow the pattern"] * (len(paths) > MOST_LISTED)
    return "\n".join(paths[:MOST_LISTED] + more) or "No file matches."


@tool(group="files")
def read_file(context: Context, path: str, start: int = 1, end: int | None = None) -> str:
    """Read a file that you have not been shown, or some of its lines."""
    lines = context.read(path).splitlines(keepends=True)
    if lines and start > len(lines):
        raise Mistake(f"{path} has only {len(lines)} lines.")
    shown = lines[max(start, 1) - 1 : end]
    place = f"[{path}, from line {max(start, 1)} of {len(lines)}]\n" * (len(shown) < len(lines))
    return place + "".join(shown) or "(empty)"


@tool(group="files")
def search_files(context: Context, text: str, pattern: str = "*", regex: bool = False) -> str:
    """Find the lines that hold a text (any case) or match a regex, in the paths that match a glob."""
    try:
        wanted = re.compile(text) if regex else re.compile(re.escape(text), re.IGNORECASE)
    except re.error as error:
        raise Mistake(f"That is not a regular expression: {error}.") from None
    matches = []
    for path in _matching(context, pattern):
        try:
            lines = context.read(path).splitlines()
        except Mistake:
            continue  # Not text.
        matches += [f"{path}:{n}: {line.strip()[:200]}" for n, line in enumerate(lines, 1) if wanted.search(line)]
        if len(matches) > MOST_MATCHES:
            return "\n".join([*matches[:MOST_MATCHES], "... and more; narrow the search"])
    return "\n".join(matches) or "No line holds that."


@tool(group="files")
def write_file(context: Context, path: str, content: str) -> str:
    """Write a whole file."""
    context.write(path, content)
    return f"Wrote {path}."


@tool(group="files")
def edit_file(context: Context, path: str, old: str, new: str, replace_all: bool = False) -> str:
    """Replace the one place where `old` stands, letter for letter."""
    context.edit(path, old, new, everywhere=replace_all)
    return f"Edited {path}."


@tool(group="files")
def delete_file(context: Context, path: str) -> str:
    """Remove a file."""
    context.move(path, "")
    return f"Removed {path}."


@tool(group="files")
def move_file(context: Context, path: str, to: str) -> str:
    """Rename a file."""
    if not to.strip():
        raise Mistake("Give the new path.")
    context.move(path, to)
    return f"Moved {path} to {to}."


@tool(group="files", timeout=3600)
def run_checks(context: Context) -> str:
    """Run your task's own checks, not others' tests. They also run when you submit."""
    outcome = context.check()
    return "\n".join([outcome.summary, *(finding.message for finding in outcome.findings)])


def _matching(context: Context, pattern: str) -> list[str]:
    pattern = pattern.removeprefix("./").replace("**/", "*") or "*"
    shapes: tuple[str, ...] = (pattern, f"*/{pattern}", f"{pattern.rstrip('/')}/*")
    # Brackets are as likely to be part of a name, as in `app/[id]/page.tsx`, as a set of characters.
    shapes += tuple(shape.replace("[", "[[]") for shape in shapes if "[" in shape)
    return [path for path in context.paths() if pattern == "." or any(fnmatch(path, shape) for shape in shapes)]
