import pytest

from tests.workstation.support import TOKEN, Machine, company, listing, remote_entry


def _listings(remote):
    """Tests that change a listing each have one of their own, from 6 on."""
    notes = {"command": "recording-server", "args": ["notes"], "env": {"API_KEY": "${API_KEY}"}}
    bearer = {"Authorization": "Bearer ${TOKEN}"}
    return [
        listing("notes", notes),
        listing("wiki", remote_entry(f"{remote}/wiki/mcp", headers=bearer)),
        listing("clock", remote_entry(f"{remote}/clock/mcp"), announcement="Down on Friday."),
        listing("maps", notes | {"args": ["maps"]}),
        listing("broken", {"command": "no-such-program", "args": ["--flag"]}),
        *(
            listing(name, remote_entry(f"{remote}/{name}/mcp", headers=bearer))
            for name in ("edited", "moving", "rejected", "deleted", "restless")
        ),
        listing("reports", remote_entry(f"{remote}/reports/mcp?team=<your team>")),
        listing("blocked", remote_entry(f"{remote}/blocked/mcp")),
        listing("atlas", remote_entry("https://atlas.example/mcp")),
        listing("scripted", {"command": "python", "args": ["server.py"]}),
    ]


@pytest.fixture(scope="session")
def acme(tmp_path_factory):
    with company(tmp_path_factory.mktemp("deployment"), _listings) as running:
        yield running


@pytest.fixture
def machine(acme, tmp_path):
    return Machine(tmp_path, MCP_HUB_SERVER_URL=acme.deployment.url, MCP_HUB_TOKEN=TOKEN)
