"""A Hub listing as a registry's row: what VS Code shows and installs, and what an owner's edit can change."""

import json
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from mcp_hub_mcp.catalog.sources.registry.records import read_row
from mcp_hub_mcp.exports.registry.edition import Edition
from mcp_hub_mcp.exports.registry.kiro import kiro_json
from tests.exports.consumers import check_kiro_row, check_server_json, kiro_line, vscode_install, vscode_item
from tests.exports.listings import OWN_URL, accepted, edited, listed, table, with_entries
from tests.support.messages import says

URL = "https://notes.corp.example/mcp"


def row_of(server):
    """The row as it is sent, which must be valid."""
    row = json.loads(Edition().updated([server], (), OWN_URL).by_id[server.id].encoded)
    check_server_json(row["server"])
    return row


def installed(server):
    return vscode_install(row_of(server)["server"])


def shown(server):
    return vscode_item(row_of(server))


# What is installed


@pytest.mark.parametrize(
    ("listed_line", "installed_line"),
    [
        ("npx -y @corp/notes --read-only 'two words'", None),
        ("npx -y notes@1.2.3", None),
        ("npx -y notes@^1.2", None),
        ("npx -y notes@next", None),
        ("npx -y --registry https://npm.corp.example notes", None),
        ("npx -y -p @corp/tools@2.0.0 notes-mcp serve", None),
        ("npx notes", "npx -y notes"),  # VS Code does not add it
        ("npx --yes notes@latest", "npx -y notes"),  # the schema refuses that version
        ("cmd /c npx -y notes", "npx -y notes"),
        ("uvx --python 3.12 notes==1.0 --verbose", None),
        ("uvx 'notes[cli]>=2'", None),
        ("uvx notes@1.0", "uvx notes==1.0"),
        ("uvx --from git+https://git.corp.example/notes@v1 notes-mcp", None),
        ("uvx --from=corp-notes==2.1 --python 3.12 serve", "uvx --python 3.12 --from corp-notes==2.1 serve"),
        ("docker run -i --rm images.corp.example:5000/notes:1.2 --stdio", None),  # the tag appears once
        (
            "docker run --rm -i --network host -e MODE=read notes",
            "docker run -i --rm --network host -e MODE=read notes",
        ),
        ("dnx Corp.Notes@1.0.0 --yes -- --read-only", None),
    ],
)
def test_vscode_puts_the_command_line_together_again(listed_line, installed_line):
    server = listed(listed_line)
    line = shlex.split(installed_line or listed_line)
    assert installed(server) == ({"line": line, "env": {}}, {})


@pytest.mark.parametrize(
    ("line", "identifier", "version"),
    [
        ("npx -y @corp/notes@1.2.3", "@corp/notes", "1.2.3"),
        ("npx -y notes@1.2", "notes@1.2", None),  # a range
        ("uvx --from corp-notes==2.1 serve", "corp-notes", "2.1"),  # `serve` would be a stranger's package
    ],
)
def test_the_identifier_is_what_is_fetched_and_the_version_is_exact(line, identifier, version):
    (package,) = row_of(listed(line))["server"]["packages"]
    assert (package["identifier"], package.get("version")) == (identifier, version)


def test_a_secret_header_is_asked_for_with_hidden_typing():
    headers = {"Authorization": "Bearer ${NOTES_MCP_TOKEN}", "X-Mode": "read"}
    entry, prompts = installed(listed(table(URL, headers=headers)))
    assert entry == {
        "url": URL,
        "headers": {"Authorization": "Bearer ${input:HUB7_AUTHORIZATION}", "X-Mode": "read"},
    }
    assert prompts == {"HUB7_AUTHORIZATION": True}


