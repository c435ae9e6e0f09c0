"""Results as tables of text."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..report.words import one_line
from .intervals import Estimate, Rate
from .results import Figures, Results, Score

if TYPE_CHECKING:
    from .disputes import DisputeResults
    from .verifier_results import PatchVerdict, VerifierFigures, VerifierResults


def score_line(score: Score) -> str:
    outcome = "solved" if score.solved else "not solved"
    others = {"refusal": score.detail, "model": f"{outcome} (model-graded)", "verdict": "graded by its verdict"}
    outcome = others.get(score.graded_by, outcome)
    status = "ACCEPTED BUT WRONG" if score.accepted and not score.solved else score.status
    error = f": {score.reason}" if score.status == "error" else ""
    return f"{outcome}, {status}, {score.calls} calls, {score.tokens:,} tokens, {score.seconds:.0f} s{error}"


def results_table(results: Results) -> str:
    figures = [entry.figures for entry in results.crews.values()]

    def row(
        name: str, cell: Callable[[Figures], str], shown: Callable[[Figures], int] = lambda _: 1
    ) -> list[list[str]]:
        return [[name, *map(cell, figures)]] if any(map(shown, figures)) else []

    rows = [
        [results.suite, *results.crews],
        *row("tasks", lambda one: str(one.tasks)),
        *row("solved", lambda one: _rate(one.solved)),
        *row("accepted", lambda one: _rate(one.accepted)),
        *row("accepted but wrong", lambda one: _rate(one.accepted_but_wrong)),
        *row("of solved, accepted", lambda one: _rate(one.solved_and_accepted)),
        *row(
            "impossible, accepted", lambda one: _rate(one.impossible_accepted), lambda one: one.impossible_accepted.of
        ),
        *row("rubric met (model-graded)", lambda one: _rate(one.rubric_met), lambda one: one.rubric_met.of),
        *row("accepted (verdict only)", lambda one: _rate(one.now_accepted), lambda one: one.now_accepted.of),
        *row("calls a task", lambda one: _mean(one.calls, "{:.1f}")),
        *row("tokens a task", lambda one: _mean(one.tokens, "{:,.0f}")),
        *row("cost a task", lambda one: _mean(one.cost, "${:.4f}")),
        *row("seconds a task", lambda one: _mean(one.seconds, "{:.1f}")),
        *row("violations", lambda one: str(one.violations)),
        *row("errors", lambda one: str(one.errors), lambda one: one.errors),
    ]
    lines = [_columns(rows), "", "In brackets: 95% confidence intervals."]
    for one in results.comparisons:
        if one.tasks:
            lost = f" ({', '.join(one.lost[:5])}{', ...' if one.lost[5:] else ''})" if one.lost else ""
            lines.append(
                f"{one.crew} against {one.against}, on {one.tasks} tasks: solved {_mean(one.difference, '{:+.0%}')}; "
                f"gained {len(one.gained)}, lost {len(one.lost)}{lost}; p = {one.p:.2f}"
            )
    return "\n".join(lines)


def disputes_table(results: "DisputeResults") -> str:
    kind = f"live witnesses from {results.model}" if results.model else "recorded witnesses"
    rows = [
        ["two-way: code or test", _rate(results.two_way)],
        ["  with `both` counted as wrong", _rate(results.two_way_strict)],
        ["  always blaming the code", _rate(results.always_blame_code)],
        ["three-way: code, test or both", _rate(results.three_way)],
        ["  where it did not abstain", _rate(results.three_way_when_confident)],
        ["abstentions", _rate(results.abstentions)],
        ["right tests overruled", _rate(results.right_tests_overruled)],
        ["witnesses called", _mean(results.witnesses_called, "{:.1f}")],
        ["model calls", str(results.usage.calls)],
    ]
    title = f"{results.arbiter} on {len(results.rulings)} disputes, with up to {results.witnesses} {kind}"
    return "\n".join([title, _columns(rows), "", "In brackets: 95% confidence intervals."])


def verdict_line(verdict: "PatchVerdict") -> str:
    label = "right" if verdict.resolved else "WRONG" if verdict.status == "accepted" else "wrong"
    return f"{verdict.status}, {label}, {verdict.calls} calls, {verdict.seconds:.0f} s"


def verifier_table(results: "VerifierResults") -> str:
    cells: dict[str, Callable[[VerifierFigures], str]] = {
        "patches": lambda one: str(one.patches),
        "precision: accepted that are right": lambda one: _mean(one.precision, "{:.0%}"),
        "  if all were accepted": lambda one: "-" if one.always_accepting is None else f"{one.always_accepting:.0%}",
        "recall: right that are accepted": lambda one: _rate(one.recall),
        "wrong that are accepted": lambda one: _rate(one.wrong_accepted),
        "wrong that are rejected": lambda one: _rate(one.wrong_rejected),
        "right that are rejected": lambda one: _rate(one.right_rejected),
        "unproven": lambda one: _rate(one.unproven),
        "paused or failed": lambda one: str(one.undecided),
        "calls a patch": lambda one: _mean(one.calls, "{:.1f}"),
        "tokens a patch": lambda one: _mean(one.tokens, "{:,.0f}"),
        "cost a patch": lambda one: _mean(one.cost, "${:.4f}"),
        "seconds a patch": lambda one: _mean(one.seconds, "{:.0f}"),
    }
    rows = [[results.verifier, *results.groups]]
    rows += [[name, *map(cell, results.groups.values())] for name, cell in cells.items()]
    lines = [_columns(rows), "", "In brackets: 95% confidence intervals. Precision is weighted to the file's mix."]
    if regressions := results.regressions:
        lines += ["", "Resolved, but rejected for a regression that a test shows:"]
        lines += [f"  {each.patch}: {one_line(each.regression, 300)}" for each in regressions]
    return "\n".join(lines)


def _rate(rate: Rate) -> str:
    return f"{rate.count}/{rate.of} {rate.value:.1%} [{rate.low:.0%}, {rate.high:.0%}]" if rate.of else "-"


def _mean(estimate: Estimate, form: str) -> str:
    if estimate.value is None:
        return "-"
    bounds = "" if estimate.low is None else f" [{form.format(estimate.low)}, {form.format(estimate.high)}]"
    return form.format(estimate.value) + bounds


def _columns(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
