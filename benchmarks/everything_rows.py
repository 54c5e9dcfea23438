"""The rows of everything.py. Each does what a user would, and the last thing that it does is what counts.

A row's name is the tool, route or command, and after a comma which use of it this is.
"""

import json
from collections.abc import Callable
from itertools import count
from typing import Any

from benchmarks.everything_deployment import (
    CLIENT_FILE,
    FIRST_MOVED,
    LIVE,
    TOKEN,
    WITH_KEY,
    WITH_OAUTH,
    Deployment,
)
from tests.agent.scripted import calls, says
from tests.gateway.support import continuation
from tests.support.product import call_message
from tests.support.protected_server import KEYS
from tests.support.visitor import soup

Rows = dict[str, Callable[[Deployment], object]]

_TARGET = {"client": "roo", "os": "linux"}
_OWN_URL = f"/mcp/servers/{LIVE}"
_HELLO = {
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "benchmark", "version": "1"},
    },
}
_numbers = count()


def _ticket() -> dict[str, str]:
    return {"user": "ada", "ticket": str(next(_numbers))}


def _forward(it: Deployment, our_tool: str, tool: str) -> dict[str, Any]:
    return it.call(our_tool, server_id=LIVE, tool=tool, arguments=_ticket())


def _read_on(it: Deployment) -> None:
    if following := continuation(_forward(it, "call_read_only_tool", "look")):
        it.call("call_read_only_tool", continuation=following)


def _remember(it: Deployment) -> str:
    it.call("setContext", key=(key := f"new-{next(_numbers)}"), content=it.text(it.size.text_chars))
    return key


def _ask_agent(it: Deployment) -> None:
    it.model.script(calls(("search_mcp_servers", {"query": it.query()})), says("That one."))
    it.call("ask_agent", question=it.query())


def _sum(it: Deployment) -> str:
    return "+".join(["2*3"] * min(it.size.query_words, 50))


TOOLS: Rows = {
    "search_mcp_servers": lambda it: it.call("search_mcp_servers", query=it.query(), limit=it.size.page),
    "search_mcp_servers, a few words": lambda it: it.call("search_mcp_servers", query=it.text(40)),
    "list_mcp_servers": lambda it: it.call("list_mcp_servers", sort="name", limit=it.size.page),
    "get_mcp_server_details": lambda it: it.call("get_mcp_server_details", server_id=it.next_id()),
    "get_install_config": lambda it: it.call(
        "get_install_config", servers=list(map(str, it.next_ids())), **_TARGET
    ),
    "check_mcp_config": lambda it: it.call("check_mcp_config", config=it.config(), **_TARGET),
    "get_catalog_overview": lambda it: it.call("get_catalog_overview"),
    "list_catalog_changes": lambda it: it.call("list_catalog_changes", limit=it.size.page),
    "get_server_tools": lambda it: it.call("get_server_tools", server_id=LIVE),
    "call_read_only_tool": lambda it: _forward(it, "call_read_only_tool", "look"),
    "call_read_only_tool, reading on": _read_on,
    "call_server_tool": lambda it: _forward(it, "call_server_tool", "book"),
    "getContext": lambda it: it.call("getContext", query=it.query(), limit=it.size.page),
    "listContext": lambda it: it.call("listContext", limit=it.size.page),
    "setContext": _remember,
    "deleteContext": lambda it: it.call("deleteContext", key=_remember(it)),
    "rag_search": lambda it: it.call("rag_search", query=it.query()),
    "search_notes": lambda it: it.call("search_notes", query=it.query()),
    "read_document": lambda it: it.call("read_document", source="handbook.md"),
    "list_documents": lambda it: it.call("list_documents", limit=it.size.page),
    "calculate": lambda it: it.call("calculate", expression=_sum(it)),
    "calcular": lambda it: it.call("calcular", expressao=_sum(it)),
    "current_time": lambda it: it.call("current_time", timezone="Asia/Seoul"),
    "agora": lambda it: it.call("agora"),
    "ask_agent": _ask_agent,
}


def _get(it: Deployment, path: str, status: int = 200, **params: Any) -> Any:
    return it.request(it.client, "GET", path, status, params=params)


