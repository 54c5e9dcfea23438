"""Connecting to a server on the site, from the link in a tool's result to a call that works."""

import re
from types import SimpleNamespace

import pytest
from starlette.responses import Response

from mock_hub import running
from tests.support.messages import says
from tests.support.product import Product, eventually, run
from tests.support.protected_server import KEYS, OWNERS_KEY, hub_listing, protected_server
from tests.support.visitor import Visitor, link, notice, soup
from tests.support.wire import bearer

TOKENS = {"ada": "ada-0f8c1d", "bob": "bob-77e2a9"}
ADA_KEY, BOB_KEY = KEYS
CALENDAR, WIKI, JIRA = 1, 2, 3
JIRA_HEADERS = {"X-Jira-Username": "${JIRA_USERNAME}", "X-Api-Key": "${JIRA_API_KEY}"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with (
        protected_server() as upstream,
        running(hub_listing(upstream, [("Jira", JIRA_HEADERS)])) as hub_url,
        Product(
            tmp_path_factory.mktemp("connections"),
            MCP_HUB_URL=hub_url,
            MCP_HUB_TOOLSETS="catalog,gateway",
            MCP_HUB_CONNECT_HOSTS="127.0.0.1",
            MCP_HUB_TOKENS=",".join(f"{name}:{token}" for name, token in TOKENS.items()),
            MCP_HUB_LOG_LEVEL="debug",
        ) as product,
    ):
        site = SimpleNamespace(product=product.until_indexed(), upstream=upstream)
        eventually(lambda: "/connections/" in whoami(site, "ada", WIKI))
        yield site
        secrets = (*KEYS, *upstream.issuer.access_tokens)
        assert not any(secret in product.log for secret in secrets)
        sent = {value for headers in upstream.requests for value in headers.values()}
        assert not any(secret in value for secret in (OWNERS_KEY, *TOKENS.values()) for value in sent)


@pytest.fixture
def ada(site):
    """Ada's browser. She has no connections when a test starts."""
    with Visitor(site.product.url) as browser:
        browser.sign_in(TOKENS["ada"])
        yield browser
        while "Remove" in soup(page := browser.get("/connections")).main.text:
            browser.follow(browser.submit(page, "Remove"))


def whoami(site, user, server_id):
    result = site.product.call(
        "call_read_only_tool", bearer(TOKENS[user]), server_id=server_id, tool="whoami"
    )
    return " ".join(block["text"] for block in result["content"])


def page_for(site, browser, user, server_id):
    address = re.search(r"http://[\w.]+:\d+(/connections/\S+)", whoami(site, user, server_id))[1]
    return browser.get(address)


def save(browser, page, value, **options):
    field = soup(page).select_one("input[type=password]")["name"]
    return browser.submit(page, "Save", **{field: value} | options)


def test_a_key_entered_at_the_link_serves_that_user_alone_until_it_is_removed(site, ada):
    page = page_for(site, ada, "ada", WIKI)
    assert soup(page).h1.text == "Connect to Team <Wiki>"
    assert "another account" not in notice(page)
    saved = ada.follow(save(ada, page, ADA_KEY))
    assert "Saved." in notice(saved)
    assert "ada with [hidden]" in whoami(site, "ada", WIKI)
    assert "needs your own credentials" in whoami(site, "bob", WIKI)

    listed = ada.get("/connections")
    assert [it.text for it in soup(listed).select("main h2")] == ["Team <Wiki>"]
    assert ADA_KEY not in saved.text + listed.text
    with Visitor(site.product.url) as bob:
        bob.sign_in(TOKENS["bob"])
        assert "You have none" in bob.get("/connections").text

    assert "was removed" in notice(ada.follow(ada.submit(listed, "Remove")))
    assert "needs your own credentials" in whoami(site, "ada", WIKI)


def test_a_servers_page_says_that_it_can_be_called_and_leads_to_connecting(site, ada):
    def offer():
        return soup(ada.get(f"/servers/{CALENDAR}?client=roo&os=linux")).select_one("#gateway")

    assert "Nothing to install" in ada.get("/servers").text
    assert "once you have given your credentials" in offer().text
    form = ada.get(offer().a["href"])
    assert soup(form).select_one(".back")["href"] == f"/servers/{CALENDAR}"
    save(ada, form, ADA_KEY)
    assert "can call it now" in offer().text


def test_a_server_that_answers_401_is_connected_through_its_oauth(site, ada):
    leaving = ada.follow(ada.submit(page_for(site, ada, "ada", CALENDAR), "Sign in to this server"))
    assert site.upstream.issuer.url.removeprefix("http://") in soup(leaving).main.text
    declined = ada.follow(ada.get(site.upstream.issuer.answer(link(leaving, "Continue"), None)))
    assert "cancelled" in notice(declined)

    leaving = ada.follow(ada.submit(declined, "Sign in to this server"))
    assert "Saved." in notice(
        ada.follow(ada.get(site.upstream.issuer.answer(link(leaving, "Continue"), "ada")))
    )
    assert "ada with [hidden]" in whoami(site, "ada", CALENDAR)


def test_an_issuer_that_registers_no_clients_leaves_the_token(site, ada, monkeypatch):
    monkeypatch.setattr(site.upstream.issuer, "metadata", {"registration_endpoint": None})
    monkeypatch.setattr(site.upstream.issuer, "clients", {})
    page = ada.follow(ada.submit(page_for(site, ada, "ada", CALENDAR), "Sign in to this server"))
    assert says(notice(page), "connection.needs_operator")
    assert says(site.product.log, "oauth.register_a_client", server=CALENDAR)
    assert "ServerSettings" not in site.product.log
    ada.follow(save(ada, page, ADA_KEY))
    assert "ada with [hidden]" in whoami(site, "ada", CALENDAR)


def test_a_link_that_was_made_for_someone_else_says_so(site, ada):
    assert "made for another account" in notice(page_for(site, ada, "bob", WIKI))


@pytest.mark.parametrize(
    ("value", "changes", "status", "words"),
    [
        ("", {}, 400, "Enter a value"),
        ("비밀 key", {}, 400, "one line of ASCII"),
        ("a-mistyped-key", {}, 400, "The server refused these values"),
        (ADA_KEY, {"csrf_token": "guessed"}, 403, "Nothing was changed"),
        (ADA_KEY, {"address": "https://earlier.example/mcp"}, 409, "address changed"),
    ],
)
def test_a_form_that_is_refused_saves_nothing_and_repeats_no_secret(site, ada, value, changes, status, words):
    reply = save(ada, page_for(site, ada, "ada", WIKI), value, **changes)
    assert (reply.status_code, words in notice(reply)) == (status, True)
    assert not value or value not in reply.text
    assert "You have none" in ada.get("/connections").text


@pytest.mark.parametrize(
    "server", ["hub:99", "hub:" + "9" * 5000, "registry:a/b", "%00"], ids=lambda it: it[:12]
)
def test_a_server_that_is_not_listed_has_no_page(ada, server):
    assert ada.get(f"/connections/{server}").status_code == 404


def test_an_answer_that_nobody_asked_for_connects_nothing(ada):
    page = ada.follow(ada.get("/connections/oauth/abc/callback?code=x&state=y"))
    assert "Try again" in notice(page)
    assert "You have none" in page.text


def sign_in_to_calendar(site, browser, caller="ada"):
    leaving = browser.follow(
        browser.submit(page_for(site, browser, caller, CALENDAR), "Sign in to this server")
    )
    return browser.follow(browser.get(site.upstream.issuer.answer(link(leaving, "Continue"), "ada")))


def is_shown_as_working(site, ada, server_id, name):
    """What the list, the connection's page, the server's page and a search say, which must agree."""
    found = site.product.call("search_mcp_servers", bearer(TOKENS["ada"]), query=name)
    hit = next(it for it in found["structuredContent"]["servers"] if it["id"] == server_id)
    offer = soup(ada.get(f"/servers/{server_id}?client=roo&os=linux")).select_one("#gateway")
    listed = ada.get("/connections")
    [is_working] = {
        hit["gateway"] == "callable",
        "can call it now" in offer.text,
        not offer.select("a[href*=connections]"),
        "Connect again" not in [it.text for it in soup(listed).select("main a")],
        bool(soup(listed).select("main .state.good")),
        bool(soup(ada.get(f"/connections/hub:{server_id}")).select("main .state.good")),
    }
    return is_working


def test_a_key_that_stops_working_shows_everywhere_until_it_works_again(site, ada, monkeypatch):
    page = ada.follow(save(ada, page_for(site, ada, "ada", WIKI), ADA_KEY))
    assert save(ada, page, "a-mistyped-key").status_code == 400
    assert "ada with [hidden]" in whoami(site, "ada", WIKI)
    assert is_shown_as_working(site, ada, WIKI, "Team Wiki")

    for try_again in (
        lambda: whoami(site, "ada", WIKI),
        lambda: ada.follow(ada.submit(ada.get("/connections"), "Test")),
    ):
        with monkeypatch.context() as patch:
            patch.delitem(KEYS, ADA_KEY)
            try_again()
            assert not is_shown_as_working(site, ada, WIKI, "Team Wiki")
        try_again()
        assert is_shown_as_working(site, ada, WIKI, "Team Wiki")


def test_a_revoked_sign_in_shows_everywhere_until_the_user_signs_in_again(site, ada):
    sign_in_to_calendar(site, ada)
    assert is_shown_as_working(site, ada, CALENDAR, "Calendar")
    site.upstream.issuer.revoke_all()
    assert says(whoami(site, "ada", CALENDAR), "credentials.refused")
    assert not is_shown_as_working(site, ada, CALENDAR, "Calendar")
    assert says(ada.get("/connections").text, "connection.expired")
    sign_in_to_calendar(site, ada)
    assert is_shown_as_working(site, ada, CALENDAR, "Calendar")


def test_a_token_that_the_server_does_not_take_is_not_called_saved(site, ada, monkeypatch):
    monkeypatch.setattr(site.upstream.issuer, "user_of", lambda token, resource: None)
    assert says(notice(sign_in_to_calendar(site, ada)), "connection.refused")


def test_a_key_for_a_server_that_is_down_is_kept_and_said_to_be_untried(site, ada, monkeypatch):
    page = page_for(site, ada, "ada", WIKI)
    with monkeypatch.context() as patch:
        patch.setattr(site.upstream, "_refusal_or_metadata", lambda *_, **__: Response(status_code=503))
        saved = ada.follow(save(ada, page, ADA_KEY))
    assert "not known whether this works" in notice(saved)
    assert not soup(saved).select("main .state.good")
    assert "ada with [hidden]" in whoami(site, "ada", WIKI)
    assert is_shown_as_working(site, ada, WIKI, "Team Wiki")


def test_plain_values_are_shown_and_a_new_value_erases_no_other(site, ada):
    def fields(page):
        labels = soup(page).select("main label[for]")
        return {label.text: label.find_next("input") for label in labels}

    page = page_for(site, ada, "ada", JIRA)
    user, key = (fields(page)[label]["name"] for label in JIRA_HEADERS)
    page = ada.follow(ada.submit(page, "Save", **{user: "ada.l", key: BOB_KEY}))
    assert [(it["type"], it.get("value")) for it in fields(page).values()] == [
        ("text", "ada.l"),
        ("password", None),
    ]

    page = ada.follow(ada.submit(page, "Save", **{user: "ada.l", key: ADA_KEY}))
    ada.follow(ada.submit(page, "Save", **{user: "a.lovelace", key: ""}))
    assert "ada with [hidden]" in whoami(site, "ada", JIRA)
    assert site.upstream.requests[-1]["x-jira-username"] == "a.lovelace"


def test_saving_at_someone_elses_link_says_so_and_changing_account_returns_to_it(site, ada):
    page = page_for(site, ada, "bob", WIKI)
    for saved in (sign_in_to_calendar(site, ada, caller="bob"), ada.follow(save(ada, page, ADA_KEY))):
        assert "will not find it" in notice(saved)
        assert "Saved." not in notice(saved)
    with Visitor(site.product.url) as browser:
        shown = browser.follow(browser.sign_in(TOKENS["ada"], str(page.url)))
        signed_out = browser.follow(browser.submit(shown, "Change account"))
        as_bob = browser.follow(browser.submit(signed_out, "Sign in", token=TOKENS["bob"]))
    assert soup(as_bob).h1.text == "Connect to Team <Wiki>"
    assert "another account" not in notice(as_bob)


def test_saving_after_the_session_has_ended_says_so_and_leads_back_to_the_form(site, ada):
    page = page_for(site, ada, "ada", WIKI)
    ada.cookies.clear()
    asked = save(ada, page, ADA_KEY)
    assert (asked.status_code, says(notice(asked), "sign_in.session_ended")) == (401, True)
    form = ada.follow(ada.submit(asked, "Sign in", token=TOKENS["ada"]))
    assert form.url.params["for"] == page.url.params["for"]

    stale = save(ada, page, ADA_KEY)  # from a tab that still has the old session's form
    assert says(notice(stale), "sign_in.forged")
    assert "Saved." in notice(ada.follow(save(ada, stale, ADA_KEY)))


def test_a_servers_sign_in_that_outlasts_the_session_returns_to_that_servers_page(site, ada):
    leaving = ada.follow(ada.submit(page_for(site, ada, "ada", CALENDAR), "Sign in to this server"))
    ada.cookies.clear()
    callback = site.upstream.issuer.answer(link(leaving, "Continue"), "ada")
    page = ada.follow(ada.follow(ada.sign_in(TOKENS["ada"], callback)))
    assert (soup(page).h1.text, says(notice(page), "sign_in.expired")) == ("Connect to Calendar", True)


def test_a_connection_to_a_server_that_moves_or_is_forbidden_is_not_shown_as_working(site, tmp_path):
    (rules := tmp_path / "access.toml").write_text('default = "allow"', encoding="utf-8")
    hub = hub_listing(site.upstream)
    with running(hub) as hub_url:
        settings = {
            "MCP_HUB_URL": hub_url,
            "MCP_HUB_TOOLSETS": "catalog,gateway",
            "MCP_HUB_CONNECT_HOSTS": "127.0.0.1",
        }
        tokens = f"ada:{TOKENS['ada']}"
        with (
            Product(
                tmp_path,
                MCP_HUB_ACCESS_FILE=rules,
                MCP_HUB_TOKENS=tokens,
                MCP_HUB_REFRESH_SECONDS=0.2,
                **settings,
            ) as product,
            Visitor(product.url) as ada,
        ):
            moving = SimpleNamespace(product=product.until_indexed(), upstream=site.upstream)
            ada.sign_in(TOKENS["ada"])
            eventually(lambda: "/connections/" in whoami(moving, "ada", CALENDAR))
            sign_in_to_calendar(moving, ada)

            url = f"{site.upstream.url}/mcp?region=2"
            hub.servers[CALENDAR] |= {"server_url": url, "config": {"type": "http", "url": url}}
            eventually(lambda: says(soup(ada.get("/connections")).text, "connection.held"))
            assert run(tmp_path, "approve", CALENDAR, "--yes", **settings).returncode == 0
            eventually(lambda: says(ada.get("/connections").text, "connection.moved"))
            assert not is_shown_as_working(moving, ada, CALENDAR, "Calendar")

            rules.write_text('default = "deny"', encoding="utf-8")
            eventually(lambda: says(soup(ada.get("/connections")).text, "connection.not_permitted"))


def test_the_form_has_the_publishers_words_on_how_to_get_a_key(site, ada):
    config = site.product.call("get_install_config", bearer(TOKENS["ada"]), server_id=WIKI, client="roo")
    words = soup(page_for(site, ada, "ada", WIKI)).select_one(".steps").get_text()
    assert words == config["structuredContent"]["publisher_instructions"] != ""
