"""Plain HTTP to the product, for tests about statuses, headers and which process gets which request."""

import json
from contextlib import contextmanager

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support.product import PATIENCE, call_message

DETAILS = call_message("get_mcp_server_details", server_id=2)
PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
SERVER_2 = "사내 위키 검색"


def modern(message):
    """The same request in revision 2026-07-28, where each one carries what a handshake would."""
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    return message | {"params": message.get("params", {}) | {"_meta": meta}}


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def http(url, token=None, **options):
    options.setdefault("verify", False)  # loading the public roots costs more than most tests do
    headers = (bearer(token) if token else {}) | options.pop("headers", {})
    return httpx.Client(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False, **options)


def name_in(message):
    return message["result"]["structuredContent"]["name"]


class Stream:
    """An open /sse. `address` is where it says to post."""

    def __init__(self, response):
        assert response.status_code == 200, response.read()
        self.lines = response.iter_lines()
        self._data = (line.removeprefix("data: ") for line in self.lines if line.startswith("data: "))
        self.address = next(self._data)
        self.messages = "/messages?" + self.address.partition("?")[2]  # the same, without any prefix

    def receive(self):
        return json.loads(next(self._data))


@contextmanager
def stream(client, path="/sse", **options):
    with client.stream("GET", path, **options) as response:
        opened = Stream(response)  # held here: collecting it would close the connection
        yield opened


def metric(client, name, **labels):
    """The sum of the samples that have these labels."""
    families = text_string_to_metric_families(client.get("/metrics").raise_for_status().text)
    samples = (sample for family in families for sample in family.samples)
    return sum(it.value for it in samples if it.name == name and labels.items() <= it.labels.items())


def log_lines(product):
    return [json.loads(line) for line in product.log.split("\n")[:-1]]
