"""CPU per forwarded call: our gateway against FastMCP's proxy, as shipped and tuned, and a pooled SDK client.

All forward to the same server, and take turns within each round so that noise falls on all alike. Ours checks a
token, the arguments and the pins, and writes its audit line. Exits with 1 above half of FastMCP at its best.
"""

import argparse
import asyncio
import os
import statistics
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import uvloop

from benchmarks.load import Client, Target, cpu_seconds, machine
from benchmarks.proxy import FASTMCP, fastmcp_python
from mcp_hub_mcp.app import Setup, open_app
from mcp_hub_mcp.settings import load_settings
from mock_hub import MockHub, running
from tests.gateway.support import SETTINGS, TOKENS, continuation, listing
from tests.support.product import ROOT, Product, environment, eventually, free_port, is_listening, process

RIVALS = Path(__file__).with_name("gateway_rivals.py")
OURS = "mcp-hub-mcp"
WITH_KEY = f"{OURS}, with a stored key"
TO_THE_END = f"{OURS}, and reading all five parts"
AT_OWN_URL = f"{OURS}, whole, at the server's own URL"
TUNED = [f"{FASTMCP}, one TLS context", f"{FASTMCP}, one client for all callers"]
MAX_SHARE = 0.5
# The revision that both ends speak, with the kind of upstream and the SDK client's mode for it.
ERAS = {"2025-11-25": ("streamed", "legacy"), "2026-07-28": ("stateless", "2026-07-28")}
SIZES = {"look": "1 KB", "export": "100 KB"}  # of each tool's result


@dataclass(frozen=True)
class Contender:
    name: str
    era: str
    tool: str
    pid: int
    target: Target
    calls: int  # per round
    server_id: int | None = None  # of the upstream, where it is called through the catalog


def start_upstream(stack: ExitStack, kind: str) -> str:
    port = free_port()
    stack.enter_context(process([sys.executable, "-m", "benchmarks.gateway_upstream", kind, port], cwd=ROOT))
    eventually(lambda: is_listening(port))
    return f"http://127.0.0.1:{port}/mcp"


def save_keys(folder: Path, settings: dict[str, Any], keys: dict[tuple[str, int], str]) -> None:
    """Stores a key for each user and server id, as the site would."""

    async def save() -> None:
        async with open_app(Setup(load_settings(dotenv=False), role="read")) as app:
            await app.services.catalog.load()
            for (user, server_id), key in keys.items():
                server = (await app.services.catalog.by_id(server_id)).server
                [launch] = server.decision.accepted_launches
                await app.services.gateway.credentials.save(
                    f"token:{user}", server, launch, {launch.inputs[0].name: key}
                )

    with patch.dict(os.environ, environment(folder, **settings), clear=True):
        uvloop.run(save())


