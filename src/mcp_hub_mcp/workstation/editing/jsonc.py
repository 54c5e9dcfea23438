"""Edits JSON, which may have comments and trailing commas."""

import json
import re
from typing import Any, NoReturn

from mcp_hub_mcp.workstation.editing import brackets, lines
from mcp_hub_mcp.workstation.editing.nodes import (
    KeyPath,
    Node,
    NotParsableError,
    descend,
    holder_of,
    members_at,
)

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_COMMENT = r"//[^\r\n]*+|/\*(?:[^*]|\*(?!/))*+\*/"
_GAP = rf"(?:[ \t\r\n]++|{_COMMENT})*+"
# Strings, unclosed comments and commas that follow no value are matched too, only to be passed over.
_NOT_STRICT = re.compile(rf"{_STRING}?|[{{\[]{_GAP},|({_COMMENT}|,(?={_GAP}[}}\]]))|/\*(?s:.*)")
_GRAMMAR = brackets.Grammar(
    gap=re.compile(_GAP),
    key=re.compile(_STRING),
    scalar=re.compile(rf"{_STRING}|[\w.+-]++"),
    read_key=lambda key: (json.loads(key) if "\\" in key else key[1:-1],),
)


def parse(text: str) -> Any:
    if _GRAMMAR.gap.fullmatch(text):
        return {}
    strict = _NOT_STRICT.sub(lambda it: re.sub(r"[^\n]", " ", it[0]) if it[1] else it[0], text)
    try:
        return json.loads(strict, parse_constant=_refuse)
    except json.JSONDecodeError as error:
        raise NotParsableError(error.lineno, error.colno) from None


def insert(text: str, path: KeyPath, value: Any) -> str:
    if _GRAMMAR.gap.fullmatch(text):
        text = lines.with_lines(text, len(text), ["{}"])
    root = _root(text)
    node, (key,) = holder_of(root, path)
    label = "" if isinstance(key, int) else f"{lines.quoted(key)}: "
    is_one_line = bool(root.members) and "\n" not in text[root.start : root.end]
    indented = [] if is_one_line else (label + _written(value, lines.indent_step_of(text))).split("\n")
    return brackets.insert(text, node, key, _GRAMMAR.gap, label + _written(value), indented)


def replace(text: str, path: KeyPath, value: Any) -> str:
    node, _ = descend(_root(text), path)
    return lines.spliced(text, node.start, node.end, _written(value))


def rename(text: str, path: KeyPath, key: str) -> str:
    for member in reversed(members_at(*holder_of(_root(text), path))):
        text = lines.spliced(text, member.start, member.key_end, lines.quoted(key))
    return text


def delete(text: str, path: KeyPath) -> str:
    node, keys = holder_of(_root(text), path)
    *repeats, member = members_at(node, keys)
    text = brackets.delete(text, node, member, _GRAMMAR.gap)
    return delete(text, path) if repeats else text


def _root(text: str) -> Node:
    return brackets.read_value(text, brackets.end_of(_GRAMMAR.gap, text, 0), _GRAMMAR)


def _written(value: Any, indent: str | None = None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False)


def _refuse(constant: str) -> NoReturn:
    """Python reads NaN and Infinity, but no client does."""
    raise NotParsableError(1, 1)