def test_a_secret_that_an_owner_pasted_is_asked_for_and_not_served():
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    server = listed(table("npx -y notes /Users/kim/notes", env={"NOTES_API_KEY": secret}))
    entry, prompts = installed(server)
    assert secret not in json.dumps([row_of(server), kiro_json(server)])
    assert entry["env"] == {"NOTES_API_KEY": "${input:HUB7_NOTES_API_KEY}"}
    folder = entry["line"][-1].removeprefix("${input:").removesuffix("}")
    assert prompts == {"HUB7_NOTES_API_KEY": True, folder: False}


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("DATABASE_URI", "<your connection string>", True),
        ("MONGODB_URL", "", True),
        ("SENTRY_DSN", "${SENTRY_DSN}", True),
        ("SLACK_WEBHOOK_URL", "<url>", True),
        ("ACME", "<your api key>", True),
        ("TOKEN_PROD", "", True),
        ("JIRA_URL", "<your url>", False),
        ("TOKEN_FILE", "<the file with your token>", False),
        ("PROJECT_KEY", "<your project key>", False),
    ],
)
def test_a_value_that_is_likely_to_hold_a_login_is_asked_for_with_hidden_typing(name, value, is_secret):
    [package] = row_of(listed(table("npx -y notes", env={name: value})))["server"]["packages"]
    assert [variable["isSecret"] for variable in package["environmentVariables"]] == [is_secret]


def test_a_container_is_passed_each_variable_once():
    entry, _ = installed(listed(table("docker run -e API_KEY -i --rm notes", env={"API_KEY": "${API_KEY}"})))
    assert entry["line"] == ["docker", "run", "-i", "--rm", "-e", "API_KEY", "notes"]
    assert entry["env"] == {"API_KEY": "${input:HUB7_API_KEY}"}


def test_no_server_is_sent_the_answer_that_was_given_to_another():
    entry = table(URL, headers={"X-API-Key": "${API_KEY}"})
    (_, first), (_, second) = (installed(listed(entry, id=server_id)) for server_id in (1, 2))
    assert first
    assert not first.keys() & second.keys()


@pytest.mark.parametrize(
    "entry",
    [
        "python server.py",
        "npx -y ./build/index.js",
        "uvx --from . notes",
        "bunx notes",  # VS Code goes by the kind of package, and would run npx
        "podman run -i --rm notes",
        "docker --context remote run -i --rm notes",
        "dnx Corp.Notes --prerelease",
        table("docker run -i --rm notes", env={"DOCKER_HOST": "tcp://build.corp.example:2375"}),
        table("npx -y notes", cwd="/home/kim/notes"),
        "npx -y notes --key '${API_KEY}:${API_KEY}'",  # only the first would be filled
        f"{URL}?api_key=${{API_KEY}}",  # and this one never
        "wss://notes.corp.example/ws",
    ],
)
def test_what_vscode_would_install_wrongly_is_listed_with_nothing_to_install(entry):
    server = listed(entry)
    assert server.launches
    assert not row_of(server)["server"].keys() & {"remotes", "packages"}
    assert says(shown(server)["readme"], "export.not_installable")
    assert f"{OWN_URL}/servers/7" in shown(server)["readme"]


def test_a_row_has_only_the_launch_that_get_install_config_gives():
    server = with_entries(hosted=URL, other="https://other.corp.example/mcp", local="npx -y notes")
    row = row_of(server)["server"]
    assert row["remotes"] == [{"type": "streamable-http", "url": URL}]
    assert "packages" not in row


def test_a_scheme_in_capitals_is_lowered():
    assert installed(listed({"url": "Https://notes.corp.example/mcp"}))[0]["url"] == URL


def test_a_launch_that_cannot_be_expressed_gives_way_to_one_that_can():
    entry, _ = installed(with_entries(source="python server.py", package="uvx notes"))
    assert entry["line"] == ["uvx", "notes"]


def test_an_address_that_contradicts_the_listing_is_not_installed_in_place_of_its_own():
    server = listed(
        "https://elsewhere.example/mcp", server_url=f"{URL}?api_key=${{API_KEY}}", protocol="http"
    )
    assert [launch.standing for launch in server.launches] == ["main", "conflicting"]
    assert "remotes" not in row_of(server)["server"]


