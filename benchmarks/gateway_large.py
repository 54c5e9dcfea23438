"""Eight large results at once: the gateway's peak memory, and how long another user's small calls take meanwhile.

Exits with 1 if the memory passes 500 MB, or a small call takes a second.
"""

import asyncio
import re
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import uvloop

from benchmarks.gateway import start_upstream
from benchmarks.gateway_upstream import LARGE_RESULTS
from benchmarks.load import Client, Target, machine
from mock_hub import MockHub, running
from tests.gateway.support import SETTINGS, TOKENS, listing
from tests.support.product import Product

AT_ONCE = 8
MAX_MB, MAX_SECONDS = 500, 1
REVISION = "2025-11-25"
# The large results come from four servers, of which two answer in JSON and two on streams. The last is the other's.
KINDS = ("json", "streamed", "json", "streamed", "json")


def peak_mb(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text(encoding="utf-8")
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 // 10**6


async def call(client: Client, server_id: int, tool: str) -> None:
    wanted = {"server_id": server_id, "tool": tool, "arguments": {"user": "", "ticket": ""}}
    result = await client.call("call_read_only_tool", wanted)
    assert not result["isError"], result
    assert "could not be kept" not in result["content"][-1].get("text", ""), result["content"][-1]


async def measure(port: int, tool: str) -> tuple[float, float]:
    """The seconds that the large calls take together, and those of the slowest small call."""
    other = Client(Target(port, token=TOKENS["bob"]), REVISION)
    clients = [Client(Target(port, token=TOKENS["ada"]), REVISION) for _ in range(AT_ONCE)]
    await call(other, len(KINDS), "look")
    started, slowest = time.monotonic(), 0.0
    large = asyncio.gather(*(call(it, 1 + number % 4, tool) for number, it in enumerate(clients)))
    while not large.done():
        asked = time.monotonic()
        await call(other, len(KINDS), "look")
        slowest = max(slowest, time.monotonic() - asked)
        await asyncio.sleep(0.02)
    await large
    for client in (other, *clients):
        client.abort()
    return time.monotonic() - started, slowest


def main() -> None:
    has_failed = False
    print("| Each result | Peak MB | Slowest small call, s | All eight, s |\n|---|--:|--:|--:|")
    with ExitStack() as stack:
        listings = [listing(f"server-{n}", start_upstream(stack, kind)) for n, kind in enumerate(KINDS)]
        settings = SETTINGS | {
            "MCP_HUB_URL": stack.enter_context(running(MockHub(listings))),
            "MCP_HUB_TOKENS": ",".join(f"{name}:{token}" for name, token in TOKENS.items()),
            "MCP_HUB_RATE_LIMIT": 10**9,
        }
        for tool in sys.argv[1:] or LARGE_RESULTS:
            with tempfile.TemporaryDirectory() as folder, Product(Path(folder), **settings) as product:
                seconds, slowest = uvloop.run(measure(product.until_indexed().port, tool))
                peak = peak_mb(product.process.pid)
            print(f"| {tool} | {peak} | {slowest:.2f} | {seconds:.1f} |", flush=True)
            has_failed |= peak > MAX_MB or slowest > MAX_SECONDS
    print(f"\n{machine()}")
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
