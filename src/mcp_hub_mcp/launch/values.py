"""The values of a launch, each with the name that it goes by, so that all of them can be judged or rewritten."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from mcp_hub_mcp.launch.model import PLACEHOLDER, Launch
from mcp_hub_mcp.launch.runners import Invocation, invocation_of
from mcp_hub_mcp.redaction import Context, Finding, find, names_a_secret
from mcp_hub_mcp.redaction.shapes import looks_like_a_password

Place = Literal["url", "header", "command", "option", "operand", "argument", "variable", "cwd"]

ENV_FLAGS = ("-e", "--env")
HEADER_FLAGS = ("-H", "--header", "--headers")
_MOUNT_FLAGS = ("-v", "--volume")
_HOST_SIDE = re.compile(r"(?:[A-Za-z]:(?=[/\\]))?(?:\$\{[^}]{0,200}+\}|[^:])*+")
_MAX_EXPANDED_CHARS = 20_000


@dataclass(frozen=True, slots=True)
class Value:
    text: str
    place: Place  # an option is the runner's own; an argument is the server's
    name: str = ""
    is_in_container: bool = False

    def findings(self, accounts: Collection[str] = (), secrets: Collection[str] = ()) -> list[Finding]:
        is_public = self.place in ("command", "option", "operand")
        if is_public:  # a package may well be named after its author, or be its default password
            accounts, secrets = [it for it in accounts if it != self.text.lower()], ()
        context = Context(accounts, secrets, self.place == "header", is_public, self.is_in_container)
        return find(self.name, self.text, context)


def values_of(launch: Launch) -> list[Value]:
    values = []

    def collect(value: Value) -> str:
        values.append(value)
        return value.text

    rewritten(launch, collect)
    return values


def rewritten(launch: Launch, rewrite: Callable[[Value], str]) -> Launch:
    """`launch` with each of its values replaced by `rewrite(value)`."""
    invocation = invocation_of(launch)
    is_container = invocation.runner.is_container
    return replace(
        launch,
        env={key: rewrite(Value(text, "variable", key, is_container)) for key, text in launch.env.items()},
        headers={key: rewrite(Value(text, "header", key)) for key, text in launch.headers.items()},
        url=launch.url and rewrite(Value(launch.url, "url")),
        command=launch.command and rewrite(Value(launch.command, "command")),
        args=tuple(lead + rewrite(value) + tail for lead, value, tail in _arguments(launch.args, invocation)),
        cwd=launch.cwd and rewrite(Value(launch.cwd, "cwd", "cwd")),
    )


def self_expanded(launch: Launch) -> set[str]:
    """The variables in the arguments that the command expands itself, as a shell or a bridge does."""
    used = {name for arg in launch.args for name in PLACEHOLDER.findall(arg)} & launch.env.keys()
    if not used:
        return used
    invocation = invocation_of(launch)
    return used if invocation.runner.is_shell or invocation.is_bridge else set()


def expandable_variables(launch: Launch) -> dict[str, str]:
    """The variables whose values may be written into the arguments: all, unless that would swell them.

    A thousand references to one long value turn a few kilobytes into megabytes.
    """
    names = (name for arg in launch.args for name in PLACEHOLDER.findall(arg))
    added = sum(len(launch.env.get(name, "")) for name in names)
    return launch.env if added <= _MAX_EXPANDED_CHARS else {}


def _arguments(args: tuple[str, ...], invocation: Invocation) -> Iterator[tuple[str, Value, str]]:
    """Each argument as its value with what stands before and after it, such as `--token=` or `Name: `."""
    runner = invocation.runner
    for position, arg in enumerate(args):
        is_own = position < invocation.operand_at  # the runner's
        if position == invocation.operand_at:
            yield "", Value(arg, "argument" if runner.is_shell else "operand"), ""
            continue
        before = args[position - 1] if position and position - 1 != invocation.operand_at else ""
        flag = before if re.fullmatch(r"--?[\w.-]+", before) else ""
        lead = ""
        if arg.startswith("-") and not (names_a_secret(flag) and looks_like_a_password(arg)):
            joined = re.match(r"(-[\w.-]+)=" if is_own else r"(-[\w.-]+)=|(-[A-Za-z])(?=.{8})", arg)
            flag, lead = (joined[1] or joined[2], joined[0]) if joined else ("", "")
        elif position > 1 and args[position - 2] in HEADER_FLAGS and re.fullmatch(r"[\w-]+", before):
            yield "", Value(arg, "header", before), ""  # --headers NAME VALUE
            continue
        text = arg[len(lead) :]
        in_container = runner.is_container and not is_own
        variable = re.match(r"([A-Za-z_]\w*)=(?!=)", text)
        if flag in HEADER_FLAGS and (header := re.match(r"([\w-]+) ?[:=] *", text)):
            yield lead + header[0], Value(text[header.end() :], "header", header[1]), ""
        elif variable and (flag in ENV_FLAGS or (variable[1].isupper() and not names_a_secret(flag))):
            value = Value(text[variable.end() :], "variable", variable[1], runner.is_container)
            yield lead + variable[0], value, ""
        elif is_own and flag in _MOUNT_FLAGS and (folder := _HOST_SIDE.match(text)):
            yield lead, Value(folder[0], "option", "folder"), text[folder.end() :]
        elif is_own and not flag.startswith("-D"):  # Java's -D sets a property of the server's
            is_inner_folder = runner.is_container and flag in ("-w", "--workdir")
            yield lead, Value(text, "option", flag, is_inner_folder), ""
        else:
            yield lead, Value(text, "argument", flag.removeprefix("-D"), in_container), ""
