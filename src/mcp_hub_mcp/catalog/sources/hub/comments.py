"""Translates a server's comments into its rating and its latest reviews."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from statistics import fmean
from typing import Any

from mcp_hub_mcp.catalog.model import Feedback, Rating, Review
from mcp_hub_mcp.catalog.sources.fields import read_time
from mcp_hub_mcp.catalog.sources.hub.records import Record, account_name
from mcp_hub_mcp.redaction import clean

_MAX_REVIEWS = 5
_MAX_REVIEWS_BY_ONE_PERSON = 2  # so that one person cannot push everyone else's reviews out
_REVIEW_CHARS = 400


def read_feedback(comments: list[Any], owner_id: int | None, secrets: Collection[str] = ()) -> Feedback:
    """`comments` are newest first. `secrets` are those of the server's listing, which people quote."""
    # The Hub keeps a deleted comment in the list, with its stars.
    kept = [comment for comment in comments if isinstance(comment, dict) and not comment.get("is_deleted")]
    by_others = [comment for comment in kept if not _is_by(comment, owner_id)]
    return Feedback(_rating(by_others), tuple(islice(_reviews(kept, owner_id, secrets), _MAX_REVIEWS)))


def _rating(comments: list[Record]) -> Rating | None:
    """The average of each person's latest stars, or None if nobody gave any."""
    latest: dict[str, float] = {}
    for comment in comments:
        if stars := _stars(comment):
            latest.setdefault(str(comment.get("user_id")), stars)
    return Rating(round(fmean(latest.values()), 2), len(latest)) if latest else None


def _reviews(comments: list[Record], owner_id: int | None, secrets: Collection[str]) -> Iterator[Review]:
    shown: Counter[str] = Counter()
    for comment in comments:
        person = str(comment.get("user_id"))
        if shown[person] == _MAX_REVIEWS_BY_ONE_PERSON:
            continue
        if text := clean(comment.get("content"), _REVIEW_CHARS, secrets=secrets):
            shown[person] += 1
            author = account_name(comment.get("user_nickname"))
            written_at = read_time(comment.get("created_at"))
            yield Review(author, text, _stars(comment), written_at, _is_by(comment, owner_id))


def _stars(comment: Record) -> float | None:
    """The Hub sends 0 where no star was chosen."""
    stars = comment.get("rating")
    return float(stars) if isinstance(stars, int | float) and 0 < stars <= 5 else None


def _is_by(comment: Record, user_id: int | None) -> bool:
    return user_id is not None and comment.get("user_id") == user_id
