"""Behind somebody's own nginx, with nothing set but MCP_HUB_PUBLIC_URL."""

import pytest

from tests.support.nginx import plain_nginx
from tests.support.product import Product, connected, free_port
from tests.support.wire import DETAILS, PING, SERVER_2, http, name_in, stream

HOST = "mcp.corp.example"


@pytest.fixture(scope="module", params=["/tools/a%20hub", "/mcp"])
def prefix(request):
    return request.param


@pytest.fixture(scope="module")
def product(prefix, shared_hub, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefixed")
    with Product(folder, MCP_HUB_URL=shared_hub, MCP_HUB_PUBLIC_URL=f"https://{HOST}{prefix}") as started:
        yield started


@pytest.fixture(scope="module", params=["kept", "stripped"])
def origin(request, prefix, product, tmp_path_factory):
    port, target = free_port(), product.url + ("/" if request.param == "stripped" else "")
    location = f'location "{prefix.replace("%20", " ")}/" {{ proxy_pass {target}; }}'
    with plain_nginx(tmp_path_factory.mktemp("nginx"), port, location):
        yield f"http://127.0.0.1:{port}"


@pytest.mark.parametrize(("path", "mode"), [("/sse", "legacy"), ("/mcp", "legacy"), ("/mcp", "2026-07-28")])
async def test_every_transport_works_under_the_prefix(origin, prefix, path, mode):
    async with connected(origin + prefix + path, mode=mode) as client:
        result = await client.call_tool("get_mcp_server_details", {"server_id": 2})
    assert result.structured_content["name"] == SERVER_2


@pytest.mark.parametrize("slash", ["", "/"])
def test_the_prefix_is_announced_once_and_no_route_redirects(origin, prefix, slash):
    with http(origin + prefix, headers={"host": HOST}) as web, stream(web, f"/sse{slash}") as opened:
        assert opened.address == prefix + opened.messages
        assert web.post(opened.messages.replace("?", f"{slash}?"), json=DETAILS).status_code == 202
        assert name_in(opened.receive()) == SERVER_2
        assert name_in(web.post(f"/mcp{slash}", json=DETAILS).json()) == SERVER_2
        assert [web.get(path + slash).status_code for path in ("/health", "/ready", "/metrics")] == [200] * 3


def test_the_public_name_is_accepted_and_another_is_logged_with_the_setting(product):
    with http(product.url) as web:

        def status(**headers):
            return web.post("/mcp", json=PING, headers=headers).status_code

        assert [status(host=host) for host in (HOST, f"{HOST}:7540", HOST.upper())] == [200] * 3
        assert status(host="other.example", **{"x-forwarded-host": HOST}) == 421
        assert [status(origin=it) for it in (f"https://{HOST}", f"http://{HOST}")] == [200, 403]
    assert "Refused Host 'other.example'. If it is ours, add it to MCP_HUB_ALLOWED_HOSTS." in product.log


def test_a_public_name_without_auth_is_warned_of_though_we_listen_on_loopback(product, shared_product):
    assert product.get("/health").is_success
    assert "with no authentication: anyone who can reach it can call every tool" in product.log
    only_local = "Only this machine can connect"
    assert only_local in shared_product.log  # which has no public name
    assert only_local not in product.log
