"""The audit trail: who did what, kept in the catalog's store. No entry holds a tool's arguments or its result."""

import asyncio
import json
import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple, NoReturn, Self

from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.outage import Outage
from mcp_hub_mcp.storage import Step, Store, Transaction

logger = logging.getLogger(__name__)

MAX_ENTRIES = (
    2_000_000  # past it the oldest go, but no decision of an operator: any caller could flush those out
)

_SAVE_SECONDS = 1  # so a crash loses at most the entries of the last second
_RETRY_SECONDS = 5
_CLOSE_SECONDS = 3
_MAX_UNSAVED = 20_000  # while the store is down. Older ones go to the log
_DECISIONS = "'approve', 'block', 'unblock', 'revoke', 'reinstate'"
_EXPIRY_SECONDS = 600
_QUIET_SECONDS = 600  # between two entries that anyone can cause
_NAMED_ENTRIES = 200  # how many of a name's latest entries are read to learn whose it is
_DAY = 86_400
_COLUMNS = "happened_at, event, actor, actor_name, server, tool, outcome, detail"


class Entry(NamedTuple):
    """One thing that someone did. `server` is a `Server.handle`, and `detail` may have its name or a reason."""

    happened_at: float
    event: str  # call, list_tools, approve, block, unblock, connect, disconnect, sign_in, sign_out, revoke, reinstate
    actor: str
    actor_name: str
    server: str
    tool: str
    outcome: str
    detail: Mapping[str, Any]

    @classmethod
    def now(
        cls, event: str, actor: Identity, server: str = "", tool: str = "", outcome: str = "ok", **detail: Any
    ) -> Self:
        return cls(time.time(), event, actor.owner, actor.name, server, tool, outcome, detail)

    @property
    def time(self) -> datetime:
        return datetime.fromtimestamp(self.happened_at, UTC)


@dataclass(frozen=True, slots=True)
class AuditFilter:
    """Which entries are wanted. `owners` and `name` are two ways to mean one person, and either may match."""

    since: datetime | None = None
    owners: Sequence[str] = ()
    name: str = ""
    server: str = ""
    event: str = ""
    before_id: int | None = None  # to go on after a page


@dataclass(frozen=True, slots=True)
class AuditPage:
    """Entries, newest first. `next_id` is the `before_id` of the page after it, if there is one."""

    entries: list[Entry] = field(default_factory=list)
    next_id: int | None = None


class AuditTrail:
    """Keeps entries for `days`, or with 0 keeps none. Only a server `expires` them: a command may lack the setting."""

    def __init__(self, store: Store, days: int, *, expires: bool) -> None:
        self._store = store
        self._days = days
        self._expires = expires
        self._unsaved: list[Entry] = []
        # By event, actor and outcome: when one was noted, and how many have come since.
        self._repeats: dict[tuple[str, str, str], tuple[float, int]] = {}
        self._has_unsaved = asyncio.Event()
        self._saving = asyncio.Lock()
        self._outage = Outage(logger, "The audit trail cannot be saved for now.")
        self._background = Background()

    async def __aenter__(self) -> Self:
        await self._background.__aenter__()
        self._background.keep_running("saving the audit trail", self._keep_saving)
        if self._expires:
            self._background.keep_running("expiring the audit trail", self._keep_expiring)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        try:
            async with asyncio.timeout(_CLOSE_SECONDS):
                await self.flush()
        except TimeoutError:
            logger.warning(
                "The audit trail's store did not answer in time. The entries below may be missing from it."
            )
        await self._background.__aexit__()
        _log_lost(self._unsaved)

    def note(self, entry: Entry) -> None:
        """Queues an entry, to be saved with others within a second."""
        if not self._days:
            return
        self._unsaved.append(entry)
        self._has_unsaved.set()

    def note_sparingly(self, entry: Entry) -> None:
        """As `note`, but once in ten minutes for an event, actor and outcome, so that no flood pushes others out.

        The next such entry says in `left_out` how many were not kept.
        """
        kind = (entry.event, entry.actor, entry.outcome)
        noted_at, left_out = self._repeats.get(kind, (0, 0))
        if 0 <= entry.happened_at - noted_at < _QUIET_SECONDS:
            self._repeats[kind] = (noted_at, left_out + 1)
            return
        self._repeats[kind] = (entry.happened_at, 0)
        self.note(entry._replace(detail={**entry.detail, "left_out": left_out}) if left_out else entry)

    def recording(self, *entries: Entry) -> Step:
        """A step for another's transaction, so that a change is saved with its record or not at all."""
        return lambda transaction: _insert(transaction, entries if self._days else ())

    async def flush(self) -> None:
        """Saves what is queued. What the store cannot take stays queued, as far as there is room."""
        async with self._saving:
            if batch := self._unsaved[:]:
                with self._outage.attempt():
                    await self._store.write(_insert, batch)
                    del self._unsaved[: len(batch)]
            _log_lost(self._unsaved[:-_MAX_UNSAVED])
            del self._unsaved[:-_MAX_UNSAVED]

    async def search(self, wanted: AuditFilter, limit: int) -> AuditPage:
        await self.flush()
        return await self._store.read(_search, wanted, limit)

    async def _keep_saving(self) -> NoReturn:
        while True:
            await self._has_unsaved.wait()
            await asyncio.sleep(_RETRY_SECONDS if self._outage.failure else _SAVE_SECONDS)
            await self.flush()
            if not self._unsaved:
                self._has_unsaved.clear()

    async def _keep_expiring(self) -> NoReturn:
        while True:
            oldest = time.time() - self._days * _DAY
            try:
                while await self._store.exists() and (ids := await self._store.read(_expired_ids, oldest)):
                    await self._store.write(_delete, ids)
            except ExpectedError:
                pass  # the history reports a store that is down
            await asyncio.sleep(_EXPIRY_SECONDS)


