"""The two stores behind one face, and a caller of the memory tools."""

import os
import shutil
import signal
import sqlite3
import ssl
import subprocess
import tempfile
from contextlib import chdir, closing, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch
from uuid import uuid4

import psycopg
from typer.testing import CliRunner

from mcp_hub_mcp.cli import cli
from mcp_hub_mcp.settings import Settings
from tests.support.product import (
    Product,
    call_message,
    environment,
    eventually,
    free_port,
    program,
    run,
    text_of,
)
from tests.support.wire import bearer

FILE = "mcp-hub-memory.sqlite3"
THEME = "The user likes a dark theme and works in VS Code."
AUTH = "The API uses JWT bearer tokens that expire after an hour."

_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # or every request would load the public roots


class PostgresServer:
    """Commits are not durable by default here, which the product has to overrule."""

    def __init__(self, folder):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._programs = (debian[-1] if debian else Path(program("initdb")).resolve()).parent
        self._folder, self.port = folder, free_port()
        self.url = f"postgresql://tester@127.0.0.1:{self.port}/postgres"
        self._options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": folder}
        if os.name == "posix" and os.geteuid() == 0:  # it refuses to run as root
            shutil.chown(folder, "nobody")
            self._options["user"] = "nobody"
        command = [self._programs / "initdb", "-D", folder, "-U", "tester", "-A", "trust", "-E", "UTF8"]
        subprocess.run([*command, "--no-sync", "--no-locale"], check=True, **self._options)

    def start(self):
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"]
        settings += ["synchronous_commit=off", "wal_writer_delay=10s", f"port={self.port}"]
        command = [self._programs / "postgres", "-D", self._folder, *(f"--{it}" for it in settings)]
        self._process = subprocess.Popen(command, **self._options)
        eventually(self._answers)

    def crash(self):
        self._process.send_signal(signal.SIGQUIT)  # an immediate stop, which loses all that is not written
        self._process.wait()

    @contextmanager
    def frozen(self):
        """Its connections stay open, and nothing answers on them."""
        with psycopg.connect(self.url) as connection:
            others = connection.execute("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")
            pids = [self._process.pid, *(pid for (pid,) in others)]

        def send(number):
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)

        send(signal.SIGSTOP)
        try:
            yield
        finally:
            send(signal.SIGCONT)

    def _answers(self):
        assert self._process.poll() is None
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


@contextmanager
def postgres_server():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own folders are closed to other users
        server = PostgresServer(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.crash()


class Place:
    """An empty store: SQLite in `folder`, or a new schema on `server`."""

    def __init__(self, folder, server=None):
        self.folder, self.file, self.url = folder, folder / "memories" / FILE, None
        folder.mkdir(parents=True, exist_ok=True)
        if server:
            self.schema = f"test_{uuid4().hex}"
            self.url = f"{server.url}?options=-csearch_path%3D{self.schema}"
            self.sql(f"CREATE SCHEMA {self.schema}")

    def settings(self):
        return Settings(_env_file=None, RAG_CONTEXT_DATA_DIR=self.file.parent, database_url=self.url)

    def product(self, **settings):
        return Product(self.folder, MCP_HUB_TOOLSETS="memory", MCP_HUB_DATABASE_URL=self.url, **settings)

    def run(self, *args, **settings):
        return run(self.folder, *args, MCP_HUB_DATABASE_URL=self.url, **settings)

    def memory(self, *args, input=""):
        """The output of a `memory` command that must succeed. It runs in this process, which is far cheaper."""
        settings = environment(self.folder, MCP_HUB_DATABASE_URL=self.url)
        with chdir(self.folder), patch.dict(os.environ, settings, clear=True):
            result = CliRunner().invoke(cli, ["memory", *map(str, args)], input, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    def sql(self, statement):
        if self.url:
            connection = psycopg.connect(self.url, autocommit=True)
        else:
            self.file.parent.mkdir(exist_ok=True)
            connection = sqlite3.connect(self.file, timeout=60, isolation_level=None)
        with closing(connection):
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None


class User:
    def __init__(self, product, token=None):
        self.product, self.token, self._headers = product, token, token and bearer(token)

    def raw(self, tool, /, **arguments):
        message = call_message(tool, **arguments)
        reply = self.product.post("/mcp", json=message, headers=self._headers, verify=_NO_TLS)
        return reply.raise_for_status().json()["result"]

    def call(self, tool, /, **arguments):
        result = self.raw(tool, **arguments)
        assert not result["isError"], text_of(result)
        return result["structuredContent"]

    def error(self, tool, /, **arguments):
        result = self.raw(tool, **arguments)
        assert result["isError"], result
        return text_of(result)

    def set(self, key, content, **more):
        return self.call("setContext", key=key, content=content, **more)

    def find(self, query, **more):
        return [item["key"] for item in self.call("getContext", query=query, **more)["results"]]

    def listed(self, **more):
        """Every page's items."""
        items, offset = [], 0
        while offset is not None:
            page = self.call("listContext", limit=1000, offset=offset, **more)
            items, offset = items + page["memories"], page["next_offset"]
        return items

    def contents(self):
        return {item["key"]: item["content"] for item in self.listed()}
