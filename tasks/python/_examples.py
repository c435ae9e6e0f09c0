"""Finds the worked examples in a request. One that is misread becomes a test nobody can drop, so doubt means no."""

import ast
import builtins
import re
import warnings
from collections.abc import Collection, Iterator
from typing import NamedTuple

_NAME = re.compile(r"(?<![\w.])([A-Za-z_]\w*)\(")
_LINK = re.compile(
    r"`?\s*(?:#\s*)?(?P<link>==>|===|=>|-->|->|➞|→|⇒|==|=|#|"
    r"(?:(?:should|must|will)\s+(?:return|give|be|equal)|returns?|gives|yields|equals|is)\b:?)\s*`?"
)
_END = re.compile(r"`?\s*(?:$|#|\"\"\"|'''|[.;](?:\s|$)|,?\s*(?:and\s+)?`?[A-Za-z_]\w*\(|,\s*$)")
# Words which show that a line tells of a fault, a condition or one step of several, rather than of what must hold.
_HEDGE = re.compile(
    r"(?i)\b(?:currently|now|today|bugs?|buggy|broken|wrong(?:ly)?|incorrect(?:ly)?|instead|fix|but|not|never|no longer"
    r"|if|when|unless|until|after|before|then|once|again|first|second|used to|suppose|assum\w+|why)\b|n't\b"
)
_COMPLAINT = re.compile(r"(?i)\b(?:bugs?|buggy|broken|currently|fix|wrong(?:ly)?|incorrect(?:ly)?|instead|actual)\b")
_CORRECTION = re.compile(
    r"(?i)[\s`.;,]*(?:(?:it|this|that) (?:should|must|ought)|(?:i |we )?(?:expect|want)|(?:please )?make it)"
)
_DEMAND = re.compile(r"`?\s*(?:#\s*)?(?:should|must)\b")
# Such a label marks a result as the old behaviour.
_OF_THE_PAST = re.compile(r"(?i)^\W*(?:old|was|previous(?:ly)?|formerly|current|actual|got)\b[\w ]{0,12}:")
_INPUT_OUTPUT = re.compile(
    r"(?im)^[ \t*-]*(?:for[ \t]+(?P<a>\w+[ \t]*=.+?),?[ \t]+the (?:output|result) should be[ \t]+"
    r"|input:\s*(?P<b>\S.*?)\s*\n\s*output:[ \t]*)(?P<result>\S.*)$"
)
_RAISES = re.compile(
    r"`?\s*(?:#|->|=>|→)?\s*(?P<demand>(?:should|must)\s+)?(?:raise|throw)s?\s+(?:an?\s+)?`?"
    r"(?P<error>(?:[A-Z]\w*)?(?:Error|Exception)|[A-Z][a-z]+[A-Z]\w+)\b"
)
# A call that is given a value or is made on something, and then its result. A signature is neither.
_LOOKS_LIKE_ONE = re.compile(
    r"""(?:\w\((?![^()]*\w\s*[:=])[^()]*?(?<!\w)["'\d\[{].*\)|\)\.\w+\(\))`?\s*"""
    r"(?:===?|=>|->|→|(?:(?:should|must) )?(?:return|give|raise|throw)s?\b)\s*\S"
)
_WORDS = {"true": "True", "false": "False", "null": "None"}
_LONGEST_LINE = 2000
# Built-ins through which an example may show a result.
_WRAPPERS = ("round", "sorted", "list", "tuple", "set", "len", "sum", "str", "abs")
_WRAPPER_CALLS = re.compile(rf"(?:(?:{'|'.join(_WRAPPERS)})\((?=\w+\())*")


class Example(NamedTuple):
    """A call and its expected result, both as Python source.

    The call has literal arguments, and may stand within `round` or the like. The result is a literal, or `raises` and
    the name of an error.
    """

    call: str
    expected: str

    def __str__(self) -> str:
        return f"{self.call} {self.expected}" if self.raises else f"{self.call} == {self.expected}"

    @property
    def raises(self) -> str:
        """The name of the error that the call must raise, if that is what is expected."""
        return self.expected.removeprefix("raises ") if self.expected.startswith("raises ") else ""

    @property
    def function(self) -> str:
        return _WRAPPER_CALLS.sub("", self.call, count=1).partition("(")[0]


