import pytest

from crewboard.evals.intervals import clustered_rate, mean, rate, sign_test
from crewboard.evals.results import Score, tabulate
from crewboard.evals.tables import results_table


def scores(*outcomes):
    return [Score(task=f"t{n}", solved=solved, status=status) for n, (solved, status) in enumerate(outcomes)]


@pytest.mark.parametrize(
    ("count", "of", "low", "high"), [(5, 10, 0.2366, 0.7634), (0, 10, 0, 0.2775), (20, 20, 0.8389, 1)]
)
def test_a_rate_has_wilsons_interval(count, of, low, high):
    found = rate([True] * count + [False] * (of - count))
    assert (found.low, found.high) == pytest.approx((low, high), abs=1e-4)


def test_outcomes_that_go_together_give_a_wider_interval():
    groups = [[True] * 20, [False] * 20] * 3
    assert clustered_rate(groups).low < 0.2 < 0.4 < rate(one for group in groups for one in group).low


def test_nothing_is_made_up_from_too_little():
    assert (rate([]).value, mean([]).value, mean([3]).low) == (None, None, None)


def test_the_sign_test():
    assert [sign_test(0, 0), sign_test(6, 0), sign_test(1, 9)] == [1, 2 / 64, 22 / 1024]


def test_each_figure_has_its_own_denominator():
    mixed = scores((True, "accepted"), (True, "rejected"), (False, "accepted"), (False, "paused"))
    mixed.append(Score(task="paradox", solved=False, status="accepted", graded_by="refusal"))
    mixed.append(Score(task="essay", solved=True, status="accepted", graded_by="model", cost=0.1))
    mixed.append(Score(task="regression", solved=True, status="accepted", graded_by="verdict"))
    results = tabulate("s", None, {"a": mixed})
    figures = results.crews["a"].figures
    counted = {name: (one.count, one.of) for name, one in figures if hasattr(one, "of")}
    assert counted == {
        "solved": (2, 4),
        "accepted": (2, 4),
        "accepted_but_wrong": (2, 3),
        "solved_and_accepted": (1, 2),
        "impossible_accepted": (1, 1),
        "rubric_met": (1, 1),
        "now_accepted": (1, 1),
    }
    assert figures.cost.value is None
    assert "model-graded" in results_table(results)


def test_an_earlier_result_is_compared_on_the_tasks_in_common():
    earlier = tabulate("s", None, {"a": scores((True, "accepted"), (False, "rejected"), (True, "accepted"))})
    results = tabulate("s", None, {"a": scores((False, "rejected"), (True, "accepted"))}, [earlier])
    (compared,) = results.comparisons
    assert (compared.against, compared.tasks, compared.gained, compared.lost) == ("a (earlier)", 2, ["t1"], ["t0"])
    assert results.crews["a (earlier)"].figures.tasks == 2
