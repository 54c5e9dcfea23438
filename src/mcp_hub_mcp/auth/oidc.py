"""Checks JWT access tokens against the keys that their issuer publishes."""

import logging
import math
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any, Self

import jwt

from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.auth.claims import (
    ClaimError,
    VerifiedToken,
    granted_scopes,
    groups_from_claims,
    name_from_claims,
    owner_from_claims,
    refuse_id_token,
)
from mcp_hub_mcp.auth.key_cache import Jwk, KeyCache
from mcp_hub_mcp.errors import UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.net.upstream import BadReplyError, Upstream
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.text import shortened
from mcp_hub_mcp.urls import parse_url

logger = logging.getLogger(__name__)

_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
_CLOCK_SKEW_SECONDS = 30
_LOG_INTERVAL_SECONDS = 60  # between two log lines with one reason, since anyone can send a bad token

_BAD_TOKEN = (ClaimError, jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError)

# Why PyJWT refuses a token, in our own words: its messages may quote the token.
_REASONS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "its exp claim is in the past",
    jwt.ImmatureSignatureError: "its nbf or iat claim is in the future. Check this machine's clock",
    jwt.InvalidIssuedAtError: "its iat claim is not a time",
    jwt.InvalidIssuerError: (
        "its iss claim is not MCP_HUB_OIDC_ISSUER. If the issuer signs access tokens under another name, as "
        "ADFS and Entra ID v1 do, add that to MCP_HUB_OIDC_TOKEN_ISSUERS"
    ),
    jwt.InvalidAudienceError: "its aud claim is not this server. Check MCP_HUB_OIDC_AUDIENCE",
    jwt.InvalidSignatureError: "its signature does not match the issuer's key",
    jwt.InvalidAlgorithmError: "its alg header is not a public-key algorithm that fits the issuer's key",
}


