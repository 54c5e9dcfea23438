"""The rules bind every path to a listed server's tool."""

import json
import random
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from urllib.parse import quote

import httpx
import pytest

from mcp_hub_mcp.access.audit import AuditFilter
from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.access.rules_file import parse_rules
from mcp_hub_mcp.app import Setup, open_http_app
from mcp_hub_mcp.catalog.model import Operation
from mcp_hub_mcp.exports.registry.rows import registry_name
from mcp_hub_mcp.launch import HTTP
from mcp_hub_mcp.toolkit import Caller
from mcp_hub_mcp.trust.model import Verification
from mcp_hub_mcp.usecases import approve as approval
from mcp_hub_mcp.web import mounting
from mcp_hub_mcp.web.mounting import pages_of
from mock_hub import running
from mock_hub.state import sample_user
from tests.access.conftest import GATEWAY
from tests.agent import scripted as model
from tests.gateway.support import SETTINGS, TOKENS, User, answer, continuation, error
from tests.support.deployment import settings_in
from tests.support.messages import says
from tests.support.oidc import Issuer
from tests.support.product import Product, eventually
from tests.support.product import run as run_product
from tests.support.visitor import soup
from tests.support.wire import bearer

PUBLIC = "http://127.0.0.1"
TOOLS = ["get_salary", "get_team", "set_salary"]
FOR_HR = """default = "allow"
[groups]
people = ["token:ada"]
[[rule]]
servers = [1]
tools = ["*_salary"]
allow = ["group:people"]
read_only = ["set_*"]
contact = "#people-tools"
"""


@pytest.fixture
def rules(tmp_path):
    file = tmp_path / "access.toml"
    file.write_text(FOR_HR)
    return file


def random_rules(chance):
    def some(items):
        return json.dumps(chance.sample(items, chance.randint(1, 2)))

    subjects = ["everyone", "user:ada", "user:bob", "group:hr", "group:all", "group:temps"]
    lines = [f'default = "{chance.choice(["allow", "deny"])}"', "[groups]", 'all = ["group:hr", "user:bob"]']
    for _ in range(chance.randint(1, 4)):
        lines += [
            "[[rule]]",
            f"servers = {some([1, 2, '*'])}",
            f"tools = {some(['*', 'get_*', '*_salary', *TOOLS])}",
        ]
        lines.append(f"{chance.choice(['allow', 'allow', 'deny'])} = {some(subjects)}")
    return "\n".join(lines)


