"""The company's login: OpenID Connect's authorization code flow, with PKCE, state and nonce.

Who signed in is read from the access token, by the very check that MCP calls pass. The ID token only proves that the
answer belongs to this sign-in, and gives a name to show: Okta, Entra ID and ADFS put another `sub` in it.
"""

import hmac
import logging
import secrets
import ssl
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.httpx_client import AsyncOAuth2Client

from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.auth import CALLBACK_PATH
from mcp_hub_mcp.auth.claims import ClaimError, name_from_claims, resource_of
from mcp_hub_mcp.auth.errors import LoginError, LoginFailure
from mcp_hub_mcp.auth.oidc import OidcVerifier
from mcp_hub_mcp.auth.signing import sign, verified_claims
from mcp_hub_mcp.errors import OperatorError, UpstreamError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.runtime.cache import LoadingCache
from mcp_hub_mcp.runtime.secret_key import derive
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.text import shortened
from mcp_hub_mcp.urls import parse_url

logger = logging.getLogger(__name__)

_LOGIN_SECONDS = 15 * 60
_METADATA_SECONDS = 300  # anyone can start a sign-in, which must not become a way to flood the issuer
_NAME_CLAIMS = ("name", "preferred_username", "email", "upn", "sub")


@dataclass(frozen=True)
class Attempt:
    """A sign-in that is under way. The browser keeps it in a signed cookie while it is at the issuer."""

    destination: str  # the page to return to
    state: str = field(default_factory=secrets.token_urlsafe, repr=False)
    nonce: str = field(default_factory=secrets.token_urlsafe, repr=False)
    code_verifier: str = field(default_factory=secrets.token_urlsafe, repr=False)
    exp: int = field(
        default_factory=lambda: int(time.time()) + _LOGIN_SECONDS
    )  # when it can no longer finish


