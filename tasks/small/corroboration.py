"""A second opinion on a tiny model's code. Its tests are few and easy, and wrong code passes them in many ways."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping

from crewboard import Context, Finding, Outcome

from .._files import is_test_file, lines_of, original
from .._outcomes import point_key
from .._plan import modules_of
from ..python._source import module_name
from ._inputs import Script, new_inputs

# Two that agree prove little: samples of one model often share a misreading.
_QUORUM = 3
# Implementations are asked for until they have written this many characters, and there are at least this many.
_CHARACTER_BUDGET, _MIN_ATTEMPTS = 5000, 6
_TEST_SECONDS = 12

# Runs in the sandbox. Prints what the last statement of each script gives, or null if that is no steady, plain value.
_SANDBOX_SCRIPT = """
import contextlib, io, json, signal, sys
class Late(BaseException): pass
def late(*_): raise Late
def plain_float(value): return round(value) if abs(value - round(value)) < 1e-9 else float(f"{value:.9g}")
def plain(value):
    if isinstance(value, float): return plain_float(value)
    if isinstance(value, (list, tuple)): return [plain(each) for each in value]
    if isinstance(value, dict): return sorted(repr(plain(each)) for each in value.items())
    return sorted(repr(plain(each)) for each in value) if isinstance(value, (set, frozenset)) else value
def run(script):
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.1 if len(script) == 1 else 2)
    try:
        names = dict(imported)
        exec("\\n".join(script[:-1]), names)
        return repr(plain(eval(script[-1], names)))
    except BaseException: return None
    finally: signal.setitimer(signal.ITIMER_VIRTUAL, 0)
signal.signal(signal.SIGVTALRM, late)
sys.path[:0] = [".", "src"]
imported, scripts = {}, json.load(open("scripts.json"))
with contextlib.redirect_stdout(io.StringIO()):
    for module in sys.argv[1:]: exec(f"from {module} import *", imported)
    results = list(map(run, scripts))
    steady = [one and " at 0x" not in one and one == run(script) for script, one in zip(scripts, results)]
print(json.dumps([one if keep else None for one, keep in zip(results, steady)]))
"""

Behaviour = tuple[str | None, ...]
"""What each input gave, or None if it gave no plain value."""


def corroborated(context: Context, *, witnesses: int = 24) -> Outcome:
    """On new inputs, three implementations that pass the tests must behave as the code does, and fewer otherwise."""
    if not context.small:
        return Outcome(not_run="it is for a tiny model's code")
    maker = context.against or context.task
    modules = [path for path in context.paths(maker) if path.endswith(".py") and not is_test_file(context, path)]
    tests = [
        path
        for path in context.paths()
        if path.endswith(".py") and is_test_file(context, path) and context.read(path) != original(context, path)
    ]
    if tests and not _passes(context, tests, {}):
        return Outcome(not_run="the code does not pass its tests", score=0)
    inputs = new_inputs(map(context.read, tests), map(context.read, modules))
    own = _behaviour(context, modules, inputs, {}) if inputs else None
    if not own or not any(own):
        return Outcome(not_run="the tests give no results to compare")

    # The code at hand counts once. If it is also one of the attempts, that attempt is skipped below.
    written = {path: context.read(path) for path in context.paths(maker)}
    first = _replaced_first_draft(context, maker)
    agreeing, heard, is_counted, rivals = 1, 1, bool(first), Counter[Behaviour]()
    # A later draft may be a repair of the first, which therefore speaks only against it.
    against = first and _passes(context, tests, first) and _behaviour(context, modules, inputs, first)
    if against and not _alike(own, against):
        rivals[against] += 1
    for files in _attempts(context, maker, int(witnesses)):
        if is_counted and files == written:
            is_counted = False
            continue
        heard += 1
        if files and _passes(context, tests, files) and (other := _behaviour(context, modules, inputs, files)):
            if _alike(own, other):
                agreeing += 1
            else:
                rivals[next((each for each in rivals if _alike(each, other)), other)] += 1
        if agreeing >= _QUORUM and agreeing > max(rivals.values(), default=0):
            return Outcome(summary=f"{agreeing} of {heard} implementations agree with it on {len(inputs)} inputs")
        if max(rivals.values(), default=0) >= agreeing + _QUORUM:
            break
    summary = f"only {agreeing} of {heard} implementations agree with it on {len(inputs)} inputs"
    message = f"It passes its tests, but {summary}."
    for rival, count in rivals.most_common(1):
        differences = [
            (each, mine, theirs) for each, mine, theirs in zip(inputs, own, rival, strict=True) if mine != theirs
        ]
        script, mine, theirs = min(differences, key=lambda each: (not all(each), len("".join(each[0]))))
        message += (
            f" `{'; '.join(script)}` gives {mine or 'no result'}, but {theirs or 'no result'} in {count} of the others."
        )
    finding = Finding(message=message, key=point_key(maker, "uncorroborated"))
    return Outcome([finding], summary, score=agreeing / (agreeing + rivals.total() + _QUORUM))


def _replaced_first_draft(context: Context, maker: str) -> dict[str, str]:
    """Return the first draft's files if another is at hand, which may then be one of the fresh attempts."""
    first = next((each for each in context.board() if each.kind == "submission" and each.task == maker), None)
    if first is None or first.files == getattr(context.output(maker), "files", None):
        return {}
    return {path: context.read(path, version=first) for path, content in first.files.items() if content}


def _attempts(context: Context, maker: str, most: int) -> Iterator[dict[str, str] | None]:
    given = set(lines_of("\n".join([context.request, *modules_of(context).values()])))
    room = _CHARACTER_BUDGET
    for number in range(1, most + 1):
        yield (files := context.attempt(maker, number))
        room -= sum(len(line.strip()) for line in set(lines_of("\n".join(files.values()))) - given) if files else 1000
        if room <= 0 and number >= _MIN_ATTEMPTS:
            return


def _passes(context: Context, tests: list[str], files: Mapping[str, str]) -> bool:
    return not tests or context.test(tests, files, timeout=_TEST_SECONDS).passed


def _behaviour(
    context: Context, modules: list[str], inputs: list[Script], files: Mapping[str, str]
) -> Behaviour | None:
    command = ["python", "-c", _SANDBOX_SCRIPT, *map(module_name, modules)]
    ran = context.run(command, {**files, "scripts.json": json.dumps(inputs)}, timeout=60)
    try:
        results = json.loads(ran.output.splitlines()[-1])
    except (ValueError, IndexError):
        return None
    return tuple(results) if isinstance(results, list) and len(results) == len(inputs) else None


def _alike(one: Behaviour, other: Behaviour) -> bool:
    """Tell whether two implementations agree on every input that both accept, and share at least half of those.

    Refusing an input is no disagreement, as it may lie outside what was asked for.
    """
    both = [mine == theirs for mine, theirs in zip(one, other, strict=True) if mine and theirs]
    return all(both) and 2 * len(both) >= max(sum(map(bool, one)), sum(map(bool, other)))
