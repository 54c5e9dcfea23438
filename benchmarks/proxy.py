"""Server CPU, latency and Hub requests per warm get_mcp_server_details call: ours against two other proxies.

All run against one mock Hub, and take turns within each round so that noise falls on all alike.
Exits with 1 if a warm call of ours costs over a third of FastMCP's CPU on any transport.
"""

import argparse
import asyncio
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import httpx
import platformdirs
import uvloop

from benchmarks.load import TRANSPORTS, Client, Target, cpu_seconds, machine, percentile
from tests.support.product import Product, eventually, free_port, hub_state, is_listening, process

FASTMCP_VERSION = "4.2.10"
RIVALS = Path(__file__).with_name("proxy_rivals.py")
WARM = "mcp-hub-mcp, warm"  # asks for one server again and again
FASTMCP = f"FastMCP {FASTMCP_VERSION}"
SAMPLE_ID = 2  # the server that is asked for


@dataclass(frozen=True)
class Contender:
    """A running server, and how it is called."""

    name: str
    transport: str
    pid: int
    port: int
    calls: int  # per round
    ids: Iterator[int]  # of the servers to ask for


@dataclass(frozen=True)
class Round:
    """What one contender's turn measured."""

    cpu: float  # seconds per call
    hub_requests: int
    latencies: list[float]
    reply_bytes: int


Results = dict[tuple[str, str], list[Round]]  # by the contender's name and transport


def fastmcp_python() -> Path:
    """Installs FastMCP in an environment of its own, on the same SDK and web server as ours."""
    pins = [f"fastmcp=={FASTMCP_VERSION}"]
    pins += [f"{name}=={version(name)}" for name in ("mcp", "starlette", "uvicorn", "uvloop", "httptools")]
    folder = platformdirs.user_cache_path("mcp-hub-mcp-tests") / f"fastmcp-{FASTMCP_VERSION}"
    uv = [sys.executable, "-m", "uv", "--quiet"]
    subprocess.run([*uv, "venv", "--allow-existing", "--python", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, *pins], check=True)
    return folder / "bin/python"


def start_hub(stack: ExitStack, folder: Path) -> str:
    """Starts a mock Hub with the recorded data."""
    state, port = hub_state(), free_port()
    (folder / "hub.json").write_text(json.dumps(state), encoding="utf-8")
    command = [sys.executable, "-m", "mock_hub", "--port", port, "--data", folder / "hub.json"]
    stack.enter_context(process(command, stdout=subprocess.DEVNULL))
    eventually(lambda: is_listening(port))
    return f"http://127.0.0.1:{port}"


def start_rival(stack: ExitStack, hub: str, python: Path | str, kind: str, endpoint: str) -> tuple[int, int]:
    """Its process id and port."""
    port = free_port()
    started = stack.enter_context(process([python, RIVALS, kind, endpoint, port, hub]))
    eventually(lambda: is_listening(port))
    return started.pid, port


def start_contenders(stack: ExitStack, folder: Path, hub: str, calls: int) -> list[Contender]:
    # The rate limiter stays on, so that its cost counts.
    product = stack.enter_context(Product(folder, MCP_HUB_URL=hub, MCP_HUB_RATE_LIMIT=10**9)).until_indexed()
    ours = (product.process.pid, product.port)
    same_id = itertools.repeat(SAMPLE_ID)
    contenders = [Contender(WARM, transport, *ours, 4 * calls, same_id) for transport in TRANSPORTS]

    rivals = [(FASTMCP, fastmcp_python(), "fastmcp"), ("Plain SDK proxy", sys.executable, "plain")]
    for name, python, kind in rivals:
        sse, mcp = (start_rival(stack, hub, python, kind, endpoint) for endpoint in ("sse", "mcp"))
        for transport in TRANSPORTS:
            server = sse if transport == "sse" else mcp
            contenders.append(Contender(name, transport, *server, calls, same_id))

    floor = start_rival(stack, hub, sys.executable, "floor", "mcp")
    return [*contenders, Contender("Bare Starlette", "2025-11-25", *floor, 4 * calls, same_id)]


