"""What learning from use gains and risks, and what 100,000 kept choices cost a search.

    python benchmarks/learning.py --data FOLDER [--only quality|phrases|speed]

Past searches are replayed through the tools, from 40 identities. A searcher asks for the right server's config if it is
in the top ten, but one time in five for a stray from the top five.
"""

import argparse
import asyncio
import random
import sqlite3
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from itertools import cycle
from pathlib import Path
from statistics import mean

from mcp import Client

from benchmarks.search_server import (
    Record,
    Served,
    connected,
    option_parser,
    read_catalog,
    read_queries,
    serving,
)
from benchmarks.search_speed import print_row
from mcp_hub_mcp.catalog_store import CATALOG_STORE
from mcp_hub_mcp.discovery.usage.events import stored_key
from mock_hub import MockHub, running

IDENTITIES = 40
ASKERS = 3  # of each request with phrases
STRAY_SHARE = 0.2
LEARNING_SECONDS = 5  # waited for after the last choice
KEPT_CHOICES = 100_000


class Person:
    """One identity's client."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def search(self, query: str, limit: int = 10, phrases: Sequence[str] = ()) -> list[int]:
        arguments = {"query": query, "limit": limit, "phrases": list(phrases)}
        result = await self._client.call_tool("search_mcp_servers", arguments)
        assert not result.is_error, result.content
        return [server["id"] for server in result.structured_content["servers"]]

    async def choose(self, server_id: int) -> None:
        result = await self._client.call_tool(
            "get_install_config", {"server_id": server_id, "client": "cursor"}
        )
        assert not result.is_error, result.content


@asynccontextmanager
async def company(
    hub: str, options: argparse.Namespace, **settings: str
) -> AsyncIterator[tuple[Served, list[Person]]]:
    """A server that learns, and the people who use it."""
    tokens = [f"benchmark-token-{number:024}" for number in range(IDENTITIES + 1)]
    settings |= {
        "usage": "true",
        "rate_limit": "0",
        "tokens": ",".join(f"person{number}:{token}" for number, token in enumerate(tokens)),
    }
    async with (
        serving(hub, options.model, options.cache, token=tokens[0], **settings) as served,
        AsyncExitStack() as stack,
    ):
        clients = [await stack.enter_async_context(connected(served.url, token)) for token in tokens]
        yield served, list(map(Person, clients))


async def replay(people: Sequence[Person], history: Sequence[Record], choosable: set[int], seed: int) -> int:
    """Replays the searches in a random order, and says how many led to a choice."""
    chance = random.Random(seed)
    choices = 0
    for row in chance.sample(history, len(history)):
        person = chance.choice(people)
        shown = await person.search(row["query"], phrases=row.get("phrases", ()))
        picked = chance.choice(shown[:5]) if chance.random() < STRAY_SHARE else row["relevant"][0]
        if picked in shown and picked in choosable:
            await person.choose(picked)
            choices += 1
    await asyncio.sleep(LEARNING_SECONDS)
    return choices


async def report(name: str, person: Person, rows: Sequence[Record]) -> None:
    rankings = [(await person.search(row["query"], 5), set(row["relevant"])) for row in rows]
    at_1, at_5 = (mean(not right.isdisjoint(shown[:top]) for shown, right in rankings) for top in (1, 5))
    print(f"| {name} | {len(rows)} | {at_1:.3f} | {at_5:.3f} |", flush=True)


async def quality(options: argparse.Namespace) -> None:
    catalog = read_catalog(options.data / "catalog-metatool.json")
    history = read_queries(options.data / "public-metatool-history.jsonl")
    queries = read_queries(options.data / "public-metatool.jsonl")
    ids = sorted(record["id"] for record in catalog)
    chance = random.Random(options.seed)
    print("| State | Queries | Hit@1 | Hit@5 |\n|---|---|---|---|")
    with running(MockHub(catalog)) as hub:
        async with company(hub, options) as (_, [owner, *people]):
            await report("Nothing learned", owner, queries)
            choices = await replay(people, history, set(ids), options.seed)
            await report(f"After {len(history):,} searches and {choices:,} choices", owner, queries)

            # The worst that an owner can do: the very queries that are measured, and their server every time.
            promoted = chance.choice(ids)
            choices = 0
            for row in cycle(queries):
                if promoted in await owner.search(row["query"], 100):
                    await owner.choose(promoted)
                    if (choices := choices + 1) == 1000:
                        break
            await asyncio.sleep(LEARNING_SECONDS)
            await report("And 1,000 choices of one server by one identity", owner, queries)

        chosen = set(chance.sample(ids, len(ids) // 2))
        others = [row for row in queries if row["relevant"][0] not in chosen]
        async with company(hub, options) as (_, [owner, *people]):
            await report("Half the servers, nothing learned", owner, others)
            await replay(
                people, [row for row in history if row["relevant"][0] in chosen], chosen, options.seed
            )
            await report("The same half, when only the other was ever chosen", owner, others)


async def phrases(options: argparse.Namespace) -> None:
    """What assistants' searches with phrases do for people who type on the site, where there are none."""
    catalog = read_catalog(options.data / "catalog-inhouse.json")
    rows = [row for row in read_queries(options.data / "model-inhouse.jsonl") if row["relevant"]]
    firsts = {row["relevant"][0]: row for row in reversed(rows)}
    taught = list(firsts.values())
    reworded = [row for row in rows if row not in taught]
    print("| State | Queries | Hit@1 | Hit@5 |\n|---|---|---|---|")
    with running(MockHub(catalog)) as hub:
        async with company(hub, options) as (_, [visitor, *people]):
            await report("Nothing learned: the requests to be replayed", visitor, taught)
            await report("Nothing learned: other requests for those servers", visitor, reworded)
            await replay(people, taught * ASKERS, set(firsts), options.seed)
            await report("The replayed requests", visitor, taught)
            await report("Other requests for those servers", visitor, reworded)


