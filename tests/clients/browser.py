"""Chromium, for the tests of the site. A test module imports the fixtures `browser` and `visit`."""

from contextlib import ExitStack
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.clients.programs import installed_package
from tests.support.product import PATIENCE, program
from tests.web.catalog import HOST

PHONE = {"viewport": {"width": 320, "height": 640}, "has_touch": True}

_RUN_AXE = """async () => (await axe.run()).violations.flatMap(
  rule => rule.nodes.map(node => `${rule.id}: ${node.html.slice(0, 150)} ${node.failureSummary}`))"""


@pytest.fixture(scope="module")
def browser():
    """For one module only: its event loop would be in the way of async tests."""
    # A name that is not localhost makes plain http an insecure context, as it is in an office.
    flags = [f"--host-resolver-rules=MAP {HOST} 127.0.0.1", "--no-proxy-server"]
    chromium = program("chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def visit(browser):
    """Opens a page, which must break no rule of its policy, raise no error and ask no other machine."""
    complaints = []

    def check_request(request):
        if not request.url.startswith(tuple(f"http://{host}:" for host in (HOST, "localhost", "127.0.0.1"))):
            complaints.append(request.url)

    def open_page(url, **options):
        page = stack.enter_context(browser.new_context(**options)).new_page()
        page.on("console", lambda line: "with a status of" in line.text or complaints.append(line.text))
        page.on("pageerror", lambda error: complaints.append(error))
        page.on("request", check_request)
        page.goto(url)
        return page

    with ExitStack() as stack:
        yield open_page
    assert complaints == []


def assert_accessible(page):
    """The page passes all of axe-core's default rules, and is no wider than its window."""
    page.evaluate(_axe_source())  # which, unlike a script element, the page's policy does not stop
    assert page.evaluate(_RUN_AXE) == [], page.url
    assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth"), page.url


@cache
def _axe_source():
    return installed_package("axe-core", "axe-core/axe.min.js").read_text(encoding="utf-8")
