"""What a search says of a server agrees with what a call to it finds."""

from contextlib import ExitStack

import pytest
from starlette.responses import Response

from mock_hub import MockHub, running
from tests.gateway.support import SETTINGS, User, answer, error, gateways, listing, on
from tests.gateway.upstream import Upstream
from tests.support.messages import says
from tests.support.product import eventually

LISTED_HEADERS = {"X-Team": "payments", "Host": "other.example", "Accept": "text/html"}


class Deployment:
    """A gateway that other machines can call, with servers that verification has found working."""

    def __init__(self, stack, folder):
        self.servers = {name: Upstream().add("look") for name in ("dying", "picky", "tenant", "desktop")}
        for number, (name, server) in enumerate(self.servers.items(), 1):
            server.id, server.name = number, name
            stack.callback(server.start().stop)
        self.servers["tenant"].intercept = lambda request, _: (
            None if request.headers.get("x-team") == "payments" else Response(status_code=400)
        )
        records = [
            listing(
                name,
                server.url.replace("127.0.0.1", "localhost") if name == "desktop" else server.url,
                headers=LISTED_HEADERS if name == "tenant" else None,
            )
            for name, server in self.servers.items()
        ]
        self.settings = SETTINGS | {"MCP_HUB_URL": stack.enter_context(running(MockHub(records)))}
        (rules := folder / "access.toml").write_text('default = "allow"', encoding="utf-8")
        self.settings["MCP_HUB_ACCESS_FILE"] = rules
        [product] = stack.enter_context(gateways(1, folder, self, MCP_HUB_ALLOWED_HOSTS="mcp.corp.example"))
        self.ada, self.bob = User(product, "ada"), User(product, "bob")
        eventually(lambda: all(self.verified(name) == "working" for name in ("dying", "picky", "tenant")))

    def verified(self, name):
        return self.ada.call("get_mcp_server_details", name=name)["structuredContent"]["verification"][
            "state"
        ]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ExitStack() as stack:
        yield Deployment(stack, tmp_path_factory.mktemp("availability"))


def mark(user, server):
    return user.call("search_mcp_servers", query=server.name)["structuredContent"]["servers"][0]["gateway"]


def test_a_call_that_finds_a_server_dead_or_back_changes_what_search_says(site):
    ada, bob, server = site.ada, site.bob, site.servers["dying"]
    assert mark(ada, server) == "callable"
    server.stop()
    error(ada.read(server, "look"))
    assert mark(ada, server) == "not_callable"
    eventually(lambda: mark(bob, server) == "not_callable")

    answer(ada.read(server.start(), "look"))
    assert mark(ada, server) == "callable"
    eventually(lambda: mark(bob, server) == "callable")


def test_one_users_failures_mark_nothing_for_the_others_and_cause_one_check(site):
    def checks():
        return sum(
            method == "tools/list" and "verification" in headers["user-agent"]
            for _, method, headers in server.requests
        )

    server = site.servers["picky"]
    before = checks()
    server.intercept = on("tools/call", lambda _: Response(status_code=500))
    for _ in range(5):
        error(site.ada.read(server, "look"))
        assert mark(site.bob, server) == "callable"
    eventually(lambda: checks() > before)
    assert checks() == before + 1


def test_verification_and_the_gateway_send_the_same_listed_headers(site):
    server = site.servers["tenant"]
    answer(site.ada.read(server, "look"))
    checked, called = (
        {name: headers[name] for name in LISTED_HEADERS}
        for _, method, headers in server.requests
        if method == "initialize"
    )
    assert checked == called
    assert (called["X-Team"], called["Host"]) == ("payments", f"127.0.0.1:{server.port}")


def test_localhost_is_the_users_own_machine_and_is_not_contacted(site):
    server = site.servers["desktop"]
    refusal = error(site.ada.read(server, "look"))
    assert says(refusal, "gateway.users_machine")
    assert f"http://localhost:{server.port}/mcp" in refusal  # the config to install
    assert (mark(site.ada, server), site.verified("desktop")) == ("not_callable", "not_checked")
    assert server.requests == []
