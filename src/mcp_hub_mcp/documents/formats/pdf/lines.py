"""The lines of a PDF page as PDFium finds them, each in pieces that know where they stand."""

import math
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import pypdfium2
from pypdfium2 import raw

from mcp_hub_mcp.documents.formats.pdf.right_to_left import (
    RIGHT_TO_LEFT,
    Glyph,
    in_reading_order,
    on_the_line,
)
from mcp_hub_mcp.documents.formats.table import is_number

# Gaps, as parts of a line's height.
_CELL_GAP = 0.4  # wider than a space
_GAP_AFTER_A_NUMBER = (
    0.15  # a sheet sets numbers on the right and words on the left, so the two may almost touch
)
_RIGHT_TO_LEFT_CELL_GAP = 0.65  # these letters' places are less exact
_LEADER = re.compile(r"(?:\. ?){6}")  # the dots in a table of contents, which needs no columns
_WORD_SPACE = re.compile(r"(?<=\S) ++(?=\S)")
_SAMPLE_SPACES = 20  # of a page, to learn how wide its spaces are
# For each number of quarter turns: the sides at which a letter begins and ends, and which way that is.
_SIDES = [
    (attrgetter(near), attrgetter(far), sign)
    for near, far, sign in (
        ("left", "right", 1),
        ("top", "bottom", -1),
        ("right", "left", -1),
        ("bottom", "top", 1),
    )
]


class Box(NamedTuple):
    """A place on the page as it is read, whichever way the page is turned. `top` is greater than `bottom`."""

    left: float
    top: float
    right: float
    bottom: float


@dataclass(slots=True)
class Piece:
    """Words that stand together: a line of prose, or a line of a table's cell."""

    text: str
    left: float
    right: float
    top: float
    bottom: float

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def height(self) -> float:
        return self.top - self.bottom

    def is_in_line_with(self, other: "Piece") -> bool:
        """Whether one stands above or below the other."""
        return self.left < other.right and other.left < self.right

    def is_aligned_with(self, other: "Piece") -> bool:
        """Whether both have the same left edge, right edge or centre."""
        left, right = self.left - other.left, self.right - other.right
        return min(abs(left), abs(right), abs(left + right) / 2) < self.height / 10


class Line(NamedTuple):
    """`pieces` go from left to right."""

    text: str
    pieces: list[Piece]


def lines_of(page: pypdfium2.PdfPage) -> list[Line]:
    """The lines that are not blank, in the order in which the file draws them."""
    return list(_Characters(page.get_textpage()).lines())


