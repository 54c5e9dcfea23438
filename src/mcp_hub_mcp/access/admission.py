"""Whether someone who has proved who they are is let in, and the record of their coming and going."""

import asyncio
import hashlib
import json
import logging
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import NoReturn, Self

from mcp_hub_mcp.access import revocations
from mcp_hub_mcp.access.audit import AuditTrail, Entry
from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.access.revocations import Exclusions, Revocation
from mcp_hub_mcp.runtime import logs
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.runtime.files import replace_file
from mcp_hub_mcp.runtime.outage import Outage
from mcp_hub_mcp.storage import Store

logger = logging.getLogger(__name__)

SESSION_SECONDS = 8 * 3600  # the longest that a browser stays signed in
POLL_SECONDS = 1

_WAIT_SECONDS = 3  # for the store, at start-up and at a sign-out
_MAX_ENDED_SESSIONS = 5000  # past it, signing out ends all of a person's sessions, which takes one row


class Admission:
    """Answers from memory, which follows the store, so that no request waits for that.

    Nothing that it knows is forgotten when the store fails or is restored: the file `copy` carries it across a
    restart, and what the store lacks is written back. `copy` is None for a store that ends with the process.
    """

    def __init__(self, store: Store, audit: AuditTrail, copy: Path | None) -> None:
        self._store = store
        self._audit = audit
        self._copy = copy
        self._known = self._copied = Exclusions()
        self._revoked: frozenset[str] = frozenset()
        self._copying = asyncio.Lock()
        self._has_tried = asyncio.Event()
        self._outage = Outage(
            logger, "Revocations and sign-outs are not shared for now. The known ones stand."
        )
        self._background = Background()

    async def __aenter__(self) -> Self:
        self._copied = await asyncio.to_thread(self._read_copy)
        self._learn(self._copied)
        await self._background.__aenter__()
        self._background.keep_running("following revocations", self._keep_in_step)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_tried.wait(), _WAIT_SECONDS)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._background.__aexit__()

    def admits(self, caller: Identity) -> bool:
        """Whether the caller is not revoked. A refusal goes in the audit trail."""
        if caller.owner not in self._revoked:
            return True
        self.note_refusal(caller, "revoked")
        return False

    def has_ended(self, owner: str, session_id: str, began_at: float) -> bool:
        """Whether a browser's session was signed out, or is older than a revocation of its owner."""
        revocation, sessions = self._known.people.get(owner), self._known.sessions
        if revocation and (revocation.lifted_at is None or began_at < revocation.lifted_at):
            return True
        return _hash(session_id) in sessions or began_at + SESSION_SECONDS <= sessions.get(_hash(owner), 0)

    def note_sign_in(self, caller: Identity) -> None:
        self._audit.note(Entry.now("sign_in", caller))
        _log("signed in", caller)

    def note_refusal(self, caller: Identity, reason: str) -> None:
        self._audit.note_sparingly(Entry.now("sign_in", caller, outcome=reason))

    async def sign_out(self, caller: Identity, session_id: str) -> None:
        """Ends a session here at once, even for someone who has copied its cookie, and elsewhere within seconds."""
        is_crowded = len(self._known.sessions) >= _MAX_ENDED_SESSIONS
        ended = Exclusions(
            sessions={_hash(caller.owner if is_crowded else session_id): time.time() + SESSION_SECONDS}
        )
        self._learn(ended)
        self._audit.note(Entry.now("sign_out", caller))
        _log("signed out", caller)
        await self._write_copy()
        with suppress(TimeoutError), self._outage.attempt():  # or else it is written once the store is back
            await asyncio.wait_for(self._store.write(revocations.write, ended), _WAIT_SECONDS)

    async def keep_expelling(self, holders: Sequence[Callable[[Collection[str]], None]]) -> NoReturn:
        """Tells each holder of open streams or sessions who is revoked, again and again, so that none slips by."""
        while True:
            await asyncio.sleep(POLL_SECONDS / 2)
            for end_those_of in holders if self._revoked else ():
                end_those_of(self._revoked)

    async def _keep_in_step(self) -> NoReturn:
        while True:
            with self._outage.attempt():
                # No store is made just to find it empty.
                stored = (
                    await self._store.read(revocations.read) if await self._store.exists() else Exclusions()
                )
                self._learn(stored)
                await self._write_copy()
                if unsaved := self._known.beyond(stored):
                    await self._store.write(revocations.write, unsaved)
            self._has_tried.set()
            await asyncio.sleep(POLL_SECONDS)

    def _learn(self, news: Exclusions) -> None:
        self._known = self._known.merged(news)
        self._revoked = frozenset(owner for owner, it in self._known.people.items() if it.lifted_at is None)

    async def _write_copy(self) -> None:
        async with self._copying:
            if (copy := self._copy) and (known := self._known) != self._copied:
                await asyncio.to_thread(lambda: replace_file(copy, json.dumps(asdict(known)).encode()))
                self._copied = known

    def _read_copy(self) -> Exclusions:
        try:
            if self._copy and self._copy.exists():
                saved = json.loads(self._copy.read_bytes())
                people = {owner: Revocation(*times) for owner, times in saved["people"].items()}
                return Exclusions().merged(Exclusions(people, saved["sessions"]))
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            logger.warning(
                "The cached copy of the revocations, %s, is unreadable and will be rebuilt.", self._copy
            )
        return Exclusions()


def _hash(text: str) -> str:
    """A session's id is also its CSRF token, and so is not stored."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32]


def _log(event: str, caller: Identity) -> None:
    fields = {"event": event.replace(" ", "_"), "caller": caller.owner, "caller_name": caller.name or None}
    logs.audit.info("%s %s", caller.owner, event, extra={"fields": fields})
