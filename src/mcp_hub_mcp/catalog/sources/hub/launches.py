"""Reads the launches of a Hub record from its address field, its config and, failing a config, its description."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from mcp_hub_mcp.catalog.sources.hub.address_and_config import merged_launches
from mcp_hub_mcp.catalog.sources.hub.config_search import (
    MAX_ENTRY_CHARS,
    FoundEntry,
    entries_in_json,
    entries_in_prose,
    is_for_testing,
)
from mcp_hub_mcp.launch import HTTP, SSE, STDIO, WEBSOCKET, Launch
from mcp_hub_mcp.launch.addresses import (
    endpoint,
    transport_named,
    transport_suggested_by,
    with_scheme,
    without_punctuation,
)
from mcp_hub_mcp.launch.command_lines import entry_in_line, has_remark, is_installer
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
# Without a scheme, it takes a port or a usual path to tell an address from a word.
_ADDRESS = re.compile(
    r"(?:https?://|(?<![\w./@:-])(?=[a-z0-9-]++(?:\.[a-z0-9-]++)++(?::\d|/(?:[\w-]++/)*?(?:sse|mcp)\b)))"
    r"(?:<[^<>]{0,80}>|[^\s(),;|`\"'\u3000-\ud7ff\uff00-\uffef])++",
    re.ASCII,
)
# The words after an address that are about it: a closed bracket, or all up to a separator or an opening bracket.
_AFTER_AN_ADDRESS = re.compile(r" *+[(\[][^()\[\]]*+[)\]]|[^:(\[,;|\n]*?(?=[(\[,;|\n]|/ )")
# A fill-in with a space in it, such as [서버 IP], where an address has its host.
_HOST_IN_BRACKETS = re.compile(r"(?<=://)[\[{]([^\[\]{}<>:/]{1,40} [^\[\]{}<>:/]{1,40})[\]}]")
_MAX_ENTRIES = 4 * MAX_LAUNCHES
_MAX_TOTAL_CHARS = 3 * MAX_ENTRY_CHARS
# The label, command and arguments of the example in the Hub's form, which some owners leave in place.
_FORM_EXAMPLE = ("example", "python", ("server.py",))


@dataclass(frozen=True, slots=True)
class RecordLaunches:
    """The launches of one record, and what else was found on the way."""

    launches: tuple[Launch, ...]  # best first, and free of secrets
    secrets: frozenset[str]  # what was taken out of them, to be hidden in the record's prose too
    instructions: str  # what the publisher gave in place of a launch; not yet masked
    has_exposed_secret: bool  # one of `secrets` is certainly a secret


def read_launches(record: Mapping[str, Any], name: str, accounts: Collection[str] = ()) -> RecordLaunches:
    """`name` is the server's, and `accounts` are the names of its owner, in lower case."""
    protocol = transport_named(record.get("protocol"))
    field_text = visible(_text(record, "server_url"), MAX_ENTRY_CHARS).strip()
    field_text = _HOST_IN_BRACKETS.sub(r"<\1>", without_punctuation(field_text))
    addresses = _addresses_among_words(field_text, protocol)
    field, other_addresses = addresses[0] if addresses else _field_launch(field_text, protocol), addresses[1:]
    configured = _launches(entries_in_json(record.get("config")), protocol)
    if not any(launch.url or launch.command for launch in configured):
        described = _launches(entries_in_prose(_text(record, "description")), protocol)
        configured += [replace(launch, from_description=True) for launch in described]
    configured = [_with_prompts_as_hints(launch, record.get("config")) for launch in configured]
    secrets = secrets_in([it for it in (*configured, field, *other_addresses) if it], [name])

    repository = _text(record, "github_link")
    if field and not _starts_the_server(field, repository):
        field = None
    usable = [launch for launch in configured if _starts_the_server(launch, repository)]
    kept: list[Launch] = []
    merged = merged_launches(field, usable, (name, repository.rstrip("/").rpartition("/")[2]), protocol)
    for launch in (*merged, *(it for it in other_addresses if all(it.url != at.url for at in merged))):
        launch = _made_public(launch, name, accounts, secrets.certain)
        if launch.size <= MAX_LAUNCH_CHARS and launch not in kept:
            kept.append(launch)

    is_repository = field_text.rstrip("/") == repository.rstrip("/")
    says_no_more = is_repository or (field and not addresses and not has_remark(field_text))
    instructions = [] if says_no_more else [field_text]
    instructions += [" ".join((it.command, *it.args)) for it in configured if it.command and it not in usable]
    text = "\n".join(dict.fromkeys(instructions)).strip()
    hidden = secrets.certain | secrets.possible
    return RecordLaunches(labelled(kept[:MAX_LAUNCHES]), hidden, text, bool(secrets.certain))


def _text(record: Mapping[str, Any], key: str) -> str:
    value = record.get(key)
    return value if isinstance(value, str) else ""


