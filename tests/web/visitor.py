"""Someone who uses the site without JavaScript: it keeps cookies, follows links and fills in forms."""

import httpx
from bs4 import BeautifulSoup

from tests.support.product import PATIENCE


def text_of(element):
    return " ".join(element.get_text(" ").split())


class Page:
    def __init__(self, client, reply):
        assert reply.headers["content-type"] == "text/html; charset=utf-8", reply.text
        self._client, self.reply, self.status = client, reply, reply.status_code
        self.address = reply.url.raw_path.decode()
        self.html = BeautifulSoup(reply.text, "lxml")
        self.words = text_of(self.html.main)

    def texts(self, selector):
        return [text_of(element) for element in self.html.select(selector)]

    def links(self, selector="a"):
        return [link["href"] for link in self.html.select(selector)]

    @property
    def servers(self):
        return self.texts(".servers :is(h2, h3)")

    @property
    def snippet(self):
        return self.html.select("#config pre")[-1].get_text()

    def click(self, text):
        """Follows the first link that has these words."""
        link = next(link for link in self.html.main.select("a") if text in text_of(link))
        return Page(self._client, self._client.get(link["href"]))

    def submit(self, selector, **changes):
        """Sends a form as a browser would, with some fields changed."""
        form, fields = self.html.select_one(selector), {}
        for field in form.select("input:not([type=radio]), input[checked], button[name]"):
            fields.setdefault(field["name"], []).append(field["value"])
        for field in form.select("select"):
            fields[field["name"]] = (field.select_one("[selected]") or field.option)["value"]
        method = form.get("method", "get")
        given = {"data" if method == "post" else "params": fields | changes}
        return Page(self._client, self._client.request(method, form["action"], **given))


class Visitor(httpx.Client):
    def __init__(self, url, **headers):
        headers = {"accept": "text/html"} | {name.replace("_", "-"): it for name, it in headers.items()}
        options = {"timeout": PATIENCE, "trust_env": False, "verify": False}  # it speaks only plain HTTP
        super().__init__(base_url=url, headers=headers, follow_redirects=True, **options)

    def open(self, address, **params):
        return Page(self, self.get(address, params=params or None))
