"""Works out the entries that `add` writes, from what `get_install_config` gives and what the file already has."""

import asyncio
import glob
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.install import ACCEPTED_LABEL, Client, this_system
from mcp_hub_mcp.install.checker.config_file import FileEntry
from mcp_hub_mcp.install.checker.listings import url_of
from mcp_hub_mcp.install.checker.rules.spelling import whole_file_faults
from mcp_hub_mcp.install.clients.dialects import Table
from mcp_hub_mcp.install.render import OWN_TOKEN
from mcp_hub_mcp.install.writer import literal
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.launch.addresses import endpoint
from mcp_hub_mcp.launch.entries import ConfigEntry, read_entry
from mcp_hub_mcp.launch.inputs import Inputs
from mcp_hub_mcp.launch.runners import invocation_of
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import Kind, classify, clean
from mcp_hub_mcp.urls import SERVER_ENDPOINTS_PATH, parse_url
from mcp_hub_mcp.workstation.catalog import Catalog
from mcp_hub_mcp.workstation.changes import Change
from mcp_hub_mcp.workstation.client_file import PROMPTS_KEY, ClientFile, Entry, Servers, mentions
from mcp_hub_mcp.workstation.editing import parsed
from mcp_hub_mcp.workstation.mending import faults_of
from mcp_hub_mcp.workstation.places import shown
from mcp_hub_mcp.workstation.removing import without_entries
from mcp_hub_mcp.workstation.status import check_entry, launch_of

_REFERENCE = re.compile(r"\$?\{[^}]*+\}++")  # to a variable, in any client's syntax


class Needed(NamedTuple):
    """A value that only the user has."""

    name: str
    secret: bool
    how: str
    description: str = ""


@dataclass(frozen=True)
class Offer:
    """One launch of a server, as an entry of the user's file."""

    result: Mapping[str, Any]  # of `get_install_config`
    name: str
    table: Table
    prompts: list[Table]
    about_the_file: Table  # what a new file needs besides its servers, such as Continue's `schema`
    needs: tuple[Needed, ...]
    notes: tuple[Message, ...] = ()
    keeps_additions: bool = True  # false if the user picked this launch, or their entry has an earlier one

    @property
    def is_accepted(self) -> bool:
        return self.result.get("state") == "approved"

    @property
    def title(self) -> str:
        return str(self.result["name"]) + (f" (id {self.result['id']})" if "id" in self.result else "")

    def is_written(self, value: Needed) -> bool:
        """Whether the value goes into the file. Otherwise the file refers to it."""
        return mentions(self.table, literal(value.name))


class Options(NamedTuple):
    """What can be written for one server."""

    listed: Offer
    accepted: Offer | None  # the launch that it had before, if the listed one awaits approval


async def options_for(catalog: Catalog, wanted: Sequence[str], file: ClientFile, label: str) -> list[Options]:
    """Raises a `CallerError`, in the tool's words, if one of the servers has no config."""

    async def options(server: str) -> Options:
        listed = await _offer(catalog, server, file, label)
        listed = replace(listed, keeps_additions=False) if label else listed
        has_accepted = any(it["launch"] == ACCEPTED_LABEL for it in listed.result.get("alternatives", ()))
        is_open = has_accepted and not label and not listed.is_accepted
        return Options(listed, await _offer(catalog, server, file, ACCEPTED_LABEL) if is_open else None)

    found = await asyncio.gather(*map(options, wanted))
    return list(
        {_identity(it.listed.result): it for it in found}.values()
    )  # an id and a name may mean one server


def fitted(offers: Sequence[Offer], file: ClientFile) -> list[Offer]:
    """The offers with names and variables that no other entry has, and with the user's part of those they replace."""
    servers, result = file.servers(), list[Offer]()
    for offer in offers:
        while any(offer.name == other.name for other in result):
            offer = _renamed(offer, file)
        others = [entry.table for entry in servers if entry.name != offer.name]
        offer = _with_own_variables(offer, [*others, *(other.table for other in result)], file.client)
        if old := servers.named(offer.name):
            offer = _over(offer, old.table, file.client)
        secret = next((it for it in offer.needs if it.secret and offer.is_written(it)), None)
        if secret and file.place.is_shared:
            raise _secret_refused(secret, file)
        referred_to = next((it for it in offer.needs if not offer.is_written(it)), None)
        if referred_to and file.place.scope == "project" and not file.client.expands_in_project_file:
            raise CallerError(
                "workstation.no_variables_in_project", name=referred_to.name, client=file.client.title
            )
        result.append(offer)
    return result