def _addresses_among_words(text: str, protocol: str) -> list[Launch]:
    """The addresses in a field such as `dev: URL / prod: URL`, the one for real use first.

    Where the words do not tell which that is, the first is given, and the others conflict with it.
    """
    is_one_address = with_scheme(text) and not re.search(r"[,;|]https?://", text)
    if protocol == STDIO or is_one_address or text.startswith(("{", '"')) or _is_a_command(text):
        return []
    found = list(islice(_ADDRESS.finditer(text), MAX_LAUNCHES))
    written = [it[0].rstrip(".") for it in found]
    urls = [with_scheme(address) or address for address in written]
    words = _ADDRESS.split(text)
    marked = [(url, is_for_testing(caption)) for url, caption in zip(urls, _captions(words), strict=False)]
    if not any(for_testing for _, for_testing in marked):
        marked = [(url, is_for_testing(parse_url(url).host) or parse_url(url).is_local) for url in urls]
    # Another address may be a manual's. But one that the field starts with outranks those in a bracket after it.
    leading = urls[:1] if len(urls) > 1 and not words[0] and re.fullmatch(r"\s*+\([^)]*+", words[1]) else []
    endpoints = [pair for pair in marked if transport_suggested_by(pair[0]) or pair[0] in leading]
    if not endpoints and len(marked) > 1 and any(for_testing for _, for_testing in marked):
        endpoints = marked
    # The record's one protocol cannot be true of both an /sse and an /mcp address.
    has_both = {SSE, HTTP} <= {transport_suggested_by(url) for url, _ in endpoints}
    launches: list[Launch] = []
    for url, for_testing in sorted(
        dict(endpoints).items(),
        key=lambda pair: (pair[1], has_both and transport_suggested_by(pair[0]) != protocol),
    ):
        launch = _with_transport(
            Launch("", url=url, lacks_scheme=url not in written), "" if has_both else protocol
        )
        if launches and for_testing:
            launch = replace(launch, standing="other")
        elif launches and (not has_both or _folder_of(url) != _folder_of(launches[0].url)):
            launch = replace(launch, standing="conflicting")
        launches.append(launch)
    return launches


def _captions(words: list[str]) -> list[str]:
    """What is said of each address, given the `words` before, between and after them.

    In `dev: A / prod: B` each caption comes first. Otherwise the words between two addresses are divided:
    `A (dev) / B (prod)` and `A (dev: B)` both say that one is for development, but not the same one.
    """
    if words[0].strip() or len(words) < 2:
        return words
    captions, before = [], ""
    for gap in words[1:-1]:
        own = _AFTER_AN_ADDRESS.match(gap)
        end = own.end() if own else len(gap) if re.search(r"\w", words[-1]) and ":" not in gap else 0
        captions.append(f"{before} {gap[:end]}")
        before = gap[end:]
    return [*captions, f"{before} {words[-1]}"]


def _folder_of(url: str) -> str:
    return endpoint(url).rpartition("/")[0]


def _is_a_command(text: str) -> bool:
    return is_runner(text.strip("`$ ").partition(" ")[0]) or " mcp add" in text or "--add-mcp" in text


def _field_launch(text: str, protocol: str) -> Launch | None:
    """The address field is free text: an address, a command line, a whole config, or a remark."""
    if not text:
        return None
    first_word = text.partition(" ")[0]
    if "://" in first_word and not with_scheme(text):  # an address, and a remark after it
        text = first_word
    url = with_scheme(text)
    is_surely_an_endpoint = url == text and bool(transport_suggested_by(url))
    if url and (protocol != STDIO or is_surely_an_endpoint):
        return _with_transport(Launch("", url=url, lacks_scheme=url != text), protocol)
    # Owners of stdio servers put their repository or their host here, which starts nothing.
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
        entry = read_entry(table)
        launch = entry.launch.having(label=label, lacks_scheme=entry.lacks_scheme)
        if (label, launch.command, launch.args) == _FORM_EXAMPLE or (
            launch.url and not with_scheme(launch.url)
        ):
            continue
        if launch.command and not re.search(r"\w", launch.command):  # "...", in a README's excerpt
            continue
        if is_for_testing(caption):
            launch = replace(launch, standing="other")
        total_size += launch.size
        if total_size > _MAX_TOTAL_CHARS:
            break
        launches.append(_with_transport(launch, protocol) if launch.url else launch)
    return launches


def _with_prompts_as_hints(launch: Launch, config: object) -> Launch:
    """Turns VS Code's `${input:key}` into `<Your API key>`, from its prompt. Users are later shown those words."""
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
    """Takes the transport from the config entry, or else from the record's `protocol`, or else from the address."""
    scheme, suggested = parse_url(launch.url).scheme, transport_suggested_by(launch.url)
    if scheme not in ("http", "https"):
        return replace(launch, transport=WEBSOCKET if suggested == WEBSOCKET else scheme[:20])
    stated = next((name for name in (launch.transport, protocol) if name not in ("", STDIO)), "")
    # Many write "http" for anything that is not stdio, so an address that ends in /sse is believed instead.
    if suggested == SSE and stated == HTTP:
        stated = SSE
    return replace(launch, transport=stated or suggested or HTTP)


def _starts_the_server(launch: Launch, repository: str) -> bool:
    """False for a repository's or a package's page given as an address, and for a command such as `pip install`."""
    if launch.url:
        is_same_url = launch.url.rstrip("/") == repository.rstrip("/")
        is_repository = is_same_url and not transport_suggested_by(launch.url)
        return not is_repository and not _PROJECT_PAGE.match(launch.url)
    return not is_installer(launch) and not SHELL_OPERATORS & set(launch.command.split())


def _made_public(launch: Launch, name: str, accounts: Collection[str], secrets: Collection[str]) -> Launch:
    label = " ".join(clean(launch.label, 80, secrets=secrets).split())
    # Inputs are named after the server (WIKI_MCP_TOKEN). If its name has no Latin letters, the label or host serves.
    site = re.match(r"(?:mcp\.|www\.|api\.)?([a-z][\w-]*)", parse_url(launch.url).hostname)
    names = (clean(name, 80, secrets=secrets), label, site[1] if site else "")
    server = next(filter(variable_name, names), "")
    return published(launch.having(label=label, inputs=()), server, accounts, secrets)
