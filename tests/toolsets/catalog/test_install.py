"""The two tools, as a client sees them."""

import json
import re
import select
import socket
from itertools import product

import pytest
from mcp.types import Implementation

from mcp_hub_mcp.install import CLIENTS
from tests.conftest import blocking
from tests.install.checking import entry_in
from tests.support.messages import says
from tests.support.product import connected, hub_state, text_of

SERVERS = hub_state()["servers"]
APPROVED = [server for server in SERVERS if server["status"] == "approved"]
SOCKET_FEED, EMPTY_SHELL = 15, 16


@pytest.fixture(scope="module")
def call(shared_product):
    """One connection for hundreds of calls; the SDK checks each result against its schema."""
    with blocking(connected(shared_product.url + "/mcp")) as client:
        yield client.call


@pytest.mark.parametrize("server", APPROVED, ids=lambda server: str(server["id"]))
def test_every_approved_server_gets_a_sound_snippet_or_the_reason_why_not(call, server):
    for client, system in product(CLIENTS, ("windows", "macos" if server["id"] % 2 else "linux")):
        result = call("get_install_config", server_id=server["id"], client=client, os=system)
        found = result.structured_content
        assert "FAKE-" not in result.model_dump_json()
        if server["id"] == EMPTY_SHELL or (server["id"] == SOCKET_FEED and client != "claude-code"):
            assert found["snippet"] == ""
            assert found["reason"] in text_of(result)
            assert server["github_link"] in text_of(result)
            continue
        assert entry_in(found["snippet"], client)
        assert found["snippet"] in text_of(result)
        checked = call(
            "check_mcp_config", config=found["snippet"], client=client, os=system
        ).structured_content
        expected = "filled in|health" if server["health_status"] == "unhealthy" else "filled in"
        assert [it for it in checked["problems"] if not re.search(expected, it["message"])] == []
        assert checked["fixed"] == found["snippet"]


def test_the_generic_client_is_called_your_client(call):
    config = call("get_install_config", server_id=2, client="generic", os="linux")
    assert "to your client on linux" in text_of(config)
    checked = text_of(call("check_mcp_config", config='{"mcpServers": {},}', client="generic"))
    assert "found for your client." in checked
    assert "Your client may not accept" in checked


def test_a_config_names_its_file_runtime_and_secret(client):
    result = client.call("get_install_config", name="GitLab Review", client="Claude Code", os="Windows")
    found = result.structured_content
    how = "Set the environment variable GITLAB_TOKEN, then start Claude Code from that environment."
    assert (found["outcome"], found["file"], found["runtimes"]) == ("found", ".mcp.json", ["Node.js"])
    assert found["inputs"] == [{"name": "GITLAB_TOKEN", "secret": True, "how": how}]
    assert json.loads(found["snippet"])["mcpServers"]["gitlab-review"] == {
        "command": "cmd",
        "args": ["/c", "npx", "-y", "gitlab-review-example"],
        "env": {"GITLAB_TOKEN": "${GITLAB_TOKEN}", "GITLAB_URL": "https://git.example.com"},
    }
    assert all(part in text_of(result) for part in (".mcp.json", "Node.js", how, found["snippet"]))


def test_without_os_the_caller_hears_that_windows_differs(call):
    assert "os=windows" in text_of(call("get_install_config", server_id=5, client="cursor"))
    assert "os=windows" not in text_of(call("get_install_config", server_id=1, client="cursor"))


@pytest.mark.parametrize(
    ("arguments", "outcome"),
    [
        ({"server_id": 26}, "unapproved"),
        ({"server_id": 29}, "unapproved"),
        ({"name": "Jira Bridge"}, "ambiguous"),
    ],
)
def test_an_unapproved_or_ambiguous_server_gets_no_config(call, arguments, outcome):
    found = call("get_install_config", client="roo", **arguments).structured_content
    assert (found["outcome"], "snippet" in found) == (outcome, False)


