"""Conflicts, alternatives, merged snippets, announcements and long descriptions, as a client sees them."""

import json

import pytest

from tests.install import cases
from tests.support.product import run, text_of

NEW, OLD = "https://new.example.com/mcp", "https://old.example.com/mcp"
LONG = "".join(f"Paragraph {number} is about nothing in particular.\n\n" for number in range(1200))


def local(package, **env):
    return {"config": {"command": "npx", "args": ["-y", package], "env": env}}


RECORDS = {
    "Moved": {
        "protocol": "sse",
        "server_url": NEW,
        "config": {"mcpServers": {"moved": {"type": "http", "url": OLD, "headers": {"X-Team": "blue"}}}},
    },
    "Mail": local("mail-example", API_KEY="<your key>") | {"announcement": "Retired in March."},
    "Chat": local("chat-example", API_KEY="여기에 키 입력"),
    "Manual": {
        "description": "Does things. " * 200 + "\n\n## 설치\n\nRun `make install`.\n\n## License\n\nMIT"
    },
    "Pending": local("pending-example") | {"status": "pending"},
    "Long": {
        "description": LONG * 3 + '```json\n{"mcpServers": {"a": {"command": "uvx", "args": ["long"]}}}\n```'
    },
    "Paged": {"description": LONG + "The end."},
    "Source": {"config": {"command": "python", "args": ["server.py"], "cwd": "/opt/build/source"}},
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    rows = [{"id": id, "record": {"name": name} | it} for id, (name, it) in enumerate(RECORDS.items(), 1)]
    with cases.serving(rows, tmp_path_factory.mktemp("listings")) as served:
        yield served


@pytest.fixture
def call(served):
    return served[0]


def install(call, client="cursor", **arguments):
    result = call("get_install_config", client=client, **arguments)
    assert not result.is_error, text_of(result)
    return result.structured_content


def entries(found):
    return json.loads(found["snippet"])["mcpServers"]


def test_a_moved_server_keeps_its_headers_and_its_old_address_can_be_picked(call):
    found = install(call, name="Moved")
    assert entries(found) == {"moved": {"url": NEW, "headers": {"X-Team": "blue"}}}
    assert [OLD in warning and NEW in warning for warning in found["warnings"]] == [True]
    assert found["alternatives"] == [{"launch": "moved", "transport": "streamable-http", "url": OLD}]
    assert entries(install(call, name="Moved", launch="Moved"))["moved"]["url"] == OLD


def test_the_old_address_is_not_chosen_to_spare_a_client_a_bridge(call):
    assert OLD not in install(call, "codex", name="Moved")["snippet"]


def test_the_checker_warns_of_the_old_address_and_leaves_it(call):
    entry = {"url": OLD, "headers": {"X-Team": "blue"}}
    found = call("check_mcp_config", config={"mcpServers": {"a": entry}}, client="cursor").structured_content
    assert [NEW in problem["message"] for problem in found["problems"]] == [True]
    assert json.loads(found["fixed"])["mcpServers"]["a"] == entry


def test_an_unknown_label_is_answered_with_the_known_ones(call):
    result = call("get_install_config", name="Moved", client="cursor", launch="prod")
    assert (result.is_error, "It has: sse, moved." in text_of(result)) == (True, True)


def test_a_project_gets_one_snippet_in_which_no_two_servers_share_a_secret(call):
    found = install(call, "claude-code", servers=["2", "chat", "Mail", "Manual", "5", "Nothing", "99"])
    assert {key: entry["env"] for key, entry in entries(found).items()} == {
        "mail": {"API_KEY": "${API_KEY}"},
        "chat": {"API_KEY": "${CHAT_MCP_API_KEY}"},
    }
    assert [(it["name"], it["description"]) for it in found["inputs"]] == [
        ("API_KEY", "<your key>"),
        ("CHAT_MCP_API_KEY", "여기에 키 입력"),
    ]
    assert [it["name"] for it in found["servers"] if "reason" in it] == ["Manual", "5", "Nothing", "99"]
    assert found["warnings"] == ['Mail: Its publisher announces: "Retired in March."']
    assert len(found["add_command"].splitlines()) == 2


@pytest.mark.parametrize("servers", [[2, 3], "2, Chat", '["2", "3"]'])
def test_servers_are_read_however_a_model_sends_them(call, servers):
    assert list(entries(install(call, servers=servers))) == ["mail", "chat"]


def test_with_no_config_the_publishers_own_section_is_shown(call):
    found = install(call, name="Manual")
    assert (found["snippet"], found["publisher_instructions"]) == ("", "## 설치\n\nRun `make install`.")


def test_a_config_past_the_kept_part_of_a_description_is_found_and_said_to_come_from_there(call):
    found = install(call, name="Long")
    assert entries(found) == {"long": {"command": "uvx", "args": ["long"]}}
    assert ["description" in note for note in found["notes"]] == [True]


def test_details_page_through_a_long_description(call):
    text, offset = "", 0
    while offset is not None:
        page = call("get_mcp_server_details", name="Paged", description_offset=offset).structured_content
        text, offset = text + page["description"], page.get("next_description_offset")
    assert text == RECORDS["Paged"]["description"]


def test_a_working_folder_is_set_in_the_way_that_each_client_can(call):
    folder = "<YOUR_SOURCE_8_MCP_FOLDER>"
    assert entries(install(call, "roo", name="Source"))["source"]["cwd"] == folder
    assert entries(install(call, "claude-code", name="Source"))["source"] == {
        "command": "sh",
        "args": ["-c", 'cd "$0" && exec "$@"', folder, "python", "server.py"],
    }


def test_an_announcement_shows_in_search_install_and_check_and_is_no_problem(call):
    mail = {"command": "npx", "args": ["-y", "mail-example@2"], "env": {"API_KEY": "${env:KEY}"}}
    config = {"mcpServers": {"mail": mail, "mine": {"command": "mine"}}}
    checked = call("check_mcp_config", config=config, client="cursor")
    results = [
        call("search_mcp_servers", query="Mail"),
        call("get_install_config", name="Mail", client="zed"),
    ]
    for result in (*results, checked):
        assert "Retired in March." in text_of(result)
        assert "Retired in March." in json.dumps(result.structured_content)
    assert checked.structured_content["problems"] == []
    assert checked.structured_content["entries"] == [
        {"server": "mail", "listed": True, "state": "approved", "id": 2, "name": "Mail"},
        {"server": "mine", "listed": False, "state": "not_listed"},
    ]
    assert "mcp-hub-mcp try FILE" in checked.structured_content["checked"]


def test_the_command_passes_an_unlisted_server_and_one_with_an_announcement(tmp_path, shared_hub):
    config = {"mcpServers": {"jira": {"url": "https://jira.example.com/mcp"}, "mine": {"command": "mine"}}}
    done = run(tmp_path, "check", "-", "--client", "cursor", input=json.dumps(config), MCP_HUB_URL=shared_hub)
    assert (done.returncode, "Maintenance on Saturday" in done.stdout) == (0, True)
