"""Tokens and metadata in the shapes that companies' issuers give them, from a stand-in on loopback."""

import pytest
from starlette.responses import HTMLResponse, JSONResponse, Response

from mcp_hub_mcp.auth.oidc import OidcVerifier
from mcp_hub_mcp.errors import UpstreamError
from mcp_hub_mcp.settings import Settings
from mock_hub import running
from tests.support.oidc import Issuer, Key
from tests.support.wire import PING, bearer

PUBLIC = "https://mcp.corp.example"
SCOPE = "api://app/mcp.use"
V1 = "https://sts.example/tenant/"


@pytest.fixture(scope="module")
def issuer():
    with running(stand_in := Issuer(PUBLIC)) as stand_in.url:
        yield stand_in


def verifier(issuer, **settings):
    return OidcVerifier(issuer.url, Settings(public_url=PUBLIC, oidc_issuer=issuer.url, **settings))


def test_the_issuer_is_named_to_clients_exactly_as_it_is_set(serve):
    """A client compares it with the issuer's own metadata as text, so a default port must not be dropped."""
    spelled = "https://localhost:443/oauth2/token"  # never contacted, since no token is sent
    product = serve("--toolsets", "utility", MCP_HUB_PUBLIC_URL=PUBLIC, MCP_HUB_OIDC_ISSUER=spelled)
    assert product.get("/.well-known/oauth-protected-resource").json()["authorization_servers"] == [spelled]


def test_entra_tokens_get_through_the_server(issuer, serve):
    product = serve(
        "--toolsets",
        "utility",
        MCP_HUB_PUBLIC_URL=PUBLIC,
        MCP_HUB_OIDC_ISSUER=issuer.url,
        MCP_HUB_OIDC_TOKEN_ISSUERS=V1,
        MCP_HUB_OIDC_SCOPES=SCOPE,
        MCP_HUB_OIDC_ROLES="Mcp.All",
    )

    def status(**claims):
        return product.post("/mcp", json=PING, headers=bearer(issuer.token(scope=None, **claims))).status_code

    assert f'scope="{SCOPE}"' in product.post("/mcp", json=PING).headers["www-authenticate"]
    assert [status(scp="mcp.use"), status(scp="mcp.use", iss=V1), status(roles=["Mcp.All"])] == [200] * 3
    assert [status(scp="other"), status(roles=["Other"]), status(scp="mcp.use", iss=V1 + "x")] == [
        403,
        403,
        401,
    ]


@pytest.mark.parametrize(
    ("required", "claims", "is_granted"),
    [
        (SCOPE, {"scp": "other mcp.use"}, True),
        (SCOPE, {"scp": [SCOPE]}, True),
        (SCOPE, {"roles": ["mcp.use"]}, True),
        ("mcp.use", {"roles": ["mcp.use"]}, True),
        ("https://mcp.corp.example/hub/mcp.use", {"scp": "mcp.use"}, True),
        ("00000000-1111-2222-3333-444444444444/mcp.use", {"scp": "mcp.use"}, True),
        ("api://app/.default", {"scp": "mcp.use"}, True),
        ("api://app/.default", {}, False),
        (SCOPE, {"scp": "other", "roles": ["mcp.use"]}, False),
        (SCOPE, {"roles": ["mcp.use"], "preferred_username": "ada@corp.example"}, False),
        (SCOPE, {"roles": ["mcp.use"], "idtyp": "user"}, False),
        (SCOPE, {"scp": "api://another/mcp.use"}, False),
        (SCOPE, {"scope": "mcp.use"}, False),
        ("mcp/use", {"scp": "use"}, False),
        ("api://app", {"scp": "app"}, False),
        (SCOPE, {"roles": {"mcp.use": False}}, False),
    ],
)
async def test_a_scope_is_granted_in_microsofts_spellings_and_no_others(issuer, required, claims, is_granted):
    async with verifier(issuer, oidc_scopes=required) as checking:
        access = await checking.verify_token(issuer.token(**{"scope": None} | claims))
    assert (required in access.scopes) == is_granted


async def test_other_claims_can_name_the_caller_and_never_pass_for_each_other(issuer):
    async with verifier(issuer, oidc_subject_claims="sub,upn", oidc_token_issuers=V1) as checking:
        tokens = (issuer.token(upn="x"), issuer.token(iss=V1), issuer.token(sub=None, upn="ada"))
        owners = [(await checking.verify_token(token)).client_id for token in tokens]
        assert await checking.verify_token(issuer.token(sub="", upn="ada")) is None
    assert owners == [f"oidc:{issuer.url}:ada", f"oidc:{issuer.url}:ada", f"oidc:{issuer.url}#upn:ada"]


@pytest.mark.parametrize(
    ("claims", "words"),
    [
        ({"iss": "https://s3cret.example"}, ["iss claim", "MCP_HUB_OIDC_TOKEN_ISSUERS"]),
        ({"aud": "s3cret"}, ["aud claim", "MCP_HUB_OIDC_AUDIENCE"]),
        ({"sub": None}, ["no sub claim", "MCP_HUB_OIDC_SUBJECT_CLAIMS"]),
        ({"sub": ""}, ["sub claim is empty"]),
        ({"exp": None}, ["no exp claim"]),
        ({"exp": 1}, ["exp claim"]),
        ({"nbf": 2**33}, ["nbf"]),
        ({"scope": "s3cret"}, ["does not grant mcp"]),
        ({"key": Key()}, ["kid header"]),
    ],
)
async def test_the_log_names_the_claim_that_failed_once_and_never_the_token(issuer, caplog, claims, words):
    token = issuer.token(claims.get("key"), **{name: claims[name] for name in claims.keys() - {"key"}})
    async with verifier(issuer, oidc_scopes="mcp") as checking:
        for _ in range(3):
            await checking.verify_token(token)
    (line,) = caplog.messages
    assert [word for word in words if word not in line] == []
    assert [part for part in ("s3cret", *token.split(".")) if part in line] == []


@pytest.mark.parametrize(
    ("path", "elsewhere"),
    [
        ("/.well-known/oauth-authorization-server/tenant/one", Response(status_code=404)),
        ("/.well-known/oauth-authorization-server/tenant/one", Response(status_code=401)),
        ("/.well-known/openid-configuration/tenant/one", HTMLResponse("<html>Sign in</html>")),
        ("/tenant/one/.well-known/oauth-authorization-server", JSONResponse({"error": "unknown"})),
    ],
)
async def test_metadata_is_found_for_an_issuer_with_a_path(path, elsewhere):
    issuer = Issuer(PUBLIC)
    issuer.metadata_path, issuer.elsewhere = path, elsewhere
    with running(issuer) as origin:
        issuer.url = f"{origin}/tenant/one/"
        async with verifier(issuer) as checking:
            assert (await checking.verify_token(issuer.token())).client_id == f"oidc:{issuer.url}:ada"
            issuer.metadata = {"issuer": origin}
            with pytest.raises(UpstreamError, check=lambda it: it.message.code == "oidc.other_name"):
                await checking.signing_keys()


async def test_an_id_token_is_no_access_token_even_with_our_audience(issuer):
    async with verifier(issuer) as checking:
        assert await checking.verify_token(issuer.token(scope=None, roles=["mcp.use"], nonce="n")) is None
        assert await checking.verify_token(issuer.token(nonce="n"))  # an older Keycloak's access token
