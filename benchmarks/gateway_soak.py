"""Many users call four servers through two replicas on PostgreSQL, while the servers are killed and frozen.

The servers also fail with odd statuses, and forget sessions. A third of the users call over SSE.
Each user has a key of their own for each server. Every answer is checked, and so is each server's log of what ran.
Exits with 1 if a call ran twice, an answer misstated its fate, or anything of one user reached another.
"""

import argparse
import asyncio
import json
import random
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

import psutil
import uvloop

from benchmarks.gateway import save_keys
from benchmarks.gateway_upstream import HABITS
from benchmarks.load import TRANSPORTS, Client, Json, Target, cpu_seconds, machine, resident_kb
from mock_hub import MockHub, running
from tests.gateway.support import SETTINGS, continuation, listing
from tests.gateway.upstream import KINDS
from tests.memory.support import postgres_server
from tests.support.product import ROOT, Product, eventually, free_port, is_listening

DEADLINE_SECONDS = 2
TOOL_WEIGHTS = {"book": 450, "look": 420, "report": 28, "hang": 2, "forget": 10} | dict.fromkeys(HABITS, 15)
FAILURES = {
    "The tool did not run": "did not run",
    "may have run": "may have run",
    "not sent again": "may have run",
}


class ProxiedClient(Client):
    """Names each request as nginx does, so that each write is claimed in the store."""

    @property
    def transport(self) -> str:
        return TRANSPORTS[self._transport]

    async def ask(self, method: str, params: Json, headers: dict[str, str]) -> Json:
        return await super().ask(method, params, headers | {"x-request-id": secrets.token_hex(16)})


class ServerProcess:
    """A listed server that can be killed, started and frozen."""

    def __init__(self, server_id: int, kind: str, folder: Path) -> None:
        self.id, self.log, self._port = server_id, folder / f"{kind}.jsonl", free_port()
        self._command = [sys.executable, "-m", "benchmarks.gateway_upstream", kind, str(self._port), self.log]
        path, transport = ("sse", "sse") if kind == "sse" else ("mcp", "streamable-http")
        self.listing = listing(
            kind, f"http://127.0.0.1:{self._port}/{path}", transport, {"X-API-Key": "${KEY}"}
        )
        self.start()

    def start(self) -> None:
        self._process = subprocess.Popen(self._command, cwd=ROOT, stderr=subprocess.DEVNULL)
        eventually(lambda: is_listening(self._port))

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def restart(self) -> None:
        self.kill()
        self.start()

    def freeze(self) -> None:
        self._process.send_signal(signal.SIGSTOP)
        time.sleep(DEADLINE_SECONDS + 0.5)
        self._process.send_signal(signal.SIGCONT)


