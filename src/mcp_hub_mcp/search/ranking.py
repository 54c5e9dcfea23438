"""A query, its ranking, and the step between them: filtering a table's scored entries and putting them in order."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Generic, Protocol, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.search.calibration import RELEVANT_SCORE, Floats, relevance_of
from mcp_hub_mcp.search.phrases import Need, needs_in
from mcp_hub_mcp.search.scoring import QueryVectors, Scores, Style, score, score_to_answer
from mcp_hub_mcp.search.table import Entry, PassageTable

T = TypeVar("T")
_Slots = NDArray[np.intp]

_EXACT_SCORE = 100  # more than any text can score
_LEADERS = 2  # at most this many of the best entries for the whole query stay ahead of the best for each need
_MAX_PASSAGES = 10  # in one match
# If the best entry answers the query, another one fits when it has a certain share of the best's score: 65% in the
# first five places, and 97% after them, where the right entry seldom is.
_EARLY_PLACES = 5
_EARLY_SHARE_TO_FIT = 0.65
_LATE_SHARE_TO_FIT = 0.97
_LOWEST_SCORE_TO_FIT = 1
_MARGIN_TO_BE_SURE = 0.4  # in a terse catalog, an entry that answers by less is wrong more often than not
_DEMOTION = 0.1  # the share of its score by which a demoted entry must lead to stay ahead
# With phrases:
_REQUEST_SHARE = 0.25  # of a score. The rest is that of the need which the entry comes nearest to
_SHARE_TO_FIT_A_NEED = 0.7  # of the best score for that need


class Rescorer(Protocol):
    """Adjusts the scores of some entries, such as those that people chose before. It is called in a worker thread."""

    @property
    def keys(self) -> Sequence[Hashable]: ...

    def rescore(self, text: str, vector: Floats | None, scores: Floats, *, is_met: bool) -> Floats:
        """New scores for the entries of `keys`, given a query and their `scores` for it.

        `is_met` says whether any entry at all answers the query as it is.
        """


@dataclass(frozen=True, slots=True)
class Query(Generic[T]):
    """What to search for, among entries whose values are of type `T`."""

    text: str
    keep: Callable[[T], bool] | None = None  # a filter on the values, called in a worker thread
    limit: int | None = None  # the most matches to return; `keep` is asked only until there are enough
    exact: Sequence[Hashable] = ()  # the keys of entries that the text names: they come first
    boosts: Mapping[Hashable, float] = field(default_factory=dict)  # added to scores, by key; 1 is strong
    wordings: Sequence[str] = ()  # if given, the query's vector is the mean of theirs, in place of the text's
    needs: Sequence[str] = ()  # separate things that the text asks for; the best for each goes near the top
    phrases: Sequence[str] = ()  # what the text asks for, in an entry's words: see phrases.py
    demoted: Sequence[Hashable] = ()  # the keys of entries that come after their near equals
    rescorer: Rescorer | None = None


@dataclass(frozen=True, slots=True)
class Match(Generic[T]):
    """One entry in a ranking."""

    value: T
    relevance: float  # from 0 to 1
    fits: bool  # it is good enough to show by default. Those that fit come before all that do not
    passages: Mapping[int, float]  # the numbers of its best passages and their relevance, best first
    phrases: tuple[str, ...] = ()  # those of the need that it comes nearest to


class Lazy(Sequence[T]):
    """A sequence whose items are made as they are read.

    A ranking may hold the whole corpus, of which a caller reads one page.
    """

    def __init__(self, size: int, make: Callable[[int], T]) -> None:
        self._places = range(size)
        self._make = make

    def __len__(self) -> int:
        return len(self._places)

    @overload
    def __getitem__(self, place: int) -> T: ...
    @overload
    def __getitem__(self, place: slice) -> list[T]: ...
    def __getitem__(self, place: int | slice) -> T | list[T]:
        if isinstance(place, slice):
            return [self._make(each) for each in self._places[place]]
        return self._make(self._places[place])


@dataclass(frozen=True, slots=True)
class Ranking(Generic[T]):
    """The result of a search."""

    matches: Sequence[Match[T]]  # best first; later changes to the index leave it as it is
    notice: Message | None = None  # tells the user when some or all of it was ranked by keywords only
    is_sure: bool = False  # the best match is named, answers clearly, has no rival, or meets a phrase
    unmet: tuple[tuple[str, ...], ...] = ()  # the phrases of each need that no entry meets


def rank(
    table: PassageTable[T], query: Query[T], query_vectors: QueryVectors | None, style: Style
) -> Ranking[T]:
    """Ranks the table's entries. `query_vectors` are those of the query's text, its needs and its phrases."""
    if not table.passage_count:
        return Ranking(())
    if not query.phrases:
        return _Ranker(table, query, query_vectors, style).by_request()
    style = replace(style, corpus_mean_weight=style.corpus_mean_weight_with_phrases)
    return _Ranker(table, query, query_vectors, style).by_phrases()


class _Ranker(Generic[T]):
    """One query's scores, on their way to a ranking."""

    def __init__(
        self, table: PassageTable[T], query: Query[T], vectors: QueryVectors | None, style: Style
    ) -> None:
        self._table, self._query, self._vectors, self._style = table, query, vectors, style
        self._scores, *others = score(table, (query.text, *query.needs, *query.phrases), vectors, style)
        self._need_scores, self._phrase_scores = others[: len(query.needs)], others[len(query.needs) :]
        self._exact = self._slots_of(query.exact)
        self._demoted = self._slots_of(query.demoted)

    def by_request(self) -> Ranking[T]:
        """The order when there is only the request to go by."""
        query, scores = self._query, self._scores.entries
        own_scores = scores.copy()
        if query.rescorer:
            best = _filter_and_sort(self._table, self._scores, keep=None, limit=1)[:1].tolist()
            self._rescore(is_met=any(own_scores[slot] >= self._score_to_answer(slot) for slot in best))
        self._boost()
        # The best entry for a need may be far down, so with needs the limit applies only afterwards.
        ranked = self._sorted(limit=None if query.needs else query.limit)
        if not len(ranked):
            return Ranking(())

        needs_met = self._needs_met(ranked)
        fitting_count = self._count_fitting(ranked, own_scores, meets_a_need=bool(needs_met))
        if needs_met:
            leaders = max(1, min(_LEADERS, fitting_count), len(self._exact))
            goes_first = (np.arange(len(ranked)) < leaders) | np.isin(ranked, list(needs_met))
            ranked = np.concatenate([ranked[goes_first], ranked[~goes_first]])
            fitting_count = max(
                self._count_fitting(ranked, own_scores, meets_a_need=True), int(goes_first.sum())
            )
        first = int(ranked[0])
        is_sure = scores[first] >= self._score_to_answer(first) + _MARGIN_TO_BE_SURE
        is_sure |= first in self._slots_of(query.boosts)
        # By keywords alone, having no rival proves little: one in other words would not be seen.
        is_sure |= fitting_count == 1 and self._scores.has_vector[first]
        matches = self._matches(ranked, fitting_count, needs_met)
        return Ranking(matches, is_sure=bool(is_sure and fitting_count))

    def by_phrases(self) -> Ranking[T]:
        """The order when phrases say what is needed. Each need's best entry goes before any second best."""
        needs, scores_by_need, margins_by_need = self._score_needs()
        ranked = self._sorted(limit=None)
        if not len(ranked):
            return Ranking((), unmet=tuple(need.phrases for need in needs))

        implied_needs_met = self._needs_met(ranked)
        leads = np.isin(ranked, [*self._exact, *implied_needs_met])
        fits = leads | np.isin(ranked, self._slots_of(self._query.boosts))
        unmet = []
        for need, scores, margins in zip(needs, scores_by_need, margins_by_need, strict=True):
            meets = margins[ranked] >= 0
            standing = self._after_demotion(scores)[ranked].round(3)
            if meets.any():
                standing[~meets] = -np.inf
            else:
                unmet.append(need.phrases)
            best = int(standing.argmax())
            leads[best] = True
            fits |= meets & (scores[ranked] >= _SHARE_TO_FIT_A_NEED * scores[ranked[best]])
        if fits.any():
            leads[fits.argmax()] = True  # the best overall, which a name may have lifted
        # Those that fit come first. Among them, and among the others, the leaders do.
        ranked = ranked[np.lexsort((~leads, ~fits))]
        matches = self._matches(ranked, int(fits.sum()), implied_needs_met, needs)
        return Ranking(matches, is_sure=bool(fits.any()), unmet=tuple(unmet))

    def _score_needs(self) -> tuple[list[Need], Floats, Floats]:
        """The phrases' needs, and for each a line of scores and one of margins. An entry's score becomes its best."""
        phrases, overall = self._query.phrases, self._scores
        vectors = self._vectors and replace(self._vectors, vectors=self._vectors.vectors[-len(phrases) :])
        needs = needs_in(phrases, self._phrase_scores, vectors)
        scores = _REQUEST_SHARE * (overall.similarity + overall.coverage)
        scores = scores + (1 - _REQUEST_SHARE) * np.array([need.scores for need in needs])
        margins = np.array([need.margins for need in needs])
        overall.entries[:] = own_scores = scores.max(axis=0)
        overall.is_candidate[:] |= np.any([it.is_candidate for it in self._phrase_scores], axis=0)

        self._rescore(is_met=bool((margins[:, overall.is_candidate] >= 0).any()))
        scores += overall.entries - own_scores
        self._boost()
        # A name or past choices speak for the request as a whole, so they can meet only its one need.
        if len(needs) == 1:
            margins += np.maximum(overall.entries - own_scores, 0)
        return needs, scores, margins

    def _slots_of(self, keys: Iterable[Hashable]) -> list[int]:
        return [self._table.slots[key] for key in keys if key in self._table.slots]

    def _score_to_answer(self, slot: int) -> float:
        return score_to_answer(self._table, self._vectors, self._style, slot)

    def _rescore(self, *, is_met: bool) -> None:
        """The rescorer may know entries that the table no longer has. What it says of those is dropped."""
        if not (rescorer := self._query.rescorer):
            return
        vector = self._vectors.vectors[0] if self._vectors else None
        slots = np.array([self._table.slots.get(key, -1) for key in rescorer.keys], np.intp)
        before = self._scores.entries[slots]
        after = rescorer.rescore(self._query.text, vector, before, is_met=is_met)
        is_present = slots >= 0
        self._scores.entries[slots[is_present]] = after[is_present]
        self._scores.is_candidate[slots[is_present & (after > before)]] = True

    def _boost(self) -> None:
        for key, boost in self._query.boosts.items():
            if (slot := self._table.slots.get(key)) is not None:
                self._scores.entries[slot] += boost
                self._scores.is_candidate[slot] = True
        self._scores.entries[self._exact] = _EXACT_SCORE
        self._scores.is_candidate[self._exact] = True

    def _after_demotion(self, scores: Floats) -> Floats:
        """The scores to order by. Whether an entry fits is judged on the others."""
        lowered = scores.copy()
        lowered[self._demoted] -= _DEMOTION * np.abs(scores[self._demoted])
        return lowered

    def _sorted(self, limit: int | None) -> _Slots:
        scores = replace(self._scores, entries=self._after_demotion(self._scores.entries))
        return _filter_and_sort(self._table, scores, self._query.keep, limit)

    def _count_fitting(self, ranked: _Slots, own_scores: Floats, *, meets_a_need: bool) -> int:
        """How many of `ranked`, from the top, are worth showing. `own_scores` are from before boosts and rescoring."""
        scores = self._scores.entries[ranked]
        # The best score is taken before boosts. Otherwise, for the query "docker", a server with exactly that name
        # would score so high that all other Docker servers would count as weak matches.
        best_slot = int(ranked[own_scores[ranked].argmax()])
        best_score = float(own_scores[best_slot])
        if meets_a_need or best_score >= self._score_to_answer(best_slot):
            shares = np.where(np.arange(len(ranked)) < _EARLY_PLACES, _EARLY_SHARE_TO_FIT, _LATE_SHARE_TO_FIT)
            fits = scores >= np.maximum(shares * best_score, _LOWEST_SCORE_TO_FIT)
        else:  # no text answers the query, but a name or the rescorer may
            fits = (scores > own_scores[ranked]) & (scores >= RELEVANT_SCORE)
        return int(np.flatnonzero(fits)[-1]) + 1 if fits.any() else 0

    def _needs_met(self, ranked: _Slots) -> dict[int, list[Scores]]:
        """The slot of the best entry for each of `Query.needs`, if that answers it, with those needs' scores."""
        needs_met: dict[int, list[Scores]] = {}
        for need in self._need_scores:
            slot = int(ranked[self._after_demotion(need.entries)[ranked].round(3).argmax()])
            if need.entries[slot] >= self._score_to_answer(slot):
                needs_met.setdefault(slot, []).append(need)
        return needs_met

    def _matches(
        self,
        ranked: _Slots,
        fitting_count: int,
        needs_met: Mapping[int, Sequence[Scores]],
        needs: Sequence[Need] = (),
    ) -> Sequence[Match[T]]:
        # Copies, since the matches are made later, when the table may have changed.
        entries = list(self._table.entries)
        first_rows = np.array(self._table.first_rows, np.intp)
        ranked = ranked[: self._query.limit]

        def match_at(place: int) -> Match[T]:
            slot = int(ranked[place])
            entry = entries[slot]
            assert entry
            need = max(needs, key=lambda need: need.scores[slot], default=None)
            all_scores = [self._scores, *needs_met.get(slot, ()), *(need.phrase_scores if need else ())]
            match = _match(entry, slot, first_rows[slot], all_scores, fits=place < fitting_count)
            return replace(match, phrases=need.phrases) if need else match

        return Lazy(len(ranked), match_at)


