"""Every row of the registry at one moment, already encoded, so that a request only picks rows and joins them."""

import json
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice

from mcp_hub_mcp.exports.registry.installing import Json
from mcp_hub_mcp.exports.registry.kiro import kiro_json
from mcp_hub_mcp.exports.registry.rows import NAMESPACE, registry_name, server_json, timestamp, withdrawn_json
from mcp_hub_mcp.trust.model import Server

Place = tuple[int, int]  # in the list: favourites and id. Unlike an offset, it outlives a change to the list

_OFFICIAL = "io.modelcontextprotocol.registry/official"


@dataclass(frozen=True, slots=True)
class Row:
    """One server, or the notice that it was withdrawn."""

    server: Server | None  # what it was made from; None for a withdrawn one
    place: Place
    version: str
    # When this process first had it as it is. The Hub's own date misses some edits, and all approvals.
    served_since: datetime
    server_json: bytes
    official: bytes
    for_kiro: bytes = b""

    @property
    def server_id(self) -> int:
        return self.place[1]

    @property
    def encoded(self) -> bytes:
        return b'{"server":%b,"_meta":%b}' % (self.server_json, self.official)


class Edition:
    """The rows, most favourited first. It is built off the event loop, and never changed afterwards."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._rows = sorted(rows, key=lambda row: _order(row.place))
        self.by_id: dict[int | None, Row] = {row.server_id: row for row in self._rows}
        self.by_name = {registry_name(row.server_id): row for row in self._rows}
        for_kiro = b",".join(b'{"server":%b}' % row.for_kiro for row in self._rows if row.for_kiro)
        self.kiro_document = b'{"servers":[%b]}' % for_kiro

    def named(self, text: str) -> Row | None:
        """The row that has this name, with or without its namespace."""
        return self.by_name.get(text) or self.by_name.get(f"{NAMESPACE}/{text}")

    def after(self, place: Place | None) -> Iterator[Row]:
        start = bisect_right(self._rows, _order(place), key=lambda row: _order(row.place)) if place else 0
        return islice(self._rows, start, None)

    def updated(
        self, servers: Sequence[Server], withdrawn_ids: Collection[int], site_url: str | None
    ) -> "Edition":
        """The edition that lists `servers`. Only the rows of those that have changed are made again."""
        now = datetime.now(UTC)
        before = {row.server_id: row for row in self._rows}
        rows = {it.id: _row(it, before.get(it.id), site_url, now) for it in servers if it.id is not None}
        for server_id in {*withdrawn_ids, *before} - rows.keys():
            last = before.get(server_id)
            rows[server_id] = last if last and last.server is None else _withdrawn_row(server_id, now)
        return Edition(rows.values())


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
    fields, for_kiro = server_json(server, site_url), kiro_json(server)
    encoded, encoded_for_kiro = _encoded(fields), _encoded(for_kiro) if for_kiro else b""
    if last and last.server_json == encoded:
        return replace(last, server=server, for_kiro=encoded_for_kiro)
    updated_at = now if last else server.updated_at or server.created_at or now
    official = _official("active", server.created_at or updated_at, updated_at)
    place = (max(0, server.favorites_count or 0), server.id or 0)
    return Row(server, place, fields["version"], now, encoded, official, encoded_for_kiro)


def _withdrawn_row(server_id: int, now: datetime) -> Row:
    fields = withdrawn_json(server_id)
    return Row(None, (0, server_id), fields["version"], now, _encoded(fields), _official("deleted", now, now))


def _official(status: str, published_at: datetime, updated_at: datetime) -> bytes:
    dates = {"publishedAt": timestamp(published_at), "updatedAt": timestamp(updated_at)}
    return _encoded({_OFFICIAL: {"status": status, **dates, "isLatest": True}})


def _encoded(fields: Json) -> bytes:
    # The Hub's JSON can spell half a character, which UTF-8 cannot.
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
