"""Starting to serve: the banner, the errors that stop it, and what is and is not loaded."""

import json
import re
import socket
import subprocess

import pytest

from mcp_hub_mcp.cli.banner import banner
from mcp_hub_mcp.install import CLIENTS, own_config, this_system
from mcp_hub_mcp.settings import Settings
from tests.support.product import (
    COMMAND,
    call_message,
    environment,
    eventually,
    free_port,
    process,
    run,
    text_of,
)

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
INITIALIZE = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": HELLO}
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}


def as_lines(*messages):
    return "".join(json.dumps(message) + "\n" for message in messages)


def test_the_demo_prints_its_urls_a_roo_config_and_that_it_is_a_sample(serve):
    product = serve("--demo").until_indexed()
    config = json.loads(re.search(r"(?ms)^\{.*^\}", product.log)[0])
    assert config == {"mcpServers": {"mcp-hub": {"type": "sse", "url": f"{product.url}/sse"}}}
    assert all(words in product.log for words in (f"{product.url}/mcp", "sample", "HOST=0.0.0.0"))
    assert product.call("get_catalog_overview")["structuredContent"]["total_servers"] > 30
    assert product.stop() == 0
    assert not list(product.folder.glob("cache/snapshots/*"))


@pytest.mark.parametrize("tokens", ["", "ada:s3cret"])
def test_the_banner_shows_the_config_that_install_writes_for_roo(tokens):
    url = "https://mcp.example.com/도구"
    config = own_config(url, CLIENTS["roo"], this_system(), token=bool(tokens))
    text = banner(Settings(public_url=url, tokens=tokens), "http://localhost:1", demo=False)
    assert f"paste this into {config.file}:\n\n{config.snippet.rstrip()}\n" in text


def test_a_flag_beats_the_environment_which_beats_dotenv(tmp_path, serve, shared_hub):
    dotenv = (
        f"\ufeffMCP_HUB_URL={shared_hub}/api/\r\nOTHER=1\r\nMCP_HUB_EMBEDDING_MODEL=/nowhere\r\nPORT=1\r\n"
    )
    (tmp_path / ".env").write_text(dotenv, encoding="utf-8")
    port = free_port()
    product = serve("--port", str(port), PORT=2, MCP_HUB_URL=None).until_indexed()
    ready = product.get("/ready").json()
    assert (product.port, ready["sources"]["hub"]["servers"], ready["embeddings"]["state"]) == (
        port,
        25,
        "off",
    )


def one_line(done):
    assert (done.returncode, done.stdout) == (1, "")
    (line,) = done.stderr.splitlines()
    return line


def test_a_busy_port_stops_start_up_with_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert re.search(f"{port}.*in use.*PORT", one_line(run(tmp_path, PORT=port)))


def test_a_bad_setting_stops_start_up_with_one_line(tmp_path):
    (tmp_path / "ca.pem").write_text("not a certificate", encoding="utf-8")
    assert "--toolsets" in one_line(run(tmp_path, "--toolsets", "catalogue"))
    assert "MCP_HUB_CA_FILE" in one_line(run(tmp_path, "--demo", MCP_HUB_CA_FILE="ca.pem"))


@pytest.mark.parametrize(("name", "value"), [("MCP_HUB_CA_FILE", "ca.pem"), ("https_proxy", "ftp://proxy")])
def test_a_setting_that_the_catalog_would_refuse_stops_stdio_before_the_handshake(tmp_path, name, value):
    (tmp_path / "ca.pem").write_text("not a certificate", encoding="utf-8")
    ended = run(
        tmp_path,
        "--stdio",
        input=as_lines(INITIALIZE),
        MCP_HUB_URL="https://hub.invalid",
        no_proxy="localhost",
        **{name: value},
    )
    assert f"Bad setting {name.upper()}" in one_line(ended)


def test_a_misquoted_dotenv_line_stops_start_up_with_one_line(tmp_path):
    (tmp_path / ".env").write_text('PORT=0\nMCP_HUB_TOKENS="a:s3cret","b:s3cret2"\n', encoding="utf-8")
    assert one_line(run(tmp_path)) == (
        "mcp-hub-mcp: Cannot read line 2 of .env: expected NAME=value, with any quotes around the whole value."
    )


def test_empty_tokens_stop_a_server_that_others_can_reach(tmp_path):
    ended = run(tmp_path, MCP_HUB_TOKENS="", MCP_HUB_PUBLIC_URL="https://mcp.example.com")
    assert "Bad setting MCP_HUB_TOKENS, in the environment: it is empty" in one_line(ended)


