"""Changes values in JSON with comments, TOML or YAML, and keeps every other byte.

    wanted = parsed(text, "toml")
    wanted["mcp_servers"]["wiki"]["url"] = "https://wiki.example/mcp"
    text = edited(text, "toml", wanted)

Libraries that write a document out again move or drop comments, quotes and line ends. So each format's module finds
where a value stands, and replaces only those characters. The result is then parsed by the format's usual parser, and
refused unless it is exactly what was wanted.
"""

from difflib import SequenceMatcher
from typing import Any, Protocol

from mcp_hub_mcp.launch.syntax import Format
from mcp_hub_mcp.workstation.editing import jsonc, toml, yaml
from mcp_hub_mcp.workstation.editing.nodes import KeyPath, NotEditableError, NotParsableError

__all__ = ["NotEditableError", "NotParsableError", "edited", "parsed"]

_BOM = "\ufeff"


class _Syntax(Protocol):
    """What each format's module has. A path's last part may be a position in a list."""

    def parse(self, text: str) -> Any: ...
    def insert(self, text: str, path: KeyPath, value: Any) -> str: ...
    def replace(self, text: str, path: KeyPath, value: Any) -> str: ...
    def rename(self, text: str, path: KeyPath, key: str) -> str: ...
    def delete(self, text: str, path: KeyPath) -> str: ...


_SYNTAXES: dict[Format, _Syntax] = {"json": jsonc, "toml": toml, "yaml": yaml}


def parsed(text: str, format: Format) -> dict[str, Any]:
    """The file's settings: none if it is empty or all comments. Raises `NotParsableError`."""
    try:
        value = _SYNTAXES[format].parse(text.removeprefix(_BOM))
    except (RecursionError, ValueError):  # nested too deeply, or a number of thousands of digits
        raise NotParsableError(1, 1) from None
    if not isinstance(value, dict):
        raise NotParsableError(1, 1)
    return value


def edited(text: str, format: Format, wanted: dict[str, Any]) -> str:
    """`text` with the fewest changes that make it parse as `wanted`. Raises `NotEditableError` if there are none."""
    bom = _BOM if text.startswith(_BOM) else ""
    current = parsed(text, format)
    try:
        result = bom + _changed(_SYNTAXES[format], text.removeprefix(bom), (), current, wanted)
        is_right = _is_same(_without_empty_tables(parsed(result, format)), _without_empty_tables(wanted))
    except (NotParsableError, RecursionError):
        is_right = False
    if not is_right:  # as when the value is a YAML anchor, which other places share
        raise NotEditableError
    return result


def _changed(syntax: _Syntax, text: str, path: KeyPath, old: Any, new: Any) -> str:
    if _is_same(old, new):
        return text
    if isinstance(old, dict) and isinstance(new, dict):
        return _changed_table(syntax, text, path, old, new)
    if isinstance(old, list) and isinstance(new, list):
        return _changed_list(syntax, text, path, old, new)
    return syntax.replace(text, path, new)


def _changed_table(
    syntax: _Syntax, text: str, path: KeyPath, old: dict[str, Any], new: dict[str, Any]
) -> str:
    gone = [key for key in old if key not in new]
    for key, value in new.items():
        if key in old:
            text = _changed(syntax, text, (*path, key), old[key], value)
        elif former := _former_key(value, {it: old[it] for it in gone}):
            gone.remove(former)
            text = syntax.rename(text, (*path, former), key)
            text = _changed(syntax, text, (*path, key), old[former], value)
        else:
            text = syntax.insert(text, (*path, key), value)
    for key in gone:
        text = syntax.delete(text, (*path, key))
    return text


def _former_key(value: Any, gone: dict[str, Any]) -> str | None:
    """The key under which `value`, or a part of it, stood. Renaming that keeps the comments inside the value."""

    def overlaps(old: Any) -> bool:
        return isinstance(value, dict | list) and type(old) is type(value) and any(it in old for it in value)

    same = (key for key, old in gone.items() if _is_same(old, value))
    return next(same, None) or next((key for key, old in gone.items() if overlaps(old)), None)


def _changed_list(syntax: _Syntax, text: str, path: KeyPath, old: list[Any], new: list[Any]) -> str:
    """Leaves alone the items that stay, so that each keeps its comment. It works from the end, so positions hold."""
    steps = SequenceMatcher(None, list(map(repr, old)), list(map(repr, new)), autojunk=False).get_opcodes()
    for _, start, end, new_start, new_end in reversed(steps):
        for position, item in enumerate(new[new_start:new_end], start):
            if position < end:
                text = _changed(syntax, text, (*path, position), old[position], item)
            else:
                text = syntax.insert(text, (*path, position), item)
        for position in reversed(range(start + new_end - new_start, end)):
            text = syntax.delete(text, (*path, position))
    return text


def _is_same(one: Any, other: Any) -> bool:
    """Like `==`, but 1 is not true, and NaN is itself."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_same(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    if isinstance(one, float) and isinstance(other, float):
        return repr(one) == repr(other)
    return type(one) is type(other) and one == other


def _without_empty_tables(value: Any) -> Any:
    """In TOML, `mcp_servers` ceases to exist with the last `[mcp_servers.NAME]`."""
    if not isinstance(value, dict):
        return value
    inner = {key: _without_empty_tables(item) for key, item in value.items()}
    return {key: item for key, item in inner.items() if item != {}}