def filled(offer: Offer, values: Mapping[str, str], file: ClientFile) -> Offer:
    """With the user's `values` in the place of its blanks."""
    written = {literal(it.name): it for it in offer.needs if offer.is_written(it)}
    for value in written.values():
        if file.place.is_shared and classify(value.name, values[value.name]) is Kind.SECRET:
            raise _secret_refused(value, file)

    def fill(blank: re.Match[str]) -> str:
        if blank[0] not in written:
            return blank[0]
        before, after = blank.string[: blank.start()], blank.string[blank.end() :]
        is_login = re.search(r"://[^/]*$", before) and re.match(r"[^/]*@", after)
        is_parameter = re.search(r"://\S*\?\S*$", before)
        text = values[written[blank[0]].name]
        if not before and re.match(r"~[/\\]", text) and not written[blank[0]].secret:  # no client expands it
            return str(Path.home() / text[2:])
        return quote(text, safe="") if is_login or is_parameter else text

    return replace(offer, table=_rewritten(offer.table, lambda text: re.sub(r"<YOUR_\w+>", fill, text)))


def addition(offers: Sequence[Offer], file: ClientFile) -> Change:
    servers = file.servers()
    new_names = [offer.name for offer in offers if not servers.named(offer.name)]
    if not servers.document:
        servers.document |= offers[0].about_the_file
    for offer in offers:
        servers.put(Entry(offer.name, offer.table, servers.usual_list))
        servers.add_prompts(offer.prompts)
    after = file.with_servers(servers)
    remainder = without_entries(after, new_names).content if len(new_names) == len(offers) else None
    return Change(file, after, remainder, public=[offer.result["snippet"] for offer in offers])


async def _offer(catalog: Catalog, server: str, file: ClientFile, label: str) -> Offer:
    client = file.client
    arguments = {"servers": [server], "client": client.id, "os": this_system(), "launch": label}
    answer = await catalog.ask("get_install_config", arguments)
    result = answer.structured
    if not result.get("snippet"):
        raise CallerError("general.relayed", text=answer.text)
    snippet = Servers(parsed(result["snippet"], client.format), client)
    [entry] = snippet
    about = {key: it for key, it in snippet.document.items() if key not in (client.top_key, PROMPTS_KEY)}
    needs = (
        Needed(it["name"], it["secret"], it["how"], it.get("description", ""))
        for it in result.get("inputs", ())
    )
    offer = Offer(result, entry.name, entry.table, snippet.prompts, about, tuple(needs))

    servers, address = file.servers(), _address(offer.table)
    at_its_address = [it for it in servers if address and _address(it.table) == address]
    if len(at_its_address) == 1 and at_its_address[0] == servers.named(at_its_address[0].name):
        checked = await check_entry(catalog, at_its_address[0], servers, client)
        if _identity(checked.listing) == _identity(result):  # the user has it, under a name of their own
            return _called(offer, checked.entry.name)
    while (old := servers.named(offer.name)) and not _is_filled_in(offer.table, old.table):
        checked = await check_entry(catalog, old, servers, client)
        if _identity(checked.listing) == _identity(result):
            return replace(offer, keeps_additions=offer.is_accepted and checked.state != "moved")
        offer = _renamed(offer, file)
    return offer


def _address(table: Any) -> str:
    return endpoint(url_of(launch_of(table)))


def _identity(server: Mapping[str, Any]) -> object:
    return server.get("id") or str(server.get("name", ""))[:50]  # the checker shortens a name


