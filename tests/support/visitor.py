"""A browser without the browser: an HTTP client that keeps cookies, and submits a page's own forms."""

from urllib.parse import urljoin

import httpx
from bs4 import BeautifulSoup

from tests.support.product import PATIENCE


class Visitor(httpx.Client):
    """Follows no redirect by itself, so that a test sees each one."""

    def __init__(self, url, **headers):
        headers = {"accept": "text/html"} | headers
        super().__init__(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False, verify=False)

    def open(self, page, address):
        """Follows a link of `page`."""
        return self.get(urljoin(str(page.url), address))

    def follow(self, reply):
        assert reply.status_code == 303, (reply.status_code, notice(reply))
        return self.open(reply, reply.headers["location"])

    def submit(self, page, button, /, headers=None, **fields):
        """Presses the button with this text, with the form's hidden fields and those given."""
        pressed = next(it for it in soup(page).select("button") if it.get_text(strip=True) == button)
        form = pressed.find_parent("form")
        data = {it["name"]: it["value"] for it in form.select("input[type=hidden]")}
        if pressed.has_attr("name"):
            data[pressed["name"]] = pressed["value"]
        return self.post(urljoin(str(page.url), form["action"]), data=data | fields, headers=headers)

    def sign_in(self, token, path="/sign-in"):
        return self.submit(self.get(path), "Sign in", token=token)


def soup(page):
    return BeautifulSoup(page.text, "html.parser")


def link(page, text):
    """The address of the link whose text starts so."""
    return next(it["href"] for it in soup(page).select("a") if it.get_text(strip=True).startswith(text))


def notice(page):
    """What the page's notices and alerts say."""
    return " ".join(it.get_text(" ", strip=True) for it in soup(page).select("main .notice, [role=alert]"))
