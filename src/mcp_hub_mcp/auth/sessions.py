"""Browsers' sessions. A session is kept nowhere but in its signed cookie, so any replica can check it.

Whether one was ended before its time is for `access.admission` to say.
"""

import logging
import secrets
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from mcp_hub_mcp.access.admission import SESSION_SECONDS
from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.auth.packed_groups import packings, unpacked
from mcp_hub_mcp.auth.signing import claimed_subject, sign, verified_claims
from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.runtime.secret_key import derive, has_replicas, lasting_key, with_old_key
from mcp_hub_mcp.settings import Settings

logger = logging.getLogger(__name__)

_MAX_NAME_CHARS = 80
# Browsers take 4,096, but by default nginx has only as much for all the headers of a response.
_MAX_COOKIE_BYTES = 2800


@dataclass(frozen=True, slots=True)
class BrowserSession:
    """One browser's sign-in."""

    identity: Identity  # that of the same person's MCP calls, with only the groups that rules name
    name: str  # what pages call them
    csrf_token: str = field(repr=False)  # random, so it also tells this session from all others
    began_at: float


class Sessions:
    """Makes session cookies, and checks them.

    A cookie's key is derived from what let its owner in: their named token, or the OIDC settings. So a session
    ends when that is taken out of the settings, and replicas agree on named tokens even with no secret key.
    """

    def __init__(self, settings: Settings, named_groups: Callable[[], frozenset[str]] = frozenset) -> None:
        self._named_groups = named_groups
        secret = _secret(settings)
        self._keys_by_token: dict[str, list[bytes]] = {}
        self._keys_by_owner: dict[str, list[bytes]] = defaultdict(list)
        for name, token in settings.tokens:
            keys = [derive(it, "session", token.get_secret_value()) for it in with_old_key(secret, settings)]
            self._keys_by_token[token.get_secret_value()] = keys
            self._keys_by_owner[f"token:{name}"] += keys

        # They sign the cookies of those who sign in through OIDC. There are none if replicas share no secret key.
        self.oidc_keys: list[bytes] = []
        if settings.oidc_issuer and (secret or not has_replicas(settings)):
            rules = (settings.oidc_audience, settings.oidc_scopes, settings.oidc_subject_claims)
            self.oidc_keys = [
                derive(it, "oidc", settings.oidc_issuer, settings.oidc_client_id, rules)
                for it in with_old_key(secret or secrets.token_bytes(32), settings)
            ]

    def start(
        self, identity: Identity, name: str, *, token: str = "", expires_at: int | None = None
    ) -> str | None:
        """A new session's cookie, for a caller who has been identified, by `token` if they gave one.

        None if there is no key to sign it with.
        """
        keys = self._keys_by_token.get(token) or self.oidc_keys
        if not keys:
            return None
        now, session_id = time.time(), secrets.token_urlsafe(24)
        latest = int(now) + SESSION_SECONDS
        claims = {
            "sub": identity.owner,
            "audit_name": identity.name,
            "groups_as_of": identity.groups_as_of,
            "name": name[:_MAX_NAME_CHARS],
            "jti": session_id,
            "began_at": now,  # not `iat`, for which a replica whose clock is behind would refuse the cookie
            "exp": min(latest, expires_at or latest),
        }
        for groups in packings(identity.groups, self._named_groups(), session_id):
            if len(cookie := sign(claims | groups, keys)) <= _MAX_COOKIE_BYTES:
                break
        return cookie

    def read(self, cookie: str) -> BrowserSession | None:
        """The session in a cookie, or None if we did not sign it or it has expired."""
        owner = claimed_subject(cookie)
        keys = self.oidc_keys if owner.startswith("oidc:") else self._keys_by_owner.get(owner, [])
        claims = verified_claims(cookie, keys)
        if claims is None or "began_at" not in claims:  # without that, no revocation could end it
            return None
        groups = unpacked(claims, self._named_groups(), claims["jti"])
        identity = Identity(
            owner, name=claims["audit_name"], groups=groups, groups_as_of=claims["groups_as_of"]
        )
        return BrowserSession(identity, claims["name"], claims["jti"], claims["began_at"])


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
