"""Finds the named values inside a text: a URL's parameters, JSON members, `Password=…;`, a command's options."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from mcp_hub_mcp.redaction.names import Role, role_of

_NAME_AND_SIGN = re.compile(
    r"(?<![\w.-])(?:"
    r"(?P<flag>--[\w.-]++) ++(?!-)"  # --flag, and then no other flag
    r"|(?P<name>[\w.-]++)(?:\\{0,3}[\"']\]?|[`*]{1,2})?"  # a name, and what closes its quotes or its Markdown
    r" {0,20}+(?:=>|:=|[=:：])(?!//|=)(?:\*\*(?= ))? {0,20}+"  # its sign, but not that of https:// or ==
    r")",
    re.ASCII,
)
_UNQUOTED = r"""(?:(?![&,][\w.-]{1,40}=)[^\s;"'`])++"""  # up to a space, quote, semicolon or next parameter
_KEYWORD = r"[A-Za-z][\w ]{0,40}="  # of a connection string, such as `User Id=`

# In each of these, the value is the one group that takes part in a match.
_VALUE = re.compile(
    r"""\\+"([^"\\\n]*+)"""  # in the escaped quotes of JSON inside JSON
    r"""|"((?:[^"\\\n]|\\.|"")*+)|'((?:[^'\n]|'')*+)|`([^`\n]*+)"""  # in quotes, which are doubled inside
    r"""|\{([^{}"\s]++)\}(?=;|$)"""  # in ODBC's braces
    r"|((?:(?i:bearer|basic|token) )?(?:<[^<>\n]{1,80}>|" + _UNQUOTED + "))"  # a <fill in>, or unquoted
)
# A secret may hold marks that end other values. Under any other name, these would swallow the secrets that follow.
_SECRET_IN_BRACES = re.compile(r"""\{(?![\s"'{])((?:[^}\n]|\}\}){1,200}+)\}(?=;|$)""")
_SECRET_WITH_QUOTES = re.compile(
    r"""((?:[^\s;"'`\\(\[{]{1,200}+["'`]++(?=[A-Za-z0-9!#$%^@_]))++""" + _UNQUOTED + ")"
)
# In a connection string it may hold spaces too: all up to a semicolon, or a quote that closes the string.
_IN_CONNECTION_STRING = re.compile(
    r"""([^\s;"'`{\\](?:(?!\\*+["'`](?:[\s,.)\]}]|[^\x00-\x7f]|$))[^;\n]){0,200}+)(?=[;\\"'`]|$)"""
)
_AFTER_A_PAIR = re.compile(rf""";(?: ?{_KEYWORD}|["'`\n]|$)""")
_EARLIER_PAIRS = re.compile(rf"""(?:\A|["'`])((?:{_KEYWORD}[^;"'`\n]*+; ?)*+)\Z""")
_MAX_EARLIER_CHARS = 500


class NamedValue(NamedTuple):
    """A name, and where in the text its value stands."""

    name: str
    start: int
    end: int
    is_exact: bool  # NAME=value or "name": "value", as opposed to what may be a sentence


def named_values(text: str) -> Iterator[NamedValue]:
    """Each `NAME=value`, `"name": "value"`, `Name: value` and `--flag value` that is worth judging by its name."""
    # A sign is far quicker to look for than a name, and most texts have none.
    if not ("=" in text or ":" in text or "：" in text or "--" in text):
        return
    position = 0
    while label := _NAME_AND_SIGN.search(text, position):
        position = label.end()
        name = label["flag"] or label["name"]
        is_quoted = text.startswith(('"', "'", "`", '\\"'), position)
        is_image_or_host = label[0] == f"{name}:" and role_of(name) is not Role.SECRET  # redis:7, db:5432
        if not is_quoted and (is_image_or_host or role_of(name) is Role.UNKNOWN):
            continue
        is_assignment = label[0] == f"{name}="
        value = _secret_with_marks(text, name, position, is_assignment) or _VALUE.match(text, position)
        if value and value.lastindex:
            start, end = value.span(value.lastindex)
            yield NamedValue(name, start, end, is_exact=is_quoted or is_assignment)
            position = value.end()


def _secret_with_marks(text: str, name: str, position: int, is_assignment: bool) -> re.Match[str] | None:
    """The value at `position`, if it is a secret that may run past a space or a quote."""
    if role_of(name) is not Role.SECRET:
        return None
    if is_assignment:
        value = _IN_CONNECTION_STRING.match(text, position)
        if value and _is_in_connection_string(text, name, value):
            return value
        if value := _SECRET_IN_BRACES.match(text, position):
            return value
    return _SECRET_WITH_QUOTES.match(text, position)


def _is_in_connection_string(text: str, name: str, value: re.Match[str]) -> bool:
    """Whether this is one of several `Name=value;` pairs.

    The first and the last look like a shell's `TOKEN=… npm start`. So they count only under a connection string's own
    keywords, and only where the pairs fill the text or its quotes.
    """
    start = value.start() - len(f"{name}=")
    ends_with_semicolon = _AFTER_A_PAIR.match(text, value.end()) is not None
    if ends_with_semicolon and text.endswith(";", 0, start):
        return True
    if name.lower() not in ("password", "pwd"):
        return False
    earlier = _EARLIER_PAIRS.search(text, max(0, start - _MAX_EARLIER_CHARS), start)
    is_last = not text.startswith(";", value.end())
    return earlier is not None and (ends_with_semicolon or (is_last and bool(earlier[1])))
