"""Recognises a record that has not changed since it was translated, so that it is not translated again.

Finding a record's launches and secrets costs about a millisecond, and comparing it a twentieth of that. Nearly
every record in a refresh, and nearly every one read for a server's details, is as the snapshot has it. The records
themselves hold secrets, so each listing keeps only a digest of its own.
"""

from collections.abc import Iterable

from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.catalog.sources.hub.records import read_favorites_count, read_listing, record_digest
from mcp_hub_mcp.runtime.memo import memoizing


@memoizing()
def read_list(records: Iterable[object], known: Iterable[Listing], web_url: str = "") -> list[Listing]:
    """The listings of the records that can be read. One of `known` that is still right stays the same object."""
    by_id = {listing.id: listing for listing in known}
    listings = []
    for record in records:
        if not isinstance(record, dict) or type(record.get("id")) is not int:
            continue
        last = by_id.get(record["id"])
        if last and is_read_from(last, record):
            listings.append(last.with_favorites(read_favorites_count(record)))
        elif listing := read_listing(record, web_url):
            listings.append(listing)
    return listings


def is_read_from(listing: Listing, record: dict[str, object]) -> bool:
    """Whether `read_listing(record)` would give `listing`, apart from its favourite count."""
    return bool(listing.record_digest) and listing.record_digest == record_digest(record)
