"""The tables of who is revoked, and of the browsers' sessions that were signed out."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from mcp_hub_mcp.storage import Transaction


class Revocation(NamedTuple):
    revoked_at: float
    lifted_at: float | None = None

    @property
    def changed_at(self) -> float:
        return self.lifted_at or self.revoked_at


@dataclass(frozen=True)
class Exclusions:
    """What both tables hold, or what a process knows of them. Two are merged by keeping the later word on each."""

    people: dict[str, Revocation] = field(default_factory=dict)  # by owner
    sessions: dict[str, float] = field(default_factory=dict)  # until when each is kept, by its hash

    def beyond(self, other: "Exclusions") -> "Exclusions":
        """What this knows and `other` does not."""
        now = time.time()
        return Exclusions(
            {
                owner: it
                for owner, it in self.people.items()
                if owner not in other.people or it.changed_at > other.people[owner].changed_at
            },
            {key: until for key, until in self.sessions.items() if until > other.sessions.get(key, now)},
        )

    def merged(self, other: "Exclusions") -> "Exclusions":
        """What either knows, but for sessions that have expired."""
        news, now = other.beyond(self), time.time()
        sessions = {key: until for key, until in (self.sessions | news.sessions).items() if until > now}
        return Exclusions(self.people | news.people, sessions)

    def __bool__(self) -> bool:
        return bool(self.people or self.sessions)


def read(transaction: Transaction) -> Exclusions:
    sessions = dict(list(transaction.execute("SELECT session, expires_at FROM catalog_ended_sessions")))
    return Exclusions(read_people(transaction), sessions)


def read_people(transaction: Transaction) -> dict[str, Revocation]:
    rows = transaction.execute("SELECT owner, revoked_at, lifted_at FROM catalog_revocations")
    return {owner: Revocation(revoked_at, lifted_at) for owner, revoked_at, lifted_at in rows}


def write(transaction: Transaction, news: Exclusions) -> None:
    """Saves each row unless the store has a later word on it."""
    transaction.executemany(
        """INSERT INTO catalog_revocations (owner, revoked_at, lifted_at) VALUES (?, ?, ?)
        ON CONFLICT (owner) DO UPDATE SET revoked_at = excluded.revoked_at, lifted_at = excluded.lifted_at
        WHERE COALESCE(excluded.lifted_at, excluded.revoked_at)
            > COALESCE(catalog_revocations.lifted_at, catalog_revocations.revoked_at)""",
        [(owner, *it) for owner, it in sorted(news.people.items())],
    )
    transaction.execute("DELETE FROM catalog_ended_sessions WHERE expires_at <= ?", [time.time()])
    transaction.executemany(
        """INSERT INTO catalog_ended_sessions (session, expires_at) VALUES (?, ?)
        ON CONFLICT (session) DO UPDATE SET expires_at = excluded.expires_at
        WHERE excluded.expires_at > catalog_ended_sessions.expires_at""",
        sorted(news.sessions.items()),
    )


def set_revoked(transaction: Transaction, owners: Sequence[str], *, is_revoked: bool) -> None:
    """Revokes these owners, or lifts that. It comes after what is stored, even if this machine's clock is behind."""
    stored, people = read_people(transaction), {}
    for owner in owners:
        earlier = stored.get(owner)
        now = max(time.time(), earlier.changed_at + 0.001 if earlier else 0)
        if is_revoked:
            people[owner] = Revocation(now)
        elif earlier:
            people[owner] = Revocation(earlier.revoked_at, now)
    write(transaction, Exclusions(people))