def _over_sse(it: Deployment, *messages: dict[str, Any]) -> None:
    """Opens a stream, and waits on it for the answer to each message."""
    with it.timing():
        stream = it.client.send(it.client.build_request("GET", "/sse"), stream=True)
        events = (line.removeprefix("data: ") for line in stream.iter_lines() if line.startswith("data: "))
        path = next(events)
    for message in messages:
        with it.timing():
            it.client.post(path, json={"jsonrpc": "2.0", "id": next(_numbers)} | message).raise_for_status()
            assert not json.loads(next(events))["result"].get("isError")
    stream.close()


def _in_registry(it: Deployment) -> str:
    return f"/v0.1/servers/internal.mcp-hub%2Fserver-{it.next_id()}/versions"


ROUTES: Rows = {
    "POST /mcp, initialize": lambda it: it.ask("/mcp", _HELLO),
    "POST /mcp, tools/list": lambda it: it.ask("/mcp", {"method": "tools/list"}),
    "POST /mcp/servers/{server}, initialize": lambda it: it.ask(_OWN_URL, _HELLO),
    "POST /mcp/servers/{server}, tools/list": lambda it: it.ask(_OWN_URL, {"method": "tools/list"}),
    "POST /mcp/servers/{server}, tools/call": lambda it: it.call("look", _OWN_URL, **_ticket()),
    "GET /sse": _over_sse,
    "POST /messages": lambda it: _over_sse(it, _HELLO, call_message("search_mcp_servers", query=it.text(40))),
    "GET /health": lambda it: _get(it, "/health"),
    "GET /ready": lambda it: _get(it, "/ready"),
    "GET /metrics": lambda it: _get(it, "/metrics"),
    "GET /.well-known/oauth-protected-resource": lambda it: _get(it, "/.well-known/oauth-protected-resource"),
    "GET /oauth-client.json, refused without HTTPS": lambda it: _get(it, "/oauth-client.json", 404),
    "GET /v0.1/servers": lambda it: _get(it, "/v0.1/servers", limit=min(it.size.page, 100)),
    "GET /v0.1/servers, a search": lambda it: _get(it, "/v0.1/servers", search=it.text(40)),
    "GET /v0.1/servers/{name}/versions": lambda it: _get(it, _in_registry(it)),
    "GET /v0.1/servers/{name}/versions/{version}": lambda it: _get(it, f"{_in_registry(it)}/latest"),
    "GET /v0.1/kiro.json": lambda it: _get(it, "/v0.1/kiro.json"),
}


def _save_a_key(it: Deployment) -> None:
    page = f"/connections/hub:{WITH_KEY}"
    field = soup(it.page(page)).select_one("[name^='value.']")["name"]
    it.submit(it.browser, page, address=f"{it.protected.url}/mcp", **{field: next(iter(KEYS))})


def _disconnect(it: Deployment) -> None:
    _save_a_key(it)
    server = soup(it.page("/connections")).select_one("[name=server]")["value"]
    it.submit(it.browser, "/connections", server=server)


def _authorize(it: Deployment) -> None:
    issuer = it.protected.issuer
    leaving = it.submit(
        it.browser, f"/connections/hub:{WITH_OAUTH}", way="oauth", address=f"{it.protected.url}/mcp"
    )
    link = soup(it.page(leaving)).select_one(f"a[href^='{issuer.url}']")["href"]
    it.request(it.browser, "GET", issuer.answer(link, "ada"), 303)


def _block_and_unblock(it: Deployment) -> None:
    page = f"/admin/servers/{it.next_id()}"
    it.submit(it.browser, page, action="block", reason="A drill")
    it.submit(it.browser, page, action="unblock")


def _signed_out(it: Deployment) -> Any:
    it.stranger.cookies.clear()
    return it.stranger


def _to_the_login(it: Deployment) -> str:
    return it.request(_signed_out(it), "GET", "/sign-in/oidc", 303).headers["location"]


def _sign_out(it: Deployment) -> None:
    it.submit(_signed_out(it), "/sign-in", token=TOKEN)
    it.submit(it.stranger, "/connect", "/sign-out")


