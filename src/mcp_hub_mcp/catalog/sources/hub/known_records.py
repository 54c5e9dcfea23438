"""Remembers how the records of the Hub's list were translated, so that an unchanged one is not translated again.

Finding a record's launches and secrets costs about a millisecond, and comparing it a twentieth of that. Nearly
every record in a refresh, and nearly every one read for a server's details, is as the last list had it.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import replace

from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.catalog.sources.hub.records import read_favorites_count, read_listing


class KnownRecords:
    """The approved listings of the latest list, by a digest of their records.

    The records themselves hold secrets, so they are not kept.
    """

    def __init__(self, web_url: str = "") -> None:
        self._web_url = web_url
        self._listings: dict[bytes, Listing] = {}

    def read_list(self, records: Iterable[object]) -> list[Listing]:
        """The listings of the records that can be read. They replace those known so far."""
        listings = []
        by_digest = {}
        for record in records:
            digest = _digest(record)
            listing = self._lookup(record, digest) or read_listing(record, self._web_url)
            if listing is None:
                continue
            listings.append(listing)
            if digest and listing.approved:
                by_digest[digest] = listing
        self._listings = by_digest
        return listings

    def find(self, record: object) -> Listing | None:
        """What `read_listing(record)` would give, if the latest list had this record."""
        return self._lookup(record, _digest(record))

    def _lookup(self, record: object, digest: bytes | None) -> Listing | None:
        listing = self._listings.get(digest) if digest else None
        if listing is None or not isinstance(record, dict):
            return None
        return replace(listing, favorites_count=read_favorites_count(record))


def _digest(record: object) -> bytes | None:
    """Identifies a record, apart from what differs between the Hub's routes: favourites and the order of tags."""
    if not isinstance(record, dict):
        return None
    comparable = record | {"favorites_count": None}
    try:
        if isinstance(record.get("tags"), list):
            comparable["tags"] = sorted(record["tags"], key=repr)
        return hashlib.sha256(json.dumps(comparable).encode()).digest()
    except RecursionError:
        return None
