"""Facts before opinions: the user's examples, then witnesses run on the test, and a model only if it is still open."""

import re
from collections.abc import Sequence
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel, Field

from crewboard import Case, Context, Mistake, UsageError, Verdict

from . import _claims as claims
from . import _exhibits as exhibits
from ._weighing import PASS, Answer, Odds, Side, Weighing, decide, shift
from ._witnesses import REQUEST_EXAMPLES, Hearing, names_a_test
from ._worded_examples import passage_that_states
from .judge import hear, judge

# No more witnesses are called once one side is this likely to be at fault.
CLEAR = 0.9
# ...but a test is not overruled before this many were heard that pass the user's examples.
QUORUM = 3
# How much likelier a test is to be wrong if it contradicts an example in the spec.
AGAINST_SPEC = 3
# How far one opinion can move the odds, if it comes from a model whose witnesses were all sound.
OPINION = 3
# A tiny model agrees with whatever it is shown. In place of its opinions, the limit on witnesses is multiplied by this.
FOR_OPINIONS = 2
# Amending the spec redoes everything, so it takes the word of a model whose witnesses stand at least this well.
COMPETENT = 0.6

_ENVIRONMENT_ERROR = re.compile(
    r"(?i)No module named|Cannot find (module|package)|command not found|connection refused|could not connect"
    r"|ECONNREFUSED|network is unreachable|name resolution|read-only file system|no space left"
)
_TEST_WRONG: Sequence[Side] = ("objection", "both")
_FINDINGS = {
    "work": "The test is right and the code is wrong.",
    "objection": "The code is right and the test is wrong.",
    "both": "Neither the code nor the test is right.",
}
_IN_DOUBT = "It is not clear enough that the test is wrong, so it stands."
_ERROR_NAME = re.compile(r"\b[A-Z]\w*(?:Error|Exception)\b")
_SHORTEST_QUOTE = 12


class Reading(BaseModel):
    expected: str = Field(description="What the request and specification say must happen, in a few words")
    quote: str = Field("", description="The request's own words that say so, exactly, if there are any")
    test_is: Literal["right", "wrong", "unspecified"]


class _FactLog:
    """Posts each fact on the board as it is found, and keeps the facts for prompts and for the verdict's reason."""

    def __init__(self, case: Case, context: Context) -> None:
        self._context = context
        self.facts: list[str] = []
        self.cites = [case.objection.id]

    def add(self, fact: str, **data: Any) -> None:
        self.facts.append(fact)
        self.cites.append(self._context.note(fact, **data))

    def verdict(self, side: Side, confidence: float) -> Verdict:
        finding = _IN_DOUBT if side == "work" and confidence < 0.5 else _FINDINGS[side]
        return Verdict(side, " ".join([finding, *self.facts]), round(confidence, 3), self.cites)


def evidence(case: Case, context: Context, *, witnesses: int = 5) -> Verdict | None:
    """Rule by running the disputed test on up to `witnesses` fresh implementations.

    Without a test to run or a spec to write from, the dispute goes to `judge`.
    """
    if not isinstance(witnesses, int) or witnesses < 0:
        raise UsageError(f"the evidence arbiter cannot call {witnesses!r} witnesses", "give a whole number, such as 5")
    objection = case.objection
    if context.small and objection.source != "review" and not names_a_test(case):
        reason = "The runner found this, and the model is too small for its opinion to count against that."
        return Verdict("work", reason, 1.0, [objection.id])
    # Witnesses have no say over the project's own tests, which the check of a task's own rests on.
    if not case.authority or not names_a_test(case) or objection.task == objection.to:
        return judge(case, context)
    record = _FactLog(case, context)
    path = objection.subject.partition("::")[0]
    if path == REQUEST_EXAMPLES:
        record.add("The test is one of the request's own examples.")
        return record.verdict("work", 1.0)
    if verdict := _by_the_environment(case, context):
        return verdict
    hearing = Hearing(case, context)
    if hearing.test is None:
        record.add("Run again, the test did not fail in the same way, so witnesses cannot speak to it.")
        return hear(case, context, extra=record.facts[0])
    name = hearing.test.partition("::")[2]
    claimed = claims.claims_of_tests(objection.test or exhibits.read(context, path) or "").get(name, {})
    if verdict := _by_the_request(case, context, claimed, hearing, record):
        return verdict

    if context.project.is_repository and not objection.test:  # A reviewer's test has been run there already.
        failure = exhibits.clip(hearing.failure_on_the_old_code(), 800)
        outcome = f"fails too: {failure}" if failure else "passes."
        record.add(f"On the code before the change, the test {outcome}", regression=not failure)
    if context.given:
        return hear(case, context, extra=" ".join(record.facts))  # Nobody in the crew writes code, as a witness would.

    doubt = _by_the_spec(case, claimed, record)
    weighing = _call_witnesses(hearing, witnesses * (FOR_OPINIONS if context.small else 1))
    odds = shift(weighing.odds, _TEST_WRONG, doubt)
    record.add(
        _describe_witnesses(weighing), witnesses=hearing.numbers, standings=list(weighing.standings), odds=dict(odds)
    )
    alike = len(set(weighing.answers)) == 1 < len(weighing.answers) and weighing.answers[0].raised
    opinion = hear(case, context, extra=" ".join(record.facts)) if alike and not context.small else None
    if opinion and opinion.at_fault == "environment":
        return opinion
    if opinion and opinion.at_fault == "objection" and opinion.confidence >= CLEAR:
        record.add(f"No implementation gets as far as an assertion, and the arbiter faults the test: {opinion.reason}")
        return record.verdict("objection", CLEAR)
    if error := _forgotten_error(case, context, hearing):
        record.add(f"The request asks for {error} and no implementation ever raises it, so their votes do not count.")
        return record.verdict("work", CLEAR)
    if not hearing.numbers and (opinion := hear(case, context, extra=" ".join(record.facts))):
        return opinion
    if context.small and not hearing.has_examples and doubt == 1 and _all_differ(weighing):
        record.add("No two implementations agree on another value, and no example speaks for any, so the test stands.")
        return record.verdict("work", odds["work"])
    return _deliberate(case, context, odds, fmean(weighing.standings[1:] or [0]), record)


