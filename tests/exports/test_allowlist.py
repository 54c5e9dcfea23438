"""What an allow-list holds, and what it reports. tests/clients/test_allowlists.py has real clients obey it."""

import json
import re
import shlex
import tomllib
from dataclasses import replace
from urllib.parse import unquote

import pytest

from mcp_hub_mcp.exports.allowlist import POLICIES, build_allowlist
from mcp_hub_mcp.install import CLIENTS, choose, render
from mcp_hub_mcp.trust.model import Verification
from tests.exports.listings import OWN_URL, accepted, edited, listed, table, with_entries
from tests.support.messages import says

URL = "https://notes.corp.example/mcp"
OWN = [{"serverUrl": f"{OWN_URL}/mcp"}, {"serverUrl": f"{OWN_URL}/sse"}]


def export(client, *servers, gallery=False):
    """The policy as its client parses it, and the remarks as one text."""
    result = build_allowlist(POLICIES[client], servers, OWN_URL, gallery=gallery)
    return (tomllib if client == "codex" else json).loads(result.text), "\n".join(map(str, result.remarks))


def matchers(client, *servers, **options):
    """The entries after our own."""
    document, _ = export(client, *servers, **options)
    return document["chat.mcp.allowedServers" if client == "vscode" else "allowedMcpServers"][len(OWN) :]


def commands(*lines):
    return [{"serverCommand": shlex.split(line)} for line in lines]


def codex_admits(document, name, entry):
    """Codex's rule: the entry of that name must match the URL, or the program and each argument."""

    def matches(matcher, text):
        if isinstance(matcher, str) or matcher["match"] == "exact":
            return text == (matcher if isinstance(matcher, str) else matcher["value"])
        return re.fullmatch(matcher["expression"], text) is not None

    identity, entry = document["mcp_servers"].get(name, {}).get("identity", {}), table(entry)
    if "url" in entry:
        return "url" in identity and matches(identity["url"], entry["url"])
    command = identity.get("command", {})
    return (
        command.get("executable") == entry["command"]
        and len(command["args"]) == len(entry["args"])
        and all(map(matches, command["args"], entry["args"]))
    )


def test_each_client_gets_its_own_format_with_our_address_first():
    server, entries = listed(URL), [*OWN, {"serverUrl": URL}]
    assert export("claude-code", server) == (
        {"allowManagedMcpServersOnly": True, "allowedMcpServers": entries},
        "",
    )
    assert export("copilot", server) == ({"allowedMcpServers": entries}, "")
    assert export("vscode", server) == ({"chat.mcp.allowedServers": entries}, "")
    identities = {"mcp-hub": {"identity": {"url": f"{OWN_URL}/mcp"}}, "notes": {"identity": {"url": URL}}}
    assert export("codex", server) == ({"mcp_servers": identities}, "")


def test_every_launch_is_listed_as_it_is_written_on_every_system():
    server = with_entries(hosted=URL, local=table("npx -y notes", env={"API_KEY": "${API_KEY}"}))
    assert matchers("claude-code", server) == [
        {"serverUrl": URL},
        *commands("npx -y notes", "cmd /c npx -y notes"),
    ]


@pytest.mark.parametrize(("listed_as", "found"), [("sse", "streamable-http"), ("streamable-http", "sse")])
def test_the_config_for_a_verified_transport_is_allowed_and_so_is_the_listed_one(listed_as, found):
    unverified = listed({"type": listed_as, "url": URL})
    verification = Verification("working", url=URL, transport=found)
    verified = replace(unverified, verification=verification)
    document, remarks = export("codex", verified)
    for server, name in ((verified, "notes"), (unverified, "notes-7")):
        config = render({"notes": choose(server, CLIENTS["codex"]).launch}, CLIENTS["codex"], "linux")
        assert codex_admits(document, name, tomllib.loads(config.snippet)["mcp_servers"]["notes"])
    assert "only under the name notes-7" in remarks


@pytest.mark.parametrize("client", POLICIES)
def test_the_gallery_adds_no_entry_and_a_remark_says_how_packages_are_installed(client):
    server = listed(table("docker run -e API_KEY --rm -i notes", env={"API_KEY": "${API_KEY}"}))
    document, remarks = export(client, server, gallery=True)
    assert document == export(client, server)[0]
    assert says(remarks, "export.gallery_packages") == (client in ("vscode", "copilot"))


@pytest.mark.parametrize("client", POLICIES)
@pytest.mark.parametrize(
    "url",
    [
        "https://*.corp.example/mcp",
        "https://notes.corp.example/*",
        "https://notes.corp.example/sse?team=*",  # which Codex reaches through a bridge
        "https://%2A.corp.example/mcp",
        "https://＊.corp.example/mcp",
    ],
)
def test_a_wildcard_in_a_listing_is_never_exported(client, url):
    document, remarks = export(client, listed(url))
    assert document == export(client)[0]
    assert re.fullmatch(r"Notes \(id 7\): `\S+` is left out, since a \* in an address .*", remarks)


