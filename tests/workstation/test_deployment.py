"""Commands with MCP_HUB_SERVER_URL: what they send, what they print, and how they sign in."""

import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from starlette.requests import Request
from starlette.responses import Response

from mock_hub import running
from tests.support.messages import says
from tests.support.oidc import LoginIssuer
from tests.support.product import PATIENCE, Product, environment, eventually, free_port
from tests.workstation.support import BROWSER, SECRET, TOKEN, Machine

KEY = "ghp_" + "a1B2c3" * 6
LEAKY = f"""{{
  // was {KEY}
  "editor.license": "private-setting",
  "mcpServers": {{
    "a": {{"command": "npx", "args": ["-y", "pkg", "--token", "first-secret1"], "env": {{"X": "{SECRET}"}}}},
    "b": {{"type": "http", "url": "https://jo:second-secret@b.example/mcp?api_key=third-secret3",
      "headers": {{"X-A": "fourth"}}}}
  }}
}}"""


@pytest.mark.parametrize(
    "args", [("search", "wiki"), ("show", "clock"), ("config", 1, 2, "--client", "codex")], ids=str
)
def test_a_command_prints_what_it_would_at_the_hub(machine, acme, args):
    at_the_hub = machine.run(*args, MCP_HUB_SERVER_URL=None, MCP_HUB_URL=acme.hub.url)
    at_the_deployment = machine.run(*args, MCP_HUB_SERVER_URL=f"{acme.deployment.url}/mcp")
    assert at_the_deployment.replace(f"MCP_HUB_SERVER_URL={acme.deployment.url} ", "") == at_the_hub


def test_check_gives_the_same_verdict_though_no_secret_leaves_the_machine(machine, acme):
    sent = []

    async def eavesdropper(scope, receive, send):
        if scope["type"] == "http":
            sent.append(body := await Request(scope, receive).body())
            headers = {"authorization": f"Bearer {TOKEN}"}
            async with httpx.AsyncClient(trust_env=False, timeout=PATIENCE) as client:
                reply = await client.post(f"{acme.deployment.url}/mcp", content=body, headers=headers)
            await Response(reply.content, reply.status_code)(scope, receive, send)

    machine.write(".roo/mcp.json", LEAKY)
    check = ("check", ".roo/mcp.json", "--json")
    at_the_hub = machine.run(*check, code=1, MCP_HUB_SERVER_URL=None, MCP_HUB_URL=acme.hub.url)
    with running(eavesdropper) as url:
        assert json.loads(machine.run(*check, code=1, MCP_HUB_SERVER_URL=url)) == json.loads(at_the_hub)
        machine.run("status", code=1, MCP_HUB_SERVER_URL=url)
    assert len(sent) == 3
    for private in (KEY, SECRET, "private-setting", "-secret", "fourth"):
        assert private.encode() not in b"".join(sent)


def test_check_sends_nothing_of_a_file_that_does_not_parse(machine):
    machine.write(".roo/mcp.json", LEAKY[:-1])
    nowhere = f"http://127.0.0.1:{free_port()}"
    assert "error (line 9" in machine.run("check", ".roo/mcp.json", code=1, MCP_HUB_SERVER_URL=nowhere)


def test_try_adds_what_the_deployment_knows_and_works_without_it(machine, acme):
    machine.write(".mcp.json", {"mcpServers": {"clock": {"type": "http", "url": f"{acme.remote}/clock/mcp"}}})
    assert says(machine.run("try", ".mcp.json"), "warning.announcement", text="Down on Friday.")
    printed = machine.run("try", ".mcp.json", MCP_HUB_TOKEN="wrong")
    assert says(printed, "upstream.refused", token_setting="MCP_HUB_TOKEN")
    assert "ok      clock" in printed


