"""The rules bind every path to a listed server's tool."""

import json
import random

import pytest

from mcp_hub_mcp.access.rules_file import parse_rules
from mcp_hub_mcp.toolkit import Caller
from tests.agent import scripted as model
from tests.gateway.support import SETTINGS, TOKENS, User, answer, continuation, error
from tests.support.messages import says
from tests.support.product import Product, eventually
from tests.support.product import run as run_product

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

    subjects = ["everyone", "token:ada", "token:bob", "group:hr", "group:all", "group:temps"]
    lines = [f'default = "{chance.choice(["allow", "deny"])}"', "[groups]", 'all = ["group:hr", "token:bob"]']
    for _ in range(chance.randint(1, 4)):
        lines += [
            "[[rule]]",
            f"servers = {some([1, 2, '*'])}",
            f"tools = {some(['*', 'get_*', '*_salary', *TOOLS])}",
        ]
        lines.append(f"{chance.choice(['allow', 'allow', 'deny'])} = {some(subjects)}")
    return "\n".join(lines)


async def test_no_surface_lets_a_caller_do_what_the_rules_refuse(deploy, upstreams, rules):
    chance, refusals = random.Random(24), 0
    rules.write_text('default = "allow"')
    callers = [
        Caller("token:ada", groups=frozenset(["hr"])),
        Caller("token:bob"),
        Caller("token:eve", groups=None),
    ]
    async with deploy(access_file=rules) as app:
        call, access = app.app.toolbox.call, app.services.access
        rest = {}  # of long results that were fetched while everything was allowed
        for caller in callers:
            for server_id in (1, 2):
                reply = await call(
                    "call_read_only_tool", {"server_id": server_id, "tool": "get_salary"}, caller
                )
                rest[caller.owner, server_id] = continuation({"content": reply.result.content})

        for _ in range(40):
            access.rules = parse_rules(random_rules(chance), rules)
            caller, server_id = chance.choice(callers), chance.choice([1, 2])
            server, upstream = app.catalog.view.by_id[server_id], upstreams[server_id - 1]
            allowed = [tool for tool in TOOLS if access.decide(caller, server, tool).is_allowed]
            refusals += len(TOOLS) - len(allowed)
            upstream.runs.clear()

            for tool in TOOLS:
                wanted = {"server_id": server_id, "tool": tool}
                assert (await call("call_server_tool", wanted, caller)).is_error == (tool not in allowed)
                assert (await call("get_server_tools", wanted, caller)).is_error == (tool not in allowed)
            assert [it.tool for it in upstream.runs] == allowed
            listed = await call("get_server_tools", {"server_id": server_id}, caller)
            assert [tool for tool in TOOLS if tool in listed.text] == allowed
            misspelt = await call("call_server_tool", {"server_id": server_id, "tool": "get_salry"}, caller)
            assert {tool for tool in TOOLS if tool in misspelt.text} <= set(allowed)
            later = await call("call_read_only_tool", {"continuation": rest[caller.owner, server_id]}, caller)
            assert later.is_error == ("get_salary" not in allowed)

            found = await call("search_mcp_servers", {"query": server.name}, caller)
            hit = found.result.structured["servers"][0]
            may_use_any = access.decide(caller, server).is_allowed
            assert (hit["id"], hit.get("gateway") == "callable") == (server_id, may_use_any)
            assert may_use_any or not allowed
    assert 30 < refusals < 90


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