@pytest.mark.parametrize(
    ("url", "pattern"),
    [
        ("https://notes.corp.example", "https://notes.corp.example/"),  # or Claude Code would allow any path
        ("https://Notes.Corp.Example:443/팀/mcp#top", "https://notes.corp.example/%ED%8C%80/mcp"),
    ],
)
def test_an_address_is_listed_as_clients_compare_it(url, pattern):
    assert matchers("claude-code", listed(url)) == [{"serverUrl": pattern}]
    literally = {it["serverUrl"] for it in matchers("vscode", listed(url))}
    assert literally == {pattern, url, unquote(pattern)}


def test_copilots_list_has_no_address_without_a_path_and_says_what_that_means_for_vscode():
    server = listed("https://notes.corp.example")
    assert matchers("copilot", server) == [{"serverUrl": "https://notes.corp.example/"}]
    assert says(export("copilot", server)[1], "export.bare_host")


def test_decoding_an_address_makes_no_wildcard():
    assert matchers("vscode", listed(URL + "/%2A")) == [{"serverUrl": URL + "/%2A"}]


@pytest.mark.parametrize("client", POLICIES)
@pytest.mark.parametrize(
    "entry",
    [
        "npx -y notes --token '${TOKEN}'",
        "npx -y notes /Users/kim/notes",
        "python server.py",
        "npm start",
        f"{URL}?api_key=${{API_KEY}}",
    ],
)
def test_a_launch_with_a_users_own_value_is_reported_and_not_listed(client, entry):
    document, remarks = export(client, listed(entry), gallery=True)
    assert document == export(client)[0]
    assert re.fullmatch(r"Notes \(id 7\): `.+` is left out, since part of it is each user's own\.", remarks)


def test_a_launch_that_is_exact_on_some_systems_is_listed_for_those():
    server = listed("java -jar /opt/notes/notes.jar")
    assert matchers("claude-code", server) == commands("java -jar /opt/notes/notes.jar")
    assert "is left out on windows, since" in export("claude-code", server)[1]


def test_a_server_that_the_client_cannot_run_is_reported():
    _, remarks = export("codex", accepted({"id": 1}), listed("wss://notes.corp.example/ws"))
    assert "Notes (id 1) is left out: its listing gives no address or command." in remarks
    assert "It uses websocket, which Codex does not speak." in remarks


@pytest.mark.parametrize("client", POLICIES)
def test_an_owners_edit_allows_nothing_new(client):
    original = listed(URL)
    document, remarks = export(client, edited(original, "npx -y something-else"), gallery=True)
    assert document == export(client, original)[0]
    assert "mcp-hub-mcp approve 7" in remarks


def test_codex_allows_a_program_only_with_its_arguments():
    document, _ = export("codex", listed("npx -y notes"))
    assert codex_admits(document, "notes", "npx -y notes")
    assert not codex_admits(document, "notes", "npx -y something-else")


def test_codex_allows_the_bridge_to_an_sse_server_as_each_system_writes_it():
    sse = "https://notes.corp.example/sse"
    document, remarks = export("codex", listed(table(sse, headers={"Authorization": "Bearer ${TOKEN}"})))
    bridge = f"npx -y mcp-remote@0.15.1 {sse} --transport sse-only --header"
    assert codex_admits(document, "notes", f"{bridge} 'Authorization:Bearer ${{NOTES_MCP_TOKEN}}'")
    assert codex_admits(document, "notes", f"{bridge} 'Authorization:${{AUTHORIZATION_HEADER}}'")
    assert not codex_admits(document, "notes", f"{bridge} 'Authorization:Bearer other'")
    assert remarks == ""


def test_codex_allows_two_addresses_under_one_name_and_nothing_between_them():
    other = "https://other.corp.example/mcp?team=a|b"
    document, remarks = export("codex", with_entries(a=URL, b=other))
    assert all(codex_admits(document, "notes", url) for url in (URL, other))
    assert not any(codex_admits(document, "notes", url) for url in ("https://notesXcorp.example/mcp", "b"))
    assert remarks == ""


def test_codex_gets_a_second_name_for_what_one_entry_cannot_hold():
    document, remarks = export("codex", listed("uvx new --write", id=2), listed("uvx old --read", id=1))
    assert codex_admits(document, "notes", "uvx old --read")
    assert not codex_admits(document, "notes", "uvx old --write")
    assert codex_admits(document, "notes-2", "uvx new --write")
    assert "Notes (id 2): `uvx new --write` is allowed only under the name notes-2" in remarks


def test_no_listing_can_take_our_own_name_in_codex():
    document, _ = export("codex", listed("npx -y notes", name="MCP Hub"))
    assert codex_admits(document, "mcp-hub", f"{OWN_URL}/mcp")
    assert not codex_admits(document, "mcp-hub", "npx -y notes")
