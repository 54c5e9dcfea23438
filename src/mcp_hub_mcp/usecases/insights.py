"""The report that `insights` prints, as its JSON has it."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal, NamedTuple, TypedDict

from mcp_hub_mcp.discovery.unmet_needs import group_by_meaning, group_by_words
from mcp_hub_mcp.discovery.usage import reads, writes
from mcp_hub_mcp.errors import ExpectedError
from mcp_hub_mcp.messages import Message
from mcp_hub_mcp.runtime.memo import memoizing
from mcp_hub_mcp.search import Embedder
from mcp_hub_mcp.trust.model import Server, ServerKey
from mcp_hub_mcp.trust.view import View
from mcp_hub_mcp.usecases.advise import why_no_config
from mcp_hub_mcp.usecases.services import Services

_MAX_GROUPED_QUERIES = 2000  # each is embedded while the operator waits
_MAX_WORDINGS = 10  # that a need shows


class NeedRow(TypedDict):
    need: str  # its commonest wording
    searches: int
    last_searched_on: str
    other_wordings: list[str]


class ServerRow(TypedDict):
    id: int | None
    name: str
    people: int
    requests: int


class ClientRow(TypedDict):
    client: str
    requests: int


class DefectRow(TypedDict):
    id: int | None
    name: str
    author: str
    hub_url: str
    reason: str
    detail: Message | None


class InsightsReport(TypedDict):
    usage: bool
    days: int
    unmet_needs: list[NeedRow]
    servers: list[ServerRow]
    clients: list[ClientRow]
    listings: list[DefectRow]
    notices: list[Message]


async def build_report(services: Services) -> InsightsReport:
    """Usage needs only the store, and the listings only the catalog. If one fails, the other is still reported."""
    store, embedder, settings = services.store, services.embedder, services.settings
    report = InsightsReport(
        usage=settings.usage,
        days=settings.usage_days,
        unmet_needs=[],
        servers=[],
        clients=[],
        listings=[],
        notices=[],
    )
    since = time.time() - settings.usage_days * writes.DAY
    people: dict[ServerKey, int] = {}
    failures: list[ExpectedError] = []
    try:
        needs = await store.read(reads.unmet_needs, since)
        installs = await store.read(reads.installs_by_server, since)
        clients = await store.read(reads.installs_by_client, since)
    except ExpectedError as error:
        failures.append(error)
        report["notices"].append(Message("insights.no_usage", cause=error.message))
    else:
        report["unmet_needs"] = await _need_rows(needs, embedder, report["notices"])
        report["servers"] = [
            ServerRow(id=row.server.id, name=row.server.name, people=row.people, requests=row.requests)
            for row in installs
        ]
        report["clients"] = [ClientRow(client=client, requests=count) for client, count in clients.items()]
        people = {row.server: row.people for row in installs}

    try:
        view, stale = await services.catalog.load()
    except ExpectedError as error:
        if failures:
            raise
        report["notices"].append(Message("insights.no_listings", cause=error.message))
    else:
        report["listings"] = await asyncio.to_thread(_defect_rows, view, people)
        report["notices"] += stale
    if not settings.usage:
        report["notices"].append(Message("insights.usage_is_off"))
    return report


async def _need_rows(
    needs: Sequence[reads.UnmetNeed], embedder: Embedder, notices: list[Message]
) -> list[NeedRow]:
    """Adds to `notices` whatever limits the grouping."""
    if not needs:
        return []
    if len(needs) > _MAX_GROUPED_QUERIES:
        notices.append(Message("insights.too_many_queries", count=_MAX_GROUPED_QUERIES, total=len(needs)))
        needs = needs[:_MAX_GROUPED_QUERIES]
    groups = await group_by_meaning(needs, embedder)
    if groups is None:
        notices.append(Message("insights.grouped_by_words"))
        groups = group_by_words(needs)
    return [
        NeedRow(
            need=group.wordings[0].query,
            searches=group.searches,
            # The day alone, since the minute could tell who asked.
            last_searched_on=f"{datetime.fromtimestamp(group.last_searched_at, UTC):%Y-%m-%d}",
            other_wordings=[wording.query for wording in group.wordings[1:_MAX_WORDINGS]],
        )
        for group in groups
    ]


def _defect_rows(view: View, people: Mapping[ServerKey, int]) -> list[DefectRow]:
    """The listings that most people want come first."""

    def demand(found: tuple[Server, "Defect"]) -> tuple[int, int]:
        server, _ = found
        return people.get(server.key, 0), server.favorites_count or 0

    return [
        DefectRow(
            id=server.id,
            name=server.name,
            author=server.author,
            hub_url=server.page_url,
            reason=defect.reason,
            detail=defect.detail,
        )
        for server, defect in sorted(_defects_in(view), key=demand, reverse=True)
    ]


class Defect(NamedTuple):
    reason: Literal["secret_left_in", "no_usable_config", "unreachable", "tools_differ"]
    detail: Message | None


@lru_cache(maxsize=1)  # a view never changes
@memoizing()
def _defects_in(view: View) -> list[tuple[Server, Defect]]:
    """Only the company's own listings can be mended."""
    return [(server, defect) for server in view.servers if server.in_house for defect in defects_of(server)]


def defects_of(server: Server) -> Iterator[Defect]:
    """The gravest first. Those that need a connection are as the last verification found them."""
    if server.has_exposed_secret:
        yield Defect("secret_left_in", Message("insights.secret_left_in"))

    if reason := why_no_config(server):
        yield Defect("no_usable_config", reason)

    found = server.verification
    if found.has_failed:
        since = found.since or found.checked_at
        yield Defect("unreachable", Message("insights.unreachable", since=since, reason=found.reason))
    elif found.differences:
        yield Defect("tools_differ", Message("insights.tools_differ", differences=found.differences))
