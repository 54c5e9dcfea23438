"""A block takes a server or a tool out of use everywhere, and lasts until it is lifted."""

import asyncio
import json
import tomllib
from dataclasses import replace

import pytest

from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.errors import CallerError
from mcp_hub_mcp.exports.registry.service import ServedRegistry
from mcp_hub_mcp.gateway.call import Call
from mcp_hub_mcp.toolkit import Caller
from mcp_hub_mcp.trust.decision import BlockedError
from mcp_hub_mcp.trust.model import Decision
from mcp_hub_mcp.usecases import approve as approval
from mock_hub import Fault
from tests.support.messages import says

REASON = "토큰 유출 조사 중"


def is_refused(app, tool):
    async def check():
        reply = await app.app.toolbox.call("call_read_only_tool", {"server_id": 1, "tool": tool})
        return reply.is_error and reply.text

    return check


async def test_a_blocked_server_is_not_called_offered_or_exported(deploy, run, hub):
    address = hub.servers[1]["config"]["mcpServers"]["payroll"]["url"]
    async with deploy() as app:
        registry = ServedRegistry(app.catalog, app.services.index, None)
        assert not await is_refused(app, "get_team")()
        assert (await run("block", 1, "--reason", REASON)).exit_code == 0

        assert says(await app.until(is_refused(app, "get_team")), "warning.blocked", reason=REASON)
        entry = json.dumps({"mcpServers": {"payroll": {"type": "streamable-http", "url": address}}})
        for tool, arguments in {
            "get_server_tools": {"server_id": 1},
            "get_install_config": {"server_id": 1, "client": "roo"},
            "get_mcp_server_details": {"server_id": 1},
            "search_mcp_servers": {"query": "payroll"},
            "list_mcp_servers": {},
            "check_mcp_config": {"config": entry, "client": "roo"},
        }.items():
            assert REASON in await app.text(tool, **arguments), tool
        for wanted in ({"server_id": 1}, {"servers": ["1", "2"]}):
            config = await app.text("get_install_config", client="roo", **wanted)
            assert address not in config
            assert "npx payroll" not in config
        assert (await app.details(1))["connections"] == []
        assert (await app.call("search_mcp_servers", query="payroll"))["servers"][0].get(
            "gateway"
        ) != "callable"
        allowlist = await run("allowlist", "--client", "claude-code")
        assert address not in allowlist.stdout
        assert REASON in allowlist.stderr
        assert address not in "".join(row.encoded.decode() for row in (await registry._current()).rows)

        assert (await run("unblock", "payroll")).exit_code == 0

        async def works():
            return not await is_refused(app, "get_team")()

        await app.until(works)
        assert address in await app.text("get_install_config", server_id=1, client="roo")


async def test_a_blocked_tool_leaves_the_others_in_use(deploy, upstreams):
    async with deploy() as app:
        await approval.block(app.services, "1", "get_salary", REASON, Identity())
        assert says(await is_refused(app, "get_salary")(), "warning.tool_blocked", tool="get_salary")
        assert not await is_refused(app, "get_team")()
        assert [run.tool for run in upstreams[0].runs] == ["get_team"]
        listed = await app.call("get_server_tools", server_id=1)
        assert [tool["name"] for tool in listed["tools"]] == ["get_team", "set_salary"]
        assert says(listed["warnings"], "warning.tool_blocked", reason=REASON)
        config = await app.call("get_install_config", server_id=1, client="roo")
        assert json.loads(config["snippet"])["mcpServers"]["payroll"]["disabledTools"] == ["get_salary"]
        config = await app.call("get_install_config", server_id=1, client="codex")
        assert tomllib.loads(config["snippet"])["mcp_servers"]["payroll"]["disabled_tools"] == ["get_salary"]
        with pytest.raises(CallerError) as raised:
            await approval.unblock(app.services, "1", "", Identity())
        assert says(str(raised.value), "approval.blocked_tools", tools="get_salary")


async def test_a_tool_is_blocked_for_a_call_that_came_before_the_history_was_read(deploy, upstreams):
    async with deploy() as app:
        await approval.block(app.services, "1", "get_salary", REASON, Identity())
        gateway, early = (
            app.services.gateway,
            replace(app.catalog.view.by_id[1], decision=Decision(), blocks=()),
        )
        with pytest.raises(BlockedError):
            await gateway.call(Call(early, "get_salary", {}, True), Caller(), gateway.start_deadline())
        assert "get_salary" not in (await gateway.list_tools(early, Caller(), gateway.start_deadline())).tools
        assert upstreams[0].runs == []


async def test_a_block_outlasts_edits_a_withdrawal_and_the_loss_of_the_store(deploy, hub, place):
    async with deploy(database_url=place.url) as app:
        await approval.block(app.services, "1", "", REASON, Identity())
        for edit in ({"status": "rejected"}, {"status": "approved", "name": "renamed"}):
            hub.servers[1].update(edit)
            await app.refresh()
    place.sql("DELETE FROM catalog_servers")
    async with deploy(database_url=place.url) as app:
        assert says(await is_refused(app, "get_team")(), "warning.blocked")


async def test_the_queue_has_what_waits_and_a_page_approves_only_what_it_showed(deploy, run, hub):
    def move(server_id, host):
        hub.servers[server_id]["config"] = {"type": "http", "url": f"https://{host}.example.com/mcp"}

    async with deploy() as app:
        move(1, "shown"), move(2, "other")
        await app.refresh()
        await approval.block(app.services, "2", "", REASON, Identity())
        [shown] = await approval.all_waiting(app.services)
        assert [it["id"] for it in json.loads((await run("approve", "--json")).stdout)["waiting"]] == [1]

        await approval.waiting_at(app.services, "1")  # the server's own page, which caches its record
        move(1, "swapped")
        with pytest.raises(CallerError) as raised:
            await approval.approve_if_unchanged(app.services, "1", shown.digest, Identity())
        assert raised.value.message.code == "approval.changed_meanwhile"

        [shown] = await approval.all_waiting(app.services)
        await approval.approve_if_unchanged(app.services, "1", shown.digest, Identity())
        assert await approval.all_waiting(app.services) == []


async def test_a_decision_on_one_id_reads_no_list_unless_the_hub_is_down(deploy, run, hub):
    async with deploy():
        pass
    hub.servers[1]["server_url"] = "https://elsewhere.example.com/mcp"
    hub.requests.clear()
    old = {"MCP_HUB_REFRESH_SECONDS": 0.5}
    await asyncio.sleep(0.5)
    assert "+ " in (await run("approve", 1, "--yes", **old)).stdout
    assert (await run("block", 2, "--reason", "Under review", **old)).exit_code == 0
    assert "GET /api/v1/mcp-servers/" not in hub.requests

    hub.faults.append(Fault(status=404))
    assert (await run("unblock", 2)).exit_code == 0
    hub.faults.clear()
    async with deploy() as app:
        await app.refresh()
        assert await approval.all_waiting(app.services) == []
        assert [it[:2] for it in await app.changes()] == [(1, "address_changed")]
        assert not app.catalog.view.by_id[2].blocks


async def test_a_mistake_in_the_rules_keeps_no_operator_from_deciding(run, tmp_path):
    (file := tmp_path / "access.toml").write_text("default = allow")
    for args in (["block", 1, "--reason", REASON], ["unblock", 1], ["approve"], ["approve", 1], ["audit"]):
        assert (await run(*args, MCP_HUB_ACCESS_FILE=file)).exit_code == 0
    refused = await run("access", "token:kim", 1, MCP_HUB_ACCESS_FILE=file)
    assert refused.exception.message.code == "access.bad_line"