class CompanyLogin:
    """The site as a client of the OIDC issuer."""

    def __init__(self, settings: Settings, verifier: OidcVerifier, keys: Sequence[bytes]) -> None:
        self.redirect_uri = f"{settings.public_url}{CALLBACK_PATH}"
        self._settings = settings
        self._verifier = verifier
        self._keys = [derive(key, "login attempt") for key in keys]
        self._metadata = LoadingCache[None, dict[str, Any]](
            "oidc_metadata", _METADATA_SECONDS, verifier.background
        )

    async def start(self, destination: str, *, asks_who: bool = False) -> tuple[str, str]:
        """The issuer's URL to send the browser to, and the cookie that it must bring back.

        With `asks_who`, the issuer shows its form even to someone who is still signed in there.
        """
        metadata = await self._issuer_metadata()
        attempt = Attempt(destination)
        scopes = ["openid", *self._settings.oidc_scopes]
        if "profile" in (metadata.get("scopes_supported") or ()):
            scopes.append("profile")
        async with self._client(metadata) as client:
            url, _state = client.create_authorization_url(
                metadata["authorization_endpoint"],
                attempt.state,
                attempt.code_verifier,
                nonce=attempt.nonce,
                scope=" ".join(dict.fromkeys(scopes)),
                prompt="login" if asks_who else None,
                **self._resource(),
            )
        return url, sign(asdict(attempt), self._keys)

    def attempt_in(self, cookie: str) -> Attempt | None:
        """The attempt that `start` put in a cookie, or None if it did not. One that has expired still has its link."""
        claims = verified_claims(cookie, self._keys, may_have_expired=True)
        return Attempt(**claims) if claims else None

    async def finish(self, attempt: Attempt, answer: Mapping[str, str]) -> tuple[Identity, str]:
        """Who signed in, and what pages call them. `answer` is the query that the issuer sent the browser with."""
        is_its_answer = hmac.compare_digest(answer.get("state", "").encode(), attempt.state.encode())
        if not is_its_answer or attempt.exp < time.time():
            raise LoginError("expired")
        if answer.get("iss", self._settings.oidc_issuer) != self._settings.oidc_issuer:
            raise _failed("misconfigured", "the answer's iss parameter is not MCP_HUB_OIDC_ISSUER.")
        if answer.get("error") == "access_denied":
            raise LoginError("declined")
        if not answer.get("code"):
            error_code = shortened(answer.get("error", ""), 50)
            raise _failed("misconfigured", f"the issuer answered {error_code!r}, with no code.")

        tokens = await self._exchange(answer["code"], attempt)
        try:
            id_claims = await self._verifier.verify_id_token(
                str(tokens.get("id_token")), str(self._settings.oidc_client_id), attempt.nonce
            )
            access = await self._verifier.verify_token(str(tokens.get("access_token")))
        except ClaimError as error:
            raise _failed("misconfigured", f"the ID token was refused, as {error}.") from None
        except UpstreamError as error:
            raise _failed("unreachable", error.message) from None
        if access is None:
            raise _failed(
                "misconfigured",
                "the access token would not pass on /mcp. Have the issuer give MCP_HUB_OIDC_CLIENT_ID the same "
                "JWT access tokens as it gives MCP clients.",
            )
        if not set(self._settings.oidc_scopes) <= set(access.scopes):
            raise LoginError("not_allowed", access.identity)
        identity = replace(access.identity, name=access.identity.name or name_from_claims(id_claims))
        names = (id_claims.get(claim) for claim in _NAME_CLAIMS)
        return identity, next((name for name in names if name and isinstance(name, str)), "")

    async def _exchange(self, code: str, attempt: Attempt) -> Mapping[str, Any]:
        metadata = await self._issuer_metadata()
        try:
            async with self._client(metadata) as client:
                return await client.fetch_token(
                    metadata["token_endpoint"],
                    grant_type="authorization_code",
                    code=code,
                    code_verifier=attempt.code_verifier,
                    **self._resource(),
                )
        except AuthlibBaseError as error:
            # Only the error's code: its description may quote the request.
            refusal = f"the issuer refused the code with {shortened(str(error.error), 50)!r}."
            if error.error == "invalid_grant":
                raise _failed("expired", refusal) from None
            advice = "Check MCP_HUB_OIDC_CLIENT_ID and MCP_HUB_OIDC_CLIENT_SECRET."
            raise _failed("misconfigured", f"{refusal} {advice}") from None
        except (httpx2.HTTPError, ssl.SSLError, ValueError, TypeError) as error:
            explanation = Network.of(self._settings).explain_certificate(error)
            problem = ". ".join(map(str, explanation or [f"gave no usable answer ({type(error).__name__})"]))
            raise _failed("unreachable", f"the issuer's token endpoint {problem}") from None

    async def _issuer_metadata(self) -> dict[str, Any]:
        try:
            return await self._metadata.get(None, lambda _: self._read_metadata())
        except UpstreamError as error:
            raise _failed("unreachable", error.message) from None
        except OperatorError as error:
            raise _failed("misconfigured", error.message) from None

    async def _read_metadata(self) -> dict[str, Any]:
        metadata = await self._verifier.metadata()
        for endpoint in ("authorization_endpoint", "token_endpoint"):
            if parse_url(str(metadata.get(endpoint))).scheme not in ("https", "http"):
                raise OperatorError("oidc.no_endpoint", endpoint=endpoint)
        return metadata

    def _client(self, metadata: Mapping[str, Any]) -> AsyncOAuth2Client:
        """A new client for each step, since one keeps the tokens and cookies that it is given."""
        settings = self._settings
        secret = settings.oidc_client_secret
        offered = metadata.get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
        if secret is None:
            method = "none"
        elif "client_secret_basic" in offered:
            method = "client_secret_basic"
        else:
            method = "client_secret_post"
        return AsyncOAuth2Client(
            settings.oidc_client_id,
            secret and secret.get_secret_value(),
            method,
            redirect_uri=self.redirect_uri,
            code_challenge_method="S256",
            timeout=settings.timeout_seconds,
            **Network.of(settings).client_options(metadata["token_endpoint"], httpx2.Proxy),
        )

    def _resource(self) -> dict[str, Any]:
        """The parameter that asks for an access token with our audience (RFC 8707), as MCP clients send it.

        Entra ID takes the audience from the scope, and refuses a request that also names a resource.
        """
        if any(map(resource_of, self._settings.oidc_scopes)):
            return {}
        uris = [audience for audience in self._verifier.audience if ":" in audience]
        return {"resource": uris[0]} if uris else {}


def _failed(failure: LoginFailure, cause: str | Message) -> LoginError:
    """Logs `cause` for the operator, and returns the error for the page."""
    logger.warning("A browser could not sign in: %s", cause)
    return LoginError(failure)
