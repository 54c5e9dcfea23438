"""Which OAuth client a user's sign-in uses: the operator's, our metadata document, or one registration for all."""

import asyncio
from dataclasses import replace

import pytest
from mcp.client.oauth import OAuthError, PreRegistrationRequiredError
from starlette.responses import JSONResponse

from mcp_hub_mcp.errors import OperatorError, UpstreamError
from mcp_hub_mcp.gateway.credentials import CredentialsNeededError
from mcp_hub_mcp.gateway.credentials.oauth import metadata_document, redirect_uri_for
from mcp_hub_mcp.gateway.credentials.oauth_clients import read_clients
from mcp_hub_mcp.web.connections.problems import problem_of
from tests.gateway.credentials.support import ADA, BOB, SITE, WIKI
from tests.support.messages import says

SECRET = "secret-of-the-operator-5d1c"
REGISTERED = f'client_id = "gateway"\nclient_secret = "{SECRET}"\n'
OTHER = replace(WIKI, id=8)
DOCUMENT = metadata_document(SITE)
TAKES_DOCUMENTS = {
    "client_id_metadata_document_supported": True,
    "authorization_response_iss_parameter_supported": True,
}


@pytest.fixture
def issuer(upstream, monkeypatch):
    """The server's issuer, which knows the operator's client and has seen no other."""
    for name, value in {"clients": {"gateway": SECRET}, "registrations": [], "metadata": {}}.items():
        monkeypatch.setattr(upstream.issuer, name, value)
    return upstream.issuer


@pytest.fixture
def with_entry(replica, issuer, tmp_path_factory):
    """Starts a replica whose file has one entry for the wiki, with these further lines."""

    async def start(lines, **settings):
        file = tmp_path_factory.mktemp("clients") / "clients.toml"
        file.write_text(f'[[client]]\nservers = [7]\nissuer = "{issuer.url}"\n{lines}', encoding="utf-8")
        return await replica(oauth_clients_file=file, **settings)

    return start


async def test_the_operators_client_comes_first_and_its_secret_is_never_stored(upstream, issuer, with_entry):
    issuer.metadata, issuer.clients[DOCUMENT["client_id"]] = TAKES_DOCUMENTS, None
    one = await with_entry(REGISTERED, public_url=SITE)
    await one.authorize(upstream, ADA)
    asked = issuer.authorizations[-1]
    assert (asked["client_id"], asked["redirect_uri"]) == ("gateway", redirect_uri_for(issuer.url, SITE))

    issuer.access_tokens.clear()
    issuer.clients["gateway"] = "rotated"
    other = await with_entry(REGISTERED.replace(SECRET, "rotated"))
    assert await other.whoami(ADA, upstream.plain) == "ada with [hidden]"

    issuer.access_tokens.clear()
    with pytest.raises(UpstreamError, check=lambda it: says(str(it), "credentials.client_rejected")):
        await one.whoami(ADA, upstream.plain)


@pytest.mark.parametrize("listing", [OTHER, replace(WIKI, incarnation="@later")], ids=lambda it: it.ref)
async def test_it_serves_no_other_listing_even_at_the_same_address(upstream, issuer, with_entry, listing):
    issuer.metadata = {"registration_endpoint": None}
    with pytest.raises(PreRegistrationRequiredError):
        await (await with_entry(REGISTERED)).authorize(upstream, ADA, listing)


async def test_a_server_changes_neither_the_operators_issuer_nor_their_scopes(
    upstream, issuer, with_entry, monkeypatch
):
    monkeypatch.setattr(upstream, "issuer_url", upstream.url)
    monkeypatch.setattr(upstream, "needed_scope", "admin")
    one = await with_entry(REGISTERED + 'scopes = ["read"]')
    await one.authorize(upstream, ADA)
    with pytest.raises(CredentialsNeededError):
        await one.whoami(ADA, upstream.plain)
    await one.authorize(upstream, ADA)
    assert issuer.authorizations[-1]["scope"] == "read"


@pytest.mark.parametrize("lines", ['scopes = ["api://wiki/use"]', "resource = false"])
async def test_an_issuer_like_entra_id_is_sent_no_resource_and_need_not_list_pkce(
    upstream, issuer, with_entry, lines
):
    issuer.metadata = {"registration_endpoint": None, "code_challenge_methods_supported": []}
    one = await with_entry(REGISTERED + lines)
    await one.authorize(upstream, ADA)
    issuer.access_tokens.clear()
    assert await one.whoami(ADA, upstream.plain) == "ada with [hidden]"
    assert not any("resource" in it for it in (issuer.authorizations[-1], *issuer.token_requests[-2:]))


async def test_an_issuer_that_misnames_itself_works_only_where_the_operator_says_so(
    upstream, issuer, with_entry, caplog
):
    issuer.metadata = {"issuer": "https://cdn.issuer.example"}
    one = await with_entry("skip_issuer_check = true")
    await one.authorize(upstream, ADA)
    assert await one.whoami(ADA, upstream.plain) == "ada with [hidden]"
    with pytest.raises(OAuthError) as failure:
        await one.authorize(upstream, ADA, OTHER)
    assert problem_of(failure.value) == "needs_operator"
    assert says(caplog.text, "oauth.issuer_misnamed", server=8)


