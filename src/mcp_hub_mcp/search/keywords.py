"""Keyword search: BM25 over an inverted index in memory."""

import json
import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial, reduce
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mcp_hub_mcp.search.text import query_terms, terms_of, words_of

_K1 = 1.2  # BM25's k1: how soon repeats of a term stop adding to the score
# A term's IDF is computed as if the corpus had this many more rows. Otherwise no word would be rare in two notes.
_UNSEEN_ROWS = 20
# A longer query has more words that no answer repeats. Past this many terms, the weight that a row needs for
# full coverage grows only as the square root of their number.
_FULLY_COUNTED_TERMS = 4
_MIN_PART_CHARS = 3  # of a word that is taken for two
_MAX_COMPOUND_CHARS = 20

Terms = tuple[str, ...]


class KeywordIndex:
    """An inverted index of texts, which are numbered as rows in the order they were appended.

    A row is not removed at once. The caller passes `live`, a mask of the rows that still count.
    """

    def __init__(self) -> None:
        # For each term: row, count, row, count…
        self._postings: dict[str, array[int]] = defaultdict(partial(array, "i"))
        self._lengths = array("i")  # for each row, in terms

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        line, _, rest = data.partition(b"\n")
        index, numbers, start = cls(), array("i", rest), 0
        for term, size in json.loads(line).items():
            index._postings[term] = numbers[start : start + size]
            start += size
        index._lengths = numbers[start:]
        return index

    def to_bytes(self) -> bytes:
        """A line with the size of each term's postings, then those, and then the rows' lengths."""
        sizes = {term: len(postings) for term, postings in self._postings.items()}
        return b"".join([json.dumps(sizes).encode(), b"\n", *self._postings.values(), self._lengths])

    def append(self, text: str) -> None:
        terms = terms_of(text)
        row = len(self._lengths)
        self._lengths.append(len(terms))
        for term, count in Counter(terms).items():
            postings = self._postings[term]
            postings.append(row)
            postings.append(count)

    def knows(self, word: str) -> bool:
        """Whether each of the word's terms occurs in some row."""
        return all(term in self._postings for term in query_terms(word))

    def rows_with(self, terms: Iterable[str]) -> list[int]:
        """The rows, live or not, that have every one of the terms."""
        common = partial(np.intersect1d, assume_unique=True)
        return list(reduce(common, (self._postings_of(term)[:, 0] for term in terms)).tolist())

    def coverage(
        self,
        queries: Sequence[str],
        live: NDArray[np.bool_],
        length_normalisation: float,
        *,
        implied_words: Sequence[str] = (),
        everyday_words: Sequence[str] = (),
    ) -> NDArray[np.float32]:
        """For each query, each row's BM25 score as a share of the query's total IDF.

        It is 1 for a row of usual length with every word. `length_normalisation` is BM25's b. `implied_words` are
        true of every row, so they count for next to nothing. `everyday_words` fit any subject, and are taken to be
        in every unseen row: they count for little in a small corpus, where chance would make them rare.
        """
        coverages = np.zeros((len(queries), len(live)), np.float32)
        live_count = int(np.count_nonzero(live))
        if not live_count:
            return coverages
        implied_terms = {term for word in implied_words for term in query_terms(word)}
        everyday_terms = {term for word in everyday_words for term in query_terms(word)}
        lengths = np.array(self._lengths, np.float32)
        mean_length = max(float(lengths[live].mean()), 1)
        saturation = _K1 * (1 - length_normalisation + length_normalisation * lengths / mean_length)

        @cache  # the needs of a request repeat its terms
        def weigh(term: str, variant: Terms) -> tuple[float, NDArray[np.intc], NDArray[np.float32]]:
            """The term's IDF, the rows that have it or its variant, and its score in each."""
            rows, counts = self._postings_of(term).T
            if variant:
                others = np.setdiff1d(np.array(self.rows_with(variant), np.intc), rows, assume_unique=True)
                rows, counts = np.append(rows, others), np.append(counts, np.ones_like(others))
            counts = np.where(live[rows], counts, 0).astype(np.float32)
            rows_with_term = live_count if term in implied_terms else np.count_nonzero(counts)
            if term in everyday_terms:
                rows_with_term += _UNSEEN_ROWS
            idf = math.log((live_count + _UNSEEN_ROWS + 1) / (rows_with_term + 0.5))
            return idf, rows, idf * (_K1 + 1) * counts / (counts + saturation[rows])

        for query, coverage in zip(queries, coverages, strict=True):
            terms = self._terms_with_variants(words_of(query))
            total_idf = 0.0
            for idf, rows, scores in map(weigh, terms, terms.values()):
                coverage[rows] += scores
                total_idf += idf
            if terms:
                leniency = math.sqrt(max(1, len(terms.keys() - implied_terms) / _FULLY_COUNTED_TERMS))
                np.multiply(coverage, leniency / total_idf, out=coverage)
        return coverages

    def compact(self, live: NDArray[np.bool_]) -> None:
        """Forgets the dead rows, and renumbers the live ones from zero."""
        new_rows = np.cumsum(live) - 1
        for term in list(self._postings):
            postings = self._postings_of(term)
            postings = postings[live[postings[:, 0]]]
            postings[:, 0] = new_rows[postings[:, 0]]
            if len(postings):
                self._postings[term] = array("i", postings.tobytes())
            else:
                del self._postings[term]
        self._lengths = array("i", np.array(self._lengths, np.intc)[live].tobytes())

    def _terms_with_variants(self, words: Sequence[str]) -> dict[str, Terms]:
        """Each term of a query, and the terms of the other way in which rows space it, if there is one.

        English compounds are written both ways: "roll back" and "rollback", "time sheet" and "timesheet".
        """
        terms: dict[str, Terms] = {term: () for word in words for term in query_terms(word)}
        for word in filter(str.isascii, words):
            if len(word) <= _MAX_COMPOUND_CHARS and not self.knows(word):
                cuts = range(_MIN_PART_CHARS, len(word) - _MIN_PART_CHARS + 1)
                for parts in (query_terms(word[:cut]) + query_terms(word[cut:]) for cut in cuts):
                    if len(parts) == 2 and all(part in self._postings for part in parts):
                        terms |= dict.fromkeys(query_terms(word), parts)
        for first, second in pairwise(words):
            joined = first + second
            # The second may be a stop word, as in "set up". With the first, "for get" would be one word.
            if joined.isascii() and len(second) > 1 and query_terms(first) and self.knows(joined):
                terms |= dict.fromkeys(query_terms(first) + query_terms(second), query_terms(joined))
        return terms

    def _postings_of(self, term: str) -> NDArray[np.intc]:
        """A copy of the term's postings, as pairs of row and count."""
        return np.array(self._postings.get(term, ()), np.intc).reshape(-1, 2)