def _renamed(offer: Offer, file: ClientFile) -> Offer:
    """Another server has its name, and keeps it."""
    name = f"{offer.name}-{offer.result.get('id', 2)}"
    note = Message("workstation.name_taken", taken=offer.name, name=name, file=shown(file.place.path))
    return replace(_called(offer, name), notes=(*offer.notes, note))


def _called(offer: Offer, name: str) -> Offer:
    return replace(
        offer, name=name, table=offer.table | {"name": name} if "name" in offer.table else offer.table
    )


def _with_own_variables(offer: Offer, others: list[Any], client: Client) -> Offer:
    """Two servers that read one variable would be sent each other's token."""
    for value in offer.needs:
        if value.name == OWN_TOKEN.name and all(
            _origin(other) == _origin(offer.table) for other in others if mentions(other, value.name)
        ):
            continue  # one token serves all of our deployment's URLs
        spelling = literal("%s") if offer.is_written(value) else client.reference
        if not spelling:  # Codex and Goose pass a variable on under its own name
            if mentions(others, f'"{value.name}"'):
                note = Message("workstation.variable_shared", name=value.name)
                offer = replace(offer, notes=(*offer.notes, note))
            continue
        name, taken = value.name, list[str]()
        while mentions(others, spelling % name):
            taken.append(name)
            name = Inputs(offer.name, taken=taken).add(value.name, secret=value.secret).strip("${}")
        if taken:
            offer = _with_variable_renamed(offer, value, name, spelling)
    return offer


def _origin(table: Any) -> tuple[str, str]:
    url = parse_url(url_of(launch_of(table)))
    return url.scheme, url.host_and_port


def _with_variable_renamed(offer: Offer, value: Needed, name: str, spelling: str) -> Offer:
    renamed = value._replace(name=name, how=value.how.replace(value.name, name))
    return replace(
        offer,
        table=_rewritten(offer.table, lambda text: text.replace(spelling % value.name, spelling % name)),
        prompts=[
            it | {"id": name, "description": name} if it["id"] == value.name else it for it in offer.prompts
        ],
        needs=tuple(renamed if it is value else it for it in offer.needs),
    )


def _over(offer: Offer, old: Table, client: Client) -> Offer:
    """The offer in place of an entry for the same server. The user's settings, variables and headers stay."""
    theirs, ours = read_entry(old), read_entry(offer.table)
    table = offer.table | {key: it for key, it in theirs.settings.items() if key not in ours.keys.values()}
    if (blocked := offer.table.get(key := client.disabled_tools_key)) and isinstance(table[key], list):
        table[key] = [*table[key], *(tool for tool in blocked if tool not in table[key])]
    if _enters_or_leaves_the_gateway(old, offer.table):  # neither may be sent the credentials of the other
        table = {key: it for key, it in table.items() if key in offer.table or "auth" not in key.lower()}
    elif bool(theirs.launch.command) == bool(ours.launch.command):
        table = _with_values_of(theirs, table, ours, client)
        table |= _with_additions(ours, theirs.launch) if offer.keeps_additions else {}
        # Where the user has filled in the blanks, there is nothing to ask.
        keys = (ours.keys.get(field, "") for field in ("args", "url", "command"))
        table |= {key: old[key] for key in keys if key in old and _is_filled_in(offer.table[key], old[key])}
    words = {word.removeprefix("YOUR_") for text in _strings_in(table) for word in re.findall(r"\w+", text)}
    needs = tuple(it for it in offer.needs if it.name in words)
    prompts = [it for it in offer.prompts if mentions(table, client.reference % it["id"])]
    return replace(offer, table=table, needs=needs, prompts=prompts)


def _enters_or_leaves_the_gateway(old: Table, new: Table) -> bool:
    addresses = {_address(old), _address(new)}
    return len(addresses) > 1 and any(SERVER_ENDPOINTS_PATH in address for address in addresses)


