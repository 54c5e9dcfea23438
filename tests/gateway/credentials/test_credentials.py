"""Credentials as the gateway uses them, against a real server and its issuer, in SQLite and PostgreSQL."""

import asyncio
from dataclasses import replace

import pytest
from mcp.client.oauth import AuthorizationFailedError, OAuthError

from mcp_hub_mcp.errors import OperatorError, UpstreamError
from mcp_hub_mcp.gateway.credentials import CredentialsNeededError, connections
from mcp_hub_mcp.launch import HTTP, Launch
from mock_hub import running
from tests.gateway.credentials.support import ADA, ADA_KEY, BOB, BOB_KEY, CALLBACK, SITE, WIKI
from tests.support.messages import says

in_both_databases = pytest.mark.parametrize("place", ["sqlite", "postgres"], indirect=True)


@in_both_databases
async def test_each_user_calls_with_their_own_key_on_any_replica_until_they_remove_it(upstream, replica):
    one, other = await replica(), await replica()
    await one.credentials.save(ADA, WIKI, upstream.keyed, {"KEY": ADA_KEY})
    assert await other.whoami(ADA, upstream.keyed) == "ada with [hidden]"
    with pytest.raises(CredentialsNeededError, match=f"{SITE}/connections/hub:7"):
        await other.whoami(BOB, upstream.keyed)

    await one.credentials.save(BOB, WIKI, upstream.keyed, {"KEY": BOB_KEY})
    await one.credentials.remove(ADA, WIKI.ref)
    assert await other.whoami(BOB, upstream.keyed) == "bob with [hidden]"
    assert [len(await other.credentials.connections_of(owner)) for owner in (ADA, BOB)] == [0, 1]


async def test_a_removal_has_reached_the_other_replica_when_it_returns(upstream, replica, monkeypatch):
    monkeypatch.setattr(connections, "_FRESH_SECONDS", 0.3)
    one, other = [await replica(redis_url="redis://127.0.0.1/0") for _ in range(2)]
    await one.credentials.save(ADA, WIKI, upstream.plain, {"Authorization": ADA_KEY})
    assert (await other.credentials.access_for(ADA, WIKI, upstream.plain)).revision
    await one.credentials.remove(ADA, WIKI.ref)
    access = await other.credentials.access_for(ADA, WIKI, upstream.plain)
    assert (access.revision, access.headers) == ("", {})


async def test_a_key_goes_neither_to_a_new_address_nor_to_another_listing(upstream, replica):
    one = await replica()
    await one.credentials.save(ADA, WIKI, upstream.keyed, {"KEY": ADA_KEY})
    with pytest.raises(CredentialsNeededError, check=lambda it: says(str(it), "credentials.server_moved")):
        await one.whoami(ADA, replace(upstream.keyed, url=f"{upstream.url}/other"))
    with pytest.raises(CredentialsNeededError, check=lambda it: says(str(it), "credentials.none")):
        await one.whoami(ADA, upstream.keyed, replace(WIKI, id=8))


async def test_a_connection_outlives_a_new_name_of_the_server_and_so_of_its_inputs(upstream, replica):
    def launch(name):
        return Launch(HTTP, url=f"{upstream.url}/${{{name}_PATH}}", headers={"X-Api-Key": f"${{{name}_KEY}}"})

    one = await replica()
    await one.credentials.save(ADA, WIKI, launch("WIKI"), {"WIKI_PATH": "mcp", "WIKI_KEY": ADA_KEY})
    assert await one.whoami(ADA, launch("DOCS"), replace(WIKI, name="Docs")) == "ada with [hidden]"


async def test_a_refusal_gives_the_link_and_says_whether_there_was_a_key(upstream, replica):
    one = await replica()
    with pytest.raises(CredentialsNeededError, check=lambda it: says(str(it), "credentials.none")) as needed:
        await one.whoami(ADA, upstream.plain)
    assert needed.value.link in str(needed.value)
    for launch, field in ((upstream.plain, "Authorization"), (upstream.keyed, "KEY")):  # 401, and 403
        await one.credentials.save(ADA, WIKI, launch, {field: "mistyped"})
        with pytest.raises(CredentialsNeededError, check=lambda it: says(str(it), "credentials.refused")):
            await one.whoami(ADA, launch)


