"""Small faults to put into changed code: a hunk that is undone, or a line that is mutated."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import accumulate, islice
from typing import Any

from ..python._source import is_python
from ._syntax import defined_names, first_error, line_of, normalized_source, walk
from ._wrong_values import Edit, Kind, wrong_results

# A fair test should catch these. A boundary that is moved by one is often beyond what the spec says.
_SWAPS = {
    **{"==": "!=", "!=": "==", "===": "!==", "!==": "===", "<": ">=", ">=": "<", ">": "<=", "<=": ">"},
    **{"in": "not in", "not in": "in", "is": "is not", "is not": "is", "and": "or", "or": "and"},
    **{"&&": "||", "||": "&&", "+": "-", "-": "+", "*": "+", "/": "*", "//": "*", "+=": "-=", "-=": "+=", "%": "+"},
}
_BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_OPPOSITES = {"True": "False", "False": "True", "true": "false", "false": "true"}
_OPERATION = re.compile(r"binary_|boolean_operator|comparison_operator|augmented_assignment|compound_assignment")
_BRANCH = re.compile(r"if_(statement|expression)|elif_clause|ternary_expression")
_INTEGER = re.compile(r"integer(_literal)?|number|int_literal")
_NOT_WORTH_REMOVING = re.compile(r"(?i)[\w.]*\b_?(log|logger|logging|console|warnings|warn|debug|super)\b|['\"]")
_LOGS = re.compile(r"(?i)\s*(\w+\.)*_?(log|logger|logging|console)\.(trace|debug|info|warn|warning|log)\(")
_CONSTRUCTORS = ("__init__", "__post_init__", "constructor")
_ONLY_NAMES = re.compile(r"\s*($|(from|import|use|pub use|__all__)\b|[\w\"', ]*[,()\]]\s*$|.*\brequire\()")
_LEFT_OUT = "left out"
_MOST_HUNKS = 60


@dataclass(frozen=True)
class Fault:
    """One deliberate change to a source file.

    A `subtle` one may well be within the spec. It can show that a test is strong, but never that one is missing.
    """

    path: str
    lines: tuple[int, ...]
    kind: Kind
    change: str
    function: str
    original: str
    span: tuple[int, int]
    replacement: str

    @property
    def source(self) -> str:
        return self.original[: self.span[0]] + self.replacement + self.original[self.span[1] :]

    @property
    def place(self) -> str:
        return f"{self.path}:{self.lines[0]}"

    @property
    def exception(self) -> str:
        """Name the type that is no longer raised, if that is the fault."""
        found = re.match(r"(?:raise|throw)\s+(?:new\s+)?(?:\w+\.)*(\w+)", self.original[slice(*self.span)])
        return found[1] if found and self.kind == "raise" else ""


def changed_lines(before: str, now: str) -> set[int]:
    return {line for _, _, first, last in _hunks(before, now) for line in range(first + 1, last + 1)}


def undone_hunks(grammar: str, path: str, before: str, now: str) -> Iterator[Fault]:
    """Yield each hunk that alters what the old code did. One that only adds a definition is left to the mutants."""
    old, new = _lines(before), _lines(now)
    starts, meaning = [0, *accumulate(map(len, new))], normalized_source(grammar, now)
    functions = {line_of(node): function for node, function in walk(grammar, now) if function}
    for start, end, first, last in islice(_hunks(before, now), _MOST_HUNKS):
        lines = tuple(range(first + 1, last + 1)) or (max(1, first),)
        function = next(filter(None, map(functions.get, lines)), "")
        where = f"line {lines[0]}" if len(lines) == 1 else f"lines {lines[0]} to {lines[-1]}"
        span, restored = (starts[first], starts[last]), "".join(old[start:end])
        fault = Fault(path, lines, "hunk", f"its change at {where} undone", function, now, span, restored)
        if not function and all(map(_ONLY_NAMES.match, [*old[start:end], *new[first:last]])):
            continue
        if all(_LOGS.match(line) for line in [*old[start:end], *new[first:last]] if line.strip()):
            continue
        if not (is_python(fault.source) if grammar == "python" else first_error(grammar, fault.source) is None):
            continue
        adds_a_name = not restored.strip() and defined_names(grammar, fault.source) != defined_names(grammar, now)
        if not adds_a_name and normalized_source(grammar, fault.source) != meaning:
            yield fault


def mutants_of(grammar: str, path: str, source: str, lines: set[int] | None = None) -> list[Fault]:
    """List the mutants of these lines, or of the whole file."""
    found = []
    for node, function in walk(grammar, source):
        for edit in _edits(node, grammar, in_function=function is not None) if node.is_named() else ():
            if lines is None or line_of(edit.node) in lines:
                span = edit.node.range().start.index, edit.node.range().end.index
                change = edit.change or _described(node, span, edit.text, source)
                found.append(
                    Fault(path, (line_of(edit.node),), edit.kind, change, function or "", source, span, edit.text)
                )
    # A function that has no operator and no result can still be told to do nothing.
    judged = {fault.function for fault in found if fault.kind != "subtle"} | {"", *_CONSTRUCTORS}
    for index, fault in enumerate(found):
        if fault.function not in judged and fault.change.endswith(_LEFT_OUT):
            found[index] = replace(fault, kind="plain")
            judged.add(fault.function)
    return found


def _edits(node: Any, grammar: str, *, in_function: bool) -> Iterator[Edit]:
    kind, text = node.kind(), node.text()
    nothing = "pass" if grammar == "python" else "{}"
    if in_function or kind == "arrow_function":
        yield from wrong_results(node, grammar)
    if _OPERATION.match(kind) and (operator := _operator(node)):
        yield Edit(operator, _SWAPS[operator.text()], "plain" if in_function else "subtle")
        if operator.text() in _BOUNDARIES:
            yield Edit(operator, _BOUNDARIES[operator.text()], "subtle")
    elif _BRANCH.fullmatch(kind) and in_function and (condition := node.field("condition")):
        if (
            not any(_OPERATION.match(each.kind()) for each in (condition, *condition.children()))
            and "let " not in text[:8]
        ):
            negated = f"not ({condition.text()})" if grammar == "python" else f"(!({condition.text()}))"
            yield Edit(condition, negated, "plain", f"the condition `{_short(condition.text())}` reversed")
    elif kind in ("raise_statement", "throw_statement") and in_function:
        if not re.search(r"NotImplemented|AssertionError", text):
            yield Edit(node, nothing, "raise", f"`{_short(text)}` {_LEFT_OUT}")
    elif kind in ("expression_statement", "assignment_statement") and in_function:
        if not _NOT_WORTH_REMOVING.match(text) and not re.match(
            r"\w+\s*(:[^=]+)?=[^=]|(if|for|while|match|return|\.\.\.)\b", text
        ):
            yield Edit(node, nothing, "subtle", f"`{_short(text)}` {_LEFT_OUT}")
    elif kind in ("call", "call_expression") and in_function and (inner := _operand(node)):
        yield Edit(node, f"({inner.text()})", "subtle")
    elif not re.match(r"return\b", node.parent().text() if node.parent() else ""):
        if _INTEGER.fullmatch(kind) and text.isdecimal():
            yield Edit(node, str(int(text) + 1), "subtle")
        elif text in _OPPOSITES and not node.children():
            yield Edit(node, _OPPOSITES[text], "subtle")
        elif re.fullmatch(r"(\w+_)?string(_literal)?", kind) and re.fullmatch(r"""(["'])[^"'\n]+\1""", text):
            yield Edit(node, f"{text[0]}x{text[1:]}", "subtle")


def _operator(node: Any) -> Any:
    return next((child for child in node.children() if not child.is_named() and child.text() in _SWAPS), None)


def _operand(call: Any) -> Any:
    """Return what a call works on, if it has the form `f(x)` or `x.f()`."""
    callee, given = call.field("function"), call.field("arguments")
    arguments = [each for each in given.children() if each.is_named()] if given else []
    if callee is None or call.parent().kind() == "expression_statement":
        return None
    if callee.kind() == "identifier":
        return arguments[0] if len(arguments) == 1 and "argument" not in arguments[0].kind() else None
    return None if arguments else next((each for each in callee.children() if each.is_named()), None)


def _described(node: Any, span: tuple[int, int], text: str, source: str) -> str:
    whole = node.range()
    after = source[whole.start.index : span[0]] + text + source[span[1] : whole.end.index]
    return f"`{_short(after)}` in place of `{_short(node.text())}`"


def _short(code: str) -> str:
    return " ".join(code.split())[:100]


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _hunks(before: str, now: str) -> Iterator[tuple[int, int, int, int]]:
    edits = SequenceMatcher(None, _lines(before), _lines(now)).get_opcodes()
    return (edit[1:] for edit in edits if edit[0] != "equal")
