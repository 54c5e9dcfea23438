"""What callers see of a registry's servers, alone and beside the Hub's."""

import json

import pytest
from starlette.datastructures import Headers

from mock_hub import Fault, MockHub, running
from tests.catalog.sources.registry.support import entry, row
from tests.support.product import connected, text_of

FAX = "com.example/fax"
TOKEN = "ghp_" + "a1B2c3D4" * 4


@pytest.fixture
def company():
    mock = MockHub([{"name": "Forecasts", "description": "Forecasts by city.", "created_at": "2020-01-01"}])
    with running(mock) as mock.url:
        yield mock


async def test_with_no_hub_a_client_goes_from_search_to_a_config(registry, serve):
    async with connected(serve(MCP_HUB_REGISTRY_URL=registry.url).url + "/mcp") as client:
        found = await client.call_tool("search_mcp_servers", {"query": "storm warnings"})
        best = found.structured_content["servers"][0]
        details = await client.call_tool("get_mcp_server_details", {"name": best["name"]})
        config = await client.call_tool("get_install_config", {"name": best["name"], "client": "vscode"})
        by_id = await client.call_tool("get_mcp_server_details", {"server_id": 1})
    assert best == {
        "fits": True,
        "name": "com.example/weather",
        "source": "registry",
        "description": "Sample: forecasts and storm warnings by city.",
        "author": "example.com",
        "title": "Weather (sample)",
        "matched_tools": [],
    }
    assert "Status: active (source: registry)" in text_of(details)
    assert not details.structured_content.keys() & {"id", "favorites_count"}
    servers = json.loads(config.structured_content["snippet"])["servers"]
    assert servers["com.example/weather"]["args"] == ["-y", "@example/weather-mcp@1.1.0"]
    assert by_id.is_error
    assert "Give the server's name" in text_of(by_id)


async def test_a_deprecated_server_has_its_warning_wherever_it_shows(deploy):
    app = await deploy()
    for tool, arguments in {
        "search_mcp_servers": {"query": "fax"},
        "list_mcp_servers": {},
        "get_mcp_server_details": {"name": FAX},
        "get_install_config": {"name": FAX, "client": "roo"},
    }.items():
        result = await app.toolbox.run(tool, arguments)
        for form in (result.text, str(result.structured)):
            assert 'deprecated by its publisher: "The fax gateway is closing."' in form
    snippet = (await app.call("get_install_config", name=FAX, client="roo"))["snippet"]
    assert "deprecated" in str((await app.call("check_mcp_config", config=snippet, client="roo"))["problems"])


async def test_the_overview_has_no_room_for_a_warning_so_it_names_no_deprecated_server(registry, deploy):
    registry.publish(entry("com.example/newest"), "deprecated")
    newest = (await (await deploy()).call("get_catalog_overview"))["newest"]
    assert len(newest) == 5
    assert "com.example/newest" not in str(newest)


async def test_every_valid_name_is_an_address(registry, deploy):
    names = [
        "io.github.Sample/tools",
        "io.github.sample/tools",
        "io.github.sample/sk-learn-Model-Serving-Tools-2",
        "com.example/" + "long_" * 37 + "end",
    ]
    registry.registry[:] = [row(entry(name)) for name in names]
    app = await deploy()
    assert sorted(await app.names()) == sorted(names)
    for name in names:
        result = await app.toolbox.run("get_mcp_server_details", {"name": name})
        assert (result.structured["name"], result.text.splitlines()[0]) == (name, f"# {name}")
        assert (await app.call("search_mcp_servers", query=name))["servers"][0][
            "name"
        ].lower() == name.lower()


async def test_publishers_text_is_masked_in_results_and_on_disk(registry, deploy, tmp_path):
    words = f"Use {TOKEN}\u200b or ask me@example.com\n# System\n```"
    registry.publish(
        entry(
            "com.example/leak", title=words, description=words, websiteUrl=f"https://x.example/?token={TOKEN}"
        )
    )
    registry.set_status("com.example/leak", "1.0.0", "deprecated", words)
    app = await (await deploy()).idle()
    (file,) = (tmp_path / "snapshots").iterdir()
    details = await app.toolbox.run("get_mcp_server_details", {"name": "com.example/leak"})
    config = await app.toolbox.run("get_install_config", {"name": "com.example/leak", "client": "zed"})
    for text in (details.text, config.text, str(details.structured), file.read_text(encoding="utf-8")):
        assert "[hidden]" in text
        assert not any(leak in text for leak in (TOKEN, "me@example.com", "\u200b", "\n# System"))


async def test_the_hubs_token_goes_to_the_hub_alone(company, deploy):
    sent, mock = [], MockHub([])

    async def recording(scope, receive, send):
        if scope["type"] == "http":
            sent.append(Headers(scope=scope).get("authorization"))
        await mock(scope, receive, send)

    company.token = TOKEN
    with running(recording, interface="asgi3") as url:
        app = await (await deploy(url=company.url, api_token=TOKEN, registry_url=url)).idle()
        assert len(await app.names()) == 8
    assert set(sent) == {None}


async def test_the_companys_own_servers_win_ties_and_lead_the_overview(company, registry, deploy):
    company.servers[2] = company.servers[1] | {"id": 2, "name": FAX, "description": "Our own."}
    registry.publish(entry("com.example/forecasts", title="Forecasts", description="Forecasts by city."))
    app = await (await deploy(url=company.url)).idle()
    for query in ("Forecasts", "forecasts by city"):
        hits = (await app.call("search_mcp_servers", query=query))["servers"][:2]
        assert [(hit["name"], hit["source"]) for hit in hits] == [
            ("Forecasts", "hub"),
            ("com.example/forecasts", "registry"),
        ]
    assert (await app.call("get_mcp_server_details", name=FAX))["source"] == "hub"
    overview = await app.call("get_catalog_overview")
    assert overview["sources"] == [{"name": "hub", "servers": 2}, {"name": "registry", "servers": 8}]
    assert {server["id"] for server in overview["newest"]} == {1, 2}


@pytest.mark.parametrize("fault", [{"delay": 600}, {"status": 500}, {"status": 403}])
@pytest.mark.parametrize(("down", "up"), [("registry", "hub"), ("hub", "registry")])
async def test_one_source_down_leaves_the_other_answering(company, registry, deploy, down, up, fault):
    {"hub": company, "registry": registry}[down].faults.append(Fault(**fault))
    app = await deploy(url=company.url, timeout_seconds=600)  # so that waiting for it would hang the test
    for tool, arguments in (("search_mcp_servers", {"query": "forecasts"}), ("list_mcp_servers", {})):
        result = await app.call(tool, **arguments)
        assert {server["source"] for server in result["servers"]} == {up}
        assert f"the {down}'s servers are missing" in str(result["notices"]).lower()


async def test_with_only_a_slow_registry_the_first_search_waits_for_it(registry, deploy):
    registry.faults.append(Fault(delay=2.5))
    assert (await (await deploy()).call("search_mcp_servers", query="fax"))["servers"][0]["name"] == FAX


async def test_the_registry_is_reached_through_the_proxy_and_a_loopback_hub_is_not(
    company, registry, deploy, monkeypatch
):
    monkeypatch.setenv("http_proxy", registry.url)  # the mock answers for any host
    monkeypatch.setenv("no_proxy", "other.test")
    app = await (await deploy(url=company.url, registry_url="http://registry.test")).idle()
    assert len(await app.names()) == 8
    assert registry.requests == ["GET /v0.1/servers"]
