"""`add` installs servers for each real client, and `status --fix` makes it work again after one has moved."""

import json
import sys

import pytest

from mcp_hub_mcp.install import CLIENTS
from tests.clients.network import this_network
from tests.clients.programs import HERE, MODEL_PORT, PROGRAMS
from tests.clients.real_issuer import RealIssuer
from tests.clients.user import RECORDING_SERVER, User
from tests.support.product import Product, free_port, process, run
from tests.workstation.support import TOKEN, Machine, company, listing, remote_entry

BEARER = {"Authorization": "Bearer ${TOKEN}"}
OLD_PORTS = {client: free_port() for client in PROGRAMS}
NOTES = {"command": "recording-server", "args": ["notes"], "env": {"NOTES_KEY": "${NOTES_KEY}"}}

# What each file holds already: a setting, a server, and comments. Claude Code and Cline refuse a file with comments.
OPENCODE = """{
    // my models
    "autoupdate": false,
    "mcp": {
        "mine": {"type": "local", "command": ["recording-server", "mine"]}, /* keep */
    },
}"""
STRICT = '{\r\n\t"//": "my servers",\r\n\t"mcpServers": {\r\n\t\t"mine": %s\r\n\t}\r\n}'
COMMENTED = (
    '// my settings\n{\n  "ui": {"hideTips": true},\n  "mcpServers": {\n    "mine": %s // keep\n  }\n}\n'
)
MINE = '{"command": "recording-server", "args": ["mine"]}'
FILES = {
    "claude-code": STRICT % MINE,
    "cline": STRICT % MINE,
    "gemini": COMMENTED % MINE,
    "copilot-cli": COMMENTED % MINE,
    "opencode": OPENCODE,
    "kilo": OPENCODE,
    "codex": (
        "# my settings\nhide_agent_reasoning = true\n\n"
        "[mcp_servers.mine] # keep\ncommand = 'recording-server'\nargs = ['mine']\n\n"
        "# the terminal\n[tui]\nanimations = false\n"
    ),
}


def tickets(client_id, address):
    """Each client has a listing of its own to move."""
    return listing(f"tickets-{client_id}", remote_entry(f"{address}/tickets/mcp", headers=BEARER))


@pytest.fixture(scope="module")
def acme(tmp_path_factory):
    folder = tmp_path_factory.mktemp("acme")
    network, log = this_network(), folder / "calls.jsonl"
    listings = [tickets(client, f"http://127.0.0.1:{port}") for client, port in OLD_PORTS.items()]
    model = [sys.executable, HERE / "scripted_model.py", folder / "model.jsonl", MODEL_PORT, '{"greet": {}}']
    with company(folder, lambda _: [*listings, listing("notes", NOTES)], log) as running, process(model):
        network.wait_for(MODEL_PORT)
        running.network, running.log = network, log
        yield running


@pytest.mark.parametrize("client_id", PROGRAMS)
def test_the_client_calls_what_was_added_and_follows_an_approved_move(client_id, acme, tmp_path):
    user = User(tmp_path, PROGRAMS[client_id], acme.network, acme.log)
    server_id, remote = list(PROGRAMS).index(client_id) + 1, f"tickets-{client_id}"
    file, original = user.path(CLIENTS[client_id].file), FILES[client_id].encode()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(original)

    def command(*args, code=0, **variables):
        settings = {
            "MCP_HUB_SERVER_URL": acme.deployment.url,
            "MCP_HUB_TOKEN": TOKEN,
            "XDG_CONFIG_HOME": None,
        }
        done = run(
            user.path("."), *args, **user.env, **settings, MCP_HUB_DATA_DIR=tmp_path / "data", **variables
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    def assert_that_the_client_calls_all():
        acme.log.write_text("", encoding="utf-8")
        printed = user.take_a_turn(["mine", "notes", remote])
        calls = {it["name"]: it for it in map(json.loads, acme.log.read_text(encoding="utf-8").splitlines())}
        assert calls.keys() == {"mine", "notes", "tickets"}, printed
        assert calls["notes"]["env"]["NOTES_KEY"] == "key-of-notes"
        assert calls["tickets"]["headers"]["authorization"] == "Bearer key-of-tickets"

    [token] = acme.call("get_install_config", server_id=server_id, client=client_id)["inputs"]
    secrets = {"NOTES_KEY": "key-of-notes", token["name"]: "key-of-tickets"}
    port = OLD_PORTS[client_id]
    with process([sys.executable, RECORDING_SERVER, acme.log, "http", port]):
        acme.network.wait_for(port)
        command("add", "notes", server_id, "--yes", **secrets)  # it must find the client by itself
        added = iter(file.read_bytes())
        assert all(byte in added for byte in original)  # so it only inserted
        if b"key-of" not in file.read_bytes():
            user.env |= secrets
        assert_that_the_client_calls_all()

    before = file.read_bytes()  # a client may have added to it
    acme.edit(server_id, **tickets(client_id, acme.remote))
    command("status", "--fix", "--yes")
    assert file.read_bytes() == before
    acme.approve(server_id)
    assert f"moved               {remote}" in command("status", code=1)
    command("status", "--fix", "--yes")
    assert file.read_bytes() == before.replace(f"http://127.0.0.1:{port}".encode(), acme.remote.encode())
    assert_that_the_client_calls_all()


BROWSER = """
import sys, httpx
with httpx.Client(trust_env=False, follow_redirects=True) as browser:
    browser.post(browser.get(sys.argv[1]).url, data={"user": "ada"})
"""


def test_the_command_signs_in_at_a_real_issuer_that_registers_no_client(acme, tmp_path):
    issuer, port = RealIssuer(), free_port()
    url = f"http://localhost:{port}"
    issuer.add_client("laptops", "http://127.0.0.1/callback", secret=None, application_type="native")
    settings = issuer.settings_for(url) | {"PORT": port, "MCP_HUB_URL": acme.hub.url}
    with issuer.running(tmp_path), Product(tmp_path / "deployment", **settings):
        machine = Machine(tmp_path, MCP_HUB_SERVER_URL=url, MCP_HUB_SERVER_CLIENT_ID="laptops")
        browser = machine.browser(BROWSER)
        machine.run("add", "notes", "--client", "roo", "--yes", "--no-try", BROWSER=browser)
        assert [entry["state"] for entry in machine.status()["entries"]] == ["approved"]  # with no browser
