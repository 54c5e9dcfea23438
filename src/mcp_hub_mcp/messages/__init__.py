"""What the program has to tell people, as values, and the words for them in each language.

    message = Message("warning.plain_http", host="wiki.example")
    message.code               # for code and tests to go by
    str(message)               # in English
    message.worded("ko")       # in Korean

The code `TOPIC.NAME` stands for the pattern `NAME` in `en/TOPIC.toml`, which `str.format` fills with the parameters.
A topic that the site shows has the same file in `ko/`. Write a code as a literal, where the tests can find it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

ENGLISH = "en"


@dataclass(frozen=True, init=False)
class Message:
    """A warning, a notice or an error. A parameter may be another message, or a tuple of them."""

    code: str
    params: Mapping[str, Any] = field(hash=False)

    def __init__(self, code: str, /, **params: Any) -> None:
        object.__setattr__(self, "code", code)
        object.__setattr__(self, "params", params)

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
