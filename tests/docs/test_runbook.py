"""The runbook's commands, taken from the page, on a gateway that has users."""

import re
import shutil
import sys
from contextlib import ExitStack

import pytest
from dotenv import dotenv_values

from mock_hub import running
from tests.access.staff import TOKENS, company, connect, is_connected, status
from tests.docs.pages import Shell, example, text
from tests.memory.support import Place, postgres_server
from tests.memory.test_format import load_format
from tests.support.deployment import command
from tests.support.messages import says
from tests.support.product import Product, eventually, program
from tests.support.protected_server import hub_listing
from tests.support.wire import bearer
from tests.trust.test_format import STORES, hub_as_it_was_left

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the examples are for GNU's sed")

PAGE = "runbook.md"


class Operator:
    """Keeps the settings in `.env`, as the page does. Ada has connected to both servers."""

    def __init__(self, folder, stack, database_url=None, **settings):
        self.folder, self._stack = folder, stack
        self._environment = {"MCP_HUB_URL": None, "MCP_HUB_DATABASE_URL": database_url}
        self.upstream, common = stack.enter_context(company())
        lines = [f"{name}={value}\n" for name, value in (common | settings).items()]
        (folder / ".env").write_text("".join(lines), encoding="utf-8")
        self.server = self.start()
        self.browser = connect(self.server, self.upstream, "ada")

    def start(self):
        return self._stack.enter_context(Product(self.folder, **self._environment))

    def follow(self, words, swaps=None, **variables):
        return Shell(self.folder).run(example(PAGE, words), swaps, **self._environment, **variables)

    def run(self, *args, **settings):
        return command(self.folder, *args, **self._environment, **settings)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.mark.parametrize(
    ("tool", "backup", "restore"),
    [("sqlite3", '".backup', "install -m"), ("pg_dump", "pg_dump", "pg_restore")],
)
def test_a_restore_brings_credentials_back_and_undoes_no_revocation_or_block(
    tmp_path, stack, tool, backup, restore
):
    program(tool)
    url = stack.enter_context(postgres_server()).url if tool == "pg_dump" else None
    operator = Operator(tmp_path, stack, url, MCP_HUB_SECRET_KEY="k" * 32)
    operator.follow(backup)
    operator.run("block", 2, "--tool", "erase", "--reason", "It erases too much.")
    operator.run("revoke", "bob", "--yes")
    operator.server.stop()
    if url:
        Shell(tmp_path).run(f"psql {url} -c '{example(PAGE, 'DELETE FROM')}'")
    else:
        shutil.rmtree(tmp_path / "catalog")

    assert says(operator.follow(restore), "doctor.credentials_open")
    server = operator.start()
    assert is_connected(server, "ada")
    assert status(server, bearer(TOKENS["bob"])) == 403
    assert "It erases too much." in str(
        server.call("get_mcp_server_details", bearer(TOKENS["ada"]), server_id=2)
    )


def test_a_dump_from_before_an_upgrade_is_restored_over_the_migrated_store(tmp_path, stack):
    program("pg_dump")
    place, shell = Place(tmp_path), Shell(tmp_path)
    place.url, place.schema = stack.enter_context(postgres_server()).url, "public"
    load_format(1, place, STORES)
    settings = {
        "MCP_HUB_DATABASE_URL": place.url,
        "MCP_HUB_URL": stack.enter_context(running(hub_as_it_was_left())),
    }
    shell.run(example(PAGE, "pg_dump"), **settings)
    assert command(tmp_path, "block", 2, "--reason", "Retired", **settings).exit_code == 0
    shell.run(example(PAGE, "pg_restore"), **settings)
    assert "위키 Wiki" in command(tmp_path, "approve", **settings).stdout
    assert "Retired" in command(tmp_path, "audit", **settings).stdout


@pytest.mark.parametrize("line", ["{}={}\n", "{}={}", "export {}={}\n", '\ufeff{} = "{}"\r\n'])
def test_a_key_in_the_settings_becomes_the_old_one(tmp_path, line):
    (file := tmp_path / ".env").write_bytes(line.format("MCP_HUB_SECRET_KEY", "k" * 32).encode())
    Shell(tmp_path).run(example(PAGE, "s/MCP_HUB_SECRET_KEY"))
    during = dotenv_values(file, encoding="utf-8-sig")
    assert during.pop("MCP_HUB_OLD_SECRET_KEY") == "k" * 32
    assert re.fullmatch("[0-9a-f]{64}", during["MCP_HUB_SECRET_KEY"])
    Shell(tmp_path).run(example(PAGE, "OLD_SECRET_KEY/d"))
    assert dotenv_values(file) == during


def test_a_generated_key_changes_under_running_replicas_and_nobody_connects_again(tmp_path, stack):
    operator = Operator(tmp_path, stack)
    before, old_key = operator.server, (tmp_path / "catalog/secret-key").read_text("ascii").strip()
    operator.follow("$(cat")
    assert "still need the old key: 2 of 2" in operator.run("doctor").stdout

    during = operator.start()
    eventually(lambda: "sealed anew" in during.log)
    browser = connect(during, operator.upstream, "bob")
    for replica in (before, during):
        assert all(is_connected(replica, user) for user in TOKENS)
        assert status(replica, operator.browser) == status(replica, browser) == 200
    before.stop()
    during.stop()
    during = operator.start()  # the last to get both keys finds what the old one has written
    operator.follow("No credential needs")

    operator.follow("OLD_SECRET_KEY/d")
    during.stop()
    after = operator.start()
    eventually(lambda: "sealed anew" in after.log)
    assert all(is_connected(after, user) for user in TOKENS)
    assert (status(after, operator.browser), status(after, browser)) == (401, 200)
    with_the_old_key = operator.run("doctor", MCP_HUB_SECRET_KEY=old_key)
    assert with_the_old_key.exit_code == 1
    assert "do not open: 4 of 4" in with_the_old_key.stdout


def test_the_hub_moves_someone_leaves_and_the_alerts_can_be_read(tmp_path, stack):
    operator = Operator(tmp_path, stack)
    new_hub = stack.enter_context(running(hub_listing(operator.upstream)))
    assert "Nothing waits" in operator.follow("new-hub", {"https://new-hub.corp.example": new_hub})
    operator.server.stop()
    server = operator.start()
    assert new_hub in operator.run("doctor").stdout
    assert is_connected(server, "ada")

    ada = {"minsu.kim@example.com": "ada"}
    assert "sign_in" in operator.follow("--since 30d", ada)
    assert status(server, bearer(TOKENS["ada"])) == 403
    operator.follow("--undo", ada)
    eventually(lambda: status(server, bearer(TOKENS["ada"])) == 200)

    gauges = operator.follow("/ready", {"http://127.0.0.1:10004": server.url}, TOKEN=TOKENS["bob"])
    named = r'mcp_hub_alerts\{kind="\w+"\}'
    assert set(re.findall(named, gauges)) == set(re.findall(named, text(PAGE)))
