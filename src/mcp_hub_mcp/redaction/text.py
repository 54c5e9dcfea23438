"""Text as a reader sees it."""

import re

from mcp_hub_mcp.runtime.unicode import normalized

_INVISIBLE = re.compile(
    r"[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u034f\u0600-\u0605\u061c\u06dd\u070f\u0890\u0891\u08e2"
    r"\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ud800-\udfff"
    r"\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\ufffe\uffff\U000110bd\U000110cd\U00013430-\U0001343f"
    r"\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]+"
)
_LINE_BREAK = re.compile(r"\r\n?|[\x0b\x0c\x85\u2028\u2029]")


def visible(text: str, limit: int | None = None) -> str:
    """The first `limit` characters of `text`, in NFC, with nothing that a reader cannot see but line breaks."""
    if text.isascii() and text.isprintable():
        return text[:limit]
    text = _LINE_BREAK.sub("\n", _INVISIBLE.sub("", text)[:limit]).replace("\t", " ")
    return normalized("NFC", text)
