"""The read routes of the MCP Registry, v0.1."""

import re
from bisect import bisect_right
from datetime import UTC, datetime
from http import HTTPStatus
from itertools import islice
from typing import Any
from urllib.parse import unquote

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from mock_hub.files import Record, load, records
from mock_hub.wire import Json, time_key

OFFICIAL = "io.modelcontextprotocol.registry/official"
# Entries loaded without dates count as old, so that a poll with `updated_since` sees only real changes.
LOADED_AT = "2025-10-01T00:00:00.000000Z"


class ProblemError(Exception):
    """A refusal, sent as application/problem+json."""

    def __init__(self, status: int, detail: str) -> None:
        self.body = {"title": HTTPStatus(status).phrase, "status": status, "detail": detail}
        self.status = status


class RegistryApi:
    """The registry's rows, one for each version of a server, and the routes that serve them."""

    def __init__(self, source: object) -> None:
        self.rows = load(source, _build, "a list of registry rows or of server.json objects")
        self._rows_when_sorted: list[Record] = []
        self._sorted_rows: list[Record] = []

    def routes(self) -> list[Route]:
        return [Route("/v0.1/{rest:path}", self._answer)]

    def publish(self, server_json: Record, status: str) -> None:
        row = _row(server_json, status, _now())
        earlier = self._versions(server_json["name"])
        if any(_key(other) == _key(row) for other in earlier):
            raise ValueError(f"{':'.join(_key(row))} is already published")
        for other in earlier:
            if _official(other).get("isLatest"):
                _official(other).update(isLatest=False, updatedAt=_now())
        self.rows.append(row)

    def set_status(self, name: str, version: str, status: str, message: str | None) -> None:
        row = next((row for row in self.rows if _key(row) == (name, version)), None)
        if row is None:
            raise KeyError(f"{name}:{version} is not published")
        official, now = _official(row), _now()
        official.pop("statusMessage", None)
        official.update(status=status, updatedAt=now, statusChangedAt=now)
        if message is not None:
            official["statusMessage"] = message

    async def _answer(self, request: Request) -> Response:
        # Split before decoding: the slash in a name must arrive as %2F, which the router cannot see.
        parts = [unquote(part) for part in request.scope["raw_path"].decode("latin-1").split("/")[2:]]
        try:
            match parts:
                case ["servers"]:
                    return Json(self._page(request))
                case ["servers", name, "versions"]:
                    rows = self._visible_versions(request, name)
                    return Json({"servers": rows, "metadata": {"count": len(rows)}})
                case ["servers", name, "versions", version]:
                    return Json(self._visible_versions(request, name, version)[0])
                case ["health"]:
                    return Json({"status": "ok"})
                case ["ping"]:
                    return Json({"pong": True})
                case _:
                    raise ProblemError(404, "Endpoint not found")
        except ProblemError as problem:
            return Json(problem.body, problem.status, media_type="application/problem+json")

    def _page(self, request: Request) -> Record:
        """One page of the list of servers, ordered by name and version."""
        query = request.query_params
        limit = query.get("limit", "30")
        if not re.fullmatch(r"[1-9][0-9]?|100", limit):
            raise ProblemError(422, "limit must be an integer from 1 to 100")
        since = _parse_since(query.get("updated_since"))
        deleted = _include_deleted(request, default=since is not None)
        if since is not None and not deleted:
            raise ProblemError(400, "include_deleted cannot be false with updated_since")
        search, version = query.get("search", "").lower(), query.get("version")
        name, _, after = query.get("cursor", "").partition(":")

        # Sorting for each page would make a walk quadratic. Lists of the same objects compare fast.
        if not name or self._rows_when_sorted != self.rows:
            self._rows_when_sorted = self.rows.copy()
            self._sorted_rows = sorted(self._rows_when_sorted, key=_key)
        start = bisect_right(self._sorted_rows, (name, after), key=_key) if name else 0
        matching = (
            row
            for row in self._sorted_rows[start:]
            if _matches(row, version, deleted)
            and search in _key(row)[0].lower()
            and (since is None or time_key(_official(row).get("updatedAt")) > since)
        )
        rows = list(islice(matching, int(limit)))
        # A full page always has a cursor, so the last page may be empty.
        cursor = {}
        if len(rows) == int(limit):
            cursor["nextCursor"] = ":".join(_key(rows[-1]))
        return {"servers": rows, "metadata": {**cursor, "count": len(rows)}}

    def _visible_versions(self, request: Request, name: str, version: str | None = None) -> list[Record]:
        """A server's versions that the request may see, newest first. Having none is a 404."""
        deleted = _include_deleted(request, default=False)
        rows = [row for row in reversed(self._versions(name)) if _matches(row, version, deleted)]
        if not rows:
            raise ProblemError(404, "Server not found")
        return rows

    def _versions(self, name: str) -> list[Record]:
        return [row for row in self.rows.copy() if _object(row, "server").get("name") == name]


def _build(value: Any) -> list[Record]:
    """Rows from a list of rows or of server.json objects. Of the latter, the last with a name is its latest."""
    if isinstance(value, dict):
        value = value["list_response"]["servers"] + value["server_json"]
    rows: list[Record] = []
    latest: dict[str, Record] = {}
    for given in records(value, "the top level"):
        if "server" in given and "_meta" in given:
            rows.append(given)
            continue
        server = given.get("server", given)
        rows.append(_row(server, "active", LOADED_AT))
        if server["name"] in latest:
            _official(latest[server["name"]])["isLatest"] = False
        latest[server["name"]] = rows[-1]
    return rows


def _row(server: Record, status: str, time: str) -> Record:
    official = {"status": status, "statusChangedAt": time, "publishedAt": time, "updatedAt": time}
    return {"server": server, "_meta": {OFFICIAL: {**official, "isLatest": True}}}


def _matches(row: Record, version: str | None, deleted: bool) -> bool:
    official = _official(row)
    if official.get("status") == "deleted" and not deleted:
        return False
    if version == "latest":
        return bool(official.get("isLatest"))
    return not version or _key(row)[1] == version


def _parse_since(given: str | None) -> float | None:
    if not given:
        return None
    rfc3339 = re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", given)
    if not rfc3339 or time_key(given) == float("-inf"):
        raise ProblemError(400, "updated_since must be an RFC 3339 time")
    return time_key(given)


def _include_deleted(request: Request, *, default: bool) -> bool:
    given = request.query_params.get("include_deleted")
    if given not in (None, "true", "false"):
        raise ProblemError(422, "include_deleted must be true or false")
    return default if given is None else given == "true"


def _object(parent: Record, name: str) -> Record:
    """A nested object, or an empty one where a test has put junk."""
    value = parent.get(name)
    return value if isinstance(value, dict) else {}


def _official(row: Record) -> Record:
    """The registry's own metadata of a row: its status and dates."""
    return _object(_object(row, "_meta"), OFFICIAL)


def _key(row: Record) -> tuple[str, str]:
    """A row's name and version."""
    server = _object(row, "server")
    return str(server.get("name")), str(server.get("version"))


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
