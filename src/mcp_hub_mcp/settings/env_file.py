"""Reads a `.env` file, whole or not at all.

python-dotenv passes over what it cannot parse, and a line that is passed over may be the one that turns
authentication on. So each statement is checked first. An error gives a line's number and never its text.
"""

import io
import re
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import dotenv_values
from dotenv.parser import Binding, parse_stream

from mcp_hub_mcp.errors import OperatorError
from mcp_hub_mcp.messages import Message

_ENVIRONMENT = Message("settings.the_environment")
_NAME = re.compile(r"[\w.-]+")
_SETTING_ASSIGNMENT = re.compile(r"MCP_HUB_\w+\s*=", re.IGNORECASE)
_QUOTED_ON_ONE_LINE = re.compile(r"""[^=]*=\s*["'].*""")
_REFERENCE = re.compile(r"\$\{([^}:]*)(:-)?")
_NOT_UTF_8 = re.compile("[\0\udc80-\udcff]")  # UTF-16 is full of NULs; the rest stand for undecodable bytes


@dataclass(frozen=True)
class Variable:
    """One variable of the environment or of `.env`."""

    name: str
    value: str = field(repr=False)
    origin: Message = _ENVIRONMENT
    references: tuple[str, ...] = ()  # the names in its `${NAME}` and `${NAME:-default}`
    required_references: tuple[str, ...] = ()  # those with no default


def read_env_file(path: Path) -> list[Variable]:
    """The file's variables, with `${NAME}` expanded. Of two lines with one name, the later counts."""
    text = _read_text(path)
    statements: dict[str, tuple[int, str]] = {}  # each name's line number and unexpanded value
    for binding in parse_stream(io.StringIO(text)):
        line = _line_number(binding)
        if problem := _problem_with(binding):
            raise OperatorError("settings.unreadable_line", line=line, path=path, problem=problem)
        if binding.key and binding.value is not None:
            statements[binding.key] = (line, binding.value)

    values = dotenv_values(stream=io.StringIO(text))
    variables = []
    for name, (line, unexpanded) in statements.items():
        references = _REFERENCE.findall(unexpanded)
        variables.append(
            Variable(
                name,
                values[name] or "",
                origin=Message("settings.line_of_file", line=line, path=path),
                references=tuple(other for other, _ in references),
                required_references=tuple(other for other, has_default in references if not has_default),
            )
        )
    return variables


def _line_number(binding: Binding) -> int:
    """Where a statement starts. python-dotenv counts the blank lines before it as part of it."""
    text = binding.original.string
    leading_space = text.removesuffix(text.lstrip())
    return binding.original.line + leading_space.count("\n")


def _read_text(path: Path) -> str:
    """The file's text, or nothing if there is no such file."""
    try:
        if path.is_dir():
            if any(path.iterdir()):
                return ""  # a virtual environment is often given this name
            raise OperatorError("settings.empty_folder", path=path)
        return path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not path.is_symlink():
            return ""
        raise OperatorError("settings.unreadable_file", path=path, reason=error.strerror) from None


def _problem_with(binding: Binding) -> Message | None:
    """Why a statement cannot be trusted to mean what its author intended, or None if it can."""
    statement = binding.original.string.strip()
    if _NOT_UTF_8.search(statement):
        return Message("settings.not_utf_8")
    if binding.error:
        return Message("settings.bad_statement")
    if binding.key is None:
        return None  # a comment
    if not _NAME.fullmatch(binding.key):
        return Message("settings.bad_name")
    if binding.value is None:
        # For Docker, a name alone passes a variable on. One of ours has more likely lost its value.
        if "MCP_HUB_" in binding.key.upper():
            return Message("settings.no_equals_sign")
        return None
    if _SETTING_ASSIGNMENT.search(binding.value) and not _QUOTED_ON_ONE_LINE.fullmatch(statement):
        return Message("settings.runs_on")
    return None
