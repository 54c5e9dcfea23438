"""Finds this machine's configs, holds each entry against the catalog, and works out the corrections.

Each entry is checked by a call of its own, without its secrets. So no file is too large for the checker, and one odd
entry spoils no other's result. Nothing is started.
"""

import asyncio
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from mcp_hub_mcp.errors import CallerError, ExpectedError
from mcp_hub_mcp.install import Client, this_system
from mcp_hub_mcp.install.checker.listings import url_of
from mcp_hub_mcp.install.checker.report import quoted
from mcp_hub_mcp.install.checker.rules.values import character_faults, header_faults
from mcp_hub_mcp.install.clients.dialects import Table
from mcp_hub_mcp.install.writer import write_file
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.launch.entries import is_entry, read_entry
from mcp_hub_mcp.launch.runners import invocation_of
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.redaction import clean
from mcp_hub_mcp.workstation.catalog import Catalog
from mcp_hub_mcp.workstation.changes import Change
from mcp_hub_mcp.workstation.client_file import ClientFile, Entry, Servers, mentions
from mcp_hub_mcp.workstation.editing import parsed
from mcp_hub_mcp.workstation.mending import faults_of, mended
from mcp_hub_mcp.workstation.places import Place, existing_places
from mcp_hub_mcp.workstation.withholding import Withheld, printable

UNKNOWN = "unknown"  # the state of an entry about which the catalog could not be asked

_AT_ONCE = 4
_IN_ORDER = ("approved", "awaiting_approval", "not_listed")
# In any other state, the address that the catalog lists may be one that nobody has accepted.
_MAY_CHANGE_TARGET = ("approved", "moved", "not_listed")


class Problem(NamedTuple):
    severity: str
    message: str
    fixable: bool = False  # by `--fix`


@dataclass(frozen=True)
class CheckedEntry:
    """An entry, and what the catalog says of it. Only `entry` and `corrected` hold the user's values."""

    entry: Entry = field(repr=False)
    launch: Launch  # with stand-ins
    listing: Mapping[str, Any]  # its item of the checker's `entries`
    problems: tuple[Problem, ...] = ()
    warnings: tuple[str, ...] = ()  # about the listed server, such as its owner's announcement
    notices: tuple[str, ...] = ()
    corrected: Entry | None = field(default=None, repr=False)
    prompts: tuple[Table, ...] = ()  # that the correction refers to

    @property
    def state(self) -> str:
        """One value, which the catalog gives. A newer deployment may have some that this release does not know."""
        return str(self.listing.get("state", UNKNOWN))

    @property
    def state_in_words(self) -> str:
        return "not in the catalog" if self.state == "not_listed" else self.state.replace("_", " ")

    @property
    def name(self) -> str:
        return " ".join(clean(self.entry.name, 60).split())


@dataclass(frozen=True)
class CheckedFile:
    place: Place
    file: ClientFile | None  # None if it could not be read, and `problems` says why
    problems: tuple[Problem, ...] = ()
    entries: tuple[CheckedEntry, ...] = ()
    mended: ClientFile | None = (
        None  # `file`, with its fixable `problems` corrected. `entries` are this one's
    )
    others_keys: frozenset[str] = frozenset()  # under which other clients read servers in the same file

    @property
    def all_problems(self) -> list[Problem]:
        return [*self.problems, *(problem for entry in self.entries for problem in entry.problems)]

    @property
    def is_in_order(self) -> bool:
        """Whether there is nothing that its user must do."""
        has_error = any(problem.severity == "error" for problem in self.all_problems)
        return not has_error and all(entry.state in _IN_ORDER for entry in self.entries)


def read_files(clients: Iterable[Client], project: Path) -> list[CheckedFile]:
    """Every file of these clients, for the user and the project, with none of its entries checked yet."""
    by_path: dict[str, list[CheckedFile]] = {}
    for place in (place for client in clients for place in existing_places(client, project)):
        try:
            found = CheckedFile(place, ClientFile.read(place))
        except CallerError as error:
            found = CheckedFile(place, None, (Problem("error", str(error)),))
        by_path.setdefault(os.path.realpath(place.path), []).append(found)

    def has_its_top_key(found: CheckedFile) -> bool:
        return found.file is not None and found.file.client.top_key in found.file.servers().document

    def for_one_client(readings: list[CheckedFile]) -> CheckedFile:
        """Two clients may read one file, and each its own list of servers in it."""
        found = readings[0] if len(readings) == 1 else max(readings, key=has_its_top_key)
        keys = frozenset(it.place.client.top_key for it in readings)
        return replace(found, others_keys=keys - {found.place.client.top_key})

    return list(map(for_one_client, by_path.values()))


