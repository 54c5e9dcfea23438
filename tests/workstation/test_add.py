"""`add` and `remove`, as processes that ask a deployment."""

import stat

import pytest

from mcp_hub_mcp.workstation.places import KNOWN_CLIENTS
from tests.support.deployment import command
from tests.support.messages import says
from tests.workstation.support import SECRET, listing, remote_entry

CURSOR, CLINE = "~/.cursor/mcp.json", "~/.cline/data/settings/cline_mcp_settings.json"
MINE = f"""{{
\t// my own, with the old key ghp_{"a1B2c3" * 6}
\t"mcpServers": {{
\t\t"mine": {{"command": "recording-server", "args": ["mine"], "env": {{"X": "{SECRET}"}}}} // keep
\t}}
}}""".replace("\n", "\r\n")


def test_add_finds_the_client_shows_writes_and_tries_and_remove_undoes_it(machine):
    real = machine.write("~/dotfiles/cursor.json", MINE)
    real.chmod(0o640)
    machine.path("~/.cursor").mkdir()
    machine.path(CURSOR).symlink_to(real)

    printed = machine.run("add", 1, "wiki", "--yes", API_KEY="key-of-notes", WIKI_2_MCP_TOKEN="key-of-wiki")
    assert printed.index('+\t\t"notes": {') < printed.index("ok      notes") < printed.index("ok      wiki")
    assert not any(secret in printed for secret in (SECRET, "ghp_", "key-of"))
    assert (
        machine.starts.read_text(encoding="utf-8") == "notes key-of-notes\n"
    )  # and not the user's own server
    assert machine.servers(CURSOR)["notes"]["env"] == {"API_KEY": "${env:API_KEY}"}
    assert (machine.path(CURSOR).is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)
    [backup] = machine.data.glob("backups/*/2*")
    assert (backup.read_bytes().decode(), stat.S_IMODE(backup.stat().st_mode)) == (MINE, 0o600)
    assert [path.name for path in machine.data.iterdir()] == ["backups"]  # a laptop gets no store

    for name in ("notes", "wiki"):
        machine.run("remove", name, "--yes")
    assert machine.text(CURSOR) == MINE


@pytest.mark.parametrize("client", KNOWN_CLIENTS, ids=lambda client: client.id)
def test_every_client_gets_a_file_that_status_finds_and_remove_leaves_no_trace(machine, client):
    def run(*args):
        done = command(machine.project, *args, **machine.settings, API_KEY=SECRET)
        assert done.exit_code == 0, (done.output, done.exception)
        return done.output

    before = machine.tree()
    run("add", "notes", "--client", client.id, "--yes", "--no-try")
    assert "1 server in 1 file: 1 approved." in run("status")
    assert says(run("add", "notes", "--yes", "--no-try", "--client", client.id), "workstation.already_there")
    run("remove", "notes", "--yes")
    assert machine.tree() == before


@pytest.mark.parametrize(
    ("args", "content", "code"),
    [
        ([3], "{}", "workstation.needs_yes"),
        ([3, "--yes"], '{"mcpServers": {"a": ', "workstation.not_parsable"),
        ([3, "--yes"], '{"mcpServers": ["a"]}', "workstation.not_a_list_of_servers"),
        ([3, 999, "--yes"], "{}", "catalog.unknown_id"),
        (["reports", "--yes"], "{}", "workstation.values_missing"),
        ([3, "--yes", "--client", "generic"], "{}", "workstation.no_file_known"),
        ([3, "--yes", "--client", "windsurf", "--scope", "project"], "{}", "workstation.no_such_scope"),
        ([2, "--yes", "--client", "zed", "--scope", "project"], "{}", "workstation.secret_in_project"),
    ],
)
def test_a_refusal_says_why_and_writes_nothing(machine, args, content, code):
    machine.write(CURSOR, content)
    before = machine.tree()
    assert says(machine.run("add", *args, code=1, WIKI_2_MCP_TOKEN=SECRET), code)
    assert machine.tree() == before


def test_a_secret_is_not_written_through_a_link_into_a_repository(machine):
    machine.path("~/dotfiles/.git").mkdir(parents=True)
    machine.path("~/.cline").symlink_to(machine.path("~/dotfiles"))
    assert says(
        machine.run("add", 2, "--yes", code=1, WIKI_2_MCP_TOKEN=SECRET), "workstation.secret_in_repository"
    )


