"""English sentences that remember their pattern, so that the site can say them in another language."""

from collections.abc import Mapping
from typing import Self


class Phrase(str):
    """A string made from a %-style `pattern` and its `values`, both of which it keeps.

    To a tool or a command it is the English sentence. The site looks the pattern up in its translations, so
    write the pattern as a literal in the call, where the test of the translations finds it.
    """

    pattern: str
    values: Mapping[str, object]

    def __new__(cls, pattern: str, /, **values: object) -> Self:
        phrase = super().__new__(cls, pattern % values if values else pattern)
        phrase.pattern, phrase.values = pattern, values
        return phrase

    @classmethod
    def restored(cls, text: str) -> Self:
        """A phrase without values that has been through a store, which gives back a plain string."""
        return cls(text)
