"""Reads a query's phrases: what it asks for, put as an entry would put it, perhaps in several languages.

A request may share no word with its answer, but a phrase should. So for a phrase, words weigh more in the ranking,
and their absence is evidence that nothing meets the need.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from mcp_hub_mcp.search.calibration import Floats
from mcp_hub_mcp.search.scoring import QueryVectors, Scores
from mcp_hub_mcp.text import language_of

# An entry meets a need if it has this share of a phrase's words, by their rarity. It needs fewer the nearer it is in
# meaning. Meaning alone says little: a catalog has something that is near almost any phrase.
_COVERAGE_TO_MEET = 0.3
_USUAL_SIMILARITY = 1.4  # at which meaning counts neither for an entry nor against it
_SIMILARITY_PER_COVERAGE = 3

# The similarity from which two phrases are one need. Within a language, different needs come nearer each other.
_TRANSLATION = 0.25
_REWORDING = 0.7
_SAME_PLACE_BONUS = 0.1


@dataclass(frozen=True, slots=True)
class Need:
    """One thing that is asked for, and how well each entry answers it."""

    phrases: tuple[str, ...]
    phrase_scores: Sequence[Scores]
    scores: Floats  # by slot
    margins: Floats  # by slot, on the scale of scores: from 0 up, the entry meets the need


def needs_in(phrases: Sequence[str], scores: Sequence[Scores], vectors: QueryVectors | None) -> list[Need]:
    """The distinct needs, in the order of their first phrases. `scores` and `vectors` are those of the phrases."""
    needs = []
    for group in _same_needs(phrases, vectors):
        own = [scores[number] for number in group]
        # Meaning crosses languages, so every phrase has a say. Words match only in the entry's own language.
        similarity = np.mean([it.similarity for it in own], axis=0)
        coverage = np.max([it.coverage for it in own], axis=0)
        nearness = np.where(own[0].has_vector, similarity - _USUAL_SIMILARITY, 0)
        margins = nearness + _SIMILARITY_PER_COVERAGE * (coverage - _COVERAGE_TO_MEET)
        needs.append(Need(tuple(phrases[number] for number in group), own, similarity + coverage, margins))
    return needs


def _same_needs(phrases: Sequence[str], vectors: QueryVectors | None) -> list[list[int]]:
    """The phrases' numbers in groups. The most alike are joined first, and a translation joins only one need."""
    languages = [language_of(phrase) for phrase in phrases]
    similarities = _similarities(languages, vectors)
    groups = [[number] for number in range(len(phrases))]  # by phrase
    for first, second in sorted(combinations(range(len(phrases)), 2), key=lambda pair: -similarities[pair]):
        one, other = groups[first], groups[second]
        shares_a_language = {languages[number] for number in one} & {languages[number] for number in other}
        is_same = similarities[first, second] >= (_REWORDING if shares_a_language else _TRANSLATION)
        if is_same and one is not other:
            joined = sorted(one + other)
            for number in joined:
                groups[number] = joined
    return [group for number, group in enumerate(groups) if group[0] == number]


def _similarities(languages: Sequence[str], vectors: QueryVectors | None) -> Floats:
    """Of each phrase to each other: about 0.1 if they are unrelated, and 0.6 for a translation."""
    # The second phrase in one language tends to translate the second in another. Without a model, that is all we know.
    places = np.array([languages[:number].count(language) for number, language in enumerate(languages)])
    same_place = np.asarray(places[:, None] == places, np.float32)
    if vectors is None:
        return same_place
    directions = vectors.vectors - vectors.scale.mean_vector
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return np.asarray(directions @ directions.T + _SAME_PLACE_BONUS * same_place, np.float32)
