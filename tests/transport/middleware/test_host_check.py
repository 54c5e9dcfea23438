"""Which Hosts and Origins are accepted, on loopback and beyond it."""

import pytest

from tests.support.wire import DETAILS, SERVER_2, http, name_in, stream


@pytest.mark.parametrize(
    "origin", ["https://evil.example", "null", "http://localhost.evil.example", "http://["]
)
def test_a_foreign_origin_is_refused(shared_product, origin):
    headers = {"origin": origin}
    assert shared_product.get("/sse", headers=headers).status_code == 403
    assert shared_product.post("/mcp", json=DETAILS, headers=headers).status_code == 403
    assert shared_product.post("/messages", json=DETAILS, headers=headers).status_code == 403


def test_on_loopback_only_loopback_names_are_accepted(shared_product):
    local = {"host": "localhost", "origin": "http://localhost:6274"}
    assert shared_product.post("/mcp", json=DETAILS, headers=local).status_code == 200
    assert shared_product.post("/mcp", json=DETAILS, headers={"host": "rebound.example"}).status_code == 421
    assert "MCP_HUB_ALLOWED_HOSTS" in shared_product.log


def test_beyond_loopback_any_name_works_and_origin_is_still_checked(shared_hub, serve):
    product = serve(HOST="0.0.0.0", MCP_HUB_URL=shared_hub)
    proxied = {"host": "mcp.corp.example:7540", "x-forwarded-proto": "https"}
    with http(product.url, headers=proxied) as web, stream(web) as opened:
        assert opened.address.startswith("/messages?session_id=")
        web.post(opened.address, json=DETAILS)
        assert name_in(opened.receive()) == SERVER_2
    rebound = {"host": "evil.example", "origin": "http://evil.example"}
    assert product.post("/mcp", json=DETAILS, headers=rebound).status_code == 403

    # The site's own forms are let through, under the name that the visitor used or behind a proxy's.
    def is_refused(path, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        return product.post(path, headers={"host": "box:10004"} | headers).status_code == 403

    assert not is_refused("/health", origin="http://box:10004")
    assert not is_refused("/health", origin="https://public.example", sec_fetch_site="same-origin")
    assert is_refused("/health", origin="http://box:8080", sec_fetch_site="same-site")
    assert is_refused("/health", origin="null")
    assert is_refused("/mcp", origin="http://box:10004", sec_fetch_site="same-origin")
    assert is_refused("/messages", origin="http://box:10004", sec_fetch_site="same-origin")
