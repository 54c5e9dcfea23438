"""The calculator is right or refuses. Python's own arithmetic is the oracle."""

import math
import re
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.toolsets.utility.calculator import MAX_CHARS, MAX_DEPTH, evaluate

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)

ANSWERS = {
    "2 + 3 * 4": "14",
    "10 / 4": "2.5",
    "10 / 2": "5",
    "-7 // 2": "-4",
    "7%3": "1",
    "7 % -3": "-2",
    "5.5 % 2": "1.5",
    "--+3": "3",
    "-0": "0",
    "-2 ** 2": "-4",
    "2 ** -2": "0.25",
    "2 ^ 3 ^ 2": "512",
    "1 + 2^3 * 2": "17",
    "0 ** 0": "1",
    "0 ** 0.5": "0",
    "6 × 7 ÷ 2": "21",
    "−5 – 3": "-8",
    "（１２．５＋０．５）＊２＾２": "52",
    "٣ + ٤": "7",
    "2² + 10⁻²": "4.01",
    "007 + 010": "17",
    ".5 + 5. + 1_000 + 1.5E3": "2505.5",
    "0.1 + 0.2": "0.3",
    "1 / 3 * 3": "1",
    "0.3 // 0.1": "3",
    "1e30 + 1 - 1e30": "1",
    "2 ** 64 / 2": "9223372036854775808",
    "9 ** 999": str(9**999),
    "1e-999": "1e-999",
    "2 / 3": "0.6666666666666667",
    "1e20 / 3": "3.333333333333333e+19",
    "1 + 1 / 3e30": "1.000000000000000",
    "2 ** 0.5": "1.414213562373095",
    "(2 ** 0.5) ** 2": "2.000000000000000",
    "2.25 ** 0.5": "1.5",
    "1000 ** (1/3) // 1": "10",
    "(-8) ** (1/3)": "-2",
    "(-8) ** (2/3)": "4",
    "(-1) ** (10 ** 999 + 1)": "-1",
    "(1 + 1e-30) ** 1e30": "2.718281828459045",
    "+".join("1" * (MAX_CHARS // 2)): "500",
    "(" * MAX_DEPTH + "1" + ")" * MAX_DEPTH: "1",
}

# By the error's code or, for a syntax error, by the code of what was expected.
REFUSALS = {
    "calculator.name": ["pi", "sqrt(4)", "True + 1", "0x10", "2j", "3 x 4", "5 km", "nan", "1e"],
    "calculator.comma": ["1,000 + 1", "1,5 * 2", "(1, 2)", "１，０００"],
    "calculator.percentage": ["50%", "100 + 10% - 5", "200 * 15% + 3", "10 % - 5", "15% of 80", "10%-5"],
    "calculator.a_number": ["", "1 +", "()", "[1]", "'1'", "$5", "½", "1 * * 2", "√4", "\0"],
    "calculator.an_operator": ["1 000", "2(3)", "1.000.000", "1)", "5!", "1 # 2", "1 << 2", "1½", "2²3"],
    "calculator.an_operator_or_bracket": ["(1"],
    "calculator.division_by_zero": ["1 / 0", "1 // 0.0", "1 % (2 - 2)", "0 ** -1", "1 / (0.1 + 0.2 - 0.3)"],
    "calculator.out_of_range": ["9**9**9", "9**-9**9", "1e1000", "1e999 * 10", "1e-1001", "1e" + "9" * 900],
    "calculator.not_real": ["(-4) ** 0.5", "(-2) ** 2 ** 0.5"],
    "calculator.uncertain": [
        "(2 ** 0.5) ** 2 - 2",
        "(2 ** 0.5) ** 2 // 1",
        "(1e200 + 1) ** 0.5 - 1e100",
        "(1 + 1e-99) ** 1e99",
    ],
    "calculator.too_deep": ["(" * 400 + "1" + ")" * 400, "-" * 900 + "1", "1" + "^1" * 400],
    "calculator.too_long": ["1" * (MAX_CHARS + 1)],
}


@pytest.mark.parametrize("expression", ANSWERS, ids=lambda text: text[:30])
def test_it_answers(expression):
    assert evaluate(expression) == ANSWERS[expression]


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_its_cause(cause):
    for expression in REFUSALS[cause]:
        with pytest.raises(CallerError) as refusal:
            evaluate(expression)
        message = refusal.value.message
        assert message.params.get("expected", message).code == cause, expression


def test_compound_interest_too_long_for_a_fraction_is_still_right():
    expected = 1000 * (1 + Fraction(5, 36500)) ** 10950
    assert evaluate("1000 * (1 + 0.05/365) ** (365 * 30)") == f"{round(expected * 10**12) / Decimal(10**12)}"


numbers = st.integers(0, 999).map(str) | st.decimals(0, 999, places=2).map(str)


def expressions(symbols):
    return st.recursive(
        numbers,
        lambda inner: (
            st.builds("{} {} {}".format, inner, st.sampled_from(symbols), inner)
            | st.builds("({})".format, inner)
            | st.builds("(-{})".format, inner)
            | st.builds("(({}) ** {})".format, inner, st.integers(-2, 2))
        ),
        max_leaves=8,
    )


@seeded
@given(expressions(["+", "-", "*", "/", "//", "%", "* -"]))
def test_it_agrees_with_python_on_fractions(expression):
    # Each quotient is made a fraction again, since Python's // gives an int and int ** -1 a float.
    source = re.sub(r"[\d.]+", r"Fraction('\g<0>')", expression).replace("(", "Fraction(")
    try:
        expected = eval(source.replace("FractionFraction", "Fraction"))
    except ZeroDivisionError:
        with pytest.raises(CallerError) as refusal:
            evaluate(expression)
        assert refusal.value.message == Message("calculator.division_by_zero")
    else:
        assert abs(Fraction(evaluate(expression)) - Fraction(expected)) <= abs(expected) * Fraction(1, 10**15)


@seeded
@given(st.decimals("0.01", 999, places=2), st.decimals(-20, 20, places=3))
def test_powers_agree_with_floating_point(base, exponent):
    assert math.isclose(
        float(evaluate(f"{base} ** {exponent}")), float(base) ** float(exponent), rel_tol=1e-12
    )


@seeded
@given(
    expressions(["+", "-", "*", "/", "**", "** -", "%", "//"])
    | st.text("0123456789.e+-*/%^()_, ²")
    | st.text()
)
def test_any_text_gives_a_number_or_a_refusal(text):
    try:
        answer = evaluate(text)
    except CallerError:
        return
    assert re.fullmatch(r"-?[0-9]+(\.[0-9]+)?(e[+-][0-9]+)?", answer)
    assert len(answer) < 1100
