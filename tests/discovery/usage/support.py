"""People who search and choose, and a small catalog in which their choices matter."""

from mcp_hub_mcp.toolkit import Caller
from mock_hub import MockHub

LEDGER, RECEIPTS, TRAVEL, CALENDAR, BARE = 1, 2, 3, 4, 5
NEED = "file my travel expenses"  # by its listing, Travel Desk fits best and Ledger is far down


def office_hub():
    listings = {
        "Ledger": "Posts entries to the company's accounts. Reads each journal file.",
        "Receipts": "Scans receipts and adds up expenses.",
        "Travel Desk": "Books flights and hotels for business travel, and estimates travel expenses.",
        "Calendar": "Finds free time and schedules meetings.",
    }
    servers = [
        {"name": name, "description": text, "protocol": "http", "server_url": f"https://s{n}.example.com/mcp"}
        for n, (name, text) in enumerate(listings.items())
    ]
    return MockHub([*servers, {"name": "Archive", "description": "Keeps old expenses."}])


class Person:
    """One identity, calling the tools of a `Deployment`."""

    def __init__(self, deployment, name):
        self._run, self._caller = deployment.app.toolbox.run, Caller(f"token:{name}")

    async def call(self, tool, **arguments):
        return (await self._run(tool, arguments, self._caller)).structured

    async def search(self, query, **arguments):
        found = await self.call("search_mcp_servers", query=query, **{"limit": 10} | arguments)
        return [server["id"] for server in found["servers"]]

    async def miss(self, need, **arguments):
        """Searches with a phrase, without which no need counts as unmet."""
        await self.search(need, phrases=[need], **arguments)

    async def install(self, *server_ids, client="cursor"):
        return await self.call("get_install_config", servers=list(map(str, server_ids)), client=client)

    async def choose(self, query, server_id, **arguments):
        assert server_id in await self.search(query, **arguments)
        await self.install(server_id)


async def colleagues_choose(deployment, query, server_id, count=8, **arguments):
    for number in range(count):
        await Person(deployment, f"colleague{number}").choose(query, server_id, **arguments)
