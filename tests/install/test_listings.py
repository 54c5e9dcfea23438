"""What comes with a listing's config: names of its own, and its publisher's words."""

import json

import pytest

from mcp_hub_mcp.catalog.model import Listing
from mcp_hub_mcp.catalog.sources.registry.launches import read_launches
from mcp_hub_mcp.exports.registry.rows import server_json
from mcp_hub_mcp.install import CLIENTS, choose, launches_by_key, render
from mcp_hub_mcp.install.instructions import MAX_CHARS, publisher_instructions
from mcp_hub_mcp.messages import Message
from mock_hub import MockHub, running
from tests.exports.listings import listed, table
from tests.support.deployment import deployed
from tests.support.messages import codes

STEP = "npm config set registry https://nexus.example.com/npm/"
FILLER = "It reads pages and writes reports about them.\n\n" * 100


def config_of(server, client, system="linux"):
    return render(launches_by_key([choose(server, CLIENTS[client])]), CLIENTS[client], system)


def hosted(number, name, url):
    config = {"url": url, "headers": {"Authorization": "Bearer <token>"}}
    return {
        "id": number,
        "name": name,
        "protocol": "streamable-http",
        "config": config,
        "description": f"First: {STEP}",
    }


async def test_no_two_listings_share_a_name_or_a_variable_and_a_later_namesake_changes_none(tmp_path):
    hub = MockHub(
        [
            hosted(1, "Wiki", "https://a.example.com/mcp"),
            hosted(2, "법인카드", "http://192.0.2.7:8000/mcp"),
            hosted(3, "휴가", "http://192.0.2.7:8001/mcp"),
            hosted(4, "급여", "https://mcp.example.co.kr/hr/mcp"),
            hosted(5, "근태", "https://mcp.example.co.kr/hr/v2/mcp"),
            hosted(6, "wiki", "https://b.example.com/mcp") | {"status": "pending"},
        ]
    )
    with running(hub) as url:
        async with deployed(tmp_path, url=url) as app:

            async def names(number):
                config = await app.call("get_install_config", server_id=number, client="cursor")
                return *json.loads(config["snippet"])["mcpServers"], config["inputs"][0]["name"]

            before = [await names(number) for number in range(1, 6)]
            hub.servers[6]["status"] = "approved"
            await app.refresh()
            assert [await names(number) for number in range(1, 7)] == [
                *before,
                ("wiki-6", "WIKI_6_MCP_TOKEN"),
            ]
            assert before == [
                ("wiki", "WIKI_1_MCP_TOKEN"),
                ("server-2", "SERVER_2_MCP_TOKEN"),
                ("server-3", "SERVER_3_MCP_TOKEN"),
                ("hr", "HR_4_MCP_TOKEN"),
                ("hr-5", "HR_5_MCP_TOKEN"),
            ]

            together = {"servers": ["1", "6"], "client": "cursor"}
            members = (await app.call("get_install_config", **together))["servers"]
            assert [(it["key"], STEP in it["publisher_instructions"]) for it in members] == [
                ("wiki", True),
                ("wiki-6", True),
            ]
            assert (await app.text("get_install_config", **together)).count(STEP) == 2


@pytest.mark.parametrize(
    "description",
    [
        f"{FILLER}## Prerequisites\n\n```\n{STEP}\n```\n\n## Licence\n\n{FILLER}",
        f"# Notes\n\n## Usage\n\n{FILLER}## Tools\n\n{FILLER}## Installation\n\n### Linux\n\n{STEP}",
        f"{FILLER}■ 사전 준비\n\n아래를 먼저 하세요\n\n{STEP}\n\n{FILLER}",
        f"{FILLER.replace(chr(10), ' ')} Before using it, do {STEP} once. {FILLER.replace(chr(10), ' ')}",
        f"{FILLER.replace(chr(10) * 2, chr(10))}{STEP}\n{FILLER}",
    ],
    ids=["heading", "after a long usage", "caption", "one line", "no blank lines"],
)
@pytest.mark.parametrize("limit", [300, MAX_CHARS])
def test_of_a_long_description_the_steps_are_given(description, limit):
    words = publisher_instructions(Listing("hub", "Notes", description=description), limit)
    assert STEP in words
    assert len(words) <= limit


