"""Bearer tokens: the named ones that the operator lists in MCP_HUB_TOKENS, and any others by way of OIDC."""

import hashlib
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from mcp.server.auth.provider import AccessToken

from mcp_hub_mcp.settings import Settings

if TYPE_CHECKING:
    from mcp_hub_mcp.auth.login import CompanyLogin
    from mcp_hub_mcp.auth.oidc import OidcVerifier
    from mcp_hub_mcp.auth.sessions import Sessions

logger = logging.getLogger(__name__)


class Authenticator:
    """Finds the owner of a bearer token: among the named tokens first, and then from the OIDC issuer.

    The owner goes in the result's `client_id`, which the SDK's middleware takes for the user's name.
    """

    def __init__(self, settings: Settings, oidc: "OidcVerifier | None") -> None:
        self.settings = settings
        self._oidc = oidc
        # Looked up by hash, so that the time a lookup takes says nothing about a token.
        self._named_by_hash: dict[bytes, AccessToken] = {}
        for name, token in settings.tokens:
            access = AccessToken(token="", client_id=f"token:{name}", scopes=list(settings.oidc_scopes))
            self._named_by_hash[_hash(token.get_secret_value())] = access

    @cached_property
    def sessions(self) -> "Sessions":
        """Browsers' sessions. Without OIDC they are loaded for the first browser, as they need the cryptography."""
        from mcp_hub_mcp.auth.sessions import Sessions

        return Sessions(self.settings)

    @cached_property
    def login(self) -> "CompanyLogin | None":
        """The company's login, if the site has a client at the issuer and a key to sign its sessions with."""
        if not (self._oidc and self.sessions.oidc_key and self.settings.oidc_client_id):
            return None
        from mcp_hub_mcp.auth.login import CompanyLogin

        return CompanyLogin(self.settings, self._oidc, self.sessions.oidc_key)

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
        authenticator = Authenticator(settings, oidc)
        if settings.oidc_client_id and authenticator.login:  # now, so that start-up warns of a missing key
            logger.info(
                "Browsers sign in at the OIDC issuer, which must allow %s.", authenticator.login.redirect_uri
            )
        yield authenticator


def _hash(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
