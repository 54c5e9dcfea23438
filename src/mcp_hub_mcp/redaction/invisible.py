"""Invisible characters: removing them from a text, and recognising those that are there to hide something."""

import re

from mcp_hub_mcp.runtime.patterns import LazyPattern
from mcp_hub_mcp.runtime.unicode import normalized

# Control and format characters, fillers, variation selectors, tags and lone surrogates.
_INVISIBLE_CHARACTERS = (
    r"\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u034f\u0600-\u0605\u061c\u06dd\u070f\u0890\u0891\u08e2"
    r"\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ud800-\udfff"
    r"\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\ufffe\uffff\U000110bd\U000110cd\U00013430-\U0001343f"
    r"\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
_INVISIBLE = LazyPattern(f"[{_INVISIBLE_CHARACTERS}]+")
_BLANK = LazyPattern(rf"[\s{_INVISIBLE_CHARACTERS}]*+")
_LINE_BREAK = LazyPattern(r"\r\n?|[\x0b\x0c\x85\u2028\u2029]")
_SLICE_CHARS = 50_000
_MAX_COMPOSED = 4  # NFC makes one character of at most this many

_ZERO_WIDTH = r"\u180e\u200b-\u200d\u2060-\u2064\ufeff\u115f\u1160\u3164\uffa0"
_SELECTORS = r"\ufe00-\ufe0f\U000e0100-\U000e01ef"

# The flag of England is a black flag, the tags of a region's short code, and an end tag.
_REGIONAL_FLAG = LazyPattern(r"\U0001f3f4[\U000e0030-\U000e0039\U000e0061-\U000e007a]{3,6}\U000e007f")
_JOINED = r"\u0600-\u0dff\u2000-\u2bff\U0001f000-\U0001faff"  # Arabic and Indic letters, symbols and emoji
_BELONGING_OR_STRAY = LazyPattern(
    rf"({_REGIONAL_FLAG.pattern}|\ufe0f\u20e3"  # the second makes a digit a key
    rf"|(?![{_INVISIBLE_CHARACTERS}])[{_JOINED}]\ufe0f?(?:[\u200c\u200d](?=[{_JOINED}]))?)|[{_INVISIBLE_CHARACTERS}]"
)
_HIDING = LazyPattern(
    rf"""
      [\U000e0000-\U000e007f]                       # tags, which spell out text that only a model reads
    | [\u202a-\u202e\u2066-\u2069]                  # controls that reorder what follows
    | [\x08\x1b\x9b]                                # controls that erase text in a terminal
    | [{_ZERO_WIDTH}{_SELECTORS}]{{3}}              # more in a row than an emoji needs
    | [ -~] [\U000e0100-\U000e01ef]                 # selectors of a Han character's form, which can spell out bytes
    | [A-Za-z0-9] [{_ZERO_WIDTH}]{{1,2}} [A-Za-z0-9]  # Persian or Thai words need these, but no Latin word does
    """,
    re.VERBOSE,
)
# Pasted prose often has a stray one. In a name, it makes two that look the same differ.
_HIDING_IN_A_NAME = LazyPattern(rf"[A-Za-z0-9][{_ZERO_WIDTH}\xad\u034f]|[{_ZERO_WIDTH}\xad\u034f][A-Za-z0-9]")


def visible(text: str, limit: int | None = None) -> str:
    """`text` in NFC, with nothing that a reader cannot see but line breaks, cut to `limit` characters."""
    start_of_text = text[:limit]
    if text.isascii() and start_of_text.isprintable():
        return start_of_text
    enough = len(text) if limit is None else _MAX_COMPOSED * limit
    kept = ""
    # In slices, so that megabytes past the limit are not read, and no one call holds the interpreter for long.
    for start in range(0, len(text), _SLICE_CHARS):
        kept += _INVISIBLE.sub("", text[start : start + _SLICE_CHARS])
        if len(kept) >= enough:
            break
    kept = _LINE_BREAK.sub("\n", kept[:enough]).replace("\t", " ")
    return normalized("NFC", kept)[:limit]


def without_strays(value: str) -> str:
    """A config's value without invisible characters, but for those that belong to an emoji or to a word's script."""
    return _BELONGING_OR_STRAY.sub(lambda match: match[1] or "", value)


def without_leading_blanks(text: str) -> str:
    """`text` from its first character that is neither white space nor invisible."""
    blanks = _BLANK.match(text)
    return text[blanks.end() :] if blanks else text


def has_hidden_characters(text: str, *, is_name: bool = False) -> bool:
    """Whether it hides text from a reader. The invisible characters of an emoji or of Persian do not count."""
    if text.isascii():
        return "\x1b" in text or "\x08" in text
    if is_name and _HIDING_IN_A_NAME.search(text):
        return True
    return _HIDING.search(_REGIONAL_FLAG.sub("", text)) is not None