def fill_with_choices(folder: Path, catalog: Sequence[Record]) -> None:
    """Copies the choices that were really made, with their vectors, to other servers and people."""
    chance = random.Random(0)
    servers = [stored_key(("hub", record["id"], record["name"])) for record in catalog]
    with closing(sqlite3.connect(folder / CATALOG_STORE.file_name)) as database, database:
        made = database.execute("SELECT chosen_at, query, model, vector FROM catalog_choices").fetchall()
        database.executemany(
            "INSERT INTO catalog_choices (server, chooser, chosen_at, query, model, vector) VALUES (?, ?, ?, ?, ?, ?)",
            (
                (chance.choice(servers), f"{number:024x}", *chance.choice(made))
                for number in range(KEPT_CHOICES - len(made))
            ),
        )


async def speed(options: argparse.Namespace) -> None:
    catalog = read_catalog(options.data / "catalog.json")
    files = ("model-tasks", "model-names", "model-noanswer", "public-livemcpbench")
    queries = [row["query"] for file in files for row in read_queries(options.data / f"{file}.jsonl")]
    history = read_queries(options.data / "public-metatool-history.jsonl")

    print("| Choices kept | Median | p95 | Until all is loaded | Memory |\n|---|---|---|---|---|")
    with running(MockHub(catalog)) as hub, tempfile.TemporaryDirectory() as folder:
        async with company(hub, options, data_dir=folder) as (served, people):
            await print_row("None", served, queries * 3)
            for row, person in zip(history[::4], cycle(people), strict=False):
                await person.choose((await person.search(row["query"]))[0])
            await asyncio.sleep(LEARNING_SECONDS)
        fill_with_choices(Path(folder), catalog)
        async with company(hub, options, data_dir=folder) as (served, _):
            await print_row(f"{KEPT_CHOICES:,}", served, queries * 3)


async def main(options: argparse.Namespace) -> None:
    for part in (quality, phrases, speed):
        if options.only in (None, part.__name__):
            await part(options)
            print()


if __name__ == "__main__":
    parser = option_parser(__doc__)
    parser.add_argument("--only", choices=("quality", "phrases", "speed"))
    parser.add_argument("--seed", type=int, default=0)
    asyncio.run(main(parser.parse_args()))
