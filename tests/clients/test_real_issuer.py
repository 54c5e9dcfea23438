"""The site's login and users' OAuth against oidc-provider."""

import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from mock_hub import running
from tests.clients.browser import PHONE, assert_accessible, browser, visit  # noqa: F401
from tests.clients.real_issuer import SECRET, USERS, RealIssuer
from tests.support.messages import says
from tests.support.product import Product, eventually, free_port, run
from tests.support.protected_server import hub_listing, protected_server
from tests.support.visitor import Visitor, link
from tests.support.wire import bearer

# ruff: noqa: F811 (the fixtures are imported)

CALENDAR, UNNAMED = 1, 3
GATEWAY = {"MCP_HUB_TOOLSETS": "catalog,gateway", "MCP_HUB_CONNECT_HOSTS": "127.0.0.1"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Set up as docs/credentials.md says: the file, then `doctor`, and then the client at the issuer."""
    folder, issuer, port = tmp_path_factory.mktemp("real-issuer"), RealIssuer(), free_port()
    url, file = f"http://localhost:{port}", folder / "clients.toml"
    file.write_text(
        f'[[client]]\nservers = [{CALENDAR}]\nissuer = "{issuer.url}"\n'
        f'client_id = "gateway"\nclient_secret = "{SECRET}"\n',
        encoding="utf-8",
    )
    with protected_server(issuer) as upstream, running(hub_listing(upstream, [("Rooms", {})])) as hub_url:
        settings = GATEWAY | {"PORT": port, "MCP_HUB_URL": hub_url, "MCP_HUB_OAUTH_CLIENTS_FILE": file}
        printed = run(folder, "doctor", MCP_HUB_PUBLIC_URL=url, **settings).stdout
        issuer.add_client("gateway", re.search(r"\S+/connections/oauth/\S+", printed)[0])
        issuer.add_site(url)
        with issuer.running(folder), Product(folder, **settings | issuer.settings_for(url)) as product:
            tokens = {user: issuer.access_token(user, f"{url}/mcp") for user in USERS}
            yield SimpleNamespace(
                url=url, product=product.until_indexed(), issuer=issuer, upstream=upstream, tokens=tokens
            )
            assert SECRET not in product.log


def whoami(site, user, server_id=CALENDAR):
    result = site.product.call(
        "call_read_only_tool", bearer(site.tokens[user]), server_id=server_id, tool="whoami"
    )
    return " ".join(block["text"] for block in result["content"])


def link_for(site, user, server_id=CALENDAR):
    return eventually(lambda: re.search(r"http://\S+/connections/\S+", whoami(site, user, server_id)))[0]


def log_in(page, user):
    page.get_by_role("link", name="Sign in with your company account").click()
    page.get_by_role("button", name=user).click()


def test_its_access_tokens_have_the_users_groups(site):
    claims = site.issuer.claims_of(site.tokens["ada"], f"{site.url}/mcp")
    assert (claims["sub"], claims["groups"]) == ("ada", ["engineering", "mcp-admins"])


def test_users_log_in_and_authorize_a_server_through_the_registered_client(site, visit):
    for user in ("ada", "bob"):
        page = visit(address := link_for(site, user), **PHONE)
        log_in(page, user)
        expect(page).to_have_url(address)
        expect(page.get_by_role("alert")).to_have_count(0)  # so the site and MCP calls agree on who this is
        page.get_by_role("button", name="Sign in to this server").click()
        expect(page.get_by_text("It asks for these permissions: mcp, offline_access")).to_be_visible()
        assert_accessible(page)
        page.get_by_role("link", name="Continue to sign in").click()
        expect(page.get_by_text("Saved. Go back to your assistant")).to_be_visible()
        assert_accessible(page)

    for user in ("ada", "bob", "bob"):  # the second renewal needs the refresh token that the first one gave
        assert f"{user} with [hidden]" in whoami(site, user)
        site.issuer.refused_tokens.add(site.upstream.requests[-1]["authorization"].removeprefix("Bearer "))
    assert "bob with [hidden]" in whoami(site, "bob")
    assert site.issuer.count("refresh_token.consumed") == 2

    page.get_by_role("button", name="Remove the connection to Calendar").click()
    expect(page.get_by_text("You have none.")).to_be_visible()
    assert site.issuer.count("grant.revoked") == 1
    assert says(whoami(site, "bob"), "credentials.none")
    assert "ada with [hidden]" in whoami(site, "ada")


def test_a_listing_that_the_operator_has_not_named_does_not_get_the_client(site, visit):
    page = visit(link_for(site, "eve", UNNAMED))
    log_in(page, "eve")
    page.get_by_role("button", name="Sign in to this server").click()
    expect(page.get_by_role("alert")).to_contain_text("operator must set up")
    assert says(site.product.log, "oauth.register_a_client", server=UNNAMED, issuer=f'"{site.issuer.url}"')


def test_back_from_the_issuer_shows_our_page_again(site, visit):
    page = visit(link_for(site, "eve"))
    page.get_by_text("Use a token instead").click()  # so that the issuer will show its own page
    page.get_by_label("Token").fill(site.tokens["eve"])
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Sign in to this server").click()
    page.get_by_role("link", name="Continue to sign in").click()
    expect(page.get_by_role("button", name="eve")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("link", name="Continue to sign in")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("button", name="Sign in to this server")).to_be_visible()


def test_two_tabs_under_a_second_host_name_each_return_to_their_own_link(site, visit):
    first = visit(f"{site.product.url}/connections")
    second = first.context.new_page()
    second.goto(f"{site.product.url}/connections/hub:2")
    for page in (first, second):
        page.get_by_role("link", name="Sign in with your company account").click()
        expect(page.get_by_role("button", name="eve")).to_be_visible()
    for page, path in ((first, "/connections"), (second, "/connections/hub:2")):
        page.get_by_role("button", name="eve").click()
        expect(page).to_have_url(site.url + path)


def test_changing_account_asks_who_it_is_and_returns_to_the_link(site, visit):
    page = visit(link_for(site, "eve"))
    log_in(page, "bob")
    page.get_by_role("button", name="Change account").click()
    log_in(page, "eve")
    expect(page.get_by_role("heading", level=1)).to_have_text("Connect to Calendar")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_an_issuer_that_cannot_fetch_our_document_registers_one_client_for_everyone(tmp_path):
    """As when the site is on an intranet. The issuer finds no host by the public URL's name."""
    documents = {"enabled": True, "ack": "draft-03"}
    issuer = RealIssuer(registration={"enabled": True}, clientIdMetadataDocument=documents)
    tokens, public_url = {user: f"{user}-5c1f09d2e7" for user in USERS}, "https://tools.invalid"
    (rules := tmp_path / "access.toml").write_text('default = "allow"', encoding="utf-8")
    with (
        issuer.running(tmp_path),
        protected_server(issuer) as upstream,
        running(hub_listing(upstream)) as hub_url,
        Product(
            tmp_path,
            MCP_HUB_URL=hub_url,
            MCP_HUB_PUBLIC_URL=public_url,
            MCP_HUB_ACCESS_FILE=rules,
            MCP_HUB_TOKENS=",".join(f"{user}:{token}" for user, token in tokens.items()),
            **GATEWAY,
        ) as product,
    ):
        assert product.get("/oauth-client.json").json()["client_id"] == f"{public_url}/oauth-client.json"
        site = SimpleNamespace(product=product.until_indexed(), tokens=tokens)
        eventually(lambda: "/connections/" in whoami(site, "ada"))
        for user, token in tokens.items():
            with Visitor(product.url) as visitor:
                form = visitor.follow(visitor.sign_in(token, f"/connections/hub:{CALENDAR}"))
                leaving = visitor.follow(visitor.submit(form, "Sign in to this server"))
                visitor.get(issuer.answer(link(leaving, "Continue"), user).removeprefix(public_url))
            assert f"{user} with [hidden]" in whoami(site, user)
        assert issuer.count("registration_create.success") == 1
