"""A command line as a package of the MCP Registry, from which an editor puts the line together again."""

import re
from dataclasses import dataclass
from itertools import pairwise

from mcp_hub_mcp.launch import STDIO, Launch
from mcp_hub_mcp.launch.runners import Invocation, invocation_of
from mcp_hub_mcp.launch.values import ENV_FLAGS

# An editor chooses the program by the kind of package alone.
PROGRAMS = {"npm": "npx", "pypi": "uvx", "oci": "docker", "nuget": "dnx"}

_YES = ("-y", "--yes")
_ADDED_TO_DOCKER = ("-i", "--interactive", "--rm")
_NAME = r"(?:@[\w.-]+/)?\w[\w.-]*(?:\[[\w,.-]+\])?"  # with npm's scope or PyPI's extras
_PINNED = {
    "npm": re.compile(rf"({_NAME})@(\d+\.\d+\.\d+(?:[-+][\w.+-]+)?)"),  # to npm, 1.2 is a range
    "pypi": re.compile(rf"({_NAME})(?:==|@)(\d[\w.!+]*)"),
    "nuget": re.compile(rf"({_NAME})@(\d[\w.+-]*)"),
}
_FETCHED = re.compile(rf"{_NAME}(?:[@=<>~!]\S+)?|(?!file:)[a-z+]{{2,}}:\S+")  # a name or an address
_LOCAL_FILE = re.compile(r"[^:]*\.(?:whl|tgz|tar\.gz)")


@dataclass(frozen=True, slots=True)
class Package:
    """A launch in the parts that a registry has. Inputs stand in them as `${name}`."""

    kind: str  # a key of `PROGRAMS`
    identifier: str  # a range or a tag stays in it (wiki@^1, wiki:2); only an exact version is split off
    version: str
    options: tuple[str, ...]  # the runner's, less those that an editor adds
    arguments: tuple[str, ...]  # the server's
    env: dict[str, str]


def package_of(launch: Launch) -> Package | None:
    """The package that an editor would start as `launch` is started, or None if there is no such package."""
    invocation = invocation_of(launch)
    kind = invocation.runner.registry
    if (
        launch.transport != STDIO
        or launch.cwd
        or launch.command != PROGRAMS.get(kind)
        or not invocation.operand
    ):
        return None
    if kind == "oci":
        return _image(launch, invocation)

    named, arguments = invocation.operand, launch.args[invocation.operand_at + 1 :]
    options = _options(launch, invocation)
    sources = [it for it in options if it[0].partition("=")[0] in invocation.runner.package_options]
    if len(sources) > 1:
        return None
    if sources:
        # In `--from PACKAGE PROGRAM` the package is the identifier. Were it the program, a client that ignores
        # the runner's options would fetch whichever public package has the program's name.
        flag = sources[0][0].partition("=")[0]
        options = [*(it for it in options if it not in sources), (flag,)]
        named, arguments = invocation.values(flag)[0], (named, *arguments)
    if not _FETCHED.fullmatch(named) or _LOCAL_FILE.fullmatch(named) or "${" in named:
        return None

    words = tuple(word for option in options if option[0] not in _YES for word in option)
    if kind == "npm":
        words = ("-y", *words)  # no editor can answer npx's question, and VS Code does not add this
    elif kind == "nuget":
        end = arguments.index("--") if "--" in arguments else len(arguments)
        if any(word not in _YES for word in arguments[:end]):  # they may be dnx's own, or the server's
            return None
        arguments = arguments[end + 1 :]
    pinned = _PINNED[kind].fullmatch(named)
    identifier, version = (pinned[1], pinned[2]) if pinned else (named.removesuffix("@latest"), "")
    return Package(kind, identifier, version, words, arguments, launch.env)


def _image(launch: Launch, invocation: Invocation) -> Package | None:
    """None if a variable, such as DOCKER_HOST, is for Docker itself: an editor passes each into the container."""
    passed = invocation.values(*ENV_FLAGS)
    if (
        launch.args[0] != "run"
        or "${" in invocation.operand
        or any(name not in passed for name in launch.env)
    ):
        return None
    words = [
        word
        for option, option_words in zip(invocation.options, _options(launch, invocation), strict=True)
        if option.flag not in _ADDED_TO_DOCKER
        and not (option.flag in ENV_FLAGS and option.value in launch.env)
        for word in option_words
    ]
    arguments = launch.args[invocation.operand_at + 1 :]
    return Package("oci", invocation.operand, "", tuple(words), arguments, launch.env)


def _options(launch: Launch, invocation: Invocation) -> list[tuple[str, ...]]:
    """The one or two words of each of the runner's options."""
    starts = [*(option.position for option in invocation.options), invocation.operand_at]
    return [launch.args[start:end] for start, end in pairwise(starts)]