async def test_without_a_site_or_a_shared_key_the_error_says_what_to_do_instead(upstream, replica):
    over_stdio, keyless = await replica(), await replica(secret_key=None, redis_url="redis://127.0.0.1/0")
    over_stdio.credentials.site_url = None
    for place, words in ((over_stdio, "over stdio there is none"), (keyless, "Set MCP_HUB_SECRET_KEY")):
        with pytest.raises(CredentialsNeededError, match=f"{words}.*get_install_config") as needed:
            await place.whoami(ADA, upstream.keyed)
        assert needed.value.link is None
    assert (await keyless.credentials.access_for(ADA, WIKI, upstream.plain)).url == upstream.plain.url


async def test_the_store_shows_no_secret_and_a_row_opens_only_as_it_was_written(upstream, replica, place):
    one = await replica()
    await one.credentials.save(ADA, WIKI, upstream.keyed, {"KEY": ADA_KEY})
    await one.authorize(upstream, BOB)
    on_disk = b"".join(file.read_bytes() for file in place.folder.iterdir())
    assert not any(secret.encode() in on_disk for secret in (ADA_KEY, *upstream.issuer.access_tokens))

    with pytest.raises(CredentialsNeededError, check=lambda it: says(str(it), "credentials.unreadable")):
        await (await replica(secret_key="another" * 5)).whoami(ADA, upstream.keyed)
    await one.sql("UPDATE catalog_connections SET owner = 'token:eve' WHERE owner = 'token:ada' RETURNING 1")
    with pytest.raises(CredentialsNeededError, check=lambda it: says(str(it), "credentials.unreadable")):
        await one.whoami("token:eve", upstream.keyed)


@in_both_databases
async def test_replicas_share_oauth_tokens_and_spend_a_refresh_token_once(upstream, replica):
    one, other = await replica(), await replica()
    await one.authorize(upstream, ADA)
    await other.authorize(upstream, BOB)
    assert await other.whoami(ADA, upstream.plain) == "ada with [hidden]"

    upstream.issuer.access_tokens.clear()
    refreshes = upstream.issuer.refreshes
    answers = await asyncio.gather(*(place.whoami(BOB, upstream.plain) for place in (one, other, one, other)))
    assert answers == ["bob with [hidden]"] * 4
    assert upstream.issuer.refreshes == refreshes + 1


async def test_removing_revokes_the_tokens_and_the_old_answer_does_not_bring_them_back(upstream, replica):
    one = await replica()
    callback = await one.authorize(upstream, ADA)
    upstream.issuer.revoked.clear()
    await one.credentials.remove(ADA, WIKI.ref)
    assert upstream.issuer.revoked
    await one.credentials.finish_authorization(ADA, callback, "session")
    assert await one.credentials.connections_of(ADA) == []
    assert await one.sql("SELECT * FROM catalog_oauth_records WHERE owner != ''") == []


@pytest.mark.parametrize(("owner", "session"), [(BOB, "session"), (ADA, "another session")])
async def test_only_the_browser_that_started_an_authorization_finishes_it(upstream, replica, owner, session):
    one = await replica()
    url = await one.credentials.start_authorization(ADA, WIKI, upstream.plain, {}, CALLBACK, "session")
    with pytest.raises(AuthorizationFailedError):
        await one.credentials.finish_authorization(owner, upstream.issuer.answer(url, "bob"), session)
    assert await one.sql("SELECT * FROM catalog_connections") == []


