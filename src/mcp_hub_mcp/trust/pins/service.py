"""Pinning: the tools that a server first lists are accepted, and any other definition is held.

A server has one set of accepted definitions for all users. With one for each user, a changed tool would be
accepted by everyone who came after the change. A tool can have several, since users may be offered different ones.
An empty list, as a server may give while it starts, is not its first.
"""

import asyncio
import hashlib
import logging
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from pydantic import TypeAdapter

from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.runtime.files import replace_file
from mcp_hub_mcp.storage import Step, Store, Transaction
from mcp_hub_mcp.trust.pins.definitions import Definition
from mcp_hub_mcp.trust.pins.held import HeldTool, held_tools, servers_with_held_tools
from mcp_hub_mcp.trust.pins.normal_form import say_the_same

logger = logging.getLogger(__name__)

_SYNC_SECONDS = 10

_PIN = "INSERT INTO catalog_pinned_servers VALUES (?, ?) ON CONFLICT DO NOTHING"
_SET_PINNED_AT = "UPDATE catalog_pinned_servers SET pinned_at = ? WHERE server = ?"
_COLUMNS = "server, digest, tool, definition, seen_at, accepted_at, accepted_by"
_ACCEPTED_AT = _COLUMNS.split(", ").index("accepted_at")
_INSERT = f"INSERT INTO catalog_tool_definitions ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (server, digest)"
_ACCEPT = f"{_INSERT} DO UPDATE SET accepted_at = excluded.accepted_at, accepted_by = excluded.accepted_by"


class _Pinned(NamedTuple):
    """When a server's first list was accepted, and the rows of all its accepted definitions, by digest."""

    at: str
    accepted: Mapping[str, tuple[Any, ...]]

    @property
    def approved(self) -> list[tuple[Any, ...]]:
        """The rows that are not of the first list."""
        return [row for row in self.accepted.values() if row[_ACCEPTED_AT] != self.at]

    def is_lost_by(self, stored: "_Pinned | None") -> bool:
        return stored is None or stored.at > self.at or not self.accepted.keys() <= stored.accepted.keys()

    def held_among(self, offered: Collection[Definition]) -> list[Definition]:
        return [definition for definition in offered if not self._accepts(definition)]

    def _accepts(self, offered: Definition) -> bool:
        return offered.digest in self.accepted or any(
            tool == offered.name and say_the_same(definition, offered.canonical)
            for _server, _digest, tool, definition, *_ in self.accepted.values()
        )


class _Verdict(NamedTuple):
    """A server's pins, if it has any, and those of the offered definitions that they hold."""

    pinned: _Pinned | None
    held: list[Definition]


_COPY = TypeAdapter(tuple[str, _Pinned])


