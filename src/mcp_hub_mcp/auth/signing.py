"""Signed cookies. One is a JWT, with a second signature at its end while the secret key is being changed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import jwt

_ALGORITHM = "HS256"
_MAX_SIGNATURES = 2
_NOT_OURS = (jwt.PyJWTError, ValueError, RecursionError)


def sign(claims: Mapping[str, Any], keys: Sequence[bytes]) -> str:
    first, *others = (jwt.encode(dict(claims), key, _ALGORITHM) for key in keys)
    return ".".join([first, *(token.rpartition(".")[2] for token in others)])


def verified_claims(
    cookie: str, keys: Sequence[bytes], *, may_have_expired: bool = False
) -> dict[str, Any] | None:
    """The claims of a cookie that one of `keys` has signed."""
    for token, key in product(_tokens_in(cookie), keys):
        with suppress(*_NOT_OURS):
            return jwt.decode(token, key, [_ALGORITHM], options={"verify_exp": not may_have_expired})
    return None


def claimed_subject(cookie: str) -> str:
    """Whose the cookie says that it is, which tells only which keys to try."""
    with suppress(*_NOT_OURS, IndexError, KeyError):
        return str(jwt.decode(_tokens_in(cookie)[0], options={"verify_signature": False})["sub"])
    return ""


def _tokens_in(cookie: str) -> list[str]:
    parts = cookie.split(".")
    return [".".join([*parts[:2], signature]) for signature in parts[2 : 2 + _MAX_SIGNATURES]]
