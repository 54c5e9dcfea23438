"""A calculator that gives a correct result or an error, never a wrong digit.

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
from mcp_hub_mcp.messages import Message

MAX_CHARS = 1000
MAX_DEPTH = 50
MAX_DIGITS = 1000
SHOWN_DIGITS = 16

_WORKING_DIGITS = 60  # the precision of bounds
_EXACT_BITS = 8000  # a longer fraction is replaced by rounded bounds, which keeps every step quick
_MAGNITUDE_LIMIT = 10**MAX_DIGITS

_OUT_OF_RANGE = Message("calculator.out_of_range", digits=MAX_DIGITS)
_DIVISION_BY_ZERO = Message("calculator.division_by_zero")
_UNCERTAIN = Message("calculator.uncertain", digits=_WORKING_DIGITS)

# Other ways to write digits and operators. This is not NFKC, which would turn 2² into 22.
_TO_ASCII = (
    {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # full-width ASCII
    | dict.fromkeys(map(ord, "−–‐‑﹣"), "-")
    | dict.fromkeys(map(ord, "×✕⋅∗"), "*")
    | dict.fromkeys(map(ord, "÷∕"), "/")
    | {ord("^"): "**", ord("＾"): "**"}
)
_FROM_SUPERSCRIPT = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_DIGITS = r"\d+(?:_\d+)*"
_NUMBER = re.compile(rf"(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][+-]?\d+)?")
_TOKEN = re.compile(rf"{_NUMBER.pattern}|\*\*|//|\w+|\S")
# "100 + 10% - 5" is also a valid remainder by -5, which nobody who types it means.
_PERCENTAGE = re.compile(r"%\s*(?:$|[)*/+]|-\s|of\b)|\S%\s*-")
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "//": 2, "%": 2, "**": 4}
_SIGN_PRECEDENCE = 3


class _Bounds(NamedTuple):
    """An interval that holds the true value. Its ends are equal when the value is known exactly."""

    low: Fraction
    high: Fraction

    @property
    def exact(self) -> bool:
        return self.low == self.high

    @property
    def may_be_zero(self) -> bool:
        return self.low <= 0 <= self.high

    def negated(self) -> "_Bounds":
        return _Bounds(-self.high, -self.low)


# A number as it was written, or an operator with its left and right operands.
_Tree: TypeAlias = "str | tuple[str, _Tree, _Tree]"


def evaluate(expression: str) -> str:
    """The value as decimal text: in full if it ends, otherwise rounded to `SHOWN_DIGITS`."""
    if len(expression) > MAX_CHARS:
        raise CallerError("calculator.too_long", limit=MAX_CHARS)
    try:
        return _format(_evaluate_tree(_parse(expression)))
    except (decimal.Overflow, decimal.Underflow, decimal.InvalidOperation):
        raise CallerError(_OUT_OF_RANGE) from None


def _tokenize(expression: str) -> list[str]:
    def as_power(superscript: re.Match[str]) -> str:
        return f"**{superscript[0].translate(_FROM_SUPERSCRIPT)} "

    text = re.sub("⁻?[⁰¹²³⁴-⁹]+", as_power, expression).translate(_TO_ASCII)
    if _PERCENTAGE.search(text):
        raise CallerError("calculator.percentage")
    return _TOKEN.findall(text)


def _parse(expression: str) -> _Tree:
    """The expression's tree, found by precedence climbing."""
    tokens = ["", *reversed(_tokenize(expression))]  # a stack, with "" for the end

    def parse_operand(depth: int) -> _Tree:
        """A number, a signed operand, or an expression in parentheses."""
        token = tokens.pop()
        if token in ("+", "-"):
            return (token, "0", parse_operation(_SIGN_PRECEDENCE, depth + 1))
        if token == "(":
            inner = parse_operation(0, depth + 1)
            closing = tokens.pop()
            if closing != ")":
                raise _unexpected(closing, Message("calculator.an_operator_or_bracket"))
            return inner
        if not _NUMBER.fullmatch(token):
            raise _unexpected(token, Message("calculator.a_number"))
        return token

    def parse_operation(outer_precedence: int, depth: int) -> _Tree:
        """An operand, and all that follows it with operators that bind more tightly than `outer_precedence`."""
        if depth > MAX_DEPTH:
            raise CallerError("calculator.too_deep", limit=MAX_DEPTH)
        tree = parse_operand(depth)
        while _PRECEDENCE.get(tokens[-1], 0) > outer_precedence:
            symbol = tokens.pop()
            if symbol == "**":  # groups from the right
                tree = (symbol, tree, parse_operation(_SIGN_PRECEDENCE, depth + 1))
            else:
                tree = (symbol, tree, parse_operation(_PRECEDENCE[symbol], depth))
        return tree

    tree = parse_operation(0, 0)
    if tokens[-1]:
        raise _unexpected(tokens[-1], Message("calculator.an_operator"))
    return tree


def _unexpected(token: str, expected: Message) -> CallerError:
    if token == ",":
        return CallerError("calculator.comma")
    if token[:1].isalpha():
        return CallerError("calculator.name", name=token[:40])
    found = repr(token[:40]) if token else Message("calculator.the_end")
    return CallerError("calculator.unexpected", expected=expected, found=found)


def _evaluate_tree(tree: _Tree) -> _Bounds:
    if isinstance(tree, str):
        number = _context(MAX_CHARS).create_decimal(tree.replace("_", ""))
        return _enclosing([Fraction(number)])
    symbol, left, right = tree
    return _apply(symbol, _evaluate_tree(left), _evaluate_tree(right))