def test_a_near_miss_is_logged_with_the_nearest_setting(serve):
    log = serve("--toolsets", "utility", MCP_HUB_TOKEN="ada:s3cret").log
    assert re.search(r"WARNING MCP_HUB_TOKEN, in the environment, .* Did you mean MCP_HUB_TOKENS\?", log)
    assert "s3cret" not in log


def ours(*packages):
    return [f"mcp_hub_mcp.{package}" for package in packages]


# What only the toolsets that are off by default need.
OF_OPTIONAL_TOOLSETS = [
    *ours("memory", "documents", "agent", "toolsets.memory", "toolsets.docs", "toolsets.agent"),
    *ours("exports", "gateway.service", "toolsets.gateway", "trust.verification", "probe"),
    *ours("discovery.usage.recorder", "discovery.usage.learner"),
    *("langgraph", "langsmith", "langchain_core", "psycopg", "redis"),
    *("bs4", "lxml", "anydoc", "markdownify", "pypdfium2", "chardet"),
]
OF_THE_CATALOG = [*ours("catalog", "install", "launch", "redaction", "search", "toolsets.catalog"), "numpy"]


def imported(log, packages):
    """The modules of these packages that a process with PYTHONPROFILEIMPORTTIME has imported."""
    prefixes = tuple(f"{package}." for package in packages)
    modules = re.findall(r"(?m)^import time:.*\| +(\S+)$", log)
    return [module for module in modules if f"{module}.".startswith(prefixes)]


def test_the_default_server_imports_no_other_toolset(serve, shared_hub):
    product = serve(MCP_HUB_URL=shared_hub, PYTHONPROFILEIMPORTTIME=1).until_indexed()
    assert not product.call("search_mcp_servers", query="jira")["isError"]
    assert product.get("/").is_success
    assert imported(product.log, ours("catalog"))
    assert imported(product.log, OF_OPTIONAL_TOOLSETS + ours("toolsets.utility")) == []


def test_the_utility_toolset_alone_imports_no_other_over_http(serve):
    product = serve("--toolsets", "utility", PYTHONPROFILEIMPORTTIME=1)
    assert product.post("/mcp", json=INITIALIZE).is_success
    assert text_of(product.call("calculate", expression="6 * 7")) == "6 * 7 = 42"
    assert imported(product.log, ours("toolsets.utility"))
    assert imported(product.log, OF_OPTIONAL_TOOLSETS + OF_THE_CATALOG) == []


def test_the_utility_toolset_alone_imports_no_other_over_stdio(tmp_path):
    lines = as_lines(INITIALIZE, INITIALIZED, call_message("calculate", expression="6 * 7"))
    ended = run(tmp_path, "--stdio", "--toolsets", "utility", input=lines, PYTHONPROFILEIMPORTTIME=1)
    assert "6 * 7 = 42" in ended.stdout
    assert imported(ended.stderr, ours("toolsets.utility"))
    assert imported(ended.stderr, OF_OPTIONAL_TOOLSETS + OF_THE_CATALOG) == []


def test_stdio_serves_before_the_catalog_is_loaded_and_then_opens_it_unasked(tmp_path, shared_hub):
    log = tmp_path / "stdio.log"
    env = environment(tmp_path, MCP_HUB_URL=shared_hub, PYTHONPROFILEIMPORTTIME=1)
    with (
        log.open("wb") as stderr,
        process([*COMMAND, "--stdio"], env=env, cwd=tmp_path, stdin=subprocess.PIPE, stderr=stderr),
    ):
        eventually(lambda: list(tmp_path.glob("cache/snapshots/*")))
    before, after = log.read_text(encoding="utf-8").split("is serving on stdio")
    slow_to_load = ["numpy", *ours("net.upstream", "search", "catalog.service", "catalog.sources")]
    assert imported(before, [*slow_to_load, "jinja2", *ours("web", "transport.http")]) == []
    assert all(imported(after, [package]) for package in slow_to_load)


def test_a_call_that_comes_before_the_catalog_is_open_waits_for_it(tmp_path, shared_hub):
    lines = as_lines(INITIALIZE, INITIALIZED, call_message("get_catalog_overview"))
    ended = run(tmp_path, "--stdio", input=lines, MCP_HUB_URL=shared_hub)
    _, reply = map(json.loads, ended.stdout.splitlines())
    assert (ended.returncode, reply["result"]["structuredContent"]["total_servers"]) == (0, 25)
