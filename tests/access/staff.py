"""Ada and Bob at a gateway whose two servers want their own credentials."""

from contextlib import contextmanager

from mock_hub import running
from tests.support.protected_server import KEYS, hub_listing, protected_server
from tests.support.visitor import Visitor, link, soup
from tests.support.wire import bearer

TOKENS = {"ada": "ada-0f8c1d", "bob": "bob-77e2a9"}
CALENDAR, WIKI = 1, 2  # the first is signed in to, and the second takes a key


@contextmanager
def company():
    """Yields the listed server, and the settings of a gateway in front of it."""
    with protected_server() as upstream, running(hub_listing(upstream)) as hub_url:
        yield (
            upstream,
            {
                "MCP_HUB_URL": hub_url,
                "MCP_HUB_TOOLSETS": "catalog,gateway",
                "MCP_HUB_CONNECT_HOSTS": "127.0.0.1",
                "MCP_HUB_TOKENS": ",".join(f"{name}:{token}" for name, token in TOKENS.items()),
            },
        )


def connect(product, upstream, user):
    """Connects a user to both servers, and returns the headers of their browser."""
    with Visitor(product.url) as browser:
        browser.sign_in(TOKENS[user])
        form = browser.get(f"/connections/hub:{WIKI}")
        [key] = [key for key, owner in KEYS.items() if owner == user]
        browser.follow(
            browser.submit(form, "Save", **{soup(form).select_one("[type=password]")["name"]: key})
        )
        form = browser.get(f"/connections/hub:{CALENDAR}")
        leaving = browser.follow(browser.submit(form, "Sign in to this server"))
        browser.follow(browser.get(upstream.issuer.answer(link(leaving, "Continue"), user)))
        return cookie_of(browser)


def cookie_of(browser):
    return {"cookie": f"mcp_hub_session={browser.cookies['mcp_hub_session']}"}


def is_connected(product, user):
    """Whether both servers know the user."""
    results = [
        product.call("call_read_only_tool", bearer(TOKENS[user]), server_id=server, tool="whoami")
        for server in (CALENDAR, WIKI)
    ]
    return all(not it["isError"] and user in str(it["content"]) for it in results)


def status(product, headers):
    return product.get("/metrics", headers=headers).status_code
