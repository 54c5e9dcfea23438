"""Text in one clean form, whichever kind of file it came from."""

import re

from mcp_hub_mcp.documents.model import check_length
from mcp_hub_mcp.runtime.unicode import normalized

_LINE_BREAK = re.compile("\r+\n?|[\v\f\x85\u2028\u2029]")
# The joiners U+200C and U+200D stay: Persian, Indic scripts and emoji are spelled with them.
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*[A-Za-z]|"  # a terminal's colour codes
    "[\0-\x08\x0e-\x1f\x7f-\x9f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ud800-\udfff\ufeff\ufffe\uffff"
    "\U000e0000-\U000e007f]"
)
_ODD_SPACE = re.compile("[\xa0\u2000-\u200a\u202f]")
_TRAILING_SPACE = re.compile(r"(?<![ \t])[ \t]++$", re.MULTILINE)
_LIGATURE = re.compile("[\ufb00-\ufb06]")

# A short data URL is more likely an example in a manual than a picture. Base64 may be wrapped over lines.
_DATA_URL = re.compile(
    r"""data:[\w.+-]{1,40}/[\w.+-]{1,100}(?:;[\w=.-]{1,40}){0,4},
        (?:(?<=base64,)\s*+[\w+/=%-]{40,}+(?:\n[ \t]*+[\w+/=%-]{40,}+)*+(?:\n[ \t]*+[\w+/=%-]++(?=[)"']))?+
        |[^\s)"'>]{200,}+)""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
# How notebooks and e-mails hold their pictures: base64 with no URL around it.
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{60,}+(?:\n[ \t]*+[A-Za-z0-9+/]{60,}+)*+={0,2}")
_MIN_BASE64_CHARS = 1000
_PLACEHOLDER = "…"


def cleaned(text: str) -> str:
    """The text in NFC, with plain line breaks and spaces, no embedded pictures, and no invisible characters."""
    text = _LINE_BREAK.sub(_plain_breaks, text)
    text = _BASE64.sub(_placeholder_if_encoded, _DATA_URL.sub(_PLACEHOLDER, text))
    check_length(len(text))
    text = _ODD_SPACE.sub(" ", _INVISIBLE.sub("", text))
    text = _LIGATURE.sub(lambda ligature: normalized("NFKC", ligature[0]), text)
    return normalized("NFC", _TRAILING_SPACE.sub("", text))


def _plain_breaks(match: re.Match[str]) -> str:
    """One newline for any run of returns that ends in one, and otherwise one for each break."""
    return "\n" if match[0].endswith("\n") else "\n" * len(match[0])


def _placeholder_if_encoded(run: re.Match[str]) -> str:
    # Lists of checksums or paths have the same letters, but no plus sign.
    is_encoded = len(run[0]) >= _MIN_BASE64_CHARS and "+" in run[0]
    return _PLACEHOLDER if is_encoded else run[0]
