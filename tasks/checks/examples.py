"""The worked examples in the request bind. The verdict names each that could not be run."""

import re

from crewboard import Context, Finding, Outcome

from .._outcomes import NO_EXAMPLES
from .._plan import kind_of
from ..conflicts import binding_examples, contradictions
from ..python._examples import is_a_complaint, is_demanded, unread_examples
from ..python.examples import run_python_examples
from ._example_runs import ExampleRun
from ._node_examples import run_node_examples

_MOST_NAMED = 3


def passes_examples(context: Context) -> Outcome:
    """The examples that the user gave hold. No arbiter is needed for these."""
    examples = binding_examples(context)
    run = run_python_examples(context) or run_node_examples(context, examples) or ExampleRun()
    if run.is_for_another_part:
        return Outcome(not_run="some examples are of another work item, so the integration check runs them")
    outdated = _showing_the_fault(context, run)
    failures = [message for name, message in run.failures.items() if name not in outdated]
    messages = [f"An example from the request fails: {message}" for message in failures[:_MOST_NAMED]]
    findings = [Finding(message=text) for text in messages or filter(None, [run.problem])]

    read = [*(each.call for each in examples), *contradictions(context.request)]
    unrun = [f"`{each}`" for each in examples if each.function not in run.functions]
    unrun += [f"`{call}`, which is given two results" for call in contradictions(context.request) if context.given]
    unrun += [f"`{line}`" for line in unread_examples(context.request, read)]
    more = f" and {len(unrun) - 1} more" * (len(unrun) > 1)
    attention = [("example not run", f"an example in the request could not be run: {unrun[0]}{more}")] if unrun else []
    for name in sorted(outdated):
        shown = re.sub(r"^\S+:\d+: ", "", run.failures[name].partition("\n")[0])
        attention.append(("example not run", f"`{shown}` held before the change, so it was taken to show the fault"))
    if not run.functions:
        return Outcome(not_run=NO_EXAMPLES, attention=attention)
    cases = run.cases if run.is_delivered or findings else ()
    passed = sum(case.outcome == "passed" for case in run.cases)
    return Outcome(
        findings, run.summary, cases, passed / (len(run.cases) + 1) if findings else 1.0, attention=attention
    )


def _showing_the_fault(context: Context, run: ExampleRun) -> set[str]:
    """Name the failing examples that held before the change, where the request may have quoted them as the fault."""
    request = context.request
    is_a_report = kind_of(context) == "fix" or is_a_complaint(request) or ">>>" in request
    doubtful = {
        name
        for name, example in run.examples.items()
        if name in run.failures and (is_a_report or example.raises) and not is_demanded(example, request)
    }
    return run.holding_before() & doubtful if doubtful and context.project.is_repository else set()
