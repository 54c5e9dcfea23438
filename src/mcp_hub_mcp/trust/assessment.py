"""Turns a `Listing` into a `Server`, with what its history, connecting to it, and its neighbours tell of it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from mcp_hub_mcp.catalog.model import Listing, Operation
from mcp_hub_mcp.catalog.naming import slug_of
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.launch.remote import remote_address
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.unicode import folded
from mcp_hub_mcp.trust.history.changes import (
    launches_as_json,
    launches_from_json,
    names_in_brief,
    same_in_json,
)
from mcp_hub_mcp.trust.history.ledger import Record
from mcp_hub_mcp.trust.history.service import History
from mcp_hub_mcp.trust.lookalikes import find_lookalikes
from mcp_hub_mcp.trust.model import Decision, Server, Verification

_NAMES_CHARS = 300


class _Evidence(NamedTuple):
    """All that a server's assessment rests on, besides its listing."""

    record: Record | None
    is_outdated: bool  # the record has a later reading of the listing
    verification: Verification | None
    earlier_launches: tuple[Launch, ...]
    imitates: Message | None
    has_earlier_namesake: bool


class Assessor:
    """Assesses listings. A server about which nothing has changed stays the same object, which spares the index."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._listings: Sequence[Listing] = ()
        self._lookalikes: Mapping[int | None, Message] = {}
        self._name_holders: dict[str, Listing] = {}  # for each slug, the first server to have it
        self._namesakes: set[int] = set()  # the `id()` of each of the others
        self._assessed: dict[int, tuple[_Evidence, Server]] = {}  # by the `id()` of one of `_listings`

    def assess_all(self, listings: Sequence[Listing]) -> list[Server]:
        """The whole catalog. It takes too long for the event loop."""
        if listings is not self._listings:
            self._lookalikes = find_lookalikes(listings)
            self._find_namesakes(listings)
        assessed = {id(it): self._with_evidence(it, id(it) in self._namesakes) for it in listings}
        self._listings, self._assessed = listings, assessed
        return [server for _, server in assessed.values()]

    def assess(self, listing: Listing) -> Server:
        """One listing, which may be newer than the snapshot."""
        holder = self._name_holders.get(slug_of(listing), listing)
        is_namesake = holder.handle != listing.handle and self._seniority(holder) < self._seniority(listing)
        _, server = self._with_evidence(listing, is_namesake)
        return server

    def _with_evidence(self, listing: Listing, has_earlier_namesake: bool) -> tuple[_Evidence, Server]:
        evidence, known = self._evidence(listing, has_earlier_namesake), self._assessed.get(id(listing))
        return known if known and known[0] == evidence else (evidence, _assessed(listing, evidence))

    def withdrawn(self) -> list[Server]:
        """What the history knows of the servers that are no longer offered. Their source may have deleted them."""
        return [
            Server(
                record.ref.partition(":")[0],
                record.state.name,
                record.state.server_id,
                status=record.state.withdrawn_as or "",
                launches=launches_from_json(record.acceptance.launches),
                earlier_launches=self._history.earlier_launches_of((record.origin, record.ref)),
            )
            for record in self._history.withdrawn
        ]

    def _find_namesakes(self, listings: Sequence[Listing]) -> None:
        """Unapproved servers count too, so that no name changes when one is approved or withdrawn."""
        holders: dict[str, Listing] = {}
        namesakes = set()
        for listing in listings:
            slug = slug_of(listing)
            if holders.setdefault(slug, listing) is not listing:
                holders[slug], later = sorted((holders[slug], listing), key=self._seniority)
                namesakes.add(id(later))
        self._name_holders, self._namesakes = holders, namesakes

    def _seniority(self, listing: Listing) -> tuple[bool, float, str]:
        """A Hub's ids rise. A registry has none, and dates each release anew, so there our first sighting counts."""
        if listing.id is not None:
            return False, listing.id, ""
        record = self._history.record_of(listing)
        return True, record.acceptance.at if record else math.inf, listing.name

    def _evidence(self, listing: Listing, has_earlier_namesake: bool) -> _Evidence:
        history = self._history
        record = history.record_of(listing)
        key = history.key_of(listing, record)
        return _Evidence(
            record,
            record is not None and history.is_outdated(listing, record),
            history.verification_of(key),
            history.earlier_launches_of(key),
            self._lookalikes.get(listing.id),
            has_earlier_namesake,
        )


