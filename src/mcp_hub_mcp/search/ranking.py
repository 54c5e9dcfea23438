"""A query, its ranking, and the step between them: filtering a table's scored entries and putting them in order."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Generic, Protocol, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.search.calibration import RELEVANT_SCORE, Floats, relevance_of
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
    rescorer: Rescorer | None = None


@dataclass(frozen=True, slots=True)
class Match(Generic[T]):
    """One entry in a ranking."""

    value: T
    relevance: float  # from 0 to 1
    fits: bool  # it is good enough to show by default. Those that fit come before all that do not
    passages: Mapping[int, float]  # the numbers of its best passages and their relevance, best first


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


def rank(
    table: PassageTable[T], query: Query[T], query_vectors: QueryVectors | None, style: Style
) -> Ranking[T]:
    """Ranks the table's entries. `query_vectors` are those of the query's text and then of each of its needs."""
    if not table.passage_count:
        return Ranking(())
    scores, *need_scores = score(table, (query.text, *query.needs), query_vectors, style)
    own_scores = scores.entries.copy()
    answer_threshold_of = partial(score_to_answer, table, query_vectors, style)
    if query.rescorer:
        vector = query_vectors.vectors[0] if query_vectors else None
        best = _filter_and_sort(table, scores, keep=None, limit=1)[:1].tolist()
        is_met = any(own_scores[slot] >= answer_threshold_of(slot) for slot in best)
        _rescore(table, scores, query.rescorer, query.text, vector, is_met=is_met)
    _boost(table, scores, query.boosts)
    exact_slots = [table.slots[key] for key in query.exact if key in table.slots]
    scores.entries[exact_slots] = _EXACT_SCORE
    scores.is_candidate[exact_slots] = True

    # The best entry for a need may be far down, so with needs the limit applies only afterwards.
    ranked = _filter_and_sort(table, scores, query.keep, limit=None if query.needs else query.limit)
    if not len(ranked):
        return Ranking(())
    needs_met = _needs_met(ranked, need_scores, answer_threshold_of)
    count_fitting = partial(
        _count_fitting, scores.entries, own_scores, answer_threshold_of, meets_a_need=bool(needs_met)
    )
    fitting_count = count_fitting(ranked)
    if needs_met:
        leaders = max(1, min(_LEADERS, fitting_count), len(exact_slots))
        goes_first = (np.arange(len(ranked)) < leaders) | np.isin(ranked, list(needs_met))
        ranked = np.concatenate([ranked[goes_first], ranked[~goes_first]])
        fitting_count = max(count_fitting(ranked), int(goes_first.sum()))
    ranked = ranked[: query.limit]

    # Copies, since the matches are made later, when the table may have changed.
    entries = list(table.entries)
    first_rows = np.array(table.first_rows, np.intp)

    def match_at(place: int) -> Match[T]:
        slot = int(ranked[place])
        entry = entries[slot]
        assert entry
        all_scores = [scores, *needs_met.get(slot, ())]
        return _match(entry, slot, first_rows[slot], all_scores, fits=place < fitting_count)

    return Ranking(Lazy(len(ranked), match_at))


def _rescore(
    table: PassageTable[T],
    scores: Scores,
    rescorer: Rescorer,
    text: str,
    vector: Floats | None,
    *,
    is_met: bool,
) -> None:
    """The rescorer may know entries that the table no longer has. What it says of those is dropped."""
    slots = np.array([table.slots.get(key, -1) for key in rescorer.keys], np.intp)
    before = scores.entries[slots]
    after = rescorer.rescore(text, vector, before, is_met=is_met)
    is_present = slots >= 0
    scores.entries[slots[is_present]] = after[is_present]
    scores.is_candidate[slots[is_present & (after > before)]] = True


def _boost(table: PassageTable[T], scores: Scores, boosts: Mapping[Hashable, float]) -> None:
    for key, boost in boosts.items():
        if (slot := table.slots.get(key)) is not None:
            scores.entries[slot] += boost
            scores.is_candidate[slot] = True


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


def _count_fitting(
    scores: Floats,
    own_scores: Floats,
    answer_threshold_of: Callable[[int], float],
    ranked: _Slots,
    *,
    meets_a_need: bool,
) -> int:
    """How many of `ranked`, from the top, are worth showing. `own_scores` are those before boosts and rescoring."""
    # The best score is taken before boosts. Otherwise, for the query "docker", a server with exactly that name
    # would score so high that all other Docker servers would count as weak matches.
    best_slot = int(ranked[own_scores[ranked].argmax()])
    best_score = float(own_scores[best_slot])
    if meets_a_need or best_score >= answer_threshold_of(best_slot):
        shares = np.where(np.arange(len(ranked)) < _EARLY_PLACES, _EARLY_SHARE_TO_FIT, _LATE_SHARE_TO_FIT)
        fits = scores[ranked] >= np.maximum(shares * best_score, _LOWEST_SCORE_TO_FIT)
    else:  # no text answers the query, but a name or the rescorer may
        fits = (scores[ranked] > own_scores[ranked]) & (scores[ranked] >= RELEVANT_SCORE)
    return int(np.flatnonzero(fits)[-1]) + 1 if fits.any() else 0


def _needs_met(
    ranked: _Slots, need_scores: Sequence[Scores], answer_threshold_of: Callable[[int], float]
) -> dict[int, list[Scores]]:
    """The slot of each need's best entry, if that answers it, with the scores of the needs that it meets."""
    needs_met: dict[int, list[Scores]] = {}
    for need in need_scores:
        slot = int(ranked[need.entries[ranked].round(3).argmax()])
        if need.entries[slot] >= answer_threshold_of(slot):
            needs_met.setdefault(slot, []).append(need)
    return needs_met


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
