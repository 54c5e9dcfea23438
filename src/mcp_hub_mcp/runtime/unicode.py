"""Unicode normalisation whose cost follows the length of the text.

`unicodedata.normalize` orders each run of combining marks with an insertion sort, and holds the GIL while
it does: 100,000 marks of two classes take it 20 s. Use `normalized` for any text that someone else wrote.
"""

import re
import unicodedata
from itertools import groupby
from typing import Literal

Form = Literal["NFC", "NFD", "NFKC", "NFKD"]

# `re` has no class for combining marks, so this is a wider one: whatever is not ASCII, a letter or a digit.
# The two half-width voicing marks of Japanese are the only letters that decompose to a mark alone.
_LONG_RUN = re.compile(r"(?:[^\w\x00-\x7f]|[\uff9e\uff9f]){32,}+")


def normalized(form: Form, text: str) -> str:
    """Exactly what `unicodedata.normalize(form, text)` returns."""
    if text.isascii():
        return text
    decomposition: Form = "NFKD" if form in ("NFKC", "NFKD") else "NFD"
    presorted = _LONG_RUN.sub(lambda run: _in_canonical_order(decomposition, run[0]), text)
    return unicodedata.normalize(form, presorted)


def folded(text: str) -> str:
    """The form in which names, tags and authors are compared."""
    return " ".join(normalized("NFKC", text).casefold().split())


def _in_canonical_order(decomposition: Form, run: str) -> str:
    """`run` decomposed, with its marks sorted, which leaves the insertion sort nothing to move."""
    decomposed = "".join([unicodedata.normalize(decomposition, character) for character in run])
    ordered: list[str] = []
    for _, group in groupby(decomposed, key=_is_combining_mark):
        ordered += sorted(group, key=unicodedata.combining)
    return "".join(ordered)


def _is_combining_mark(character: str) -> bool:
    return unicodedata.combining(character) > 0
