"""A real server with its issuer, and the credentials of any number of replicas on one store."""

from contextlib import AsyncExitStack
from dataclasses import replace

import pytest

from mcp_hub_mcp.catalog_store import CATALOG_STORE
from mcp_hub_mcp.gateway.credentials import Credentials, CredentialsNeededError, connections
from mcp_hub_mcp.gateway.upstream import Channel, list_tools, open_session
from mcp_hub_mcp.gateway.upstream.delivery import Delivery
from mcp_hub_mcp.launch import HTTP, Input, Launch
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.net.outbound import GuardedTransport, OutboundPolicy
from mcp_hub_mcp.runtime.background import Background
from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.storage import Store
from mcp_hub_mcp.trust.pins.definitions import read_definitions
from tests.gateway.credentials.support import CALLBACK, SITE, WIKI
from tests.memory.support import Place, postgres_server
from tests.support.protected_server import protected_server

WHOAMI = read_definitions([{"name": "whoami"}])["whoami"]


@pytest.fixture(scope="module")
def upstream():
    with protected_server() as server:
        server.plain = Launch(HTTP, url=f"{server.url}/mcp")
        server.keyed = replace(server.plain, headers={"X-Api-Key": "${KEY}"}, inputs=(Input("KEY"),))
        yield server


@pytest.fixture(scope="module")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture
def place(request, tmp_path):
    is_postgres = getattr(request, "param", "") == "postgres"
    return Place(tmp_path, request.getfixturevalue("postgres") if is_postgres else None)


class Replica:
    """One process's credentials, and calls made with them through the gateway's client."""

    def __init__(self, store, transport, settings):
        self.store, self.transport = store, transport
        self.credentials = Credentials(store, transport, settings, SITE)

    async def whoami(self, owner, launch, server=WIKI):
        access = await self.credentials.access_for(owner, server, launch)
        async with Background() as background:
            try:
                session = await open_session(Channel(self.transport, access), launch.transport, background)
                await list_tools(session)
                result = await session.call_tool(WHOAMI, {}, Delivery())
            except CredentialsNeededError as error:
                await self.credentials.note_refusal(owner, server, error)
                raise
        return result["content"][0]["text"]

    async def authorize(self, upstream, owner, server=WIKI):
        url = await self.credentials.start_authorization(
            owner, server, upstream.plain, {}, CALLBACK, "session"
        )
        callback = upstream.issuer.answer(url, owner.removeprefix("token:"))
        await self.credentials.finish_authorization(owner, callback, "session")
        return callback

    async def sql(self, statement):
        return await self.store.write(lambda transaction: list(transaction.execute(statement)))


@pytest.fixture
async def replica(place, monkeypatch):
    """Starts another replica on the same store."""
    monkeypatch.setattr(connections, "_FRESH_SECONDS", 0)
    async with AsyncExitStack() as stack:

        async def start(**changes):
            values = {"MCP_HUB_DATA_DIR": place.folder, "database_url": place.url, "secret_key": "k" * 32}
            settings = Settings(**values | changes)
            store = await stack.enter_async_context(Store(CATALOG_STORE, place.folder, settings))
            transport = GuardedTransport(OutboundPolicy(["127.0.0.1/32"]), Network())
            return Replica(store, await stack.enter_async_context(transport), settings)

        yield start
