"""Changes a launch so that one client, on one system, can start it."""

import re
from dataclasses import replace

from mcp_hub_mcp.install.clients import Client, System
from mcp_hub_mcp.launch import HTTP, PLACEHOLDER, SSE, STDIO, Launch
from mcp_hub_mcp.launch.addresses import needs_allow_http
from mcp_hub_mcp.launch.runners import invocation_of, program_of
from mcp_hub_mcp.launch.values import LaunchValue
from mcp_hub_mcp.urls import parse_url

BRIDGE = "mcp-remote@0.15.1"  # pinned, because it is handed the user's tokens

_SPECIAL_TO_CMD = re.compile(r'[&|<>^%"]')
_FILE = re.compile(r"\.{1,2}(?:[/\\].*)?|[\w./\\-]+\.(?:py|[cm]?js|ts|jar|sh|rb|php|dll|go)")
_RELATIVE = re.compile(r"\.{1,2}[/\\].*|[\w.][\w./\\-]*")
_INTERPRETER = re.compile(r"python[\d.]*|node|tsx|ts-node|fastmcp|mcp|run")  # as a runner's operand
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[/\\]|\\\\\w|\.{1,2}\\")
_POSIX_PATH = re.compile(
    r"/(?:usr|opt|home|srv|var|etc|mnt|tmp|data|app|Users|Applications|Library|Volumes)(?:/|$)"
)


def needs_bridge(launch: Launch, client: Client) -> bool:
    """Whether the client can reach this remote server only through mcp-remote."""
    is_refused = client.refuses_plain_http and parse_url(launch.url).is_unencrypted
    return launch.transport in (SSE, HTTP) and (is_refused or launch.transport not in client.transports)


def bridged(launch: Launch, *, spaces: bool = False) -> Launch:
    """A stdio launch that relays to `launch`. Secret headers travel in its environment, not its arguments.

    Unless `spaces`, no argument holds one: some clients on Windows split it there.
    """
    args = ["-y", BRIDGE, launch.url, "--transport", "sse-only" if launch.transport == SSE else "http-only"]
    if needs_allow_http(launch.url):
        args.append("--allow-http")
    env = {}
    for header, value in launch.headers.items():
        if " " in value and not spaces:
            variable = re.sub(r"\W", "_", header).upper() + "_HEADER"
            env[variable], value = value, "${" + variable + "}"
        else:
            env |= {match[1]: match[0] for match in PLACEHOLDER.finditer(value)}
        args += ["--header", f"{header}:{value}"]
    return replace(
        launch, transport=STDIO, command="npx", args=tuple(args), env=env, url="", headers={}, cwd=""
    )


def is_windows_script(launch: Launch) -> bool:
    """Whether the command is a .cmd file on Windows, which only a shell can start."""
    is_bare = launch.command.removesuffix(".cmd") == program_of(launch.command) != "cmd"
    return launch.transport == STDIO and is_bare and invocation_of(launch).runner.is_windows_script


def through_cmd(launch: Launch) -> Launch:
    """`launch` under `cmd /c`, or unchanged if cmd would read part of an argument as its own syntax."""
    if any(_SPECIAL_TO_CMD.search(arg) for arg in launch.args):
        return launch
    return replace(launch, command="cmd", args=("/c", launch.command, *launch.args))


def without_cwd(launch: Launch, system: System) -> Launch:
    """For a client that cannot set the working folder: the runner's own option does it, or else a shell."""
    line, invocation = (launch.command, *launch.args), invocation_of(launch)
    if option := invocation.runner.folder_option:
        return replace(launch, args=(option, launch.cwd, *launch.args), cwd="")
    if system != "windows":
        return replace(launch, command="sh", args=("-c", 'cd "$0" && exec "$@"', launch.cwd, *line), cwd="")
    if any(map(_SPECIAL_TO_CMD.search, line)):
        return launch
    return replace(launch, command="cmd", args=("/c", "cd", "/d", launch.cwd, "&&", *line), cwd="")


def relative_paths(launch: Launch) -> list[str]:
    """What the command runs or runs in, if finding it depends on a working folder that the launch does not set."""
    invocation = invocation_of(launch)
    runner = invocation.runner
    if launch.cwd or runner.is_container:
        return []
    paths = [launch.command] if re.search(r"[/\\]", launch.command) or _FILE.fullmatch(launch.command) else []
    if folders := invocation.values(runner.folder_option):  # all else is found from there
        return [path for path in (*paths, *folders) if _RELATIVE.fullmatch(path)]
    paths += invocation.values("--project")
    if runner.registry:
        paths += [
            it for it in (invocation.operand, *invocation.values(*runner.package_options)) if it[:1] == "."
        ]
    elif _FILE.fullmatch(invocation.operand):
        paths.append(invocation.operand)
    if _INTERPRETER.fullmatch(invocation.package or invocation.operand):
        following = launch.args[invocation.operand_at + 1 :]  # uv run fastmcp run server.py
        script = next((word for word in following if word != "run" and not word.startswith("-")), "")
        paths += [script] if _FILE.fullmatch(script) else []
    return [path for path in paths if _RELATIVE.fullmatch(path)]


def is_foreign_path(value: LaunchValue, launch: Launch, system: System) -> bool:
    """Whether `value` is a path that cannot exist on `system`."""
    is_on_another_machine = value.is_in_container or program_of(launch.command) in ("wsl", "ssh")
    if is_on_another_machine or value.place in ("url", "header"):
        return False
    if system == "windows":
        return _POSIX_PATH.match(value.text) is not None and not value.text.endswith(".sock")
    return _WINDOWS_PATH.match(value.text) is not None
