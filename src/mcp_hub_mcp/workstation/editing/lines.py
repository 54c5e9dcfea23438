"""Adding and cutting lines in a file's own style: its line ends, its indentation, and its last line's end or none."""

import json
import re
from collections.abc import Iterable

_FIRST_INDENT = re.compile(r"^([ \t]+)[^\s#/*]", re.MULTILINE)


def newline_of(text: str) -> str:
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"


def indent_step_of(text: str) -> str:
    """One level of indentation."""
    found = _FIRST_INDENT.search(text)
    return found[1] if found else "  "


def line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def line_end(text: str, position: int) -> int:
    """Where the next line starts."""
    return text.find("\n", position) + 1 or len(text)


def starts_line(text: str, position: int) -> bool:
    return not text[line_start(text, position) : position].strip(" \t")


def indent_at(text: str, position: int) -> str:
    """The indentation of the line that holds `position`."""
    line = text[line_start(text, position) : line_end(text, position)]
    return line[: len(line) - len(line.lstrip(" \t"))]


def spliced(text: str, start: int, end: int, new: str = "") -> str:
    return text[:start] + new + text[end:]


def with_lines(text: str, position: int, lines: Iterable[str]) -> str:
    """With these lines at `position`, which is the start of a line or the end of the text."""
    newline = newline_of(text)
    block = newline.join(lines)
    follows_open_line = position > 0 and text[position - 1] != "\n"
    return spliced(text, position, position, newline + block if follows_open_line else block + newline)


def without(text: str, start: int, end: int) -> str:
    """Without this part, and without its lines if nothing else is on them."""
    rest = text[end : line_end(text, end)]
    if rest.strip() or not starts_line(text, start):
        return spliced(text, start, end + len(rest) - len(rest.lstrip(" \t")))
    before, after = text[: line_start(text, start)], text[end + len(rest) :]
    return before + after if rest.endswith("\n") else before.removesuffix("\n").removesuffix("\r")


def quoted(string: str) -> str:
    """A string as JSON, TOML and YAML all read it."""
    literal = json.dumps(string, ensure_ascii=False)
    return re.sub(
        "[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]", lambda it: f"\\u{ord(it[0]):04x}", literal
    )
