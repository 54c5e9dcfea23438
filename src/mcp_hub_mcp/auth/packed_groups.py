"""A person's groups in a form that fits a cookie: a short salted hash of each.

Hashes cannot be read back, but they can be held against the groups that the access rules name at any later time. So
an edit of the rules applies to a browser that has signed in already.
"""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping

_HASH_BYTES = (
    6  # each session has a new salt, so nobody can prepare a group's name that collides with another
)


def packings(groups: frozenset[str] | None, named: frozenset[str], salt: str) -> Iterator[dict[str, str]]:
    """Claims that stand for `groups`, from the longest to the shortest: all, the `named` ones, and "unknown"."""
    if groups is not None:
        yield {"groups": _packed(groups, salt)}
        yield {"groups": _packed(groups & named, salt), "among": _fingerprint(named)}
    yield {}


def unpacked(claims: Mapping[str, str], named: frozenset[str], salt: str) -> frozenset[str] | None:
    """Which of the `named` groups the person is in, or None if the claims cannot tell."""
    if "groups" not in claims or ("among" in claims and claims["among"] != _fingerprint(named)):
        return None
    packed, by_hash = base64.b64decode(claims["groups"]), {_hash(group, salt): group for group in named}
    hashes = (packed[start : start + _HASH_BYTES] for start in range(0, len(packed), _HASH_BYTES))
    return frozenset(by_hash[it] for it in hashes if it in by_hash)


def _packed(groups: frozenset[str], salt: str) -> str:
    return base64.b64encode(b"".join(_hash(group, salt) for group in groups)).decode()


def _hash(group: str, salt: str) -> bytes:
    text = group.encode(errors="surrogatepass")
    return hashlib.blake2b(text, digest_size=_HASH_BYTES, key=salt.encode()).digest()


def _fingerprint(groups: frozenset[str]) -> str:
    return hashlib.sha256(json.dumps(sorted(groups)).encode()).hexdigest()[:24]
