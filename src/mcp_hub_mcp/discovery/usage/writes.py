"""Writes usage to the store, and removes it again."""

import json
import secrets
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from mcp_hub_mcp.discovery.usage.events import InstallRequest, Search, stored_key
from mcp_hub_mcp.redaction import clean
from mcp_hub_mcp.runtime.secret_key import derive
from mcp_hub_mcp.runtime.unicode import folded
from mcp_hub_mcp.storage import Transaction

DAY = 86_400

_MAX_QUERY_CHARS = 500
_RECENT_SECONDS = 3600  # how long after a search a request can still be a choice
_MAX_PAIRED_ROWS = 100  # of a search: one for the query and for each phrase, on each page
_MAX_CHOICES_PER_CHOOSER = 5  # of one server, so that nobody can crowd the others' choices out of the store


class _Table(NamedTuple):
    name: str
    time_column: str
    max_rows: int


_RECENT_SEARCHES = _Table("catalog_recent_searches", "searched_at", 20_000)
_CHOICES = _Table("catalog_choices", "chosen_at", 100_000)
_UNMET_NEEDS = _Table("catalog_unmet_needs", "searched_at", 10_000)
_INSTALLS = _Table("catalog_installs", "day_began_at", 100_000)


def record(
    transaction: Transaction, searches: Sequence[Search], requests: Sequence[InstallRequest], secret: str
) -> None:
    """Stores the searches, counts the requests, and keeps a choice for each request that follows from a search.

    `secret` goes into the hashes that stand for people. It may be empty.
    """
    key = (_lock(transaction) + secret).encode()

    def pseudonym(*who: str) -> str:
        return derive(key, "usage", *who)[:12].hex()

    for search in searches:
        _record_search(transaction, search, pseudonym(search.owner))
    for request in requests:
        server = stored_key(request.server)
        chooser = pseudonym(request.owner, server)
        _count_install(transaction, request, chooser)
        # In reverse, so that the query is the newest choice, and its phrases cannot crowd it out.
        for text, shown in reversed(
            _latest_search(transaction, pseudonym(request.owner), request.at).items()
        ):
            if text and server in shown:
                _record_choice(transaction, server, chooser, request.at, text)


def save_vectors(transaction: Transaction, model: str, vectors: Sequence[tuple[int, bytes]]) -> None:
    """Keeps the vectors of choices, by id. Those that were erased meanwhile stay erased."""
    _lock(transaction)
    transaction.executemany(
        "UPDATE catalog_choices SET model = ?, vector = ? WHERE id = ?",
        [(model, vector, choice_id) for choice_id, vector in vectors],
    )


def expire(transaction: Transaction, now: float, days: int) -> None:
    """Removes what is too old, and the oldest rows of a table that is too long."""
    _lock(transaction)
    _trim(transaction, _RECENT_SEARCHES, now - _RECENT_SECONDS)
    for table in (_CHOICES, _UNMET_NEEDS, _INSTALLS):
        _trim(transaction, table, now - days * DAY)
    _announce_change(transaction)


def erase(transaction: Transaction, containing: str | None = None) -> int:
    """Removes all usage, or only the queries with this text. Says how many different queries went."""
    _lock(transaction)
    text = folded(containing or "")
    erased: set[str] = set()
    for table in (_RECENT_SEARCHES, _CHOICES, _UNMET_NEEDS):
        # Compared here, since SQLite knows the case of ASCII letters only.
        rows = list(transaction.execute(f"SELECT id, query FROM {table.name}"))
        unwanted = [row for row in rows if text in folded(row[1])]
        transaction.executemany(f"DELETE FROM {table.name} WHERE id = ?", [row[:1] for row in unwanted])
        erased.update(query for _, query in unwanted)
    if containing is None:
        transaction.execute("DELETE FROM catalog_installs")
    _announce_change(transaction)
    return len(erased)