async def test_the_metadata_document_comes_second_if_the_issuer_can_read_it(
    upstream, issuer, replica, with_entry
):
    issuer.metadata = TAKES_DOCUMENTS
    one = await replica(public_url=SITE)
    await one.authorize(upstream, BOB)
    assert len(issuer.registrations) == 1

    issuer.clients[DOCUMENT["client_id"]] = None
    await one.authorize(upstream, ADA)
    asked = issuer.authorizations[-1]
    assert (asked["client_id"], [asked["redirect_uri"]]) == (DOCUMENT["client_id"], DOCUMENT["redirect_uris"])
    issuer.access_tokens.clear()
    for owner in ("ada", "bob"):
        assert await one.whoami(f"token:{owner}", upstream.plain) == f"{owner} with [hidden]"

    await (await with_entry('registration = "dynamic"', public_url=SITE)).authorize(upstream, ADA)
    assert issuer.authorizations[-1]["client_id"] != DOCUMENT["client_id"]


async def test_all_users_listings_and_replicas_share_one_registration(upstream, issuer, replica):
    one, other = await replica(), await replica()
    await asyncio.gather(*(one.authorize(upstream, f"token:user-{number}") for number in range(4)))
    await one.credentials.remove("token:user-0", WIKI.ref)
    await other.authorize(upstream, BOB, OTHER)
    assert len(issuer.registrations) == 1
    assert await one.whoami(BOB, upstream.plain, OTHER) == "bob with [hidden]"


async def test_it_is_replaced_when_the_issuer_deletes_it_or_it_lacks_a_scope(
    upstream, issuer, replica, monkeypatch
):
    one = await replica()
    await one.authorize(upstream, ADA)
    issuer.clients.clear()
    await one.authorize(upstream, BOB)
    with monkeypatch.context() as patch:
        patch.setattr(upstream, "scopes", ["mail"])
        await one.authorize(upstream, BOB, OTHER)
    await one.authorize(upstream, ADA)
    assert [it["scope"] for it in issuer.registrations] == ["mcp", "mcp", "mcp mail"]


async def test_an_issuer_that_blames_the_client_for_a_bad_code_is_not_registered_at_for_each_user(
    upstream, issuer, replica, monkeypatch
):
    async def token(request):
        reply = await honest(request)
        return reply if reply.status_code == 200 else JSONResponse({"error": "invalid_client"}, 401)

    honest = issuer._token
    monkeypatch.setattr(issuer, "_token", token)
    for number in range(4):
        await (await replica()).authorize(upstream, f"token:user-{number}")
    assert len(issuer.registrations) == 2


@pytest.mark.parametrize(("status", "advice"), [(403, "register_a_client"), (400, "registration_refused")])
async def test_a_refused_registration_tells_the_operator_what_to_add(
    upstream, issuer, replica, monkeypatch, caplog, status, advice
):
    monkeypatch.setattr(issuer, "registration_reply", JSONResponse({"error": "insufficient_scope"}, status))
    with pytest.raises(OAuthError) as failure:
        await (await replica()).authorize(upstream, ADA)
    assert problem_of(failure.value) == "needs_operator"
    assert says(caplog.text, f"oauth.{advice}", server=7)


ENTRY = f'[[client]]\nservers = [7]\nissuer = "https://login.example"\n{REGISTERED}'


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (ENTRY.replace(f'{SECRET}"', SECRET), "line 5"),
        (ENTRY.replace("client_secret", "secret"), "client 1 secret"),
        (ENTRY.replace("[[client]]", "[[clients]]"), "clients"),
        (ENTRY.replace("[7]", "[]"), "client 1 servers"),
        (ENTRY.replace("[7]", '["*"]'), "neither a Hub id nor a registry name"),
        (ENTRY.replace("[7]", '["Wiki"]'), "neither a Hub id nor a registry name"),
        (ENTRY.replace("https", "http"), "client 1 issuer"),
        (ENTRY.replace('client_id = "gateway"', ""), "client_secret needs client_id"),
        (ENTRY + 'scopes = "read write"', "client 1 scopes"),
        (ENTRY + ENTRY.replace("[7]", '["7"]'), "server 7 in two entries"),
    ],
    ids=range(10),
)
def test_a_mistake_in_the_file_is_named_and_the_secret_is_not(tmp_path, text, words):
    (file := tmp_path / "clients.toml").write_text(text, encoding="utf-8")
    with pytest.raises(OperatorError, match=words) as mistake:
        read_clients(file)
    assert SECRET not in str(mistake.value)


async def test_tokens_stay_with_their_client_when_the_operator_adds_one(
    upstream, issuer, replica, with_entry
):
    await (await replica()).authorize(upstream, ADA)
    issuer.access_tokens.clear()
    assert await (await with_entry(REGISTERED)).whoami(ADA, upstream.plain) == "ada with [hidden]"
