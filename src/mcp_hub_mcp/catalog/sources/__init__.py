"""Where servers come from: the interface between the catalog and a source.

To add a source, subclass `CatalogSource` and add it to `CATALOG_SOURCES` in app.py. A source translates its
records into `Listing`s once, and masks their secrets as it does so: nothing above it cleans text again.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import cached_property
from typing import Protocol

from mcp_hub_mcp.catalog.model import Feedback, Listing
from mcp_hub_mcp.catalog.snapshot import Snapshot
from mcp_hub_mcp.errors import UpstreamError


class CatalogSource(ABC):
    """A list of servers, of which the catalog keeps a copy. Only `name`, `title` and `read` are required.

    Every method reports a failure of the source as an `UpstreamError`.
    """

    name: str  # for `Listing.source`, /ready and metrics: "hub"
    title: str  # for messages, after "the": "Hub"
    refresh_seconds: float = 3600  # the age at which a snapshot is read again
    publish_url: str = ""  # the page where people list a server of their own

    @abstractmethod
    def read(self, last: Snapshot | None) -> AsyncIterator[Snapshot]:
        """Yields a snapshot of the present state, given the last one.

        A long copy may yield incomplete snapshots first, and go on from one of them after a restart.
        """

    @cached_property  # like `origin`, so that a source can simply assign it
    def snapshot_key(self) -> str:
        """Identifies the snapshot on disk. It must include whatever changes the list: an address, a token."""
        return self.name

    @cached_property
    def origin(self) -> str:
        """Identifies the source in the history. Unlike `snapshot_key`, it is shown, and has no token in it."""
        return self.name

    async def check(self) -> None:
        """Raises unless the source still answers us. It stands in for a read, so it must be cheap."""
        return

    async def server_by_name(self, name: str) -> Listing | None:
        """A server that the first copy may not have reached yet, if the source can be asked for one."""
        return None

    @property
    def record_api(self) -> "RecordApi | None":
        """Set by the source whose servers have ids. An id does not name its source, so only one source can have ids."""
        return None

    @property
    def search_api(self) -> "SearchApi | None":
        """Set by a source whose own search can stand in for ours until its first snapshot has arrived."""
        return None


FeedbackReader = Callable[[Listing], Awaitable[Feedback]]
"""Holds a server's comments. It needs the listing to translate them: for the owner, and the secrets to hide."""


class RecordApi(Protocol):
    """Reads what a source knows about one server now, which may be newer and more than its list has."""

    async def server_by_id(self, server_id: int, known: Listing | None = None) -> Listing | None:
        """The server, whatever its status, or None if there is none. May raise `MalformedRecordError`.

        It may be `known` itself, if that is still right. Its favourite count is not to be relied on.
        """

    async def favorites_count(self, server_id: int) -> int | None: ...

    async def comments(self, server_id: int) -> FeedbackReader: ...

    async def check_list_access(self) -> None:
        """Raises `UpstreamRefusedError` if we may no longer read the list of servers."""


class SearchApi(Protocol):
    """A source's own search, by literal text."""

    @property
    def has_answered(self) -> bool:
        """Whether the source was reached, so that a search may work although its list is slow or failing."""

    async def servers_containing(self, keyword: str) -> list[Listing]:
        """The approved servers with `keyword` in their name, description or a tag."""


class MalformedRecordError(UpstreamError):
    """One server's record cannot be read. The source itself is not down."""