PAGES: Rows = {
    "GET /": lambda it: it.page("/"),
    "GET /servers": lambda it: it.page("/servers"),
    "GET /servers, a search": lambda it: it.page("/servers", q=it.query()),
    "GET /servers/{key}": lambda it: it.page(f"/servers/{it.next_id()}", **_TARGET),
    "GET /tags": lambda it: it.page("/tags"),
    "GET /categories": lambda it: it.page("/categories"),
    "GET /authors": lambda it: it.page("/authors"),
    "GET /new": lambda it: it.page("/new"),
    "GET /collection": lambda it: it.page("/collection", server=it.next_ids(), **_TARGET),
    "POST /collection": lambda it: it.request(it.browser, "POST", "/collection", 303, data={"add": LIVE}),
    "GET /check": lambda it: it.page("/check"),
    "POST /check": lambda it: it.request(
        it.browser, "POST", "/check", data={"config": it.config(), **_TARGET}
    ),
    "GET /connect": lambda it: it.page("/connect", **_TARGET),
    "GET /mcp, in a browser": lambda it: it.request(
        it.client, "GET", "/mcp", 406, headers={"accept": "text/html"}
    ),
    "GET /connections/{server}": lambda it: it.page(f"/connections/hub:{WITH_KEY}"),
    "POST /connections/{server}": _save_a_key,
    "GET /connections": lambda it: it.page("/connections"),
    "POST /connections": _disconnect,
    "GET /connections/oauth/{issuer_hash}/callback": _authorize,
    "GET /admin": lambda it: it.page("/admin"),
    "GET /admin/servers": lambda it: it.page("/admin/servers"),
    "GET /admin/servers/{key}": lambda it: it.page(f"/admin/servers/{FIRST_MOVED}"),
    "POST /admin/servers/{key}": _block_and_unblock,
    "GET /admin/insights": lambda it: it.page("/admin/insights"),
    "GET /admin/audit": lambda it: it.page("/admin/audit", user="token:user7"),
    "GET /sign-in": lambda it: it.request(_signed_out(it), "GET", "/sign-in"),
    "POST /sign-in": lambda it: it.submit(_signed_out(it), "/sign-in", token=TOKEN),
    "GET /sign-in/oidc": _to_the_login,
    "GET /sign-in/callback": lambda it: it.request(
        it.stranger, "GET", it.issuer.answer(_to_the_login(it), "bob"), 303
    ),
    "POST /sign-out": _sign_out,
}

_FILE = f"home/{CLIENT_FILE}"
_CLIENT = ("--client", "cursor")


def _add(it: Deployment, **options: bool) -> None:
    it.run("add", it.next_id(), *_CLIENT, "--scope", "user", "--no-try", "--yes", **options)


def _remove(it: Deployment) -> None:
    entries = json.loads((it.folder / _FILE).read_bytes())["mcpServers"]
    it.run("remove", [*entries][-1], *_CLIENT, "--yes")


def _unblock(it: Deployment) -> None:
    it.submit(it.browser, f"/admin/servers/{(key := it.next_id())}", action="block", reason="A drill")
    it.run("unblock", key)


COMMANDS: Rows = {
    "--version": lambda it: it.run("--version"),
    "search": lambda it: it.run("search", "--", it.query()),
    "search, at a deployment": lambda it: it.run("search", "--", it.query(), remotely=True),
    "show": lambda it: it.run("show", it.next_id()),
    "config": lambda it: it.run("config", *it.next_ids(), *_CLIENT),
    "check": lambda it: it.run("check", _FILE, *_CLIENT, finds_faults=True),
    "try": lambda it: it.run("try", "live.json", *_CLIENT),
    "add": _add,
    "add, at a deployment": lambda it: _add(it, remotely=True),
    "status": lambda it: it.run("status", finds_faults=True),
    "status, at a deployment": lambda it: it.run("status", remotely=True, finds_faults=True),
    "remove": _remove,
    "verify": lambda it: it.run("verify", LIVE),
    "approve": lambda it: it.run("approve"),
    "approve, one server": lambda it: it.run("approve", FIRST_MOVED + 1, "--yes"),
    "block": lambda it: it.run("block", it.next_id(), "--reason", "A drill"),
    "unblock": _unblock,
    "access": lambda it: it.run("access", "token:ada", LIVE, "look"),
    "audit": lambda it: it.run("audit", "--user", "token:user7"),
    "revoke": lambda it: it.run("revoke", "token:bob", "--yes"),
    "insights": lambda it: it.run("insights"),
    "allowlist": lambda it: it.run("allowlist", "--client", "claude-code"),
    "memory export": lambda it: it.run("memory", "export"),
    "memory import": lambda it: it.run("memory", "import", "memories.jsonl", "--owner", "token:cy"),
    "doctor": lambda it: it.run("doctor"),
}

GROUPS = {"tools": TOOLS, "routes": ROUTES, "pages": PAGES, "commands": COMMANDS}
