"""Edits TOML. A new server is a section at the end of the file, where it parts no comment from its subject."""

import json
import re
from typing import Any, NamedTuple

import tomli

from mcp_hub_mcp.launch.syntax import WrittenNumber
from mcp_hub_mcp.workstation.editing import brackets, lines
from mcp_hub_mcp.workstation.editing.nodes import (
    KeyPath,
    Member,
    Node,
    NotParsableError,
    descend,
    holder_of,
    members_at,
)

_ONE_LINE_STRING = r""""(?:[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_LONG_STRING = r'"""(?:[^"\\]|\\(?s:.)|"(?!""))*+"{3,5}' + r"|'''(?:[^']|'(?!''))*+'{3,5}"
_KEY_PART = rf"(?:[A-Za-z0-9_-]++|{_ONE_LINE_STRING})"
_KEY = rf"{_KEY_PART}(?:[ \t]*+\.[ \t]*+{_KEY_PART})*+"
_HEADER = re.compile(rf"\[\[?[ \t]*+({_KEY})[ \t]*+\]\]?")
_SECTION_DEPTH = 2  # [mcp_servers.NAME]. A table below that is written inline


def _read_key(key: str) -> KeyPath:
    parts = re.findall(_KEY_PART, key)
    return tuple(tomli.loads(f"key = {part}")["key"] if part[0] in "\"'" else part for part in parts)


_GRAMMAR = brackets.Grammar(
    gap=re.compile(r"(?:[ \t\r\n]++|#[^\r\n]*+)*+"),
    key=re.compile(_KEY),
    scalar=re.compile(
        rf"{_LONG_STRING}|{_ONE_LINE_STRING}|[\w.:+-]++(?: \d[\w.:+-]++)?"
    ),  # a date may have a space
    read_key=_read_key,
)


class _Section(NamedTuple):
    """A header and the pairs below it, whose keys are whole paths. The first section has no header."""

    keys: KeyPath
    start: int
    header_end: int
    members: list[Member]

    @property
    def end(self) -> int:
        return self.members[-1].value.end if self.members else self.header_end


def parse(text: str) -> Any:
    try:
        return tomli.loads(text, parse_float=WrittenNumber)
    except tomli.TOMLDecodeError as error:
        raise NotParsableError(error.lineno, error.colno) from None


def insert(text: str, path: KeyPath, value: Any) -> str:
    sections = _sections(text)
    node, keys = holder_of(_root(sections), path)
    if node.is_bracketed:
        written = _written(value) if isinstance(keys[0], int) else _pair(keys, value)
        return brackets.insert(text, node, keys[0], _GRAMMAR.gap, written)
    if isinstance(value, dict) and value and len(path) < _SECTION_DEPTH:
        for key, item in value.items():
            text = insert(text, (*path, key), item)
        return text
    if isinstance(value, dict) and len(path) == _SECTION_DEPTH:
        return _with_section(text, path, value)

    table = path[:-1]
    for section in sections:
        siblings = [member for member in section.members if member.keys[: len(table)] == table]
        if section.keys == table or (siblings and len(section.keys) < len(table)):
            start, end = (
                (siblings[-1].start, siblings[-1].value.end) if siblings else (section.start, section.end)
            )
            line = lines.indent_at(text, start) + _pair(path[len(section.keys) :], value)
            return lines.with_lines(text, end and lines.line_end(text, end), [line])
    return _with_section(text, table, {str(path[-1]): value})


def replace(text: str, path: KeyPath, value: Any) -> str:
    node, rest = descend(_root(_sections(text)), path)
    if rest:  # it is a section, or made of dotted keys
        return insert(delete(text, path), path, value)
    return lines.spliced(text, node.start, node.end, _written(value))


def rename(text: str, path: KeyPath, key: str) -> str:
    """Changes that part of each header and dotted key that has it."""
    sections, spans = _sections(text), []
    node, keys = holder_of(_root(sections), path)
    named = [(it.keys, it.start, it.key_end) for it in members_at(node, keys)]
    if not node.is_bracketed:
        named += [(it.keys, it.start, it.header_end) for it in sections if it.keys[: len(keys)] == keys]
    for whole, start, end in named:
        parts = list(re.compile(_KEY_PART).finditer(text, start, end))
        position = (
            len(keys) - 1 - (len(whole) - len(parts))
        )  # the parts before these are in its section's header
        spans += [parts[position].span()] if position >= 0 else []
    for start, end in sorted(spans, reverse=True):
        text = lines.spliced(text, start, end, _key((key,)))
    return text


def delete(text: str, path: KeyPath) -> str:
    sections = _sections(text)
    node, keys = holder_of(_root(sections), path)
    if node.is_bracketed:
        *others, member = members_at(node, keys)
        text = brackets.delete(text, node, member, _GRAMMAR.gap)
        return delete(text, path) if others else text
    for section in reversed(sections):
        if section.keys[: len(path)] == path:
            text = _without_section(text, section)
            continue
        for member in reversed(section.members):
            if member.keys[: len(path)] == path:
                text = lines.without(text, member.start, member.value.end)
    return text


def _sections(text: str) -> list[_Section]:
    sections, position = [_Section((), 0, 0, [])], 0
    while (position := brackets.end_of(_GRAMMAR.gap, text, position)) < len(text):
        if header := _HEADER.match(text, position):
            sections.append(_Section(_read_key(header[1]), position, header.end(), []))
        else:
            pair = brackets.read_pair(text, position, _GRAMMAR)
            sections[-1].members.append(pair._replace(keys=sections[-1].keys + pair.keys))
        position = sections[-1].end
    return sections


def _root(sections: list[_Section]) -> Node:
    return Node(0, sections[-1].end, [member for it in sections for member in it.members], is_collection=True)


def _with_section(text: str, path: KeyPath, table: dict[str, Any]) -> str:
    section = [f"[{_key(path)}]", *(_pair((key,), value) for key, value in table.items())]
    return lines.with_lines(text, len(text), ["", *section] if text else section)


def _without_section(text: str, section: _Section) -> str:
    """The blank line above it goes too, unless that then parts what is above from what is below."""
    start, below = lines.line_start(text, section.start), lines.line_end(text, section.end)
    above = lines.line_start(text, max(start - 1, 0))
    if not text[above:start].strip() and not text[below : lines.line_end(text, below)].strip():
        start = above
    return lines.without(text, start, section.end)


def _key(keys: KeyPath) -> str:
    return ".".join(
        key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else lines.quoted(key) for key in map(str, keys)
    )


def _pair(keys: KeyPath, value: Any) -> str:
    return f"{_key(keys)} = {_written(value)}"


def _written(value: Any) -> str:
    """On one line, as TOML 1.0 requires of an inline table."""
    if isinstance(value, dict):
        return "{ " + ", ".join(_pair((key,), item) for key, item in value.items()) + " }" if value else "{}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_written, value)) + "]"
    return lines.quoted(value) if isinstance(value, str) else json.dumps(value, default=str)
