"""What is remembered of a listing, and the changes that lead from one such state to the next."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, Self

from pydantic import TypeAdapter

from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.launch import Launch
from mcp_hub_mcp.launch.remote import remote_address
from mcp_hub_mcp.trust.launch_changes import launch_difference, same_launches
from mcp_hub_mcp.trust.model import ChangeKind

REMOVED = "removed"  # stands for the status of a server that its source no longer has at all
# A row of `catalog_changes` that is no news for people: its `old_value` has the launches that an approval replaced.
REPLACED = "launches_replaced"

_VALUE_CHARS = 600
_LAUNCHES = TypeAdapter(tuple[Launch, ...])


class Difference(NamedTuple):
    """A `Change` that is not yet tied to a server and a time."""

    kind: ChangeKind
    before: str = ""
    after: str = ""


class ListingState(NamedTuple):
    """The columns of `catalog_servers` that describe a listing. A `Listing` holds no secret, so neither does this."""

    server_id: int | None
    name: str
    created_at: float | None  # None where it is not known, and for a server that has no id
    owner: str
    withdrawn_as: str | None
    announcement: str
    tools: str
    launches: str
    launch_digest: str

    @classmethod
    def of(cls, listing: Listing) -> Self:
        announcement = listing.announcement
        if listing.deprecated:
            announcement = f"Deprecated. {listing.deprecation}".strip()
        return cls(
            server_id=listing.id,
            name=listing.name,
            created_at=creation_time(listing),
            owner=listing.author_username,
            withdrawn_as=None,
            announcement=announcement,
            tools=json.dumps(sorted({tool.name for tool in listing.tools}), ensure_ascii=False),
            launches=launches_as_json(listing.launches),
            launch_digest=listing.launch_digest,
        )

    def withdrawn(self, status: str) -> Self:
        return self._replace(withdrawn_as=status, launch_digest="")

    def has_launches_of(self, other: Self) -> bool:
        """Whether the launches are the same, or come from one text, which another release may read otherwise."""
        is_same_text = bool(self.launch_digest) and self.launch_digest == other.launch_digest
        return is_same_text or same_in_json(self.launches, other.launches)


def creation_time(listing: Listing) -> float | None:
    """A registry dates each release anew, and its names are never reused. So only a listing with an id has one."""
    return listing.created_at.timestamp() if listing.created_at and listing.id is not None else None


def launches_as_json(launches: Sequence[Launch]) -> str:
    return _LAUNCHES.dump_json(tuple(launches), exclude_defaults=True).decode()


def launches_from_json(text: str) -> tuple[Launch, ...]:
    return _LAUNCHES.validate_json(text)


def same_in_json(some: str, others: str) -> bool:
    """As `same_launches`, for launches in JSON."""
    return some == others or same_launches(launches_from_json(some), launches_from_json(others))


def differences(old: ListingState | None, new: ListingState) -> Iterator[Difference]:
    """What people would want to know of the step from `old` to `new`. `old` is None for a server never seen."""
    if new.withdrawn_as:
        if old and not old.withdrawn_as:
            yield Difference("withdrawn", "listed", new.withdrawn_as)
        return
    if old is None:
        yield Difference("added")
        return
    if old.withdrawn_as:
        yield Difference("added", old.withdrawn_as, "listed")
    if new.announcement and new.announcement != old.announcement:
        yield Difference("announced", old.announcement, new.announcement)
    if not new.has_launches_of(old):
        yield _launch_change(launches_from_json(old.launches), launches_from_json(new.launches))
    if old.tools != new.tools:
        yield from tool_differences(json.loads(old.tools), json.loads(new.tools))


def tool_differences(old: Collection[str], new: Collection[str], remark: str = "") -> Iterator[Difference]:
    """The names that only one of two lists of tools has."""
    if added := set(new) - set(old):
        yield Difference("tools_added", after=names_in_brief(added, _VALUE_CHARS) + remark)
    if removed := set(old) - set(new):
        yield Difference("tools_removed", before=names_in_brief(removed, _VALUE_CHARS) + remark)


def names_in_brief(names: Collection[str], limit: int) -> str:
    """As many of the names as fit in about `limit` characters, and a count of the rest."""
    shown: list[str] = []
    for name in sorted(names):
        limit -= len(name) + 2
        if shown and limit < 0:
            return f"{', '.join(shown)} and {len(names) - len(shown):,} more"
        shown.append(name)
    return ", ".join(shown)


def _launch_change(old: Sequence[Launch], new: Sequence[Launch]) -> Difference:
    before, after = launch_difference(old, new, _VALUE_CHARS)
    old_address, new_address = (address and address.url for address in map(remote_address, (old, new)))
    old_commands, new_commands = ([it for it in launches if it.command] for launches in (old, new))
    if old_address != new_address or same_launches(old_commands, new_commands):
        return Difference("address_changed", before, after)
    return Difference("command_changed", before, after)
