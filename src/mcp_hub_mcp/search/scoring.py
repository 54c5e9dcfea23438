"""Scores every passage and entry of a table against a query.

A passage's score is its similarity in meaning (see calibration.py) plus its weighted keyword coverage (see
keywords.py). An entry's score comes from those of its passages. A `Style` tunes both to a kind of corpus.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mcp_hub_mcp.search.calibration import RELEVANT_SCORE, Floats, SimilarityScale
from mcp_hub_mcp.search.table import PassageTable

# Where a passage has no vector, its similarity is estimated from its keywords, and rises this fast with their
# coverage. So one that has every word of the query is as similar as a good answer.
_FALLBACK_SIMILARITY_SLOPE = 1.2
_NEUTRAL_CORPUS_SIZE = (
    8  # passages; `corpus_size_penalty` lowers scores above this size and raises them below
)
_RELIABLE_MEAN_SIZE = 50  # vectors; the mean of fewer is mostly chance, so it counts for less than half
_NEIGHBOUR_OFFSETS = (-2, -1, 1, 2)
_MAX_NEIGHBOUR_RATIO = 4  # neighbours count for at most this many times an entry's own margin
_BLOCK_ROWS = 256


@dataclass(frozen=True, slots=True, kw_only=True)
class Style:
    """The scoring parameters for one kind of corpus."""

    # Keywords.
    keyword_weight: float  # what full keyword coverage adds to a score
    min_keyword_coverage: float = 0  # coverage up to this adds nothing, since one shared word is often chance
    length_normalisation: float = 0.75  # BM25's b: how much more a word counts in a short passage
    fallback_similarity: float = 0.6  # for a passage with no vector and hardly a word of the query

    # Meaning. Some passages are near every query. Each weight is the share of one such effect that is
    # taken off their cosines.
    model_mean_weight: float = 0  # nearness to the model's average text
    corpus_mean_weight: float = 0  # nearness to this corpus's average text
    short_text_weight: float = 0  # the nearness of any two short texts
    embeds_keywords: bool = True  # the query's keywords are embedded as well as its text

    # The two combined.
    score_offset: float = 0  # added to every score
    corpus_size_penalty: float = (
        0  # how fast scores shrink as the corpus grows, and its best chance match with it
    )
    first_passage_is_summary: bool = False  # it describes the whole entry, and the others describe its parts
    neighbour_boost: float = 0  # the weight of the scores of the entries put just before and after


# A question tends to repeat the words of its answer, and the best of 100,000 passages comes near any by chance.
PROSE = Style(
    keyword_weight=1.3,
    fallback_similarity=0.5,
    model_mean_weight=0.5,
    short_text_weight=1,
    score_offset=0.05,
    corpus_size_penalty=0.085,
)
# A need is seldom put in a listing's words, and one part that happens to match should not speak for the whole.
LISTINGS = Style(keyword_weight=0.55, first_passage_is_summary=True)
# There may be two notes or 100,000, and those written together tend to be about one thing.
NOTES = Style(
    keyword_weight=1.3,
    min_keyword_coverage=0.12,
    length_normalisation=0.4,
    fallback_similarity=0.3,
    model_mean_weight=0.5,
    corpus_mean_weight=0.5,
    short_text_weight=1,
    embeds_keywords=False,
    corpus_size_penalty=0.09,
    neighbour_boost=0.5,
)


@dataclass(frozen=True, slots=True)
class QueryVectors:
    """The vector of each text that is scored, and the scale of the model that made them."""

    vectors: Floats
    scale: SimilarityScale


@dataclass(frozen=True, slots=True)
class Scores:
    """How well everything in a table fits one text."""

    passages: Floats  # by row
    entries: Floats  # by slot
    is_candidate: NDArray[np.bool_]  # by slot: the entry shares a word with the text, or has a vector


def score(
    table: PassageTable[Any], texts: Sequence[str], query_vectors: QueryVectors | None, style: Style
) -> list[Scores]:
    """The scores for each of `texts`. Without `query_vectors` they come from keywords alone."""
    if query_vectors is None or not table.embedded_count:
        return [_score_text(table, text, None, style) for text in texts]
    all_cosines = _corrected_cosines(table, query_vectors, style)
    return [
        _score_text(table, text, _Similarities.of(table, cosines, vector, query_vectors.scale), style)
        for text, cosines, vector in zip(texts, all_cosines, query_vectors.vectors, strict=True)
    ]


@dataclass(frozen=True, slots=True)
class _Similarities:
    """How near in meaning a table's contents are to one text. Valid only where they have a vector."""

    passages: Floats  # by row
    centroids: Floats  # by slot: for the entry's vectors taken as one

    @classmethod
    def of(cls, table: PassageTable[Any], cosines: Floats, query: Floats, scale: SimilarityScale) -> Self:
        centroid_cosines: Floats = np.add.reduceat(cosines, np.array(table.first_rows, np.intp))
        centroid_cosines /= np.array(table.vector_sum_norms, np.float32)
        return cls(scale.similarity(cosines, query), scale.similarity(centroid_cosines, query))