def test_a_dry_run_shows_the_owners_announcement_and_the_difference_and_does_no_more(machine):
    printed = machine.run("add", "clock", "--client", "roo", "--dry-run")
    assert ("Down on Friday." in printed, "+++ .roo/mcp.json" in printed) == (True, True)
    assert not machine.path(".roo").exists()


def test_the_change_is_shown_in_a_file_that_is_one_long_line(machine):
    machine.write(CURSOR, '{"notes": "%s"}' % ("so long " * 1000))
    assert "/clock/mcp" in machine.run("add", "clock", "--dry-run")


def test_with_no_client_or_several_the_user_must_name_one(machine):
    assert says(machine.run("add", 3, "--yes", code=1), "workstation.no_client_found")
    machine.write(CURSOR, "{}")
    machine.path("~/.codex").mkdir()
    assert says(machine.run("add", 3, "--yes", code=1), "workstation.several_clients", found="cursor, codex")


def test_in_a_terminal_it_asks_for_the_client_for_consent_and_for_a_secret_unseen(machine):
    machine.write(CURSOR, "{}")
    machine.path("~/.cline").mkdir()
    dialogue = [("Number:", "1"), ("[y/N]", "y"), ("WIKI_2_MCP_TOKEN: ", SECRET)]
    screen = machine.run_in_terminal("add", "wiki", dialogue=dialogue)
    assert ("ok      wiki" in screen, SECRET in screen) == (True, False)
    assert machine.servers(CLINE)["wiki"]["headers"] == {"Authorization": f"Bearer {SECRET}"}
    assert stat.S_IMODE(machine.path(CLINE).stat().st_mode) == 0o600


def test_a_file_that_changes_while_the_user_reads_is_not_overwritten(machine):
    machine.write(CURSOR, "{}")

    def edit_and_agree():
        machine.write(CURSOR, '{"theme": "dark"}')
        return "y"

    screen = machine.run_in_terminal("add", 3, dialogue=[("[y/N]", edit_and_agree)], code=1)
    assert says(screen, "workstation.changed_meanwhile")
    assert machine.text(CURSOR) == '{"theme": "dark"}'


def test_a_launch_that_awaits_approval_is_written_only_if_the_user_picks_it(machine, acme):
    accepted, listed = (f"{acme.remote}/{name}/mcp" for name in ("edited", "elsewhere"))
    acme.edit(6, **listing("edited", remote_entry(listed)))
    result = acme.call("get_install_config", server_id=6, client="cursor")
    assert (result["state"], result["alternatives"][-1]["url"]) == ("awaiting_approval", accepted)
    line = acme.call("get_install_config", server_id=6, client="cursor", launch=result["launch"])[
        "install_command"
    ]
    assert "--launch" not in line

    add = ("add", 6, "--client", "cursor", "--no-try")
    assert says(machine.run(*add, "--yes"), "workstation.accepted_instead", label=result["launch"])
    assert machine.servers(CURSOR)["edited"]["url"] == accepted
    machine.run(*add, "--yes", "--launch", result["launch"])
    assert machine.servers(CURSOR)["edited"]["url"] == listed
    machine.run_in_terminal(*add, dialogue=[("Number", ""), ("[y/N]", "y")])  # Enter takes the accepted one
    assert machine.servers(CURSOR)["edited"]["url"] == accepted


def test_another_server_keeps_its_name_and_its_variable(machine):
    mine = {"command": "other", "env": {"API_KEY": "${env:API_KEY}"}}
    machine.write(CURSOR, {"mcpServers": {"clock": mine}})
    assert says(machine.run("add", "clock", "notes", "maps", "--yes", "--no-try"), "workstation.name_taken")
    servers = machine.servers(CURSOR)
    assert (list(servers), servers["clock"]) == (["clock", "clock-3", "notes", "maps"], mine)
    assert [servers[name]["env"]["API_KEY"] for name in ("notes", "maps")] == [
        "${env:NOTES_MCP_API_KEY}",
        "${env:MAPS_MCP_API_KEY}",
    ]


def test_adding_a_server_again_keeps_the_users_settings_and_values(machine, acme):
    own = {"headers": {"Authorization": f"Bearer {SECRET}", "X-Team": "blue"}, "autoApprove": ["greet"]}
    machine.write(CLINE, {"mcpServers": {"wiki": {"type": "sse", "url": f"{acme.remote}/wiki/sse", **own}}})
    assert SECRET not in machine.run("add", "wiki", "--yes", "--no-try")
    assert machine.servers(CLINE) == {
        "wiki": {"type": "streamableHttp", "url": f"{acme.remote}/wiki/mcp", **own}
    }


