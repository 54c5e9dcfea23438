"""What a search of the catalog returns, and how much of it is worth showing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.trust.model import Server

PAGE_SIZE = 10
_MAX_NEAREST = 3


@dataclass(frozen=True, slots=True)
class ServerHit:
    """A server that was found, and the names of those of its tools that fit the query."""

    server: Server
    matched_tools: tuple[str, ...] = ()
    fits: bool = True  # a weak match is shown only on request, or for want of a better one


@dataclass(frozen=True)
class SearchResults:
    """The hits of one search, best first."""

    hits: Sequence[ServerHit]
    notices: tuple[Message, ...] = ()

    @cached_property
    def shortlist(self) -> Sequence[ServerHit]:
        """What to show when no limit is asked for: the hits that fit, up to a page, or else the nearest few.

        It is always the start of `hits`, so the next page starts at its length.
        """
        page = self.hits[:PAGE_SIZE]
        fitting_places = [place for place, hit in enumerate(page, 1) if hit.fits]
        return page[: max(fitting_places, default=_MAX_NEAREST)]

    @property
    def nearest_only(self) -> bool:
        """Whether nothing fits, so that the hits are only the least bad."""
        return bool(self.hits) and not any(hit.fits for hit in self.shortlist)
