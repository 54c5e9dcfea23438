"""`normalized` gives the standard library's result, and never hands it a long run of unsorted marks."""

import sys
import unicodedata
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_hub_mcp.runtime.unicode import folded, normalized
from mcp_hub_mcp.search import fold, words_of

FORMS = ["NFC", "NFD", "NFKC", "NFKD"]
MARKS = "\u0301\u0316\u0323\u0308\u0344\u0345\u034f\u0f73\u0f71\u3099\uff9e\u0bbe\U0001d165\U0001d15f´≠😀"
LETTERS = "aeǖｶ한\u1112\u1161\u11ab\u0bc6ﬁ \ud800"


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.sampled_from(LETTERS), st.text(MARKS, max_size=9), st.integers(0, 40)), max_size=4)
)
def test_the_result_is_the_standard_librarys(pieces):
    text = "".join(letter + marks * times for letter, marks, times in pieces)
    assert [normalized(form, text) for form in FORMS] == [unicodedata.normalize(form, text) for form in FORMS]


@pytest.fixture
def disorder(monkeypatch):
    """For each call of the standard library, how many neighbouring marks it was left to swap."""
    counts, normalize = [], unicodedata.normalize

    def counting(form, text):
        classes = [unicodedata.combining(part) for character in text for part in normalize("NFKD", character)]
        counts.append(sum(first > second > 0 for first, second in pairwise(classes)))
        return normalize(form, text)

    monkeypatch.setattr(unicodedata, "normalize", counting)
    return counts


def test_every_character_that_decomposes_to_a_mark_is_sorted_beforehand(request):
    characters = map(chr, range(sys.maxunicode + 1))
    marks = [it for it in characters if unicodedata.combining(unicodedata.normalize("NFKD", it)[0])]
    disorder = request.getfixturevalue("disorder")
    normalized("NFKC", "a" + "".join(f"\u0345{mark}" for mark in marks))
    assert max(disorder) == 0


@pytest.mark.parametrize("function", [fold, words_of, folded])
def test_search_and_look_ups_sort_marks_beforehand(function, disorder):
    function("a" + "\u0483\u0591" * 500)
    assert max(disorder) == 0