async def check_files(catalog: Catalog, files: Iterable[CheckedFile]) -> list[CheckedFile]:
    """If the catalog fails, the entries are still listed, with an unknown state and the reason as a notice."""
    turns = asyncio.Semaphore(_AT_ONCE)
    outage: ExpectedError | None = None

    async def in_turn(entry: Entry, servers: Servers, client: Client) -> CheckedEntry:
        nonlocal outage
        async with turns:
            error = outage
            if error is None:
                try:
                    return await check_entry(catalog, entry, servers, client)
                except ExpectedError as failure:
                    error = failure
                    outage = outage if isinstance(failure, CallerError) else failure
        notice = Message("workstation.not_checked", cause=error.message)
        return CheckedEntry(entry, launch_of(Withheld().entry(entry.table)), {}, notices=(str(notice),))

    async def check(found: CheckedFile) -> CheckedFile:
        if found.file is None:
            return found
        file = mended(found.file, found.others_keys)  # so that a server outside the list is checked too
        servers, client = file.servers(), file.client
        entries = [it for it in servers if not _is_built_in(it, client)]
        checked = await asyncio.gather(*(in_turn(entry, servers, client) for entry in entries))
        return replace(found, mended=file, problems=_problems_of(found.file, file), entries=tuple(checked))

    return await asyncio.gather(*map(check, files))


async def check_entry(catalog: Catalog, entry: Entry, servers: Servers, client: Client) -> CheckedEntry:
    withheld = Withheld(servers.secrets)
    name, table = withheld.name(entry.name), {} if _holds_servers(entry) else withheld.entry(entry.table)
    prompts = [{"id": it.get("id")} for it in servers.prompts if mentions(table, str(it.get("id")))]
    arguments = {
        "config": write_file(client, {name: table}, prompts),
        "client": client.id,
        "os": this_system(),
    }
    result = (await catalog.ask("check_mcp_config", arguments)).structured

    listing, *_ = result.get("entries") or [{}]
    checked = CheckedEntry(entry, launch_of(table), listing, notices=tuple(result.get("notices", ())))
    if is_entry(table) and result["fixed"] and any(problem["corrected"] for problem in result["problems"]):
        checked = _with_correction(checked, Servers(parsed(result["fixed"], client.format), client), withheld)
    problems = [
        Problem(it["severity"], printable(it["message"]), it["corrected"] and checked.corrected is not None)
        for it in result["problems"]
    ]
    # The checker did not see these. They are not corrected, since the file may have the only copy of the secret.
    for where in dict.fromkeys(withheld.secrets.values()):
        message = Message(
            "check.secret_in_clear",
            where=quoted(printable(where)) if where else Message("check.argument_or_url"),
        )
        problems.append(Problem("warning", str(message)))
    launch = launch_of(entry.table)
    unseen = {
        printable(str(it.message)): it.severity for it in (*header_faults(launch), *character_faults(launch))
    }
    seen = {problem.message for problem in problems}
    problems += [Problem(severity, message) for message, severity in unseen.items() if message not in seen]
    warnings = (warning.removeprefix(f"{listing.get('server')}: ") for warning in result.get("warnings", ()))
    return replace(checked, problems=tuple(problems), warnings=tuple(warnings))


def correction(found: CheckedFile) -> Change | None:
    """The file with every fixable problem corrected in place."""
    if found.file is None or found.mended is None:
        return None
    file, servers = found.mended, found.mended.servers()
    for checked in found.entries:
        if checked.corrected is not None:
            servers.replace(checked.entry, checked.corrected)
            servers.add_prompts(list(checked.prompts))
    change = Change(found.file, file.with_servers(servers))
    return None if change.is_empty else change


def _with_correction(checked: CheckedEntry, fixed: Servers, withheld: Withheld) -> CheckedEntry:
    """Unless it would lose a secret, or send the entry's token to an address that may not be accepted."""
    corrected, *others = fixed
    moves = _target_of(launch_of(corrected.table)) != _target_of(checked.launch)
    loses_a_secret = not all(mentions(corrected, stand_in) for stand_in in withheld.secrets)
    if others or loses_a_secret or (moves and checked.state not in _MAY_CHANGE_TARGET):
        return checked
    restored = Entry(
        withheld.restored(corrected.name), withheld.restored(corrected.table), checked.entry.under
    )
    return replace(checked, corrected=restored, prompts=tuple(fixed.prompts))


def _problems_of(file: ClientFile, after: ClientFile) -> tuple[Problem, ...]:
    """Those of the file as a whole. One is fixable if the file no longer has it `after` mending."""
    faults = faults_of(file)
    remaining = faults if after is file else faults_of(after)
    return tuple(Problem(it.severity, str(it.message), it not in remaining) for it in faults)


def _holds_servers(entry: Entry) -> bool:
    """Whether a whole config was pasted in the place of an entry. That is a problem of the file."""
    return (
        isinstance(entry.table, dict)
        and not is_entry(entry.table)
        and any(map(is_entry, entry.table.values()))
    )


def _is_built_in(entry: Entry, client: Client) -> bool:
    """Goose, for one, lists its own extensions among the servers."""
    read = read_entry(entry.table if isinstance(entry.table, dict) else {})
    return not read.launch.url and not read.launch.command and client.dialect.is_built_in(read)


def launch_of(table: Any) -> Launch:
    return read_entry(table if isinstance(table, dict) else {}).launch


def _target_of(launch: Launch) -> str:
    return url_of(launch) or invocation_of(launch).package
