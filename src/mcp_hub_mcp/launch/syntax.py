"""Parses a config as people have it: JSON with comments, TOML, YAML, a fragment, a block copied from a README."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import tomli
import yaml

from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import clean

Format = Literal["json", "toml", "yaml"]
Leniency = Literal["comments", "trailing_commas", "byte_order_mark"]  # what a strict JSON parser refuses

MAX_DEPTH = 20
MAX_YAML_CHARS = 50_000  # its parser is some fifty times slower than JSON's
# With aliases, a few lines can stand for millions of values, or for one long value thousands of times.
_MAX_YAML_NODES = 20_000
_MAX_YAML_EXPANDED_CHARS = 10 * MAX_YAML_CHARS
_MAX_INTEGER_BITS = 10_000  # Python refuses to print an integer that is much longer

# Each of the next four patterns also matches a whole string, so that its group is never found inside one.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(_STRING + r"|(//[^\n]*+|/\*(?:[^*]|\*(?!/))*+(?:\*/)?)")
_TRAILING_COMMA = re.compile(_STRING + r"|(,)(?=\s*+(?:[}\]]|\Z))")
_ODD_SPACE = re.compile(_STRING + r"|([\xa0\u2000-\u200b\u202f\u3000\ufeff])")
_NOT_A_NUMBER = re.compile(_STRING + r"|(NaN|-?Infinity)")

_FENCE = re.compile(r"^[ \t]*+```[^\n]*+", re.MULTILINE)
# How a file of each format starts, after any comments.
_TOML = re.compile(r"(?:\s|#[^\n]*+)*+(?:\[{1,2} *+[\w\"']|[\w\"'.-]++[ \t]*+=)")
_YAML = re.compile(r"(?:\s|#[^\n]*+)*+(?:---|(?:- )?[\w.-]++:\s)")
# TOML's parser takes time and memory by the square of the number of dots in a key.
_DEEP_KEY = re.compile(
    rf"""^[ \t\[]*+(?:(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{MAX_DEPTH}}}""",
    re.MULTILINE,
)
_YAML_QUOTATION = re.compile(r"""(?:(?<=alias)|(?<=tag)|(?<=handle)|(?<=anchor)) ['"].*""", re.DOTALL)
_TOO_DEEP = Message("syntax.too_deep", count=MAX_DEPTH)
# A hint for each character at which JSON's parser may stop.
_HINTS = {
    "'": Message("syntax.single_quotes"),
    "“": Message("syntax.typographic_quote"),
    "”": Message("syntax.typographic_quote"),
    "\\": Message("syntax.backslash"),
    "": Message("syntax.ends_early"),
}


class ConfigSyntaxError(ValueError):
    """The text cannot be parsed. The message says why, and holds no secret of the text's."""

    def __init__(self, message: Message, line: int = 1, column: int = 1) -> None:
        super().__init__(message)
        self.message, self.line, self.column = message, line, column


class WrittenNumber(float):
    """A number that remembers its digits, for where text was meant: version 1.10 is not 1.1."""

    def __init__(self, digits: str) -> None:
        self.digits = digits

    def __str__(self) -> str:
        return self.digits


@dataclass
class Parsed:
    """A config's value, and what was tolerated in its text that a client may refuse."""

    format: Format
    value: Any = None
    has_bom: bool = False
    has_odd_spaces: bool = False
    leniencies: list[Leniency] = field(default_factory=list)
    repeated_keys: list[str] = field(default_factory=list)


Join = Callable[[list[tuple[Any, Any]]], dict[Any, Any]]


def parse(text: str, join: Join | None = None) -> Parsed:
    """Parses a config in the format that its first line suggests, or raises `ConfigSyntaxError`.

    Whatever is skipped becomes spaces, so that an error's line and column are those of `text`. `join` makes one
    object of pairs in which a key is repeated. Without it the last value counts, as it does for a client.
    """
    has_bom = text.startswith("\ufeff")
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    text = _FENCE.sub(lambda match: " " * len(match[0]), text)
    text, has_odd_spaces = _blanked(_ODD_SPACE, text)
    parsed = Parsed("json", has_bom=has_bom, has_odd_spaces=has_odd_spaces)

    def table(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
        result = dict(pairs)
        if len(result) == len(pairs):
            return result
        counts = Counter(key for key, _ in pairs)
        parsed.repeated_keys += [str(key) for key, count in counts.items() if count > 1]
        return join(pairs) if join else result

    try:
        if _TOML.match(text):
            parsed.format, parsed.value = "toml", _toml(text)
        elif _YAML.match(text):
            parsed.format, parsed.value = "yaml", _yaml(text, table)
        else:
            parsed.value = _json(text, parsed, table)
        _refuse_oversized(parsed.value, MAX_DEPTH)
    except RecursionError:  # a parser ran out of stack before the depth could be checked
        raise ConfigSyntaxError(_TOO_DEEP) from None
    return parsed


def _toml(text: str) -> Any:
    if _DEEP_KEY.search(text):
        raise ConfigSyntaxError(_TOO_DEEP)
    try:
        return tomli.loads(text, parse_float=WrittenNumber)
    except tomli.TOMLDecodeError as error:
        hint = _HINTS["\\"] if re.search(r"hex value|Unescaped", error.msg) else None
        message = _not_valid("TOML", clean(error.msg, 120), hint)
        raise ConfigSyntaxError(message, error.lineno, error.colno) from None
    except ValueError:
        raise ConfigSyntaxError(Message("syntax.toml_number_too_long")) from None


def _yaml(text: str, table: Join) -> Any:
    if len(text) > MAX_YAML_CHARS:
        raise ConfigSyntaxError(Message("syntax.yaml_too_long", count=MAX_YAML_CHARS))
    try:
        loader = _YamlLoader(text, table)
        root = loader.get_single_node()
        _refuse_alias_growth(root)
        return _as_in_json(root and loader.construct_document(root))
    except ConfigSyntaxError:
        raise
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = (mark.line + 1, mark.column + 1) if mark else (1, 1)
        # It quotes what it took for an alias or a tag, which is how a password that starts with * or ! reads.
        problem, quotations = _YAML_QUOTATION.subn("", error.problem or "")
        hint = Message("syntax.needs_quotes") if quotations or "cannot start any token" in problem else None
        raise ConfigSyntaxError(_not_valid("YAML", clean(problem, 120), hint), *place) from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, OverflowError, TypeError):
        # PyYAML lets Python's own errors out of a value that it cannot build, such as `!!int x`.
        raise ConfigSyntaxError(Message("syntax.yaml_unreadable")) from None


def _as_in_json(value: Any) -> Any:
    """With strings for keys and text for dates, as in the other formats."""
    if isinstance(value, dict):
        return {
            key if isinstance(key, str) else json.dumps(key, default=str).strip('"'): _as_in_json(it)
            for key, it in value.items()
        }
    if isinstance(value, list | tuple):
        return [_as_in_json(item) for item in value]
    return value if isinstance(value, str | int | float | None) else str(value)


class ClientYamlLoader(yaml.SafeLoader):
    """Clients read YAML 1.2, in which `no` is no boolean, 12:30 no number, and 0123 not octal."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if isinstance(node, yaml.ScalarNode) and node.tag.endswith((":bool", ":int", ":float")):
            if re.fullmatch(r"[-+]?\d+\.\d+|[0+]\d+", node.value):
                return _float(node.value)
            if re.search("[:_]", node.value) or node.value.lower() in ("yes", "no", "on", "off"):
                return node.value
        return super().construct_object(node, deep)


class _YamlLoader(ClientYamlLoader):
    """Has `table` make each mapping, so that a repeated key is noticed."""

    def __init__(self, text: str, table: Join) -> None:
        super().__init__(text)
        self._table = table

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        if not isinstance(node, yaml.MappingNode) or any(key.tag.endswith(":merge") for key, _ in node.value):
            return super().construct_mapping(node, deep=True)  # after `<<`, repeating a key overrides it
        build = partial(self.construct_object, deep=True)
        return self._table([(build(key), build(value)) for key, value in node.value])

    def fetch_more_tokens(self) -> None:
        """Stops at deeply nested brackets, since the scanner's work on each token grows with their depth."""
        if self.flow_level > MAX_DEPTH:
            raise ConfigSyntaxError(_TOO_DEEP)
        super().fetch_more_tokens()


def _refuse_alias_growth(root: yaml.Node | None) -> None:
    """Measures the document as it would be with its aliases written out, and stops once that is too large."""
    pending = [root]
    nodes = characters = 0
    while pending:
        node = pending.pop()
        nodes += 1
        if isinstance(node, yaml.ScalarNode):
            characters += len(node.value)
        elif isinstance(node, yaml.SequenceNode):
            pending += node.value
        elif isinstance(node, yaml.MappingNode):
            pending += [part for pair in node.value for part in pair]
        if nodes + len(pending) > _MAX_YAML_NODES or characters > _MAX_YAML_EXPANDED_CHARS:
            raise ConfigSyntaxError(Message("syntax.yaml_too_many_values"))


def _json(text: str, parsed: Parsed, table: Join) -> Any:
    """The value of JSON that may have comments and trailing commas. What it tolerates is noted in `parsed`."""
    text, has_comments = _blanked(_COMMENT, text)
    text, has_commas = _blanked(_TRAILING_COMMA, text)
    if has_comments:
        parsed.leniencies.append("comments")
    if has_commas:
        parsed.leniencies.append("trailing_commas")
    # Python reads NaN and Infinity, but no client does.
    text = _NOT_A_NUMBER.sub(lambda match: "?" * len(match[0]) if match[1] else match[0], text)

    is_fragment = text.lstrip().startswith('"')  # "name": {…}, copied out of a larger file
    try:
        return json.loads(
            "{" + text + "}" if is_fragment else text,
            object_pairs_hook=table,
            parse_int=_integer,
            parse_float=_float,
        )
    except json.JSONDecodeError as error:
        position = min(error.pos - 1 if is_fragment else error.pos, len(text))
        place = json.JSONDecodeError("", text, position)
        hint = _HINTS.get("\\" if "escape" in error.msg else text[position : position + 1])
        message = _not_valid("JSON", re.sub(r"(?: starting)? at$", "", error.msg), hint)
        raise ConfigSyntaxError(message, place.lineno, place.colno) from None


def _not_valid(syntax: str, problem: str, hint: Message | None = None) -> Message:
    """`problem` is in the parser's own words, which stay English."""
    if hint:
        return Message("syntax.invalid_with_hint", syntax=syntax, problem=problem, hint=hint)
    return Message("syntax.invalid", syntax=syntax, problem=problem)


def _integer(digits: str) -> int | str:
    """One that is too long for a client's integers is kept as text."""
    return int(digits) if len(digits) < 20 else digits


def _float(digits: str) -> float | str:
    """One like 1e999 is kept as text, since it would be written back as Infinity, which is not JSON."""
    return WrittenNumber(digits) if math.isfinite(float(digits)) else digits


def _blanked(pattern: re.Pattern[str], text: str) -> tuple[str, bool]:
    """`text` with spaces for the pattern's group, and whether there was one."""
    blanked = pattern.sub(lambda match: re.sub(r"[^\n]", " ", match[0]) if match[1] else match[0], text)
    return blanked, blanked != text


def _refuse_oversized(value: Any, levels_left: int) -> None:
    """Refuses what later steps could not walk or print: deep nesting, and TOML's hexadecimals of any length."""
    if isinstance(value, int) and value.bit_length() > _MAX_INTEGER_BITS:
        raise ConfigSyntaxError(Message("syntax.number_too_long"))
    if isinstance(value, dict | list):
        if not levels_left:
            raise ConfigSyntaxError(_TOO_DEEP)
        for item in value.values() if isinstance(value, dict) else value:
            _refuse_oversized(item, levels_left - 1)
