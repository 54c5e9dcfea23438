"""Shuts a person out and deletes what the gateway keeps for them, or lets them back in."""

import asyncio
from dataclasses import dataclass
from functools import partial

from mcp_hub_mcp.access import revocations
from mcp_hub_mcp.access.admission import POLL_SECONDS
from mcp_hub_mcp.access.audit import AuditTrail, Entry, actors_among
from mcp_hub_mcp.access.identity import LOCAL, STRANGER, Identity, owners_named, subject_of
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.gateway.credentials import Credentials, connections
from mcp_hub_mcp.gateway.stored_pages import StoredPages
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.storage import Store, Transaction
from mcp_hub_mcp.trust.launch_changes import with_escapes
from mcp_hub_mcp.trust.model import handle_of

_SPREAD_SECONDS = 2 * POLL_SECONDS  # until every replica refuses the person, who can then save nothing more


@dataclass(frozen=True, slots=True)
class Person:
    subject: str  # as a rule names them
    owners: list[str]  # more than one if several claims can hold a subject
    is_known: bool  # whether there is any sign that they exist
    is_revoked: bool


@dataclass(frozen=True)
class Accounts:
    settings: Settings
    store: Store
    audit: AuditTrail
    credentials: Credentials

    async def find(self, text: str) -> Person:
        """The one person whom an operator means. Someone who has left no trace must be named as `user:SUBJECT`."""
        text = text.strip()
        if text in ("", LOCAL, "user:") or text.startswith("group:") or not text.isprintable():
            raise CallerError("revoke.not_a_person")
        if text.startswith("user:") and not self.settings.oidc_issuer:
            raise CallerError("revoke.no_issuer")
        may_have_no_store = self.settings.authenticates and "catalog" not in self.settings.toolsets
        if not may_have_no_store and not await self.store.exists():
            raise CallerError("revoke.no_store", store=self.store.location)
        return await self.store.read(self._find, text)

    async def revoke(self, person: Person, by: Identity) -> None:
        await self._set_revoked(person, Entry.now("revoke", by, user=person.subject), is_revoked=True)

    async def reinstate(self, person: Person, by: Identity) -> None:
        await self._set_revoked(person, Entry.now("reinstate", by, user=person.subject), is_revoked=False)

    async def erase(self, person: Person, by: Identity) -> tuple[int, list[Message]]:
        """Deletes a revoked person's credentials and long results.

        Returns how many connections they had, and a notice for each that may still work at its server.
        """
        await asyncio.sleep(_SPREAD_SECONDS)
        count, notices = 0, []
        for owner in person.owners:
            await StoredPages(self.store).drop_all_of(owner)
            for connection, is_revoked in await self.credentials.remove_all(owner):
                count += 1
                handle, name = handle_of(connection.server), connection.server_name
                self.audit.note(Entry.now("disconnect", by, handle, server_name=name, user=person.subject))
                if not is_revoked:
                    code = {
                        "oauth": "revoke.not_confirmed",
                        "values": "revoke.own_key",
                        None: "revoke.not_opened",
                    }
                    notices.append(Message(code[connection.kind], server=f"{with_escapes(name)} ({handle})"))
        await self.store.scrub()
        return count, notices

    async def _set_revoked(self, person: Person, entry: Entry, *, is_revoked: bool) -> None:
        change = partial(revocations.set_revoked, owners=person.owners, is_revoked=is_revoked)
        await self.store.write_together(change, self.audit.recording(entry))

    def _find(self, transaction: Transaction, text: str) -> Person:
        is_bare = not text.startswith(("token:", "user:", "oidc:"))
        owners = self._owners_named(text) + ([f"token:{text}"] if is_bare else [])
        stored = revocations.read_people(transaction)
        tokens = {f"token:{name}" for name, _ in self.settings.tokens}
        known = actors_among(transaction, owners, text if is_bare else "") - {LOCAL, STRANGER.owner}
        known |= {it for it in owners if it in tokens or connections.has_any(transaction, it)}

        found = known | (stored.keys() & owners)
        subjects = sorted({subject_of(owner, self.settings.oidc_issuer) for owner in found})
        if len(subjects) > 1:
            raise CallerError("revoke.ambiguous", text=text, subjects=with_escapes(", ".join(subjects)))
        if not subjects and not text.startswith("user:"):
            raise CallerError("revoke.unknown", text=text, store=self.store.location)
        subject = subjects[0] if subjects else text
        owners = sorted({*found, *self._owners_named(subject)})
        is_revoked = any(it in stored and stored[it].lifted_at is None for it in owners)
        return Person(subject, owners, bool(known), is_revoked)

    def _owners_named(self, text: str) -> list[str]:
        return owners_named(text, self.settings.oidc_issuer, self.settings.oidc_subject_claims)