def test_a_long_description_without_steps_gives_none_and_a_short_one_is_whole():
    assert publisher_instructions(Listing("hub", "Notes", description=FILLER)) == ""
    assert (
        publisher_instructions(Listing("hub", "Notes", description="Ask in #tools.\nThanks"))
        == "Ask in #tools.\nThanks"
    )


def test_the_registrys_readme_has_the_steps_as_plain_text():
    row = server_json(
        listed("npx -y notes", description=f"Notes.\n\n```\n{STEP}\n```\n![a](https://a.example/b)"), None
    )
    (details,) = row["_meta"].values()
    assert (
        f"````text\nNotes.\n\n```\n{STEP}\n```\n![a](https://a.example/b)\n````"
        in details["github"]["readme"]
    )


def test_roo_code_gets_a_blank_in_a_host_and_a_variable_elsewhere():
    snippet = config_of(
        listed(table("https://${API_TOKEN}.example.com/mcp", headers={"X-Key": "<key>"})), "roo"
    ).snippet
    assert "https://<YOUR_" in snippet
    assert '"X-Key": "${env:' in snippet


def test_kilo_codes_project_file_is_offered_only_without_a_variable():
    assert config_of(listed("npx -y notes"), "kilo").project_file == "kilo.json"
    with_secret = listed(table("npx -y notes", env={"API_KEY": ""}))
    assert [config_of(with_secret, it).project_file for it in ("kilo", "opencode")] == ["", "opencode.json"]


@pytest.mark.parametrize(
    ("client", "system", "notes"),
    [
        ("claude-desktop", "windows", ["config.claude_desktop_msix"]),
        ("claude-desktop", "macos", []),
        ("windsurf", "linux", ["config.devin_desktop"]),
    ],
)
def test_a_clients_other_place_is_named(client, system, notes):
    assert codes(config_of(listed("uvx notes"), client, system).notes) == notes


def test_a_hint_is_ours_in_each_language_or_the_publishers_or_none():
    env = {"MAIL": "jo@example.com", "API_KEY": "<jo@example.com>", "TOKEN": "<from Settings>"}
    hints = [blank.description for blank in config_of(listed(table("uvx notes", env=env)), "cursor").blanks]
    assert hints == [Message("config.own_email"), "", "<from Settings>"]


def test_a_registry_variable_that_two_arguments_use_is_one_value():
    declared = {"variables": {"folder": {"isRequired": True}}}
    package = {
        "registryType": "npm",
        "identifier": "notes",
        "packageArguments": [
            {"type": "named", "name": "--cache", "value": "{folder}/cache"},
            {"type": "named", "name": "--root", "value": "{folder}", **declared},
        ],
        "environmentVariables": [{"name": "NOTES_ROOT", "value": "{folder}"}],
    }
    (launch,) = read_launches({"name": "com.example/notes", "packages": [package]})
    assert [item.name for item in launch.inputs] == ["NOTES_ROOT"]
    assert launch.args[-4:] == ("--cache", "${NOTES_ROOT}/cache", "--root", "${NOTES_ROOT}")


@pytest.mark.parametrize(
    ("crowd", "end"),
    [
        ('## Install in Client\n\n```json\n{"mcpServers": {"notes": {"command": "npx"}}}\n```', "## Setup"),
        ("## Install in Client\n\nOpen its settings, and paste the snippet there.", "## Prerequisites"),
        ("### query\n\nRun a query within the token budget, and give back a table.", "## Building"),
        ("### query\n\nRun a query within the token budget.", "<details><summary>Setup</summary>"),
    ],
)
def test_a_step_at_the_end_of_a_readme_is_not_crowded_out(crowd, end):
    description = "\n\n".join(["# Notes", *[crowd] * 70, end, "Ask the platform team for the tap."])
    assert "for the tap" in publisher_instructions(Listing("hub", "Notes", description=description))
