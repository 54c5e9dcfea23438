"""A company's own registry, in the shape of Azure API Center's: plain names, a path, and a bearer token."""

import pytest
from starlette.responses import JSONResponse, Response

from mcp_hub_mcp.settings import Settings
from mock_hub import running
from mock_hub.registry import OFFICIAL
from tests.catalog.sources.registry.support import entry
from tests.support.messages import says

TOKEN = "for-the-registry"
NAMES = ["expenses-mcp", "4815162342108151623"]
META = {OFFICIAL: {"status": "active", "createdAt": "2026-01-02T03:04:05.1234567+00:00", "isLatest": True}}
REMOTES = [{"type": "sse", "url": "https://gateway.example/expenses"}]


@pytest.fixture(scope="module")
def private():
    async def app(scope, receive, send):
        if dict(scope["headers"]).get(b"authorization") != f"Bearer {TOKEN}".encode():
            reply = Response(status_code=401)
        elif scope["path"] == "/workspaces/default/v0.1/servers":
            rows = [{"server": entry(name, "Original", remotes=REMOTES), "_meta": META} for name in NAMES]
            reply = JSONResponse({"servers": rows})
        else:
            reply = Response(status_code=404)
        await reply(scope, receive, send)

    with running(app, lifespan="off") as origin:
        yield f"{origin}/workspaces/default"


async def test_names_with_no_namespace_are_listed_shown_and_installed(private, deploy):
    app = await (await deploy(registry_url=private, registry_token=TOKEN)).idle()
    assert await app.names() == sorted(NAMES)
    for name in NAMES:
        details = await app.call("get_mcp_server_details", name=name)
        assert (details["name"], details["author"], details["created_at"][:10]) == (name, "", "2026-01-02")
        config = await app.call("get_install_config", name=name, client="cursor")
        assert REMOTES[0]["url"] in config["snippet"]


async def test_without_the_token_the_setting_is_named_and_the_copy_made_with_it_is_not_served(
    private, deploy
):
    await (await deploy(registry_url=private, registry_token=TOKEN)).idle()
    app = await (await deploy(registry_url=private, api_token=TOKEN)).idle()
    assert says(
        await app.error("list_mcp_servers"),
        "upstream.refused",
        status=401,
        token_setting="MCP_HUB_REGISTRY_TOKEN",
    )


async def test_the_token_does_not_go_to_the_hub(private, deploy, hub):
    sent = []

    async def watched(scope, receive, send):
        sent.append(dict(scope["headers"]).get(b"authorization"))
        await hub(scope, receive, send)

    with running(watched, lifespan="off") as url:
        await (await deploy(url=url, registry_url=private, registry_token=TOKEN)).idle()
    assert set(sent) == {None}


def test_an_address_with_no_scheme_means_https():
    assert Settings(registry_url="apis.example/workspaces/default").registry_url == (
        "https://apis.example/workspaces/default"
    )
    assert Settings(registry_url="none").registry_url is None