def actors_among(transaction: Transaction, owners: Sequence[str], name: str) -> set[str]:
    """Those of `owners` that the trail has an entry of, and whoever it knows by this readable name."""
    statement = "SELECT actor FROM catalog_audit WHERE actor = ? LIMIT 1"
    found = [row for owner in owners for row in transaction.execute(statement, [owner])]
    if name:
        found += transaction.execute("SELECT DISTINCT actor FROM catalog_audit WHERE actor_name = ?", [name])
    return {actor for (actor,) in found}


def _log_lost(entries: Sequence[Entry]) -> None:
    for entry in entries:
        logger.warning("Not saved in the audit trail: %s", json.dumps(entry._asdict(), ensure_ascii=False))


def _insert(transaction: Transaction, entries: Sequence[Entry]) -> None:
    # PostgreSQL refuses a NUL in a text, and neither database takes half a surrogate pair. One would cost the batch.
    def storable(text: str) -> str:
        return text if text.isprintable() else text.encode(errors="replace").decode().replace("\0", "")

    rows = [(at, *map(storable, texts), json.dumps(detail)) for at, *texts, detail in entries]
    transaction.executemany(f"INSERT INTO catalog_audit ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)


def _search(transaction: Transaction, wanted: AuditFilter, limit: int) -> AuditPage:
    conditions: dict[str, list[Any]] = {"1 = 1": []}
    if wanted.since:
        conditions["happened_at >= ?"] = [wanted.since.timestamp()]
    if wanted.owners or wanted.name:
        owners = sorted({*wanted.owners, *_recent_bearers(transaction, wanted.name)})
        either = " OR ".join(["actor_name = ?", *("actor = ?" for _ in owners)])
        conditions[f"({either})"] = [wanted.name or owners[0], *owners]
    for condition, value in (
        ("server = ?", wanted.server),
        ("event = ?", wanted.event),
        ("id < ?", wanted.before_id),
    ):
        if value:
            conditions[condition] = [value]
    rows = list(
        transaction.execute(
            f"SELECT id, {_COLUMNS} FROM catalog_audit WHERE {' AND '.join(conditions)} ORDER BY id DESC LIMIT ?",
            [*(value for values in conditions.values() for value in values), limit + 1],
        )
    )
    entries = [Entry._make([*columns, json.loads(detail)]) for _, *columns, detail in rows[:limit]]
    return AuditPage(entries, rows[limit - 1][0] if len(rows) > limit else None)


def _recent_bearers(transaction: Transaction, name: str) -> set[str]:
    """Who goes by this name. Many issuers give it only at a browser's sign-in, so their calls are kept without it."""
    statement = "SELECT actor FROM catalog_audit WHERE actor_name = ? ORDER BY id DESC LIMIT ?"
    return {actor for (actor,) in transaction.execute(statement, [name, _NAMED_ENTRIES])} if name else set()


def _expired_ids(transaction: Transaction, oldest: float) -> list[tuple[int]]:
    """A few thousand at a time, so that no other write waits long."""
    too_old = transaction.execute("SELECT id FROM catalog_audit WHERE happened_at < ? LIMIT 5000", [oldest])
    return list(too_old) or list(
        transaction.execute(
            f"""SELECT id FROM catalog_audit WHERE id <= (SELECT MAX(id) FROM catalog_audit) - ?
                AND event NOT IN ({_DECISIONS}) ORDER BY id LIMIT 5000""",
            [MAX_ENTRIES],
        )
    )


def _delete(transaction: Transaction, ids: Sequence[tuple[int]]) -> None:
    transaction.executemany("DELETE FROM catalog_audit WHERE id = ?", ids)
