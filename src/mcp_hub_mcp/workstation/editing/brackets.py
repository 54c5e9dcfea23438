"""Collections in brackets, with commas between their members: all of JSON's, TOML's inline ones and YAML's flow."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from mcp_hub_mcp.workstation.editing import lines
from mcp_hub_mcp.workstation.editing.nodes import KeyPath, Member, Node, NotEditableError


@dataclass(frozen=True)
class Grammar:
    """Enough of a format to find the values in a text that is known to be valid."""

    gap: re.Pattern[str]  # spaces and comments
    key: re.Pattern[str]
    scalar: re.Pattern[str]
    read_key: Callable[[str], KeyPath]


def end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    if found := pattern.match(text, position):
        return found.end()
    raise NotEditableError


def read_value(text: str, start: int, grammar: Grammar) -> Node:
    if text[start] not in "{[":
        return Node(start, end_of(grammar.scalar, text, start))
    members: list[Member] = []
    position = end_of(grammar.gap, text, start + 1)
    while text[position] not in "}]":
        if text[start] == "{":
            members.append(read_pair(text, position, grammar))
        else:
            members.append(Member((len(members),), position, position, read_value(text, position, grammar)))
        position = end_of(grammar.gap, text, members[-1].value.end)
        if text[position] == ",":
            position = end_of(grammar.gap, text, position + 1)
    return Node(start, position + 1, members, is_collection=True, is_bracketed=True)


def read_pair(text: str, start: int, grammar: Grammar) -> Member:
    key_end = end_of(grammar.key, text, start)
    separator = end_of(grammar.gap, text, key_end)
    value = read_value(text, end_of(grammar.gap, text, separator + 1), grammar)
    return Member(grammar.read_key(text[start:key_end]), start, key_end, value)


def insert(
    text: str, node: Node, key: str | int, gap: re.Pattern[str], one_line: str, indented: Sequence[str] = ()
) -> str:
    """Adds a member: at its position in a list, and otherwise last.

    It is written as `one_line`, or as the lines of `indented` where the format has that form and there is room.
    """
    if isinstance(key, int) and key < len(node.members):
        start = node.members[key].start
        own_line = lines.newline_of(text) + lines.indent_at(text, start)
        return lines.spliced(
            text, start, start, f"{one_line},{own_line if lines.starts_line(text, start) else ' '}"
        )

    close, last = node.end - 1, node.members[-1] if node.members else None
    if not last and indented and not lines.starts_line(text, close):
        text = lines.spliced(
            text, close, close, own_line := lines.newline_of(text) + lines.indent_at(text, close)
        )
        close += len(own_line)
    if not lines.starts_line(text, close):
        position = last.value.end if last else close
        return lines.spliced(text, position, position, f", {one_line}" if last else one_line)

    if last and lines.starts_line(text, last.start):
        indent = lines.indent_at(text, last.start)
    else:
        indent = lines.indent_at(text, close) + lines.indent_step_of(text)
    added = [indent + line for line in indented or [one_line]]
    has_trailing_comma = last is not None and _comma_after(text, last, gap) is not None
    if has_trailing_comma:
        added[-1] += ","
    text = lines.with_lines(text, lines.line_start(text, close), added)
    return (
        lines.spliced(text, last.value.end, last.value.end, ",") if last and not has_trailing_comma else text
    )


def delete(text: str, node: Node, member: Member, gap: re.Pattern[str]) -> str:
    """Takes out a member and one comma. The comments around it stay."""
    position, start, end = node.members.index(member), member.start, member.value.end
    comma_before = _comma_after(text, node.members[position - 1], gap) if position else None
    comma = _comma_after(text, member, gap)
    if comma_before is not None and not text[comma_before + 1 : start].strip(" \t"):
        return lines.spliced(text, comma_before, end)
    if comma is not None:
        result = lines.without(lines.spliced(text, comma, comma + 1), start, end)
    else:
        result = lines.without(text, start, end)
        if comma_before is not None:
            return lines.spliced(result, comma_before, comma_before + 1)
    close = node.end - 1 - (len(text) - len(result))
    return result if result[node.start + 1 : close].strip() else lines.spliced(result, node.start + 1, close)


def _comma_after(text: str, member: Member, gap: re.Pattern[str]) -> int | None:
    position = end_of(gap, text, member.value.end)
    return position if text[position] == "," else None
