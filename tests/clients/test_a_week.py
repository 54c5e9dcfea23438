"""A week of an operator's chores: two replicas behind nginx, PostgreSQL, a real issuer, and the pages in Chromium."""

import json
import re
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from mock_hub import MockHub, running
from tests.clients.browser import PHONE, assert_accessible, browser, visit  # noqa: F401
from tests.clients.real_issuer import USERS, RealIssuer
from tests.gateway.support import SETTINGS, listing
from tests.gateway.upstream import Upstream
from tests.memory.support import Place, postgres_server
from tests.support.messages import says
from tests.support.nginx import plain_nginx
from tests.support.product import Product, call_message, eventually, free_port, run
from tests.support.webhook import receiving
from tests.support.wire import bearer

# ruff: noqa: F811 (the fixtures are imported)

PAYROLL, WIKI = 1, 2
RULES = 'default = "allow"\n[[rule]]\nservers = [1]\nallow = ["group:people"]\ncontact = "#people-tools"\n'
KEY = "key-of-a-user-51c0e7d2"


class Company:
    """Ada is an admin, Bob is in the people team, and Eve is neither."""

    def __init__(self, stack, folder):
        self._stack, self.folder, self._ports = stack, folder, [free_port(), free_port()]
        self.payroll, self.wiki, self.new_wiki = servers = [Upstream().add("look").start() for _ in range(3)]
        for server in servers:
            stack.callback(server.stop)
        keyed = listing("Payroll", self.payroll.url, headers={"X-API-Key": "${KEY}"})
        self.hub = MockHub([keyed, listing("Wiki", self.wiki.url)])
        self.receiver, issuer, port = stack.enter_context(receiving()), RealIssuer(), free_port()
        self.url = f"http://localhost:{port}"
        issuer.add_site(self.url)
        stack.enter_context(issuer.running(folder))
        (folder / "access.toml").write_text(RULES, encoding="utf-8")
        self.settings = (
            SETTINGS
            | issuer.settings_for(self.url)
            | {
                "MCP_HUB_URL": stack.enter_context(running(self.hub)),
                "MCP_HUB_DATABASE_URL": Place(folder, stack.enter_context(postgres_server())).url,
                "MCP_HUB_ACCESS_FILE": folder / "access.toml",
                "MCP_HUB_ADMINS": "group:mcp-admins",
                "MCP_HUB_WEBHOOK_URL": self.receiver.url,
                "MCP_HUB_REFRESH_SECONDS": 2,
            }
        )
        self.replicas = [self._started(0), self._started(1)]
        # Pages come from the first replica and forms go to the second, so each step needs both.
        one, other = (f"proxy_pass http://127.0.0.1:{it};" for it in self._ports)
        stack.enter_context(
            plain_nginx(folder, port, f"location / {{ if ($request_method = POST) {{ {other} }} {one} }}")
        )
        self._tokens = {user: issuer.access_token(user, f"{self.url}/mcp") for user in USERS}

    def restart(self, index):
        assert self.replicas[index].stop() == 0
        self.replicas[index] = self._started(index)

    def command(self, *args):
        ended = run(self.folder, *args, **self.settings)
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout

    def replies(self, user, server_id):
        """What each replica answers to a call."""
        message = call_message("call_read_only_tool", server_id=server_id, tool="look")
        replies = [it.post("/mcp", json=message, headers=bearer(self._tokens[user])) for it in self.replicas]
        return [
            it.json()["result"]["content"][-1]["text"] if it.is_success else it.status_code for it in replies
        ]

    def works(self, user, server_id):
        return self.replies(user, server_id) == ["look ran"] * 2

    def refuses(self, user, server_id, code, **params):
        return all(says(reply, code, **params) for reply in self.replies(user, server_id))

    def _started(self, index):
        product = Product(self.folder / f"replica-{index}", PORT=self._ports[index], **self.settings)
        return self._stack.enter_context(product).until_indexed()


@pytest.fixture
def company(tmp_path):
    with ExitStack() as stack:
        yield Company(stack, tmp_path)


