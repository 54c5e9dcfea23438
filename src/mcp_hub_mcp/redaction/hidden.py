"""Recognises characters that hide text from a reader, as opposed to the invisible ones that ordinary text has."""

import re

_ZERO_WIDTH = r"\u180e\u200b-\u200d\u2060-\u2064\ufeff\u115f\u1160\u3164\uffa0"
_SELECTORS = r"\ufe00-\ufe0f\U000e0100-\U000e01ef"

# The flag of England is a black flag, the tags of a region's short code, and an end tag.
_REGIONAL_FLAG = re.compile(r"\U0001f3f4[\U000e0030-\U000e0039\U000e0061-\U000e007a]{3,6}\U000e007f")
_HIDING = re.compile(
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
_HIDING_IN_A_NAME = re.compile(rf"[A-Za-z0-9][{_ZERO_WIDTH}\xad\u034f]|[{_ZERO_WIDTH}\xad\u034f][A-Za-z0-9]")


def has_hidden_characters(text: str, *, is_name: bool = False) -> bool:
    if text.isascii():
        return "\x1b" in text or "\x08" in text
    if is_name and _HIDING_IN_A_NAME.search(text):
        return True
    return _HIDING.search(_REGIONAL_FLAG.sub("", text)) is not None