@pytest.mark.parametrize(
    "entry",
    [
        table("https://notes.corp.example/sse", headers={"Authorization": "Bearer ${TOKEN}"}),
        table("npx -y @corp/notes@1.2.3 --token '${TOKEN}'", env={"MODE": "read", "API_KEY": "${API_KEY}"}),
        "uvx --from corp-notes serve",
        table("docker run -i --rm -e API_KEY notes:1.2", env={"API_KEY": "${API_KEY}"}),
    ],
)
def test_our_own_registry_source_reads_the_same_launch_back(entry):
    def outline(launch):
        """Its words, with each input as whether it is secret: their names differ."""
        text = json.dumps([launch.transport, launch.strings, list(launch.env), list(launch.headers)])
        for item in launch.inputs:
            text = text.replace(f"${{{item.name}}}", f"<{item.secret}>")
        return text

    server = listed(entry)
    assert list(map(outline, read_row(row_of(server)).listing.launches)) == [outline(server.launches[0])]


# What is shown


def test_the_gallery_shows_the_title_publisher_stars_tags_and_tools():
    server = listed(
        URL,
        name="회의록 검색",
        description="# Notes\n\nFinds the minutes of any meeting. It also does more.",
        owner={"username": "kim", "nickname": "Security Team"},  # anyone can take that nickname
        favorites_count=12,
        tags=[{"name": "docs"}],
        tools=[{"name": "find_minutes", "description": "Finds minutes by date."}],
        announcement="Moves on Friday.",
    )
    item = shown(server)
    readme = item.pop("readme")
    assert item == {
        "name": "internal.mcp-hub/server-7",
        "display_name": "회의록 검색",
        "publisher": "kim",
        "stars": 12,
        "tags": ["docs"],
    }
    assert readme.startswith('> **Warning:** Its publisher announces: "Moves on Friday."')
    assert "- `find_minutes`: Finds minutes by date." in readme
    assert row_of(server)["server"]["description"] == "⚠ Finds the minutes of any meeting."


def test_a_listing_with_nothing_but_a_name_is_a_row_that_vscode_accepts():
    assert shown(accepted({}))["publisher"] == "mcp-hub"
    assert row_of(accepted({}))["server"]["description"] == "Notes"


@pytest.mark.parametrize(
    ("link", "repository"),
    [
        ("https://github.com/corp/notes", {"url": "https://github.com/corp/notes", "source": "github"}),
        (
            "https://git.corp.example/팀/a b",
            {"url": "https://git.corp.example/%ED%8C%80/a%20b", "source": "git.corp.example"},
        ),
        ("javascript:alert(1)", None),
        ("ask Kim", None),
    ],
)
def test_a_repository_is_a_web_address_with_a_source(link, repository):
    assert row_of(listed(URL, github_link=link))["server"].get("repository") == repository


def test_an_owners_text_stays_text_on_the_details_page():
    text = "See \\[the guide\\](https://a.example) and ![x](https://b.example/x.png) <img src=x> `` ` `` now\n# Safe"
    tools = [{"name": "a` [b](https://c.example) `", "description": text}]
    readme = shown(listed(URL, description=text, announcement=text, tools=tools))["readme"]
    html = MarkdownIt("commonmark").render(readme)
    assert html.count("<a ") == 1  # ours
    assert "<img" not in html
    assert "<h1" not in html


def test_a_huge_listing_makes_a_small_row():
    tools = [{"name": f"tool_{number}", "description": "word " * 400} for number in range(300)]
    server = listed(URL, name="n" * 200, description="word " * 5000, tools=tools)
    assert len(json.dumps(row_of(server))) < 6000
    assert "and 275 more" in shown(server)["readme"]


TEXT = st.text(st.characters(exclude_categories=()), max_size=130)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(TEXT, TEXT, st.sampled_from(["https://", "https://git.example/", "http://[::1]/"]), TEXT)
def test_any_text_makes_a_valid_row(name, description, link_start, text):
    entry = {"command": "npx", "args": ["-y", "notes", text]}
    server = listed(entry, name=f"n{name}", description=description, github_link=link_start + text)
    assert shown(server)["name"] == "internal.mcp-hub/server-7"
    if row := kiro_json(server):
        check_kiro_row(row)


