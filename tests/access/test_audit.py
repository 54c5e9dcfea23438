"""What the audit trail keeps, finds and drops."""

import json
import shutil
import time

import pytest

from mcp_hub_mcp.access import audit
from mcp_hub_mcp.access.audit import AuditFilter, AuditTrail, Entry
from mcp_hub_mcp.access.identity import Identity
from mcp_hub_mcp.errors import ExpectedError, OperatorError
from mcp_hub_mcp.toolkit import Caller
from mcp_hub_mcp.usecases import approve as approval
from tests.support.messages import says

KIM = Caller("token:kim", name="김민수")


async def entries(run, *options, **settings):
    result = await run("audit", "--json", *options, **settings)
    return [
        (it["event"], it["actor"], it["server"], it["tool"], it["outcome"])
        for it in json.loads(result.stdout)["entries"]
    ]


async def test_calls_refusals_and_decisions_are_found_by_user_server_and_time(deploy, run, hub, tmp_path):
    rules = tmp_path / "access.toml"
    rules.write_text('default = "allow"\n[[rule]]\nservers = [2]\ndeny = ["token:kim"]')
    async with deploy(access_file=rules) as app:
        for server_id in (1, 2):
            wanted = {"server_id": server_id, "tool": "get_team", "arguments": {"of": "a private word"}}
            await app.app.toolbox.call("call_read_only_tool", wanted, KIM)
    await run("block", 2, "--reason", "Retired")

    block = ("block", "local", "2", "", "ok")
    refusal, call = (
        ("call", "token:kim", "2", "get_team", "forbidden"),
        ("call", "token:kim", "1", "get_team", "ok"),
    )
    assert await entries(run) == await entries(run, "--since", "1h") == [block, refusal, call]
    assert await entries(run, "--user", "kim") == await entries(run, "--user", "김민수") == [refusal, call]
    oidc = {"MCP_HUB_OIDC_ISSUER": "https://login.corp.example", "MCP_HUB_PUBLIC_URL": "http://127.0.0.1"}
    assert await entries(run, "--user", "kim", **oidc) == [refusal, call]
    for server in ("directory", "Staff/Directory"):
        hub.servers[2]["name"] = server.lower()
        shutil.rmtree(tmp_path / "cache" / "snapshots")
        assert await entries(run, "--server", server) == [block, refusal]
    assert await entries(run, "--limit", 1) == [block]
    assert await entries(run, "--since", "2999-01-01") == []
    everything = (await run("audit", "--json")).stdout + (await run("audit")).stdout
    assert everything.count("김민수") == 4
    assert "Retired" in everything
    assert "private" not in everything
    assert says(str((await run("audit", "--since", "soon")).exception), "approval.bad_since")


async def test_a_name_finds_all_that_its_bearer_did_with_or_without_it(deploy, run, place):
    async with deploy(database_url=place.url) as app:
        for event, actor in (
            ("connect", Identity(KIM.owner, name="an earlier name")),
            ("sign_in", KIM),
            ("call", Identity(KIM.owner)),
            ("call", Identity("token:lee")),
        ):
            app.services.audit.note(Entry.now(event, actor))
    found = await entries(run, "--user", KIM.name, MCP_HUB_DATABASE_URL=place.url)
    assert [it[:2] for it in found] == [(event, KIM.owner) for event in ("call", "sign_in", "connect")]


async def test_a_decision_is_saved_with_its_record_or_not_at_all(deploy, hub, place):
    async with deploy(database_url=place.url) as app:
        hub.servers[1]["config"] = {"type": "http", "url": "https://elsewhere.example.com/mcp"}
        await app.refresh()
        [shown] = await approval.all_waiting(app.services)
        await app.services.store.write(lambda it: it.execute("ALTER TABLE catalog_audit RENAME TO elsewhere"))
        with pytest.raises(ExpectedError):
            await approval.approve(app.services, shown, KIM)
        with pytest.raises(ExpectedError):
            await approval.block(app.services, "1", "", "Why not", KIM)
        await app.catalog.sync_history()
        assert len(await approval.all_waiting(app.services)) == 1


async def test_entries_wait_out_an_outage_and_those_without_room_are_logged(deploy, monkeypatch, caplog):
    async def fail(*_):
        raise OperatorError("trust.no_history", cause="")

    monkeypatch.setattr(audit, "_MAX_UNSAVED", 2)
    async with deploy() as app:
        trail = app.services.audit
        with monkeypatch.context() as outage:
            outage.setattr(app.services.store, "write", fail)
            for tool in ("first", "second", "nul\0 and \ud800"):
                trail.note(Entry.now("call", KIM, "1", tool))
            await trail.flush()
        assert '"tool": "first"' in caplog.text
        assert "김민수" in caplog.text
        assert [it.tool for it in (await trail.search(AuditFilter(), 10)).entries] == ["nul and ?", "second"]


async def test_the_trail_is_bounded_by_age_and_size(deploy, place, monkeypatch):
    async with deploy(database_url=place.url) as app:
        store, trail = app.services.store, app.services.audit
        for age in (100, 50, 3, 2, 1):
            trail.note(
                Entry.now("block" if age == 50 else "call", Identity(), "1", str(age))._replace(
                    happened_at=time.time() - age * 86_400
                )
            )
        await trail.flush()

        async def leaves(days, expected):
            async with AuditTrail(store, days, expires=True):

                async def is_done():
                    return [it.tool for it in (await trail.search(AuditFilter(), 10)).entries] == expected

                await app.until(is_done)

        await leaves(90, ["1", "2", "3", "50"])
        monkeypatch.setattr(audit, "MAX_ENTRIES", 2)
        await leaves(90, ["1", "2", "50"])
        await leaves(0, [])
