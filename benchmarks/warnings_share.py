"""How many servers of a catalog get a warning or a note.

    python -m benchmarks.warnings_share --data FOLDER

catalog.json has no owners or favourites, without which nothing can be an imitation. So each server is given the
owner of its repository, and a number of favourites that no other has, in five random orders.
"""

import random
from collections import Counter
from dataclasses import replace

from benchmarks.search_server import read_catalog, read_options
from mcp_hub_mcp.catalog.model import Evidence
from mcp_hub_mcp.catalog.sources.hub.records import read_listing
from mcp_hub_mcp.trust.lookalikes import find_lookalikes
from mcp_hub_mcp.trust.model import Server
from mcp_hub_mcp.trust.risks import launch_warnings
from mcp_hub_mcp.trust.warnings import notes_about, warnings_about


def share(count: int, total: int) -> str:
    return f"{count} of {total:,} ({count / total:.1%})"


def with_rivals(servers: list[Server], seed: int) -> list[Server]:
    favorites = random.Random(seed).sample(range(1, len(servers) + 1), len(servers))
    owned = [
        replace(
            server, favorites_count=count, author_username=server.repository_url.rpartition("/")[0].lower()
        )
        for server, count in zip(servers, favorites, strict=True)
    ]
    found = find_lookalikes(owned)
    return [replace(server, evidence=Evidence(imitates=found.get(server.ref, ""))) for server in owned]


def main() -> None:
    records = read_catalog(read_options(__doc__).data / "catalog.json")
    servers = [server for record in records if (server := read_listing(record | {"status": "approved"}))]
    total = len(servers)
    print("As it is, with a warning:", share(sum(bool(warnings_about(it)) for it in servers), total))
    print("  hidden characters:", sum(server.has_hidden_characters for server in servers))
    for fact, count in Counter(fact[:40] for server in servers for fact in launch_warnings(server)).items():
        print(f"  {fact}…: {count}")
    print("With a note:", share(sum(bool(notes_about(it)) for it in servers), total))
    for seed in range(5):
        rivals = with_rivals(servers, seed)
        warned = share(sum(bool(warnings_about(it)) for it in rivals), total)
        print(f"With owners and favourites: {warned}; imitations: {sum(bool(it.imitates) for it in rivals)}")


if __name__ == "__main__":
    main()