class Pins:
    """The pins of all servers, each named by its `ref`. What a lost or restored store lacks is written back.

    The folder `copy` carries them across a restart, in a file for each server. It is None for a store that ends with
    the process.
    """

    def __init__(self, store: Store, copy: Path | None) -> None:
        self._store = store
        self._copy = copy
        self._remembered: dict[str, _Pinned] = {}
        self._has_read_copy = False

    async def find_held(self, server: str, owner: str, offered: Collection[Definition]) -> frozenset[str]:
        """The names of the held tools among those that `server` offers `owner`. They are noted for `approve`."""
        await self._recall()
        remembered = self._remembered.get(server)
        verdict = await self._store.read(_verdict_if_noted, server, owner, offered, remembered)
        if verdict is None:
            verdict = await self._store.write(_note, server, owner, offered, remembered)
        await self._remember(server, verdict.pinned)
        return frozenset(definition.name for definition in verdict.held)

    def pinned_at(self, server: str) -> str | None:
        """When its first list was accepted. For as long as this is the same, what was accepted stays so."""
        remembered = self._remembered.get(server)
        return remembered.at if remembered else None

    async def sync(self) -> None:
        """Writes back what the store has lost, and takes in what other processes have accepted or written back."""
        await self._recall()
        stored = await self._store.read(_summaries)
        for server, remembered in list(self._remembered.items()):
            if stored.get(server) != (remembered.at, len(remembered.accepted)):
                await self._remember(server, await self._store.write(_merged, server, remembered))
        for server in stored.keys() - self._remembered.keys():
            pinned = await self._store.read(_pinned, server)
            if server not in self._remembered:  # or a call has read it meanwhile
                await self._remember(server, pinned)

    async def keep_in_step(self) -> NoReturn:
        while True:
            with suppress(ExpectedError):  # the history logs an outage of the same store
                await self.sync()
            await asyncio.sleep(_SYNC_SECONDS)

    async def held(self, server: str) -> list[HeldTool]:
        """The held definitions that the gateway has met at a server."""
        return await self._store.read(held_tools, server)

    async def servers(self) -> dict[str, bool]:
        """The servers whose tools the gateway has listed, and for each whether any is held."""
        return await self._store.read(_servers)

    def approving(self, server: str, tools: Sequence[HeldTool], approver: str) -> Step:
        """Accepts exactly these definitions, whatever the server has listed since they were read."""
        return lambda transaction: _approve(transaction, server, tools, approver)

    async def _recall(self) -> None:
        if self._copy and not self._has_read_copy:
            self._remembered = await asyncio.to_thread(_read_copy, self._copy) | self._remembered
            self._has_read_copy = True

    async def _remember(self, server: str, pinned: _Pinned | None) -> None:
        if not pinned or not pinned.accepted or pinned == self._remembered.get(server):
            return
        self._remembered[server] = pinned
        if self._copy:
            file = self._copy / f"pins-{hashlib.sha256(server.encode()).hexdigest()[:32]}.json"
            await asyncio.to_thread(replace_file, file, _COPY.dump_json((server, pinned)))


def _read_copy(folder: Path) -> dict[str, _Pinned]:
    found = []
    with suppress(OSError):  # writing to a cache that cannot be used logs that
        for file in folder.glob("pins-*.json"):
            try:
                found.append(_COPY.validate_json(file.read_bytes()))
            except (OSError, ValueError):
                logger.warning(
                    "The cached copy of pinned tools, %s, is unreadable and will be rebuilt.", file
                )
    return dict(found)


def _servers(transaction: Transaction) -> dict[str, bool]:
    held = set(servers_with_held_tools(transaction))
    return {ref: ref in held for (ref,) in transaction.execute("SELECT server FROM catalog_pinned_servers")}


def _pinned(transaction: Transaction, server: str) -> _Pinned | None:
    times = list(
        transaction.execute("SELECT pinned_at FROM catalog_pinned_servers WHERE server = ?", [server])
    )
    rows = transaction.execute(
        f"SELECT {_COLUMNS} FROM catalog_tool_definitions WHERE server = ? AND accepted_at IS NOT NULL",
        [server],
    )
    return _Pinned(times[0][0], {row[1]: row for row in rows}) if times else None


def _summaries(transaction: Transaction) -> dict[str, tuple[str, int]]:
    """By server, when it was pinned and how many definitions are accepted."""
    rows = transaction.execute(
        """SELECT server, pinned_at, COUNT(accepted_at) FROM catalog_pinned_servers
           LEFT JOIN catalog_tool_definitions USING (server) GROUP BY server, pinned_at"""
    )
    return {server: (pinned_at, count) for server, pinned_at, count in rows}


def _merged(transaction: Transaction, server: str, remembered: _Pinned) -> _Pinned:
    transaction.execute(_PIN, [server, remembered.at])
    _lock(transaction, server)
    _write_back(transaction, server, remembered)
    pinned = _pinned(transaction, server)
    assert pinned
    return pinned


