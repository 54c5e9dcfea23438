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
# The value is the one group that takes part in a match.
_VALUE = re.compile(
    r"""\\+"([^"\\\n]*+)"""  # in the escaped quotes of JSON inside JSON
    r"""|"((?:[^"\\\n]|\\.|"")*+)|'((?:[^'\n]|'')*+)|`([^`\n]*+)"""  # in quotes, which are doubled inside
    r"""|\{(?![\s"'{])((?:[^}\n]|\}\}){1,200}+)\}(?=;|$)"""  # in ODBC's braces, likewise
    # Unquoted: a <fill in>, or all up to a space, a semicolon, the next parameter or a quote that closes something.
    r"""|((?:(?i:bearer|basic|token) )?"""
    r"""(?:<[^<>\n]{1,80}>|(?:(?![&,][\w.-]{1,40}=)[^\s;"'`]|["'`]++(?=[A-Za-z0-9!#$%^@_]))++))"""
)
# Between the semicolons of a connection string, an unquoted password may hold anything else, spaces too.
_BETWEEN_SEMICOLONS = re.compile(r"""([^\s;"'`{\\][^;\n]{0,200}+)(?=;(?:[A-Za-z][\w ]{0,40}=|["'`\n]|$))""")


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
        value = _VALUE.match(text, position)
        if text.endswith(f";{name}=", 0, position) and role_of(name) is Role.SECRET:
            value = _BETWEEN_SEMICOLONS.match(text, position) or value
        if value and value.lastindex:
            start, end = value.span(value.lastindex)
            yield NamedValue(name, start, end, is_exact=is_quoted or label[0] == f"{name}=")
            position = value.end()