class Soak:
    def __init__(self, users: int, servers: list[ServerProcess]) -> None:
        self.tokens = {f"user{number}": secrets.token_hex(12) for number in range(users)}
        self.keys = {
            (user, server.id): f"key-{secrets.token_hex(12)}" for user in self.tokens for server in servers
        }
        self.servers = servers
        self.fates: dict[str, str] = {}  # what each call's answer said, by its ticket
        self.events: Counter[str] = Counter()
        self.faults: list[str] = []
        self._random = random.Random(1)

    async def run(self, replicas: list[Product], calls: int) -> None:
        tickets = iter(range(calls))

        async def work(user: str, transport: str) -> None:
            clients = [ProxiedClient(Target(it.port, token=self.tokens[user]), transport) for it in replicas]
            for ticket in tickets:
                [tool] = self._random.choices(list(TOOL_WEIGHTS), list(TOOL_WEIGHTS.values()))
                self._random.shuffle(clients)
                await self._call(clients, user, self._random.choice(self.servers), tool, str(ticket))
            await is_calm.wait()
            for server in self.servers:
                for client in clients:
                    ticket = f"last-{secrets.token_hex(8)}"
                    if await self._call([client], user, server, "book", ticket) != "answered":
                        self.faults.append(f"{user} could not call server {server.id} after the last fault")
            for client in clients:
                client.abort()

        async def cause_trouble() -> None:
            while len(self.fates) < calls:
                await asyncio.sleep(2)
                server = self._random.choice(self.servers)
                trouble = self._random.choice([server.restart, server.restart, server.freeze])
                await asyncio.to_thread(trouble)
                self.events[f"Servers made to {trouble.__name__}"] += 1
            is_calm.set()

        is_calm = asyncio.Event()
        self._snoop = Client(Target(replicas[0].port, token=self.tokens["user0"]), "2025-11-25")
        self._snooping = asyncio.Lock()
        transports = list(TRANSPORTS)
        users = (work(user, transports[number % len(transports)]) for number, user in enumerate(self.tokens))
        await asyncio.gather(cause_trouble(), *users)
        self._snoop.abort()

    async def _call(
        self, clients: list[Client], user: str, server: ServerProcess, tool: str, ticket: str
    ) -> str:
        wanted = {"server_id": server.id, "tool": tool, "arguments": {"user": user, "ticket": ticket}}
        async with asyncio.timeout(10 * DEADLINE_SECONDS):
            result = await clients[0].call("call_server_tool", wanted)
            if following := continuation(result):
                await self._try_as_another_user(user, following)
                result = await clients[1].call("call_read_only_tool", {"continuation": following})
                self.events["Long results finished on the other replica"] += 1

        words = result["content"][-1]["text"]
        if not result["isError"] or words.startswith("Error -32000"):
            fate = "failed" if result["isError"] else "answered"
            if words.split()[-3:] != [user, ticket, "[hidden]"]:
                self.faults.append(f"{user} got another answer to call {ticket}: {words[-100:]}")
        else:
            fate = next((fate for phrase, fate in FAILURES.items() if phrase in words), "unexplained")
            if fate == "unexplained" or "key-" in words:
                self.faults.append(f"Call {ticket}: {words}")
            if "429" in words.split() and "47 s" not in words:
                self.faults.append(f"Call {ticket} was not told how long to wait")
            await asyncio.sleep(0.2)  # or a server that is down would take most of the calls
        self.fates[ticket] = fate
        self.events[f"Calls by {clients[0].transport}"] += 1
        return fate

    async def _try_as_another_user(self, user: str, following: str) -> None:
        if user != "user0":
            async with self._snooping:
                result = await self._snoop.call("call_read_only_tool", {"continuation": following})
            if not result["isError"]:
                self.faults.append(f"user0 read a result of {user}")

    def check_logs(self, replicas: list[Product]) -> Counter[str]:
        """Compares what ran with what the callers were told. Returns the number of runs by ticket."""
        runs: Counter[str] = Counter()
        users_by_session: defaultdict[str, set[str]] = defaultdict(set)
        for server in self.servers:
            for run in map(json.loads, server.log.read_bytes().splitlines()):
                runs[run["ticket"]] += 1
                users_by_session[run["session"]].add(run["user"])
                if run["key"] != self.keys[run["user"], server.id]:
                    self.faults.append(f"Call {run['ticket']} of {run['user']} had another key")
        allowed = {
            "answered": {1},
            "failed": {1},
            "did not run": {0},
            "may have run": {0, 1},
            "unexplained": {0, 1},
        }
        for ticket, fate in self.fates.items():
            if runs[ticket] not in allowed[fate]:
                self.faults.append(f"Call {ticket} ran {runs[ticket]} times, and was told: {fate}")
        if any(session and len(users) > 1 for session, users in users_by_session.items()):
            self.faults.append("Users shared a session")
        if any("key-" in replica.log for replica in replicas):
            self.faults.append("A key is in a log")
        return runs


def report(soak: Soak, runs: Counter[str], footprints: list[Json], seconds: float) -> None:
    print("| The caller was told | Calls | Ran once | Ran twice |\n|---|--:|--:|--:|")
    for fate, count in Counter(soak.fates.values()).most_common():
        times = Counter(min(runs[ticket], 2) for ticket, its_fate in soak.fates.items() if its_fate == fate)
        print(f"| {fate} | {count:,} | {times[1]:,} | {times[2]:,} |")
    print()
    for event, count in sorted(soak.events.items()):
        print(f"{event}: {count:,}")
    print(f"Replicas at the end: {footprints}\n{seconds:.0f} s. {machine()}")
    print("\n".join(soak.faults[:50]) or "No fault.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=20_000)
    parser.add_argument("--users", type=int, default=20)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        servers = []
        for server_id, kind in enumerate(KINDS, 1):
            servers.append(ServerProcess(server_id, kind, folder))
            stack.callback(servers[-1].kill)
        soak = Soak(options.users, servers)
        settings = SETTINGS | {
            "MCP_HUB_URL": stack.enter_context(running(MockHub([server.listing for server in servers]))),
            "MCP_HUB_DATABASE_URL": stack.enter_context(postgres_server()).url,
            "MCP_HUB_TOKENS": ",".join(f"{user}:{token}" for user, token in soak.tokens.items()),
            "MCP_HUB_GATEWAY_SECONDS": DEADLINE_SECONDS,
            "MCP_HUB_LOG_FORMAT": "json",
        }
        save_keys(folder, settings, soak.keys)
        replicas = [stack.enter_context(Product(folder / name, **settings)).until_indexed() for name in "ab"]

        started = time.monotonic()
        uvloop.run(soak.run(replicas, options.calls))
        footprints = [
            {
                "MB": resident_kb(pid) // 1024,
                "open files": psutil.Process(pid).num_fds(),
                "CPU s": round(cpu_seconds(pid)),
            }
            for pid in (replica.process.pid for replica in replicas)
        ]
        report(soak, soak.check_logs(replicas), footprints, time.monotonic() - started)
    if soak.faults:
        sys.exit(1)


if __name__ == "__main__":
    main()
