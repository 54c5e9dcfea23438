"""Fixtures for every test. `client` runs a test once over each transport, against the recorded Hub's data."""

import gc
from contextlib import ExitStack, contextmanager
from uuid import uuid4

import pytest
from anyio.from_thread import start_blocking_portal

from mock_hub import MockHub, running
from tests.support.product import Product, connected, eventually, hub_state, over_stdio

TRANSPORTS = {
    "sse": ("/sse", "legacy"),
    "mcp-2025": ("/mcp", "legacy"),
    "mcp-2026": ("/mcp", "2026-07-28"),
    "stdio": (None, "legacy"),
}


def pytest_configure():
    gc.set_threshold(20_000, 20, 20)  # as in the product


def pytest_collection_finish():
    gc.freeze()  # the modules and the tests last to the end, so no collection need scan them


@pytest.fixture(autouse=True)
def _own_data_folder(tmp_path_factory, monkeypatch):
    """Keeps an app that a test opens in its own process out of the developer's data folder."""
    monkeypatch.setenv("MCP_HUB_DATA_DIR", str(tmp_path_factory.getbasetemp() / f"catalog-{uuid4().hex}"))


@pytest.fixture(scope="session")
def shared_hub():
    """The URL of a mock Hub that no test may change."""
    with running(MockHub(hub_state())) as url:
        yield url


@pytest.fixture(scope="session")
def shared_product(shared_hub, tmp_path_factory):
    with Product(tmp_path_factory.mktemp("shared"), MCP_HUB_URL=shared_hub) as product:
        yield product.until_indexed()


class BlockingClient:
    """The SDK's client, kept open on a thread of its own so that many tests can share one process."""

    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def call(self, tool, /, **arguments):
        return self._portal.call(self._client.call_tool, tool, arguments)

    def tools(self):
        return self._portal.call(self._client.list_tools).tools


@contextmanager
def blocking(connection):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(connection) as client:
        yield BlockingClient(portal, client)


@pytest.fixture(scope="session", params=TRANSPORTS)
def client(request, shared_hub, shared_product, tmp_path_factory):
    path, mode = TRANSPORTS[request.param]
    if path:
        connection = connected(shared_product.url + path, mode=mode)
    else:
        connection = over_stdio(tmp_path_factory.mktemp("stdio"), MCP_HUB_URL=shared_hub)
    with blocking(connection) as opened:
        eventually(lambda: not opened.call("list_mcp_servers").is_error)  # stdio has no /ready to ask
        yield opened


@pytest.fixture
def hub():
    """A mock Hub of this test's own, with the recorded data. Its address is `hub.url`."""
    mock = MockHub(hub_state())
    with running(mock) as mock.url:
        yield mock


@pytest.fixture
def serve(tmp_path):
    """`serve(*flags, **environment)` starts the product, which must stop without a traceback."""
    with ExitStack() as stack:
        yield lambda *args, **settings: stack.enter_context(Product(tmp_path, *args, **settings))
