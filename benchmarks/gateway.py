"""CPU per forwarded call: our gateway against FastMCP's proxy, as shipped and tuned, and a pooled SDK client.

All forward to the same server, and take turns within each round so that noise falls on all alike. Ours checks a
token, the arguments and the pins, and writes its audit line. Exits with 1 if it costs more than FastMCP at its best.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import uvloop

from benchmarks.load import Client, Target, cpu_seconds, machine
from benchmarks.proxy import FASTMCP, fastmcp_python
from mock_hub import MockHub, running
from tests.gateway.support import SETTINGS, TOKENS, listing
from tests.support.product import ROOT, Product, eventually, free_port, is_listening, process

RIVALS = Path(__file__).with_name("gateway_rivals.py")
OURS = "mcp-hub-mcp"
TUNED = [f"{FASTMCP}, one TLS context", f"{FASTMCP}, one client for all callers"]
# The revision that both ends speak, with the kind of upstream and the SDK client's mode for it.
ERAS = {"2025-11-25": ("streamed", "legacy"), "2026-07-28": ("stateless", "2026-07-28")}


@dataclass(frozen=True)
class Contender:
    name: str
    era: str
    pid: int
    target: Target
    calls: int  # per round
    server_id: int | None = None  # of the upstream, where it is called through the catalog


def start_upstream(stack: ExitStack, kind: str) -> str:
    port = free_port()
    stack.enter_context(process([sys.executable, "-m", "benchmarks.gateway_upstream", kind, port], cwd=ROOT))
    eventually(lambda: is_listening(port))
    return f"http://127.0.0.1:{port}/mcp"


def start_contenders(stack: ExitStack, folder: Path, calls: int) -> list[Contender]:
    urls = {era: start_upstream(stack, kind) for era, (kind, _) in ERAS.items()}
    hub = stack.enter_context(running(MockHub([listing(era, url) for era, url in urls.items()])))
    settings = {"MCP_HUB_URL": hub, "MCP_HUB_TOKENS": f"ada:{TOKENS['ada']}", "MCP_HUB_RATE_LIMIT": 10**9}
    product = stack.enter_context(Product(folder, **SETTINGS, **settings)).until_indexed()

    fastmcp = fastmcp_python()
    rivals = [
        (f"{FASTMCP}, as shipped", fastmcp, "fastmcp_as_shipped", calls // 10),
        (TUNED[0], fastmcp, "fastmcp_shared_tls", calls // 4),
        (TUNED[1], fastmcp, "fastmcp_one_client", calls),
        ("Pooled SDK client", sys.executable, "pooled_sdk_client", calls),
    ]
    contenders = []
    for server_id, (era, url) in enumerate(urls.items(), 1):
        target = Target(product.port, token=TOKENS["ada"])
        contenders.append(Contender(OURS, era, product.process.pid, target, calls, server_id))
        for name, python, kind, count in rivals:
            port = free_port()
            started = stack.enter_context(process([python, RIVALS, kind, port, url, ERAS[era][1]]))
            eventually(lambda port=port: is_listening(port))
            contenders.append(Contender(name, era, started.pid, Target(port), count))
    return contenders


async def call(client: Client, contender: Contender, ticket: int) -> None:
    tool, arguments = "look", {"user": "ada", "ticket": str(ticket)}
    if contender.server_id:
        tool, arguments = (
            "call_read_only_tool",
            {"server_id": contender.server_id, "tool": tool, "arguments": arguments},
        )
    result = await client.call(tool, arguments)
    assert result["content"][-1]["text"].split()[1:] == ["ada", str(ticket)], result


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
) -> dict[tuple[str, str], list[float]]:
    results = defaultdict(list)
    for number in range(rounds + 1):
        for contender in contenders:
            async with asyncio.timeout(300):
                cpu = await cpu_per_call(contender, concurrency)
            if number > 0:  # the first round warms up
                results[contender.era, contender.name].append(cpu * 1000)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--calls", type=int, default=400, help="per round; fewer for the slow proxies")
    parser.add_argument("--concurrency", type=int, default=8)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        contenders = start_contenders(stack, folder, options.calls)
        results = uvloop.run(measure(contenders, options.rounds, options.concurrency))

    medians = {key: statistics.median(rounds) for key, rounds in results.items()}
    print("| Revision | Proxy | CPU ms per call (range) |\n|---|---|--:|")
    for (era, name), rounds in results.items():
        print(f"| {era} | {name} | {medians[era, name]:.2f} ({min(rounds):.2f}-{max(rounds):.2f}) |")
    shares = {era: medians[era, OURS] / min(medians[era, name] for name in TUNED) for era in ERAS}
    print("\nOurs as a share of FastMCP's best:", ", ".join(f"{era} {it:.2f}" for era, it in shares.items()))
    print(machine())
    if max(shares.values()) > 1:
        sys.exit(1)


if __name__ == "__main__":
    main()