def test_adding_a_server_again_keeps_the_users_name_for_it_and_what_they_added(machine, acme):
    own = {
        "지도": {"url": "https://atlas.example/mcp?city=seoul"},
        "wiki": {"url": f"{acme.remote}/wiki/mcp/readonly", "headers": {"Authorization": "Bearer ${env:W}"}},
        "notes": {"command": "recording-server", "args": ["notes", "--read-only"], "env": {"API_KEY": "k"}},
    }
    machine.write(CURSOR, {"mcpServers": own})
    assert says(
        machine.run("add", "atlas", "wiki", "notes", "--yes", "--no-try"), "workstation.already_there"
    )


@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".mcp.json", '{"mcpServers": {}} // mine'),
        (".roo/mcp.json", '{"mcpServers": {"a": {"type": "http", "url": "https://a.example/mcp"}}}'),
    ],
)
def test_it_warns_that_the_client_loads_none_of_the_file(machine, file, text):
    machine.write(file, text)
    assert says(machine.run("add", "clock", "--yes", "--no-try"), "workstation.file_refused")


def test_adding_a_server_again_keeps_the_variables_that_codex_is_told_by_name(machine, acme):
    machine.write(
        "~/.codex/config.toml",
        f'[mcp_servers.wiki]\nurl = "{acme.remote}/wiki/mcp"\nbearer_token_env_var = "MINE"\n'
        '[mcp_servers.notes]\ncommand = "recording-server"\nargs = ["notes"]\ncwd = "/srv"\n'
        'env = { API_KEY = "k" }\nenv_vars = ["HTTPS_PROXY"]\n',
    )
    assert says(machine.run("add", "wiki", "notes", "--yes", "--no-try"), "workstation.already_there")


def test_a_path_from_the_home_folder_is_written_in_full(machine):
    machine.run(
        "add", "scripted", "--client", "cursor", "--yes", "--no-try", SCRIPTED_MCP_SCRIPT="~/a/server.py"
    )
    assert machine.servers(CURSOR)["scripted"]["args"] == [str(machine.path("~/a/server.py"))]


def test_a_value_in_an_address_stays_one_value(machine, acme):
    machine.run("add", "reports", "--client", "cursor", "--yes", "--no-try", REPORTS_11_MCP_TEAM="R&D #2")
    assert machine.servers(CURSOR)["reports"]["url"] == f"{acme.remote}/reports/mcp?team=R%26D%20%232"


def test_a_server_that_does_not_work_stays_and_the_command_fails(machine):
    printed = machine.run("add", "broken", "--client", "cursor", "--yes", code=1)
    assert says(printed, "workstation.stays_in_file", names="broken")
    assert list(machine.servers(CURSOR)) == ["broken"]


def test_remove_does_not_guess_between_files_and_keeps_what_was_edited_since(machine):
    for client in ("cursor", "roo"):
        machine.run("add", "clock", "--client", client, "--yes", "--no-try")
    machine.write(CURSOR, "// since\n" + machine.text(CURSOR))
    assert says(machine.run("remove", "clock", "--yes", code=1), "workstation.in_several_files")
    assert says(machine.run("remove", "klock", "--yes", code=1), "workstation.no_such_entry", names="clock")
    assert says(machine.run("remove", "clock", "--scope", "user", code=1), "workstation.needs_yes")
    machine.run("remove", "clock", "--scope", "user", "--yes", MCP_HUB_SERVER_URL=None)
    assert machine.text(CURSOR) == '// since\n{\n  "mcpServers": {}\n}\n'
    assert "clock" in machine.servers(".roo/mcp.json")


def test_without_a_deployment_the_commands_ask_the_hub(machine, acme):
    at_the_hub = {"MCP_HUB_SERVER_URL": None, "MCP_HUB_URL": acme.hub.url}
    assert "ok      clock" in machine.run("add", "clock", "--client", "codex", "--yes", **at_the_hub)
    assert [entry["state"] for entry in machine.status(**at_the_hub)["entries"]] == ["approved"]


def test_kilo_code_gets_no_variable_in_a_projects_file(machine):
    printed = machine.run("add", "wiki", "--client", "kilo", "--scope", "project", "--yes", code=1)
    assert says(printed, "workstation.no_variables_in_project")
