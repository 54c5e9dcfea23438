"""What a visitor and the operator get when a page has a bug. The site runs in this process, to be given one."""

import re
from unittest.mock import Mock

import httpx
import pytest

from mcp_hub_mcp.settings import Settings
from mcp_hub_mcp.transport.middleware.request_id import AssignRequestId
from mcp_hub_mcp.web.router import site_app
from mcp_hub_mcp.web.site import Site
from tests.web.visitor import Page

BUG = RuntimeError("only for the log")


@pytest.fixture
def broken_site():
    report = {"ready": True, "indexing": False, "sources": {}, "crashed_tasks": []}
    services = Mock(gateway=None, **{"catalog.browse.side_effect": BUG})
    return site_app(Site(Settings(_env_file=None), False, lambda: report, Mock(), services))


async def get(app, path, **headers):
    """An exception that leaves the app is raised here, where a server would log it a second time."""
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client:
        return await client.get(path, headers={"accept": "text/html"} | headers)


@pytest.mark.parametrize(("lang", "title"), [("en", "Something went wrong"), ("ko", "문제가 발생했습니다")])
async def test_a_bug_gives_a_page_of_the_site_with_an_id_that_the_log_has(broken_site, caplog, lang, title):
    page = Page(None, await get(broken_site, f"/servers?lang={lang}"))
    assert (page.status, page.texts("h1")) == (500, [title])
    assert not re.search("RuntimeError|only for the log", page.reply.text)

    usual = await get(broken_site, "/no/such/page")
    for header in ("content-security-policy", "cache-control", "referrer-policy", "x-content-type-options"):
        assert page.reply.headers[header] == usual.headers[header]

    [request_id], [record] = page.texts("main code"), caplog.records
    assert request_id in record.getMessage()
    assert record.exc_info[1] is BUG


async def test_the_id_is_that_of_the_request_where_requests_have_one(broken_site):
    reply = await get(AssignRequestId(broken_site), "/servers", **{"x-request-id": "from-the-proxy"})
    assert Page(None, reply).texts("main code") == ["from-the-proxy"]


async def test_a_bug_in_what_all_pages_share_gives_the_sentence_alone(caplog):
    broken_site = site_app(Site(Settings(_env_file=None), False, Mock(side_effect=BUG), Mock(), None))
    reply = await get(broken_site, "/no/such/page?lang=ko")
    [record] = caplog.records
    assert reply.status_code == 500
    assert reply.text.startswith("서버 오류로")
    assert record.args[0] in reply.text
    assert "content-security-policy" in reply.headers
