"""A Hub that is down, slow, garbled or refusing: an outage never reads as "no matches"."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from mock_hub import Fault, MockHub, running
from tests.support.messages import says
from tests.support.product import PATIENCE, call_message, eventually, free_port, hub_state, text_of

CALLS = [
    ("get_mcp_server_details", {"server_id": 2}),
    ("get_mcp_server_details", {"name": "Weather Now"}),
    ("list_mcp_servers", {}),
    ("search_mcp_servers", {"query": "weather"}),
    ("get_catalog_overview", {}),
]
WHOLE_LIST = r"/mcp-servers/$"


def notices(result):
    found = result["structuredContent"].get("notices", [])
    assert all(notice in text_of(result) for notice in found)
    return " ".join(found)


def listed(product):
    return [
        server["id"] for server in product.call("list_mcp_servers", limit=100)["structuredContent"]["servers"]
    ]


@pytest.mark.parametrize(
    ("fault", "code", "params"),
    [
        (Fault(status=500), "upstream.http_error", {"status": 500}),
        (Fault(status=401), "upstream.refused", {"token_setting": "MCP_HUB_API_TOKEN"}),
        (Fault(body="html"), "upstream.html_reply", {}),
        (Fault(body="half"), "upstream.invalid_json", {}),
        (Fault(body="drop"), "upstream.connection_broken", {}),
        (Fault(delay=600), "upstream.timed_out", {"seconds": 2}),
    ],
)
def test_with_no_data_a_failure_is_an_error_and_the_server_recovers_unasked(hub, serve, fault, code, params):
    hub.faults.append(fault)
    timeout = 2 if fault.delay else PATIENCE  # or on a busy machine any fault could read as a timeout
    product = serve(MCP_HUB_URL=hub.url, MCP_HUB_TIMEOUT_SECONDS=timeout, MCP_HUB_REFRESH_SECONDS=1)
    product.until_indexed()
    with ThreadPoolExecutor(len(CALLS)) as pool:
        for result in pool.map(lambda call: product.call(call[0], **call[1]), CALLS):
            assert result["isError"]
            assert says(text_of(result), code, **params)
    assert product.get("/ready").status_code == 503
    assert product.get("/health").json() == {"status": "healthy", "service": "mcp-hub-mcp"}

    hub.faults.clear()
    eventually(lambda: product.get("/ready").json()["sources"]["hub"]["state"] == "ok")
    assert not any(product.call(tool, **arguments)["isError"] for tool, arguments in CALLS)


def test_a_hub_that_is_not_there_is_named_without_its_password(serve):
    port = free_port()
    product = serve(MCP_HUB_URL=f"http://me:hunter2@127.0.0.1:{port}")
    message = text_of(product.call("list_mcp_servers"))
    assert says(
        message, "upstream.connection_failed", address=f"http://127.0.0.1:{port}", setting="MCP_HUB_URL"
    )
    assert "hunter2" not in message + product.log


def test_with_no_source_the_error_names_the_settings(serve):
    assert "MCP_HUB_URL or MCP_HUB_REGISTRY_URL" in text_of(serve().call("list_mcp_servers"))


def test_an_outage_serves_the_last_good_data_with_its_age_and_a_refusal_does_not(hub, serve):
    product = serve(MCP_HUB_URL=hub.url, MCP_HUB_REFRESH_SECONDS=0.2).until_indexed()
    hub.faults[:] = [Fault(status=503)]
    for tool, arguments in CALLS:
        eventually(lambda: says(notices(product.call(tool, **arguments)), "upstream.http_error", status=503))  # noqa: B023
        assert " s ago" in notices(product.call(tool, **arguments))
    assert product.call("get_mcp_server_details", server_id=2)["structuredContent"]["favorites_count"] == 5
    assert product.get("/ready").json()["sources"]["hub"]["state"] == "stale"

    hub.faults[:] = [Fault(status=403)]
    eventually(lambda: product.call("list_mcp_servers")["isError"])
    assert all(
        says(text_of(product.call(tool, **arguments)), "upstream.refused", status=403)
        for tool, arguments in CALLS
    )
    assert all(product.call(tool, **arguments)["isError"] for tool, arguments in CALLS)
    eventually(lambda: not list(product.folder.glob("cache/snapshots/*")))


def test_details_survive_a_failing_rating_or_count_and_say_so(hub, serve):
    hub.faults[:] = [Fault("/comments|/favorites/count", status=500), Fault(WHOLE_LIST, delay=600)]
    result = serve(MCP_HUB_URL=hub.url).call("get_mcp_server_details", server_id=2)
    assert not result["structuredContent"].keys() & {"rating", "favorites_count"}
    assert "rating is unknown" in notices(result)
    assert says(notices(result), "catalog.favorites_unknown")


def test_while_the_first_snapshot_loads_details_and_search_ask_the_hub(hub, serve):
    hub.faults.append(Fault(WHOLE_LIST, delay=600))
    product = serve(MCP_HUB_URL=hub.url, MCP_HUB_TIMEOUT_SECONDS=2)

    def answer(tool, **arguments):
        """Empty for an error: on a busy machine the Hub can miss the short timeout, and is asked again."""
        return product.call(tool, **arguments).get("structuredContent", {})

    eventually(lambda: answer("get_mcp_server_details", server_id=2).get("favorites_count") == 5)
    eventually(lambda: answer("get_mcp_server_details", name="weather now").get("id") == 4)
    query = "look at pods in my Kubernetes cluster"
    eventually(
        lambda: [it["id"] for it in answer("search_mcp_servers", query=query).get("servers", [])][:1] == [7]
    )
    eventually(lambda: "not loaded yet" in text_of(product.call("search_mcp_servers", query=query)))
    assert "still loading" in text_of(product.call("list_mcp_servers"))
    ready = product.get("/ready")
    assert (ready.status_code, ready.json()["indexing"]) == (200, True)

    hub.faults.clear()
    eventually(lambda: product.get("/ready").json()["sources"]["hub"]["state"] == "ok")
    assert len(listed(product)) == 25


def test_a_restart_is_warm_and_a_corrupt_cache_is_rebuilt(serve):
    mock, port = MockHub(hub_state()), free_port()
    settings = {"MCP_HUB_URL": f"http://127.0.0.1:{port}"}
    with running(mock, port=port):
        first = serve(**settings).until_indexed()
        first.stop()
    (file,) = first.folder.glob("cache/snapshots/*")
    kept = file.read_text(encoding="utf-8")
    assert not any(mark in kept + first.log for mark in ("FAKE-", "@example.com", "salary"))

    offline = serve(**settings).until_indexed()
    assert len(listed(offline)) == 25
    eventually(lambda: says(notices(offline.call("list_mcp_servers")), "upstream.connection_failed"))
    offline.stop()
    assert serve(**settings, MCP_HUB_API_TOKEN="another").call("list_mcp_servers")["isError"]

    file.write_text(kept.rpartition("\n")[0], encoding="utf-8")
    with running(mock, port=port):
        assert len(listed(serve(**settings).until_indexed())) == 25


def test_only_calls_cause_a_refresh_and_it_brings_the_changes(hub, serve):
    product = serve(MCP_HUB_URL=hub.url, MCP_HUB_REFRESH_SECONDS=0.2).until_indexed()
    hub.requests.clear()
    hub.servers[26]["status"], hub.servers[1]["status"] = "approved", "rejected"
    eventually(lambda: product.get("/ready").json()["sources"]["hub"]["age_seconds"] >= 1)
    assert hub.requests == []
    eventually(lambda: sorted(listed(product)) == list(range(2, 27)))


def test_a_server_seen_to_be_withdrawn_leaves_the_lists_with_no_refresh(hub, serve):
    product = serve(MCP_HUB_URL=hub.url).until_indexed()
    hub.servers[1]["status"] = "rejected"
    del hub.servers[2]
    hub.requests.clear()
    assert product.call("get_mcp_server_details", server_id=1)["structuredContent"]["status"] == "rejected"
    assert product.call("get_mcp_server_details", server_id=2)["isError"]
    eventually(lambda: sorted(listed(product)) == list(range(3, 26)))
    assert "GET /api/v1/mcp-servers/" not in hub.requests


def test_many_calls_cost_the_hub_few_requests(hub, serve):
    product = serve(MCP_HUB_URL=hub.url).until_indexed()
    with (
        httpx.Client(base_url=product.url, trust_env=False, timeout=60) as http,
        ThreadPoolExecutor(8) as pool,
    ):

        def details(number):
            message = call_message("get_mcp_server_details", server_id=number // 8 % 25 + 1)
            return http.post("/mcp", json=message).json()["result"]["isError"]

        assert not any(pool.map(details, range(1000)))
    assert len(hub.requests) < 100