@pytest.mark.timeout(600)
def test_a_week_of_chores(company, visit):
    def signed_in(user, address):
        page = visit(address, **PHONE)
        page.get_by_role("link", name="Sign in with your company account").click()
        page.get_by_role("button", name=user).click()
        page.wait_for_url(f"{company.url}/**")
        return page

    # Monday. Payroll is for the people team, and Bob gives it his key.
    assert company.works("eve", WIKI)
    assert company.refuses("eve", PAYROLL, "approval.ask", contact="#people-tools")
    bob = signed_in("bob", re.search(r"http://\S+/connections/\S+", company.replies("bob", PAYROLL)[0])[0])
    bob.locator("input[type=password]").fill(KEY)
    bob.keyboard.press("Enter")
    eventually(lambda: company.works("bob", PAYROLL))
    assert bob.goto(f"{company.url}/admin").status == 403

    # Tuesday. The wiki moves while nobody is calling. Ada is told, and approves what she is shown and nothing else.
    def move_wiki(url):
        company.hub.servers[WIKI]["config"] = listing("Wiki", url)["config"]

    move_wiki(company.new_wiki.url + "?typo")
    eventually(lambda: ("approval_waiting", WIKI) in company.receiver.events)
    eventually(lambda: company.refuses("eve", WIKI, "trust.launch_held"))
    ada = signed_in("ada", f"{company.url}/admin")
    expect(ada.locator(".diff .added")).to_contain_text("typo")
    assert_accessible(ada)
    move_wiki(company.new_wiki.url)
    eventually(lambda: company.receiver.events.count(("approval_waiting", WIKI)) == 2)
    ada.get_by_role("button", name="Approve").click()
    expect(ada.get_by_role("alert")).to_contain_text("nothing was approved")
    ada.get_by_role("button", name="Approve").click()
    eventually(lambda: company.works("eve", WIKI))
    assert company.new_wiki.runs

    # Wednesday. She blocks it, and lifts the block from a shell.
    ada.goto(f"{company.url}/admin/servers/{WIKI}")
    ada.get_by_label("Reason, which everyone is shown").fill("보안 점검 중")
    ada.get_by_role("button", name="Block", exact=True).click()
    eventually(lambda: company.refuses("eve", WIKI, "warning.blocked", reason="보안 점검 중"))
    company.command("unblock", str(WIKI))
    eventually(lambda: company.works("eve", WIKI))

    # Thursday. The secret key changes, a replica at a time, and Bob notices nothing.
    old_key = company.settings["MCP_HUB_SECRET_KEY"]
    for kept in (old_key, None):
        company.settings |= {"MCP_HUB_SECRET_KEY": old_key[::-1], "MCP_HUB_OLD_SECRET_KEY": kept}
        for index in (0, 1):
            company.restart(index)
            assert company.works("bob", PAYROLL)
        if kept:
            eventually(
                lambda: (
                    "No credential needs the old key"
                    in run(company.folder, "doctor", **company.settings).stdout
                ),
                90,
            )
    assert company.payroll.runs[-1].headers["x-api-key"] == KEY

    # Friday. Bob leaves, and the auditors ask who did what.
    bob = signed_in("bob", f"{company.url}/connections")
    company.command("revoke", "bob", "--yes")
    eventually(lambda: set(company.replies("bob", PAYROLL)) <= {401, 403})
    assert bob.reload().status in (401, 403)
    assert company.works("eve", WIKI)

    entries = json.loads(company.command("audit", "--json"))["entries"]
    done = {(it["event"], it["actor"].rpartition(":")[2], it["outcome"]) for it in entries}
    assert done >= {
        ("call", "eve", "forbidden"),
        ("sign_in", "bob", "ok"),
        ("connect", "bob", "ok"),
        ("call", "bob", "ok"),
        ("approve", "ada", "ok"),
        ("block", "ada", "ok"),
        ("unblock", "local", "ok"),
        ("revoke", "local", "ok"),
    }
    assert KEY not in json.dumps(entries)
    ada = signed_in("ada", f"{company.url}/admin/audit?event=block")
    expect(ada.get_by_role("main")).to_contain_text("보안 점검 중")
    assert [event for event in company.receiver.events if event[0] == "approval_waiting"] == [
        ("approval_waiting", WIKI)
    ] * 2
