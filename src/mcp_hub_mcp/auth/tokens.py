"""Bearer tokens: the named ones that the operator lists in MCP_HUB_TOKENS, and any others by way of OIDC."""

import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcp.server.auth.provider import AccessToken, TokenVerifier

from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.settings import Settings


class IssuerUnreachableError(UpstreamError):
    """A token can be neither accepted nor refused, because the OIDC issuer's keys cannot be read."""


class Authenticator:
    """Finds the owner of a bearer token: among the named tokens first, and then from the OIDC issuer.

    The owner goes in the result's `client_id`, which the SDK's middleware takes for the user's name.
    """

    def __init__(self, settings: Settings, oidc: TokenVerifier | None) -> None:
        self._oidc = oidc
        # Looked up by hash, so that the time a lookup takes says nothing about a token.
        self._named_by_hash: dict[bytes, AccessToken] = {}
        for name, token in settings.tokens:
            access = AccessToken(token="", client_id=f"token:{name}", scopes=list(settings.oidc_scopes))
            self._named_by_hash[_hash(token.get_secret_value())] = access

    async def verify_token(self, token: str) -> AccessToken | None:
        """The token's owner and scopes, or None for a bad token. May raise `IssuerUnreachableError`."""
        token = token.strip()
        if named := self._named_by_hash.get(_hash(token)):
            return named
        if self._oidc:
            return await self._oidc.verify_token(token)
        return None


@asynccontextmanager
async def open_authenticator(settings: Settings) -> AsyncIterator[Authenticator]:
    if settings.oidc_issuer is None:
        yield Authenticator(settings, None)
        return
    # Imported here, so that a deployment without OIDC does not load the cryptography.
    from mcp_hub_mcp.auth.oidc import OidcVerifier

    async with OidcVerifier(settings.oidc_issuer, settings) as oidc:
        yield Authenticator(settings, oidc)


def _hash(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
