"""Groups the queries that found nothing by what they mean."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from mcp_hub_mcp.discovery.search.similarity import typical_query, unit
from mcp_hub_mcp.discovery.usage.reads import UnmetNeed
from mcp_hub_mcp.search import Embedder, Floats, terms_of

# The similarity at which a query joins a group. On made-up needs in four languages, it brought together two thirds
# of the pairs that belong together, and one pair in ten that it brought together did not.
_SAME_NEED = 0.38


@dataclass(frozen=True, slots=True)
class NeedGroup:
    """One need, in all its wordings, the most frequent first."""

    wordings: Sequence[UnmetNeed]

    @property
    def searches(self) -> int:
        return sum(wording.searches for wording in self.wordings)

    @property
    def last_searched_at(self) -> float:
        return max(wording.last_searched_at for wording in self.wordings)


async def group_by_meaning(needs: Sequence[UnmetNeed], embedder: Embedder) -> list[NeedGroup] | None:
    """The groups, the largest first, or None if there is no model. `needs` come the most frequent first."""
    await embedder.until("ready", "failed", "off")
    vectors = []
    for need in needs:
        answer = await embedder.embed([need.query])
        if answer is None:
            return None
        vectors.append(answer[0])
    matrix = np.array(vectors)
    assert embedder.scale
    directions = unit(matrix - typical_query(matrix, embedder.scale.mean_vector))
    return _grouped(needs, _cluster(directions))


def group_by_words(needs: Sequence[UnmetNeed]) -> list[NeedGroup]:
    """The groups of queries that have the same keywords, the largest first."""
    return _grouped(needs, [frozenset(terms_of(need.query)) or need.query for need in needs])


def _cluster(directions: Floats) -> list[int]:
    """A group's number for each unit vector. Each joins the nearest group if that is near enough, or starts one."""
    sums, centres = np.zeros_like(directions), np.zeros_like(directions)
    numbers, count = [], 0
    for direction in directions:
        cosines = centres[:count] @ direction
        number = int(cosines.argmax()) if count and cosines.max() >= _SAME_NEED else count
        sums[number] += direction
        centres[number] = unit(sums[number])
        numbers.append(number)
        count = max(count, number + 1)
    return numbers


def _grouped(needs: Sequence[UnmetNeed], labels: Sequence[Hashable]) -> list[NeedGroup]:
    members = defaultdict(list)
    for need, label in zip(needs, labels, strict=True):
        members[label].append(need)
    return sorted(map(NeedGroup, members.values()), key=lambda group: -group.searches)
