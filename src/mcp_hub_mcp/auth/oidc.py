"""Checks JWT access tokens against the keys that their issuer publishes."""

import asyncio
import logging
import math
import time
from typing import Any, Self
from urllib.parse import urlsplit

import jwt
from mcp.server.auth.provider import AccessToken

from mcp_hub_mcp.auth.claims import ClaimError, granted_scopes, owner_named
from mcp_hub_mcp.errors import ExpectedError, UpstreamError, UpstreamRefusedError
from mcp_hub_mcp.runtime.upstream import BadReplyError, Upstream
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.transport.refusal import Refusal

logger = logging.getLogger(__name__)

_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
_KEY_SECONDS = 300  # a key that the issuer has withdrawn goes on working for up to twice this
_PAUSE_SECONDS = 5  # after a fetch that did not help, so that made-up key ids cannot flood the issuer
_CLOCK_SKEW_SECONDS = 30
_QUIET_SECONDS = 60  # between two log lines with one reason, since anyone can send a bad token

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
    """Turns a token into its owner and scopes, and keeps the issuer's keys fresh."""

    def __init__(self, issuer: str, settings: Settings) -> None:
        self._issuer, self._settings = issuer, settings
        self._audience = settings.oidc_audience or [
            f"{settings.public_url}{path}" for path in ("", "/", "/mcp", "/sse")
        ]
        self._upstream = Upstream("oidc", "The OIDC issuer", "MCP_HUB_OIDC_ISSUER", issuer, settings)
        self._keys: dict[str | None, dict[str, Any]] = {}
        self._fetched_at = self._paused_until = -math.inf
        self._fetching: asyncio.Task[None] | None = None
        self._failing = False
        self._logged_at: dict[str, float] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        if self._fetching:
            self._fetching.cancel()
        await self._upstream.__aexit__()

    async def verify_token(self, token: str) -> AccessToken | None:
        settings = self._settings
        try:
            claims = await self._verified_claims(token)
            owner = owner_named(claims, self._issuer, settings.oidc_subject_claims)
            # The SDK checks this time again, and allows no leeway of its own.
            expires_at = int(float(claims["exp"])) + _CLOCK_SKEW_SECONDS
        except (ClaimError, jwt.PyJWTError, ValueError, TypeError, OverflowError, RecursionError) as error:
            self._log_refusal(_reason(error))
            return None
        scopes = granted_scopes(claims, settings.oidc_scopes, settings.oidc_roles)
        if missing := [scope for scope in settings.oidc_scopes if scope not in scopes]:
            self._log_refusal(
                f"its scope, scp or roles claim does not grant {', '.join(missing)}. "
                "Check MCP_HUB_OIDC_SCOPES and MCP_HUB_OIDC_ROLES"
            )
        return AccessToken(token="", client_id=owner, scopes=scopes, expires_at=expires_at)

    async def metadata(self) -> dict[str, Any]:
        """The issuer's description of itself, from the first of the standard places that has it."""
        missing = self._upstream.say("publishes no metadata with a jwks_uri", "Check MCP_HUB_OIDC_ISSUER")
        failure = UpstreamError(missing)
        for url in _metadata_urls(self._issuer):
            try:
                metadata = await self._upstream.read(url)
            except (BadReplyError, UpstreamRefusedError) as error:  # a gateway may refuse any unknown path
                if str(failure) == missing and not (isinstance(error, BadReplyError) and error.status == 404):
                    failure = error
                continue
            match metadata:
                case {"issuer": self._issuer, "jwks_uri": str()}:
                    return dict(metadata)
                case {"issuer": str(name)} if name != self._issuer:
                    problem = f"calls itself {name[:200]!r}"
                    failure = UpstreamError(
                        self._upstream.say(problem, "Set MCP_HUB_OIDC_ISSUER to exactly that")
                    )
        raise failure

    async def signing_keys(self) -> list[dict[str, Any]]:
        """As the issuer publishes them at this moment."""
        url = (await self.metadata())["jwks_uri"]
        try:
            published = (await self._upstream.read(url))["keys"]
            keys = [key for key in published if key.get("use", "sig") == "sig"]
            return [key for key in keys if isinstance(key.get("kid"), str | None)]
        except (KeyError, TypeError, AttributeError, ValueError):
            raise UpstreamError(self._upstream.say("publishes no usable jwks_uri or keys")) from None

    async def _verified_claims(self, token: str) -> dict[str, Any]:
        header = jwt.get_unverified_header(token)
        if (algorithm := header.get("alg")) not in _ALGORITHMS:
            raise jwt.InvalidAlgorithmError
        if not (key := await self._key(header.get("kid"))):
            raise ClaimError("its kid header names no key that the issuer publishes")
        return jwt.decode(
            token,
            jwt.PyJWK(key, key.get("alg", algorithm)),
            algorithms=[algorithm],
            audience=self._audience,
            issuer=[self._issuer, *self._settings.oidc_token_issuers],
            leeway=_CLOCK_SKEW_SECONDS,
            options={
                "require": ["exp", "iss", "aud"],
                "verify_sub": False,
            },  # `owner_named` checks the subject
        )

    def _log_refusal(self, reason: str) -> None:
        now = time.monotonic()
        if now >= self._logged_at.get(reason, -math.inf) + _QUIET_SECONDS:
            self._logged_at[reason] = now
            logger.warning("Refused a token: %s.", reason)

    async def _key(self, key_id: str | None) -> dict[str, Any] | None:
        now, known = time.monotonic(), key_id in self._keys
        if (not known or now > self._fetched_at + _KEY_SECONDS) and now >= self._paused_until:
            self._fetching = self._fetching or asyncio.create_task(self._fetch(key_id))
        # Under steady use keys are renewed unnoticed. After a quiet spell they are old enough to wait for.
        is_old = now > self._fetched_at + 2 * _KEY_SECONDS and not self._failing
        if self._fetching and (is_old or not known):
            await asyncio.shield(self._fetching)
        if self._failing and key_id not in self._keys:  # a 401 would make the client throw away a good token
            raise Refusal(
                503, "Tokens cannot be checked: the OIDC issuer is unreachable.", {"retry-after": "5"}
            )
        return self._keys.get(key_id)

    async def _fetch(self, wanted: str | None) -> None:
        helped = False
        try:
            keys = await self.signing_keys()
            # A token may leave out its key's id where there is only one.
            self._keys = {key.get("kid"): key for key in keys} | ({None: keys[0]} if len(keys) == 1 else {})
            self._fetched_at, helped, self._failing = time.monotonic(), wanted in self._keys, False
        except ExpectedError as error:
            self._failing = True
            logger.warning("%s", error)
        finally:
            self._fetching, self._paused_until = None, time.monotonic() + (0 if helped else _PAUSE_SECONDS)


def _metadata_urls(issuer: str) -> list[str]:
    """OpenID Connect appends the well-known path to the issuer's own, and RFC 8414 inserts it before."""
    parts = urlsplit(issuer)
    origin, path = f"{parts.scheme}://{parts.netloc}", parts.path.rstrip("/")
    urls = (
        f"{origin}{path}/.well-known/openid-configuration",
        f"{origin}/.well-known/oauth-authorization-server{path}",
        f"{origin}/.well-known/openid-configuration{path}",
        f"{origin}{path}/.well-known/oauth-authorization-server",
    )
    return list(dict.fromkeys(urls))


def _reason(error: Exception) -> str:
    """One of a fixed set of sentences, none of which holds anything from the token."""
    if isinstance(error, ClaimError):
        return str(error)
    if isinstance(error, jwt.MissingRequiredClaimError):
        return f"it has no {error.claim} claim"
    return _REASONS.get(type(error), "it is neither a named token nor a well-formed JWT")
