"""Signing in, and connecting to a server behind the gateway, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from mock_hub import running
from tests.clients.browser import PHONE, assert_accessible, browser, visit  # noqa: F401
from tests.support.cluster import cluster
from tests.support.oidc import LoginIssuer
from tests.support.product import call_message, eventually
from tests.support.protected_server import KEYS, hub_listing, protected_server
from tests.support.wire import bearer, http
from tests.web.catalog import HOST

# ruff: noqa: F811 (the fixtures are imported)

CALENDAR, WIKI = 1, 2
TOKEN = "ada-0f8c1d"


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    rules = tmp_path_factory.mktemp("access") / "access.toml"
    rules.write_text('default = "allow"', encoding="utf-8")
    with protected_server() as server, running(hub_listing(server)) as hub_url:
        server.settings = {
            "MCP_HUB_URL": hub_url,
            "MCP_HUB_TOOLSETS": "catalog,gateway",
            "MCP_HUB_CONNECT_HOSTS": "127.0.0.1",
            "MCP_HUB_ACCESS_FILE": rules,
        }
        yield server


def whoami(client, token, server_id):
    message = call_message("call_read_only_tool", server_id=server_id, tool="whoami")
    result = client.post("/mcp", json=message, headers=bearer(token)).json()["result"]
    return " ".join(block["text"] for block in result["content"])


def test_each_user_authorizes_a_server_for_themselves_through_https_and_two_replicas(
    browser, upstream, tmp_path
):
    """Behind the shipped nginx file and a path prefix, with the company's login, and with JavaScript off."""
    company = LoginIssuer(clients={"site": None})
    with (
        running(company) as company.url,
        cluster(
            tmp_path,
            "/hub",
            in_turn=True,
            MCP_HUB_OIDC_ISSUER=company.url,
            MCP_HUB_OIDC_CLIENT_ID="site",
            MCP_HUB_SECRET_KEY="k" * 32,
            MCP_HUB_DATA_DIR=tmp_path / "shared",
            MCP_HUB_DRAIN_SECONDS=0,
            **upstream.settings,
        ) as site,
        http(site.replicas[0].url) as one,
        http(site.replicas[1].url) as other,
    ):
        company.audience, pages = site.url, {}
        tokens = {user: company.token(sub=user) for user in ("ada", "bob")}
        for user, token in tokens.items():
            link = eventually(lambda token=token: re.search(r"https://\S+", whoami(one, token, CALENDAR)))[0]
            page = pages[user] = browser.new_page(java_script_enabled=False, ignore_https_errors=True)
            page.goto(link)
            page.get_by_role("link", name="Sign in with your company account").click()
            page.get_by_role("button", name=user).click()
            expect(page).to_have_url(link)
            expect(page.get_by_role("alert")).to_have_count(0)  # so the link was made for this very account

            page.get_by_role("button", name="Sign in to this server").click()
            page.get_by_role("link", name="Continue to sign in").click()
            page.get_by_role("button", name=user).click()
            expect(page.get_by_text("Saved. Go back to your assistant")).to_be_visible()

        for replica in (one, other):
            for user, token in tokens.items():
                assert f"{user} with [hidden]" in whoami(replica, token, CALENDAR)

        page = pages["ada"]
        session = next(cookie for cookie in page.context.cookies() if cookie["name"] == "mcp_hub_session")
        assert (session["secure"], session["httpOnly"], session["path"]) == (True, True, "/hub")
        page.get_by_role("link", name="My connections").click()
        page.get_by_role("button", name="Remove the connection to Calendar").click()
        expect(page.get_by_text("You have none.")).to_be_visible()
        assert upstream.issuer.revoked
        for replica in (one, other):
            assert "needs your own credentials" in whoami(replica, tokens["ada"], CALENDAR)
            assert "bob with [hidden]" in whoami(replica, tokens["bob"], CALENDAR)

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_text("You have signed out.")).to_be_visible()
        assert page.goto(f"{site.url}/connections").status == 401
        logs = "".join(replica.log for replica in site.replicas)
        assert not any(token in logs for token in (*company.access_tokens, *upstream.issuer.access_tokens))


def test_a_token_and_a_key_are_entered_on_a_phone_in_korean_over_plain_http(visit, upstream, serve):
    product = serve(MCP_HUB_TOKENS=f"ada:{TOKEN}", MCP_HUB_ALLOWED_HOSTS=HOST, **upstream.settings)
    with http(product.url) as client:
        path = eventually(lambda: re.search(r"/connections/\S+", whoami(client, TOKEN, WIKI)))[0]
        page = visit(f"http://{HOST}:{product.port}{path}", locale="ko-KR", **PHONE)
        page.get_by_label("토큰", exact=True).fill("mistyped")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("유효하지 않은 토큰")
        assert_accessible(page)

        page.get_by_label("토큰", exact=True).fill(TOKEN)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("Team <Wiki>에 연결")
        assert_accessible(page)

        page.get_by_label("X-Api-Key").fill(next(iter(KEYS)))
        page.get_by_role("button", name="저장").click()
        expect(page.get_by_text("저장했습니다.")).to_be_visible()
        assert_accessible(page)
        assert "ada with [hidden]" in whoami(client, TOKEN, WIKI)

        page.get_by_role("link", name="내 연결").click()
        expect(page.get_by_role("heading", level=2)).to_have_text("Team <Wiki>")
        assert_accessible(page)
