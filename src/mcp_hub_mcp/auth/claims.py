"""What a verified access token's claims mean: who is calling, in which groups, and with which scopes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from mcp.server.auth.provider import AccessToken

from mcp_hub_mcp.access.identity import Identity

# Microsoft's clients ask for `api://app/name` or `APP-ID/name`, and the token then says only `name`.
_QUALIFIED_SCOPE = re.compile(r"(?:\w+://.+|[0-9a-fA-F-]{36})/(?P<name>[^/]+)")
_ANY_SCOPE = ".default"  # Microsoft's name for whatever the client has been granted
_ID_TOKEN_CLAIMS = ("nonce", "at_hash", "c_hash")
_PERSON_CLAIMS = ("preferred_username", "upn", "unique_name")
_NAME_CLAIMS = (*_PERSON_CLAIMS, "email", "name")  # first those that tell two people of one name apart
_MAX_NAME_CHARS = 120


class VerifiedToken(AccessToken):
    """A good token. Its owner is also in `client_id`, which the SDK's middleware takes for the user's name."""

    identity: Identity


class ClaimError(Exception):
    """Why a token is refused. It is logged, so it names a claim and never repeats a value."""


def owner_from_claims(claims: Mapping[str, Any], issuer: str, subject_claims: Sequence[str]) -> str:
    """The caller's identity, from the first of `subject_claims` that the token has."""
    for claim in subject_claims:
        if (subject := claims.get(claim)) is None:
            continue
        if not isinstance(subject, str) or not subject.strip():
            raise ClaimError(f"its {claim} claim is empty or is not text")
        if claim == "sub":
            return f"oidc:{issuer}:{subject}"
        # The claim is part of the identity, so that one caller's `upn` can never pass for another's `sub`.
        return f"oidc:{issuer}#{claim}:{subject}"
    raise ClaimError(
        f"it has no {' or '.join(subject_claims)} claim. Name the claim that identifies a caller in "
        "MCP_HUB_OIDC_SUBJECT_CLAIMS"
    )


def name_from_claims(claims: Mapping[str, Any]) -> str:
    """What people can know the caller by, or "". It grants nothing: many issuers let users choose it."""
    name = next((it for it in map(claims.get, _NAME_CLAIMS) if it and isinstance(it, str)), "")
    return "".join(filter(str.isprintable, name[:_MAX_NAME_CHARS]))


def groups_from_claims(claims: Mapping[str, Any], group_claims: Sequence[str]) -> frozenset[str] | None:
    """The groups in all of `group_claims`. None if the token leaves some out, or has them in an unknown form."""
    left_out = claims.get(
        "_claim_names"
    )  # OpenID Connect's way to say that a claim must be fetched elsewhere
    groups: set[str] = set()
    for path in group_claims:
        values = list(_values_at(claims, path))
        if isinstance(left_out, dict) and any(f"{path}.".startswith(f"{name}.") for name in left_out):
            return None
        if path == "groups" and claims.get("hasgroups") and not values:
            return None
        for value in values:
            items = value if isinstance(value, list) else [value]
            if not all(type(item) in (str, int) for item in items):
                return None
            groups.update(map(str, items))
    return frozenset(groups)


def refuse_id_token(claims: Mapping[str, Any]) -> None:
    """Raises `ClaimError` for an ID token, which has our audience if the site and the API share a registration.

    A token with scopes is none, whatever else it has: Keycloak before version 25 put the nonce in access tokens too.
    """
    if not (claims.get("scope") or claims.get("scp")):
        for claim in _ID_TOKEN_CLAIMS:
            if claim in claims:
                raise ClaimError(f"its {claim} claim shows it to be an ID token, and not an access token")


def granted_scopes(claims: Mapping[str, Any], required: Sequence[str], roles: Sequence[str]) -> list[str]:
    """The token's scopes, with each of `required` that it grants in another spelling.

    An application's token has roles instead of scopes. A role grants the scope of its own name, and any of
    `roles` grants them all. A user's roles grant nothing: they say nothing of what the client was allowed.
    """
    if claims.get("scope"):
        return _names_in(claims["scope"])
    if claims.get("scp"):
        held = _names_in(claims["scp"])
    elif claims.get("idtyp") == "user" or any(claim in claims for claim in _PERSON_CLAIMS):
        return []
    else:
        held = _names_in(claims.get("roles"))
        if set(held) & set(roles):
            return list(required)
    respelled = [scope for scope in required if scope not in held and _is_held_unqualified(scope, held)]
    return held + respelled


def resource_of(scope: str) -> str:
    """`api://app` for `api://app/name`, and "" for a scope that is not in Microsoft's form."""
    return scope.rpartition("/")[0] if _QUALIFIED_SCOPE.fullmatch(scope) else ""


def _is_held_unqualified(scope: str, held: Sequence[str]) -> bool:
    """Whether `scope` is `resource/name`, and the token holds `name`.

    The resource is safe to drop, since the token's audience has been checked.
    """
    if not (qualified := _QUALIFIED_SCOPE.fullmatch(scope)):
        return False
    if qualified["name"] == _ANY_SCOPE:
        return bool(held)
    return qualified["name"] in held


def _values_at(claims: Mapping[str, Any], path: str) -> Iterator[object]:
    """What a path such as `realm_access.roles` leads to. A name may have dots of its own, as a URL does."""
    for name, value in claims.items():
        if name == path and value is not None:
            yield value
        elif isinstance(value, dict) and path.startswith(f"{name}."):
            yield from _values_at(value, path.removeprefix(f"{name}."))


def _names_in(claim: object) -> list[str]:
    """The names in a claim, which issuers write as a list or as one string with spaces."""
    if isinstance(claim, list):
        return [item for item in claim if isinstance(item, str)]
    return claim.split() if isinstance(claim, str) else []