def test_the_line_in_the_result_and_on_the_site_installs_the_server(machine, acme):
    line = acme.call("get_install_config", name="clock", client="cursor")["install_command"]
    page = acme.deployment.get(
        "/servers/3?client=cursor&os=linux", headers={"authorization": f"Bearer {TOKEN}"}
    )
    assert line in page.text
    settings = machine.settings | {"MCP_HUB_SERVER_URL": None, "PATH": Path(sys.executable).parent}
    subprocess.run(
        f"{line} --yes --no-try",
        shell=True,
        check=True,
        env=environment(machine.project, **settings),
        cwd=machine.project,
    )
    assert list(machine.servers("~/.cursor/mcp.json")) == ["clock"]


def test_a_projects_env_file_neither_gets_the_token_nor_stops_the_command(machine):
    machine.write(".env", f"MCP_HUB_SERVER_URL=http://127.0.0.1:{free_port()}\n")
    assert says(machine.run("show", 3, code=1, MCP_HUB_SERVER_URL=None), "workstation.address_from_env_file")
    machine.write(".env", "PORT=of-my-web-app\n")
    assert machine.run("show", 3, PORT=None).startswith("clock (id 3)")


def test_under_oidc_the_user_signs_in_once_in_the_browser(acme, tmp_path):
    issuer, port = LoginIssuer(clients={"laptops": None}), free_port()
    url = f"http://127.0.0.1:{port}"
    with (
        running(issuer) as issuer.url,
        Product(
            tmp_path / "oidc",
            PORT=port,
            MCP_HUB_URL=acme.hub.url,
            MCP_HUB_PUBLIC_URL=url,
            MCP_HUB_OIDC_ISSUER=issuer.url,
        ),
    ):
        machine = Machine(tmp_path, MCP_HUB_SERVER_URL=url)
        browser = machine.browser(BROWSER)
        assert says(machine.run("show", 3, code=1), "workstation.not_signed_in")
        machine.run("show", 3, "--json", code=1, BROWSER=browser)
        assert issuer.authorizations == []

        issuer.token_reply = {"expires_in": 1}
        assert "clock (id 3)" in machine.run("show", 3, BROWSER=browser)
        issuer.token_reply = {}
        eventually(lambda: machine.run("show", 3, "--json") and issuer.refreshes)
        assert len(issuer.authorizations) == 1

        # As at most companies, where the issuer lets no program register itself.
        issuer.metadata = {"registration_endpoint": None}
        another = {"MCP_HUB_DATA_DIR": tmp_path / "another", "BROWSER": browser}
        assert says(machine.run("show", 3, code=1, **another), "workstation.needs_client_id")
        machine.run("show", 3, MCP_HUB_SERVER_CLIENT_ID="laptops", **another)
        assert issuer.authorizations[-1]["client_id"] == "laptops"


@pytest.mark.parametrize(
    "atlas", ["https://atlas.example/mcp", "https://atlas.example/sse", "<https://atlas.example/sse>"]
)
def test_check_judges_the_values_here_whether_or_not_the_catalog_corrects_an_entry(machine, acme, atlas):
    env = {"DB": "postgres://jo:Sw0rdfish9@db.example:5432/x", "ERP_DSN": "app/Sw0rdfish8@erp:1521/o"}
    entries = {
        "db": {"command": "npx", "args": ["-y", "db"], "env": env},
        "atlas": {"url": atlas, "headers": {"X-Team": "플랫폼팀", "X-Site": "no\u200brth"}},
        "bare": "uvx notes --token Sw0rdfish7",
    }
    machine.write(".cursor/mcp.json", json.dumps({"mcpServers": entries}))
    check = ("check", ".cursor/mcp.json", "--json")
    here = json.loads(machine.run(*check, code=1, MCP_HUB_SERVER_URL=None, MCP_HUB_URL=acme.hub.url))
    there = json.loads(machine.run(*check, code=1))
    assert "@db.example:5432/x" in there["fixed"]
    assert '"https://atlas.example/mcp"' in there["fixed"]
    assert there["fixed"] == here["fixed"]
    for part in ("problems", "notes"):
        assert sorted(map(str, there[part])) == sorted(map(str, here[part]))
    status = machine.run("status", code=1)
    assert says(status, "check.header_not_latin")
    assert says(status, "check.invisible_character")
