"""The company's login with issuers that differ: in their network, their clients and how they name an audience."""

from urllib.parse import parse_qsl, urlsplit

import pytest

from mcp_hub_mcp.auth import login as login_module
from mcp_hub_mcp.auth.errors import LoginError
from mcp_hub_mcp.auth.tokens import open_authenticator
from mcp_hub_mcp.net.network import Network
from mcp_hub_mcp.settings import Settings
from mock_hub import running
from tests.support.nginx import Certificate
from tests.support.oidc import LoginIssuer

PUBLIC = "https://mcp.corp.example"


@pytest.fixture(scope="module")
def issuer():
    issuer = LoginIssuer(PUBLIC, {"site": None, "confidential": "s3cret"})
    with running(issuer) as issuer.url:
        yield issuer


async def sign_in(issuer, **values):
    """The owner that Ada gets."""
    defaults = {
        "public_url": PUBLIC,
        "oidc_issuer": issuer.url,
        "oidc_client_id": "site",
        "secret_key": "k" * 32,
    }
    async with open_authenticator(Settings(**defaults | values)) as authenticator:
        login = authenticator.login
        url, cookie = await login.start("/")
        answer = dict(parse_qsl(urlsplit(issuer.answer(url, "ada")).query))
        identity, _name = await login.finish(login.attempt_in(cookie), answer)
    return identity.owner


async def test_the_code_is_sent_only_to_a_certificate_that_the_settings_trust(
    issuer, tmp_path, monkeypatch, caplog
):
    certificate = Certificate.issue(tmp_path)
    with running(issuer, ssl_certfile=certificate.cert, ssl_keyfile=certificate.key) as https_url:
        monkeypatch.setattr(issuer, "metadata", {"token_endpoint": f"{https_url}/token"})
        with pytest.raises(LoginError, match="unreachable"):
            await sign_in(issuer)
        assert "set MCP_HUB_CA_FILE" in caplog.text
        assert await sign_in(issuer, ca_file=certificate.ca) == f"oidc:{issuer.url}:ada"


async def test_the_code_goes_through_the_proxy_for_the_token_endpoint(issuer, monkeypatch):
    proxied = []

    async def proxy(scope, receive, send):
        proxied.append(scope["path"])
        await issuer(scope, receive, send)

    with running(proxy, lifespan="off") as proxy_url:
        monkeypatch.setattr(
            Network, "proxy_for", lambda _, url: proxy_url if url.endswith("/token") else None
        )
        await sign_in(issuer)
    assert proxied == ["/token"]


@pytest.mark.parametrize("methods", [None, ["client_secret_post"]])
async def test_the_client_secret_is_sent_as_the_issuer_takes_it(issuer, monkeypatch, methods):
    monkeypatch.setattr(issuer, "metadata", {"token_endpoint_auth_methods_supported": methods})
    await sign_in(issuer, oidc_client_id="confidential", oidc_client_secret="s3cret")
    assert issuer.client_authentication == (methods or ["client_secret_basic"])[0]


async def test_an_issuer_like_entra_id_is_asked_by_scope_and_names_people_by_another_claim(
    issuer, monkeypatch
):
    monkeypatch.setattr(
        issuer, "access_claims", {"aud": "api://app", "scope": None, "scp": "use", "oid": "42"}
    )
    settings = {"oidc_audience": "api://app", "oidc_scopes": "api://app/use", "oidc_subject_claims": "oid"}
    assert await sign_in(issuer, **settings) == f"oidc:{issuer.url}#oid:42"
    assert "resource" not in issuer.authorizations[-1]


async def test_a_sign_in_that_took_too_long_cannot_finish_but_still_knows_its_link(issuer, monkeypatch):
    monkeypatch.setattr(login_module, "_LOGIN_SECONDS", -1)
    settings = Settings(public_url=PUBLIC, oidc_issuer=issuer.url, oidc_client_id="site", secret_key="k" * 32)
    async with open_authenticator(settings) as authenticator:
        _url, cookie = await authenticator.login.start("/servers/7")
        assert authenticator.login.attempt_in(cookie).destination == "/servers/7"
    with pytest.raises(LoginError, match="expired"):
        await sign_in(issuer)
