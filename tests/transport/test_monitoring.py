"""/metrics, and the JSON log."""

import re

import pytest

from tests.support.product import ROOT, Product, call_message, eventually
from tests.support.wire import PING, http, log_lines, metric, stream

TOOL = "get_mcp_server_details"


@pytest.fixture(scope="module")
def product(shared_hub, tmp_path_factory):
    settings = {"MCP_HUB_URL": shared_hub, "MCP_HUB_LOG_FORMAT": "json", "MCP_HUB_LOG_LEVEL": "debug"}
    with Product(tmp_path_factory.mktemp("monitored"), **settings) as started:
        yield started.until_indexed()


@pytest.fixture
def web(product):
    with http(product.url) as client:
        yield client


def test_metrics_count_what_happened(web):
    expected = [
        (2, "tool_calls_total", {"tool": TOOL, "outcome": "ok"}),
        (2, "tool_call_seconds_count", {"tool": TOOL, "outcome": "ok"}),
        (1, "tool_calls_total", {"tool": TOOL, "outcome": "caller_error"}),
        (1, "tool_calls_total", {"tool": "unknown"}),
        (1, "cache_lookups_total", {"cache": "details", "outcome": "miss"}),
        (1, "cache_lookups_total", {"cache": "details", "outcome": "hit"}),
        (2, "upstream_requests_total", {"upstream": "hub", "outcome": "200"}),  # the server and its rating
        (1, "refused_requests_total", {"status": "421"}),
        (1, "open_streams", {}),
    ]

    def readings():
        return [metric(web, f"mcp_hub_{name}", **labels) for _, name, labels in expected]

    eventually(lambda: metric(web, "mcp_hub_open_streams") == 0)
    before = readings()
    for tool, server_id in ((TOOL, 3), (TOOL, 3), (TOOL, "three"), ("made_up", 3)):
        web.post("/mcp", json=call_message(tool, server_id=server_id))
    web.post("/mcp", json=PING, headers={"host": "other.example"})
    with stream(web):
        assert [now - then for now, then in zip(readings(), before, strict=True)] == [
            it[0] for it in expected
        ]
    assert 0 < metric(web, "mcp_hub_snapshot_age_seconds", source="hub") < 300
    assert "made_up" not in web.get("/metrics").text


def test_the_guide_lists_every_metric(web):
    guide = (ROOT / "docs/monitoring.md").read_text(encoding="utf-8")
    served = re.findall(r"^# TYPE (mcp_hub_\w+)", web.get("/metrics").text, re.MULTILINE)
    assert set(served) == set(re.findall(r"^\| `(mcp_hub_\w+)`", guide, re.MULTILINE))


def test_each_call_has_one_audit_line_with_its_request_id_and_no_arguments(product, web):
    secret = "project-nightjar"
    search, wrong = call_message("search_mcp_servers", query=secret), call_message(TOOL, server_id=secret)
    made_up = web.post("/mcp", json=search, headers={"x-request-id": 'not "an" id'}).headers["x-request-id"]
    with stream(web, headers={"x-request-id": "the-stream"}) as opened:
        for path in ("/mcp", opened.address):  # the SDK quotes what it cannot read
            web.post(path, json={"query": secret})
            web.post(
                path,
                json={"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"reason": [secret]}},
            )
        web.post(opened.address, json=wrong, headers={"x-request-id": "the-post"})
        assert opened.receive()["result"]["isError"]

    assert re.fullmatch(r"[0-9a-f]{32}", made_up)
    lines = [line for line in log_lines(product) if line["logger"] == "mcp_hub_mcp.audit"][-2:]
    assert [(line["request_id"], line["tool"], line["outcome"], line["caller"]) for line in lines] == [
        (made_up, "search_mcp_servers", "ok", "local"),
        ("the-post", TOOL, "caller_error", "local"),
    ]
    assert all(line["duration_ms"] > 0 and line["time"].endswith("+00:00") for line in lines)
    assert "nightjar" not in product.log
