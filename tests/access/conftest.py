import asyncio
from contextlib import ExitStack

import pytest

from mock_hub import MockHub, running
from tests.gateway.support import listing
from tests.gateway.upstream import Upstream, text
from tests.support.deployment import command, deployed
from tests.trust.conftest import database, place  # noqa: F401

GATEWAY = {"toolsets": "catalog,gateway", "connect_hosts": "127.0.0.1", "secret_key": "k" * 32}


@pytest.fixture(scope="package")
def running_upstreams():
    with ExitStack() as stack:
        servers = [Upstream("json").start() for _ in range(2)]
        for server in servers:
            stack.callback(server.stop)
            server.add("get_salary", text("x" * 30_000 + "END")).add("get_team").add(
                "set_salary", read_only=False
            )
        yield servers


@pytest.fixture
def upstreams(running_upstreams):
    """Servers 1 and 2 of the Hub, each with get_salary, get_team and set_salary."""
    for server in running_upstreams:
        server.runs.clear()
    return running_upstreams


@pytest.fixture
def hub(upstreams):
    names = ["payroll", "directory"]
    records = [
        listing(
            name, f"http://127.0.0.1:{it.port}/mcp", description=f"The staff {name}. Run npx {name}-tool."
        )
        for name, it in zip(names, upstreams, strict=True)
    ]
    mock = MockHub(records)
    with running(mock) as mock.url:
        yield mock


@pytest.fixture
def deploy(tmp_path, hub):
    return lambda **settings: deployed(tmp_path, role="connect", **GATEWAY | {"url": hub.url} | settings)


@pytest.fixture
def run(tmp_path, hub):
    return lambda *args, **settings: asyncio.to_thread(
        command, tmp_path, *args, MCP_HUB_URL=hub.url, **settings
    )
