"""Bearer tokens: the named ones that the operator lists in MCP_HUB_TOKENS, and any others by way of OIDC."""

import hashlib
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.auth.claims import VerifiedToken
from mcp_hub_mcp.settings import Settings

if TYPE_CHECKING:
    from mcp_hub_mcp.access.admission import Admission
    from mcp_hub_mcp.auth.login import CompanyLogin
    from mcp_hub_mcp.auth.oidc import OidcVerifier
    from mcp_hub_mcp.auth.sessions import Sessions

logger = logging.getLogger(__name__)


class Authenticator:
    """Finds the owner of a bearer token: among the named tokens first, and then from the OIDC issuer.

    `named_groups` gives the groups that the access rules name at that moment. `admission` says whether an owner
    is let in, and is None where nobody has to sign in.
    """

    def __init__(
        self,
        settings: Settings,
        oidc: "OidcVerifier | None",
        named_groups: Callable[[], frozenset[str]],
        admission: "Admission | None",
    ) -> None:
        self.settings = settings
        self.admission = admission
        self._oidc = oidc
        self._named_groups = named_groups
        # Looked up by hash, so that the time a lookup takes says nothing about a token.
        self._named_by_hash: dict[bytes, VerifiedToken] = {}
        for name, token in settings.tokens:
            owner, scopes = f"token:{name}", list(settings.oidc_scopes)
            access = VerifiedToken(token="", client_id=owner, scopes=scopes, identity=Identity(owner))
            self._named_by_hash[_hash(token.get_secret_value())] = access

    @cached_property
    def sessions(self) -> "Sessions":
        """Browsers' sessions. Without OIDC they are loaded for the first browser, as they need the cryptography."""
        from mcp_hub_mcp.auth.sessions import Sessions

        return Sessions(self.settings, self._named_groups)

    @cached_property
    def login(self) -> "CompanyLogin | None":
        """The company's login, if the site has a client at the issuer and a key to sign its sessions with."""
        if not (self._oidc and self.sessions.oidc_keys and self.settings.oidc_client_id):
            return None
        from mcp_hub_mcp.auth.login import CompanyLogin

        return CompanyLogin(self.settings, self._oidc, self.sessions.oidc_keys)

    async def verify_token(self, token: str) -> VerifiedToken | None:
        """The token's owner and scopes, or None for a bad token. May raise `IssuerUnreachableError`."""
        token = token.strip()
        if named := self._named_by_hash.get(_hash(token)):
            return named
        if self._oidc:
            return await self._oidc.verify_token(token)
        return None


@asynccontextmanager
async def open_authenticator(
    settings: Settings,
    named_groups: Callable[[], frozenset[str]] = frozenset,
    admission: "Admission | None" = None,
) -> AsyncIterator[Authenticator]:
    if settings.oidc_issuer is None:
        yield Authenticator(settings, None, named_groups, admission)
        return
    # Imported here, so that a deployment without OIDC does not load the cryptography.
    from mcp_hub_mcp.auth.oidc import OidcVerifier

    async with OidcVerifier(settings.oidc_issuer, settings) as oidc:
        authenticator = Authenticator(settings, oidc, named_groups, admission)
        if settings.oidc_client_id and authenticator.login:  # now, so that start-up warns of a missing key
            logger.info(
                "Browsers sign in at the OIDC issuer, which must allow %s.", authenticator.login.redirect_uri
            )
        yield authenticator


def _hash(token: str) -> bytes:
    return hashlib.sha256(token.encode()).digest()
