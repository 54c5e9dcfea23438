"""What a verified access token's claims mean: who is calling, and with which scopes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

# Microsoft's clients ask for `api://app/name` or `APP-ID/name`, and the token then says only `name`.
_QUALIFIED_SCOPE = re.compile(r"(?:\w+://.+|[0-9a-fA-F-]{36})/(?P<name>[^/]+)")
_WHATEVER_IS_GRANTED = ".default"


class ClaimError(Exception):
    """Why a token is refused. It is logged, so it names a claim and never repeats a value."""


def owner_named(claims: Mapping[str, Any], issuer: str, subject_claims: Sequence[str]) -> str:
    """The caller's identity, from the first of `subject_claims` that the token has."""
    for claim in subject_claims:
        if (subject := claims.get(claim)) is None:
            continue
        if not isinstance(subject, str) or not subject.strip():
            raise ClaimError(f"its {claim} claim is empty or is not text")
        # Another claim is named, so that one caller's `upn` can never pass for another's `sub`.
        return f"oidc:{issuer}:{subject}" if claim == "sub" else f"oidc:{issuer}#{claim}:{subject}"
    raise ClaimError(
        f"it has no {' or '.join(subject_claims)} claim. Name the claim that identifies a caller in "
        "MCP_HUB_OIDC_SUBJECT_CLAIMS"
    )


def granted_scopes(claims: Mapping[str, Any], required: Sequence[str], roles: Sequence[str]) -> list[str]:
    """The token's scopes, with each of `required` that it grants in another spelling.

    An application's token has roles instead of scopes. A role grants the scope of its own name, and any of
    `roles` grants them all. A user's roles grant nothing: they say nothing of what the client was allowed.
    """
    if claims.get("scope"):
        return _listed(claims["scope"])
    if claims.get("scp"):
        held = _listed(claims["scp"])
    else:
        held = _listed(claims.get("roles"))
        if set(held) & set(roles):
            return list(required)
    return [*held, *(scope for scope in required if scope not in held and _is_held_unqualified(scope, held))]


def _is_held_unqualified(scope: str, held: Sequence[str]) -> bool:
    """The resource before the name is safe to drop, since the token's audience has been checked."""
    if not (qualified := _QUALIFIED_SCOPE.fullmatch(scope)):
        return False
    return bool(held) if qualified["name"] == _WHATEVER_IS_GRANTED else qualified["name"] in held


def _listed(claim: object) -> list[str]:
    if isinstance(claim, list):
        return [item for item in claim if isinstance(item, str)]
    return claim.split() if isinstance(claim, str) else []
