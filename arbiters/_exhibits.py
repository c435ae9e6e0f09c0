"""The parts of a dispute, as text for a prompt. None of them names an agent, and all are cut to size."""

import ast
import difflib
from collections.abc import Mapping

from crewboard import Case, Context, Mistake

# A tiny model's window holds only this share of what a capable one is shown.
_SMALL_SHARE = 5


def max_chars(context: Context, characters: int) -> int:
    return characters // _SMALL_SHARE if context.small else characters


def clip(text: str, limit: int) -> str:
    """Shorten a text to about `limit` characters, keeping its start and its end."""
    text = text.strip()
    return text if len(text) <= limit else f"{text[: limit * 3 // 4]}\n[...]\n{text[-(limit // 4) :]}"


def grounds(case: Case, context: Context) -> str:
    """Render what the dispute is judged by: the request, the user's clarifications and the specification."""
    parts = [f"# The request\n{clip(context.request, max_chars(context, 20_000))}"] if context.request.strip() else []
    parts += [each.text for each in context.board() if each.kind == "evidence" and "settles" in each.data]
    if case.authority and case.authority.id != case.work.id:
        parts.append(
            f"# The specification (the request outranks it)\n{clip(case.authority.text, max_chars(context, 20_000))}"
        )
    return "\n\n".join(parts)


def files(context: Context, task: str) -> dict[str, str]:
    """Return the readable files that a task wrote."""
    return {path: text for path in context.paths(task) if (text := read(context, path)) is not None}


def read(context: Context, path: str, *, original: bool = False) -> str | None:
    try:
        return context.read(path, original=original)
    except Mistake:
        return None


def work(case: Case, context: Context) -> str:
    """Render the disputed output and its defence. Files that the objection mentions get the space first."""
    mentioned = f"{case.objection.subject} {case.objection.claim}"
    changed = (context.given or case.work).files
    texts = {path: text for path in changed if (text := read(context, path)) is not None} | files(context, context.task)
    parts, left = (
        [f"{path} (deleted)" for path, hashed in changed.items() if hashed is None],
        max_chars(context, 60_000),
    )
    for path, text in sorted(texts.items(), key=lambda item: item[0] not in mentioned):
        if (before := read(context, path, original=True)) is not None:
            text = _changes(before, text)
        parts.append(f"{path}\n```\n{clip(text, left)}\n```" if left > 200 else f"{path} (there is no room to show it)")
        left -= len(text)
    shown = "\n".join(parts) or clip(case.work.text, left)
    defence = f"\nIn its defence: {clip(case.defence, max_chars(context, 4000))}" if case.defence else ""
    return f"# The work\n{shown}{defence}" + "\nIts author is not here to defend it." * bool(
        context.given and case.work.author == "runner"
    )


def _changes(before: str, now: str) -> str:
    return "\n".join(difflib.unified_diff(before.splitlines(), now.splitlines(), "before", "after", n=8, lineterm=""))


def objection(case: Case, context: Context) -> str:
    source = disputed_test(case, context)
    test = f"\nThe test:\n```\n{clip(source, max_chars(context, 10_000))}\n```" if source else ""
    return f"# The objection\n{clip(case.objection.claim, max_chars(context, 7500))}{test}"


def disputed_test(case: Case, context: Context) -> str:
    """Return the source of the objection's test with the fixtures that it uses, or "" if there is no test."""
    return case.objection.test or test_source(context, case.objection.subject)


def test_source(context: Context, test_id: str) -> str:
    path, _, name = test_id.partition("::")
    if not name:
        return ""
    source = read(context, path) or ""
    functions = functions_in(source)
    if not (test := functions.get(name.partition("[")[0])):
        before = read(context, path, original=True)
        if before not in (None, source):
            return _changes(before or "", source)
        return source[max(0, source.find(name.rpartition("::")[2]) - 600) :] if len(source) > 2000 else source
    return "\n\n".join(map(ast.unparse, _with_what_it_uses(test, ast.parse(source).body, functions)))


def _with_what_it_uses(test: ast.stmt, body: list[ast.stmt], functions: Mapping[str, ast.stmt]) -> list[ast.stmt]:
    """Return the test, after the helpers, fixtures and values of its file that it rests on."""
    defined = {name.rpartition("::")[2]: node for name, node in functions.items() if not name.startswith("test")}
    for node in body:
        if isinstance(node, ast.ClassDef) and not node.name.startswith("Test"):
            defined[node.name] = node
        elif isinstance(node, ast.Assign):
            defined |= {
                each.id: node for target in node.targets for each in ast.walk(target) if isinstance(each, ast.Name)
            }
    needed = [test]
    for node in needed:
        names = (
            getattr(each, "id", None) or getattr(each, "arg", None) or getattr(each, "attr", "")
            for each in ast.walk(node)
        )
        needed += [
            each for each in dict.fromkeys(defined[name] for name in names if name in defined) if each not in needed
        ]
    return [*sorted(needed[1:], key=lambda node: node.lineno), test]


def functions_in(source: str) -> dict[str, ast.FunctionDef | ast.AsyncFunctionDef]:
    """Return a module's functions and methods, named as in a test id."""
    try:
        body = ast.parse(source).body
    except (SyntaxError, ValueError):
        return {}
    scopes = [("", body), *((f"{node.name}::", node.body) for node in body if isinstance(node, ast.ClassDef))]
    return {
        prefix + node.name: node
        for prefix, nodes in scopes
        for node in nodes
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    }