# Over intervals, these take their least and greatest values at the operands' ends.
_MONOTONIC_OPERATORS: dict[str, Callable[[Fraction, Fraction], Fraction | int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
}


def _apply(symbol: str, left: _Bounds, right: _Bounds) -> _Bounds:
    if symbol == "**":
        return _power(left, right)
    if symbol in ("/", "//", "%") and right.may_be_zero:
        raise CallerError(_DIVISION_BY_ZERO if right.exact else _UNCERTAIN)
    if symbol == "%":
        return _apply("-", left, _apply("*", right, _apply("//", left, right)))
    return _enclosing(_MONOTONIC_OPERATORS[symbol](a, b) for a in set(left) for b in set(right))


def _power(base: _Bounds, exponent: _Bounds) -> _Bounds:
    if base.may_be_zero:
        return _power_of_zero(base, exponent)
    numerator, denominator = exponent.low.as_integer_ratio()
    if base.high < 0:
        if not exponent.exact or denominator % 2 == 0:
            raise CallerError("calculator.not_real")
        magnitude = _power(base.negated(), exponent)
        return magnitude.negated() if numerator % 2 else magnitude
    if base.exact and exponent.exact:
        root = _exact_root(base.low, denominator)
        if root and (_bit_length(root) - 1) * abs(numerator) <= _EXACT_BITS:
            return _enclosing([root**numerator])
    return _approximate_power(base, exponent)


def _power_of_zero(base: _Bounds, exponent: _Bounds) -> _Bounds:
    if not base.exact or (not exponent.exact and exponent.may_be_zero):
        raise CallerError(_UNCERTAIN)
    if exponent.low < 0:
        raise CallerError(_DIVISION_BY_ZERO)
    return _enclosing([1 if exponent.low == 0 else 0])


def _approximate_power(base: _Bounds, exponent: _Bounds) -> _Bounds:
    """Bounds on a power of a positive base."""
    context = _context(_WORKING_DIGITS)
    bases = _rounded_outwards(base)
    if 1 in bases and abs(exponent.low) > 10**_WORKING_DIGITS:  # the base's rounding alone would overflow
        raise CallerError(_UNCERTAIN)
    corners = [context.power(a, b) for a in bases for b in _rounded_outwards(exponent)]
    # `context.power` may be off by one in its last digit.
    low, high = context.next_minus(min(corners)), context.next_plus(max(corners))
    return _enclosing([Fraction(low), Fraction(high)])


def _exact_root(value: Fraction, degree: int) -> Fraction | None:
    """The root, if it is a fraction: 8 ** (1/3) is exactly 2."""
    if degree == 1 or value == 1:
        return value
    if degree > _bit_length(value):
        return None
    context = _context(_WORKING_DIGITS)

    def nearest_root(number: int) -> int:
        return round(context.power(context.plus(number), context.divide(1, degree)))

    candidate = Fraction(nearest_root(value.numerator), nearest_root(value.denominator))
    return candidate if candidate**degree == value else None


def _enclosing(values: Iterable[Fraction | int]) -> _Bounds:
    """Bounds that hold all of `values`. Every result passes here, and is checked for range and length."""
    ordered = sorted(map(Fraction, values))
    bounds = _Bounds(ordered[0], ordered[-1])
    for end in bounds:
        if end != 0 and not Fraction(1, _MAGNITUDE_LIMIT) <= abs(end) < _MAGNITUDE_LIMIT:
            raise CallerError(_OUT_OF_RANGE)
    if any(_bit_length(end) > _EXACT_BITS for end in bounds):
        return _enclosing(map(Fraction, _rounded_outwards(bounds)))
    return bounds


def _format(value: _Bounds) -> str:
    context = _context(MAX_DIGITS)
    in_full = _to_decimal(value.low, context)
    if value.exact and not context.flags[decimal.Inexact]:
        return f"{in_full:f}" if in_full.adjusted() > -SHOWN_DIGITS else f"{in_full:e}"

    rounded = _to_decimal(value.low, _context(SHOWN_DIGITS))
    if rounded != _to_decimal(value.high, _context(SHOWN_DIGITS)):
        raise CallerError(_UNCERTAIN)
    # Trailing zeros stay, and a long whole part takes an exponent, so that nobody takes it for exact.
    decimals = SHOWN_DIGITS - 1 - rounded.adjusted()
    if 0 < decimals < SHOWN_DIGITS + 6:
        return f"{rounded:.{decimals}f}"
    return f"{rounded:.{SHOWN_DIGITS - 1}e}"


def _rounded_outwards(bounds: _Bounds) -> set[Decimal]:
    """The ends at working precision, the low one rounded down and the high one up."""
    return {
        _to_decimal(bounds.low, _context(_WORKING_DIGITS, ROUND_FLOOR)),
        _to_decimal(bounds.high, _context(_WORKING_DIGITS, ROUND_CEILING)),
    }


def _to_decimal(value: Fraction, context: Context) -> Decimal:
    return context.divide(value.numerator, value.denominator)


def _context(digits: int, rounding: str = ROUND_HALF_EVEN) -> Context:
    traps = [decimal.Overflow, decimal.Underflow, decimal.InvalidOperation]
    return Context(digits, rounding, Emin=-3 * MAX_DIGITS, Emax=3 * MAX_DIGITS, traps=traps)


def _bit_length(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())
