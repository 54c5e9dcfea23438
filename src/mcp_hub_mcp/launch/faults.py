"""What stops a command from serving in any client. The checker reports it, and a listing is repaired."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Literal

from mcp_hub_mcp.launch.addresses import bridged_url, needs_allow_http
from mcp_hub_mcp.launch.command_lines import is_installer, is_package_name
from mcp_hub_mcp.launch.model import STDIO, Launch
from mcp_hub_mcp.launch.runners import SHELL_OPERATORS, Invocation, invocation_of
from mcp_hub_mcp.launch.values import ENV_FLAGS, LaunchValue, rewritten, values_of
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import clean

Severity = Literal["error", "warning", "note"]  # an error stops the entry from working, or from being allowed

_READ_BY_DOCKER = re.compile(r"(?:DOCKER|CONTAINERS?|XDG)_\w+|PATH|HOME")
_JOINED_SWITCHES = re.compile(r"-[itdP]+\w?")  # -it, -dt, and -ie with its value to follow
_CONTAINER_SWITCHES = {"i": "--interactive", "t": "--tty", "d": "--detach"}


@dataclass(frozen=True, slots=True)
class Fault:
    """Something wrong with a launch. It has a `fix` only where there is evidence of what is right."""

    severity: Severity
    message: Message
    fix: Callable[[Launch], Launch] | None = None


def command_faults(launch: Launch) -> Iterator[Fault]:
    """The faults of a stdio launch that do not depend on the client or the system."""
    if launch.transport != STDIO:
        return
    invocation = invocation_of(launch)
    if invocation.runner.is_container:
        yield from _container_faults(launch)
    if is_installer(launch):
        yield Fault("warning", Message("launch.installer"))
    has_operator = SHELL_OPERATORS & {*launch.args, *launch.command.split()}
    # A line's continuation or a comment, unless it is an option's value.
    has_mark = any(word in ("\\", "#") and before[:1] != "-" for before, word in pairwise(launch.args))
    is_built_in = launch.command in ("cd", "source", "export")
    if not invocation.runner.is_shell and (has_operator or has_mark or is_built_in):
        yield Fault("error", Message("launch.shell_syntax"))
    lacks_allow_http = needs_allow_http(bridged_url(launch)) and "--allow-http" not in launch.args
    if invocation.package == "mcp-remote" and lacks_allow_http:
        yield Fault("error", Message("launch.needs_allow_http"), _with_http_allowed)
    if not invocation.runner.is_shell:
        yield from _faults_without_a_shell(launch)
    yield from _faults_of_the_line(launch)


def _faults_of_the_line(launch: Launch) -> Iterator[Fault]:
    """A line that lacks a part that it needs, or has one that cannot be meant."""
    invocation = invocation_of(launch)
    if "://" in launch.command:
        yield Fault("error", Message("launch.address_as_command"))
    if is_package_name(launch.command):
        yield Fault("error", Message("launch.package_as_command"))
    if invocation.is_known and launch.args[:1] == (launch.command,):
        yield Fault(
            "error", Message("launch.program_twice", program=invocation.program), _without_first_argument
        )
    if invocation.runner.registry and not invocation.operand and not invocation.values("-c", "--call"):
        yield Fault("error", Message("launch.no_package", program=invocation.program))
    elif invocation.is_known and not launch.args:
        yield Fault("error", Message("launch.nothing_to_run", program=invocation.program))
    elif _lacks_run(invocation):
        yield Fault("error", Message("launch.container_without_run", program=invocation.program))
    elif _has_unreadable_word(invocation):
        yield Fault("error", Message("launch.unreadable_word", program=invocation.program))
    if invocation.program == "cmd" and not any(arg.lower() in ("/c", "/k") for arg in launch.args):
        yield Fault("error", Message("launch.cmd_without_c"), _with_slash_c)
    if invocation.runner.registry == "pypi" and invocation.values("-y", "--yes"):
        yield Fault(
            "error",
            Message("launch.npx_option", program=invocation.program),
            partial(_without_option, "-y", "--yes"),
        )
    if any(re.match(r"[–—][\w-]+$", arg, re.ASCII) for arg in launch.args):
        yield Fault("error", Message("launch.typographic_dash"), _with_hyphens)
    if invocation.package == "mcp-remote":
        if not any(re.match(r"https?://|[$<{]", arg) for arg in launch.args[invocation.operand_at + 1 :]):
            yield Fault("error", Message("launch.bridge_without_url"))
    elif not invocation.is_bridge and any(map(_serves_http, values_of(launch))):
        yield Fault("warning", Message("launch.serves_http"))


def _lacks_run(invocation: Invocation) -> bool:
    """Whether Docker's first word is an image or a switch of `run`, where it takes only a subcommand."""
    if invocation.program not in ("docker", "podman") or invocation.runner.is_container:
        return False
    if not invocation.options:
        return bool(re.fullmatch(r"[\w.-]++[/:][\w./:@-]++", invocation.operand))
    return invocation.options[0].flag in ("-i", "-it", "--interactive", "--rm", "--init", *ENV_FLAGS)


