"""How many catalog entries get a config that parses, passes the checker and holds no secret.

    python benchmarks/install_coverage.py --catalog catalog.json --registry sample.json

Public data has had its secrets removed, so a made-up one is then planted under the name of every
variable and header that the Hub-shaped entries use. Exits with 1 if a snippet has a fault that
its config does not report.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, get_args

from mcp_hub_mcp.catalog.sources.hub import launches as hub_launches
from mcp_hub_mcp.catalog.sources.registry import launches as registry_launches
from mcp_hub_mcp.install import CLIENTS, NoConfigError, System, chosen_launch, entry_name, render
from mcp_hub_mcp.install.checker import ListingIndex, check
from mcp_hub_mcp.trust.model import Server

PLANTED = "hunter22"  # no issuer's format, and too short to look random


class Fault(NamedTuple):
    text: str
    is_noted: bool = False  # it is in the listing's own command, and the install config says so


def hub_server(record: dict[str, Any]) -> tuple[Server, frozenset[str]]:
    reading = hub_launches.read_launches(record, record["name"])
    return Server("hub", record["name"], record["id"], launches=reading.launches), reading.secrets


def faults(server: Server, secrets: frozenset[str]) -> Iterator[Fault]:
    listings = ListingIndex([server])
    for client, system in product(CLIENTS.values(), get_args(System)):
        config = render({entry_name(server, client): chosen_launch(server, client)}, client, system)
        yield from (Fault(f"{client.id}: holds a secret") for secret in secrets if secret in config.snippet)
        for problem in check(config.snippet, client, listings, system).problems:
            is_a_blank = problem.message.code.startswith("check.not_filled_in")  # the user's to fill
            if not is_a_blank:
                yield Fault(f"{client.id} on {system}: {problem.message}", problem.message in config.notes)


def measure(title: str, servers: list[tuple[Server, frozenset[str]]], seconds: float) -> int:
    reasons: Counter[str] = Counter()
    faulty = 0
    for server, secrets in servers:
        try:
            found = list(faults(server, secrets))
        except NoConfigError as error:
            reasons[str(error)] += 1
            continue
        if ours := [fault for fault in found if not fault.is_noted]:
            faulty += 1
            print(f"  FAULTY {server.name}: {ours[0].text}")
        elif found:
            reasons[f"The listed command is faulty, and a note says so. {found[0].text}"] += 1
    good = len(servers) - reasons.total() - faulty
    print(
        f"{title}: {good} of {len(servers)} ({good / len(servers):.1%}) have a sound snippet for every "
        f"client and system; {faulty} faulty; read in {1000 * seconds / len(servers):.2f} ms of CPU each"
    )
    for reason, count in reasons.most_common():
        print(f"  {count} without: {reason}")
    return faulty


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--catalog", type=Path, required=True, help="a JSON list of Hub records")
    parser.add_argument("--registry", type=Path, required=True, help="server.json files under `server_json`")
    options = parser.parse_args()
    records = json.loads(options.catalog.read_text(encoding="utf-8"))
    sample = json.loads(options.registry.read_text(encoding="utf-8"))
    files = [row["server"] for row in sample["server_json"] + sample["list_response"]["servers"]]

    start = time.process_time()
    hub = list(map(hub_server, records))
    middle = time.process_time()
    public = [
        Server("registry", it["name"], launches=registry_launches.read_launches(it), has_registry_name=True)
        for it in files
    ]
    end = time.process_time()
    faulty = measure("Hub-shaped", hub, middle - start)
    faulty += measure("Registry", [(server, frozenset()) for server in public], end - middle)

    keys = [
        (key, PLANTED in repr(hub_server(record | {"config": {"command": "npx", "env": {key: PLANTED}}})[0]))
        for record in records
        for key in variables(record["config"])
    ]
    kept = Counter(key.rpartition("_")[2] for key, is_kept in keys if is_kept)
    print(f"Planted: {len(keys) - kept.total()} of {len(keys)} values hidden; the others' names end in")
    print("  " + ", ".join(f"{ending} ({count})" for ending, count in kept.most_common()))
    return int(faulty > 0)


def variables(node: Any) -> Iterator[str]:
    for key, value in node.items() if isinstance(node, dict) else ():
        yield from (value or ()) if key in ("env", "headers") else variables(value)


if __name__ == "__main__":
    raise SystemExit(main())