class Person:
    """Someone with an access token, on each surface of an app in this process."""

    def __init__(self, http, issuer, subject, **claims):
        self._http = http
        self._headers = bearer(issuer.token(sub=subject, **claims))
        groups = None if "hasgroups" in claims else frozenset(claims.get("groups", ()))
        self.identity = Identity(f"oidc:{issuer.url}:{subject}", groups=groups)

    async def rpc(self, path, method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return (await self._http.post(path, json=message, headers=self._headers)).json()

    async def call(self, our_tool, /, **arguments):
        return (await self.rpc("/mcp", "tools/call", name=our_tool, arguments=arguments))["result"]

    async def visit(self, path):
        return await self._http.get(path, headers=self._headers, follow_redirects=True)


@pytest.fixture
def company(tmp_path, hub, upstreams, rules, monkeypatch):
    return opened_company(tmp_path, hub, upstreams, rules, monkeypatch)


@asynccontextmanager
async def opened_company(tmp_path, hub, upstreams, rules, monkeypatch):
    """The services, and three people. The listings name no tools: verification has found them, one check late."""
    rules.write_text('default = "allow"')
    sites, issuer = [], Issuer(PUBLIC)
    monkeypatch.setattr(mounting, "pages_of", lambda site: sites.append(site) or pages_of(site))
    with running(issuer) as issuer.url:
        values = {"url": hub.url, "access_file": rules, "oidc_issuer": issuer.url, "public_url": PUBLIC}
        settings = settings_in(tmp_path, serve_registry=True, rate_limit=0, **GATEWAY, **values)
        async with (
            open_http_app(Setup(settings, role="connect", site_url=PUBLIC)) as app,
            httpx.AsyncClient(transport=httpx.ASGITransport(app.asgi), base_url=PUBLIC) as http,
        ):
            services = sites[0].services
            view, _ = await services.catalog.load()
            for names in ([], TOOLS):
                now, tools = datetime.now(UTC), tuple(Operation(it, it.replace("_", " ")) for it in names)
                checks = [Verification("working", now, now, it.url, HTTP, tools=tools) for it in upstreams]
                await services.catalog.record_verifications(list(zip(view.servers, checks, strict=True)))
            claims = {"ada": {"groups": ["hr"]}, "bob": {}, "eve": {"hasgroups": True}}
            yield services, [Person(http, issuer, name, **it) for name, it in claims.items()]


def named_in(reply):
    return [tool for tool in TOOLS if tool in str(reply)]


async def check_the_gateways_tools(person, server, allowed):
    for tool in TOOLS:
        for our_tool in ("call_server_tool", "get_server_tools"):
            result = await person.call(our_tool, server_id=server.id, tool=tool)
            assert result["isError"] == (tool not in allowed)
    assert named_in(await person.call("get_server_tools", server_id=server.id)) == allowed
    misspelt = await person.call("call_server_tool", server_id=server.id, tool="get_salry")
    assert set(named_in(misspelt)) <= set(allowed)


async def check_its_own_url(person, server, allowed):
    path = f"/mcp/servers/{server.id}"
    listed = await person.rpc(path, "tools/list")
    assert named_in(listed) == allowed
    assert allowed or says(listed["error"]["message"], "approval.ask_the_operator")
    for tool in TOOLS:
        assert (await person.rpc(path, "tools/call", name=tool))["result"]["isError"] == (tool not in allowed)


async def check_the_catalogs_tools(person, server, allowed, may_use_any):
    assert named_in(await person.call("get_mcp_server_details", server_id=server.id)) == allowed
    found = await person.call("search_mcp_servers", query=f"{server.name} get salary team")
    [hit] = [it for it in found["structuredContent"]["servers"] if it["id"] == server.id]
    assert hit["gateway"] == ("callable" if may_use_any else "not_callable")
    assert set(hit["matched_tools"]) <= set(allowed)
    changes = (await person.call("list_catalog_changes"))["structuredContent"]["changes"]
    assert named_in([it for it in changes if it["id"] == server.id]) == (TOOLS if allowed == TOOLS else [])


async def check_the_site(person, server, allowed, may_use_any):
    page = await person.visit(f"/servers/{server.id}?client=roo")
    assert named_in(page.text) == allowed
    assert bool(soup(page).select("#gateway")) == may_use_any
    assert (await person.visit(f"/connections/{server.ref}")).status_code == (200 if may_use_any else 403)
    for path in (f"/servers?q={server.name}+get+salary+team", "/new"):
        links = soup(await person.visit(path)).select(f'main a[href^="/servers/{server.id}"]')
        shown = named_in([it.find_parent("li") for it in links])
        assert set(shown) <= set(allowed)
        assert shown or allowed != TOOLS
    served = await person.visit(f"/v0.1/servers/{quote(registry_name(server.id), safe='')}/versions")
    assert set(named_in(served.raise_for_status().text)) <= set(allowed)


async def test_no_surface_lets_a_caller_do_or_see_what_the_rules_refuse(company, upstreams, rules):
    chance, refusals = random.Random(24), 0
    async with company as (services, people):
        rest = {  # of long results that were fetched while everything was allowed
            (person, it): continuation(
                await person.call("call_read_only_tool", server_id=it, tool="get_salary")
            )
            for person in people
            for it in (1, 2)
        }
        for _ in range(24):
            services.access.rules = parse_rules(random_rules(chance), rules)
            person, server = chance.choice(people), chance.choice(services.catalog.view.servers)
            decide = partial(services.access.decide, person.identity, server)
            allowed, may_use_any = [tool for tool in TOOLS if decide(tool).is_allowed], decide().is_allowed
            assert may_use_any or not allowed
            refusals += len(TOOLS) - len(allowed)

            runs = upstreams[server.id - 1].runs
            for check in (check_the_gateways_tools, check_its_own_url):
                runs.clear()
                await check(person, server, allowed)
                assert [it.tool for it in runs] == allowed
            later = await person.call("call_read_only_tool", continuation=rest[person, server.id])
            assert later["isError"] == ("get_salary" not in allowed)
            await check_the_catalogs_tools(person, server, allowed, may_use_any)
            await check_the_site(person, server, allowed, may_use_any)
    assert 18 < refusals < 54


async def test_each_refusal_is_in_the_audit_trail(company, rules):
    async with company as (services, [_, bob, _]):
        rest = continuation(await bob.call("call_read_only_tool", server_id=1, tool="get_salary"))
        services.access.rules = parse_rules(FOR_HR, rules)
        await bob.call("call_read_only_tool", continuation=rest)
        await bob.call("get_server_tools", server_id=1, tool="set_salary")
        entries = (await services.audit.search(AuditFilter(server="1"), 2)).entries
        assert [(it.event, it.tool, it.outcome) for it in entries] == [
            ("list_tools", "set_salary", "forbidden"),
            ("call", "get_salary", "forbidden"),
        ]


async def test_a_url_with_no_tool_left_says_why(company):
    async with company as (services, [ada, *_]):
        for tool in TOOLS:
            await approval.block(services, "1", tool, "Being audited", Identity())
        listed = await ada.rpc("/mcp/servers/1", "tools/list")
        assert says(listed["error"]["message"], "warning.tool_blocked", reason="Being audited")


async def test_a_later_page_is_not_judged_as_another_servers(deploy, hub):
    async with deploy() as app:
        call = partial(app.app.toolbox.call, "call_read_only_tool")
        first = await call({"server_id": 1, "tool": "get_salary"})
        await approval.block(app.services, "1", "", "It leaks", Identity())
        hub.users[2] = sample_user(2, "another.owner", "Another Owner")
        hub.servers[1] |= {"name": "lunch", "owner_id": 2, "created_at": "2026-12-01T00:00:00Z"}
        await app.refresh()
        assert app.catalog.view.by_id[1].incarnation
        later = await call({"continuation": continuation({"content": first.result.content})})
        assert later.is_error


async def test_the_agent_has_its_callers_rights_and_no_more(deploy, upstreams, rules):
    script = [
        model.calls(("call_read_only_tool", {"server_id": 1, "tool": "get_salary"})),
        model.says("Done"),
    ]
    with model.scripted(*script, *script) as llm:
        async with deploy(access_file=rules, toolsets="catalog,gateway,agent", **llm.settings) as app:
            for groups in ([], ["people"]):
                await app.app.toolbox.run(
                    "ask_agent", {"question": "Pay?"}, Caller("token:bob", groups=frozenset(groups))
                )
                assert len(upstreams[0].runs) == len(groups)


def test_an_edit_takes_effect_and_a_bad_one_leaves_the_rules_in_force(tmp_path, hub, upstreams, rules):
    tokens = ",".join(f"{name}:{token}" for name, token in TOKENS.items())
    settings = SETTINGS | {
        "MCP_HUB_URL": hub.url,
        "MCP_HUB_TOKENS": tokens,
        "MCP_HUB_ACCESS_FILE": str(rules),
    }
    with Product(tmp_path, **settings) as product:
        ada, bob = User(product.until_indexed(), "ada"), User(product, "bob")

        def set_salary(user):
            return user.call("call_read_only_tool", server_id=1, tool="set_salary")

        assert answer(set_salary(ada))  # the rule counts it as read-only
        assert says(error(set_salary(bob)), "approval.ask", contact="#people-tools")
        listed = bob.call("get_server_tools", server_id=1)["structuredContent"]
        assert [tool["name"] for tool in listed["tools"]] == ["get_team"]
        assert says(listed["notices"], "access.tools_left_out", count=2)

        rules.write_text(FOR_HR.replace('["token:ada"]', '["bob"]'))
        eventually(lambda: says(product.log, "access.bad_line", line=3))
        assert not set_salary(ada)["isError"]
        assert set_salary(bob)["isError"]

        rules.write_text(FOR_HR.replace("token:ada", "token:bob"))
        eventually(lambda: set_salary(ada)["isError"])
        assert answer(set_salary(bob))


@pytest.mark.parametrize("flags", [[], ["--stdio"]])
def test_a_bad_file_stops_start_up(tmp_path, rules, flags):
    rules.write_text(FOR_HR.replace("allow = ", "alow = "))
    ended = run_product(tmp_path, *flags, **SETTINGS, MCP_HUB_ACCESS_FILE=str(rules))
    assert ended.returncode == 1
    assert says(ended.stderr, "access.bad_line", line=7)


def test_a_gateway_that_others_can_reach_needs_the_file(tmp_path):
    exposed = {"MCP_HUB_PUBLIC_URL": "https://mcp.example.com", "MCP_HUB_TOKENS": f"ada:{TOKENS['ada']}"}
    ended = run_product(tmp_path, **SETTINGS, **exposed)
    assert ended.returncode == 1
    assert says(ended.stderr, "access.needs_file")


@pytest.mark.parametrize(
    ("args", "status", "reason", "line"),
    [
        (["token:ada", 1, "get_salary"], 0, "allowed", 4),
        (["bob", "payroll", "get_salary"], 1, "not_allowed", 4),
        (["user:7f3a", 1, "get_salary", "--group", "staff", "--group", "people"], 0, "allowed", 4),
        (["token:bob", 1], 0, "default_allow", None),
    ],
)
async def test_the_command_says_which_rule_decides(run, rules, args, status, reason, line):
    result = await run("access", *args, "--json", MCP_HUB_ACCESS_FILE=str(rules))
    report = json.loads(result.stdout)
    assert (result.exit_code, report["reason"], report["line"]) == (status, reason, line)
    assert says(report["explanation"], f"access.because_{reason}")


async def test_access_takes_a_tokens_bare_name_for_that_token_also_beside_an_issuer(run, tmp_path):
    (file := tmp_path / "access.toml").write_text(
        'default = "allow"\n[[rule]]\nservers = [1]\ndeny = ["token:ci"]'
    )
    settings = {
        "MCP_HUB_ACCESS_FILE": file,
        "MCP_HUB_TOKENS": "ci:ci-5c1f09d2e7",
        "MCP_HUB_OIDC_ISSUER": "https://login.corp.example",
        "MCP_HUB_PUBLIC_URL": "http://127.0.0.1",
    }
    assert [(await run("access", user, 1, **settings)).exit_code for user in ("ci", "user:ci")] == [1, 0]
