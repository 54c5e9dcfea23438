"""Signing a browser in, with a token and at the company's login, on one process behind a path prefix."""

import base64
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

from mock_hub import running
from tests.support.messages import says
from tests.support.oidc import LoginIssuer
from tests.support.product import Product, call_message, free_port
from tests.support.visitor import Visitor, link, notice, soup
from tests.support.wire import PING, bearer, log_lines

ADA = "ada-3c9d41"
CLIENT_SECRET = "site-secret-77d1"
SENT_LINK = "/hub/servers/%ED%95%9C?q=a+b&tag=%26"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    origin = f"http://127.0.0.1:{(port := free_port())}"
    issuer = LoginIssuer(f"{origin}/hub", {"site": CLIENT_SECRET})
    with (
        running(issuer) as issuer.url,
        Product(
            tmp_path_factory.mktemp("sign-in"),
            PORT=port,
            MCP_HUB_TOOLSETS="utility",
            MCP_HUB_PUBLIC_URL=f"{origin}/hub",
            MCP_HUB_TOKENS=f"ada:{ADA}",
            MCP_HUB_OIDC_ISSUER=issuer.url,
            MCP_HUB_OIDC_SCOPES="mcp",
            MCP_HUB_OIDC_CLIENT_ID="site",
            MCP_HUB_OIDC_CLIENT_SECRET=CLIENT_SECRET,
            MCP_HUB_LOG_FORMAT="json",
            MCP_HUB_LOG_LEVEL="debug",
        ) as product,
    ):
        yield SimpleNamespace(product=product, issuer=issuer, origin=origin)


@pytest.fixture
def browser(site):
    with Visitor(site.origin) as visitor:
        yield visitor


def is_signed_in(browser):
    return browser.get("/hub/metrics").status_code == 200


def at_the_issuer(browser, path=SENT_LINK):
    """The issuer's URL that the sign-in page leads to."""
    page = browser.get(path)
    return browser.open(page, link(page, "Sign in with your company")).headers["location"]


@pytest.mark.parametrize(
    "path", ["/hub", "/hub/", SENT_LINK, "/hub/no/such/page", "/hub/mcp", "/hub/metrics"]
)
def test_a_browser_gets_the_sign_in_page_at_any_path_with_the_status_and_challenge_of_a_program(
    browser, path
):
    page, refusal = browser.get(path), browser.get(path, headers={"accept": "application/json"})
    assert soup(page).h1.text == "Sign in"
    assert (page.status_code, refusal.status_code) == (401, 401)
    assert page.headers["www-authenticate"] == refusal.headers["www-authenticate"]
    assert page.headers["www-authenticate"].startswith("Bearer ")  # Basic would open the browser's prompt


def test_a_token_signs_in_and_leads_back_to_the_link_even_after_a_mistake(browser):
    again = browser.sign_in("틀린 token", SENT_LINK)
    assert (again.status_code, says(notice(again), "sign_in.bad_token")) == (401, True)
    assert not is_signed_in(browser)

    reply = browser.submit(again, "Sign in", token=f" Bearer {ADA}\n")
    assert (reply.status_code, reply.headers["location"]) == (303, SENT_LINK)
    assert is_signed_in(browser)
    cookie = reply.headers["set-cookie"]
    assert {"HttpOnly", "Path=/hub", "SameSite=lax"} <= set(cookie.split("; "))
    assert ADA not in cookie


@pytest.mark.parametrize(
    "elsewhere",
    [
        *(
            "https://other.example/",
            "//other.example",
            "/\\other.example",
            "/\t/other.example",
            "@other.example",
        ),
        *(
            "/../admin",
            "/%2e%2E/admin",
            "/x/..\\..\\admin",
            "javascript:x",
            "/x\r\nset-cookie: a=b",
            "/" + "x" * 3000,
        ),
    ],
)
def test_the_way_back_never_leaves_the_site(browser, elsewhere):
    address = "/hub/sign-in?" + urlencode({"next": elsewhere})
    token = soup(browser.get(address)).find("input", attrs={"name": "csrf_token"})["value"]
    assert browser.post(address, data={"token": ADA, "csrf_token": token}).headers["location"] == "/hub/"
    assert browser.get(address).headers["location"] == "/hub/"


