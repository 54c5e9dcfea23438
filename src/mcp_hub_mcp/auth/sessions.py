"""Browsers' sessions. A session is kept nowhere but in its signed cookie, so any replica can check it."""

import logging
import secrets
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import jwt

from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.auth.packed_groups import packings, unpacked
from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.runtime.secret_key import derive, has_replicas, lasting_key
from mcp_hub_mcp.settings import Settings

logger = logging.getLogger(__name__)

SESSION_SECONDS = 8 * 3600
_ALGORITHM = "HS256"
_MAX_NAME_CHARS = 80
_MAX_ENDED = 20_000
# Browsers take 4,096, but by default nginx has only as much for all the headers of a response.
_MAX_COOKIE_BYTES = 2800


@dataclass(frozen=True, slots=True)
class BrowserSession:
    """One browser's sign-in."""

    identity: Identity  # that of the same person's MCP calls, with only the groups that rules name
    name: str  # what pages call them
    csrf_token: str = field(repr=False)  # random, so it also tells this session from all others


class Sessions:
    """Makes session cookies, and checks them.

    A cookie's key is derived from what let its owner in: their named token, or the OIDC settings. So a session
    ends when that is taken out of the settings, and replicas agree on named tokens even with no secret key.
    """

    def __init__(self, settings: Settings, named_groups: Callable[[], frozenset[str]] = frozenset) -> None:
        self._named_groups = named_groups
        secret = _secret(settings)
        self._key_by_token: dict[str, bytes] = {}
        self._keys_by_owner: dict[str, list[bytes]] = defaultdict(list)
        for name, token in settings.tokens:
            key = derive(secret, "session", token.get_secret_value())
            self._key_by_token[token.get_secret_value()] = key
            self._keys_by_owner[f"token:{name}"].append(key)

        # Signs the cookies of those who sign in through OIDC. None if replicas share no secret key.
        self.oidc_key: bytes | None = None
        if settings.oidc_issuer and (secret or not has_replicas(settings)):
            rules = (settings.oidc_audience, settings.oidc_scopes, settings.oidc_subject_claims)
            self.oidc_key = derive(
                secret or secrets.token_bytes(32),
                "oidc",
                settings.oidc_issuer,
                settings.oidc_client_id,
                rules,
            )
        self._ended: dict[str, None] = {}  # the CSRF tokens of sessions that signed out here, oldest first

    def start(
        self, identity: Identity, name: str, *, token: str = "", expires_at: int | None = None
    ) -> str | None:
        """A new session's cookie, for a caller who has been identified, by `token` if they gave one.

        None if there is no key to sign it with.
        """
        key = self._key_by_token.get(token) or self.oidc_key
        if key is None:
            return None
        latest = int(time.time()) + SESSION_SECONDS
        claims = {
            "sub": identity.owner,
            "audit_name": identity.name,
            "groups_as_of": identity.groups_as_of,
            "name": name[:_MAX_NAME_CHARS],
            "jti": secrets.token_urlsafe(24),
            "exp": min(latest, expires_at or latest),
        }
        for groups in packings(identity.groups, self._named_groups(), key):
            if len(cookie := jwt.encode(claims | groups, key, _ALGORITHM)) <= _MAX_COOKIE_BYTES:
                break
        return cookie

    def read(self, cookie: str) -> BrowserSession | None:
        """The session in a cookie, or None if we did not sign it or it has ended."""
        try:
            owner = str(jwt.decode(cookie, options={"verify_signature": False})["sub"])
        except (jwt.PyJWTError, KeyError, ValueError, RecursionError):
            return None
        for key in self._keys_for(owner):
            try:
                claims = jwt.decode(
                    cookie, key, [_ALGORITHM], options={"require": ["exp", "jti", "name", "audit_name"]}
                )
            except jwt.PyJWTError:
                continue
            if claims["jti"] in self._ended:
                return None
            groups = unpacked(claims, self._named_groups(), key)
            identity = Identity(
                owner, name=claims["audit_name"], groups=groups, groups_as_of=claims["groups_as_of"]
            )
            return BrowserSession(identity, claims["name"], claims["jti"])
        return None

    def end(self, session: BrowserSession) -> None:
        """Signs out: from now on this process refuses the session, even if someone has copied its cookie."""
        self._ended[session.csrf_token] = None
        if len(self._ended) > _MAX_ENDED:
            del self._ended[next(iter(self._ended))]

    def _keys_for(self, owner: str) -> list[bytes]:
        if owner.startswith("oidc:"):
            return [self.oidc_key] if self.oidc_key else []
        return self._keys_by_owner.get(owner, [])


def _secret(settings: Settings) -> bytes:
    """The secret key, or nothing. Having none must not stop a server that MCP clients rely on."""
    try:
        return lasting_key(settings)
    except OperatorError as error:
        if not settings.oidc_issuer:
            logger.info("%s Until then, browsers' cookies are signed with their own tokens.", error)
        elif has_replicas(settings):
            logger.warning("%s Until then, browsers can sign in only with named tokens.", error)
        else:
            logger.warning("%s Until then, a restart signs out those who signed in through OIDC.", error)
        return b""
