"""Reads usage from the store: the choices for learning, and the totals for the operator."""

from typing import NamedTuple

from mcp_hub_mcp.discovery.usage.events import key_from_stored, stored_key
from mcp_hub_mcp.storage import Transaction
from mcp_hub_mcp.trust.model import ServerKey

_MAX_CHOICES_PER_SERVER = 500  # the latest are learned from; more would hardly move their mean


class Tally(NamedTuple):
    """Sums up a server's choices, so that it changes whenever they do. The one with the newest choice is greater."""

    last_id: int
    choices: int


class StoredChoice(NamedTuple):
    id: int
    chooser: str
    chosen_at: float
    query: str
    vector: bytes | None  # None unless it is that of the model asked for


class UnmetNeed(NamedTuple):
    query: str
    searches: int
    last_searched_at: float


class ServerInstalls(NamedTuple):
    server: ServerKey
    people: int
    requests: int


def has_usage(transaction: Transaction) -> bool:
    tables = ("catalog_recent_searches", "catalog_choices", "catalog_unmet_needs", "catalog_installs")
    return any(list(transaction.execute(f"SELECT 1 FROM {table} LIMIT 1")) for table in tables)


def revision(transaction: Transaction) -> int:
    """A number that changes whenever any choice does."""
    [(number,)] = transaction.execute("SELECT revision FROM catalog_usage")
    return int(number)


def tallies(transaction: Transaction) -> dict[ServerKey, Tally]:
    rows = transaction.execute("SELECT server, MAX(id), COUNT(*) FROM catalog_choices GROUP BY server")
    return {key_from_stored(server): Tally(last_id, choices) for server, last_id, choices in rows}


def choices_of(transaction: Transaction, server: ServerKey, model: str) -> list[StoredChoice]:
    rows = transaction.execute(
        """SELECT id, chooser, chosen_at, query, CASE WHEN model = ? THEN vector END FROM catalog_choices
           WHERE server = ? ORDER BY chosen_at DESC LIMIT ?""",
        [model, stored_key(server), _MAX_CHOICES_PER_SERVER],
    )
    return [StoredChoice(*row) for row in rows]


def unmet_needs(transaction: Transaction, since: float) -> list[UnmetNeed]:
    """The queries that nothing fitted, the most frequent first."""
    rows = transaction.execute(
        """SELECT query, COUNT(*), MAX(searched_at) FROM catalog_unmet_needs WHERE searched_at >= ?
           GROUP BY query ORDER BY 2 DESC, 3 DESC""",
        [since],
    )
    return [UnmetNeed(*row) for row in rows]


def installs_by_server(transaction: Transaction, since: float) -> list[ServerInstalls]:
    """The servers whose configs the most people asked for come first."""
    rows = transaction.execute(
        """SELECT server, COUNT(DISTINCT chooser), SUM(requests) FROM catalog_installs WHERE day_began_at >= ?
           GROUP BY server ORDER BY 2 DESC, 3 DESC, server""",
        [since],
    )
    return [ServerInstalls(key_from_stored(server), people, int(total)) for server, people, total in rows]


def installs_by_client(transaction: Transaction, since: float) -> dict[str, int]:
    """How many configs were asked for, by the client's id, the most first."""
    rows = transaction.execute(
        """SELECT client, SUM(requests) FROM catalog_installs WHERE day_began_at >= ? AND client <> ''
           GROUP BY client ORDER BY 2 DESC, client""",
        [since],
    )
    return {client: int(total) for client, total in rows}
