"""What a request to the open registry routes costs the server, with 3,000 servers in its Hub.

    python benchmarks/registry_routes.py --data FOLDER

The servers repeat those of catalog.json. Costs are the CPU time of the server's process, with /health as the
baseline. Search is by keywords, and no query is asked twice.
"""

import asyncio
import json
import tempfile
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import httpx
import psutil

from benchmarks.registry_scale import started
from benchmarks.search_server import read_catalog, read_options

SERVERS = 3000
REQUESTS = 300


async def report(label: str, http: httpx.AsyncClient, server: psutil.Process, paths: Sequence[str]) -> None:
    before, size = sum(server.cpu_times()[:2]), 0
    for path in paths:
        size += len((await http.get(path)).raise_for_status().content)
    milliseconds = 1000 * (sum(server.cpu_times()[:2]) - before) / len(paths)
    print(f"{label:<32}{milliseconds:9.2f} ms of CPU{size / len(paths) / 1000:9.1f} kB")


async def main() -> None:
    records = read_catalog(read_options(__doc__).data / "catalog.json")
    servers = [record | {"id": number} for number, record in enumerate(islice(cycle(records), SERVERS), 1)]
    needs = list(dict.fromkeys(record["description"][:60] for record in records if record["description"]))
    with tempfile.TemporaryDirectory() as folder:
        catalog = Path(folder, "hub.json")
        await asyncio.to_thread(catalog.write_text, json.dumps(servers), encoding="utf-8")
        settings = {
            "embedding_model": "none",
            "cache_dir": folder,
            "data_dir": folder,
            "serve_registry": "true",
        }
        async with (
            started("mock_hub", "--data", catalog, folder=folder) as (hub, _, _),
            started("mcp_hub_mcp", folder=folder, url=hub.base_url, **settings) as (http, pid, _),
        ):
            while (await http.get("/ready")).json()["indexing"]:  # noqa: ASYNC110 - it is another process
                await asyncio.sleep(0.5)
            server = psutil.Process(pid)
            await report("The first page", http, server, ["/v0.1/servers"])
            await report("The first for all rows", http, server, ["/v0.1/kiro.json"])
            for label, path in (
                ("/health", "/health"),
                ("One server", "/v0.1/servers/internal.mcp-hub%2Fserver-2900/versions/latest"),
                ("A page of 50", "/v0.1/servers?limit=50&cursor=0_2900"),
                ("What has changed: nothing", "/v0.1/servers?updated_since=2999-01-01T00:00:00Z"),
                ("Kiro's document", "/v0.1/kiro.json"),
            ):
                await report(label, http, server, [path] * REQUESTS)
            searches = [f"/v0.1/servers?{httpx.QueryParams(search=need, limit=50)}" for need in needs]
            await report("A search", http, server, searches[:REQUESTS])


if __name__ == "__main__":
    asyncio.run(main())