def _filter_and_sort(
    table: PassageTable[T], scores: Scores, keep: Callable[[T], bool] | None, limit: int | None
) -> _Slots:
    """The candidates that `keep` accepts, best first. With a `limit`, those after it may be left out."""
    orders = np.array(table.orders, np.int64)
    if keep is None:
        return _best_first(scores, orders, limit)
    if limit is None:
        # Every entry must be asked about, which is quickest in the order of their slots.
        is_kept = [entry is not None and keep(entry.value) for entry in table.entries]
        scores.is_candidate[:] &= np.array(is_kept, np.bool_)
        return _best_first(scores, orders, None)
    ranked = _best_first(scores, orders, None).tolist()
    kept = (slot for slot in ranked if (entry := table.entries[slot]) and keep(entry.value))
    return np.fromiter(islice(kept, limit), np.intp)


def _best_first(scores: Scores, orders: NDArray[np.int64], limit: int | None) -> _Slots:
    """The candidates by falling score, and then by `Entry.order`."""
    slots = np.flatnonzero(scores.is_candidate)
    # Rounded, since the last bits of a dot product depend on where its row lies in memory.
    sort_keys = np.rint(scores.entries[slots] * -1000).astype(np.int64)
    if limit is not None and limit < len(slots):  # sorting them all would take as long as the cosines
        near_top = sort_keys <= np.partition(sort_keys, limit)[limit]
        slots, sort_keys = slots[near_top], sort_keys[near_top]
    return slots[np.lexsort((orders[slots], sort_keys))]


def _match(
    entry: Entry[T], slot: int, first_row: int, all_scores: Sequence[Scores], *, fits: bool
) -> Match[T]:
    """The match for an entry. It and each of its passages take their best of `all_scores`."""
    rows = slice(first_row, first_row + len(entry.passages))
    passage_scores = np.max([scores.passages[rows] for scores in all_scores], axis=0)
    best_numbers = np.argsort(-passage_scores, kind="stable")[:_MAX_PASSAGES].tolist()
    return Match(
        entry.value,
        relevance=relevance_of(max(float(scores.entries[slot]) for scores in all_scores)),
        fits=fits,
        passages={number: relevance_of(float(passage_scores[number])) for number in best_numbers},
    )
