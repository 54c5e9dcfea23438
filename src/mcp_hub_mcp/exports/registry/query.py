"""The parameters of a request to the registry."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.exports.registry.edition import Place, Row

_DEFAULT_LIMIT, _MAX_LIMIT = 30, 100
_MAX_SEARCH_CHARS = 300
_CURSOR = re.compile(r"([0-9]{1,20})_(-?[0-9]{1,20})")


@dataclass(frozen=True, slots=True)
class RowQuery:
    """Which rows are wanted."""

    limit: int
    after: Place | None  # from the cursor: the last row of the page before
    search: str
    version: str
    updated_since: datetime | None
    include_deleted: bool

    @classmethod
    def read(cls, parameters: Mapping[str, str]) -> Self:
        """May raise `CallerError`. An empty parameter counts as absent, and unknown ones are ignored."""
        search = parameters.get("search", "").strip()
        if len(search) > _MAX_SEARCH_CHARS:
            raise CallerError("export.search_too_long", limit=_MAX_SEARCH_CHARS)
        updated_since = _time(parameters.get("updated_since", ""))
        return cls(
            limit=_limit(parameters.get("limit", "")),
            after=_place(parameters.get("cursor", "")),
            search=search,
            version=parameters.get("version") or "latest",
            updated_since=updated_since,
            # Whoever asks what has changed keeps a copy, and must learn what to drop from it.
            include_deleted=bool(updated_since) or parameters.get("include_deleted", "").lower() == "true",
        )

    def wants(self, row: Row) -> bool:
        return (
            (row.server is not None or self.include_deleted)
            and (self.version == "latest" or self.version == row.content.version)
            and (self.updated_since is None or row.served_since >= self.updated_since)
        )


def cursor_after(row: Row) -> str:
    """The cursor of the page after `row`. It has only characters that are safe in a URL, as VS Code sends it raw."""
    favorites, server_id = row.place
    return f"{favorites}_{server_id}"


def _place(cursor: str) -> Place | None:
    if not cursor:
        return None
    if parts := _CURSOR.fullmatch(cursor):
        return int(parts[1]), int(parts[2])
    raise CallerError("export.bad_cursor")


def _limit(text: str) -> int:
    if not text:
        return _DEFAULT_LIMIT
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise CallerError("export.bad_limit", limit=_MAX_LIMIT)
    return min(int(text), _MAX_LIMIT)


def _time(text: str) -> datetime | None:
    if not text:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise CallerError("export.bad_updated_since") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
