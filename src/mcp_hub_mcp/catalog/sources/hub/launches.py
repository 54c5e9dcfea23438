"""Reads the launches of a Hub record from its address field, its config and, failing a config, its description."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from mcp_hub_mcp.catalog.sources.hub.address_and_config import reconciled
from mcp_hub_mcp.catalog.sources.hub.config_search import (
    MAX_ENTRY_CHARS,
    FoundEntry,
    entries_in_json,
    entries_in_prose,
    is_for_testing,
)
from mcp_hub_mcp.launch import HTTP, SSE, STDIO, WEBSOCKET, Launch
from mcp_hub_mcp.launch.addresses import (
    transport_named,
    transport_suggested_by,
    with_scheme,
)
from mcp_hub_mcp.launch.command_lines import entry_in_line, is_installer
from mcp_hub_mcp.launch.entries import read_entry
from mcp_hub_mcp.launch.inputs import secrets_in, variable_name
from mcp_hub_mcp.launch.published import MAX_LAUNCH_CHARS, MAX_LAUNCHES, labelled, published
from mcp_hub_mcp.launch.runners import SHELL_OPERATORS, is_runner
from mcp_hub_mcp.launch.values import LaunchValue, rewritten
from mcp_hub_mcp.redaction import clean, names_a_secret, visible
from mcp_hub_mcp.urls import parse_url

_PROJECT_PAGE = re.compile(
    r"https?://(?:www\.)?(?:(?:github|npmjs|hub\.docker)\.com|(?:pypi|nuget)\.org)/|.*\.git$"
)
_MAX_ENTRIES = 4 * MAX_LAUNCHES
_MAX_TOTAL_CHARS = 3 * MAX_ENTRY_CHARS
_FORM_EXAMPLE = (
    "example",
    "python",
    ("server.py",),
)  # the label, command and arguments that the Hub's form shows


@dataclass(frozen=True, slots=True)
class RecordLaunches:
    launches: tuple[Launch, ...]  # best first, and free of secrets
    secrets: frozenset[str]  # what was taken out of them, to be hidden in the record's prose too
    instructions: str  # what the publisher gave in place of a launch; not yet masked
    has_exposed_secret: bool  # one of `secrets` is certainly a secret


def read_launches(record: Mapping[str, Any], name: str, accounts: Collection[str] = ()) -> RecordLaunches:
    """`name` is the server's, and `accounts` are the names of its owner, in lower case."""
    protocol = transport_named(record.get("protocol"))
    field_text = visible(_text(record, "server_url"), MAX_ENTRY_CHARS).strip()
    field = _field_launch(field_text, protocol)
    configured = _launches(entries_in_json(record.get("config")), protocol)
    if not any(launch.url or launch.command for launch in configured):
        described = _launches(entries_in_prose(_text(record, "description")), protocol)
        configured += [replace(launch, from_description=True) for launch in described]
    configured = [_with_prompts_as_hints(launch, record.get("config")) for launch in configured]
    secrets = secrets_in([*configured, field] if field else configured, [name])

    repository = _text(record, "github_link")
    if field and not _starts_the_server(field, repository):
        field = None
    usable = [launch for launch in configured if _starts_the_server(launch, repository)]
    kept: list[Launch] = []
    for launch in reconciled(field, usable, (name, repository.rstrip("/").rpartition("/")[2]), protocol):
        launch = _made_public(launch, name, accounts, secrets.certain)
        if launch.size <= MAX_LAUNCH_CHARS and launch not in kept:
            kept.append(launch)

    instructions = [] if field or field_text.rstrip("/") == repository.rstrip("/") else [field_text]
    instructions += [" ".join((it.command, *it.args)) for it in configured if it.command and it not in usable]
    text = "\n".join(dict.fromkeys(instructions)).strip()
    hidden = secrets.certain | secrets.possible
    return RecordLaunches(labelled(kept[:MAX_LAUNCHES]), hidden, text, bool(secrets.certain))


def _text(record: Mapping[str, Any], key: str) -> str:
    value = record.get(key)
    return value if isinstance(value, str) else ""


