"""A person's groups in a form that fits a cookie: a short keyed hash of each.

Hashes cannot be read back, but they can be held against the groups that the access rules name at any later time. So
an edit of the rules applies to a browser that has signed in already.
"""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import lru_cache

_HASH_BYTES = 6  # they are keyed, so nobody can search for a group's name that collides with another


def packings(groups: frozenset[str] | None, named: frozenset[str], key: bytes) -> Iterator[dict[str, str]]:
    """Claims that stand for `groups`, from the longest to the shortest: all, the `named` ones, and "unknown"."""
    if groups is not None:
        yield {"groups": _packed(groups, key)}
        yield {"groups": _packed(groups & named, key), "among": _fingerprint(named)}
    yield {}


def unpacked(claims: Mapping[str, str], named: frozenset[str], key: bytes) -> frozenset[str] | None:
    """Which of the `named` groups the person is in, or None if the claims cannot tell."""
    if "groups" not in claims or ("among" in claims and claims["among"] != _fingerprint(named)):
        return None
    packed, by_hash = base64.b64decode(claims["groups"]), _by_hash(named, key)
    hashes = (packed[start : start + _HASH_BYTES] for start in range(0, len(packed), _HASH_BYTES))
    return frozenset(by_hash[it] for it in hashes if it in by_hash)


def _packed(groups: frozenset[str], key: bytes) -> str:
    return base64.b64encode(b"".join(_hash(group, key) for group in groups)).decode()


@lru_cache(maxsize=8)
def _by_hash(groups: frozenset[str], key: bytes) -> dict[bytes, str]:
    return {_hash(group, key): group for group in groups}


def _hash(group: str, key: bytes) -> bytes:
    text = group.encode(errors="surrogatepass")
    return hashlib.blake2b(text, digest_size=_HASH_BYTES, key=key, person=b"group").digest()


def _fingerprint(groups: frozenset[str]) -> str:
    return hashlib.sha256(json.dumps(sorted(groups)).encode()).hexdigest()[:24]