def _verdict_if_noted(
    transaction: Transaction,
    server: str,
    owner: str,
    offered: Collection[Definition],
    remembered: _Pinned | None,
) -> _Verdict | None:
    """None if a write is needed: to record this list, or to restore pins that the store has lost."""
    pinned = _pinned(transaction, server)
    if remembered and remembered.is_lost_by(pinned):
        return None
    if pinned is None:
        return None if offered else _Verdict(None, [])
    held = pinned.held_among(offered)
    noted = transaction.execute(
        "SELECT digest FROM catalog_tool_sightings WHERE server = ? AND owner = ?", [server, owner]
    )
    return _Verdict(pinned, held) if {digest for (digest,) in noted} == {it.digest for it in held} else None


def _note(
    transaction: Transaction,
    server: str,
    owner: str,
    offered: Collection[Definition],
    remembered: _Pinned | None,
) -> _Verdict:
    now = datetime.now(UTC).isoformat()
    transaction.execute(_PIN, [server, now])
    _lock(transaction, server)
    if remembered:
        _write_back(transaction, server, remembered)
    elif not _has_definitions(transaction, server):
        transaction.execute(_SET_PINNED_AT, [now, server])
        transaction.executemany(
            _ACCEPT, [(server, it.digest, it.name, it.canonical, now, now, None) for it in offered]
        )

    pinned = _pinned(transaction, server)
    assert pinned
    held = pinned.held_among(offered)
    transaction.executemany(
        f"{_INSERT} DO NOTHING", [(server, it.digest, it.name, it.canonical, now, None, None) for it in held]
    )
    transaction.execute("DELETE FROM catalog_tool_sightings WHERE server = ? AND owner = ?", [server, owner])
    transaction.executemany(
        "INSERT INTO catalog_tool_sightings VALUES (?, ?, ?)", [(server, owner, it.digest) for it in held]
    )
    transaction.execute(
        """DELETE FROM catalog_tool_definitions WHERE server = ? AND accepted_at IS NULL
           AND digest NOT IN (SELECT digest FROM catalog_tool_sightings WHERE server = ?)""",
        [server, server],
    )
    return _Verdict(pinned, held)


def _has_definitions(transaction: Transaction, server: str) -> bool:
    rows = transaction.execute("SELECT 1 FROM catalog_tool_definitions WHERE server = ? LIMIT 1", [server])
    return bool(list(rows))


def _write_back(transaction: Transaction, server: str, remembered: _Pinned) -> None:
    """Of two lists that were each taken for the first, ours and the store's, only the earlier stays accepted."""
    stored = _pinned(transaction, server)
    is_outranked = stored is not None and bool(stored.accepted) and stored.at < remembered.at
    if not is_outranked:
        transaction.execute(
            """UPDATE catalog_tool_definitions SET accepted_at = NULL WHERE server = ? AND accepted_at IN
               (SELECT pinned_at FROM catalog_pinned_servers WHERE server = ? AND pinned_at > ?)""",
            [server, server, remembered.at],
        )
        transaction.execute(_SET_PINNED_AT, [remembered.at, server])
    transaction.executemany(
        f"{_ACCEPT} WHERE catalog_tool_definitions.accepted_at IS NULL",
        remembered.approved if is_outranked else remembered.accepted.values(),
    )


def _approve(transaction: Transaction, server: str, tools: Sequence[HeldTool], approver: str) -> None:
    now = datetime.now(UTC).isoformat()
    _lock(transaction, server)
    transaction.executemany(
        _ACCEPT, [(server, it.digest, it.name, it.definition, it.seen_at, now, approver) for it in tools]
    )
    transaction.executemany(
        "DELETE FROM catalog_tool_sightings WHERE server = ? AND digest = ?",
        [(server, it.digest) for it in tools],
    )


def _lock(transaction: Transaction, server: str) -> None:
    """Makes other replicas' changes to this server's pins wait for the end of the transaction."""
    transaction.execute("UPDATE catalog_pinned_servers SET pinned_at = pinned_at WHERE server = ?", [server])
