"""The `remotes` or `packages` of a server.json, from which an editor writes a server's config."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from mcp_hub_mcp.catalog.model import Server
from mcp_hub_mcp.exports.packages import PROGRAMS, Package, package_of
from mcp_hub_mcp.install import CLIENTS, Client, NoConfigError, chosen_launch
from mcp_hub_mcp.launch import HTTP, PLACEHOLDER, SSE, Input, Launch

Json = dict[str, Any]

_FIXED_URL = re.compile(r"https?://[^\s{}]+")  # VS Code fills no variable in an address


def installation(server: Server) -> Json:
    """The keys that install `server`, or none if an editor would get every launch of it wrong.

    They hold one launch, since releases of VS Code disagree on whether a remote or a package comes first.
    """
    for launch in preferred_launches(server, CLIENTS["vscode"]):
        if not _repeats_an_input(launch):
            inputs = _Inputs(server, launch)
            if is_plain_remote(launch):
                return {"remotes": [_remote(launch, inputs)]}
            if package := package_of(launch):
                return {"packages": [_package(package, inputs)]}
    return {}


def preferred_launches(server: Server, client: Client) -> Iterator[Launch]:
    """The launch that `get_install_config` gives this client, and then the ones that it would fall back on.

    One that is for testing, or that contradicts the listing's address, is never installed unasked.
    """
    remaining = [it for it in server.launches if it.standing == "main"] or list(server.launches[:1])
    while remaining:
        try:
            launch = chosen_launch(replace(server, launches=tuple(remaining)), client)
        except NoConfigError:
            return
        yield launch
        remaining.remove(launch)


def is_plain_remote(launch: Launch) -> bool:
    """Whether it is only an address to connect to, the same for every user."""
    return launch.transport in (HTTP, SSE) and not launch.command and bool(_FIXED_URL.fullmatch(launch.url))


def _repeats_an_input(launch: Launch) -> bool:
    """VS Code fills only the first place of a variable in each value."""
    found = [PLACEHOLDER.findall(text) for text in launch.strings]
    return any(len(names) != len(set(names)) for names in found)


class _Inputs:
    """Turns the placeholders of one launch into variables that the editor asks for."""

    def __init__(self, server: Server, launch: Launch) -> None:
        self._by_name = {item.name: item for item in launch.inputs}
        # VS Code keeps one answer for each id, across all servers. With a plain API_KEY, a server would be sent
        # the key that its user once gave to another.
        self._prefix = f"HUB{server.id}_"

    def value(self, text: str) -> Json:
        """The keys that give a header, a variable or an argument this value."""
        used = [self._by_name[name] for name in PLACEHOLDER.findall(text) if name in self._by_name]
        if not used:
            return {"value": text}
        for item in used:
            text = text.replace(f"${{{item.name}}}", f"{{{self._prefix}{item.name}}}")
        return {
            "value": text,
            "description": " ".join(map(_prompt, used)),
            "isRequired": True,
            "isSecret": any(item.secret for item in used),
            "variables": {
                self._prefix + it.name: {
                    "description": _prompt(it),
                    "isRequired": True,
                    "isSecret": it.secret,
                }
                for it in used
            },
        }


def _prompt(item: Input) -> str:
    return f"{item.name}: {item.description}" if item.description else item.name


def _remote(launch: Launch, inputs: _Inputs) -> Json:
    headers = [{"name": name} | inputs.value(text) for name, text in launch.headers.items()]
    return without_blanks({"type": launch.transport, "url": launch.url, "headers": headers})


def _package(package: Package, inputs: _Inputs) -> Json:
    def positional(words: tuple[str, ...]) -> list[Json]:
        return [{"type": "positional"} | inputs.value(word) for word in words]

    return without_blanks(
        {
            "registryType": package.kind,
            "identifier": package.identifier,
            "version": package.version,
            "transport": {"type": "stdio"},
            "runtimeHint": PROGRAMS[package.kind],
            "runtimeArguments": positional(package.options),
            "packageArguments": positional(package.arguments),
            "environmentVariables": [
                {"name": name} | inputs.value(text) for name, text in package.env.items()
            ],
        }
    )


def without_blanks(fields: Json) -> Json:
    """The fields that have a value. The schema refuses some empty strings, and Kiro some empty lists."""
    return {key: value for key, value in fields.items() if value}