def find_examples(text: str) -> list[Example]:
    """List the examples that `text` states, each once. Those that may depend on earlier calls are left out."""
    lines = [line.strip() if len(line) <= _LONGEST_LINE else "" for line in text.splitlines()]
    signatures = _signatures(text)
    stated = list(_stated(lines, complaint=is_a_complaint(text) and not signatures))
    # A bare `=` also defines the terms of a series, in the name of a function that returns the whole series.
    listed = {example.function for example, _ in stated if example.expected[0] in "[("}
    mixed = {example.function for example, _ in stated if example.expected[0].isdigit()} & listed
    found = [
        *_doctests(lines),
        *(example for example, link in stated if link != "=" or example.function not in mixed),
        *_input_output_examples(text, signatures),
    ]
    ours = [one for one in found if (one.function in signatures if signatures else not hasattr(builtins, one.function))]
    return _before_side_effects(list(dict.fromkeys(ours)), lines)


def find_raising(text: str) -> list[Example]:
    """List the examples such as `fee(-1) raises ValueError`. One that may depend on an earlier call is left out."""
    lines = [line.strip() for line in text.splitlines() if len(line) <= _LONGEST_LINE]
    found, has_state = [], False
    stated = {example.call for example in find_examples(text) if example.expected not in ("None", "True")}
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        for name in _NAME.finditer(line):
            if hasattr(builtins, name[1]) or not (call := _leading_call(line[name.start() :])):
                continue
            raised = _RAISES.match(line, name.start() + call[1])
            if not raised:
                has_state |= call[0] not in stated
                continue
            is_a_report = is_a_complaint(text) or _CORRECTION.match(f"{line[raised.end() :]} {following}")
            is_hedged = _HEDGE.search(line) or _OF_THE_PAST.match(line)
            if not (has_state or is_hedged) and (raised["demand"] or not is_a_report):
                found.append(Example(call[0], f"raises {raised['error']}"))
    return list(dict.fromkeys(found))


def is_demanded(example: Example, text: str) -> bool:
    """Tell whether the text says "should" or "must" of this example, so that it cannot be showing a fault."""
    for line in (each for each in text.splitlines() if len(each) <= _LONGEST_LINE):
        for rest in (line[name.start() :] for name in _NAME.finditer(line)):
            if (call := _leading_call(rest)) and call[0] == example.call and _DEMAND.match(rest, call[1]):
                stated, raised = _statement(rest), _RAISES.match(rest, call[1])
                if (stated and stated[0] == example) or (raised and raised["error"] == example.raises):
                    return True
    return False


def is_a_complaint(text: str) -> bool:
    return bool(_COMPLAINT.search(text))


def unread_examples(text: str, calls: Collection[str]) -> list[str]:
    """List the lines that look like examples, although they hold none of these calls."""
    lines, found = [line.strip() for line in text.splitlines() if len(line) <= _LONGEST_LINE], []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        is_session = line.startswith(">>>") and following and not following.startswith((">>>", "...", "```", '"""'))
        read = (_leading_call(line[name.start() :]) for name in _NAME.finditer(line))
        if (is_session or _LOOKS_LIKE_ONE.search(line)) and not any(call and call[0] in calls for call in read):
            found.append(line.replace("`", "")[:120])
    return found


def _before_side_effects(examples: list[Example], lines: list[str]) -> list[Example]:
    """Drop the examples that follow a call with no result or a mere True, as such a call may change state."""
    results = {example.call: example.expected for example in examples}
    commands: set[str] = set()
    doubtful: set[str] = set()
    for line in lines:
        for name in _NAME.finditer(line):
            if not hasattr(builtins, name[1]) and (call := _leading_call(line[name.start() :])):
                if commands - {name[1]}:
                    doubtful.add(call[0])
                if results.get(call[0]) in (None, "None", "True"):
                    commands.add(name[1])
    return [
        example
        for example in examples
        if not any(call == example.call or f"({call}" in example.call for call in doubtful)
    ]