def _by_the_environment(case: Case, context: Context) -> Verdict | None:
    """Ask whether the environment is at fault, if the failure looks like that.

    This comes first because witnesses that all fail for want of a package would overrule a right test.
    """
    opinion = hear(case, context) if _ENVIRONMENT_ERROR.search(case.objection.claim) and not context.small else None
    return opinion if opinion and opinion.at_fault == "environment" else None


def _by_the_request(
    case: Case, context: Context, claimed: claims.Claims, hearing: Hearing, record: _FactLog
) -> Verdict | None:
    """Rule on a test that repeats or contradicts the user's examples, and return None for any other."""
    tests = claims.claims_of_tests(exhibits.read(context, REQUEST_EXAMPLES) or "")
    examples = {call: value for one in tests.values() for call, value in one.items()}
    if claims.repeats(claimed, examples):
        record.add("The test only repeats the request's own examples.")
        return record.verdict("work", 1.0)
    if not (call := claims.contradiction(claimed, examples)):
        return _by_an_example_in_words(context, claimed, record)
    record.add(f"The test expects {call} to give {claimed[call]!r}, but the request says {examples[call]!r}.")
    if claims.repeats({call: claimed[call]}, claims.claims_of_spec(case)) and not _amended(context):
        reason = f"The specification contradicts the request, and the test follows it. {record.facts[-1]}"
        return Verdict("authority", reason, 1.0, record.cites)
    obeyed = all(hearing.passes(f"{REQUEST_EXAMPLES}::{name}") for name, one in tests.items() if call in one)
    return record.verdict("objection" if obeyed else "both", 1.0)


def _by_an_example_in_words(context: Context, claimed: claims.Claims, record: _FactLog) -> Verdict | None:
    """Uphold a tiny model's test whose result the request states. A capable model is asked for such words instead.

    A request about a repository is left out, because the result that it states may be the fault to mend.
    """
    if not context.small or context.project.is_repository:
        return None
    if not (passage := passage_that_states(claimed, context.request)):
        return None
    record.add(f'The request says so itself: "{exhibits.clip(passage, 300)}"')
    return record.verdict("work", CLEAR)


def _forgotten_error(case: Case, context: Context, hearing: Hearing) -> str:
    """Name the error that the request and the test both call for, if the code and all witnesses have left it out."""
    in_the_test = _ERROR_NAME.findall(exhibits.disputed_test(case, context))
    for error in sorted(set(_ERROR_NAME.findall(context.request)).intersection(in_the_test)):
        if re.search(r"DID NOT RAISE|not raised|Missing expected|did not throw", case.objection.claim):
            # One may be raised without being named, as by `int`, and then another test of it passes.
            passing = (exhibits.test_source(context, test) for test in hearing.passed_by_any())
            if not any(error in source for source in (*hearing.sources, *passing)):
                return str(error)
    return ""


def _by_the_spec(case: Case, claimed: claims.Claims, record: _FactLog) -> float:
    """Return the factor by which the spec's examples make it likelier that the test is wrong."""
    examples = claims.claims_of_spec(case)
    if call := claims.contradiction(claimed, examples):
        record.add(f"The test expects {call} to give {claimed[call]!r}, but the spec says {examples[call]!r}.")
        return AGAINST_SPEC
    if claims.repeats(claimed, examples):
        record.add("The test repeats an example of the spec, which a model also wrote: they stand or fall together.")
    return 1


def _call_witnesses(hearing: Hearing, limit: int) -> Weighing:
    for _ in hearing.call(limit):
        odds = hearing.weigh().odds
        if odds["work"] >= CLEAR or (max(odds.values()) >= CLEAR and hearing.credible >= QUORUM):
            break
    return hearing.weigh()


