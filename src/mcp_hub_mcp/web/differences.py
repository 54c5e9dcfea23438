"""Sets the difference between two texts as HTML, with the words that differ marked."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup, escape
from rapidfuzz.distance import Indel

_TOKEN = re.compile(r"\w+(?:[.-]\w+)*|\W")  # a host or a version is one word
_MAX_TOKEN_PAIRS = 25_000_000  # the comparison's time and memory grow with the product of the two lengths


class DiffLine(NamedTuple):
    sign: str  # - for removed, + for added, or a space
    html: Markup


def marked(before: str, after: str) -> tuple[Markup, Markup]:
    """`before` with `<del>` around what is gone, and `after` with `<ins>` around what is new."""
    old, new = _TOKEN.findall(before), _TOKEN.findall(after)
    if not 0 < len(old) * len(new) <= _MAX_TOKEN_PAIRS:
        return escape(before), escape(after)
    blocks = Indel.opcodes(old, new).as_matching_blocks()
    kept_old = {block.a + step for block in blocks for step in range(block.size)}
    kept_new = {block.b + step for block in blocks for step in range(block.size)}
    return _with_marks(old, kept_old, "del"), _with_marks(new, kept_new, "ins")


def marked_diff(lines: Sequence[str]) -> list[DiffLine]:
    """The lines of a unified diff. Each run of removed lines is compared with the added ones after it."""
    result: list[DiffLine] = []
    for is_context, run in groupby(lines, lambda line: line.startswith(" ")):
        signed = [(line[0], line[1:]) for line in run]
        if is_context:
            result += [DiffLine(sign, escape(text)) for sign, text in signed]
            continue
        removed, added = ([text for sign, text in signed if sign == wanted] for wanted in "-+")
        before, after = marked("\n".join(removed), "\n".join(added))
        result += [DiffLine("-", line) for line in before.split("\n") if removed]
        result += [DiffLine("+", line) for line in after.split("\n") if added]
    return result


def _with_marks(tokens: Sequence[str], kept: set[int], tag: str) -> Markup:
    """No mark spans a line break, so that the result can be split into lines."""
    parts = []
    for is_plain, run in groupby(enumerate(tokens), lambda it: it[0] in kept or it[1] == "\n"):
        text = "".join(token for _, token in run)
        parts.append(escape(text) if is_plain else Markup("<{0}>{1}</{0}>").format(tag, text))
    return Markup().join(parts)