async def test_a_scope_that_a_tool_needs_is_asked_for_at_the_next_sign_in(upstream, replica, monkeypatch):
    one = await replica()
    await one.authorize(upstream, ADA)
    monkeypatch.setattr(upstream, "needed_scope", "write")
    with pytest.raises(CredentialsNeededError, check=lambda it: says(str(it), "credentials.refused")):
        await one.whoami(ADA, upstream.plain)
    await one.authorize(upstream, ADA)
    assert await one.whoami(ADA, upstream.plain) == "ada with [hidden]"


async def test_an_outage_of_the_issuer_is_not_mistaken_for_a_lost_sign_in(upstream, replica, monkeypatch):
    one = await replica()
    await one.authorize(upstream, ADA)
    upstream.issuer.access_tokens.clear()
    monkeypatch.setattr(upstream.issuer, "down", True)
    with pytest.raises(UpstreamError, check=lambda it: says(str(it), "credentials.token_unavailable")):
        await one.whoami(ADA, upstream.plain)
    await one.credentials.remove(ADA, WIKI.ref)
    assert await one.sql("SELECT * FROM catalog_oauth_records WHERE owner != ''") == []


async def test_an_issuer_that_the_operator_has_not_allowed_is_not_contacted(upstream, replica, monkeypatch):
    paths = []

    async def unlisted_issuer(scope, receive, send):
        paths.append(scope.get("path"))

    with running(unlisted_issuer, host="127.0.0.2", lifespan="off") as url:
        monkeypatch.setattr(upstream, "issuer_url", url)
        with pytest.raises(OAuthError, match="MCP_HUB_CONNECT_HOSTS does not list"):
            await (await replica()).authorize(upstream, ADA)
    assert paths == []


async def test_a_sign_in_starts_from_the_challenge_that_only_a_tools_call_gets(
    upstream, replica, monkeypatch
):
    monkeypatch.setattr(upstream, "scope_of_calls", "rooms.book")
    monkeypatch.setattr(upstream, "metadata_path", "/not-well-known")
    one, other = await replica(), await replica()
    with pytest.raises(CredentialsNeededError):
        await one.whoami(ADA, upstream.plain)
    await other.authorize(upstream, ADA)
    assert upstream.issuer.authorizations[-1]["scope"] == "rooms.book"
    assert await one.whoami(ADA, upstream.plain) == "ada with [hidden]"


@in_both_databases
async def test_a_refusal_marks_the_connection_that_was_sent_and_not_a_later_one(upstream, replica):
    one, other = await replica(), await replica()

    async def state(launch=upstream.keyed):
        return await other.credentials.state_of(await other.credentials.connection(ADA, WIKI.ref), launch)

    await one.credentials.save(ADA, WIKI, upstream.keyed, {"KEY": "mistyped"})
    with pytest.raises(CredentialsNeededError) as refusal:
        await one.whoami(ADA, upstream.keyed)
    assert await state() == "refused"

    await one.credentials.save(ADA, WIKI, upstream.keyed, {"KEY": ADA_KEY})
    await one.credentials.note_refusal(ADA, WIKI, refusal.value)
    assert await state() == "untried"
    await one.whoami(ADA, upstream.keyed)
    await one.credentials.note_success(ADA, WIKI)
    assert await state() == "accepted"
    assert await state(replace(upstream.keyed, url="https://other.example/mcp")) == "moved"
    assert await state(replace(upstream.keyed, headers={"X-Team": "${TEAM}"})) == "incomplete"


async def test_a_store_that_fails_during_a_renewal_is_named_and_the_token_is_not_blamed(upstream, replica):
    one = await replica()
    await one.authorize(upstream, ADA)
    upstream.issuer.access_tokens.clear()
    refusal = (
        "CREATE TRIGGER full BEFORE UPDATE ON catalog_oauth_records BEGIN SELECT RAISE(FAIL, 'full'); END"
    )
    await one.sql(refusal)
    with pytest.raises(OperatorError, check=lambda it: it.message.code == "storage.file_failed"):
        await one.whoami(ADA, upstream.plain)
    await one.sql("DROP TRIGGER full")
    assert await one.whoami(ADA, upstream.plain) == "ada with [hidden]"