def start_contenders(stack: ExitStack, folder: Path, calls: int, *, tuned_only: bool) -> list[Contender]:
    urls = {era: start_upstream(stack, kind) for era, (kind, _) in ERAS.items()}
    listings = [listing(era, url) for era, url in urls.items()]
    listings += [listing(f"keyed {era}", url, headers={"X-API-Key": "${KEY}"}) for era, url in urls.items()]
    settings = SETTINGS | {
        "MCP_HUB_URL": stack.enter_context(running(MockHub(listings))),
        "MCP_HUB_TOKENS": f"ada:{TOKENS['ada']}",
        "MCP_HUB_RATE_LIMIT": 10**9,
    }
    save_keys(folder, settings, dict.fromkeys([("ada", 3), ("ada", 4)], "key-5f1c09d2e788a3b6e410"))
    product = stack.enter_context(Product(folder, **settings)).until_indexed()
    ours = pid, target = product.process.pid, Target(product.port, token=TOKENS["ada"])

    fastmcp = fastmcp_python()
    rivals = [
        (TUNED[1], fastmcp, "fastmcp_one_client", calls),
        (TUNED[0], fastmcp, "fastmcp_shared_tls", calls // 4),
        (f"{FASTMCP}, as shipped", fastmcp, "fastmcp_as_shipped", calls // 10),
        ("Pooled SDK client", sys.executable, "pooled_sdk_client", calls),
    ]
    contenders = []
    for server_id, (era, url) in enumerate(urls.items(), 1):
        contenders += [
            Contender(OURS, era, "look", *ours, calls, server_id),
            Contender(WITH_KEY, era, "look", *ours, calls, server_id + len(urls)),
            Contender(OURS, era, "export", *ours, calls, server_id),
            Contender(TO_THE_END, era, "export", *ours, calls // 8, server_id),
            Contender(
                AT_OWN_URL, era, "export", pid, replace(target, path=f"/mcp/servers/{server_id}"), calls
            ),
        ]
        for name, python, kind, count in rivals[: 1 if tuned_only else None]:
            port = free_port()
            started = stack.enter_context(process([python, RIVALS, kind, port, url, ERAS[era][1]]))
            eventually(lambda port=port: is_listening(port))
            tools = SIZES if name == TUNED[1] else ["look"]
            contenders += [Contender(name, era, tool, started.pid, Target(port), count) for tool in tools]
    return contenders


async def call(client: Client, contender: Contender, ticket: int) -> None:
    tool, arguments = contender.tool, {"user": "ada", "ticket": str(ticket)}
    if contender.server_id:
        tool, arguments = (
            "call_read_only_tool",
            {"server_id": contender.server_id, "tool": tool, "arguments": arguments},
        )
    result = await client.call(tool, arguments)
    while following := continuation(result):
        if contender.name != TO_THE_END:
            return
        result = await client.call(tool, {"continuation": following})
    ending = f" ada {ticket} {'[hidden]' if contender.name == WITH_KEY else ''}"
    assert result["content"][-1]["text"].endswith(ending), result


async def cpu_per_call(contender: Contender, concurrency: int) -> float:
    clients = [Client(contender.target, contender.era) for _ in range(concurrency)]
    tickets = iter(range(contender.calls))

    async def work(client: Client) -> None:
        for ticket in tickets:
            await call(client, contender, ticket)

    await asyncio.gather(*(call(client, contender, 0) for client in clients))  # connecting is not measured
    before = cpu_seconds(contender.pid)
    await asyncio.gather(*map(work, clients))
    cpu = cpu_seconds(contender.pid) - before
    for client in clients:
        client.abort()
    return cpu / contender.calls


async def measure(
    contenders: list[Contender], rounds: int, concurrency: int
) -> dict[tuple[str, str, str], list[float]]:
    results = defaultdict(list)
    for number in range(rounds + 1):
        for contender in contenders:
            async with asyncio.timeout(300):
                cpu = await cpu_per_call(contender, concurrency)
            if number > 0:  # the first round warms up
                results[contender.tool, contender.name, contender.era].append(cpu * 1000)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--calls", type=int, default=400, help="per round; fewer for the slow proxies")
    parser.add_argument("--concurrency", type=int, default=8)
    parser.add_argument("--tuned-only", action="store_true", help="compare only with FastMCP at its best")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        contenders = start_contenders(stack, folder, options.calls, tuned_only=options.tuned_only)
        results = uvloop.run(measure(contenders, options.rounds, options.concurrency))

    medians = {key: statistics.median(rounds) for key, rounds in results.items()}
    shares = []
    print(
        "| Result | Proxy | Revision | CPU ms per call (range) | Share of FastMCP's best |\n|---|---|---|--:|--:|"
    )
    for (tool, name, era), rounds in sorted(results.items()):
        median = medians[tool, name, era]
        share = median / min(medians[tool, it, era] for it in TUNED if (tool, it, era) in medians)
        print(
            f"| {SIZES[tool]} | {name} | {era} | {median:.2f} ({min(rounds):.2f}-{max(rounds):.2f}) | {share:.2f} |"
        )
        if name in (OURS, WITH_KEY):
            shares.append(share)
    print(f"\n{machine()}")
    if max(shares) > MAX_SHARE:
        sys.exit(1)


if __name__ == "__main__":
    main()
