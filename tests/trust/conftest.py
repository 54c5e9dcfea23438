"""A test that takes `place` runs once on SQLite and once on PostgreSQL."""

import pytest

from mock_hub import MockHub, running
from tests.memory.support import Place, postgres_server


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def database(request):
    if request.param == "sqlite":
        yield None
        return
    with postgres_server() as server:
        yield server


@pytest.fixture
def place(database, tmp_path):
    place = Place(tmp_path, database)
    place.file = tmp_path / "catalog" / "mcp-hub-catalog.sqlite3"
    return place


@pytest.fixture
def hub():
    """Servers 1 to 8 are remote, 9 is started by a command, and 10 waits for the Hub's approval."""
    remote = [
        {
            "name": f"Server {n}",
            "protocol": "http",
            "server_url": f"https://server-{n}.example.com/mcp",
            "tools": [{"name": "read"}, {"name": "search"}],
        }
        for n in range(1, 9)
    ]
    local = {"name": "Local", "server_url": "npx -y local-example@1.0.0"}
    mock = MockHub(
        [*remote, local, {"name": "Draft", "status": "pending", "server_url": "uvx draft-example"}]
    )
    with running(mock) as mock.url:
        yield mock
