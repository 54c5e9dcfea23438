"""What the program has to tell people, as values, and the words for them in each language.

    message = Message("warning.plain_http", host="wiki.example")
    message.code               # for code and tests to go by
    str(message)               # in English
    message.worded("ko")       # in Korean

The code `TOPIC.NAME` stands for the pattern `NAME` in `en/TOPIC.toml`, which `str.format` fills with the parameters.
A topic that the site shows has the same file in `ko/`. Write a code as a literal, where the tests can find it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

ENGLISH = "en"

_AGE_UNITS = (
    (86_400, "time.days_ago", "time.days_ago"),
    (3600, "time.h_ago", "time.hours_ago"),
    (60, "time.min_ago", "time.minutes_ago"),
)


@dataclass(frozen=True, init=False)
class Message:
    """A warning, a notice or an error. A parameter may be another message, or a tuple of them."""

    code: str
    params: Mapping[str, Any]

    def __init__(self, code: str, /, **params: Any) -> None:
        object.__setattr__(self, "code", code)
        object.__setattr__(self, "params", params)

    def __hash__(self) -> int:
        return hash(
            (
                self.code,
                *(value for _, value in sorted(self.params.items()) if isinstance(value, str | Message)),
            )
        )

    def __str__(self) -> str:
        return self.worded(ENGLISH)

    def is_translated(self, language: str) -> bool:
        topic, _, name = self.code.partition(".")
        return name in patterns(language, topic)

    def worded(self, language: str) -> str:
        """The message in `language`, or in English if it has no translation."""
        if not self.is_translated(language):
            language = ENGLISH
        topic, _, name = self.code.partition(".")
        values = {key: _worded(value, language) for key, value in self.params.items()}
        return patterns(language, topic)[name].format_map(values)


def ago(seconds: float, *, terse: bool = True) -> Message:
    """An age in the largest unit of which it has at least two: "5 min ago" for a model, "5 minutes ago" on a page."""
    for unit_seconds, terse_code, code in _AGE_UNITS:
        if seconds >= 2 * unit_seconds:
            return Message(terse_code if terse else code, count=round(seconds / unit_seconds))
    return Message("time.s_ago", count=round(seconds)) if terse else Message("time.just_now")


@cache
def patterns(language: str, topic: str) -> Mapping[str, str]:
    """A topic's patterns by name. Each file is read when one of its messages is first worded."""
    import tomllib

    file = Path(__file__).parent / language / f"{topic}.toml"
    return tomllib.loads(file.read_text(encoding="utf-8")) if file.exists() else {}


def _worded(value: object, language: str) -> object:
    if isinstance(value, Message):
        return value.worded(language)
    if isinstance(value, tuple):
        return " ".join(str(_worded(item, language)) for item in value)
    return value
