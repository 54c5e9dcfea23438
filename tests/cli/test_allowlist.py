"""The `allowlist` command. tests/exports/test_allowlist.py has the rules for what it lists."""

import json

from mock_hub import Fault, MockHub, running
from tests.exports.listings import OWN_URL, record
from tests.support.messages import says
from tests.support.product import run

URL = "https://notes.corp.example/mcp"


def allowed(ended):
    assert ended.returncode == 0, ended.stderr
    return [value for matcher in json.loads(ended.stdout)["allowedMcpServers"] for value in matcher.values()]


def test_it_lists_what_is_approved_and_accepted_however_slow_the_hub_is(tmp_path):
    hub = MockHub(
        [
            record(URL),
            record("uvx wiki", name="Wiki"),
            record("uvx pending", name="Pending", status="pending"),
            record("https://*.corp.example/mcp", name="Wild"),
        ]
    )
    own = [f"{OWN_URL}/mcp", f"{OWN_URL}/sse"]
    with running(hub) as url:
        settings = {"MCP_HUB_URL": url, "MCP_HUB_PUBLIC_URL": OWN_URL, "MCP_HUB_REFRESH_SECONDS": 1}
        first = run(tmp_path, "allowlist", "--client", "copilot", MCP_HUB_REGISTRY_URL=url, **settings)
        assert allowed(first) == [*own, URL, ["uvx", "wiki"]]
        assert "Wild (id 4): `https://*.corp.example/mcp` is left out" in first.stderr
        assert says(first.stderr, "export.registry_left_out")
        assert says(first.stderr, "command.new_history")
        assert "2 of the Hub's 3 approved servers" in first.stderr

        hub.servers[1].update(record("https://elsewhere.example/mcp"))
        hub.servers[2]["status"] = "rejected"
        hub.faults.append(Fault(delay=2.5, times=1))  # longer than a call would wait for a refresh
        second = run(tmp_path, "allowlist", "--client", "claude-code", **settings)
        assert allowed(second) == [*own, URL]
        assert "mcp-hub-mcp approve 1" in second.stderr


def refusal(ended):
    assert (ended.returncode, ended.stdout) == (1, "")
    return ended.stderr.splitlines()[-1]


def test_it_prints_nothing_while_the_hub_is_missing_though_a_registry_answers(tmp_path, hub):
    hub.faults.append(Fault(path="mcp-servers", status=503))
    ended = run(tmp_path, "allowlist", "--client", "codex", MCP_HUB_URL=hub.url, MCP_HUB_REGISTRY_URL=hub.url)
    assert "503" in refusal(ended)


def test_it_prints_nothing_for_an_empty_hub(tmp_path):
    with running(MockHub([])) as url:
        assert says(
            refusal(run(tmp_path, "allowlist", "--client", "vscode", MCP_HUB_URL=url)), "export.no_servers"
        )


def test_it_prints_nothing_without_a_history(tmp_path, shared_hub):
    (tmp_path / "a-file").touch()
    settings = {"MCP_HUB_URL": shared_hub, "MCP_HUB_DATA_DIR": tmp_path / "a-file" / "catalog"}
    assert "history" in refusal(run(tmp_path, "allowlist", "--client", "vscode", **settings))


def test_a_client_without_a_policy_is_refused_with_those_that_have_one(tmp_path):
    assert "claude-code, copilot, vscode, codex" in refusal(run(tmp_path, "allowlist", "--client", "cursor"))
