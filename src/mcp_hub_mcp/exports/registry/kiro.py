"""One Hub server as Kiro and Amazon Q read it. One invalid row makes them refuse the whole document."""

import re

from mcp_hub_mcp.exports.packages import Package, package_of
from mcp_hub_mcp.exports.registry.installing import Json, is_plain_remote, preferred_launches, without_blanks
from mcp_hub_mcp.exports.registry.rows import description, short_name, title, version_of
from mcp_hub_mcp.install import CLIENTS
from mcp_hub_mcp.install.adapting import bridged, needs_bridge
from mcp_hub_mcp.launch import PLACEHOLDER, Launch
from mcp_hub_mcp.launch.values import self_expanded
from mcp_hub_mcp.trust.decision import as_accepted
from mcp_hub_mcp.trust.model import Server

_KIRO = CLIENTS["kiro"]
_PLAIN_NAME = re.compile(r"@?[^@=<>~!:]+")  # with no range, tag or address: Kiro appends a version to it


def kiro_json(listed: Server) -> Json | None:
    """None if Kiro could start no launch of it. Kiro prompts for nothing, so a secret stays a variable."""
    server = as_accepted(listed)
    assert server  # the registry makes no row for a server whose accepted launches are unknown
    for launch in preferred_launches(server, _KIRO):
        if is_plain_remote(launch) and needs_bridge(launch, _KIRO):
            launch = bridged(launch)
        if install := _remote(launch) or _local(launch):
            about = {
                "name": short_name(server.id),
                "title": title(server),
                "description": description(server),
            }
            return about | install
    return None


def _remote(launch: Launch) -> Json:
    if not is_plain_remote(launch) or not all(launch.headers.values()):
        return {}
    headers = [{"name": name, "value": value} for name, value in launch.headers.items()]
    install = {"remotes": [without_blanks({"type": launch.transport, "url": launch.url, "headers": headers})]}
    return {"version": version_of(install)} | install


def _local(launch: Launch) -> Json:
    package = package_of(launch)
    if package is None or not _is_literal(package, self_expanded(launch)):
        return {}
    if package.kind == "nuget" or (package.kind != "oci" and not _PLAIN_NAME.fullmatch(package.identifier)):
        return {}
    # Kiro fetches the package at the version of its row, so that must be the package's real version.
    version = package.version or "latest"
    options = package.options
    if package.kind == "oci":
        options = ("-i", "--rm", *options)
    elif package.kind == "npm":
        options = options[1:]  # Kiro adds the -y itself
    fields = {
        "registryType": package.kind,
        "identifier": package.identifier,
        "version": version,
        "transport": {"type": "stdio"},
        "runtimeArguments": [{"type": "positional", "value": word} for word in options],
        "packageArguments": [{"type": "positional", "value": word} for word in package.arguments],
        # Some releases read `value`, and others `default`.
        "environmentVariables": [
            {"name": name, "value": it, "default": it} for name, it in package.env.items()
        ],
    }
    return {"version": version, "packages": [without_blanks(fields)]}


def _is_literal(package: Package, left_to_command: set[str]) -> bool:
    """Whether every word and variable has a value, and no word needs one from the user."""
    words = (*package.options, *package.arguments)
    names = {name for word in words for name in PLACEHOLDER.findall(word)}
    return all(words) and all(package.env.values()) and names <= left_to_command