@pytest.mark.parametrize("prefix", ["", "/hub"])
def test_a_session_opens_no_mcp_route(browser, prefix):
    browser.sign_in(ADA, "/hub/")
    headers = {"cookie": f"mcp_hub_session={browser.cookies['mcp_hub_session']}", "accept": "*/*"}
    assert browser.get(f"{prefix}/metrics", headers=headers).status_code == 200
    for method, path in (("POST", "/mcp"), ("POST", "/mcp/"), ("GET", "/sse"), ("POST", "/messages")):
        assert browser.request(method, prefix + path, json=PING, headers=headers).status_code == 401


def test_a_form_from_elsewhere_signs_nobody_in_or_out(site, browser):
    page = browser.get("/hub/sign-in")
    with Visitor(site.origin) as other:
        assert other.submit(page, "Sign in", token=ADA).status_code == 403  # without the cookie
    assert browser.submit(page, "Sign in", token=ADA, csrf_token="").status_code == 403
    assert browser.submit(page, "Sign in", {"sec-fetch-site": "same-site"}, token=ADA).status_code == 403
    assert not is_signed_in(browser)

    home = browser.follow(browser.submit(page, "Sign in", token=ADA))
    assert browser.submit(home, "Sign out", csrf_token=browser.cookies["mcp_hub_csrf"]).status_code == 403
    assert browser.get("/hub/sign-out").status_code != 303
    assert "set-cookie" not in site.product.post("/hub/sign-out").headers
    assert is_signed_in(browser)


def test_signing_out_also_ends_a_copy_of_the_cookie(site, browser):
    home = browser.follow(browser.sign_in(ADA, "/hub/"))
    copy = {"cookie": f"mcp_hub_session={browser.cookies['mcp_hub_session']}"}
    assert notice(browser.follow(browser.submit(home, "Sign out"))) == "You have signed out."
    assert "mcp_hub_session" not in browser.cookies
    assert site.product.get("/hub/metrics", headers=copy).status_code == 401


@pytest.mark.parametrize("user", [b"me", "김하늘".encode(), "Zoë".encode("latin-1"), b""])
def test_basic_credentials_work_for_scripts_whatever_the_user_name(site, user):
    headers = {"authorization": b"Basic " + base64.b64encode(user + b":" + ADA.encode())}
    assert site.product.get("/hub/metrics", headers=headers).status_code == 200
    assert site.product.get("/hub/sign-in", headers=headers).headers["location"] == "/hub/"


def test_the_company_login_gives_the_identity_that_the_same_person_has_over_mcp(site, browser):
    reply = browser.get(site.issuer.answer(at_the_issuer(browser), "ada"))
    assert reply.headers["location"] == SENT_LINK
    assert soup(browser.get("/hub/")).select_one(".account span").text == "Ada"
    assert site.issuer.authorizations[-1]["scope"] == "openid mcp profile"

    site.product.post("/mcp", json=call_message("no_such_tool"), headers=bearer(site.issuer.token(sub="ada")))
    signed_in, called = [line for line in log_lines(site.product) if "caller" in line][-2:]
    assert signed_in["event"] == "signed_in"
    assert signed_in["caller"] == called["caller"] == f"oidc:{site.issuer.url}:ada"


@pytest.mark.parametrize(
    ("fault", "changes", "shown", "logged"),
    [
        ("id_claims", {"nonce": "another"}, "not set up correctly", "its nonce claim"),
        ("id_claims", {"aud": "another"}, "not set up correctly", "aud claim is not MCP_HUB_OIDC_CLIENT_ID"),
        ("id_claims", {"exp": 1}, "not set up correctly", "ID token was refused, as its exp"),
        ("access_claims", {"scope": "openid"}, "does not have the access", "does not grant mcp"),
        ("access_claims", {"aud": "another"}, "not set up correctly", "would not pass on /mcp"),
        ("token_reply", {"access_token": "opaque"}, "not set up correctly", "would not pass on /mcp"),
        ("clients", {"site": "rotated"}, "not set up correctly", "MCP_HUB_OIDC_CLIENT_SECRET"),
    ],
)
def test_a_bad_answer_of_the_issuer_signs_nobody_in_and_the_log_says_why(
    site, browser, monkeypatch, fault, changes, shown, logged
):
    monkeypatch.setattr(site.issuer, fault, changes)
    page = browser.follow(browser.get(site.issuer.answer(at_the_issuer(browser), "ada")))
    assert shown in notice(page)
    assert logged in site.product.log
    assert not is_signed_in(browser)


