"""Calls the tools of the company's deployment, which MCP_HUB_SERVER_URL names.

Its `/mcp` keeps no session and answers in JSON, so a call is one POST. The SDK's client would add a handshake, and an
import that takes longer than all of `status`.
"""

import asyncio
import os
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from mcp_hub_mcp.errors import CallerError, UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.net.upstream import BadReplyError, Upstream
from mcp_hub_mcp.runtime.imports import import_sdk
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.urls import parse_url

if TYPE_CHECKING:
    from mcp_hub_mcp.workstation.sign_in import SignIn

_URL_VARIABLE, _TOKEN_VARIABLE = "MCP_HUB_SERVER_URL", "MCP_HUB_TOKEN"
_METADATA_PATH = "/.well-known/oauth-protected-resource/mcp"
_CALL_SECONDS = 30  # the deployment may itself have to wait for the Hub


class _Answer(NamedTuple):
    text: str
    structured: dict[str, Any]


class Deployment:
    """A `Catalog`. It signs in at the first call. Unless `is_attended()`, it never waits for a browser."""

    def __init__(self, url: str, settings: Settings, *, is_attended: Callable[[], bool]) -> None:
        self._url = url.removesuffix("/mcp").removesuffix("/sse")  # people copy it from a client's config
        self.address = str(parse_url(self._url).without_secrets())
        self._settings = settings
        self._is_attended = is_attended
        self._token = _token_in(settings)
        self._sign_in: SignIn | None = None
        self._connecting: asyncio.Task[Upstream] | None = None
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._stack.aclose()

    async def ask(self, tool: str, arguments: Mapping[str, Any]) -> _Answer:
        self._connecting = self._connecting or asyncio.create_task(self._connect())
        upstream = await self._connecting
        params = {"name": tool, "arguments": dict(arguments)}
        try:
            reply = await upstream.read(
                f"{self._url}/mcp",
                body={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
                seconds=max(_CALL_SECONDS, upstream.timeout),
            )
        except UpstreamRefusedError:
            if self._sign_in is None:
                raise
            await self._sign_in.forget()
            raise UpstreamRefusedError("workstation.sign_in_refused", address=self.address) from None
        match reply:
            case {"result": {"isError": True, "content": [{"text": str(text)}, *_]}}:
                raise CallerError("general.relayed", text=text)
            case {"result": {"structuredContent": dict(structured), "content": [{"text": str(text)}, *_]}}:
                return _Answer(text, structured)
            case {"error": {"message": str(text)}}:
                raise UpstreamError("workstation.call_failed", address=self.address, reason=text[:300])
        raise UpstreamError("workstation.not_a_deployment", address=self.address)

    async def _connect(self) -> Upstream:
        upstream = await self._open(self._token)
        if self._token or not (issuer := await self._issuer(upstream)):
            return upstream
        import_sdk()
        from mcp_hub_mcp.workstation.sign_in import SignIn

        self._sign_in = SignIn(f"{self._url}/mcp", self._url + _METADATA_PATH, issuer, self._settings)
        return await self._open(await self._sign_in.access_token(is_attended=self._is_attended))

    async def _open(self, token: str | None) -> Upstream:
        upstream = Upstream(
            "deployment",
            "The deployment",
            _URL_VARIABLE,
            self._url,
            self._settings,
            token,
            token_setting=_TOKEN_VARIABLE,
        )
        return await self._stack.enter_async_context(upstream)

    async def _issuer(self, upstream: Upstream) -> str | None:
        """Its OIDC issuer, if it has one."""
        try:
            metadata = await upstream.read(self._url + _METADATA_PATH)
        except (BadReplyError, UpstreamRefusedError):
            return None
        match metadata:
            case {"authorization_servers": [str(issuer), *_]}:
                return issuer
        return None


def _token_in(settings: Settings) -> str | None:
    """The user's token. It is never sent to an address from `.env`, unless it is from there too.

    These commands are run in projects, and anyone may have written a project's `.env`.
    """
    if os.environ.get(_TOKEN_VARIABLE) and not os.environ.get(_URL_VARIABLE):
        raise CallerError("workstation.address_from_env_file")
    token = next((it.value.strip() for it in reversed(settings.variables) if it.name == _TOKEN_VARIABLE), "")
    if not token.isascii() or not token.isprintable():
        raise CallerError("workstation.bad_token")
    return token or None
