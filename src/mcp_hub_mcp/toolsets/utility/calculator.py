"""Arithmetic that is right or refuses.

Values are fractions, so 0.1 + 0.2 is 0.3. One that has no short fraction, such as a root, is carried as a pair of
bounds, and only digits on which both bounds agree are shown.
"""

import decimal
import operator
import re
from collections.abc import Callable, Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from mcp_hub_mcp.errors import CallerError

MAX_CHARS = 1000
MAX_DEPTH = 50
MAX_DIGITS = 1000
SHOWN_DIGITS = 16

_WORKING_DIGITS = 60
_EXACT_BITS = 8000  # a fraction longer than this gives way to bounds, which keeps every step quick
_LARGEST = 10**MAX_DIGITS

_GRAMMAR = "Use numbers, + - * / // % ** and parentheses."
_OUT_OF_RANGE = (
    f"A value is too large or too small: sizes from 1e-{MAX_DIGITS} to below 1e{MAX_DIGITS} are allowed."
)
_BY_ZERO = "Division by zero."
_UNCERTAIN = f"Rounding a root or power to {_WORKING_DIGITS} digits leaves the result uncertain. Simplify it."

# Not NFKC, which would turn 2² into 22.
_PLAIN = (
    {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # full-width ASCII
    | dict.fromkeys(map(ord, "−–‐‑﹣"), "-")
    | dict.fromkeys(map(ord, "×✕⋅∗"), "*")
    | dict.fromkeys(map(ord, "÷∕"), "/")
    | {ord("^"): "**", ord("＾"): "**"}
)
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_DIGITS = r"\d+(?:_\d+)*"
_NUMBER = re.compile(rf"(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][+-]?\d+)?")
_TOKEN = re.compile(rf"{_NUMBER.pattern}|\*\*|//|\w+|\S")
# "100 + 10% - 5" is also a valid remainder by -5, which nobody who types it means.
_PERCENTAGE = re.compile(r"%\s*(?:$|[)*/+]|-\s|of\b)|\S%\s*-")
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "//": 2, "%": 2, "**": 4}
_SIGN_PRECEDENCE = 3


class _Bounds(NamedTuple):
    low: Fraction
    high: Fraction

    @property
    def exact(self) -> bool:
        return self.low == self.high


_Tree: TypeAlias = "str | tuple[str, _Tree, _Tree]"


def evaluate(expression: str) -> str:
    """The value as decimal text: in full if it ends, otherwise rounded to `SHOWN_DIGITS`."""
    if len(expression) > MAX_CHARS:
        raise CallerError(f"The expression is over the limit of {MAX_CHARS:,} characters.")
    try:
        return _written(_value(_parse(expression)))
    except (decimal.Overflow, decimal.Underflow, decimal.InvalidOperation):
        raise CallerError(_OUT_OF_RANGE) from None


def _parse(expression: str) -> _Tree:
    text = re.sub("⁻?[⁰¹²³⁴-⁹]+", lambda raised: f"**{raised[0].translate(_RAISED)} ", expression)
    text = text.translate(_PLAIN)
    if _PERCENTAGE.search(text):
        raise CallerError(
            "% is the remainder, not a percentage. Write 15% as 15/100, and a negative divisor as 7 % (-3)."
        )
    tokens = ["", *reversed(_TOKEN.findall(text))]  # a stack, with "" for the end

    def operation(above: int, depth: int) -> _Tree:
        if depth > MAX_DEPTH:
            raise CallerError(f"The expression is nested more than {MAX_DEPTH} levels deep.")
        tree: _Tree = (token := tokens.pop())
        if token in ("+", "-"):
            tree = (token, "0", operation(_SIGN_PRECEDENCE, depth + 1))
        elif token == "(":
            tree = operation(0, depth + 1)
            if (token := tokens.pop()) != ")":
                raise _unexpected(token, "an operator or ')'")
        elif not _NUMBER.fullmatch(token):
            raise _unexpected(token, "a number")
        while _PRECEDENCE.get(tokens[-1], 0) > above:
            symbol = tokens.pop()
            if symbol == "**":  # groups from the right
                tree = (symbol, tree, operation(_SIGN_PRECEDENCE, depth + 1))
            else:
                tree = (symbol, tree, operation(_PRECEDENCE[symbol], depth))
        return tree

    tree = operation(0, 0)
    if tokens[-1]:
        raise _unexpected(tokens[-1], "an operator")
    return tree


def _unexpected(token: str, expected: str) -> CallerError:
    if token == ",":
        return CallerError("A comma could mark thousands or decimals. Write 1234.5, with no separators.")
    if token[:1].isalpha():
        return CallerError(
            f"Names, units and functions are not supported: {token[:40]!r}. {_GRAMMAR} A square root is ** 0.5."
        )
    return CallerError(
        f"Expected {expected}, but found {repr(token[:40]) if token else 'the end'}. {_GRAMMAR}"
    )


