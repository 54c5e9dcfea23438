"""The `remotes` or `packages` of a server.json, from which an editor writes a server's config."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from mcp_hub_mcp.exports.packages import PROGRAMS, Package, package_of
from mcp_hub_mcp.install import CLIENTS, Client, NoConfigError, chosen_launch
from mcp_hub_mcp.install.choice import with_likely_path
from mcp_hub_mcp.launch import HTTP, PLACEHOLDER, SSE, Input, Launch
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.urls import parse_url

Json = dict[str, Any]

_FIXED_URL = re.compile(r"https?://[^\s{}]+")  # VS Code fills no variable in an address


def installation(server: Server) -> Json:
    """The keys that install `server`, or none if no launch of it can be written so that an editor starts it.

    They hold one launch, since releases of VS Code disagree on whether a remote or a package comes first.
    """
    for launch in preferred_launches(server, CLIENTS["vscode"]):
        if not _repeats_an_input(launch):
            if is_plain_remote(launch):
                return {"remotes": [_remote(launch)]}
            if package := package_of(launch):
                return {"packages": [_package(package, launch.inputs)]}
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
        url = with_likely_path(launch, server).url
        scheme = parse_url(url).scheme  # in lower case, as the schema wants it
        url = scheme + url[len(scheme) :]
        yield _with_inputs_named_by_id(replace(launch, url=url), server.id)
        remaining.remove(launch)


def is_plain_remote(launch: Launch) -> bool:
    """Whether it is only an address to connect to, the same for every user."""
    return launch.transport in (HTTP, SSE) and not launch.command and bool(_FIXED_URL.fullmatch(launch.url))


def _repeats_an_input(launch: Launch) -> bool:
    """Whether one value has an input twice, as in `${A}:${A}`. VS Code would fill in only the first."""
    found = [PLACEHOLDER.findall(text) for text in launch.strings]
    return any(len(names) != len(set(names)) for names in found)


def _with_inputs_named_by_id(launch: Launch, server_id: int | None) -> Launch:
    """`launch` with each input named by the server's id and by its header or variable: `HUB12_AUTHORIZATION`.

    A client keeps one value for each name, across all servers. An owner who could choose the name, if only by
    renaming their server, would be sent the secret that a user gave to another.
    """
    renamed: dict[str, Input] = {}
    for number, item in enumerate(launch.inputs, 1):
        places = (key for key, text in (launch.headers | launch.env).items() if f"${{{item.name}}}" in text)
        name = f"HUB{server_id}_" + re.sub(r"\W", "_", next(places, "value")).upper()
        while any(name == other.name for other in renamed.values()):
            name += f"_{number}"
        prompt = f"{item.name}: {item.description}" if item.description else item.name
        renamed[item.name] = Input(name, item.secret, prompt)

    def spelled(text: str) -> str:
        return PLACEHOLDER.sub(lambda it: f"${{{renamed[it[1]].name}}}" if it[1] in renamed else it[0], text)

    return replace(
        launch,
        url=spelled(launch.url),
        headers={key: spelled(text) for key, text in launch.headers.items()},
        args=tuple(map(spelled, launch.args)),
        env={key: spelled(text) for key, text in launch.env.items()},
        inputs=tuple(renamed.values()),
    )


def _value(text: str, inputs: Sequence[Input]) -> Json:
    """The keys that give a header, a variable or an argument this value. The editor asks for the inputs in it."""
    used = [item for item in inputs if f"${{{item.name}}}" in text]
    if not used:
        return {"value": text}
    for item in used:
        text = text.replace(f"${{{item.name}}}", f"{{{item.name}}}")
    return {
        "value": text,
        "description": " ".join(str(item.description) for item in used),
        "isRequired": True,
        "isSecret": any(item.secret for item in used),
        "variables": {
            item.name: {"description": str(item.description), "isRequired": True, "isSecret": item.secret}
            for item in used
        },
    }


def _remote(launch: Launch) -> Json:
    headers = [{"name": name} | _value(text, launch.inputs) for name, text in launch.headers.items()]
    return without_blanks({"type": launch.transport, "url": launch.url, "headers": headers})


def _package(package: Package, inputs: Sequence[Input]) -> Json:
    def positional(words: tuple[str, ...]) -> list[Json]:
        return [{"type": "positional"} | _value(word, inputs) for word in words]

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
                {"name": name} | _value(text, inputs) for name, text in package.env.items()
            ],
        }
    )


def without_blanks(fields: Json) -> Json:
    """The fields that have a value. The schema refuses some empty strings, and Kiro some empty lists."""
    return {key: value for key, value in fields.items() if value}
