"""The one parser of URLs, and its word on which addresses are this machine."""

import ipaddress
import time

import httpx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mcp_hub_mcp.urls import parse_url

PIECES = [*":/?#@[]\\.%${} \n-a0한", "://", "localhost", ".localhost", "127.0.0.1", "::1", "other.example"]
JUNK = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
HOSTS = st.sampled_from(["localhost", "wiki.LOCALHOST", "127.0.0.1", "[::1]", "0.0.0.0", "other.example"])
URLS = st.builds("http://{}{}{}".format, JUNK, HOSTS, JUNK)
seeded = settings(derandomize=True, max_examples=1000, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("HTTPS://jo:p@ss@Wiki:8443/a?b=1#c", ("https", "jo:p@ss", "Wiki", "8443", "/a", "b=1", "c")),
        ("http://[::1]:80", ("http", "", "[::1]", "80", "", "", "")),
        ("https://${env:HOST}:${PORT}/mcp", ("https", "", "${env:HOST}", "${PORT}", "/mcp", "", "")),
        ("localhost:3000/sse", ("", "", "localhost", "3000", "/sse", "", "")),
        ("http://[", ("http", "", "[", "", "", "", "")),
        ("", ("",) * 7),
    ],
)
def test_an_address_is_taken_apart_and_put_together_again(text, parts):
    assert parse_url(text) == parts
    assert str(parse_url(text)) == text.replace("HTTPS", "https")


@pytest.mark.parametrize(
    "host",
    ["localhost", "LocalHost:1", "jo:pw@localhost", "wiki.localhost", "127.9.9.9", "[::1]:1", "0.0.0.0"],
)
def test_plain_http_to_this_machine_crosses_no_network(host):
    url = parse_url(f"http://{host}/mcp")
    assert (url.is_local, url.is_unencrypted) == (True, False)


@pytest.mark.parametrize(
    "host",
    [
        "localhost:@other.example",
        "127.0.0.1:80@other.example",
        "localhost.other.example",
        "127.0.0.1.other.example",
        "other.example/@localhost",
        "other.example#@localhost",
        "other.example\\@localhost",
        "other.example\\.localhost",
        "localhost]",
        "${HOST}",
    ],
)
def test_what_only_looks_like_this_machine_is_remote(host):
    url = parse_url(f"http://{host}/mcp")
    assert (url.is_local, url.is_unencrypted) == (False, True)


def test_a_message_gets_neither_login_nor_query():
    assert str(parse_url("https://jo:pw@wiki:1/mcp?key=a#b").without_secrets()) == "https://wiki:1/mcp"


@seeded
@given(st.text() | JUNK | URLS)
def test_any_text_is_read_and_only_punctuation_is_lost(text):
    def letters(it):
        return [character for character in it.lower() if character not in ":@?#"]

    assert letters(str(parse_url(text))) == letters(text)


@seeded
@given(URLS)
@example("http://localhost:@other.example/mcp")
def test_httpx_agrees_on_the_host_of_a_local_address(text):
    url = parse_url(text)
    try:
        host = httpx.URL(text).host
    except (httpx.InvalidURL, ValueError):
        return  # it connects to nothing
    if url.is_local and url.hostname.endswith(".localhost"):
        assert host.endswith(".localhost")  # httpx escapes the labels before it
    elif url.is_local:
        assert host == url.hostname == "localhost" or ipaddress.ip_address(host) == ipaddress.ip_address(
            url.hostname
        )


@settings(seeded, max_examples=50)
@given(st.sampled_from(["", "http://"]), JUNK.filter(bool), JUNK)
def test_a_long_address_is_read_in_linear_time(start, repeated, end):
    """Every repeat in the pattern is possessive, but for the login's, which goes back once to its last @.

    At this length a linear pattern takes milliseconds, and a quadratic one minutes.
    """
    text = start + repeated * (200_000 // len(repeated)) + end
    started = time.process_time()
    parse_url(text)
    assert time.process_time() - started < 1
