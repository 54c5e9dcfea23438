"""A sheet's values with those parts of their number formats that carry meaning: `5` as `R$ 5` or `INV-0005`.

Numbers are never rounded or grouped as they would be for display, so a spreadsheet's own formatter would not do.
"""

import re
from datetime import datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

# Text in quotes, an escaped character, padding, a code in brackets such as [Red], or any one character.
_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]|General|.', re.IGNORECASE)
_DIGITS = {"0", "#", "?", "@", "general"}
_SIGNS = str.maketrans("", "", "()-−+△▲▼")  # how a format may show that a number is negative
_MAX_FORMAT_CHARS = 255  # as in Excel


class _Section(NamedTuple):
    """One part of a format, which may have a part each for positive numbers, negative ones and zero."""

    before: str
    digits: str  # the places for digits and what stands between them, such as 000-0000
    after: str
    is_percentage: bool


def as_shown(value: object, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value.replace(microsecond=0))
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    if isinstance(value, int | float):
        return _number(value, _sections(number_format[:_MAX_FORMAT_CHARS]))
    return str(value)


def _number(value: float, sections: tuple[_Section, ...]) -> str:
    place = 0 if value > 0 else 1 if value < 0 else 2
    before, digits, after, is_percentage = sections[place if place < len(sections) else 0]
    if is_percentage:
        value *= 100.0
    number = str(value) if isinstance(value, int) else f"{value:.15g}"  # Excel keeps 15 digits
    if not digits:  # a word stands for the value, as in "Yes";;"No"
        return before if any(map(str.isalpha, before)) else number
    if re.fullmatch("[0 -]+", digits) and number.isdecimal() and len(number) <= digits.count("0"):
        padded = iter(number.zfill(digits.count("0")))  # a postcode, a part number or a telephone number
        number = "".join(next(padded) if mark == "0" else mark for mark in digits)
    return f"{before}{number}{after}"


@lru_cache(maxsize=1000)
def _sections(number_format: str) -> tuple[_Section, ...]:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append(token)
    first, *others = map(_section, parts)
    if re.search(r"\[[<>=]", number_format):  # the parts have conditions of their own, and the last has none
        return (others[-1] if others and others[-1].digits else _section(["General"]),)
    # The number is written with its own sign, so the format's way of showing that is left out.
    return first, *(
        it._replace(before=it.before.translate(_SIGNS), after=it.after.translate(_SIGNS)) for it in others
    )


def _section(tokens: list[str]) -> _Section:
    places = [place for place, token in enumerate(tokens) if token.lower() in _DIGITS]
    if not places:
        return _Section(_shown(tokens), "", "", is_percentage=False)
    start, end = places[0], places[-1] + 1
    before, after = _shown(tokens[:start]).removesuffix("."), _shown(tokens[end:])
    if tokens[end : end + 1] == [","]:
        after = ""  # in 0,"K" the comma divides by 1,000, and the unit is that of the quotient
    elif tokens[end : end + 1] == ["."]:
        after = after[1:]
    return _Section(before, _shown(tokens[start:end]), after, "%" in tokens)


def _shown(tokens: list[str]) -> str:
    return "".join(map(_text_of, tokens))


def _text_of(token: str) -> str:
    if token.startswith("[$"):  # [$€-407] names a currency and a locale, and [$-409] only a locale
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*":
        return ""
    return token[1:] if token[0] == "\\" else token.strip('"')