def _field_launch(text: str, protocol: str) -> Launch | None:
    """The address field is free text: an address, a command line, a whole config, or a remark."""
    first_word = text.partition(" ")[0]
    if "://" in first_word and not with_scheme(text):  # an address, and a remark after it
        text = first_word
    url = with_scheme(text)
    is_surely_an_endpoint = url == text and bool(transport_suggested_by(url))
    if url and (protocol != STDIO or is_surely_an_endpoint):
        return _with_transport(Launch("", url=url), protocol)
    # Owners of stdio servers put their repository or their host here.
    if text.startswith("git@") or (url and (re.search("[:/]", text) or parse_url(url).is_local)):
        return None
    entries = list(entries_in_prose("\n" + text)) if text.startswith(("{", '"')) else []
    for launch in _launches(entries or [FoundEntry("", entry_in_line(text) or {})], protocol):
        if launch.url or (launch.command and (protocol == STDIO or is_runner(launch.command))):
            return launch
    return None


def _launches(entries: Iterable[FoundEntry], protocol: str) -> list[Launch]:
    launches, total_size = [], 0
    for label, table, caption in islice(entries, _MAX_ENTRIES):
        if len(str(table)) > MAX_ENTRY_CHARS:
            continue
        launch = replace(read_entry(table).launch, label=label)
        if (label, launch.command, launch.args) == _FORM_EXAMPLE or (
            launch.url and not with_scheme(launch.url)
        ):
            continue
        if is_for_testing(caption):
            launch = replace(launch, standing="other")
        total_size += launch.size
        if total_size > _MAX_TOTAL_CHARS:
            break
        launches.append(_with_transport(launch, protocol) if launch.url else launch)
    return launches


def _with_prompts_as_hints(launch: Launch, config: object) -> Launch:
    """VS Code's `${input:id}` as a fill-in that holds the prompt's words, which then become its hint."""
    prompts = config.get("inputs") if isinstance(config, Mapping) else None
    if not isinstance(prompts, list):
        return launch
    by_reference = {
        f"${{input:{it.get('id')}}}": it for it in prompts[:_MAX_ENTRIES] if isinstance(it, Mapping)
    }

    def as_fill_in(value: LaunchValue) -> str:
        text = value.text
        for reference, prompt in by_reference.items():
            words = re.sub("[<>=/]", " ", _text(prompt, "description")[:80]).strip()
            stays_secret = names_a_secret(value.name) or not prompt.get("password")
            if words and stays_secret:
                text = text.replace(reference, f"<{words}>")
        return text

    return rewritten(launch, as_fill_in)


def _with_transport(launch: Launch, protocol: str) -> Launch:
    """By the entry's own word, or else the record's, or else the address."""
    scheme, suggested = launch.url.partition("://")[0].lower(), transport_suggested_by(launch.url)
    if scheme not in ("http", "https"):
        return replace(launch, transport=WEBSOCKET if suggested == WEBSOCKET else scheme[:20])
    stated = next((name for name in (launch.transport, protocol) if name not in ("", STDIO)), "")
    # Many write "http" for anything that is not stdio, and no Streamable HTTP server sits at /sse unawares.
    if suggested == SSE and stated == HTTP:
        stated = SSE
    return replace(launch, transport=stated or suggested or HTTP)


def _starts_the_server(launch: Launch, repository: str) -> bool:
    if launch.url:  # an owner who had no address to give often gives the repository's, or the package's page
        is_repository = launch.url.rstrip("/") == repository.rstrip("/") and not transport_suggested_by(
            launch.url
        )
        return not is_repository and not _PROJECT_PAGE.match(launch.url)
    return not is_installer(launch) and not SHELL_OPERATORS & set(launch.command.split())


def _made_public(launch: Launch, name: str, accounts: Collection[str], secrets: Collection[str]) -> Launch:
    label = " ".join(clean(launch.label, 80, secrets=secrets).split())
    # Its inputs are named after the server, which takes a name in Latin letters.
    site = re.match(r"(?:mcp\.|www\.|api\.)?([a-z][\w-]*)", parse_url(launch.url).host_and_port.lower())
    names = (clean(name, 80, secrets=secrets), label, site[1] if site else "")
    server = next(filter(variable_name, names), "")
    return published(replace(launch, label=label, inputs=()), server, accounts, secrets)
