"""Every row of the registry at one moment. A row is written when it is first asked for, and kept encoded."""

import json
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from mcp_hub_mcp.exports.registry.installing import Json
from mcp_hub_mcp.exports.registry.kiro import kiro_json
from mcp_hub_mcp.exports.registry.rows import NAMESPACE, registry_name, server_json, timestamp, withdrawn_json
from mcp_hub_mcp.runtime.memo import memoizing
from mcp_hub_mcp.trust.model import Server

Place = tuple[int, int]  # in the list: favourites and id. Unlike an offset, it outlives a change to the list

_OFFICIAL = "io.modelcontextprotocol.registry/official"


class _Content(NamedTuple):
    """What takes time to write of a row: about half a millisecond."""

    version: str
    server_json: bytes
    for_kiro: bytes = b""


@dataclass(frozen=True)
class Row:
    """One server, or the notice that it was withdrawn."""

    server: Server | None  # what it is made from; None for a withdrawn one
    place: Place
    # When this process first had it as it is. The Hub's own date misses some edits, and all approvals.
    served_since: datetime
    updated_at: datetime
    site_url: str | None = None

    @property
    def server_id(self) -> int:
        return self.place[1]

    @property
    def is_written(self) -> bool:
        """If it is not, reading `content` or `encoded` takes too long for the event loop to do many."""
        return "encoded" in vars(self)

    @cached_property
    def content(self) -> _Content:
        if self.server is None:
            fields, for_kiro = withdrawn_json(self.server_id), None
        else:
            fields, for_kiro = server_json(self.server, self.site_url), kiro_json(self.server)
        return _Content(fields["version"], _encoded(fields), _encoded(for_kiro) if for_kiro else b"")

    @cached_property
    def encoded(self) -> bytes:
        published_at = (self.server and self.server.created_at) or self.updated_at
        official = _official("active" if self.server else "deleted", published_at, self.updated_at)
        return b'{"server":%b,"_meta":%b}' % (self.content.server_json, official)


class Edition:
    """The rows, most favourited first. It is built off the event loop, and never changed afterwards."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.rows = sorted(rows, key=lambda row: _order(row.place))
        self.by_id: dict[int | None, Row] = {row.server_id: row for row in self.rows}
        self.by_name = {registry_name(row.server_id): row for row in self.rows}

    @cached_property
    def kiro_document(self) -> bytes:
        """It needs every row written."""
        for_kiro = filter(None, (row.content.for_kiro for row in self.rows))
        return b'{"servers":[%b]}' % b",".join(b'{"server":%b}' % server for server in for_kiro)

    def named(self, text: str) -> Row | None:
        """The row that has this name, with or without its namespace."""
        return self.by_name.get(text) or self.by_name.get(f"{NAMESPACE}/{text}")

    def after(self, place: Place | None) -> Iterator[Row]:
        start = bisect_right(self.rows, _order(place), key=lambda row: _order(row.place)) if place else 0
        return islice(self.rows, start, None)

    def updated(
        self, servers: Sequence[Server], withdrawn_ids: Collection[int], site_url: str | None
    ) -> "Edition":
        """The edition that lists `servers`. Only the rows of those that have changed are made again."""
        now = datetime.now(UTC)
        before = {row.server_id: row for row in self.rows}
        rows = {it.id: _row(it, before.get(it.id), site_url, now) for it in servers if it.id is not None}
        for server_id in {*withdrawn_ids, *before} - rows.keys():
            last = before.get(server_id)
            rows[server_id] = last if last and last.server is None else Row(None, (0, server_id), now, now)
        return Edition(rows.values())


@memoizing()
def write_rows(rows: Iterable[Row]) -> list[bytes]:
    return [row.encoded for row in rows]


def page(rows: Sequence[Row], next_cursor: str = "") -> bytes:
    """The body of a list."""
    metadata = {"count": len(rows), "nextCursor": next_cursor} if next_cursor else {"count": len(rows)}
    return b'{"servers":[%b],"metadata":%b}' % (b",".join(row.encoded for row in rows), _encoded(metadata))


def _order(place: Place) -> tuple[int, int]:
    favorites, server_id = place
    return -favorites, server_id


def _row(server: Server, last: Row | None, site_url: str | None, now: datetime) -> Row:
    if last and last.server is server:
        return last
    updated_at = now if last else server.updated_at or server.created_at or now
    row = Row(server, (max(0, server.favorites_count or 0), server.id or 0), now, updated_at, site_url)
    if last and last.content.server_json == row.content.server_json:
        return replace(last, server=server)
    return row


def _official(status: str, published_at: datetime, updated_at: datetime) -> bytes:
    dates = {"publishedAt": timestamp(published_at), "updatedAt": timestamp(updated_at)}
    return _encoded({_OFFICIAL: {"status": status, **dates, "isLatest": True}})


def _encoded(fields: Json) -> bytes:
    # The Hub's JSON can spell half a character, which UTF-8 cannot.
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