def _lock(transaction: Transaction) -> str:
    """Makes other writers of usage wait until this transaction ends. Returns the store's salt."""
    transaction.execute("UPDATE catalog_usage SET salt = COALESCE(salt, ?)", [secrets.token_hex(16)])
    [(salt,)] = transaction.execute("SELECT salt FROM catalog_usage")
    return str(salt)


def _announce_change(transaction: Transaction) -> None:
    transaction.execute("UPDATE catalog_usage SET revision = revision + 1")


def _record_search(transaction: Transaction, search: Search, searcher: str) -> None:
    """A page is a row for each phrase and lastly one for the query, all with the same time."""
    for text, keys in (*search.shown_by_phrase.items(), (search.query, search.shown)):
        shown = json.dumps([stored_key(key) for key in keys], ensure_ascii=False)
        transaction.execute(
            "INSERT INTO catalog_recent_searches (searcher, searched_at, query, shown) VALUES (?, ?, ?, ?)",
            [searcher, search.at, _masked(text), shown],
        )
    for need in filter(None, map(_masked, search.unmet)):
        transaction.execute(
            "INSERT INTO catalog_unmet_needs (searched_at, query) VALUES (?, ?)", [search.at, need]
        )


def _masked(text: str) -> str:
    return " ".join(clean(text, _MAX_QUERY_CHARS).split())


def _latest_search(transaction: Transaction, searcher: str, before: float) -> dict[str, set[str]]:
    """This person's last query before that time, and then its phrases, each with the servers that it showed them."""
    rows = transaction.execute(
        """SELECT searched_at, query, shown FROM catalog_recent_searches
           WHERE searcher = ? AND searched_at BETWEEN ? AND ? ORDER BY searched_at DESC, id DESC LIMIT ?""",
        [searcher, before - _RECENT_SECONDS, before, _MAX_PAIRED_ROWS],
    )
    pages = [list(page) for _, page in groupby(rows, key=lambda row: row[0])]
    shown: dict[str, set[str]] = {}
    for page in pages:
        if page[0][1] != pages[0][0][1]:  # an earlier query
            break
        for _, text, servers in page:
            shown.setdefault(text, set()).update(json.loads(servers))
    return shown


def _count_install(transaction: Transaction, request: InstallRequest, chooser: str) -> None:
    transaction.execute(
        """INSERT INTO catalog_installs (day_began_at, server, chooser, client, requests) VALUES (?, ?, ?, ?, 1)
           ON CONFLICT (day_began_at, server, chooser, client)
           DO UPDATE SET requests = catalog_installs.requests + 1""",
        [request.at // DAY * DAY, stored_key(request.server), chooser, request.client],
    )


def _record_choice(transaction: Transaction, server: str, chooser: str, at: float, query: str) -> None:
    """Making the same choice again only renews it."""
    theirs = "server = ? AND chooser = ?"
    transaction.execute(f"DELETE FROM catalog_choices WHERE {theirs} AND query = ?", [server, chooser, query])
    transaction.execute(
        "INSERT INTO catalog_choices (server, chooser, chosen_at, query) VALUES (?, ?, ?, ?)",
        [server, chooser, at, query],
    )
    transaction.execute(
        f"""DELETE FROM catalog_choices WHERE {theirs}
            AND id NOT IN (SELECT id FROM catalog_choices WHERE {theirs} ORDER BY id DESC LIMIT ?)""",
        [server, chooser, server, chooser, _MAX_CHOICES_PER_CHOOSER],
    )
    _announce_change(transaction)


def _trim(transaction: Transaction, table: _Table, oldest: float) -> None:
    transaction.execute(f"DELETE FROM {table.name} WHERE {table.time_column} < ?", [oldest])
    transaction.execute(
        f"DELETE FROM {table.name} WHERE id <= (SELECT id FROM {table.name} ORDER BY id DESC LIMIT 1 OFFSET ?)",
        [table.max_rows],
    )