def _has_unreadable_word(invocation: Invocation) -> bool:
    """Whether a runner's option or package has a list's punctuation in it, or is spelled for another registry."""
    registry, package = invocation.runner.registry, invocation.operand
    if not registry:
        return False
    words = [package, *(option.flag for option in invocation.options)]
    is_foreign = "==" in package if registry == "npm" else package.startswith("@")
    return (is_foreign and "://" not in package) or any(re.search(r"""^["']|,$""", word) for word in words)


def _serves_http(value: LaunchValue) -> bool:
    return value.name == "--transport" and value.text in ("sse", "http", "streamable-http")


def _faults_without_a_shell(launch: Launch) -> Iterator[Fault]:
    """What works in a terminal only because a shell expands it or splits it."""
    for value in values_of(launch):
        if re.match(r"~(?:[/\\]|$)", value.text) and value.place != "variable":
            # A server may expand it in its own arguments, but nothing does before the server runs.
            severity: Severity = "warning" if value.place in ("argument", "cwd") else "error"
            yield Fault(severity, Message("launch.tilde"))
        elif re.match(r"\$\(\w[^()]*+\)|`pwd`", value.text):
            yield Fault(
                "warning" if value.place == "variable" else "error", Message("launch.command_substitution")
            )
        elif value.place != "variable" and re.fullmatch(r"""(["'])(?:[A-Za-z]:)?[/\\].*\1""", value.text):
            yield Fault("error", Message("launch.quoted_path"), _unquoted)
        elif value.place == "argument" and not value.name and re.match(r"--[\w-]+ \S", value.text):
            yield Fault("warning", Message("launch.option_with_value"))


def repaired(launch: Launch) -> Launch:
    """`launch` with every fix applied. Faults may share one, which is applied once."""
    for fix in dict.fromkeys(fault.fix for fault in command_faults(launch) if fault.fix):
        launch = fix(launch)
    return launch


def _container_faults(launch: Launch) -> Iterator[Fault]:
    invocation = invocation_of(launch)
    flags = [option.flag for option in invocation.options if option.value != "false"]
    letters = "".join(flag[1:] for flag in flags if _JOINED_SWITCHES.fullmatch(flag))
    switches = {letter for letter, flag in _CONTAINER_SWITCHES.items() if letter in letters or flag in flags}
    if "t" in switches:
        yield Fault("error", Message("launch.container_tty"), partial(_without_switch, "t"))
    if "d" in switches:
        yield Fault("error", Message("launch.container_detached"), partial(_without_switch, "d"))
    if "i" not in switches:
        yield Fault("error", Message("launch.container_without_input"), partial(with_options, ("-i",)))
    passed = {value.partition("=")[0] for value in invocation.values(*ENV_FLAGS, "-ie", "-ite")}
    missing = [
        name
        for name in launch.env
        if name not in passed and not _READ_BY_DOCKER.fullmatch(name) and name == clean(name, 100)
    ]
    # One fix for all of them, since each fix parses the whole line again.
    pass_all_on = partial(with_options, tuple(word for name in missing for word in ("-e", name)))
    for name in missing:
        yield Fault("warning", Message("launch.variable_not_passed", name=name), pass_all_on)


def _without_first_argument(launch: Launch) -> Launch:
    return replace(launch, args=launch.args[1:])


def _with_slash_c(launch: Launch) -> Launch:
    return replace(launch, args=("/c", *launch.args))


def _with_hyphens(launch: Launch) -> Launch:
    """An editor makes one dash of `--` too, so a long option gets both back."""
    args = (re.sub(r"^[–—](?=\w$)", "-", arg) for arg in launch.args)
    return replace(launch, args=tuple(re.sub(r"^[–—]-?(?=[A-Za-z][\w-]*$)", "--", arg) for arg in args))


def _unquoted(launch: Launch) -> Launch:
    return rewritten(
        launch, lambda value: re.sub(r"""^(["'])((?:[A-Za-z]:)?[/\\].*)\1$""", r"\2", value.text)
    )


def _without_option(short: str, long: str, launch: Launch) -> Launch:
    dropped = {option.position for option in invocation_of(launch).options if option.flag in (short, long)}
    return replace(
        launch, args=tuple(arg for position, arg in enumerate(launch.args) if position not in dropped)
    )


def _with_http_allowed(launch: Launch) -> Launch:
    return replace(launch, args=(*launch.args, "--allow-http"))


def with_options(words: tuple[str, ...], launch: Launch) -> Launch:
    """`launch` with `words` as the last of its runner's options."""
    position = invocation_of(launch).operand_at
    return replace(launch, args=(*launch.args[:position], *words, *launch.args[position:]))


def _without_switch(letter: str, launch: Launch) -> Launch:
    """`launch` without a switch of its container, whether that stands alone or joined to others."""
    args = list(launch.args)
    for flag, _, position in reversed(invocation_of(launch).options):
        if flag in (f"-{letter}", _CONTAINER_SWITCHES[letter]):
            del args[position]
        elif _JOINED_SWITCHES.fullmatch(flag):
            args[position] = flag.replace(letter, "")
    return replace(launch, args=tuple(args))