def _all_differ(weighing: Weighing) -> bool:
    """Tell whether witnesses were heard, all failed the test, and each implementation in a way of its own."""
    answers = weighing.answers
    values = [answer for answer in answers if not answer.raised or answer == answers[0]]
    return len(answers) > 1 and PASS not in answers and len(set(values)) == len(values)


def _describe_witnesses(weighing: Weighing) -> str:
    own, *answers = weighing.answers
    groups: dict[Answer, list[float]] = {}
    for answer, standing in zip(answers, weighing.standings[1:], strict=True):
        groups.setdefault(answer, []).append(standing)

    def did(answer: Answer) -> str:
        if answer == PASS:
            return "passed it"
        elsewhere = f" at {answer.place}" if answer.place and answer.place != own.place else ""
        return f"{'raised' if answer.raised else 'gave'} {answer.got[:60]}{elsewhere}"

    code = (
        f"On the test, the disputed code {did(own)} (its standing on the other tests is {weighing.standings[0]:.0%})."
    )
    if not answers:
        return f"{code} No witness could be had."
    ranked = sorted(groups.items(), key=lambda group: -sum(group[1]))
    phrases = [
        f"{len(standings)} {did(answer)}{' too' if answer == own else ''} (standing {fmean(standings):.0%})"
        for answer, standings in ranked[:3]
    ]
    if rest := sum(len(standings) for _, standings in ranked[3:]):
        phrases.append(f"{rest} did something else")
    return f"{code} Of the witnesses, written afresh from the spec, {', '.join(phrases)}."


def _deliberate(case: Case, context: Context, odds: Odds, competence: float, record: _FactLog) -> Verdict:
    """Ask for two opinions, each worth as much as the model's witnesses proved to be, unless they cannot matter.

    Witnesses alone never overrule a test, as they may all have overlooked the same words of the request.
    """
    if context.small:
        record.add("The model is too small for its opinion to count.")
        return record.verdict(decide(odds), odds[decide(odds)])
    weight = 1 + (OPINION - 1) * competence**2
    if decide(odds) == "work" and not _can_change_ruling(odds, weight**2):
        record.add("No model's opinion could outweigh this, so none was asked for.")
        return record.verdict(decide(odds), odds[decide(odds)])

    reading = _read_blind(case, context)
    if reading:
        expected = exhibits.clip(reading.expected, 200)
        record.add(f"Without sight of the code, the test was read as {reading.test_is} (expected: {expected}).")
        if reading.test_is == "right" and _is_quoted(reading.quote, context.request):
            record.add(f'The request says so itself: "{exhibits.clip(reading.quote, 300)}"')
            return record.verdict("work", max(CLEAR, odds["work"]))
        if reading.test_is != "unspecified":
            odds = shift(odds, _TEST_WRONG, weight if reading.test_is == "wrong" else 1 / weight)
    silent = bool(reading and reading.test_is == "unspecified") and competence >= COMPETENT and not _amended(context)
    if silent or decide(odds) != "work" or _can_change_ruling(odds, weight):
        facts = "\n".join(f"{number}. {fact}" for number, fact in enumerate(record.facts, 1))
        if opinion := hear(case, context, extra=f"# The evidence\n{facts}"):
            if opinion.at_fault == "environment":
                return opinion
            if opinion.at_fault == "work" and not (reading and reading.test_is == "wrong"):
                record.add(f"With the request before it, the arbiter upholds the test: {opinion.reason}")
                return record.verdict("work", max(odds["work"], min(opinion.confidence, CLEAR)))
            if opinion.at_fault != "authority":
                odds = shift(odds, [opinion.at_fault], weight)
            elif silent:
                reason = " ".join(["The specification does not settle this.", opinion.reason, *record.facts])
                return Verdict("authority", reason, opinion.confidence, record.cites)
            outweighed = "" if opinion.at_fault == decide(odds) else ", but what was run outweighs it"
            record.add(f"The arbiter's opinion faults the {opinion.at_fault}{outweighed}: {opinion.reason}")
    return record.verdict(decide(odds), odds[decide(odds)])


def _is_quoted(quote: str, request: str) -> bool:
    words, whole = (" ".join(re.findall(r"\w+", text.lower())) for text in (quote, request))
    return len(words) >= _SHORTEST_QUOTE and words in whole


def _can_change_ruling(odds: Odds, factor: float) -> bool:
    leanings: list[Sequence[Side]] = [["work"], ["objection"], ["both"], _TEST_WRONG]
    return any(decide(shift(odds, sides, factor)) != decide(odds) for sides in leanings)


def _read_blind(case: Case, context: Context) -> Reading | None:
    prompt = (
        f"{exhibits.grounds(case, context)}\n\n"
        f"# A test\n```\n{exhibits.clip(exhibits.disputed_test(case, context), 10_000)}\n```\n\n"
        "Work out from the text above what must happen in this test. Is what the test expects "
        '"right", "wrong", or "unspecified" (the text allows more than one result)?'
    )
    try:
        return context.ask(prompt, Reading)
    except Mistake:
        return None


def _amended(context: Context) -> bool:
    return any(message.kind == "ruling" and message.at_fault == "authority" for message in context.board())
