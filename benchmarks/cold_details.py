"""The wait and the server CPU for the details of a server that nobody has asked for, beside FastMCP's proxy.

    python -m benchmarks.cold_details --data FOLDER [--baseline CHECKOUT]

The records are those of catalog.json, and the Hub takes 30 ms for every request. Each contender is asked for the
same servers, none twice. Exits with 1 if one caller waits longer than at FastMCP, or costs more CPU.
"""

import argparse
import itertools
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import httpx
import uvloop

from benchmarks.load import TRANSPORTS, percentile
from benchmarks.proxy import (
    FASTMCP,
    SAMPLE_ID,
    Contender,
    Round,
    cpu_shares,
    fastmcp_python,
    measure,
    report,
    start_rival,
)
from benchmarks.real_hub import hub_of, real_servers, server_of
from tests.support.product import ROOT

OURS = "mcp-hub-mcp"
HUB_SECONDS = 0.03
CALLERS = (1, 8)


def median_wait(rounds: list[Round]) -> float:
    return percentile([latency for turn in rounds for latency in turn.latencies], 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of catalog.json")
    parser.add_argument("--baseline", type=Path, help="a checkout of another version, to measure too")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--calls", type=int, default=60, help="per round")
    options = parser.parse_args()
    calls_per_transport = options.calls * (options.rounds + 1) * len(CALLERS)
    first_ids = dict(zip(TRANSPORTS, itertools.count(SAMPLE_ID + 1, calls_per_transport), strict=False))
    checkouts = {OURS: ROOT} | ({"Baseline": options.baseline.resolve()} if options.baseline else {})

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = real_servers(options.data, SAMPLE_ID + calls_per_transport * len(TRANSPORTS))
        hub = stack.enter_context(hub_of(servers, folder))
        running = {}  # process ids and ports, by name and transport
        for name, checkout in checkouts.items():
            server = server_of(checkout, folder / name, MCP_HUB_URL=hub, MCP_HUB_RATE_LIMIT=10**9)
            running[name] = dict.fromkeys(TRANSPORTS, stack.enter_context(server))
        python = fastmcp_python()
        sse, mcp = (start_rival(stack, hub, python, "fastmcp", endpoint) for endpoint in ("sse", "mcp"))
        running[FASTMCP] = dict.fromkeys(TRANSPORTS, mcp) | {"sse": sse}
        contenders = [
            Contender(name, transport, *server, options.calls, itertools.count(first_ids[transport]))
            for name, by_transport in running.items()
            for transport, server in by_transport.items()
        ]
        httpx.put(f"{hub}/_mock/faults", json=[{"delay": HUB_SECONDS}], trust_env=False).raise_for_status()
        results = {count: uvloop.run(measure(contenders, hub, options.rounds, count)) for count in CALLERS}

    for count, result in results.items():
        print(f"\n{count} at a time\n")
        report(result, OURS)
    alone = results[1]
    waits_longer = any(median_wait(alone[OURS, it]) > median_wait(alone[FASTMCP, it]) for it in TRANSPORTS)
    if waits_longer or max(cpu_shares(alone, OURS).values()) > 1:
        sys.exit(1)


if __name__ == "__main__":
    main()