class _Characters:
    """A page's text, and where each character of it stands."""

    def __init__(self, page: pypdfium2.PdfTextPage) -> None:
        self._page, self._handle = page, page.raw
        self._text: str = page.get_text_range()
        count = page.count_chars()
        if len(self._text) != count:  # PDFium left out or joined some, so positions in it are no indexes
            self._text = "".join(map(partial(_character, self._handle), range(count)))
        self._rectangle = raw.FS_RECTF()
        self._turns = 0
        spaces = [space.span() for space in _WORD_SPACE.finditer(self._text)]
        sample = spaces[:: len(spaces) // _SAMPLE_SPACES + 1]
        # TeX writes no spaces at all. PDFium adds one wherever it sees a gap.
        self._has_own_spaces = 4 * sum(self._is_added(start) for start, _ in sample) < 3 * len(sample)
        self._face(0)
        widths = sorted(abs(self._box(end).left - self._box(start - 1).right) for start, end in sample)
        self._word_space = widths[len(widths) // 4] if widths else 0.0

    def lines(self) -> Iterator[Line]:
        glyphs: list[Glyph] = []  # of a line with right-to-left text, which PDFium may break at a vowel mark
        for line in re.finditer(r"\S(?:[^\r\n]*\S)?", self._text):
            self._face(line.start())
            own = self._glyphs(*line.span()) if RIGHT_TO_LEFT.search(line[0]) else []
            if glyphs and not (own and own[0].bottom < (glyphs[0].top + glyphs[0].bottom) / 2 < own[0].top):
                yield _line_of(glyphs)
                glyphs = []
            glyphs += own
            if not own:
                yield Line(line[0], list(self._pieces(*line.span())))
        if glyphs:
            yield _line_of(glyphs)

    def _pieces(self, start: int, end: int) -> Iterator[Piece]:
        first = self._box(start)
        height = first.top - first.bottom
        if not _LEADER.search(self._text, start, end):
            for word_end, next_word in self._gaps(start, end, height):
                before, after = self._box(word_end - 1), self._box(next_word)
                # In a fixed-width font, one space is as wide as the letters beside it.
                widths = before.right - before.left, after.left - before.right, after.right - after.left
                if max(widths) > 1.03 * min(widths):
                    yield Piece(self._text[start:word_end], first.left, before.right, first.top, first.bottom)
                    start, first = next_word, after
        # A word that is hyphenated joins two lines, and the second may end further left than the piece begins.
        right = max(first.right, self._box(end - 1).right)
        yield Piece(self._text[start:end], first.left, right, first.top, first.bottom)

    def _gaps(self, start: int, end: int, height: float) -> Iterator[tuple[int, int]]:
        """The spaces that are wide enough to part two cells. This runs for every word, so it makes no `Box`."""
        locate, page, box = raw.FPDFText_GetLooseCharBox, self._handle, self._rectangle
        near, far, sign = _SIDES[self._turns]
        narrow = _GAP_AFTER_A_NUMBER * height if self._has_own_spaces else math.inf
        wide = min(max(_CELL_GAP * height, 2.5 * self._word_space), height)  # justified lines stretch a space
        for space in _WORD_SPACE.finditer(self._text, start, end):
            word_end, next_word = space.span()
            locate(page, word_end - 1, box)
            edge = far(box)
            locate(page, next_word, box)
            gap = sign * (near(box) - edge)
            if gap > wide or (gap > narrow and self._jumps(word_end, is_narrow=gap < _CELL_GAP * height)):
                yield word_end, next_word

    def _jumps(self, space: int, *, is_narrow: bool) -> bool:
        """Whether the text moves on to another cell, which shows in that the file has no space there."""
        if is_narrow and self._text[space - 1] not in "0123456789%":
            return False
        word = self._text[max(space - 30, 0) : space].split()[-1]
        return self._is_added(space) and (not is_narrow or is_number(word))

    def _glyphs(self, start: int, end: int) -> list[Glyph]:
        """Each gets the height of the line, since some files give a letter only the height of its ink."""
        boxes = [self._box(index) for index in range(start, end)]
        top, bottom = max(box.top for box in boxes), min(box.bottom for box in boxes)
        return [
            Glyph(text, box.left, top, box.right, bottom)
            for text, box in zip(self._text[start:end], boxes, strict=True)
        ]

    def _face(self, index: int) -> None:
        """Turns the page so that this character stands upright."""
        self._turns = round(max(raw.FPDFText_GetCharAngle(self._handle, index), 0) / (math.pi / 2)) % 4

    def _is_added(self, index: int) -> bool:
        return bool(raw.FPDFText_IsGenerated(self._handle, index))

    def _box(self, index: int) -> Box:
        raw.FPDFText_GetLooseCharBox(self._handle, index, box := self._rectangle)
        left, top, right, bottom = box.left, box.top, box.right, box.bottom
        for _ in range(self._turns):
            left, top, right, bottom = -top, right, -bottom, left
        return Box(left, top, right, bottom)


def _character(page: object, index: int) -> str:
    code = raw.FPDFText_GetUnicode(page, index)
    return chr(code) if code <= sys.maxunicode else "\ufffd"


def _line_of(glyphs: list[Glyph]) -> Line:
    glyphs = on_the_line(glyphs)
    groups: list[list[Glyph]] = []
    right = -math.inf
    for glyph in glyphs:
        if glyph.text != " ":
            if glyph.left - right > _RIGHT_TO_LEFT_CELL_GAP * (glyph.top - glyph.bottom):
                groups.append([])
            right = glyph.right
        if groups:
            groups[-1].append(glyph)
    pieces = []
    for group in groups:
        right = max(glyph.right for glyph in group if glyph.text != " ")
        pieces.append(Piece(in_reading_order(group), group[0].left, right, group[0].top, group[0].bottom))
    return Line(in_reading_order(glyphs), pieces)