def _parse(source: str) -> ast.expr | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _is_literal(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return False
    # `...` stands for something that was left out.
    return not any(isinstance(part, ast.Constant) and part.value is ... for part in ast.walk(node))


def _value(source: str) -> str | None:
    source = source.strip()
    node = _parse(_WORDS.get(source, source))
    if node is None or not _is_literal(node):
        return None
    # `("a")` may be meant as a tuple, and `1, 2` or `1,000` may not.
    if source.startswith("(") != isinstance(node, ast.Tuple):
        return None
    return ast.unparse(node)


def _call(source: str) -> str | None:
    node = _parse(source)
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        return None
    arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
    if node.func.id in _WRAPPERS and node.args and _call(ast.unparse(node.args[0])):
        return ast.unparse(node) if all(map(_is_literal, arguments[1:])) else None
    # What a call without arguments returns depends on something that the example does not show.
    return ast.unparse(node) if arguments and all(map(_is_literal, arguments)) else None


def _leading_value(text: str) -> tuple[str, int] | None:
    """Return the literal that `text` opens with, and its length, provided that the statement ends there."""
    for end in range(1, len(text) + 1):
        if _END.match(text, end) and not text[:end].endswith(".") and (value := _value(text[:end])):
            return value, end
    return None


def _stated(lines: list[str], *, complaint: bool) -> Iterator[tuple[Example, str]]:
    """Yield the examples of the form `f(1) == 2`, each with the sign or words that link its sides."""
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if line.startswith((">>>", "...", "def ")):
            continue
        found, prose, position = [], "", 0
        while name := _NAME.search(line, position):
            prose += line[position : name.start()] + " "
            position = name.end()
            if read := _statement(line[name.start() :]):
                found.append(read[:2])
                position = name.start() + read[2]
        hedged = _HEDGE.search(prose + line[position:].partition("#")[0]) or _OF_THE_PAST.match(line)
        corrected = _CORRECTION.match(f"{line[position:]} {following}")
        for example, link in found:
            # In a report of a fault, only what is demanded counts: the rest may show the fault itself.
            if not hedged and (not (complaint or corrected) or link.startswith(("should", "must"))):
                yield example, link


def _leading_call(text: str) -> tuple[str, int] | None:
    """Return the call that `text` opens with, and its length."""
    ends = (close.end() for close in re.finditer(r"\)", text))
    return next(((call, end) for end in ends if (call := _call(text[:end]))), None)


def _statement(text: str) -> tuple[Example, str, int] | None:
    call = _leading_call(text)
    link = _LINK.match(text, call[1]) if call else None
    if call and link and (value := _leading_value(text[link.end() :])):
        return Example(call[0], value[0]), link["link"], link.end() + value[1]
    return None


def _doctests(lines: list[str]) -> list[Example]:
    steps: list[tuple[str, str]] = []
    for number, line in enumerate(lines):
        if line.startswith(">>>") and not re.match(r">>>\s*(?:import|from|#|$)", line):
            shown = []
            for following in lines[number + 1 :]:
                if not following or following.startswith((">>>", '"""', "'''", "```")):
                    break
                shown.append(following)
            steps.append((line[3:].strip(), "\n".join(shown)))
    answering = {source.partition("(")[0] for source, output in steps if output}
    found: list[Example] = []
    for source, output in steps:
        call, read = _call(source), _statement(source)
        if read and (not output or (read[1] == "==" and output == "True")):
            found.append(read[0])
        elif call and output:
            if value := _value(output.removesuffix('"""').removesuffix("'''")):
                found.append(Example(call, value))
        elif call and call.partition("(")[0] in answering:
            found.append(Example(call, "None"))
        elif not output and source.partition("(")[0] not in answering:
            break  # It sets something up, and all that follows may depend on that.
    # In one session, a call that gives two results has state.
    stateful = {one.function for one in found for other in found if one.call == other.call and one != other}
    return [example for example in found if example.function not in stateful]


def _signatures(text: str) -> dict[str, list[str]]:
    """Return the parameters of each function that the text defines."""
    found = {}
    for match in re.finditer(r"(?ms)^[ \t]*def (\w+)(\(.*?\))\s*(?:->[^:\n]+)?:", text):
        try:
            function = ast.parse(f"def f{match[2]}: pass").body[0]
        except (SyntaxError, ValueError):
            continue
        assert isinstance(function, ast.FunctionDef)
        found[match[1]] = [argument.arg for argument in function.args.args]
    return found


def _input_output_examples(text: str, signatures: dict[str, list[str]]) -> Iterator[Example]:
    """Read `For n = 1 the output should be 2` and `Input: n = 1 / Output: 2`, where just one function fits."""
    for match in _INPUT_OUTPUT.finditer(text):
        node = _parse(f"f({match['a'] or match['b']})")
        value = _leading_value(match["result"].strip()[:_LONGEST_LINE])
        if not isinstance(node, ast.Call) or not value or (node.args and (node.keywords or len(signatures) > 1)):
            continue
        named = {keyword.arg: keyword.value for keyword in node.keywords}
        fitting = [
            (name, node.args or [named[parameter] for parameter in parameters])
            for name, parameters in signatures.items()
            if (set(parameters) == set(named) if named else len(parameters) == len(node.args))
        ]
        if len(fitting) == 1 and (call := _call(f"{fitting[0][0]}({', '.join(map(ast.unparse, fitting[0][1]))})")):
            yield Example(call, value[0])