async def run_round(contender: Contender, hub: httpx.AsyncClient, concurrency: int) -> Round:
    clients = [Client(Target(contender.port), contender.transport) for _ in range(concurrency)]
    ids = itertools.islice(contender.ids, contender.calls)
    latencies = []

    async def work(client: Client) -> None:
        for server_id in ids:
            started = time.perf_counter()
            result = await client.call("get_mcp_server_details", {"server_id": server_id})
            latencies.append(time.perf_counter() - started)
            assert not result.get("isError"), result
            text = result["content"][0]["text"]
            assert f"(id {server_id})" in text or json.loads(text)["id"] == server_id, result

    for client in clients:  # connecting is not measured
        first = await client.call("get_mcp_server_details", {"server_id": SAMPLE_ID})
    await hub.delete("/_mock/requests")
    before = cpu_seconds(contender.pid)
    await asyncio.gather(*map(work, clients))
    cpu = (cpu_seconds(contender.pid) - before) / contender.calls
    for client in clients:
        client.abort()
    size = len(json.dumps(first, ensure_ascii=False, separators=(",", ":")).encode())
    return Round(cpu, (await hub.get("/_mock/requests")).json()["total"], latencies, size)


async def measure(contenders: list[Contender], hub_url: str, rounds: int, concurrency: int) -> Results:
    results: Results = defaultdict(list)
    in_turn = sorted(contenders, key=lambda contender: list(TRANSPORTS).index(contender.transport))
    async with httpx.AsyncClient(base_url=hub_url, trust_env=False) as hub:
        for number in range(rounds + 1):
            for contender in in_turn:
                async with asyncio.timeout(300):
                    result = await run_round(contender, hub, concurrency)
                if number > 0:  # the first round warms up
                    results[contender.name, contender.transport].append(result)
    return results


def median_cpu(rounds: list[Round]) -> float:
    return statistics.median(turn.cpu for turn in rounds)


def cpu_shares(results: Results, name: str) -> dict[str, float]:
    """A contender's CPU per call as a share of FastMCP's, for each transport."""
    return {
        label: median_cpu(results[name, transport]) / median_cpu(results[FASTMCP, transport])
        for transport, label in TRANSPORTS.items()
    }


def report(results: Results, ours: str) -> None:
    print(
        "| Transport | Server | CPU µs per call (range) | p50 ms | p99 ms | Hub requests / calls | Result bytes |"
    )
    print("|---|---|--:|--:|--:|--:|--:|")
    for (name, transport), rounds in results.items():
        latencies = [latency for turn in rounds for latency in turn.latencies]
        microseconds = [turn.cpu * 1e6 for turn in rounds]
        hub_requests = sum(turn.hub_requests for turn in rounds)
        print(
            f"| {TRANSPORTS[transport]} | {name} "
            f"| {median_cpu(rounds) * 1e6:,.0f} ({min(microseconds):,.0f}-{max(microseconds):,.0f}) "
            f"| {percentile(latencies, 0.5) * 1e3:.1f} | {percentile(latencies, 0.99) * 1e3:.1f} "
            f"| {hub_requests:,} / {len(latencies):,} | {rounds[0].reply_bytes:,} |"
        )
    shares = ", ".join(f"{label} {share:.2f}" for label, share in cpu_shares(results, ours).items())
    print(f"\nOur CPU as a share of FastMCP's: {shares}")
    print(machine())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument(
        "--calls", type=int, default=500, help="per round; four times as many for the fast servers"
    )
    parser.add_argument("--concurrency", type=int, default=8)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        hub = start_hub(stack, folder)
        contenders = start_contenders(stack, folder, hub, options.calls)
        results = uvloop.run(measure(contenders, hub, options.rounds, options.concurrency))
    report(results, WARM)
    if max(cpu_shares(results, WARM).values()) > 1 / 3:
        sys.exit(1)


if __name__ == "__main__":
    main()