def _with_values_of(theirs: ConfigEntry, table: Table, ours: ConfigEntry, client: Client) -> Table:
    """`table` with the user's variables, headers and working folder, which take precedence over ours."""
    table, old = dict(table), theirs.table
    for key, value in old.items():
        if isinstance(value, dict) and isinstance(ours.table.get(key, {}), dict) and key != "transport":
            table[key] = ours.table.get(key, {}) | value
    # Codex and Goose have keys that name a variable in place of its value.
    if "authorization" in map(str.lower, theirs.launch.headers):
        table.pop(ours.keys.get("token_name", ""), None)
    if (key := client.key_for("env_names")) and isinstance(own := old.get(key, []), list):
        names = [
            *own,
            *(it for it in ours.table.get(key, ()) if it not in own and it not in theirs.launch.env),
        ]
        table = table | {key: names} if names else {name: it for name, it in table.items() if name != key}
    keys = (theirs.keys.get(field, "") for field in ("cwd", "token_name", "token"))
    return table | {key: old[key] for key in keys if key in old}


def _with_additions(ours: ConfigEntry, theirs: Launch) -> Table:
    """The address or the arguments, with what the user has added: `/readonly`, a parameter, an option, a folder."""
    if ours.launch.url:
        is_at_or_below = f"{endpoint(theirs.url)}/".startswith(f"{endpoint(ours.launch.url)}/")
        query, own_query = (parse_url(url).query for url in (ours.launch.url, theirs.url))
        has_its_query = not query or _is_among(query.split("&"), own_query.split("&"))
        return {ours.keys["url"]: theirs.url} if is_at_or_below and has_its_query else {}

    new, old = invocation_of(ours.launch), invocation_of(theirs)
    if (new.program, new.package) != (old.program, old.package):
        return {}

    def parts(launch: Launch, operand_at: int) -> tuple[Sequence[str], ...]:
        """The runner's options, the package or script, and the server's own arguments."""
        start, end = max(operand_at, 0), operand_at + 1
        return launch.args[:start], launch.args[start:end], launch.args[end:]

    pairs = zip(parts(ours.launch, new.operand_at), parts(theirs, old.operand_at), strict=True)
    args = [word for listed, own in pairs for word in (own if _is_among(listed, own) else listed)]
    return {"command": [ours.launch.command, *args]} if ours.command_is_list else {"args": args}


def _is_among(listed: Sequence[str], own: Sequence[str]) -> bool:
    """Whether `own` has all the `listed` words in their order, with something in each blank and reference."""
    rest = iter(own)
    templates = (_REFERENCE.sub(literal("VALUE"), word) for word in listed)
    return all(any(_is_filled_in(template, it) for it in rest) for template in templates)


def refusals(file: ClientFile) -> list[Message]:
    """Why the client loads none of this file. A trial cannot tell, since it is given only the new entries."""
    client = file.client
    found = [it.message for it in faults_of(file) if it.message.code == "check.does_not_accept"]
    for entry in file.servers():
        faults = whole_file_faults(FileEntry(entry.name, entry.table).read(client), client)
        name = clean(entry.name, 60)
        found += [
            Message("config.about", name=name, text=it.message) for it in faults if it.severity == "error"
        ]
    return found


def _strings_in(value: Any) -> Iterator[str]:
    """Without the keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)


def _is_filled_in(template: Any, value: Any) -> bool:
    """Whether `value` is `template`, with something in each of its blanks."""
    if isinstance(template, dict) and isinstance(value, dict):
        return all(_is_filled_in(item, value.get(key)) for key, item in template.items())
    if isinstance(template, list) and isinstance(value, list):
        return len(template) == len(value) and all(map(_is_filled_in, template, value))
    if not isinstance(template, str) or not isinstance(value, str):
        return bool(template == value)
    return fnmatchcase(value, "*".join(map(glob.escape, re.split(r"<YOUR_\w+>", template))))


def _rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _rewritten(item, rewrite) for key, item in value.items()}
    if isinstance(value, list):
        return [_rewritten(item, rewrite) for item in value]
    return rewrite(value) if isinstance(value, str) else value


def _secret_refused(value: Needed, file: ClientFile) -> CallerError:
    place = file.place
    if place.scope == "project":
        return CallerError("workstation.secret_in_project", name=value.name, client=place.client.title)
    return CallerError("workstation.secret_in_repository", name=value.name, file=shown(place.path))
