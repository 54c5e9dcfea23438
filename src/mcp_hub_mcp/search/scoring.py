"""Scores every passage and entry of a table against a query.

A passage's score is its similarity in meaning (see calibration.py) plus its weighted keyword coverage (see
keywords.py). An entry's score comes from those of its passages. A `Style` tunes both to a kind of corpus.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcp_hub_mcp.search.calibration import RELEVANT_SCORE, Floats, SimilarityScale
from mcp_hub_mcp.search.table import PassageTable
from mcp_hub_mcp.search.text import neighbours_in, query_terms

# Where a passage has no vector, its similarity is estimated from its keywords, and rises this fast with their
# coverage. So one that has every word of the query is as similar as a good answer.
_FALLBACK_SIMILARITY_SLOPE = 1.2
_NEUTRAL_CORPUS_SIZE = 8  # passages; `corpus_size_penalty` lowers scores above this size
_PRIOR_VECTORS = 20  # in a corpus's mean vector, the model's sample texts count as this many
_NEIGHBOUR_OFFSETS = (-2, -1, 1, 2)
_MAX_NEIGHBOUR_RATIO = 4  # neighbours count for at most this many times an entry's own margin
_BLOCK_ROWS = 128
_COMPOUND_COVERAGE = 0.5  # what one word of two is worth
_MAX_COMPOUND_ROWS = 100  # that are read again for one query
_EVERYDAY_WORDS = "user like prefer use work want get make know 사용자 ユーザー 用户"


@dataclass(frozen=True, slots=True, kw_only=True)
class Style:
    """The scoring parameters for one kind of corpus."""

    # Keywords.
    keyword_weight: float  # what full keyword coverage adds to a score
    implied_words: tuple[str, ...] = ()  # true of every entry, whether or not it says so
    # Words such as "user", which fit any subject. They count little, except beside the same word as in the query.
    everyday_words: tuple[str, ...] = ()
    length_normalisation: float = 0.75  # BM25's b: how much more a word counts in a short passage
    fallback_similarity: float = 0.6  # for a passage with no vector and hardly a word of the query

    # Meaning. Some texts are near all others, whatever they say. Each weight is the share of one such effect
    # that is taken off the cosines.
    model_mean_weight: float = 0  # a passage that is like any text
    corpus_mean_weight: float = 0  # a passage that is like the average one of its corpus
    corpus_mean_weight_with_phrases: float = 0  # the same for phrases, which sound like any entry
    vagueness_weight: float = 0  # a query that is like any text
    short_text_weight: float = 0  # a query and a passage that are both short
    user_mention_weight: float = 0  # a query and a passage that both speak of "the user"
    similarity_offset: float = 0  # added to every similarity: it sets what counts as relevant

    # The two combined.
    corpus_size_penalty: float = 0  # how fast scores shrink as the corpus, and its best chance match, grows
    vague_answer_weight: float = 0  # how much more an entry that is like any text must score to be an answer
    first_passage_is_summary: bool = False  # it describes the whole entry, and the others describe its parts
    neighbour_boost: float = 0  # the weight of the scores of the entries put just before and after


# docs/contributing/benchmarks.md shows what each of these settings gains.
# tests/search/test_ranking_gate.py guards them.

# For documents. A question tends to repeat the words of its answer, so keywords weigh much. Among 100,000 passages
# some are near any query by chance, so scores shrink as the corpus grows.
PROSE = Style(
    keyword_weight=1.3,
    fallback_similarity=0.55,
    model_mean_weight=0.5,  # not the corpus's: one large table would lift every passage that is unlike its rows
    vagueness_weight=0.5,
    short_text_weight=1,
    similarity_offset=0.05,
    corpus_size_penalty=0.1,
)
# For the catalog. People seldom use a listing's own words, so keywords weigh little. The summary counts apart from
# the tools, so that one tool that happens to match does not lift the whole server.
LISTINGS = Style(
    keyword_weight=0.6,
    implied_words=("mcp", "server", "tool", "서버", "도구", "サーバー", "ツール", "服务器", "工具"),
    corpus_mean_weight_with_phrases=0.3,
    vagueness_weight=1,
    vague_answer_weight=0.5,
    first_passage_is_summary=True,
)
# For memories. There may be two or 100,000, and those written one after another tend to be about one thing.
NOTES = Style(
    keyword_weight=1.1,
    everyday_words=tuple(_EVERYDAY_WORDS.split()),
    length_normalisation=0.4,
    fallback_similarity=0.3,
    corpus_mean_weight=0.6,
    short_text_weight=1,
    user_mention_weight=1,
    similarity_offset=0.085,
    corpus_size_penalty=0.1,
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
    # What `entries` were made from, by slot:
    similarity: Floats
    coverage: Floats
    has_vector: NDArray[np.bool_]


def score(
    table: PassageTable[Any], texts: Sequence[str], query_vectors: QueryVectors | None, style: Style
) -> list[Scores]:
    """The scores for each of `texts`. Without `query_vectors` they come from keywords alone."""
    # With these indices, `reduceat` turns a value for each row into one for each entry. It and every other step
    # work on all the texts at once, one to a line.
    first_rows = np.array(table.first_rows, np.intp)
    live, embedded = table.live, table.embedded
    coverage = table.keywords.coverage(
        texts,
        live,
        style.length_normalisation,
        implied_words=style.implied_words,
        everyday_words=style.everyday_words,
    )
    if style.everyday_words:
        for text, line in zip(texts, coverage, strict=True):
            line[_rows_with_a_compound(table, text, style.everyday_words)] += _COMPOUND_COVERAGE
    best_coverage = np.maximum.reduceat(coverage, first_rows, axis=1)

    if query_vectors is None or not table.embedded_count:
        similarity = _estimated_similarity(coverage, style)
        centroid = None
        has_vector = np.zeros(len(first_rows), np.bool_)
    else:
        similarity, centroid = _similarities(table, query_vectors, first_rows, style)
        similarity[:, ~embedded] = _estimated_similarity(coverage[:, ~embedded], style)
        has_vector = np.logical_or.reduceat(embedded, first_rows)

    passages = similarity + np.float32(style.keyword_weight) * coverage
    passages /= 1 + style.corpus_size_penalty * math.log(max(table.passage_count, 2) / _NEUTRAL_CORPUS_SIZE)

    best = np.maximum.reduceat(similarity, first_rows, axis=1)
    if style.first_passage_is_summary:
        # Three similarities count alike: the summary's, the best passage's, and that of all passages as one.
        centroid = best if centroid is None else np.where(has_vector, centroid, best)
        entry_similarity = (similarity[:, first_rows] + best + centroid) / 3
        entry_coverage = (coverage[:, first_rows] + best_coverage) / 2
        entries = entry_similarity + style.keyword_weight * entry_coverage
    else:
        entry_similarity, entry_coverage = best, best_coverage
        entries = np.maximum.reduceat(passages, first_rows, axis=1)

    if style.neighbour_boost:
        live_entries = live[first_rows]
        for line in entries:
            line[live_entries] += style.neighbour_boost * _neighbour_scores(line[live_entries])
    is_candidate = has_vector | (best_coverage > 0)
    return list(
        map(Scores, passages, entries, is_candidate, entry_similarity, entry_coverage, repeat(has_vector))
    )


def score_to_answer(
    table: PassageTable[Any], query_vectors: QueryVectors | None, style: Style, slot: int
) -> float:
    """The score at which an entry counts as an answer. It is higher for a vague entry, which is near every query."""
    if query_vectors is None or (centroid := table.centroid(slot)) is None:
        return RELEVANT_SCORE
    scale = query_vectors.scale
    return RELEVANT_SCORE + style.vague_answer_weight * float(scale.vagueness(centroid)) / scale.cosine_range


def _rows_with_a_compound(table: PassageTable[Any], text: str, everyday_words: Sequence[str]) -> list[int]:
    """The rows in which an everyday word stands beside the same other word as in `text`.

    There it names a thing, as in "users table", and is no longer the "user" whom any note may be about.
    """
    everyday = set(map(query_terms, everyday_words))
    compounds = {pair for pair in neighbours_in(text) if len(pair & everyday) == 1}
    rows = {row for pair in compounds for row in table.keywords.rows_with(chain.from_iterable(pair))}
    newest = sorted(rows)[-_MAX_COMPOUND_ROWS:]
    return [row for row in newest if compounds & neighbours_in(table.keyword_text(row))]


def _estimated_similarity(coverage: Floats, style: Style) -> Floats:
    """For passages that have no vector."""
    estimate = style.fallback_similarity + _FALLBACK_SIMILARITY_SLOPE * coverage
    return np.where(coverage > 0, estimate, np.float32(0))


def _similarities(
    table: PassageTable[Any], query_vectors: QueryVectors, first_rows: NDArray[np.intp], style: Style
) -> tuple[Floats, Floats]:
    """Each query's similarity to each passage, and to each entry's vectors taken as one, where there are vectors.

    It is their cosine on the model's scale, corrected for what makes unrelated texts look alike: see `Style`.
    """
    queries, scale = query_vectors.vectors, query_vectors.scale
    corpus_mean = (table.vector_sum + _PRIOR_VECTORS * scale.mean_vector) / (
        table.embedded_count + _PRIOR_VECTORS
    )
    corpus_part = style.corpus_mean_weight * corpus_mean
    user_part = style.user_mention_weight * scale.user_component(queries)
    short_text_part = style.short_text_weight * scale.short_text_component(queries - user_part)
    model_part = style.model_mean_weight * scale.sentence_mean + short_text_part
    corrected = queries - corpus_part - user_part - model_part
    cosines = _dot_products(table.vectors, corrected.astype(np.float32))
    centroid_cosines: Floats = np.add.reduceat(cosines, first_rows, axis=1)
    centroid_cosines /= np.array(table.vector_sum_norms, np.float32)

    # What an average passage lost is given back, so that the cosines stay on the model's scale.
    shifts = corpus_part @ corpus_mean + user_part @ scale.mean_vector + model_part @ scale.sentence_mean
    shifts -= style.vagueness_weight * scale.vagueness(queries)
    shifts += style.similarity_offset * scale.cosine_range
    shift: Floats = shifts.astype(np.float32)[:, None]
    return scale.similarity(cosines + shift), scale.similarity(centroid_cosines + shift)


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
    """`queries @ rows.T`, in blocks that fit the processor's cache and are too small for BLAS to start threads."""
    products = np.empty((len(queries), len(rows)), np.float32)
    in_blocks = len(rows) - len(rows) % _BLOCK_ROWS
    blocks = rows[:in_blocks].reshape(-1, _BLOCK_ROWS, rows.shape[1])
    by_block = queries @ blocks.swapaxes(1, 2)  # indexed by block, query and row
    products[:, :in_blocks] = by_block.swapaxes(0, 1).reshape(len(queries), in_blocks)
    products[:, in_blocks:] = queries @ rows[in_blocks:].T
    return products
