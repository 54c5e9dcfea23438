"""A caller's groups and name, from their token to the decision, on each transport and on the site."""

import json
import time
from contextlib import ExitStack

import httpx
import pytest

from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.access.service import Access
from mcp_hub_mcp.auth.claims import groups_from_claims, name_from_claims
from mcp_hub_mcp.auth.sessions import Sessions
from mcp_hub_mcp.settings import Settings
from mock_hub import running
from tests.support.deployment import command
from tests.support.messages import says
from tests.support.oidc import Issuer
from tests.support.product import PATIENCE, Product, call_message, eventually
from tests.support.redis import Redis
from tests.support.visitor import Visitor, notice

PUBLIC = "http://127.0.0.1"
OIDC = {"oidc_issuer": "https://login.corp.example", "public_url": PUBLIC, "secret_key": "k" * 32}
ADA = "oidc:https://login.corp.example:ada"
RULES = 'default = "deny"\n[[rule]]\nservers = [1]\nallow = ["group:인사 팀"]\n'
GET_TEAM = {"server_id": 1, "tool": "get_team"}


@pytest.mark.parametrize(
    ("paths", "claims", "groups"),
    [
        ("groups roles", {"groups": ["a", 7], "roles": "Domain Admins"}, {"a", "7", "Domain Admins"}),
        ("groups", {"groups": None, "roles": ["a"]}, set()),
        ("realm_access.roles", {"realm_access": {"roles": ["a"]}}, {"a"}),
        ("resource_access.my.app.roles", {"resource_access": {"my.app": {"roles": ["a"]}}}, {"a"}),
        ("https://corp.example/groups", {"https://corp.example/groups": ["a"]}, {"a"}),
        ("groups roles", {"_claim_names": {"groups": "src1"}, "roles": ["a"]}, None),
        ("groups roles", {"hasgroups": True}, None),
        ("roles", {"_claim_names": {"groups": "src1"}, "hasgroups": True, "roles": ["a"]}, {"a"}),
        ("groups", {"groups": [{"name": "a"}]}, None),
    ],
)
def test_groups_are_read_where_the_operator_says_or_are_unknown(paths, claims, groups):
    assert groups_from_claims(claims, paths.split()) == groups


def test_a_name_is_one_line_and_one_that_tells_namesakes_apart_comes_first():
    assert name_from_claims({"name": "김민수", "email": "minsu@example.com"}) == "minsu@example.com"
    assert name_from_claims({"upn": 7, "name": "김민수\n\ud800"}) == "김민수"


@pytest.mark.parametrize(("count", "after_the_edit"), [(200, {"g0", "g1"}), (2000, None)])
def test_a_cookie_fits_and_escapes_no_group_that_the_rules_name_later(count, after_the_edit):
    named = {"g0", "others"}
    sessions = Sessions(Settings(**OIDC), lambda: frozenset(named))
    groups = frozenset(f"g{number}" for number in range(count))
    cookie = sessions.start(Identity(ADA, name="ada@example.com", groups=groups), "Ada")
    assert len(cookie) <= 2800
    assert sessions.read(cookie).identity == Identity(ADA, name="ada@example.com", groups={"g0"})
    named.add("g1")
    assert sessions.read(cookie).identity.groups == after_the_edit
    assert sessions.read(sessions.start(Identity(ADA, groups=None), "Ada")).identity.groups is None


@pytest.mark.parametrize(
    ("admins", "age", "verdicts"),
    [
        ("group:ops", 3500, (True, False)),
        ("group:ops", 3700, (False, True)),
        ("group:ops,user:ada", 3700, (True, False)),
        ("group:others", 3700, (False, False)),
    ],
)
def test_a_group_makes_an_admin_only_for_an_hour(admins, age, verdicts):
    settings = Settings(**OIDC, admins=admins)
    access = Access(settings)
    sessions = Sessions(settings, lambda: access.named_groups)
    cookie = sessions.start(Identity(ADA, groups=frozenset(["ops"]), groups_as_of=time.time() - age), "Ada")
    ada = sessions.read(cookie).identity
    assert (access.is_admin(ada), access.must_sign_in_again(ada)) == verdicts


def test_each_request_has_the_rights_of_its_own_token_wherever_it_arrives(tmp_path, hub):
    (tmp_path / "access.toml").write_text(RULES, encoding="utf-8")
    issuer = Issuer(PUBLIC)
    with ExitStack() as stack:
        issuer.url = stack.enter_context(running(issuer))
        settings = {
            "MCP_HUB_URL": hub.url,
            "MCP_HUB_TOOLSETS": "catalog,gateway",
            "MCP_HUB_CONNECT_HOSTS": "127.0.0.1",
            "MCP_HUB_ACCESS_FILE": "access.toml",
            "MCP_HUB_ADMINS": "group:인사 팀",
            "MCP_HUB_PUBLIC_URL": PUBLIC,
            "MCP_HUB_OIDC_ISSUER": issuer.url,
            "MCP_HUB_SECRET_KEY": "k" * 32,
            "MCP_HUB_REDIS_URL": stack.enter_context(Redis()).url,
        }
        one, other = (stack.enter_context(Product(tmp_path, **settings)) for _ in range(2))
        member, former = (issuer.token(email="ada@example.com", groups=it) for it in (["인사 팀"], []))

        def bearer(token):
            return {"authorization": f"Bearer {token}"}

        http = stack.enter_context(httpx.Client(timeout=PATIENCE, trust_env=False))
        stream = stack.enter_context(http.stream("GET", f"{one.url}/sse", headers=bearer(member)))
        events = (line[6:] for line in stream.iter_lines() if line.startswith("data: "))
        address = next(events)
        for token, is_allowed in ((member, True), (former, False)):
            assert one.call("call_server_tool", bearer(token), **GET_TEAM)["isError"] is not is_allowed
            for replica in (one, other):
                replica.post(
                    address, json=call_message("call_server_tool", **GET_TEAM), headers=bearer(token)
                )
                assert json.loads(next(events))["result"]["isError"] is not is_allowed
            with Visitor(one.url) as browser:
                browser.sign_in(token)
                assert browser.get("/connections/hub:1").status_code == (200 if is_allowed else 403)
                assert browser.get("/admin").status_code == (200 if is_allowed else 403)

        with Visitor(one.url) as browser:
            browser.sign_in(issuer.token(groups=["인사 팀"], iat=int(time.time()) - 3700))
            form = browser.follow(browser.get("/admin/audit?since=7d"))
            assert says(notice(form), "sign_in.too_old")
            page = browser.follow(browser.submit(form, "Sign in", token=member))
            assert (page.status_code, page.url.raw_path) == (200, b"/admin/audit?since=7d")

        def calls():
            entries = json.loads(command(tmp_path, "audit", "--user", "ada@example.com", "--json").stdout)
            return [it["outcome"] for it in entries["entries"] if it["event"] == "call"]

        eventually(lambda: calls() == ["forbidden"] * 3 + ["ok"] * 3)
