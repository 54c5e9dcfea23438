"""What 200 access rules and the audit trail add to a call, and how long a page of a million audit entries takes.

Two servers differ only in those two, and take turns within each round. Exits with 1 if a call costs over a tenth
more, if one at a server's own URL costs more than a forwarded one, or if a page takes a second.
"""

import argparse
import asyncio
import random
import sqlite3
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import uvloop

from benchmarks.gateway import start_upstream
from benchmarks.load import Client, Target, cpu_seconds, machine
from mock_hub import MockHub, running
from tests.gateway.support import SETTINGS, TOKENS, listing
from tests.support.product import Product
from tests.support.wire import bearer

ERA = "2025-11-25"
SERVERS, RULES, ENTRIES = 100, 200, 1_000_000
ARGUMENTS = {"user": "ada", "ticket": "1"}
FORWARDED, OWN_URL, SEARCH = "A forwarded call", "A call at the server's own URL", "A search"
PAGES = [
    "",
    "user=token:user7",
    "user=nobody",
    "server=42",
    "event=block",
    "since=1h",
    "since=60d&user=user7&server=42",
]


def rules() -> str:
    """Ten are for every server, and ten more for the one that is called."""
    lines = ['default = "deny"', "[groups]", 'staff = ["token:ada"]']
    for number in range(RULES):
        servers = '"*"' if number < 10 else 1 if number < 20 else 2 + number % (SERVERS - 1)
        tools = '"*"' if number == 0 or number % 2 else f'"delete_{number}_*", "set_{number}"'
        subjects = (
            'deny = ["group:contractors"]'
            if number % 3 == 1
            else f'allow = ["group:staff", "group:g{number}"]'
        )
        lines += ["[[rule]]", f"servers = [{servers}]", f"tools = [{tools}]", subjects]
    return "\n".join(lines)


async def cpu_per_call(product: Product, what: str, calls: int) -> float:
    target = Target(product.port, token=TOKENS["ada"], path="/mcp/servers/1" if what == OWN_URL else "/mcp")
    clients, numbers = [Client(target, ERA) for _ in range(8)], iter(range(calls))

    def request(number: int) -> tuple[str, dict[str, Any]]:
        if what == SEARCH:
            return "search_mcp_servers", {"query": f"tickets of team {number}"}
        forwarded = {"server_id": 1, "tool": "look", "arguments": ARGUMENTS}
        return ("look", ARGUMENTS) if what == OWN_URL else ("call_read_only_tool", forwarded)

    async def work(client: Client) -> None:
        for number in numbers:
            assert not (result := await client.call(*request(number)))["isError"], result

    before = cpu_seconds(product.process.pid)
    await asyncio.gather(*map(work, clients))
    await asyncio.sleep(1.2)  # for the last entries to be saved
    for client in clients:
        client.abort()
    return (cpu_seconds(product.process.pid) - before) / calls


def page_seconds(product: Product) -> dict[str, float]:
    chance, now = random.Random(1), time.time()
    with (
        closing(sqlite3.connect(next(product.folder.rglob("mcp-hub-catalog.sqlite3")), timeout=60)) as store,
        store,
    ):
        store.execute("DELETE FROM catalog_audit")
        store.executemany(
            """INSERT INTO catalog_audit (happened_at, event, actor, actor_name, server, tool, outcome, detail)
               VALUES (?, 'call', ?, '', ?, 'look', 'ok', '{"server_name": "Tickets", "sent": true}')""",
            (
                (
                    now - 7 * (ENTRIES - n),
                    f"token:user{chance.randrange(500)}",
                    str(chance.randint(1, SERVERS)),
                )
                for n in range(ENTRIES)
            ),
        )
    seconds = {}
    for query in PAGES:
        started = time.perf_counter()
        product.get(f"/admin/audit?{query}", headers=bearer(TOKENS["ada"])).raise_for_status()
        seconds[query] = time.perf_counter() - started
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--calls", type=int, default=800, help="per round, and a quarter as many searches")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder, url = (
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            start_upstream(stack, "streamed"),
        )
        (folder / "access.toml").write_text(rules(), encoding="utf-8")
        listings = [
            listing(f"tickets-{n}", url, description=f"The tickets of team {n}.") for n in range(SERVERS)
        ]
        settings = SETTINGS | {
            "MCP_HUB_URL": stack.enter_context(running(MockHub(listings))),
            "MCP_HUB_TOKENS": f"ada:{TOKENS['ada']}",
            "MCP_HUB_ADMINS": "token:ada",
            "MCP_HUB_RATE_LIMIT": 10**9,
        }
        plain = stack.enter_context(Product(folder / "plain", **settings, MCP_HUB_AUDIT_DAYS="0"))
        governed = stack.enter_context(
            Product(folder / "governed", **settings, MCP_HUB_ACCESS_FILE=folder / "access.toml")
        )
        for product in (plain, governed):
            product.until_indexed()
        time.sleep(0.12 * SERVERS)  # for the first round of verification
        results = defaultdict(list)
        for number in range(options.rounds + 1):
            for what in (FORWARDED, OWN_URL, SEARCH):
                for product in (plain, governed):
                    cpu = uvloop.run(
                        cpu_per_call(product, what, options.calls // (4 if what == SEARCH else 1))
                    )
                    if number > 0:  # the first round warms up
                        results[what, product].append(cpu * 1000)
        pages = page_seconds(governed)

    cpu = {key: statistics.median(rounds) for key, rounds in results.items()}
    ratios = {what: cpu[what, governed] / cpu[what, plain] for what in (FORWARDED, OWN_URL, SEARCH)}
    print("| CPU ms | Without | With rules and the trail | Ratio |\n|---|--:|--:|--:|")
    for what, ratio in ratios.items():
        print(f"| {what} | {cpu[what, plain]:.2f} | {cpu[what, governed]:.2f} | {ratio:.2f} |")
    print("\n| /admin/audit? | ms |\n|---|--:|")
    for query, seconds in pages.items():
        print(f"| {query} | {seconds * 1000:.0f} |")
    print(f"\n{machine()}")
    if (
        max(ratios.values()) > 1.1
        or cpu[OWN_URL, governed] > cpu[FORWARDED, governed]
        or max(pages.values()) >= 1
    ):
        sys.exit(1)


if __name__ == "__main__":
    main()
