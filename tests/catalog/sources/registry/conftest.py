from contextlib import AsyncExitStack

import pytest

from mcp_hub_mcp.app import Setup, open_app
from mcp_hub_mcp.settings import Settings
from mock_hub import MockHub, running
from tests.catalog.sources.registry.support import Deployment


@pytest.fixture
def registry():
    """A mock with the sample entries, on a port of its own so that its faults spare the Hub."""
    mock = MockHub([])
    with running(mock) as mock.url:
        yield mock


@pytest.fixture
async def deploy(tmp_path, registry):
    """`await deploy(**settings)` opens the app in this process, where a test can make an hour pass."""
    async with AsyncExitStack() as stack:

        async def start(**given):
            await stack.aclose()
            base = {"url": None, "registry_url": registry.url, "embedding_model": None, "cache_dir": tmp_path}
            return Deployment(await stack.enter_async_context(open_app(Setup(Settings(**base | given)))))

        yield start
