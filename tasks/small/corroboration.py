"""A second opinion on a tiny model's code. Of many tries, some pass a few examples by luck, each in its own way."""

import ast
import json
from collections import Counter
from collections.abc import Mapping

from crewboard import Context, Finding, Outcome

from .._outcomes import NO_EXAMPLES
from .._plan import REQUEST_EXAMPLES
from ..python._source import tree_of
from ..python.examples import example_tests
from ._inputs import literal_calls, variations

_INPUTS = 40
# Two that agree prove little: samples of one model often share a misreading.
_QUORUM = 3

# Runs in the sandbox. Prints what each call gives, or nothing if an example fails.
_TRY = """
import contextlib, io, json, signal, sys
class Late(BaseException): pass
def late(*_): raise Late
def plain_float(value): return round(value) if abs(value - round(value)) < 1e-9 else float(f"{value:.9g}")
def plain(value):
    if isinstance(value, float): return plain_float(value)
    if isinstance(value, (list, tuple)): return [plain(each) for each in value]
    if isinstance(value, dict): return sorted(repr(plain(each)) for each in value.items())
    return sorted(repr(plain(each)) for each in value) if isinstance(value, (set, frozenset)) else value
def run(source, seconds):
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try: return repr(plain(eval(source, names)))
    except BaseException: return None
    finally: signal.setitimer(signal.ITIMER_VIRTUAL, 0)
signal.signal(signal.SIGVTALRM, late)
sys.path[:0] = [".", "src"]
names, calls = {}, json.load(open("calls.json"))
with contextlib.redirect_stdout(io.StringIO()):
    exec(open(sys.argv[1]).read(), names)
    assert all(run(f"{name}()", 1) for name in list(names) if name.startswith("test_"))
    results = [run(call, 0.1) for call in calls]
    # What differs from one call to the next cannot be compared.
    steady = [one and " at 0x" not in one and one == run(call, 0.1) for call, one in zip(calls, results)]
print(json.dumps([one if keep else None for one, keep in zip(results, steady)]))
"""

Behaviour = tuple[str | None, ...]
"""What each call gave, or None if it gave no plain value."""


def corroborated(context: Context, *, witnesses: int = 12) -> Outcome:
    """On inputs like the user's examples, three witnesses must behave as the code does, and fewer in any other way.

    Code that passed at once is not questioned, so that an easy request costs one pass.
    """
    drafts = [each.files for each in context.board() if each.kind == "submission" and each.task == context.task]
    if not (source := example_tests(context)):
        return Outcome(not_run=NO_EXAMPLES)
    if not context.small or len(drafts) < 2:
        return Outcome(not_run="it is for a tiny model's code that did not pass at once")
    examples = tree_of(source)
    functions = {each.name for node in examples.body if isinstance(node, ast.ImportFrom) for each in node.names}
    calls = variations(literal_calls(examples, functions), _INPUTS)
    own = _behaviour(context, calls, {})
    if not own or not any(own):
        return Outcome(not_run="the examples give nothing to compare")

    # Each draft speaks for itself once: a candidate as one of the attempts, and the first draft here.
    agreeing = heard = int(drafts[0] == getattr(context.output(), "files", None))
    rivals = Counter[Behaviour]()
    for number in range(1, int(witnesses) + 1):
        files, heard = context.attempt(context.task, number), heard + 1
        if files and (other := _behaviour(context, calls, files)):
            if _alike(own, other):
                agreeing += 1
            else:
                rivals[next((each for each in rivals if _alike(each, other)), other)] += 1
        if agreeing >= _QUORUM and agreeing > max(rivals.values(), default=0):
            return Outcome(summary=f"{agreeing} of {heard} implementations agree with it on {len(calls)} inputs")
    summary = f"only {agreeing} of {heard} implementations agree with it on {len(calls)} inputs"
    message = f"It passes the request's examples, but {summary}."
    for rival, count in rivals.most_common(1):
        told = [(call, mine, theirs) for call, mine, theirs in zip(calls, own, rival, strict=True) if mine != theirs]
        call, mine, theirs = min(told, key=lambda each: (not all(each), len(each[0])))
        message += f" {call} gives {mine or 'no result'}, but {theirs or 'no result'} in {count} of the others."
    return Outcome([Finding(message=message)], summary, score=(agreeing + 1) / (heard + 2))


def _behaviour(context: Context, calls: list[str], files: Mapping[str, str]) -> Behaviour | None:
    given = {REQUEST_EXAMPLES: example_tests(context), "calls.json": json.dumps(calls)}
    ran = context.run(["python", "-c", _TRY, REQUEST_EXAMPLES], {**files, **given}, timeout=20)
    try:
        results = json.loads(ran.output.splitlines()[-1])
    except (ValueError, IndexError):
        return None
    return tuple(results) if isinstance(results, list) and len(results) == len(calls) else None


def _alike(one: Behaviour, other: Behaviour) -> bool:
    """Refusing an input is no disagreement, as it may lie outside what was asked for. Refusing most of them is."""
    both = [mine == theirs for mine, theirs in zip(one, other, strict=True) if mine and theirs]
    return all(both) and 2 * len(both) >= max(sum(map(bool, one)), sum(map(bool, other)))
