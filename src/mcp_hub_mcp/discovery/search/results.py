"""What a search of the catalog returns, and how much of it is worth showing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.trust.model import Server

PAGE_SIZE = 10
_MIN_NEAREST = 3

Phrases = tuple[str, ...]  # one need, in each of its wordings


@dataclass(frozen=True, slots=True)
class ServerHit:
    """A server that was found, and the names of those of its tools that fit the query."""

    server: Server
    matched_tools: tuple[str, ...] = ()
    fits: bool = True  # a weak match is shown only on request, or for want of a better one
    phrases: Phrases = ()  # those of the need that it comes nearest to


@dataclass(frozen=True)
class SearchResults:
    """The hits of one search, best first, and what they are evidence of."""

    hits: Sequence[ServerHit]
    notices: tuple[Message, ...] = ()
    is_unsure: bool = False  # the right server may well be among the weak hits, or be found by other words
    unmet_needs: tuple[Phrases, ...] = ()  # nothing meets them, in any of the catalog's main languages
    doubtful_needs: tuple[Phrases, ...] = ()  # nothing was found for them, but that proves little
    languages: tuple[str, ...] = ()  # the catalog's
    by_keywords: bool = False  # some or all servers were ranked without the model

    @cached_property
    def shortlist(self) -> Sequence[ServerHit]:
        """What to show when no limit is asked for: the hits that fit, and the nearest to each unmet need.

        An unsure search fills the page. It is always the start of `hits`, so the next page starts at its length.
        """
        page = self.hits[:PAGE_SIZE]
        if self.is_unsure:
            return page
        fitting = max((place for place, hit in enumerate(page, 1) if hit.fits), default=0)
        return page[: max(fitting + len(self.unmet_needs), 0 if fitting else _MIN_NEAREST)]

    @property
    def nearest_only(self) -> bool:
        """Whether no hit is known to fit, so that they are only the nearest."""
        return bool(self.hits) and not any(hit.fits for hit in self.shortlist)
