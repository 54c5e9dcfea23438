"""Tokens and OIDC, on one process that serves HTTPS itself under a public URL with a prefix."""

import time
from types import SimpleNamespace

import httpx
import jwt
import pytest

from mcp_hub_mcp.auth import key_cache, oidc
from mcp_hub_mcp.auth.errors import IssuerUnreachableError
from mcp_hub_mcp.settings import Settings
from mock_hub import MockHub, running
from tests.support.clock import Clock
from tests.support.nginx import Certificate
from tests.support.oidc import Issuer, Key
from tests.support.product import Product, connected, eventually, hub_state, run
from tests.support.wire import DETAILS, PING, SERVER_2, bearer, http, log_lines, name_in, stream

PUBLIC = "https://mcp.corp.example/hub"
METADATA = "/.well-known/oauth-protected-resource"
ADA, ADA_NEXT, BOB = "ada-3c9d41", "ada-b07e55", "bob-e61f28"
GUARDED = [
    ("POST", "/mcp"),
    ("GET", "/sse"),
    ("POST", "/messages"),
    ("GET", "/metrics"),
    ("GET", "/"),
    ("GET", "/x"),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, issuer, hub, upstream_headers = (
        tmp_path_factory.mktemp("auth"),
        Issuer(PUBLIC),
        MockHub(hub_state()),
        [],
    )
    certificate = Certificate.issue(folder)

    async def watched_hub(scope, receive, send):
        upstream_headers.extend(scope.get("headers", ()))
        await hub(scope, receive, send)

    with (
        running(issuer) as issuer.url,
        running(watched_hub) as hub_url,
        Product(
            folder,
            MCP_HUB_URL=hub_url,
            MCP_HUB_API_TOKEN="for-the-hub",
            MCP_HUB_PUBLIC_URL=PUBLIC,
            MCP_HUB_TOKENS=f"ada:{ADA},ada:{ADA_NEXT},bob:{BOB}",
            MCP_HUB_OIDC_ISSUER=issuer.url,
            MCP_HUB_OIDC_SCOPES="mcp",
            MCP_HUB_TLS_CERT_FILE=certificate.cert,
            MCP_HUB_TLS_KEY_FILE=certificate.key,
            MCP_HUB_LOG_FORMAT="json",
            MCP_HUB_LOG_LEVEL="debug",
        ) as product,
        http(product.url, verify=certificate.trust) as web,
    ):
        eventually(lambda: web.get("/ready").is_success)
        yield SimpleNamespace(
            product=product,
            web=web,
            issuer=issuer,
            trust=certificate.trust,
            upstream_headers=upstream_headers,
        )


def status(site, token):
    return site.web.post("/mcp", json=PING, headers=bearer(token)).status_code


@pytest.mark.parametrize("kind", ["named", "oidc"])
@pytest.mark.parametrize(("path", "mode"), [("/sse", "legacy"), ("/mcp", "legacy"), ("/mcp", "2026-07-28")])
async def test_a_good_token_works_over_https_on_every_transport(site, kind, path, mode):
    token = ADA if kind == "named" else site.issuer.token()
    async with connected(
        f"{site.product.url}/hub{path}", mode=mode, token=token, verify=site.trust
    ) as client:
        result = await client.call_tool("get_mcp_server_details", {"server_id": 2})
    assert result.structured_content["name"] == SERVER_2


@pytest.mark.parametrize(
    "spelling", ["{}", "{}/", "/hub{}", "/hub{}/", "/health/..{}", "/hub/ready/%2e%2e{}"]
)
def test_every_route_but_the_probes_needs_a_token_however_it_is_spelled(site, spelling):
    for method, path in GUARDED:
        for headers in ({}, bearer("wrong"), {"authorization": ADA}, {"authorization": "Basic !"}):
            target = {"target": spelling.format(path).encode()}
            reply = site.web.request(method, "/", json=DETAILS, headers=headers, extensions=target)
            assert reply.status_code == 401, (path, headers)
            assert reply.headers["www-authenticate"].startswith("Bearer ")
            assert "Jira" not in reply.text


@pytest.mark.parametrize("path", ["/health", "/ready", "/hub/health", "/hub/ready/"])
def test_probes_need_no_token_and_no_known_host(site, path):
    assert site.web.get(path, headers={"host": "10.1.2.3:10004"}).status_code == 200


@pytest.mark.parametrize(("method", "path"), [("POST", "/mcp"), ("GET", "/sse")])
def test_the_challenge_leads_to_metadata_that_names_the_issuer(site, method, path):
    url = f"{PUBLIC}{METADATA}{path}"
    challenge = site.web.request(method, path).headers["www-authenticate"]
    assert challenge == f'Bearer resource_metadata="{url}", scope="mcp"'
    refused = site.web.request(method, path, headers=bearer("wrong"))
    assert 'error="invalid_token"' in refused.headers["www-authenticate"]
    # With the prefix kept, stripped, and where RFC 9728 puts it.
    for address in (httpx.URL(url).path, f"{METADATA}{path}", f"{METADATA}/hub{path}"):
        assert site.web.get(address).json() == {
            "resource": PUBLIC + path,
            "resource_name": "mcp-hub-mcp",
            "authorization_servers": [site.issuer.url],
            "bearer_methods_supported": ["header"],
            "scopes_supported": ["mcp"],
        }


@pytest.mark.parametrize(
    ("claims", "expected"),
    [
        ({"aud": f"{PUBLIC}/mcp"}, 200),
        ({"aud": ["other", PUBLIC]}, 200),
        ({"scope": None, "scp": ["mcp"]}, 200),
        ({"scope": "openid mcp:other"}, 403),
        ({"scope": None}, 403),
        ({"iss": "https://other.example"}, 401),
        ({"aud": "https://mcp.corp.example"}, 401),
        *(({"sub": subject}, 401) for subject in ("", " ", 7, ["ada"])),
        ({"exp": 1}, 401),
        ({"exp": "soon"}, 401),
        ({"exp": float("inf")}, 401),
        ({"nbf": 2**33}, 401),
        *(({name: None}, 401) for name in ("iss", "aud", "exp", "sub")),
    ],
)
def test_the_claims_are_checked(site, claims, expected):
    assert [status(site, site.issuer.token(key, **claims)) for key in site.issuer.keys] == [expected] * 2


@pytest.mark.parametrize(
    ("claim", "offset", "expected"), [("exp", -10, 200), ("exp", -40, 401), ("nbf", 10, 200)]
)
def test_clocks_may_differ_by_half_a_minute(site, claim, offset, expected):
    assert status(site, site.issuer.token(**{claim: int(time.time()) + offset})) == expected


def test_only_the_issuers_own_signature_counts(site):
    genuine, other = site.issuer.keys[1], Key()
    other.id = genuine.id
    claims = jwt.decode(site.issuer.token(), options={"verify_signature": False})
    tokens = [
        site.issuer.token(other),
        jwt.encode(claims, None, "none", {"kid": genuine.id}),
        jwt.encode(claims, genuine.published["x"], "HS256", {"kid": genuine.id}),
        jwt.encode(claims, other.private, "ES256", {"kid": site.issuer.keys[0].id}),  # an RSA key's id
        "a.b.c",
        "W10.e30.",
        "x" * 20_000,
    ]
    assert {status(site, token) for token in tokens} == {401}
    assert site.web.post("/mcp", json=PING, headers={"authorization": b"Bearer \xff"}).status_code == 401


def test_a_token_stops_working_when_it_expires_even_on_an_open_stream(site):
    token = site.issuer.token(exp=int(time.time()) - oidc._CLOCK_SKEW_SECONDS + 5)
    with stream(site.web, headers=bearer(token)) as opened:
        eventually(lambda: site.web.post(opened.address, json=PING, headers=bearer(token)).status_code == 401)


def test_a_new_key_works_at_once_and_the_one_it_replaced_stops(site):
    old = site.issuer.token()
    assert status(site, old) == 200
    site.issuer.keys[0] = Key("RS256")
    assert (status(site, site.issuer.token()), status(site, old)) == (200, 401)


def test_unknown_keys_do_not_flood_the_issuer(site):
    before, started = site.issuer.key_fetches, time.monotonic()
    assert {status(site, site.issuer.token(Key())) for _ in range(30)} == {401}
    assert site.issuer.key_fetches - before <= 1 + (time.monotonic() - started) / 5


def test_while_the_issuer_is_down_known_keys_work_and_others_are_asked_to_wait(site):
    assert status(site, site.issuer.token()) == 200
    site.issuer.keys[1], site.issuer.down = Key(), True
    new = site.issuer.token(site.issuer.keys[1])
    try:
        eventually(lambda: status(site, new) == 503)
        assert (status(site, site.issuer.token()), status(site, ADA)) == (200, 200)
    finally:
        site.issuer.down = False
    eventually(lambda: status(site, new) == 200)


async def test_old_keys_are_read_again_before_use_and_no_keys_is_not_the_tokens_fault(monkeypatch):
    clock = Clock(monkeypatch, key_cache)
    issuer = Issuer(PUBLIC)
    with running(issuer) as issuer.url:
        async with oidc.OidcVerifier(issuer.url, Settings(public_url=PUBLIC)) as verifier:
            token, issuer.down = issuer.token(), True
            with pytest.raises(
                IssuerUnreachableError, check=lambda it: it.message.code == "oidc.keys_unavailable"
            ):
                await verifier.verify_token(token)
            issuer.down = False
            clock.advance(5)
            assert (await verifier.verify_token(token)).client_id == f"oidc:{issuer.url}:ada"
            del issuer.keys[0]
            clock.advance(601)
            assert await verifier.verify_token(token) is None


def test_a_session_belongs_to_the_identity_that_opened_it(site):
    token = site.issuer.token
    for opener, renewed, others in [
        (ADA, ADA_NEXT, [BOB, token(sub="ada"), token(sub="token:ada")]),
        (token(), token(), [ADA, token(sub="bob")]),
    ]:
        with stream(site.web, headers=bearer(opener)) as opened:
            for other in others:
                assert site.web.post(opened.address, json=PING, headers=bearer(other)).status_code == 404
            assert site.web.post(opened.address, json=DETAILS, headers=bearer(renewed)).status_code == 202
            assert name_in(opened.receive()) == SERVER_2


def test_a_browser_learns_how_to_connect_and_sees_the_catalog_only_with_a_token(site):
    page = site.web.get("/hub/", headers={"accept": "text/html"})
    assert (page.status_code, f"{PUBLIC}/sse" in page.text, SERVER_2 in page.text) == (401, True, False)
    assert SERVER_2 in site.web.get("/hub/?q=wiki", auth=("me", ADA)).text


def test_a_browser_signs_in_with_its_token_as_a_password_but_cannot_call_with_it(site):
    assert site.web.get("/hub/sign-in").headers["www-authenticate"].startswith("Basic ")
    assert site.web.get("/hub/sign-in", auth=("me", "wrong")).status_code == 401
    assert site.web.get("/hub/sign-in", auth=("me", ADA)).headers["location"] == "/hub/"
    assert site.web.get("/metrics", auth=("me", ADA)).status_code == 200
    assert site.web.post("/mcp", json=PING, auth=("me", ADA)).status_code == 401


def test_client_tokens_go_neither_upstream_nor_into_the_log(site):
    tokens = [BOB, site.issuer.token(sub="cy"), site.issuer.token(exp=1), "a-mistyped-token"]
    for server_id, token in enumerate(tokens, 5):
        message = DETAILS | {"params": DETAILS["params"] | {"arguments": {"server_id": server_id}}}
        site.web.post("/mcp", json=message, headers=bearer(token))
    assert {value for name, value in site.upstream_headers if name == b"authorization"} == {
        b"Bearer for-the-hub"
    }
    everything = (
        site.product.log + repr(site.upstream_headers) + site.web.get("/metrics", auth=("", ADA)).text
    )
    assert [token for token in (ADA, *tokens) if token[-20:] in everything] == []
    callers = {line.get("caller") for line in log_lines(site.product)}
    assert {"token:bob", f"oidc:{site.issuer.url}:cy"} <= callers
    assert "no authentication" not in site.product.log


def test_a_key_that_is_not_the_certificates_stops_start_up_with_one_line(tmp_path):
    certificate = Certificate.issue(tmp_path)
    ended = run(tmp_path, MCP_HUB_TLS_CERT_FILE=certificate.ca, MCP_HUB_TLS_KEY_FILE=certificate.key)
    assert ended.returncode != 0
    assert "MCP_HUB_TLS_KEY_FILE" in ended.stderr
    assert len(ended.stderr.splitlines()) == 1
