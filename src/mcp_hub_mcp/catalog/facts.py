"""Plain facts about what a launch would do on a user's machine. None of them is a verdict."""

import re
from collections.abc import Iterator

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.launch.addresses import host_of, is_loopback_url
from mcp_hub_mcp.launch.faults import bridged_url
from mcp_hub_mcp.launch.runners import Invocation, invocation_of
from mcp_hub_mcp.runtime.phrases import Phrase

_DOWNLOADER = r"\b(?:curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod|downloadstring)\b"
_INTERPRETER = (
    r"(?:(?:ba|z|da|k|fi)?sh|python[\d.]*|node|perl|ruby|pwsh|powershell|iex|invoke-expression)(?![\w-])"
)
_RUNS_A_DOWNLOAD = re.compile(
    rf"""
      {_DOWNLOADER} [^;\n]{{0,1000}}? (?<!\|) \| [\s'"]*                               # curl … |
      (?: (?:sudo|\S{{0,20}}env|\w+=\S{{0,80}}) \s+ (?:[^\s|;&]{{1,80}}\s+){{0,4}}? )?  # sudo -u root, NAME=value
      (?:\S{{0,40}}/)? {_INTERPRETER}
      (?! \s+ (?:-[cem]\b | \S{{1,200}}\.(?:[cm]?js|py|sh|rb|pl)\b) )  # with a program of its own, it reads only data
    | \b (?:{_INTERPRETER}|eval|source) [^;|\n]{{0,40}}? (?:[<$\s]\(|`)              # bash <(curl …), eval `curl …`
      (?: \s* | [^;|\n]{{0,40}} webclient\)\. ) {_DOWNLOADER}
    """,
    re.VERBOSE | re.IGNORECASE,
)
# For a container that a script or Compose starts, whose options the table of runners does not parse.
_IN_A_SCRIPT = re.compile(r"\b(?:docker|podman|nerdctl)\b[^;&|]{0,200}?\srun\s([^;&|]*)")
_OFF = ("false", "f", "0")  # as Docker reads a switch's value, in any case
_MOUNT_FLAG = re.compile(r"-[itd]*v|--volume|--mount")
_ENGINE_SOCKET = re.compile(r"(?:docker|podman)\.sock\b|pipe[/\\]docker_engine|(?:^|=)(?:/var)?/run/?[:,]")
_EXACT_VERSION = re.compile(r"(?:@|==)v?\d+\.\d+(?:\.\d+)?[\w.+-]*$")
_EXACT_NPM_VERSION = re.compile(r"@v?\d+\.\d+\.\d+[\w.+-]*$")
_COMMIT = re.compile(r"[@#][0-9a-f]{40}\b")


def launch_warnings(server: Server) -> list[str]:
    """What any of a server's launches does that its users may not expect, each fact once."""
    facts = [fact for launch in server.launches for fact in _facts_of(launch)]
    commands = [" ".join((launch.command, *launch.args)) for launch in server.launches]
    if any(_RUNS_A_DOWNLOAD.search(text) for text in (*commands, server.instructions)):
        facts.append(
            Phrase("Its command pipes a download into a shell, which runs whatever that address then serves.")
        )
    return list(dict.fromkeys(facts))


def _facts_of(launch: Launch) -> Iterator[str]:
    url = launch.url or bridged_url(launch)
    if url.lower().startswith(("http://", "ws://")) and not is_loopback_url(url) and "${" not in host_of(url):
        yield Phrase(
            "It is reached over plain HTTP, so what is sent to %(host)s is not encrypted.",
            host=host_of(url)[:100],
        )
    for container in _containers_of(launch):
        if any(value.lower() not in _OFF for value in container.values("--privileged")):
            yield Phrase("It runs a privileged container, which has full access to the machine.")
        mounts = [option.value for option in container.options if _MOUNT_FLAG.fullmatch(option.flag)]
        if any(map(_ENGINE_SOCKET.search, mounts)) or container.values("--use-api-socket"):
            yield Phrase("It mounts the Docker socket, which gives its container control of the machine.")


def _containers_of(launch: Launch) -> list[Invocation]:
    """The `docker run` that a launch consists of, or each that a shell or sudo runs for it."""
    invocation = invocation_of(launch)
    if invocation.runner.is_container:
        return [invocation]
    return [
        invocation_of(Launch(launch.transport, command="docker", args=("run", *words.split())))
        for words in _IN_A_SCRIPT.findall(" ".join((launch.command, *launch.args)))
    ]


def unpinned_package(launch: Launch) -> str:
    """The package or image that a launch fetches without naming an exact version. Empty if there is none."""
    invocation = invocation_of(launch)
    if not invocation.package:
        return ""
    named = next(iter(invocation.values(*invocation.runner.package_options)), invocation.operand)
    return "" if _is_pinned(named, invocation.runner.registry) else named[:100]


def _is_pinned(named: str, registry: str) -> bool:
    if registry == "oci":
        return "@sha256:" in named  # a tag can be moved
    if "://" in named or named.startswith("github:"):
        return _COMMIT.search(named) is not None
    return (_EXACT_NPM_VERSION if registry == "npm" else _EXACT_VERSION).search(named) is not None
