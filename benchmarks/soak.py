"""Mixed calls through the shipped nginx file and two replicas, while the Hub fails and a replica restarts.

Every answer is checked and every failed call is printed. Exits with 1 on a wrong answer or a hang.
"""

import argparse
import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import httpx
import uvloop

from benchmarks.load import TRANSPORTS, CallFailedError, Client, Json, Target, machine, percentile
from tests.support.cluster import TOKENS, Cluster, cluster
from tests.support.product import ROOT, eventually, free_port, hub_state, is_listening, process

HANG_SECONDS = 30
DETAILS = "get_mcp_server_details"
UNKNOWN_ID = 9999
SERVERS = {server["id"]: server for server in hub_state()["servers"]}
FAVORITES = Counter(favorite["mcp_server_id"] for favorite in hub_state()["favorites"])
OTHER_CALLS = [
    *(("search_mcp_servers", {"query": it}) for it in ("jira issues", "postgres", "위키", "search logs")),
    *(("list_mcp_servers", {"sort": it, "limit": 10}) for it in ("favorites", "created_at", "name")),
    *(("get_install_config", {"server_id": it, "client": "roo", "os": "linux"}) for it in (1, 2, 3)),
    ("get_catalog_overview", {}),
]
CALLS = [*((DETAILS, {"server_id": it}) for it in (*SERVERS, UNKNOWN_ID)), *OTHER_CALLS * 3]


class Hub:
    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._port = stack, free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self.start()

    def start(self) -> None:
        data = ROOT / "tests/data/hub/state.json"
        command = [sys.executable, "-m", "mock_hub", "--port", self._port, "--data", data]
        self._process = self._stack.enter_context(process(command, stdout=subprocess.DEVNULL))
        eventually(lambda: is_listening(self._port))

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def suffer(self, *faults: Json) -> None:
        if self._process.poll() is not None:
            self.start()
        httpx.put(f"{self.url}/_mock/faults", json=faults, trust_env=False).raise_for_status()


def phases(hub: Hub, site: Cluster) -> dict[str, Callable[[], None]]:
    return {
        "Healthy": hub.suffer,
        "Hub killed": hub.kill,
        "Hub back": hub.suffer,
        "Hub stalled": lambda: hub.suffer({"delay": 600}),
        "Hub sends half its JSON": lambda: hub.suffer({"body": "half"}),
        "Hub sends HTML, a replica restarts": lambda: (hub.suffer({"body": "html"}), site.restart(0)),
        "Hub drops connections": lambda: hub.suffer({"body": "drop"}),
        "Healthy again": hub.suffer,
    }


def facts(result: Json) -> Json:
    return {key: value for key, value in result["structuredContent"].items() if key != "notices"}


def judge(tool: str, arguments: Json, result: Json, healthy: dict[str, Json]) -> tuple[str, str]:
    """Details are held against the Hub's data, and other answers against those given while it was healthy."""
    text, server = result["content"][0]["text"], SERVERS.get(arguments.get("server_id"))
    if result.get("isError"):
        if "was not found" in text:
            return ("wrong", text) if server else ("right", "")
        return "failed", f"{tool} {arguments}: {text}"
    got = facts(result)
    if tool != DETAILS:
        is_right = got == healthy[json.dumps([tool, arguments])]
    elif server is None:
        is_right = False
    elif server["status"] != "approved":
        is_right = got == {"outcome": "unapproved", "id": server["id"], "status": server["status"]}
    else:
        tools = sum(it["name"] != "example_tool" for it in server["tools"])  # the Hub's stand-in for none
        expected = (server["id"], server["name"], FAVORITES[server["id"]], tools)
        is_right = (got["id"], got["name"], got.get("favorites_count"), got["tools_total"]) == expected
    if not is_right:
        return "wrong", f"{tool} {arguments}: {got}"
    return "stale" if "may be stale" in text else "right", ""


async def soak(hub: Hub, site: Cluster, calls: int, concurrency: int) -> bool:
    target, draw = Target(site.port, site.certificate.trust, TOKENS["ada"]), random.Random(0)
    clients = [(Client(target, it), it) for it in list(TRANSPORTS) * (concurrency // len(TRANSPORTS))]
    healthy = {json.dumps(call): facts(await clients[0][0].call(*call)) for call in OTHER_CALLS}
    problems: Counter[tuple[str, ...]] = Counter()

    async def work(client: Client, transport: str) -> None:
        # A phase lasts for its share of the calls, and until its event is over.
        while next(share, None) is not None or not event.done():
            (tool, arguments), started = draw.choice(CALLS), time.monotonic()
            try:
                async with asyncio.timeout(HANG_SECONDS):
                    verdict, why = judge(tool, arguments, await client.call(tool, arguments), healthy)
            except (CallFailedError, OSError) as error:
                verdict = "hung" if isinstance(error, TimeoutError) else "failed"
                why = f"{TRANSPORTS[transport]}: {error!r}"
                client.abort()
            latencies.append(time.monotonic() - started)
            verdicts[verdict] += 1
            if why:
                problems[phase, verdict, why] += 1

    print(
        "| Phase | Calls | Right | Right, marked stale | Failed | Wrong | Hung | p50 ms | p99 ms | Slowest s |"
    )
    print("|---|" + "--:|" * 9)
    for phase, begin in (plan := phases(hub, site)).items():
        share, verdicts, latencies = iter(range(-(-calls // len(plan)))), Counter(), []
        event = asyncio.create_task(asyncio.to_thread(begin))
        await asyncio.gather(event, *(work(*client) for client in clients))
        counts = " | ".join(f"{verdicts[it]:,}" for it in ("right", "stale", "failed", "wrong", "hung"))
        times = " | ".join(f"{percentile(latencies, it) * 1e3:,.0f}" for it in (0.5, 0.99))
        print(f"| {phase} | {len(latencies):,} | {counts} | {times} | {max(latencies):.1f} |", flush=True)
    for client, _ in clients:
        client.abort()
    print()
    for (phase, verdict, why), count in problems.items():
        print(f"- {phase}, {count} {verdict}: {why}")
    return all(verdict == "failed" for _, verdict, _ in problems)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=50_000)
    parser.add_argument("--concurrency", type=int, default=48)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder, hub = Path(stack.enter_context(tempfile.TemporaryDirectory())), Hub(stack)
        # Caches that last 1 s, or the Hub's faults would pass unnoticed.
        settings = {"MCP_HUB_URL": hub.url, "MCP_HUB_REFRESH_SECONDS": 1, "MCP_HUB_RATE_LIMIT": 10**9}
        site = stack.enter_context(cluster(folder, **settings))
        for replica in site.replicas:
            replica.until_indexed()
        holds = uvloop.run(soak(hub, site, options.calls, options.concurrency))
    print(machine())
    sys.exit(not holds)


if __name__ == "__main__":
    main()
