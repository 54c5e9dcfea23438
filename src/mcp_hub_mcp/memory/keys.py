"""Which stored key a caller's key means, where Unicode can spell the same letters in several ways.

New keys are stored in NFC. Stores of format 1 may also hold a key in another spelling, or in two. Those are never
rewritten or joined: a key means its exact spelling if that is stored, and otherwise an equivalent one.
"""

from collections.abc import Callable

from mcp_hub_mcp.memory.model import MAX_KEY_CHARS
from mcp_hub_mcp.runtime.unicode import normalized


def canonical(key: str) -> str:
    """The spelling under which a new key is stored."""
    nfc = normalized("NFC", key)
    return nfc if len(nfc) <= MAX_KEY_CHARS else key  # a few characters grow, and an export must import again


def spellings(key: str) -> list[str]:
    """The spellings under which a key may be stored, in order of preference."""
    return list(dict.fromkeys((key, normalized("NFC", key), normalized("NFD", key))))


def resolve(key: str, is_stored: Callable[[str], bool]) -> str:
    """The spelling of the memory that `key` means, or the one to store it under."""
    candidates = spellings(key)
    if len(candidates) == 1:
        return key
    return next(filter(is_stored, candidates), canonical(key))
