"""Who is calling, and the names by which rules and commands know them."""

import re
from dataclasses import dataclass, field

LOCAL = "local"  # the one caller where there is no authentication, and whoever runs a command
EVERYONE = "everyone"


@dataclass(frozen=True, slots=True)
class Identity:
    """`owner` is `local`, `token:NAME`, or `oidc:ISSUER:SUBJECT` with `#CLAIM` after the issuer if not `sub`."""

    owner: str = LOCAL
    name: str = field(default="", kw_only=True)  # for people to read, where the issuer gives one
    # Those that its token names. None if the token says that it leaves them out, as Entra ID's does past 200.
    groups: frozenset[str] | None = field(default=frozenset(), kw_only=True)
    groups_as_of: float | None = field(default=None, kw_only=True)  # when the issuer said so


STRANGER = Identity("unknown")  # in the audit trail, whoever failed to sign in


def subject_of(owner: str, issuer: str | None) -> str:
    """How a rule names this owner: `user:SUBJECT`, `token:NAME` or `local`."""
    found = re.fullmatch(rf"oidc:{re.escape(issuer or '')}(?:#[^:]+)?:(.*)", owner, re.DOTALL)
    return f"user:{found[1]}" if found else owner


def owners_named(text: str, issuer: str | None, subject_claims: tuple[str, ...]) -> list[str]:
    """The owners that an operator may mean by `token:NAME`, `user:SUBJECT`, a bare subject, or a whole owner."""
    if text == LOCAL or text.startswith(("token:", "oidc:")):
        return [text]
    if issuer is None:
        return [] if text.startswith("user:") else [f"token:{text}"]
    subject = text.removeprefix("user:")
    return [f"oidc:{issuer}{'' if claim == 'sub' else f'#{claim}'}:{subject}" for claim in subject_claims]
