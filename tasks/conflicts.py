"""A request that contradicts itself is put to the user, and the run pauses if nobody is there to ask."""

import ast
import re
from collections import defaultdict

from crewboard import Context, Finding, Outcome

from ._plan import spec_of
from .python._examples import Example, find_examples, find_raising, is_demanded


def settles_conflict(context: Context) -> Outcome:
    """If product finds that the request cannot be met as it stands, the user says what is meant."""
    spec = spec_of(context)
    if not (conflict := spec.get("conflict")) or spec.get("lacks_a_toolchain"):
        return Outcome()
    said = _ask(context, f"The request cannot be met as it stands: {' '.join(conflict.split())}")
    message = (
        f"{said}\nWrite the spec for that, with the user's words among the constraints, and leave `conflict` empty."
    )
    return Outcome([Finding(message=message)])


def settle_examples(context: Context) -> list[str]:
    """Ask about each call for which the request gives two results, and return what was settled."""
    if context.given:
        return []  # Commit messages tell of one step after another, and no work waits for the answer.
    return [
        _ask(
            context,
            f"The request contradicts itself: it wants {call} {' and also '.join(map(_expectation, results))}.",
            call,
        )
        for call, results in contradictions(context.request).items()
        if call not in _said_later(context)
    ]


def binding_examples(context: Context) -> list[Example]:
    """List the user's examples. Of two that contradict each other, only the later or the chosen one counts."""
    answers, later = _answers(context), _said_later(context)
    chosen = {
        call: [result for result in results if _names(answers.get(call, "").replace(call, ""), result)]
        for call, results in contradictions(context.request).items()
    }
    found = [each for each in _examples(context.request) if each.call not in later]
    return [*(each for each in found if chosen.get(each.call, [each.expected]) == [each.expected]), *later.values()]


def unsettled_examples(context: Context) -> list[str]:
    return [
        f"The request wants {call} {' and also '.join(map(_expectation, results))}."
        for call, results in contradictions(context.request).items()
        if call not in {*_answers(context), *_said_later(context)} and not context.given
    ]


def contradictions(request: str) -> dict[str, list[str]]:
    """Map each call for which the request gives more than one result to those results."""
    results: dict[str, list[str]] = defaultdict(list)
    for example in _examples(request):
        if not any(_is_the_same(example.expected, other) for other in results[example.call]):
            results[example.call].append(example.expected)
    return {call: given for call, given in results.items() if len(given) > 1}


def _examples(request: str) -> list[Example]:
    """List a request's examples.

    Where one result is demanded with "should" or "must", the call's others are dropped.
    """
    found = [*find_examples(request), *find_raising(request)]
    demanded = [each for each in found if is_demanded(each, request)]
    return [each for each in found if each in demanded or each.call not in {one.call for one in demanded}]


def _ask(context: Context, problem: str, call: str = "") -> str:
    answer = context.question(f"{problem}\nWhat do you mean?").text
    said = f"{problem} The user was asked, and says: {answer}"
    context.note(said, settles=call, answer=answer)
    return said


def _answers(context: Context) -> dict[str, str]:
    notes = [each.data for each in context.board() if each.kind == "evidence"]
    return {note["settles"]: note["answer"] for note in notes if "settles" in note}


def _said_later(context: Context) -> dict[str, Example]:
    """Map each call to its example in the user's later messages, which replaces any in the request."""
    messages = [each.text for each in context.board() if each.kind == "say"]
    return {example.call: example for text in messages for example in _examples(text)}


def _expectation(result: str) -> str:
    return f"to raise {result.removeprefix('raises ')}" if result.startswith("raises ") else f"to give {result}"


def _is_the_same(one: str, other: str) -> bool:
    if one.startswith("raises ") or other.startswith("raises "):
        return one == other
    return bool(ast.literal_eval(one) == ast.literal_eval(other))


def _names(answer: str, result: str) -> bool:
    word = result.removeprefix("raises ").strip("'")
    return bool(re.search(rf"(?<![\w.-]){re.escape(word)}(?!\.?\w)", answer))