@pytest.mark.parametrize(("path", "mode"), [("/sse", "legacy"), ("/mcp", "legacy"), ("/mcp", "2026-07-28")])
async def test_the_client_defaults_to_the_caller(shared_product, path, mode):
    info = Implementation(name="Roo Code", version="3")
    async with connected(shared_product.url + path, mode=mode, client_info=info) as client:
        config = await client.call_tool("get_install_config", {"server_id": 1})
        checked = await client.call_tool("check_mcp_config", {"config": config.structured_content["snippet"]})
    assert (config.structured_content["file"], checked.structured_content["client"]) == (
        ".roo/mcp.json",
        "roo",
    )


@pytest.mark.parametrize("name", [*CLIENTS, "curl"])
def test_a_known_clients_name_outlasts_the_handshake_with_no_state(shared_product, name):
    hello = {"clientInfo": {"name": name, "version": "1"}}
    reply = shared_product.post(
        "/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    )
    echoed = {key: value for key, value in reply.headers.items() if key == "mcp-session-id"}
    result = shared_product.call("get_install_config", echoed, server_id=1)
    assert (bool(echoed), result.get("structuredContent", {}).get("client", "curl")) == (name != "curl", name)


def test_an_unknown_caller_is_asked_which_client_it_is(call):
    result = call("get_install_config", server_id=1)
    assert result.is_error
    assert ", ".join(CLIENTS) in text_of(result)


def test_a_check_gives_its_problems_and_correction_in_both_forms(client):
    entry = {"url": "jira.example.com/sse", "transport": "sse", "headers": {"X-API-Key": "hunter22"}}
    result = client.call("check_mcp_config", config={"mcpServers": {"jira": entry}}, client="roo")
    found = result.structured_content
    assert [it["severity"] for it in found["problems"]] == ["error", "error", "error", "warning", "warning"]
    assert all(it["corrected"] for it in found["problems"])
    assert json.loads(found["fixed"])["mcpServers"]["jira"] == {
        "type": "streamable-http",
        "url": "https://jira.example.com/mcp",
        "headers": {"X-API-Key": "${env:JIRA_MCP_API_KEY}"},
    }
    assert all(
        part in text_of(result) for part in (found["fixed"], *(it["message"] for it in found["problems"]))
    )
    assert "hunter22" not in result.model_dump_json()


def test_a_syntax_error_is_a_result_with_its_place(call):
    result = call("check_mcp_config", config='{\n  "a" 1}')
    (problem,) = result.structured_content["problems"]
    assert (problem["line"], problem["column"], result.structured_content["fixed"]) == (2, 7, "")
    assert "line 2, column 7" in text_of(result)


@pytest.mark.parametrize("url", ["https://payroll.example.com/mcp", "https://ads.example.com/mcp"])
def test_a_check_says_when_the_server_is_not_approved(call, url):
    result = call("check_mcp_config", config=json.dumps({"mcpServers": {"a": {"url": url}}}), client="cursor")
    assert "not approved" in text_of(result)


def test_a_check_contacts_nothing_that_the_config_names(call):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        config = {"mcpServers": {"a": {"url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"}}}
        assert call("check_mcp_config", config=config, client="cursor").structured_content["problems"] == []
        assert select.select([listener], [], [], 0)[0] == []


def test_a_long_report_is_cut_and_says_so(call):
    entries = {f"server-{n}": {"url": f"host{n}.example.com/{'a/' * 50}", "type": "x"} for n in range(100)}
    result = call("check_mcp_config", config={"mcpServers": entries}, client="claude-desktop")
    assert "Only 40 of 200 problems" in text_of(result)
    assert "fewer servers" in text_of(result)


def test_a_check_answers_with_the_hub_down(serve, hub):
    product = serve(MCP_HUB_URL=hub.url + "/nowhere")
    result = product.call("check_mcp_config", config='{"servers": {"a": {"url": "a.example.com/mcp"}}}')
    assert "no scheme" in text_of(result)
    assert says(text_of(result), "result.not_compared")
