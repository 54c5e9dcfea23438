"""How many servers of a catalog get a warning or a note.

    python -m benchmarks.warnings_share --data FOLDER

catalog.json has no owners or favourites, without which nothing can be an imitation. So each server is given the
owner of its repository, and a number of favourites that no other has, in five random orders.
"""

import random
from collections import Counter
from dataclasses import replace

from benchmarks.search_server import read_catalog, read_options
from mcp_hub_mcp.catalog.sources.hub.records import read_listing
from mcp_hub_mcp.trust.lookalikes import find_lookalikes
from mcp_hub_mcp.trust.model import Decision, Server
from mcp_hub_mcp.trust.risks import risks_of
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
    return [replace(server, imitates=found.get(server.id)) for server in owned]


def main() -> None:
    records = read_catalog(read_options(__doc__).data / "catalog.json")
    listings = filter(None, (read_listing(record | {"status": "approved"}) for record in records))
    servers = [Server.of(listing, decision=Decision("accepted", listing.launches)) for listing in listings]
    total = len(servers)
    print("As it is, with a warning:", share(sum(bool(warnings_about(it)) for it in servers), total))
    print("  hidden characters:", sum(server.has_hidden_characters for server in servers))
    risks = ({risk.code for launch in server.launches for risk in risks_of(launch)} for server in servers)
    for code, count in Counter(code for codes in risks for code in codes).items():
        print(f"  {code}: {count}")
    print("With a note:", share(sum(bool(notes_about(it)) for it in servers), total))
    for seed in range(5):
        rivals = with_rivals(servers, seed)
        warned = share(sum(bool(warnings_about(it)) for it in rivals), total)
        print(f"With owners and favourites: {warned}; imitations: {sum(bool(it.imitates) for it in rivals)}")


if __name__ == "__main__":
    main()