class OidcVerifier:
    """A client of one OIDC issuer, which turns the issuer's tokens into their owners and scopes."""

    def __init__(self, issuer: str, settings: Settings) -> None:
        self._issuer = issuer
        self._settings = settings
        own_urls = [f"{settings.public_url}{path}" for path in ("", "/", "/mcp", "/sse")]
        self.audience = settings.oidc_audience or own_urls
        self._upstream = Upstream("oidc", "The OIDC issuer", "MCP_HUB_OIDC_ISSUER", issuer, settings)
        self.background = Background()
        self._keys = KeyCache(self.signing_keys, self.background)
        self._logged_at: dict[str, float] = {}  # by the reason for refusing a token
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        await self._stack.enter_async_context(self._upstream)
        await self._stack.enter_async_context(self.background)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._stack.aclose()

    async def verify_token(self, token: str) -> VerifiedToken | None:
        """The token's owner and scopes, or None for a bad token. May raise `IssuerUnreachableError`.

        A token that lacks a required scope is still returned: that is a 403 to its owner, and not a 401.
        """
        settings = self._settings
        try:
            claims = await self._verified_claims(token, self.audience)
            refuse_id_token(claims)
            identity = Identity(
                owner_from_claims(claims, self._issuer, settings.oidc_subject_claims),
                name=name_from_claims(claims),
                groups=groups_from_claims(claims, settings.oidc_group_claims),
                groups_as_of=float(claims.get("iat", time.time())),
            )
            # The SDK checks this time again, and allows no leeway of its own.
            expires_at = int(float(claims["exp"])) + _CLOCK_SKEW_SECONDS
        except _BAD_TOKEN as error:
            self._log_refusal(_reason(error))
            return None
        scopes = granted_scopes(claims, settings.oidc_scopes, settings.oidc_roles)
        if missing := [scope for scope in settings.oidc_scopes if scope not in scopes]:
            self._log_refusal(
                f"its scope, scp or roles claim does not grant {', '.join(missing)}. "
                "Check MCP_HUB_OIDC_SCOPES and MCP_HUB_OIDC_ROLES"
            )
        return VerifiedToken(
            token="", client_id=identity.owner, scopes=scopes, expires_at=expires_at, identity=identity
        )

    async def verify_id_token(self, token: str, client_id: str, nonce: str) -> dict[str, Any]:
        """The claims of an ID token that was issued to this client, for this sign-in. Or raises `ClaimError`."""
        try:
            claims = await self._verified_claims(token, [client_id])
        except jwt.InvalidAudienceError:
            raise ClaimError("its aud claim is not MCP_HUB_OIDC_CLIENT_ID") from None
        except _BAD_TOKEN as error:
            raise ClaimError(_reason(error)) from None
        if claims.get("azp", client_id) != client_id:
            raise ClaimError("its azp claim is not MCP_HUB_OIDC_CLIENT_ID")
        if claims.get("nonce") != nonce:
            raise ClaimError("its nonce claim is not the one that this sign-in sent")
        return claims

    async def metadata(self) -> dict[str, Any]:
        """The issuer's description of itself, from the first of the standard places that has it."""
        # If no place has it, the most telling failure is raised. A 404 tells nothing: most places give one.
        failure: UpstreamError | None = None
        address = self._upstream.address
        for url in _metadata_urls(self._issuer):
            try:
                metadata = await self._upstream.read(url)
            except (BadReplyError, UpstreamRefusedError) as error:  # a gateway may refuse any unknown path
                is_not_found = isinstance(error, BadReplyError) and error.status == 404
                if failure is None and not is_not_found:
                    failure = error
                continue
            match metadata:
                case {"issuer": self._issuer, "jwks_uri": str()}:
                    return dict(metadata)
                case {"issuer": str(name)} if name != self._issuer:
                    failure = UpstreamError("oidc.other_name", address=address, name=shortened(name, 200))
        raise failure or UpstreamError("oidc.no_metadata", address=address)

    async def signing_keys(self) -> list[Jwk]:
        """The keys that the issuer publishes for signatures at this moment, with no cache."""
        url = (await self.metadata())["jwks_uri"]
        try:
            published = (await self._upstream.read(url))["keys"]
            keys = [key for key in published if key.get("use", "sig") == "sig"]
            return [key for key in keys if isinstance(key.get("kid"), str | None)]
        except (KeyError, TypeError, AttributeError, ValueError):
            raise UpstreamError("oidc.no_keys", address=self._upstream.address) from None

    async def _verified_claims(self, token: str, audience: Sequence[str]) -> dict[str, Any]:
        header = jwt.get_unverified_header(token)
        if (algorithm := header.get("alg")) not in _ALGORITHMS:
            raise jwt.InvalidAlgorithmError
        if not (key := await self._keys.get(header.get("kid"))):
            raise ClaimError("its kid header names no key that the issuer publishes")
        return jwt.decode(
            token,
            jwt.PyJWK(key, key.get("alg", algorithm)),
            algorithms=[algorithm],
            audience=audience,
            issuer=[self._issuer, *self._settings.oidc_token_issuers],
            leeway=_CLOCK_SKEW_SECONDS,
            # The subject may be in another claim than `sub`, so `owner_from_claims` checks it.
            options={"require": ["exp", "iss", "aud"], "verify_sub": False},
        )

    def _log_refusal(self, reason: str) -> None:
        now = time.monotonic()
        if now >= self._logged_at.get(reason, -math.inf) + _LOG_INTERVAL_SECONDS:
            self._logged_at[reason] = now
            logger.warning("Refused a token: %s.", reason)


def _metadata_urls(issuer: str) -> list[str]:
    """The places where an issuer may publish its metadata.

    OpenID Connect appends the well-known path to the issuer's own, and RFC 8414 inserts it before.
    """
    parts = parse_url(issuer)
    origin = str(parts._replace(path=""))
    path = parts.path.rstrip("/")
    urls = (
        f"{origin}{path}/.well-known/openid-configuration",
        f"{origin}/.well-known/oauth-authorization-server{path}",
        f"{origin}/.well-known/openid-configuration{path}",
        f"{origin}{path}/.well-known/oauth-authorization-server",
    )
    return list(dict.fromkeys(urls))


def _reason(error: Exception) -> str:
    """Why a token was refused: one of a fixed set of sentences, none of which holds anything from the token."""
    if isinstance(error, ClaimError):
        return str(error)
    if isinstance(error, jwt.MissingRequiredClaimError):
        return f"it has no {error.claim} claim"
    return _REASONS.get(type(error), "it is neither a named token nor a well-formed JWT")
