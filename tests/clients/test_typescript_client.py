"""The TypeScript SDK 1.12 SSE client, which Roo Code ships: directly, and through restarts behind nginx."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.clients.node import typescript_client
from tests.support.cluster import TOKENS, cluster
from tests.support.product import eventually
from tests.support.wire import DETAILS, SERVER_2, http, name_in


@pytest.fixture(scope="module")
def site(shared_hub, tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("restarts"), "/hub", MCP_HUB_URL=shared_hub) as started:
        yield started


@pytest.fixture
def details(site, tmp_path):
    trust = {"NODE_EXTRA_CA_CERTS": site.certificate.ca}
    with typescript_client(tmp_path, f"{site.url}/sse", TOKENS["ada"], **trust) as ask:
        assert name_of(ask(2)) == SERVER_2
        yield ask


def name_of(result):
    return result.get("structuredContent", {}).get("name")


@contextmanager
def repeating(*actions):
    """Runs each action over and over while the block lasts. Yields a list of outcomes for each."""
    done, outcomes = threading.Event(), [[] for _ in actions]

    def repeat(action, kept):
        while not done.wait(0.02):
            kept.append(action())

    with ThreadPoolExecutor(len(actions)) as threads:
        runs = threads.map(repeat, actions, outcomes)
        try:
            yield outcomes
        finally:
            done.set()
        list(runs)


def test_it_gets_the_details_of_server_2(shared_product, tmp_path):
    with typescript_client(tmp_path, f"{shared_product.url}/sse") as details:
        result = details(2)
    assert result == shared_product.call("get_mcp_server_details", server_id=2)
    assert name_of(result) == SERVER_2


def test_it_trusts_a_private_ca_only_once_told_to(site, details, tmp_path):
    with typescript_client(tmp_path, f"{site.url}/sse", TOKENS["ada"]) as untold:
        assert "certificate" in untold(2)["failed"]


def test_a_rolling_restart_loses_no_mcp_call_and_the_sse_client_goes_on(site, details):
    with http(site.url, TOKENS["bob"], verify=site.certificate.trust) as web:

        def over_mcp():
            return name_in(web.post("/mcp", json=DETAILS).raise_for_status().json())

        with repeating(lambda: details(2), over_mcp, over_mcp, over_mcp) as (over_sse, *others):
            site.restart(0)
            site.restart(1)
            eventually(lambda: name_of(over_sse[-1]) == SERVER_2)
    assert [set(names) for names in others] == [{SERVER_2}] * 3
    # Between two streams a call is refused. None is accepted and then left to time out.
    failures = [result["failed"] for result in over_sse if name_of(result) != SERVER_2]
    assert [it for it in failures if "(HTTP 404)" not in it and "(HTTP 503)" not in it] == []


def test_it_comes_back_even_after_both_replicas_were_killed(site, details):
    for replica in site.replicas:
        replica.process.kill()
    log = site.certificate.ca.parent / "access.log"
    eventually(lambda: "HTTP 502" in details(2).get("failed", ""))
    before = log.read_bytes().count(b"/sse 200")
    eventually(
        lambda: log.read_bytes().count(b"/sse 200") >= before + 2
    )  # it has met the outage, and persists
    site.start(0)
    eventually(lambda: name_of(details(2)) == SERVER_2)