def _score_text(
    table: PassageTable[Any], text: str, by_meaning: _Similarities | None, style: Style
) -> Scores:
    # With these indices, `reduceat` turns a value for each row into one for each entry.
    first_rows = np.array(table.first_rows, np.intp)
    live = table.live

    coverage = table.keywords.coverage(text, live, style.length_normalisation)
    best_coverage = np.maximum.reduceat(coverage, first_rows)
    similarity = np.where(coverage > 0, style.fallback_similarity + _FALLBACK_SIMILARITY_SLOPE * coverage, 0)
    has_vector = np.zeros(len(first_rows), np.bool_)
    if by_meaning:
        similarity = np.where(table.embedded, by_meaning.passages, similarity)
        has_vector = np.logical_or.reduceat(table.embedded, first_rows)

    keyword_score = style.keyword_weight * np.maximum(coverage - style.min_keyword_coverage, 0)
    passages = (similarity + keyword_score + style.score_offset).astype(np.float32)
    passages /= 1 + style.corpus_size_penalty * math.log(max(table.passage_count, 2) / _NEUTRAL_CORPUS_SIZE)

    if style.first_passage_is_summary:
        # Three similarities count alike: the summary's, the best passage's, and that of all passages as one.
        summary = similarity[first_rows]
        best = np.maximum.reduceat(similarity, first_rows)
        centroid = np.where(has_vector, by_meaning.centroids, best) if by_meaning else best
        entries = (summary + best + centroid) / 3
        entries += style.keyword_weight * (coverage[first_rows] + best_coverage) / 2
        entries += style.score_offset
    else:
        entries = np.maximum.reduceat(passages, first_rows)

    if style.neighbour_boost:
        live_entries = live[first_rows]
        entries[live_entries] += style.neighbour_boost * _neighbour_scores(entries[live_entries])
    return Scores(passages, entries, is_candidate=has_vector | (best_coverage > 0))


def _corrected_cosines(table: PassageTable[Any], query_vectors: QueryVectors, style: Style) -> Floats:
    """Each query's cosine to each row, less the part that a passage would have with any query."""
    queries, scale = query_vectors.vectors, query_vectors.scale
    count = table.embedded_count
    corpus_mean = (table.vector_sum / count).astype(np.float32)

    model_part = scale.mean_vector * np.float32(style.model_mean_weight)
    corpus_part = corpus_mean * np.float32(style.corpus_mean_weight * count / (count + _RELIABLE_MEAN_SIZE))
    short_text_part = scale.short_text_component(queries) * np.float32(style.short_text_weight)

    cosines = _dot_products(table.vectors, queries - model_part - corpus_part - short_text_part)
    # Add back what an average passage lost, so that the cosines stay on the model's scale.
    average_loss = (model_part + short_text_part) @ scale.mean_vector + corpus_part @ corpus_mean
    cosines += average_loss[:, None]
    return cosines


def _neighbour_scores(scores: Floats) -> Floats:
    """For each entry, the mean margin by which its neighbours pass `RELEVANT_SCORE`.

    It is capped by the entry's own margin, so it orders the relevant entries and makes no other relevant.
    """
    margins = np.maximum(scores - np.float32(RELEVANT_SCORE), 0)
    reach = max(_NEIGHBOUR_OFFSETS)
    padded = np.pad(margins, reach)
    shifted = [padded[reach + offset :][: len(margins)] for offset in _NEIGHBOUR_OFFSETS]
    return np.asarray(np.minimum(np.mean(shifted, axis=0), _MAX_NEIGHBOUR_RATIO * margins), np.float32)


def _dot_products(rows: Floats, queries: Floats) -> Floats:
    """`queries @ rows.T`, in blocks that fit the processor's cache: several queries cost one pass through memory."""
    products = np.empty((len(queries), len(rows)), np.float32)
    in_blocks = len(rows) - len(rows) % _BLOCK_ROWS
    blocks = rows[:in_blocks].reshape(-1, 1, _BLOCK_ROWS, rows.shape[1])
    by_block = blocks @ queries[:, :, None]  # indexed by block, query and row
    products[:, :in_blocks] = by_block.swapaxes(0, 1).reshape(len(queries), in_blocks)
    products[:, in_blocks:] = queries @ rows[in_blocks:].T
    return products
