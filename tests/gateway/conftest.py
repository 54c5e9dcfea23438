from contextlib import ExitStack, asynccontextmanager

import pytest

from mcp_hub_mcp.app import Setup, open_app
from mcp_hub_mcp.settings import load_settings
from tests.gateway.support import Listings, User, gateways
from tests.gateway.upstream import KINDS
from tests.support.product import environment


@pytest.fixture(scope="package")
def listed():
    with ExitStack() as stack:
        yield Listings(stack)


@pytest.fixture(scope="package")
def product(listed, tmp_path_factory):
    with gateways(1, tmp_path_factory.mktemp("gateway"), listed) as [started]:
        yield started


@pytest.fixture
def ada(product):
    return User(product, "ada")


@pytest.fixture
def bob(product):
    return User(product, "bob")


@pytest.fixture
def start(listed):
    """`start(kind)` runs and lists a server until the test ends."""
    with ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(listed.serving(*args, **options))


@pytest.fixture
def upstream(start):
    return start()


@pytest.fixture(params=KINDS)
def any_upstream(request, start):
    return start(request.param)


@pytest.fixture
def replica(listed, tmp_path, monkeypatch):
    """`async with replica(**environment) as app`. All of a test's replicas share one store."""

    @asynccontextmanager
    async def opened(**settings):
        for name, value in environment(tmp_path, **listed.settings | settings).items():
            monkeypatch.setenv(name, value)
        async with open_app(Setup(load_settings(dotenv=False), role="connect")) as app:
            await app.services.catalog.load()
            yield app

    return opened