def _value(tree: _Tree) -> _Bounds:
    if isinstance(tree, str):
        return _around([Fraction(_context(MAX_CHARS).create_decimal(tree.replace("_", "")))])
    symbol, left, right = tree
    return _apply(symbol, _value(left), _value(right))


_MONOTONIC: dict[str, Callable[[Fraction, Fraction], Fraction | int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
}


def _apply(symbol: str, left: _Bounds, right: _Bounds) -> _Bounds:
    if symbol == "**":
        return _power(left, right)
    if symbol in ("/", "//", "%") and right.low <= 0 <= right.high:
        raise CallerError(_BY_ZERO if right.exact else _UNCERTAIN)
    if symbol == "%":
        return _apply("-", left, _apply("*", right, _apply("//", left, right)))
    return _around(_MONOTONIC[symbol](a, b) for a in set(left) for b in set(right))


def _power(base: _Bounds, exponent: _Bounds) -> _Bounds:
    if base.low <= 0 <= base.high:
        if not base.exact or (not exponent.exact and exponent.low <= 0 <= exponent.high):
            raise CallerError(_UNCERTAIN)
        if exponent.low < 0:
            raise CallerError(_BY_ZERO)
        return _around([int(exponent.low == 0)])
    power, degree = exponent.low.as_integer_ratio()
    if base.high < 0:
        if not exponent.exact or degree % 2 == 0:
            raise CallerError("This power of a negative number is not a real number.")
        size = _power(_Bounds(-base.high, -base.low), exponent)
        return _Bounds(-size.high, -size.low) if power % 2 else size
    root = _root(base.low, degree) if base.exact and exponent.exact else None
    if root and (_bits(root) - 1) * abs(power) <= _EXACT_BITS:
        return _around([root**power])
    context = _context(_WORKING_DIGITS)
    bases = _outwards(base)
    if 1 in bases and abs(exponent.low) > 10**_WORKING_DIGITS:  # one bound would pass for an overflow
        raise CallerError(_UNCERTAIN)
    corners = [context.power(a, b) for a in bases for b in _outwards(exponent)]
    # `power` may be off by one in its last digit.
    return _around([Fraction(context.next_minus(min(corners))), Fraction(context.next_plus(max(corners)))])


def _root(value: Fraction, degree: int) -> Fraction | None:
    """The root, if it is a fraction: 8 ** (1/3) is exactly 2."""
    if degree == 1 or value == 1:
        return value
    if degree > _bits(value):
        return None
    context = _context(_WORKING_DIGITS)
    share = context.divide(1, degree)
    top, bottom = (round(context.power(context.plus(part), share)) for part in value.as_integer_ratio())
    return root if (root := Fraction(top, bottom)) ** degree == value else None


def _around(values: Iterable[Fraction | int]) -> _Bounds:
    ordered = sorted(map(Fraction, values))
    bounds = _Bounds(ordered[0], ordered[-1])
    if any(end and not 1 <= abs(end) * _LARGEST < _LARGEST**2 for end in bounds):
        raise CallerError(_OUT_OF_RANGE)
    return _around(map(Fraction, _outwards(bounds))) if max(map(_bits, bounds)) > _EXACT_BITS else bounds


def _written(value: _Bounds) -> str:
    context = _context(MAX_DIGITS)
    whole = context.divide(*value.low.as_integer_ratio())
    if value.exact and not context.flags[decimal.Inexact]:
        return f"{whole:f}" if whole.adjusted() > -SHOWN_DIGITS else f"{whole:e}"
    low, high = (_context(SHOWN_DIGITS).divide(*end.as_integer_ratio()) for end in value)
    if low != high:
        raise CallerError(_UNCERTAIN)
    # Trailing zeros stay, and a long whole part takes an exponent, so that it does not pass for exact.
    decimals = SHOWN_DIGITS - 1 - low.adjusted()
    return f"{low:.{decimals}f}" if 0 < decimals < SHOWN_DIGITS + 6 else f"{low:.{SHOWN_DIGITS - 1}e}"


def _outwards(bounds: _Bounds) -> set[Decimal]:
    return {
        _context(_WORKING_DIGITS, rounding).divide(*end.as_integer_ratio())
        for end, rounding in zip(bounds, (ROUND_FLOOR, ROUND_CEILING), strict=True)
    }


def _context(digits: int, rounding: str = ROUND_HALF_EVEN) -> Context:
    traps = [decimal.Overflow, decimal.Underflow, decimal.InvalidOperation]
    return Context(digits, rounding, Emin=-3 * MAX_DIGITS, Emax=3 * MAX_DIGITS, traps=traps)


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())
