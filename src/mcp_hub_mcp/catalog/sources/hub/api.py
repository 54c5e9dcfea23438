"""Finds the Hub's REST API behind the address that the operator gave, and sends requests to it."""

import math
import re
from collections.abc import Mapping

from mcp_hub_mcp.errors import UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.net.upstream import BadReplyError, JsonReply, Upstream
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.cache import LoadingCache


class HubApi:
    """Requests to the Hub by path. The API's base URL is looked for on first use, and again if it seems to move."""

    def __init__(self, url: str, upstream: Upstream, background: Background) -> None:
        self._url = url
        self._upstream = upstream
        # It has one entry. Being a cache, it lets requests that arrive together share one search.
        self._base_urls: LoadingCache[str, str] = LoadingCache("hub_address", math.inf, background)

    @property
    def is_located(self) -> bool:
        return self._base_urls.is_fresh(self._url)

    async def base_url(self) -> str:
        """Where the API is. Like the URL that was set, it may hold a password."""
        return await self._base_urls.get(self._url, self._locate)

    def forget_base_url(self) -> None:
        self._base_urls.clear()

    async def fetch(
        self,
        expected_type: type,
        path: str,
        query: Mapping[str, str | int] | None = None,
        *,
        body: object = None,
        seconds: float = 0,
    ) -> JsonReply:
        """As `Upstream.fetch`, for a path of the API whose reply must be a `list` or a `dict`."""
        base_url = await self.base_url()
        try:
            reply = await self._upstream.fetch(base_url + path, query, body=body, seconds=seconds)
        except BadReplyError as error:
            if error.status in (200, 404) and not is_unknown_server(error):
                self.forget_base_url()  # the API may have moved behind a gateway, or out from behind one
            raise
        if not isinstance(reply.json, expected_type):
            raise UpstreamError(self._upstream.message("hub.unexpected_json"))
        return reply

    async def _locate(self, url: str) -> str:
        """Tries /api/v1, and then /api. The Hub's nginx serves the API at /api, and HTML at any other path."""
        root = re.sub(r"/api(/v1)?$", "", url)
        candidates = [f"{root}/api/v1", f"{root}/api", root]
        if url != root:
            candidates.insert(0, url)
        errors: list[UpstreamError] = []  # the most informative first
        for base_url in dict.fromkeys(candidates):
            try:
                reply = await self._upstream.read(f"{base_url}/mcp-servers/top-users", {"limit": 1})
            except UpstreamRefusedError as error:
                errors.insert(0, error)
            except BadReplyError as error:
                if error.status >= 429:  # the Hub is in trouble, whatever the path
                    raise
                if error.status != 404:
                    errors.append(error)
            else:
                if isinstance(reply, list):
                    return base_url
        if errors:
            raise errors[0]
        raise UpstreamError(self._upstream.message("hub.no_api"))


def is_unknown_server(error: BadReplyError) -> bool:
    """Whether the Hub says that there is no such server. A plain "Not Found" means a wrong path instead."""
    return error.status == 404 and b"server not found" in error.body.lower()
