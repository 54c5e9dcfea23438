"""Puts a line with Arabic or Hebrew into the order in which it is read, by where its letters stand.

PDFium's own order cannot be used. Depending on the program that wrote the file, it reverses the letters of a
ligature, whole words, or the order of the Latin words among them.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")

# As parts of the line's height. Letters that do not join can leave a gap as wide as the first inside a word.
_WORD_GAP = 0.17
_SURE_WORD_GAP = 0.35
# Lam with alef, and words such as Allah. A file may give these as one character, which PDFium spells out rightly.
_SPELLED_OUT = {
    unicodedata.normalize("NFKC", chr(code)) for code in (*range(0xFEF5, 0xFEFD), *range(0xFDF0, 0xFDFC))
}
# One letter for each of Unicode's bidirectional classes that matters: right-to-left, left-to-right, a digit, a
# separator in a number, and a number's unit.
_CLASSES = {"R": "R", "AL": "R", "L": "L", "EN": "D", "AN": "D", "CS": "S", "ES": "S", "ET": "U"}
_LEFT_TO_RIGHT_RUN = re.compile(r"D*+L(?:[^R]*[LD])?|U?D(?:S?D)*+U?")
_RIGHT_TO_LEFT_RUN = re.compile(r"R(?:[^L]*R)?")
_MIRRORED = str.maketrans("()[]", ")(][")


class Glyph(NamedTuple):
    """One shape on the page: a letter, or the letters of a ligature, with any vowel marks."""

    text: str
    left: float
    top: float
    right: float
    bottom: float


def on_the_line(characters: list[Glyph]) -> list[Glyph]:
    """The glyphs that a line's characters make, and the spaces between its words, from left to right."""
    glyphs, marks, hints = [], [], []
    for _, group in groupby(characters, lambda character: (character.text == " ", *character[1:])):
        first, *others = group  # the letters of a ligature share one place
        text = first.text + "".join(other.text for other in others)
        if RIGHT_TO_LEFT.match(text) and text not in _SPELLED_OUT:
            text = text[::-1]
        if all(map(unicodedata.combining, text)):
            marks.append(first._replace(text=text))
        elif text.isspace() and first.left == first.right:
            hints.append(first.left)
        else:
            glyphs.append(first._replace(text="".join(sorted(text, key=unicodedata.combining))))
    if not glyphs:
        return marks
    glyphs.sort(key=lambda glyph: glyph.left + glyph.right)
    rights = [glyph.right for glyph in glyphs]
    for mark in marks:  # it stands over its letter, or to the left of it
        place = min(bisect_left(rights, (mark.left + mark.right) / 2), len(glyphs) - 1)
        if place and glyphs[place].left - mark.right > mark.right - mark.left:
            place -= 1  # the letter on its right is in another word
        letter = glyphs[place]
        glyphs[place] = letter._replace(text=letter.text + mark.text, left=min(letter.left, mark.left))
    return list(_with_spaces(glyphs, sorted(hints)))


def _with_spaces(glyphs: list[Glyph], hints: list[float]) -> Iterator[Glyph]:
    """Adds a space in each gap between words. `hints` are spaces with no width, which stand only near their gaps."""
    height = glyphs[0].top - glyphs[0].bottom
    gaps = [after.left - before.right for before, after in pairwise(glyphs)]
    edges = [glyph.right for glyph in glyphs[:-1]]
    nearby = (range(bisect_left(edges, hint - height), bisect_left(edges, hint + height)) for hint in hints)
    hinted = {max(places, key=gaps.__getitem__) for places in nearby if places}
    has_spaces = any(glyph.text == " " for glyph in glyphs)
    for place, gap in enumerate(gaps):
        yield (glyph := glyphs[place])
        if gap > (_WORD_GAP if place in hinted or not has_spaces else _SURE_WORD_GAP) * height:
            yield glyph._replace(text=" ", left=glyph.right, right=glyph.right + gap)
    yield glyphs[-1]


def in_reading_order(glyphs: list[Glyph]) -> str:
    """The text of glyphs that stand from left to right. The line is read as most of its letters are."""
    texts = [glyph.text for glyph in glyphs]
    classes = "".join(_CLASSES.get(unicodedata.bidirectional(text[0]), " ") for text in texts)
    if classes.count("R") >= classes.count("L") and "R" in classes:
        text = _from_the_right(texts, classes)
    else:
        for run in reversed(list(_RIGHT_TO_LEFT_RUN.finditer(classes))):
            texts[run.start() : run.end()] = [_from_the_right(texts[run.start() : run.end()], run[0])]
        text = "".join(texts)
    return " ".join(text.split())


def _from_the_right(texts: list[str], classes: str) -> str:
    """Reads glyphs from right to left, except for the numbers and Latin words among them."""
    for run in _LEFT_TO_RIGHT_RUN.finditer(classes):
        texts[run.start() : run.end()] = reversed(texts[run.start() : run.end()])
    text = "".join(reversed(texts))
    # Some files name a bracket by its shape and others by its meaning, so only their order tells.
    brackets = re.findall(r"[][()]", text)
    return text.translate(_MIRRORED) if brackets and brackets[0] in ")]" and brackets[-1] in "([" else text
