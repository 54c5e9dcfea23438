"""The Hub's public read routes. What looks like a bug here is the real Hub's behaviour."""

from collections import Counter
from collections.abc import Awaitable, Callable

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.routing import Route

from mock_hub.files import Record
from mock_hub.state import State
from mock_hub.wire import Json, ilike, limit_offset, path_id, query_int, search_body, time_key


class HubApi:
    """The handlers of the Hub's routes. Tests edit the tables from another thread, so each loop runs over a copy."""

    def __init__(self, state: State, delay_for_rows: Callable[[Request, int], Awaitable[None]]) -> None:
        self._state = state
        self._delay_for_rows = delay_for_rows

    def routes(self) -> list[Route]:
        servers, comments = "/api/v1/mcp-servers", "/api/v1/comments/mcp-servers"
        routes = [
            Route(f"{servers}/", self._list),
            Route(f"{servers}/search", self._search, methods=["POST"]),
            Route(f"{servers}/top-users", self._top_users),
            Route(f"{servers}/tags/popular", self._popular_tags),
            Route(f"{servers}/user/{{username}}", self._servers_of_user),
            Route(f"{servers}/{{id}}", self._detail),
            Route(f"{servers}/{{id}}/favorites/count", self._favorite_count),
            Route(f"{comments}/{{id}}/comments", self._comments),
            Route(f"{comments}/{{id}}/count", self._comment_count),
            Route("/health", self._health),
        ]
        for route in routes:
            # Starlette adds HEAD to every GET route; FastAPI does not.
            route.methods = (route.methods or set()) - {"HEAD"}
        return routes

    async def _list(self, request: Request) -> Json:
        query = request.query_params
        limit, offset = query_int(request, "limit", 20), query_int(request, "offset", 0)
        sort, descending = query.get("sort", "favorites"), query.get("order", "desc") == "desc"
        if sort not in ("favorites", "created_at"):
            descending = True
        favorites = self._favorite_counts()
        found = self._with_status(query.get("status", "approved"))
        if category := query.get("category"):
            found = {key: server for key, server in found.items() if server.get("category") == category}

        def sort_key(key: int) -> tuple[float, float, int]:
            # No favourites is NULL to the Hub's outer join, and NULL sorts above every number.
            stars = (favorites[key] or float("inf")) if sort == "favorites" else 0
            # PostgreSQL's top-N sort leaves ties in an order that depends on N.
            return stars, time_key(found[key].get("created_at")), hash((key, limit + offset))

        keys = sorted(found, key=sort_key, reverse=descending)
        if limit:
            keys = limit_offset(keys, limit, offset)
        await self._delay_for_rows(request, len(keys))
        return Json([self._present(found[key], favorites[key]) for key in keys])

    async def _detail(self, request: Request) -> Json:
        server = self._state.servers.get(path_id(request))
        if server is None:
            raise HTTPException(404, "MCP Server not found")
        await self._delay_for_rows(request, 1)
        return Json(self._present(server))

    async def _search(self, request: Request) -> Json:
        body = await search_body(request)
        pattern = ilike(body["keyword"])
        found = [
            server
            for server in self._with_status(body.get("status", "approved")).values()
            if any(pattern.match(text.lower()) for text in _searched_texts(server))
        ]
        await self._delay_for_rows(request, len(found))
        servers = [self._present(server) for server in _newest(found)]
        return Json({"mcp_servers": servers, "total_count": len(found)})

    async def _servers_of_user(self, request: Request) -> Json:
        username = request.path_params["username"]
        owners = [key for key, user in self._state.users.copy().items() if user.get("username") == username]
        if not owners:
            raise HTTPException(404, "User not found")
        approved = self._with_status("approved").values()
        found = [server for server in approved if server.get("owner_id") in owners]
        await self._delay_for_rows(request, len(found))
        return Json([self._present(server) for server in found])

    async def _top_users(self, request: Request) -> Json:
        limit = query_int(request, "limit", 3, at_most=10)
        owners = [server.get("owner_id") for server in self._with_status("approved").values()]
        rows = [
            {name: user.get(name) for name in ("id", "username", "nickname", "avatar_url")}
            | {"mcp_servers_count": owned}
            for key, user in self._state.users.copy().items()
            if (owned := owners.count(key))
        ]
        return Json(limit_offset(sorted(rows, key=lambda row: -(row["mcp_servers_count"] or 0)), limit))

    async def _popular_tags(self, request: Request) -> Json:
        return Json(limit_offset(self._state.tags, query_int(request, "limit", 10)))

    async def _favorite_count(self, request: Request) -> Json:
        key = path_id(request)
        return Json({"mcp_server_id": key, "favorites_count": self._favorite_counts()[key]})

    async def _comments(self, request: Request) -> Json:
        found = _newest(self._comments_on(path_id(request)))
        limit, offset = query_int(request, "limit", 50), query_int(request, "offset", 0)
        if limit:
            found = limit_offset(found, limit, offset)
        return Json([self._present_comment(comment) for comment in found])

    async def _comment_count(self, request: Request) -> Json:
        return Json({"count": len(self._comments_on(path_id(request)))})

    async def _health(self, request: Request) -> Json:
        memory = {"rss_mb": 0.0, "vms_mb": 0.0, "percent": 0.0}
        return Json(
            {"status": "healthy", "memory": memory, "cpu_percent": 0.0, "num_threads": 1, "connections": 1}
        )

    def _with_status(self, status: object) -> dict[int, Record]:
        servers = self._state.servers.copy()
        return {key: server for key, server in servers.items() if server.get("status", "approved") == status}

    def _favorite_counts(self) -> Counter[object]:
        return Counter(favorite.get("mcp_server_id") for favorite in self._state.favorites.copy())

    def _comments_on(self, key: int) -> list[Record]:
        return [comment for comment in self._state.comments.copy() if comment.get("mcp_server_id") == key]

    def _user(self, key: object) -> Record | None:
        return self._state.users.get(key) if isinstance(key, int) else None

    def _present(self, server: Record, favorites: int = 0) -> Record:
        """A server as the API returns it. Only the list counts favourites, and a record's own fields win."""
        return {"owner": self._user(server.get("owner_id")), "favorites_count": favorites, **server}

    def _present_comment(self, comment: Record) -> Record:
        user = self._user(comment.get("user_id")) or {}
        created, deleted = comment.get("created_at"), comment.get("is_deleted", False)
        return {
            "id": comment.get("id"),
            "content": "삭제된 댓글입니다." if deleted else comment.get("content"),
            "is_deleted": deleted,
            "user_id": comment.get("user_id"),
            "created_at": _with_offset(created),
            "updated_at": _with_offset(comment.get("updated_at") or created),
            "user_nickname": user.get("nickname"),
            "user_avatar_url": user.get("avatar_url") or "/image/avatar1.jpg",
            "rating": comment.get("rating"),
        }


def _searched_texts(server: Record) -> list[str]:
    tags = server.get("tags")
    names = [tag.get("name") for tag in tags if isinstance(tag, dict)] if isinstance(tags, list) else []
    return [text for text in (server.get("name"), server.get("description"), *names) if isinstance(text, str)]


def _newest(rows: list[Record]) -> list[Record]:
    return sorted(rows, key=lambda row: time_key(row.get("created_at")), reverse=True)


def _with_offset(time: object) -> object:
    return time.replace("Z", "+00:00") if isinstance(time, str) else time
