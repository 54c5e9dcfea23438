"""Adds to each server what we know of it from its history, from connecting to it, and from its neighbours."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from mcp_hub_mcp.catalog.model import Evidence, Operation, Server, Verification
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.trust.history.reads import Acceptance
from mcp_hub_mcp.trust.history.service import History
from mcp_hub_mcp.trust.history.states import (
    launches_as_json,
    launches_from_json,
    names_in_brief,
    same_in_json,
)
from mcp_hub_mcp.trust.launch_changes import remote_address
from mcp_hub_mcp.trust.lookalikes import find_lookalikes
from mcp_hub_mcp.trust.view import folded

_NAMES_CHARS = 300


class _Grounds(NamedTuple):
    """All that a server's evidence is worked out from, besides its listing."""

    acceptance: Acceptance | None
    is_outdated: bool  # the history has a later reading of the listing
    verification: Verification | None
    imitates: Message | None


class Annotator:
    """Gives servers their `evidence`. One about which nothing has changed stays the same object."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._listings: Sequence[Server] = ()
        self._lookalikes: Mapping[str, Message] = {}
        self._annotated: dict[int, tuple[_Grounds, Server]] = {}  # by the `id` of a server in `_listings`

    def annotate_all(self, listings: Sequence[Server]) -> tuple[Server, ...]:
        """The whole catalog with its evidence. It takes too long for the event loop."""
        if listings is not self._listings:
            self._lookalikes = find_lookalikes(listings)
        annotated = {}
        for listing in listings:
            grounds = self._grounds(listing)
            known = self._annotated.get(id(listing))
            is_current = known is not None and known[0] == grounds
            annotated[id(listing)] = (
                known if known and is_current else (grounds, _annotated(listing, grounds))
            )
        self._listings, self._annotated = listings, annotated
        return tuple(annotated[id(listing)][1] for listing in listings)

    def annotate(self, listing: Server) -> Server:
        """One server, which may be newer than the snapshot, with its evidence."""
        return _annotated(listing, self._grounds(listing))

    def _grounds(self, listing: Server) -> _Grounds:
        history = self._history
        return _Grounds(
            history.acceptance_of(listing),
            history.is_outdated(listing),
            history.verification_of(listing),
            self._lookalikes.get(listing.ref),
        )


def _annotated(listing: Server, grounds: _Grounds) -> Server:
    if not listing.approved:
        return listing
    evidence = Evidence(imitates=grounds.imitates)
    if acceptance := grounds.acceptance:
        accepted, changed_at = listing.launches, None
        if not _is_accepted(listing, acceptance):
            accepted = launches_from_json(acceptance.launches)
            if grounds.is_outdated and not acceptance.changed_at:
                # The operator has approved an edit that this process has yet to read.
                listing = replace(listing, launches=accepted)
            else:
                changed_at = acceptance.changed_at or datetime.now(UTC)  # it is not recorded yet
        evidence = replace(evidence, accepted_launches=accepted, launch_changed_at=changed_at)
    if verification := grounds.verification:
        address = remote_address(listing.launches)
        if address and address.url == verification.url:  # a check of another address says nothing of this one
            differences = tuple(_differences(listing.tools, address.transport, verification))
            evidence = replace(evidence, verification=replace(verification, differences=differences))
    return replace(listing, evidence=evidence)


def _is_accepted(listing: Server, acceptance: Acceptance) -> bool:
    is_as_recorded = bool(listing.launch_digest) and listing.launch_digest == acceptance.listed_digest
    if is_as_recorded and not acceptance.changed_at:
        return True
    return same_in_json(acceptance.launches, launches_as_json(listing.launches))


def _differences(listed_tools: Sequence[Operation], transport: str, found: Verification) -> Iterator[Message]:
    """How the running server differs from its listing."""
    if found.state != "working":
        return
    if transport and found.transport != transport:
        yield Message("verification.other_transport", found=found.transport, listed=transport)
    listed = {tool.name: tool for tool in listed_tools}
    live = {tool.name: tool for tool in found.tools}
    if unlisted := live.keys() - listed.keys():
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