def test_cancelling_or_an_outage_ends_on_the_sign_in_page_which_still_knows_the_link(
    site, browser, monkeypatch
):
    page = browser.follow(browser.get(site.issuer.answer(at_the_issuer(browser), None)))
    assert "cancelled" in notice(page)

    callback = site.issuer.answer(at_the_issuer(browser, str(page.url)), "ada")
    monkeypatch.setattr(site.issuer, "down", True)
    page = browser.follow(browser.get(callback))
    assert says(notice(page), "sign_in.unreachable")
    assert browser.submit(page, "Sign in", token=ADA).headers["location"] == SENT_LINK


def test_an_answer_works_only_in_the_browser_that_asked(site, browser):
    with Visitor(site.origin) as other:
        callback = site.issuer.answer(at_the_issuer(other), "bob")
    assert says(notice(browser.follow(browser.get(callback))), "sign_in.expired")
    at_the_issuer(browser)  # now it has an attempt of its own, with another state
    assert says(notice(browser.follow(browser.get(callback))), "sign_in.expired")
    assert not is_signed_in(browser)


def test_a_pasted_access_token_needs_the_scopes(site, browser):
    assert browser.sign_in(site.issuer.token(scope="openid"), "/hub/").status_code == 403
    assert browser.sign_in(site.issuer.token(), "/hub/").status_code == 303
    assert is_signed_in(browser)


def test_the_page_speaks_korean_and_the_switch_keeps_the_link(browser):
    page = browser.get(SENT_LINK)
    korean = browser.follow(browser.open(page, link(page, "한국어")))
    assert soup(korean).h1.text == "로그인"
    assert browser.submit(korean, "로그인", token=ADA).headers["location"].startswith(SENT_LINK)


def test_no_secret_reaches_the_log(site):
    assert not any(secret in site.product.log for secret in (ADA, CLIENT_SECRET, *site.issuer.access_tokens))


def test_each_tab_returns_to_its_own_link(site, browser):
    links = [f"/hub/servers/{number}" for number in range(3)]
    at_issuer = [at_the_issuer(browser, address) for address in links]
    assert [browser.get(site.issuer.answer(url, "ada")).headers["location"] for url in at_issuer] == links


def test_sign_ins_that_were_left_unfinished_do_not_swell_the_cookies(site, browser):
    for _ in range(6):
        url = at_the_issuer(browser, (address := "/hub/" + "x" * 1200))
    assert len(browser.get("/hub/").request.headers["cookie"]) < 6000
    assert browser.get(site.issuer.answer(url, "ada")).headers["location"] == address


def test_under_another_host_name_the_login_starts_where_it_will_end(site):
    with Visitor(site.origin.replace("127.0.0.1", "localhost")) as browser:
        assert browser.get(site.issuer.answer(at_the_issuer(browser), "ada")).headers["location"] == SENT_LINK


def test_signing_out_keeps_the_link_and_the_issuer_then_asks_who_is_signing_in(site, browser):
    page = browser.follow(browser.get(site.issuer.answer(at_the_issuer(browser), "ada")))
    assert "prompt" not in site.issuer.authorizations[-1]
    signed_out = browser.follow(browser.submit(page, "Sign out"))
    reply = browser.get(site.issuer.answer(at_the_issuer(browser, str(signed_out.url)), "bob"))
    assert (reply.headers["location"], site.issuer.authorizations[-1]["prompt"]) == (SENT_LINK, "login")


def test_the_config_for_this_server_fits_how_the_visitor_signed_in(site, browser):
    def asks_for_a_token():
        return "MCP_HUB_TOKEN" in browser.get("/hub/?client=roo&os=linux").text

    assert not asks_for_a_token()
    browser.get(site.issuer.answer(at_the_issuer(browser), "ada"))
    assert not asks_for_a_token()
    browser.cookies.clear()
    browser.sign_in(ADA, "/hub/")
    assert asks_for_a_token()
