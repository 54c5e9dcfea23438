"""`verify` against other people's servers, all on a network that has only loopback."""

import json
import sys

from tests.clients.network import loopback_only
from tests.clients.servers import SERVERS, running
from tests.support.product import COMMAND, ROOT, environment

HUB_PORT = 8000


def test_real_servers_are_verified_over_the_transport_that_works(tmp_path):
    listings = [
        {"name": name, "protocol": it.transport, "server_url": it.url} for name, it in SERVERS.items()
    ]
    listings[3]["tools"] = [{"name": "get_current_time"}, {"name": "set_time"}]
    listings += [
        {"name": "mislabelled", "protocol": "sse", "server_url": SERVERS["everything"].url},
        {"name": "playwright-sse", "protocol": "sse", "server_url": "http://localhost:3003/sse"},
        {"name": "time-sse", "protocol": "sse", "server_url": "http://localhost:3004/sse"},
    ]
    (tmp_path / "hub.json").write_text(json.dumps(listings), encoding="utf-8")
    hub = [sys.executable, "-m", "mock_hub", "--port", HUB_PORT, "--data", tmp_path / "hub.json"]
    env = environment(tmp_path, MCP_HUB_URL=f"http://127.0.0.1:{HUB_PORT}", MCP_HUB_CONNECT_HOSTS="127.0.0.1")

    with (
        loopback_only() as network,
        network.serving(hub, env=env, cwd=ROOT),
        running(network, tmp_path, *SERVERS),
    ):
        network.wait_for(HUB_PORT)
        report = json.loads(network.run([*COMMAND, "verify", "--json"], env=env, cwd=tmp_path))

    rows = {row["name"]: row for row in report["servers"]}
    assert {name: (row["state"], row["transport"]) for name, row in rows.items()} == {
        "everything": ("working", "streamable-http"),
        "everything-sse": ("working", "sse"),
        "playwright": ("working", "streamable-http"),
        "time": ("working", "streamable-http"),
        "mislabelled": ("working", "streamable-http"),
        "playwright-sse": ("working", "sse"),
        "time-sse": ("working", "sse"),
    }
    assert "echo" in rows["everything"]["tools"]
    assert "browser_navigate" in rows["playwright"]["tools"]
    assert rows["time"]["differences"] == [
        "Tools that its listing does not name: convert_time.",
        "Listed tools that it does not have: set_time.",
    ]
