"""Edits JSON, which may have comments and trailing commas."""

import json
import re
from typing import Any, NoReturn

from mcp_hub_mcp.launch.syntax import WrittenNumber
from mcp_hub_mcp.workstation.editing import brackets, lines
from mcp_hub_mcp.workstation.editing.nodes import (
    KeyPath,
    Member,
    Node,
    NotEditableError,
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
_MAX_MOVED_DEPTH = 4  # as for a server that was pasted among another's variables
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
        return json.loads(strict, parse_float=WrittenNumber, parse_constant=_refuse)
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


def moved(text: str, name: str, value: Any, destination: KeyPath) -> str:
    """With the member `name`, which holds `value`, moved with its comments to the object at `destination`.

    The member is looked for by its value, since one below a repeated key has no path. An object that it leaves empty
    goes too.
    """
    *_, (_, member) = _way_to(text, name, value)
    outdent = "\n" + lines.indent_at(text, member.start)
    written = text[member.value.start : member.value.end]
    # It is put in with a stand-in, so that the search still finds only the original.
    text = insert(text, (*destination, name), None)
    for level, (holder, member) in enumerate(reversed(_way_to(text, name, value))):
        holder = brackets.read_value(text, holder.start, _GRAMMAR)
        member = next(it for it in holder.members if it.start == member.start)
        if level and text[member.value.start + 1 : member.value.end - 1].strip():
            break
        text = brackets.delete(text, holder, member, _GRAMMAR.gap)
    node, _ = descend(_root(text), (*destination, name))
    indent = "\n" + lines.indent_at(text, node.start)
    return lines.spliced(text, node.start, node.end, written.replace(outdent, indent))


def without_trailing_commas(text: str) -> str:
    return _NOT_STRICT.sub(lambda it: "" if it[1] == "," else it[0], text)


def _way_to(text: str, name: str, value: Any) -> list[tuple[Node, Member]]:
    """Each object on the way to the shallowest such member, with the member of it that leads there."""
    root = _root(text)
    ways = [[(root, member)] for member in root.members]
    for way in ways:
        _, member = way[-1]
        if member.keys == (name,) and parse(text[member.value.start : member.value.end]) == value:
            return way
        if text[member.value.start] == "{" and len(way) < _MAX_MOVED_DEPTH:
            ways += ([*way, (member.value, inner)] for inner in member.value.members)
    raise NotEditableError


def _root(text: str) -> Node:
    return brackets.read_value(text, brackets.end_of(_GRAMMAR.gap, text, 0), _GRAMMAR)


def _written(value: Any, indent: str | None = None) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False)


def _refuse(constant: str) -> NoReturn:
    """Python reads NaN and Infinity, but no client does."""
    raise NotParsableError(1, 1)
