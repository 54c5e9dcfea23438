"""The values of a launch, each with the name that it goes by, so that all of them can be judged or rewritten."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from mcp_hub_mcp.launch.model import PLACEHOLDER, Launch
from mcp_hub_mcp.launch.runners import Invocation, Runner, invocation_of, is_for_a_secret
from mcp_hub_mcp.redaction import Context, Finding, find, names_a_secret
from mcp_hub_mcp.redaction.shapes import looks_like_a_password, token_spans
from mcp_hub_mcp.runtime.memo import memoized

Place = Literal["url", "header", "command", "option", "operand", "argument", "variable", "cwd"]

ENV_FLAGS = ("-e", "--env")
HEADER_FLAGS = ("-H", "--header", "--headers")
_MOUNT_FLAGS = ("-v", "--volume")
# The folder before the colon in `-v folder:/data`. A drive letter or a reference may hold a colon of its own.
_HOST_SIDE = re.compile(r"(?:[A-Za-z]:(?=[/\\]))?(?:\$\{[^}]{0,200}+\}|[^:])*+")
_MAX_EXPANDED_CHARS = 20_000


@dataclass(frozen=True, slots=True)
class LaunchValue:
    """One string of a launch, or the part of an argument that follows its name."""

    text: str
    place: Place  # an option is the runner's own; an argument is the server's
    name: str = ""
    is_in_container: bool = False

    def findings(self, accounts: Collection[str] = (), secrets: Collection[str] = ()) -> list[Finding]:
        """Its parts that are not plain. `redaction.Context` says what the arguments are."""
        # An account that is not in it cannot matter. Without those, one judgement serves whoever wrote the value.
        accounts = [account for account in accounts if account.casefold() in self.text.casefold()]
        is_public = self.place in ("command", "option", "operand")
        if is_public:  # a package may well be named after its author, or be its default password
            accounts, secrets = [account for account in accounts if account != self.text.lower()], ()
        context = Context(
            frozenset(accounts), frozenset(secrets), self.place == "header", is_public, self.is_in_container
        )
        return list(_findings(self.name, self.text, context))


@memoized
def _findings(name: str, text: str, context: Context) -> tuple[Finding, ...]:
    return tuple(find(name, text, context))


def values_of(launch: Launch) -> list[LaunchValue]:
    """Every value of `launch`, as `rewritten` would meet them."""
    values = []

    def collect(value: LaunchValue) -> str:
        values.append(value)
        return value.text

    rewritten(launch, collect)
    return values


def rewritten(launch: Launch, rewrite: Callable[[LaunchValue], str]) -> Launch:
    """`launch` with each of its values replaced by `rewrite(value)`."""
    is_container = invocation_of(launch).runner.is_container
    env = {key: rewrite(LaunchValue(text, "variable", key, is_container)) for key, text in launch.env.items()}
    headers = {key: rewrite(LaunchValue(text, "header", key)) for key, text in launch.headers.items()}
    url = launch.url and rewrite(LaunchValue(launch.url, "url"))
    command = launch.command and rewrite(LaunchValue(launch.command, "command"))
    args = tuple(
        arg.prefix + rewrite(arg.value) + arg.suffix for arg in _arguments_of(launch.command, launch.args)
    )
    cwd = launch.cwd and rewrite(LaunchValue(launch.cwd, "cwd", "cwd"))
    return launch.having(env=env, headers=headers, url=url, command=command, args=args, cwd=cwd)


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


class _Argument(NamedTuple):
    """An argument as its value and what stands around it, such as `--token=` or `Name: `."""

    prefix: str
    value: LaunchValue
    suffix: str = ""


@memoized
def _arguments_of(command: str, args: tuple[str, ...]) -> tuple[_Argument, ...]:
    return tuple(_arguments(args, invocation_of(Launch("", command=command, args=args))))


def _arguments(args: tuple[str, ...], invocation: Invocation) -> Iterator[_Argument]:
    """Each argument, with the flag that names it: one joined to it, or else the argument before."""
    for position, arg in enumerate(args):
        if position == invocation.operand_at:
            yield _Argument("", LaunchValue(arg, "argument" if invocation.runner.is_shell else "operand"))
            continue
        is_runners = position < invocation.operand_at
        previous = args[position - 1] if position and position - 1 != invocation.operand_at else ""
        flag = previous if re.fullmatch(r"--?[\w.-]+", previous) else ""
        prefix = ""
        is_password = names_a_secret(flag) and looks_like_a_password(arg)  # which may start with a dash
        if arg.startswith("-") and not is_password:
            flag, prefix = _joined_flag(arg, is_runners)
        elif position > 1 and args[position - 2] in HEADER_FLAGS and re.fullmatch(r"[\w-]+", previous):
            yield _Argument("", LaunchValue(arg, "header", previous))  # --headers NAME VALUE
            continue
        argument = _argument_of(flag, arg[len(prefix) :], invocation.runner, is_runners)
        argument = _Argument(prefix + argument.prefix, argument.value, argument.suffix)
        # What stands around a value is never judged, so it must not hold a token.
        if any(token_spans(f"{argument.prefix} {argument.suffix}")):
            argument = _Argument("", LaunchValue(arg, "argument"))
        yield argument


def _joined_flag(arg: str, is_runners: bool) -> tuple[str, str]:
    """The flag in `--token=value` or `-pPassw0rd`, and all that precedes its value. Both empty if it has none."""
    if joined := re.match(r"(-[\w.-]+)=", arg):
        return joined[1], joined[0]
    if not is_runners and (joined := re.match(r"-[A-Za-z](?=.{8})", arg)):
        return joined[0], joined[0]
    return "", ""


def _argument_of(flag: str, text: str, runner: Runner, is_runners: bool) -> _Argument:
    """What the text after `flag` is: a header, a variable, a mount, a runner's option or a server's argument."""
    if flag in HEADER_FLAGS and (header := re.match(r"([\w-]+) ?[:=] *", text)):
        return _Argument(header[0], LaunchValue(text[header.end() :], "header", header[1]))
    variable = re.match(r"([A-Za-z_]\w*)=(?!=)", text)
    if variable and (flag in ENV_FLAGS or (variable[1].isupper() and not names_a_secret(flag))):
        return _Argument(
            variable[0], LaunchValue(text[variable.end() :], "variable", variable[1], runner.is_container)
        )
    if is_runners and flag in _MOUNT_FLAGS and (folder := _HOST_SIDE.match(text)):
        return _Argument("", LaunchValue(folder[0], "option", "folder"), text[folder.end() :])
    # Java's -D sets a property of the server's.
    if is_runners and not flag.startswith("-D") and not is_for_a_secret(flag):
        is_in_container = runner.is_container and flag in ("-w", "--workdir")
        return _Argument("", LaunchValue(text, "option", flag, is_in_container))
    is_in_container = runner.is_container and not is_runners
    return _Argument("", LaunchValue(text, "argument", flag.removeprefix("-D"), is_in_container))
