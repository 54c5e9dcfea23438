"""What past choices say about a new query.

The queries that led people to a server are a second description of it, in its users' words. A new query is scored
against that description too, and the server's score moves towards the result, by no more than its number of choosers
allows. docs/usage.md gives the reasons, and benchmarks/learning.py measures the settings.
"""

import math
import time
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mcp_hub_mcp.discovery.search.similarity import typical_query, unit
from mcp_hub_mcp.search import Floats, terms_of

# learned score = _BASE_SCORE + _SIMILARITY_WEIGHT * similarity + share of words, on the scale of search/scoring.py
_BASE_SCORE = 0.3
_SIMILARITY_WEIGHT = 4
_LIFT_SHARE = 0.8  # of the way from a server's own score up to the learned one
_MAX_LIFT_PER_PERSON = 0.2
# If no listing fits a query, a loose similarity must not make one seem to. A server is then lifted only if its
# similarity, or its share of the query's words, is at least this.
_SIMILARITY_TO_MEET = 0.6

# A server that many people chose, but never for anything like this query, drops a little. Without that, those
# that nobody has chosen yet would lose to every lift.
_MAX_DROP = 0.25
_PEOPLE_FOR_FULL_DROP = 8
_SIMILARITY_FOR_FULL_DROP, _SIMILARITY_FOR_NO_DROP = 0.2, 0.45

# One person's words count for nothing: they could be an owner's, or private.
_MIN_PEOPLE_PER_TERM = 2
_MAX_TERMS_PER_SERVER = 200
# A term's IDF is taken as if there were this many more servers. Among only a few, no term would count as rare.
_UNSEEN_SERVERS = 20


class PastChoice(NamedTuple):
    """Someone asked for a server's install config after this query had shown it."""

    chooser: str
    chosen_at: float
    query: str
    vector: Floats | None


@dataclass(frozen=True, slots=True)
class Profile:
    """One server's choices, summed up. Amounts count people, each with a weight that halves as their choice ages."""

    as_of: float  # the time of the latest choice, at which the weights hold
    people: float
    mean_query: Floats | None
    terms: NDArray[np.int64]  # as hashes, which take a tenth of the memory
    people_by_term: Floats


def profile_of(choices: Sequence[PastChoice], half_life: float) -> Profile:
    """Each person counts once, weighted by the age of their latest choice. All their choices share that weight."""
    as_of = max((choice.chosen_at for choice in choices), default=0)
    by_chooser: defaultdict[str, list[PastChoice]] = defaultdict(list)
    for choice in choices:
        by_chooser[choice.chooser].append(choice)

    people = 0.0
    vectors, vector_weights = [], []
    users_of: defaultdict[str, list[float]] = defaultdict(list)  # the weight of each person who used a term
    for theirs in by_chooser.values():
        weight = 0.5 ** ((as_of - max(choice.chosen_at for choice in theirs)) / half_life)
        people += weight
        for term in {term for choice in theirs for term in terms_of(choice.query)}:
            users_of[term].append(weight)
        for choice in theirs:
            if choice.vector is not None:
                vectors.append(choice.vector)
                vector_weights.append(weight / len(theirs))

    shared = [(sum(users), term) for term, users in users_of.items() if len(users) >= _MIN_PEOPLE_PER_TERM]
    commonest = sorted(shared, reverse=True)[:_MAX_TERMS_PER_SERVER]
    return Profile(
        as_of,
        people,
        mean_query=np.average(vectors, 0, vector_weights).astype(np.float32) if vectors else None,
        terms=np.array([hash(term) for _, term in commonest], np.int64),
        people_by_term=np.array([amount for amount, _ in commonest], np.float32),
    )


class LearnedScorer:
    """The profiles of all chosen servers, as arrays with a row for each of `keys`. It never changes.

    `typical_text` is the model's vector for any text at all. Without a model it is None, and only words count.
    """

    def __init__(
        self, profiles: Mapping[Hashable, Profile], typical_text: Floats | None, half_life: float
    ) -> None:
        self.keys = list(profiles)
        rows = list(profiles.values())
        self._half_life = half_life
        self._as_of = np.array([row.as_of for row in rows])
        self._people = np.array([row.people for row in rows])
        self._query_directions = None if typical_text is None else _QueryDirections(rows, typical_text)

        # An inverted index: every (term, row, people), sorted by term.
        terms = np.concatenate([row.terms for row in rows])
        order = np.argsort(terms)
        self._terms = terms[order]
        self._term_rows = np.repeat(np.arange(len(rows)), [len(row.terms) for row in rows])[order]
        self._term_people = np.concatenate([row.people_by_term for row in rows])[order]

    def rescore(self, text: str, vector: Floats | None, scores: Floats, *, is_met: bool) -> Floats:
        """The servers' `scores` for a query, adjusted by past choices. `is_met` says that some listing fits it."""
        fading = 0.5 ** (np.maximum(time.time() - self._as_of, 0) / self._half_life)
        people = self._people * fading
        words = self._share_of_words(text, fading)
        max_lift = _MAX_LIFT_PER_PERSON * people
        if vector is None or self._query_directions is None:
            return np.asarray(scores + np.minimum(words, max_lift), np.float32)

        similarity = self._query_directions.similarity_to(vector)
        learned_scores = _BASE_SCORE + _SIMILARITY_WEIGHT * similarity + words
        lift = np.clip(_LIFT_SHARE * (learned_scores - scores), 0, max_lift)
        if not is_met:
            lift[np.maximum(similarity, words) < _SIMILARITY_TO_MEET] = 0
        dissimilarity = np.interp(similarity, (_SIMILARITY_FOR_FULL_DROP, _SIMILARITY_FOR_NO_DROP), (1, 0))
        dissimilarity[~self._query_directions.is_known] = 0
        drop = _MAX_DROP * dissimilarity * np.minimum(people / _PEOPLE_FOR_FULL_DROP, 1)
        return np.asarray(scores + lift - drop, np.float32)

    def _share_of_words(self, text: str, fading: NDArray[np.float64]) -> NDArray[np.float64]:
        """From 0 to 1 for each server: how much of the query, by IDF, many of its choosers also wrote."""
        shares = np.zeros(len(self.keys))
        total_idf = 0.0
        for term in set(terms_of(text)):
            start, end = (np.searchsorted(self._terms, hash(term), side) for side in ("left", "right"))
            rows = self._term_rows[start:end]
            people = self._term_people[start:end] * fading[rows]
            idf = math.log((len(self.keys) + _UNSEEN_SERVERS + 1) / (len(rows) + 0.5))
            shares[rows] += idf * people / (people + 1)
            total_idf += idf
        return shares / total_idf if total_idf else shares


class _QueryDirections:
    """The direction of each server's mean query, where its choices have vectors."""

    def __init__(self, profiles: Sequence[Profile], typical_text: Floats) -> None:
        self.is_known = np.array([profile.mean_query is not None for profile in profiles])
        known = [profile.mean_query for profile in profiles if profile.mean_query is not None]
        dimensions = len(typical_text)
        means = np.array(known, np.float32).reshape(len(known), dimensions)
        self._typical_query = typical_query(means, typical_text)
        self._directions = np.zeros((len(profiles), dimensions), np.float32)
        self._directions[self.is_known] = unit(means - self._typical_query)

    def similarity_to(self, query: Floats) -> Floats:
        # Not `@`: BLAS would start threads, which then spin and take a core from the model.
        return np.asarray(np.einsum("sd,d->s", self._directions, unit(query - self._typical_query)))
