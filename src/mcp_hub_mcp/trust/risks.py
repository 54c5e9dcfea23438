"""Plain facts about what a launch would do on a user's machine. None of them is a verdict."""

import re
from collections.abc import Iterator
from itertools import pairwise

from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.launch.addresses import bridged_url
from mcp_hub_mcp.launch.runners import Invocation, invocation_of
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.patterns import LazyPattern
from mcp_hub_mcp.urls import parse_url

_DOWNLOADER = r"\b(?:curl|wget|iwr|irm|invoke-webrequest|invoke-restmethod)\b"
_INTERPRETER = (
    r"(?:(?:ba|z|da|k|fi)?sh|python[\d.]*|node|perl|ruby|pwsh|powershell|iex|invoke-expression)(?![\w-])"
)
_DOWNLOAD = LazyPattern(_DOWNLOADER, re.IGNORECASE)
_PIPE_TO_INTERPRETER = LazyPattern(
    rf"""
    (?<!\|) \| [\s'"]*+
    (?: (?:sudo|[\w/]{{0,20}}env|\w++=[^\s|]*+) \s++ (?:[^\s|&]++\s++){{0,4}}? )?  # sudo -u root, NAME=value
    (?:[^\s|]{{0,40}}/)? {_INTERPRETER}
    (?! \s+ (?:-[cem]\b | [^\s|]+\.(?:[cm]?js|py|sh|rb|pl)\b) )  # with a program of its own, it reads only data
    """,
    re.VERBOSE | re.IGNORECASE,
)
# bash <(curl …), sh -c "$(curl …)", eval `curl …`, iex (New-Object Net.WebClient).DownloadString(…)
_SUBSTITUTED_DOWNLOAD = LazyPattern(rf"(?:[<$\s]\(|`)\s*+{_DOWNLOADER}|\.downloadstring\b", re.IGNORECASE)
_EVALUATOR = LazyPattern(rf"\b(?:{_INTERPRETER}|eval|source)", re.IGNORECASE)
_EVALUATOR_CHARS = 50  # how far before a substituted download its interpreter may stand
# For a container that a script or Compose starts, whose options the table of runners does not parse.
_IN_A_SCRIPT = LazyPattern(r"\b(?:docker|podman|nerdctl)\b[^;&|]{0,200}?\srun\s([^;&|]*)")
_OFF = ("false", "f", "0")  # as Docker reads a switch's value, in any case
_NO = ("false", "0", "no", "off", "none")
_ABOUT_CERTIFICATES = LazyPattern("ssl|tls|cert|verif|insecure|unauthorized|trusted-host", re.IGNORECASE)
# In the letters of a name: NODE_TLS_REJECT_UNAUTHORIZED=0 turns a check off, and --insecure turns skipping it on.
_CHECK = r"(?:ssl|tls|https|cert(?:ificate)?s?)(?:verif|check|validat)|(?:verify|check|validate|strict)(?:ssl|tls|cert)"
_CHECKS = LazyPattern(rf"{_CHECK}|rejectunauthorized")
_SKIPS_CHECK = LazyPattern(
    rf"insecure(?:host|tls|ssl)?$|trustedhost$|trustservercert|(?:no|skip|disable|ignore)(?:{_CHECK})"
    r"|(?:ssl|tls|insecure)(?:no|skip)verif|ignore(?:ssl|tls|https|cert(?:ificate)?)errors"
)
_MOUNT_FLAG = LazyPattern(r"-[itd]*v|--volume|--mount")
_ENGINE_SOCKET = LazyPattern(r"(?:docker|podman)\.sock\b|pipe[/\\]docker_engine|(?:^|=)(?:/var)?/run/?[:,]")
_EXACT_VERSION = LazyPattern(r"(?:@|==)v?\d+\.\d+(?:\.\d+)?[\w.+-]*$")
_EXACT_NPM_VERSION = LazyPattern(r"@v?\d+\.\d+\.\d+[\w.+-]*$")
_COMMIT = LazyPattern(r"[@#][0-9a-f]{40}\b")


def risks_of(launch: Launch) -> list[Message]:
    """What a launch does that its users may not expect, each fact once."""
    risks = dict.fromkeys(_facts_of(launch))
    return [*risks, *download_risk(" ".join((launch.command, *launch.args)))]


def download_risk(commands: str) -> list[Message]:
    runs_one = any(map(_runs_a_download, re.split(r"[;\n]", commands)))
    return [Message("warning.runs_a_download")] if runs_one else []


def _runs_a_download(statement: str) -> bool:
    """In two steps, since one pattern would take quadratic time, and this runs for every server in a list."""
    if (download := _DOWNLOAD.search(statement)) and _PIPE_TO_INTERPRETER.search(statement, download.end()):
        return True
    starts = (found.start() for found in _SUBSTITUTED_DOWNLOAD.finditer(statement))
    return any(_EVALUATOR.search(statement, max(0, start - _EVALUATOR_CHARS), start) for start in starts)


def _facts_of(launch: Launch) -> Iterator[Message]:
    url = parse_url(launch.url or bridged_url(launch))
    if url.is_unencrypted and "${" not in url.host_and_port:
        yield Message("warning.plain_http", host=url.host_and_port.lower()[:100])
    for setting in _without_certificate_checks(launch):
        yield Message("warning.no_certificate_check", setting=setting[:100])
    for container in _containers_of(launch):
        if any(value.lower() not in _OFF for value in container.values("--privileged")):
            yield Message("warning.privileged_container")
        mounts = [option.value for option in container.options if _MOUNT_FLAG.fullmatch(option.flag)]
        if any(map(_ENGINE_SOCKET.search, mounts)) or container.values("--use-api-socket"):
            yield Message("warning.docker_socket")


def _without_certificate_checks(launch: Launch) -> Iterator[str]:
    """The variables and options with which it trusts any TLS certificate."""
    if not _ABOUT_CERTIFICATES.search(" ".join((*launch.env, *launch.args))):
        return
    settings = list(launch.env.items())
    for word, following in pairwise((*launch.args, "")):
        name, equals, value = word.partition("=")
        if equals or word.startswith("--"):
            settings.append((name, value if equals else following if following.lower() in _NO else "true"))
    for name, value in settings:
        words = re.sub(r"[^a-z]", "", name.lower())
        is_off = value.lower() in _NO
        if (
            "${" not in value
            and value
            and (not is_off if _SKIPS_CHECK.search(words) else is_off and _CHECKS.search(words))
        ):
            yield name.replace("`", "'")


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
