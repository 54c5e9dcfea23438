"""The deployment that everything.py times: one server with every feature on, its data, and its neighbours.

The Hub, the company's login, the agent's model and the listed servers are mocks in this process. They are all that
the server contacts.
"""

import json
import re
import resource
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psutil

from benchmarks.gateway_upstream import SCHEMA, answering
from benchmarks.governance import rules
from benchmarks.load import cpu_seconds
from benchmarks.real_hub import Record, real_servers
from mock_hub import MockHub, running
from tests.agent.scripted import scripted
from tests.gateway.support import SETTINGS, TOKENS, listing
from tests.gateway.upstream import Upstream
from tests.support.oidc import LoginIssuer
from tests.support.product import (
    COMMAND,
    PATIENCE,
    call_message,
    environment,
    eventually,
    free_port,
    is_listening,
    process,
)
from tests.support.protected_server import protected_server
from tests.support.visitor import Visitor, notice, soup
from tests.support.wire import bearer

# The ids of the listings that are ours. The real records follow them.
LIVE, WITH_OAUTH, WITH_KEY, FIRST_MOVED = 1, 2, 3, 4
TOKEN = TOKENS["ada"]
HEADERS = bearer(TOKEN) | {"mcp-protocol-version": "2025-11-25"}
CLIENT_FILE = ".cursor/mcp.json"

_THIS_MACHINE = re.compile(r"localhost|127(\.\d+){3}|\[::1\]", re.IGNORECASE)


@dataclass(frozen=True)
class Size:
    servers: int
    moved: int  # servers whose new address waits for approval
    query_words: int
    page: int  # the `limit` of lists and searches
    together: int  # servers in one install config
    entries: int  # in a client's file
    live_tools: int
    text_chars: int  # of a forwarded result, a memory, and the document that is read
    memories: int
    documents: int
    searches: int  # made beforehand, for the insights
    audit_entries: int


class Timing(NamedTuple):
    wall: float
    cpu: float


def settings_of(folder: Path, port: int, hub_url: str, issuer_url: str, model_url: str) -> dict[str, Any]:
    """Every toolset, route and page is on."""
    (folder / "documents").mkdir()
    (folder / "access.toml").write_text(rules(), encoding="utf-8")
    return SETTINGS | {
        "PORT": port,
        "DATA_DIR": folder / "documents",
        "OPENAI_BASE_URL": model_url,
        "OPENAI_API_KEY": "unused",
        "LLM_MODEL": "scripted",
        "MCP_HUB_TOOLSETS": "all,gateway",
        "MCP_HUB_URL": hub_url,
        "MCP_HUB_PUBLIC_URL": f"http://127.0.0.1:{port}",
        "MCP_HUB_TOKENS": f"ada:{TOKEN},bob:{TOKENS['bob']}",
        "MCP_HUB_ADMINS": "token:ada",
        "MCP_HUB_OIDC_ISSUER": issuer_url,
        "MCP_HUB_OIDC_CLIENT_ID": "site",
        "MCP_HUB_ACCESS_FILE": folder / "access.toml",
        "MCP_HUB_GATEWAY_WRITES": "true",
        "MCP_HUB_SERVE_REGISTRY": "true",
        "MCP_HUB_USAGE": "true",
        "MCP_HUB_RATE_LIMIT": 10**9,
        "MCP_HUB_REFRESH_SECONDS": 3600,  # or a refresh would count as the CPU time of some request
    }


