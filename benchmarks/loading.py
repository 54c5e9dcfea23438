"""The CPU time of loading a catalog of real records, and of the requests and commands that stand on it.

    python -m benchmarks.loading --data FOLDER [--baseline CHECKOUT] [--sizes 1097 3000 10000] [--rounds 3]

Each figure is the user and system time of a real process with no model, its start included where it is one that
starts. Given a baseline, it exits with 1 if a first load of 3,000 or more takes over half of that one's CPU, or a
restart over two thirds.
"""

import argparse
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import httpx

from benchmarks.load import cpu_seconds, machine
from benchmarks.real_hub import environment_of, hub_of, real_servers, server_of
from tests.support.product import ROOT, call_message

FIRST_LOAD, RESTART = "First load", "Restart"
TARGETS = {FIRST_LOAD: 1 / 2, RESTART: 2 / 3}
SMALLEST_WITH_TARGET = 3000
COMMANDS = (("allowlist", "--client", "claude-code"), ("approve", "7"))
NEVER_DUE = 86_400

http = httpx.Client(trust_env=False, timeout=600, headers={"accept": "application/json, text/event-stream"})


def measured(checkout: Path, folder: Path, hub: str) -> Iterator[tuple[str, float]]:
    """Each step with its seconds of CPU."""
    settings = {"MCP_HUB_URL": hub, "MCP_HUB_SERVE_REGISTRY": "true", "MCP_HUB_REFRESH_SECONDS": NEVER_DUE}
    with server_of(checkout, folder, **settings) as (pid, _):
        yield FIRST_LOAD, cpu_seconds(pid)
    with server_of(checkout, folder, **settings) as (pid, port):
        yield RESTART, (before := cpu_seconds(pid))
        http.get(f"http://127.0.0.1:{port}/v0.1/servers").raise_for_status()
        yield "The first page of `/v0.1/servers`", cpu_seconds(pid) - before

    for command in COMMANDS:
        before, env = children_cpu(), environment_of(checkout, folder, **settings)
        program = [sys.executable, "-m", "mcp_hub_mcp", *command]
        subprocess.run(
            program, env=env, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True
        )
        yield f"`{' '.join(command)}`", children_cpu() - before

    # The Hub holds back its list until the server has started, so that the refresh is measured alone.
    http.put(f"{hub}/_mock/faults", json=[{"path": "/mcp-servers/$", "delay": NEVER_DUE}]).raise_for_status()
    with server_of(checkout, folder, **settings | {"MCP_HUB_REFRESH_SECONDS": 1}) as (pid, port):
        for step in ("The first refresh after a restart", "A later refresh"):
            time.sleep(2)
            before, asked_at = cpu_seconds(pid), time.monotonic()
            http.delete(f"{hub}/_mock/faults")
            http.post(f"http://127.0.0.1:{port}/mcp", json=call_message("list_mcp_servers", limit=1))
            while snapshot_age(port) > time.monotonic() - asked_at + 0.5:  # the age is rounded
                time.sleep(0.25)
            yield step, cpu_seconds(pid) - before


def medians(checkouts: list[Path], folder: Path, hub: str, rounds: int) -> list[dict[str, float]]:
    """For each checkout, the seconds of each step. They take turns, so that noise falls on all alike."""
    runs = [
        [dict(measured(checkout, folder / f"{round_}-{n}", hub)) for n, checkout in enumerate(checkouts)]
        for round_ in range(rounds)
    ]
    return [
        {step: statistics.median(run[step] for run in its_runs) for step in its_runs[0]}
        for its_runs in zip(*runs, strict=True)
    ]


def snapshot_age(port: int) -> float:
    return float(http.get(f"http://127.0.0.1:{port}/ready").json()["sources"]["hub"]["age_seconds"])


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help="the folder of catalog.json")
    parser.add_argument("--baseline", type=Path, help="a checkout of another version, to measure too")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1097, 3000, 10_000])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    checkouts = [ROOT, options.baseline.resolve()] if options.baseline else [ROOT]
    print("| Servers | What | CPU s | Baseline | Share |\n|--:|---|--:|--:|--:|")
    has_missed = False
    for size in options.sizes:
        with (
            tempfile.TemporaryDirectory() as name,
            hub_of(real_servers(options.data, size), Path(name)) as hub,
        ):
            ours, *others = medians(checkouts, Path(name), hub, options.rounds)
        theirs = others[0] if others else {}
        for step, seconds in ours.items():
            compared = f"{theirs[step]:.2f} | {seconds / theirs[step]:.2f}" if theirs else " | "
            print(f"| {size:,} | {step} | {seconds:.2f} | {compared} |", flush=True)
        if theirs and size >= SMALLEST_WITH_TARGET:
            has_missed |= any(ours[step] > share * theirs[step] for step, share in TARGETS.items())
    print(machine())
    sys.exit(has_missed)


if __name__ == "__main__":
    main()