def _assessed(listing: Listing, evidence: _Evidence) -> Server:
    if not listing.approved:
        return Server.of(listing, earlier_launches=evidence.earlier_launches)
    record, verification = evidence.record, Verification()
    decision = _decide(listing, record, is_outdated=evidence.is_outdated)
    launches = decision.accepted_launches if decision.state == "accepted" else listing.launches
    found, address = evidence.verification, remote_address(launches)
    if found and address and address.url == found.url:  # a check of another address says nothing of this one
        verification = replace(
            found, differences=tuple(_differences(listing.tools, address.transport, found))
        )
    health, health_checked_at = _health(listing, verification)
    return Server.of(
        listing,
        launches=launches,
        health=health,
        health_checked_at=health_checked_at,
        decision=decision,
        blocks=tuple(block for block in record.blocks if block.reason) if record else (),
        verification=verification,
        earlier_launches=evidence.earlier_launches,
        imitates=evidence.imitates,
        has_earlier_namesake=evidence.has_earlier_namesake,
        incarnation=record.ref.removeprefix(record.identity.ref) if record else "",
    )


def _decide(listing: Listing, record: Record | None, *, is_outdated: bool) -> Decision:
    # Another process may have seen an earlier launch, so a record counts only once the store has confirmed it.
    if record is None or not record.is_stored:
        return Decision("unknown")
    accepted = record.acceptance.launches
    is_as_recorded = bool(listing.launch_digest) and listing.launch_digest == record.state.launch_digest
    if (is_as_recorded and not record.changed_at) or same_in_json(
        accepted, launches_as_json(listing.launches)
    ):
        return Decision("accepted", listing.launches)
    if is_outdated and not record.changed_at:  # an edit was approved that this process has yet to read
        return Decision("accepted", launches_from_json(accepted))
    changed_at = datetime.fromtimestamp(record.changed_at, UTC) if record.changed_at else datetime.now(UTC)
    return Decision("pending", launches_from_json(accepted), changed_at)


def _health(listing: Listing, found: Verification) -> tuple[str, datetime | None]:
    """What our own check found, if it could tell, and otherwise what the source's did."""
    if found.state == "working" or found.has_failed:
        return "unhealthy" if found.has_failed else "healthy", found.checked_at
    return listing.health, listing.health_checked_at


def _differences(listed_tools: Sequence[Operation], transport: str, found: Verification) -> Iterator[Message]:
    """How the running server differs from its listing."""
    if found.state != "working":
        return
    if transport and found.transport != transport:
        yield Message("verification.other_transport", found=found.transport, listed=transport)
    listed = {tool.name: tool for tool in listed_tools}
    live = {tool.name: tool for tool in found.tools}
    if listed and (unlisted := live.keys() - listed.keys()):  # an owner who names no tool has left none out
        yield Message("verification.unlisted_tools", names=names_in_brief(unlisted, _NAMES_CHARS))
    if not found.tools_complete:
        yield Message("verification.too_many_tools", count=f"{len(live):,}")
    elif missing := listed.keys() - live.keys():
        yield Message("verification.missing_tools", names=names_in_brief(missing, _NAMES_CHARS))
    shared = listed.keys() & live.keys()
    if others := [name for name in shared if _takes_other_parameters(listed[name], live[name])]:
        yield Message("verification.other_parameters", names=names_in_brief(others, _NAMES_CHARS))
    if others := [name for name in shared if _is_described_otherwise(listed[name], live[name])]:
        yield Message("verification.other_descriptions", names=names_in_brief(others, _NAMES_CHARS))


def _takes_other_parameters(listed: Operation, live: Operation) -> bool:
    """Owners often list no parameters, or only the main ones. Only what would make a call fail counts."""
    if not listed.parameters or not live.parameters:
        return False
    listed_names = {parameter.name for parameter in listed.parameters}
    live_names = {parameter.name for parameter in live.parameters}
    required = {parameter.name for parameter in live.parameters if parameter.required}
    return not required <= listed_names <= live_names


def _is_described_otherwise(listed: Operation, live: Operation) -> bool:
    """One of the two may have been cut short, so only as much as both have is compared."""
    shorter, longer = sorted((folded(it.description).rstrip(".…") for it in (listed, live)), key=len)
    return not longer.startswith(shorter)