class Deployment:
    """`call`, `request` and `run` each do one thing as a user would, check that it worked, and set `last`."""

    def __init__(self, stack: ExitStack, folder: Path, data: Path, size: Size, model: str) -> None:
        self.folder, self.size, self.last = folder, size, Timing(0, 0)
        self._pids: list[int] = []
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        # The gateway may contact 127.0.0.1, so no stranger's listing must lead there.
        records = json.loads(
            _THIS_MACHINE.sub("intranet.example", json.dumps(real_servers(data, size.servers)))
        )
        self._real = records[FIRST_MOVED - 1 + size.moved :]
        self._ids = cycle(record["id"] for record in self._real if _needs_no_input(record))
        self._words = cycle(" ".join(record["description"] or "" for record in records).split())

        self.issuer = LoginIssuer(self.url, {"site": None})
        self.issuer.url = stack.enter_context(running(self.issuer))
        self.model = stack.enter_context(scripted())
        self.protected = stack.enter_context(protected_server())
        self.live = self._live_server(real_servers(data, 1000))
        stack.callback(self.live.start().stop)
        self._hub = MockHub([*self._own_listings(), *self._real])
        hub_url = stack.enter_context(running(self._hub))
        settings = settings_of(folder, port, hub_url, self.issuer.url, self.model.url)
        settings["MCP_HUB_EMBEDDING_MODEL"] = model
        self._environment = _at_home(folder, **settings)
        self._workstation = _at_home(folder, MCP_HUB_SERVER_URL=self.url, MCP_HUB_TOKEN=TOKEN)

        self._write_files()
        self.run("memory", "import", "memories.jsonl", "--owner", "token:ada")
        log = stack.enter_context((folder / "server.log").open("wb"))
        server = stack.enter_context(
            process(COMMAND, env=self._environment, cwd=folder, stdout=log, stderr=log)
        )
        self.browser, self.stranger = (stack.enter_context(Visitor(self.url)) for _ in range(2))
        self.client = stack.enter_context(
            httpx.Client(base_url=self.url, headers=HEADERS, trust_env=False, timeout=PATIENCE)
        )
        eventually(lambda: server.poll() is not None or is_listening(port))
        assert server.poll() is None, Path(log.name).read_text(encoding="utf-8")
        eventually(lambda: not self.client.get("/ready").json()["indexing"], 60 * PATIENCE)
        self._pids = [server.pid, *(child.pid for child in psutil.Process(server.pid).children())]
        self._make_history()

    # Inputs. Each call gives new ones, so that no cache of answers is timed.

    def next_id(self) -> int:
        return next(self._ids)

    def next_ids(self) -> list[int]:
        return list(islice(self._ids, self.size.together))

    def query(self) -> str:
        return " ".join(islice(self._words, self.size.query_words))[:4000]

    def text(self, chars: int) -> str:
        return " ".join(islice(self._words, chars // 5))[:chars]

    def config(self) -> str:
        """A client's file, with entries as their publishers wrote them."""
        entries = (
            entry
            for record in self._real
            for entry in (record.get("config") or {}).get("mcpServers", {}).items()
            if len(json.dumps(entry)) < 200  # or so many would be more than the checker takes
        )
        return json.dumps({"mcpServers": dict(islice(entries, self.size.entries))}, indent=2)

    # What is timed

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Counts the CPU time of the server with its child processes, and of any command that ends meanwhile."""

        def now() -> Timing:
            commands = resource.getrusage(resource.RUSAGE_CHILDREN)
            cpu = commands.ru_utime + commands.ru_stime + sum(map(cpu_seconds, self._pids))
            return Timing(time.perf_counter(), cpu)

        before = now()
        yield
        after = now()
        self.last = Timing(after.wall - before.wall, after.cpu - before.cpu)

    def request(
        self, client: httpx.Client, method: str, url: str, status: int = 200, **options: Any
    ) -> httpx.Response:
        with self.timing():
            reply = client.request(method, url, **options)
        assert reply.status_code == status, (
            f"{method} {url}: {reply.status_code} {notice(reply) or reply.text[:1000]}"
        )
        assert "problem=" not in reply.headers.get("location", ""), reply.headers["location"]
        return reply

    def page(self, path: str, **params: Any) -> httpx.Response:
        return self.request(self.browser, "GET", path, params=params or None)

    def submit(self, browser: Visitor, page: str, to: str = "", /, **fields: Any) -> str:
        """Posts a form that is on `page`, and gives the address that it leads to."""
        token = soup(browser.get(page, follow_redirects=True)).select_one("[name=csrf_token]")["value"]
        reply = self.request(browser, "POST", to or page, 303, data={"csrf_token": token, **fields})
        return reply.headers["location"]

    def ask(self, path: str, message: Record) -> Record:
        result = self.request(self.client, "POST", path, json={"jsonrpc": "2.0", "id": 1} | message).json()[
            "result"
        ]
        assert not result.get("isError"), result
        return result

    def call(self, tool: str, path: str = "/mcp", /, **arguments: Any) -> Record:
        return self.ask(path, call_message(tool, **arguments))

    def run(self, *args: object, remotely: bool = False, finds_faults: bool = False) -> None:
        """With the server's settings, or `remotely` with only its URL. One that `finds_faults` may exit with 1."""
        env = self._workstation if remotely else self._environment
        with self.timing():
            done = subprocess.run(
                [*COMMAND, *map(str, args)],
                env=env,
                cwd=self.folder,
                input="",
                capture_output=True,
                text=True,
                check=False,
            )
        has_reported = (
            finds_faults and done.returncode == 1 and done.stdout and "Traceback" not in done.stderr
        )
        assert done.returncode == 0 or has_reported, f"{args}: {done.stdout[-1000:]}{done.stderr[-2000:]}"

    # Setting up

    def _live_server(self, records: list[Record]) -> Upstream:
        live = Upstream("json").add("look", answering(self.size.text_chars), schema=SCHEMA)
        live.add("book", answering(100), schema=SCHEMA, read_only=False)
        tools = (tool for record in records for tool in record["tools"])
        for number, tool in enumerate(islice(tools, self.size.live_tools - 2)):
            properties = {it["name"]: {"description": it["description"] or ""} for it in tool["parameters"]}
            live.add(
                f"tool_{number}", schema={"properties": properties}, description=tool["description"] or ""
            )
        return live

    def _own_listings(self) -> list[Record]:
        protected = f"{self.protected.url}/mcp"
        listings = [
            listing("rooms", self.live.url),
            listing("calendar", protected),
            listing("wiki", protected, headers={"X-API-Key": "${KEY}"}),
            *(listing(f"team-{n}", f"https://team{n}.example.com/mcp") for n in range(self.size.moved)),
        ]
        return [record | {"id": number} for number, record in enumerate(listings, 1)]

    def _write_files(self) -> None:
        size = self.size
        memories = ({"key": f"note-{n}", "content": self.text(200)} for n in range(size.memories))
        files = {
            f"documents/team{n % 20}/{n}.md": f"# Page {n}\n\n{self.text(3000)}"
            for n in range(size.documents)
        }
        files |= {
            "documents/handbook.md": self.text(size.text_chars),
            "memories.jsonl": "\n".join(map(json.dumps, memories)),
            "live.json": json.dumps({"mcpServers": {"rooms": {"url": self.live.url}}}),
            f"home/{CLIENT_FILE}": self.config(),
        }
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text, encoding="utf-8")

    def _make_history(self) -> None:
        """What a deployment gathers in use: moves that wait, searches and installs, and an audit trail."""
        for key in range(FIRST_MOVED, FIRST_MOVED + self.size.moved):
            name = self._hub.servers[key]["name"]
            self._hub.servers[key] |= listing(name, f"https://{name}.example.org/mcp")
            self.call("get_mcp_server_details", server_id=key)
        for number in range(self.size.searches):
            self.call("search_mcp_servers", query=f"{self.text(30)} 사내 {number}")
            if number % 10 == 0:
                self.call("get_install_config", server_id=self.next_id(), client="roo")
        now, numbers = time.time(), range(self.size.audit_entries)
        with (
            closing(sqlite3.connect(next(self.folder.glob("catalog/*.sqlite3")), timeout=PATIENCE)) as store,
            store,
        ):
            store.executemany(
                """INSERT INTO catalog_audit (happened_at, event, actor, actor_name, server, tool, outcome, detail)
                   VALUES (?, 'call', ?, '', ?, 'look', 'ok', '{}')""",
                ((now - len(numbers) + n, f"token:user{n % 500}", str(n % 97)) for n in numbers),
            )
        self.submit(self.browser, "/sign-in", token=TOKEN)
        time.sleep(3)  # for the server to save all that, and to verify our listings


def _needs_no_input(record: Record) -> bool:
    """Whether it is a plain npx package, which `add` can write without asking."""
    entries = list((record.get("config") or {}).get("mcpServers", {}).values())
    return (
        len(entries) == 1
        and entries[0].get("command") == "npx"
        and not entries[0].get("env")
        and len(entries[0].get("args", ())) == 2
    )


def _at_home(folder: Path, **settings: Any) -> dict[str, str]:
    """An environment in which the commands find none of the developer's own clients."""
    env = environment(folder, HOME=folder / "home", **settings)
    return {
        name: value for name, value in env.items() if not re.search("._(HOME|CONFIG_DIR)$|^CLINE_DIR", name)
    }
