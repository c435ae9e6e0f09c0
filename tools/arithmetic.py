"""A calculator and statistics. Nothing is evaluated as code, and every result has a bounded size."""

import ast
import math
import operator
import statistics as stats
from collections.abc import Callable
from fractions import Fraction
from typing import Annotated, Any

from pydantic import Field, FiniteFloat

from crewboard import Mistake, tool

LONGEST_EXPRESSION = 1000
MOST_DIGITS = 4000
MOST_NUMBERS = 100_000
_BITS = MOST_DIGITS * math.log2(10)

Number = Fraction | float
"""A number stays an exact fraction for as long as it can, so that 0.1 + 0.2 - 0.3 is 0."""


def _bits(value: Fraction) -> float:
    return math.log2(max(abs(value.numerator), value.denominator))


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(base, Fraction) and isinstance(exponent, Fraction):
        exact = exponent.denominator == 1 and abs(exponent) * Fraction(_bits(base)) <= _BITS
        if exact:
            return base**exponent.numerator
    return math.pow(base, exponent)


def _for_integers(function: Callable[..., int], largest: float = math.inf) -> Callable[..., int]:
    def checked(*values: Number) -> int:
        if any(value != int(value) for value in values):
            raise ValueError(f"{function.__name__} takes whole numbers")
        if any(value > largest for value in values):
            raise OverflowError
        return function(*map(int, values))

    return checked


def _round(value: Number, digits: Number = 0.0) -> Number:
    """Round to so many digits, with halves going away from zero."""
    scale = Fraction(10) ** max(-MOST_DIGITS, min(int(digits), MOST_DIGITS))
    return math.floor(abs(Fraction(value)) * scale + Fraction(1, 2)) / scale * (1 if value >= 0 else -1)


_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_CONSTANTS = {"pi": math.pi, "e": math.e, "tau": math.tau}
_OF_MATH = (
    "sqrt cbrt exp log log2 log10 sin cos tan asin acos atan atan2 sinh cosh tanh hypot degrees radians floor ceil"
)
_FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(math, name) for name in _OF_MATH.split()} | {
    "ln": math.log,
    "abs": abs,
    "min": min,
    "max": max,
    "pow": _power,
    "round": _round,
    "gcd": _for_integers(math.gcd),
    "lcm": _for_integers(math.lcm),
    "factorial": _for_integers(math.factorial, 10_000),
    "comb": _for_integers(math.comb, 10_000),
    "perm": _for_integers(math.perm, 10_000),
}


@tool(pure=True, group="math")
def calculator(expression: str) -> str:
    """Work out arithmetic such as `(17.5 * 3) ** 2 / sqrt(2)` instead of guessing. Not for code, units or variables."""
    if len(expression) > LONGEST_EXPRESSION:
        raise Mistake(f"an expression has at most {LONGEST_EXPRESSION} characters. Work it out in parts.")
    source = expression.translate(str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-", "\n": " "})).strip()
    try:
        return _format(_evaluate(ast.parse(source, mode="eval").body))
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise Mistake("that is not an arithmetic expression. Write one such as `2 * (3 + 4)`.") from error
    except ZeroDivisionError as error:
        raise Mistake("division by zero.") from error
    except OverflowError as error:
        raise Mistake("a number in it is too large.") from error
    except (ValueError, TypeError) as error:
        raise Mistake(f"it has no value: {error}.") from error


def _evaluate(node: ast.expr) -> Number:
    value: Any
    match node:
        case ast.Constant(value=int() | float() as number) if not isinstance(number, bool):
            value = Fraction(repr(number)) if abs(number) != math.inf else number
        case ast.Name(id=name) | ast.Attribute(ast.Name("math"), name) if name in _CONSTANTS:
            value = _CONSTANTS[name]
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            value = _OPERATORS[type(op)](_evaluate(operand))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            value = _OPERATORS[type(op)](_evaluate(left), _evaluate(right))
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("math"), name), arguments, []) if name in _FUNCTIONS:
            value = _FUNCTIONS[name](*map(_evaluate, arguments))
        case _:
            raise Mistake(
                f"cannot work out `{ast.unparse(node)[:80]}`. Use numbers without separators, + - * / // % **, "
                f"{', '.join([*_CONSTANTS, *_FUNCTIONS])}."
            )
    if isinstance(value, float):
        if not math.isfinite(value):
            raise OverflowError
        return value
    exact = Fraction(value)
    return exact if _bits(exact) <= _BITS else float(exact)


def _format(value: Number) -> str:
    return str(value) if isinstance(value, Fraction) and value.denominator == 1 else f"{float(value):.15g}"


@tool(pure=True, group="math")
def statistics(numbers: Annotated[list[FiniteFloat], Field(min_length=1, max_length=MOST_NUMBERS)]) -> str:
    """Describe a list of numbers: sum, mean, median, spread and quartiles. For a single formula, use a calculator."""
    try:
        figures = {
            "count": len(numbers),
            "sum": math.fsum(numbers),
            "min": min(numbers),
            "max": max(numbers),
            "mean": stats.fmean(numbers),
            "median": stats.median(numbers),
            "population standard deviation": stats.pstdev(numbers),
        }
        if len(numbers) > 1:
            first, _, third = stats.quantiles(numbers, method="inclusive")
            figures["sample standard deviation"] = stats.stdev(numbers)
            figures |= {"sample variance": stats.variance(numbers), "first quartile": first, "third quartile": third}
    except OverflowError as error:
        raise Mistake("the numbers are too large.") from error
    if len(modes := stats.multimode(numbers)) == 1:
        figures["mode"] = modes[0]
    return "\n".join(f"{name}: {value:.15g}" for name, value in figures.items())