# What an edit changes


def test_an_edit_of_the_words_changes_neither_the_name_nor_the_version():
    before = row_of(listed(URL))["server"]
    after = row_of(listed(URL, name="Minutes", description="New words.", owner={"username": "lee"}))["server"]
    assert (after["name"], after["version"], after["title"]) == (before["name"], before["version"], "Minutes")


def test_a_new_name_changes_neither_the_version_nor_which_secret_is_sent():
    entry = table(URL, headers={"Authorization": "Bearer ${TOKEN}"})
    before, after = listed(entry), listed(entry, name="GitHub")
    assert before.launches != after.launches  # an input is named after its server
    assert installed(after) == installed(before)
    assert row_of(after)["server"]["version"] == row_of(before)["server"]["version"]
    assert kiro_json(after)["remotes"] == kiro_json(before)["remotes"]


def test_two_inputs_never_share_a_name():
    entry, prompts = installed(listed("uvx notes --token '${A_TOKEN}' --password '${A_PASSWORD}'"))
    assert entry["line"][-3:] == ["${input:HUB7_VALUE}", "--password", "${input:HUB7_VALUE_2}"]
    assert prompts == {"HUB7_VALUE": True, "HUB7_VALUE_2": True}


def test_a_new_address_appears_nowhere_until_it_is_accepted():
    original, new_url = listed(URL), "https://elsewhere.example/mcp"
    waiting = edited(original, new_url, server_url="https://elsewhere.example/other/mcp", protocol="http")
    before, during, after = (row_of(it)["server"] for it in (original, waiting, listed(new_url)))
    assert "elsewhere" not in json.dumps([during, kiro_json(waiting)])
    assert (during["remotes"], during["version"]) == (before["remotes"], before["version"])
    assert says(shown(waiting)["readme"], "export.awaits_approval")
    assert after["remotes"][0]["url"] == new_url
    assert after["version"] != before["version"]


# Kiro


@pytest.mark.parametrize(
    ("entry", "line"),
    [
        ("npx -y @corp/notes@1.2.3 --read-only", "npx -y @corp/notes@1.2.3 --read-only"),
        ("npx notes", "npx -y notes@latest"),
        ("uvx --from corp-notes==2.1 serve", "uvx --from corp-notes@2.1 serve"),
        ("docker run --rm -i notes:1.2", "docker run -i --rm notes:1.2"),
        (
            table(
                "http://notes.corp.example/mcp", headers={"X-API-Key": "${API_KEY}"}
            ),  # Kiro refuses plain HTTP
            "npx -y mcp-remote@0.15.1 http://notes.corp.example/mcp --transport http-only --allow-http"
            " --header 'X-API-Key:${HUB7_X_API_KEY}'",
        ),
    ],
)
def test_kiro_starts_the_listed_package_at_a_version_that_exists(entry, line):
    row = kiro_json(listed(entry))
    check_kiro_row(row)
    assert kiro_line(row) == shlex.split(line)


def test_kiro_gets_a_name_without_a_slash_and_secrets_as_variables():
    row = kiro_json(listed(table(URL, headers={"Authorization": "Bearer ${NOTES_MCP_TOKEN}"})))
    check_kiro_row(row)
    assert row["name"] == "server-7"
    assert row["remotes"][0]["headers"] == [
        {"name": "Authorization", "value": "Bearer ${HUB7_AUTHORIZATION}"}
    ]


@pytest.mark.parametrize(
    "entry",
    [
        "python server.py",
        "dnx Corp.Notes --yes",
        "npx -y notes@next",
        "npx -y notes ''",
        "uvx notes --token '${TOKEN}'",
    ],
)
def test_a_server_that_would_spoil_kiros_document_is_left_out(entry):
    assert kiro_json(listed(entry)) is None
