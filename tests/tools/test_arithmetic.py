import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crewboard import Mistake
from crewboard.library.tools.arithmetic import calculator, statistics
from crewboard.turn.signature import as_tool


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("2 + 3 * 4", "14"),
        ("0.1 + 0.2 - 0.3", "0"),
        ("1 / 3", "0.333333333333333"),
        ("2^100", "1267650600228229401496703205376"),
        ("-2 ** 2 + 7 // 2 + 7 % 4", "2"),
        (" 6 × 7 ÷ 2", "21"),
        ("2 ** -2 + 9 ** 0.5", "3.25"),
        ("math.sqrt(16) + cos(pi)", "3"),
        ("round(2.675, 2) + round(-0.5)", "1.68"),
        ("factorial(20) / comb(5, 2)", "243290200817664000"),
        ("round(1000 * (1 + 0.05 / 365) ** 3650, 2)", "1648.66"),
        ("1 ** 10 ** 100", "1"),
    ],
)
def test_arithmetic_is_worked_out(expression, value):
    assert calculator(expression) == value


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("9 ** 9 ** 9", "too large"),
        ("factorial(10 ** 9)", "too large"),
        ("10 ** 3000 * 10 ** 3000", "too large"),
        ("1e999", "too large"),
        ("1 / 0", "division by zero"),
        ("sqrt(-1)", "no value"),
        ("(-8) ** 0.5", "no value"),
        ("factorial(2.5)", "whole numbers"),
        ("open('x')", "cannot work out"),
        ("(1).real", "cannot work out"),
        ("'a' * 3", "cannot work out"),
        ("1,200 + 3", "without separators"),
        ("2 +", "not an arithmetic expression"),
        ("1+" * 600 + "1", "at most 1000"),
    ],
    ids=lambda value: value[:20],
)
def test_anything_else_is_refused_with_its_cause(expression, cause):
    with pytest.raises(Mistake, match=cause):
        calculator(expression)


PIECES = [*"(),+-*/%09e\0", "**", ".5", "1e308", "9999", "round(", "comb(", "log(", "max("]


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8))
def test_any_expression_gives_a_bounded_number_or_a_mistake(pieces):
    try:
        value = calculator("".join(pieces))
    except Mistake:
        return
    assert len(value) <= 4002 and value[-1].isdigit()


def test_statistics_describe_a_sample():
    figures = dict(line.split(": ") for line in statistics([2, 4, 4, 4, 5, 5, 7, 9]).splitlines())
    expected = {"count": "8", "sum": "40", "mean": "5", "median": "4.5", "mode": "4", "third quartile": "5.5"}
    assert figures.items() >= (expected | {"population standard deviation": "2"}).items()
    assert float(figures["sample variance"]) == pytest.approx(32 / 7)
    assert "sample" not in statistics([3])


@pytest.mark.parametrize("numbers", [[], ["NaN"], [1e308, 1e308]])
def test_statistics_refuse_what_has_no_answer(numbers):
    with pytest.raises(Mistake):
        statistics(**as_tool(statistics).validate({"numbers": numbers}))
